//! Tasks by when something was last sent to them, with what made each.

use quittance_machines::{MachineRef, command::Command};

use super::{Page, Records, Source, commands::load_brief, sieve::Sieve, tasks, window::Window};
use crate::{
    CommandKey, CommandState, Result, Seq, Task, TaskId, TaskStatus, Timestamp,
    facets::Facet,
    limits::check_id,
    request::ListTasks,
    tables::{TASK_IDS, task_digest},
};

/// A task that is not deleted, and where it came from.
#[derive(Clone, Debug)]
pub struct Provenance {
    /// The task.
    pub task: Task,
    /// The machine that submitted its first command.
    pub origin: Option<MachineRef>,
    /// Whether it is an [alert](crate::OnAttention)'s.
    pub is_alert: bool,
}

impl Records<'_> {
    /// The task with that id, unless there is none or it was deleted.
    pub fn provenance(&self, task_id: &TaskId) -> Result<Option<Provenance>> {
        check_id("taskId", task_id.as_str())?;
        let owner = self.owner();
        let pointer = self.view.get(&TASK_IDS, &task_digest(self.reader.store.secret(), owner, task_id))?;
        let Some(pointer) = pointer.filter(|pointer| pointer.1 != TaskStatus::Deleted) else { return Ok(None) };
        let first = load_brief(&self.view, CommandKey { owner, seq: pointer.0 })?.machine.accepted;
        let task = tasks::load(&self.view, owner, pointer)?;
        Ok(Some(Provenance { task, origin: first.origin.clone(), is_alert: first.policy.alerts }))
    }

    /// A page of the tasks that had a command within the request's times, archived or not, by their latest such
    /// command. `show` is given that command as well.
    pub fn active_tasks<T>(
        &self,
        ListTasks { since, until, cursor, limit, .. }: &ListTasks,
        mut show: impl FnMut(Provenance, &Command) -> Result<Option<T>>,
    ) -> Result<Page<T>> {
        let (view, owner) = (&self.view, self.owner());
        let window = Window::new(cursor.as_deref(), *limit)?.during(view, owner, *since, *until)?;
        let mut any_command = Sieve::new(view, [CommandState::ALL.map(|it| Facet::state_prefix(it, owner)).into()]);
        let end = window.end();
        let if_latest = |seq, ()| {
            let command = load_brief(view, CommandKey { owner, seq })?.machine;
            let in_task = Source::in_task(self.reader.store.secret(), owner, command.accepted.task);
            if in_task.newest(view, end, 1)?.pop() != Some(seq) {
                return Ok(None);
            }
            let shown = self.provenance(&command.accepted.task_id)?.map(|task| show(task, &command)).transpose()?;
            Ok(shown.flatten().map(|item| (item, 0)))
        };
        window.fill_by(|before| any_command.search(before), if_latest)
    }

    /// When the command with that number was accepted, and which machine submitted it.
    pub fn submission(&self, seq: Seq) -> Result<(Timestamp, Option<MachineRef>)> {
        let accepted = load_brief(&self.view, CommandKey { owner: self.owner(), seq })?.machine.accepted;
        Ok((accepted.at, accepted.origin.clone()))
    }
}
