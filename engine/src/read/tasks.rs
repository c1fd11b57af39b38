//! Reading tasks.

use quittance_store::View;

use super::{
    Page, Reader, commands,
    sieve::{Descent, Sieve},
    window::Window,
};
use crate::{
    CommandKey, Error, OwnerId, Result, RuntimeName, Task, TaskId, TaskStatus,
    facets::Facet,
    limits::check_id,
    request::ListTasks,
    tables::{TASK_IDS, TaskPointer, required, task_digest, tasks},
    task::TaskRecord,
};

impl Reader {
    /// A task that is not deleted.
    pub fn task(&self, owner: OwnerId, task_id: &TaskId) -> Result<Task> {
        let view = self.store.view()?;
        load(&view, owner, self.live_task(&view, owner, task_id)?)
    }

    /// A task's default runtime. A deleted task keeps it, so that its commands' ids can still be recognised.
    pub fn task_runtime(&self, owner: OwnerId, task_id: &TaskId) -> Result<RuntimeName> {
        let view = self.store.view()?;
        Ok(load(&view, owner, self.any_task(&view, owner, task_id)?)?.runtime)
    }

    /// A page of tasks.
    pub fn tasks(&self, owner: OwnerId, request: &ListTasks) -> Result<Page<Task>> {
        let status = if request.archived { TaskStatus::Archived } else { TaskStatus::Active };
        let view = self.store.view()?;
        let window = Window::new(request.cursor.as_deref(), request.limit)?;
        let window = window.during(&view, owner, request.since, request.until)?;
        request.runtime.iter().try_for_each(|runtime| check_id("runtime", runtime.as_str()))?;
        // A task has the number and the runner of its first command.
        let runtime =
            request.runtime.clone().map(|runtime| vec![Facet::Runtime(runtime).prefix(self.store.secret(), owner)]);
        let (mut sieve, mut listed) = (Sieve::new(&view, runtime), Descent::new(&view, tasks(status), owner.0));
        let mut task = |number| Ok(listed.at_or_below(number)?.map(|(seq, task)| (*seq, task.shown(status))));
        window.fill_by(|before| sieve.search_among(before, &mut task), |_, task| Ok(Some((task, 0))))
    }

    pub(super) fn live_task(&self, view: &View<'_>, owner: OwnerId, task_id: &TaskId) -> Result<TaskPointer> {
        let pointer = self.any_task(view, owner, task_id)?;
        if pointer.1 == TaskStatus::Deleted { Err(no_such_task(task_id)) } else { Ok(pointer) }
    }

    fn any_task(&self, view: &View<'_>, owner: OwnerId, task_id: &TaskId) -> Result<TaskPointer> {
        check_id("taskId", task_id.as_str())?;
        view.get(&TASK_IDS, &task_digest(self.store.secret(), owner, task_id))?.ok_or_else(|| no_such_task(task_id))
    }
}

pub(super) fn load(view: &View<'_>, owner: OwnerId, TaskPointer(seq, status, _): TaskPointer) -> Result<Task> {
    let task = match view.get(&tasks(status), &(owner.0, seq.0))? {
        None => TaskRecord::implied_by(&commands::load_brief(view, CommandKey { owner, seq })?.machine.accepted),
        stored => stored,
    };
    Ok(required(task, "a task")?.shown(status))
}

pub(crate) fn no_such_task(task_id: &TaskId) -> Error {
    Error::not_found(format_args!("task {:?}", task_id.as_str()))
}
