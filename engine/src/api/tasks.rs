//! Listing and changing tasks.

use super::{Engine, mismatched_reply};
use crate::{
    Result, Task, TaskId,
    decide::{Action, Reply, TaskEdit},
    limits::check_id,
    read::Page,
    request::ListTasks,
};

impl Engine {
    /// A page of tasks, newest first.
    pub async fn tasks(&self, request: ListTasks) -> Result<Page<Task>> {
        self.read(move |reader, owner| reader.tasks(owner, &request)).await
    }

    /// One task.
    pub async fn task(&self, task_id: impl Into<TaskId>) -> Result<Task> {
        let task_id = task_id.into();
        self.read(move |reader, owner| reader.task(owner, &task_id)).await
    }

    /// Gives a task a new title. Receipts keep the one that they were accepted with.
    pub async fn rename_task(&self, task_id: impl Into<TaskId>, title: impl Into<String>) -> Result<Task> {
        self.edit_task(task_id.into(), TaskEdit::Rename(title.into())).await
    }

    /// Moves a task to the archived list. Its commands run as before.
    pub async fn archive_task(&self, task_id: impl Into<TaskId>) -> Result<Task> {
        self.edit_task(task_id.into(), TaskEdit::Archive).await
    }

    /// Brings a task back from the archived list.
    pub async fn restore_task(&self, task_id: impl Into<TaskId>) -> Result<Task> {
        self.edit_task(task_id.into(), TaskEdit::Restore).await
    }

    /// Deletes a task that has no unfinished command. Its results go, and its ids stay spent.
    pub async fn delete_task(&self, task_id: impl Into<TaskId>) -> Result<Task> {
        self.edit_task(task_id.into(), TaskEdit::Delete).await
    }

    pub(super) async fn edit_task(&self, task_id: TaskId, edit: TaskEdit) -> Result<Task> {
        check_id("taskId", task_id.as_str())?;
        match self.act(Action::EditTask(task_id, edit)).await? {
            Reply::Task(task) => Ok(task),
            _ => Err(mismatched_reply()),
        }
    }
}
