//! Pausing, forcing and watching over work.

use super::{Engine, commands::receipt_of};
use crate::{
    Caller, Receipt, Result, RuntimeName, Task, TaskId,
    decide::{Action, TaskEdit},
    metrics::Metrics,
    read::{Pauses, RunnerPause},
    request::{CommandRef, ListPauses},
    wall_clock,
    workers::is_worker,
};

impl Engine {
    /// Launches nothing more of a task until it is resumed, also after a restart. What is running goes on.
    pub async fn pause_task(&self, task_id: impl Into<TaskId>) -> Result<Task> {
        self.edit_task(task_id.into(), TaskEdit::Pause).await
    }

    /// Ends a task's pause, if it has one.
    pub async fn resume_task(&self, task_id: impl Into<TaskId>) -> Result<Task> {
        self.edit_task(task_id.into(), TaskEdit::Resume).await
    }

    /// Launches nothing more on a runner, for any owner, until it is resumed. Only the device owner may.
    pub async fn pause_runner(&self, runtime: impl Into<RuntimeName>) -> Result<RunnerPause> {
        self.set_runner_pause(runtime.into(), true).await
    }

    /// Ends a runner's pause, if it has one. Only the device owner may.
    pub async fn resume_runner(&self, runtime: impl Into<RuntimeName>) -> Result<RunnerPause> {
        self.set_runner_pause(runtime.into(), false).await
    }

    /// The paused runners, and a page of the owner's paused tasks.
    pub async fn pauses(&self, request: ListPauses) -> Result<Pauses> {
        let mut pauses = self.read(move |reader, owner| reader.pauses(owner, &request)).await?;
        pauses.runtimes.retain(|runtime| self.caller == Caller::Device || !is_worker(runtime));
        Ok(pauses)
    }

    /// Launches a command that waits only for a slot, past `max_running`. If anything else holds it, the error says
    /// what. One that is no longer queued is left as it is. Only the device owner may, whose limit that is.
    pub async fn force_start(&self, command: CommandRef) -> Result<Receipt> {
        self.find(command.clone()).await?;
        receipt_of(self.act(Action::ForceStart(command)).await?).map(|(_, receipt)| receipt)
    }

    /// The host's figures, for the device owner or a [monitor](Caller::Monitor). It reads all open work.
    pub async fn metrics(&self) -> Result<Metrics> {
        self.caller.check_may_monitor()?;
        let backlog = self.shared().read(|reader| reader.backlog(wall_clock())).await?;
        Ok(Metrics { activity: self.shared().meter.read(), backlog })
    }

    /// Whether it launches work: it has not stopped, and is not [draining](Self::drain).
    pub fn is_healthy(&self) -> bool {
        !self.shared().closing.initialized() && !self.shared().ended.initialized()
    }

    async fn set_runner_pause(&self, runtime: RuntimeName, paused: bool) -> Result<RunnerPause> {
        self.act(Action::PauseRunner(runtime.clone(), paused)).await?;
        Ok(RunnerPause { runtime, paused })
    }
}
