//! Renaming, pausing, archiving, restoring and deleting a task.

use quittance_machines::Machine;

use super::{TaskEdit, Txn, erasures::Erasures, scheduler::Scheduler};
use crate::{
    CommandKey, Error, ErrorCode, OwnerId, Result, Task, TaskId, TaskStatus,
    limits::check_text,
    read::no_such_task,
    tables::{PAUSED_TASKS, TASK_IDS, TaskPointer, required, task_digest, tasks},
    task::TaskRecord,
};

impl Txn<'_> {
    pub(super) fn edit_task(
        &mut self,
        owner: OwnerId,
        task_id: &TaskId,
        edit: TaskEdit,
        scheduler: &mut Scheduler,
        erasures: &mut Erasures,
    ) -> Result<Task> {
        let digest = task_digest(self.store.secret(), owner, task_id);
        let pointer = *self.rows.get(&TASK_IDS, &digest)?.ok_or_else(|| no_such_task(task_id))?;
        let TaskPointer(seq, before, _) = pointer;
        let key = (owner.0, seq.0);
        let mut task = self.task(owner, pointer)?;
        let was_paused = task.paused;
        let after = match (before, edit) {
            (TaskStatus::Deleted, TaskEdit::Delete) => return Ok(task.shown(before)),
            (TaskStatus::Deleted, _) => return Err(no_such_task(task_id)),
            (_, TaskEdit::Rename(title)) => {
                check_text("title", Some(&title))?;
                task.title = Some(title);
                before
            }
            (_, edit @ (TaskEdit::Pause | TaskEdit::Resume)) => {
                task.paused = matches!(edit, TaskEdit::Pause);
                scheduler.pause_task((owner, seq), task.paused);
                before
            }
            (_, TaskEdit::Archive) => TaskStatus::Archived,
            (_, TaskEdit::Restore) => TaskStatus::Active,
            (_, TaskEdit::Delete) if scheduler.is_busy((owner, seq)) => {
                let message =
                    format!("task {:?} has unfinished commands; cancel or resolve them first", task_id.as_str());
                return Err(Error::new(ErrorCode::Conflict, message));
            }
            (_, TaskEdit::Delete) => {
                match &task.keeper {
                    Some(keeper) => self.catalog.kind(&keeper.kind)?.lose_task(self, owner, keeper.seq)?,
                    None => self.check_is_unneeded(CommandKey { owner, seq })?,
                }
                (task.title, task.paused) = (None, false);
                erasures.begin(self, (owner, seq));
                TaskStatus::Deleted
            }
        };
        match (was_paused, task.paused) {
            (false, true) => self.rows.put(&PAUSED_TASKS, &key, task_id.clone()),
            (true, false) => self.rows.delete(&PAUSED_TASKS, &key),
            _ => {}
        }
        let shown = task.shown(after);
        self.file_task(owner, pointer, task, after);
        Ok(shown)
    }

    /// Brings a task back from the archived list, if it is there.
    pub(crate) fn unarchive(&mut self, owner: OwnerId, task_id: &TaskId) -> Result<()> {
        let pointer = self.rows.get(&TASK_IDS, &task_digest(self.store.secret(), owner, task_id))?;
        if let Some(&pointer @ TaskPointer(_, TaskStatus::Archived, _)) = pointer.as_deref() {
            let task = self.task(owner, pointer)?;
            self.file_task(owner, pointer, task, TaskStatus::Active);
        }
        Ok(())
    }

    fn file_task(
        &mut self,
        owner: OwnerId,
        TaskPointer(seq, before, first): TaskPointer,
        task: TaskRecord,
        after: TaskStatus,
    ) {
        self.rows.put(&TASK_IDS, &task_digest(self.store.secret(), owner, &task.id), TaskPointer(seq, after, first));
        self.rows.delete(&tasks(before), &(owner.0, seq.0));
        self.rows.put(&tasks(after), &(owner.0, seq.0), task);
    }

    pub(super) fn task(&mut self, owner: OwnerId, TaskPointer(seq, status, _): TaskPointer) -> Result<TaskRecord> {
        match self.rows.get(&tasks(status), &(owner.0, seq.0))? {
            Some(task) => Ok(TaskRecord::clone(&task)),
            None => Ok(required(
                TaskRecord::implied_by(&self.command(CommandKey { owner, seq })?.machine.accepted),
                "a task",
            )?),
        }
    }

    /// Refuses to drop the result of a task's first command while a machine may still read it.
    fn check_is_unneeded(&mut self, first: CommandKey) -> Result<()> {
        let command = &self.command(first)?.machine;
        let Some(origin) = &command.accepted.origin else { return Ok(()) };
        let outline = self.catalog.kind(&origin.kind)?.staged_outline(self, first.owner, origin.seq)?;
        if !command.is_finished() || outline.is_some_and(|origin| !origin.is_finished) {
            let message =
                format!("task {:?} belongs to a {} that needs it", command.accepted.task_id.as_str(), origin.kind);
            return Err(Error::new(ErrorCode::Conflict, message));
        }
        Ok(())
    }
}
