//! The methods that pause and force work.

use quittance_engine::{
    Engine, Receipt, Result, Task,
    read::{Pauses, RunnerPause},
    request as params,
};

use super::{Method, Visitor};

methods! {
    /// Launches nothing more of a task until it is resumed. What is running goes on.
    PauseTask = "runtime.tasks.pause", |engine, task: params::TaskRef| -> Task { engine.pause_task(task.task_id).await }
    /// Ends a task's pause.
    ResumeTask = "runtime.tasks.resume", |engine, task: params::TaskRef| -> Task { engine.resume_task(task.task_id).await }
    /// Launches nothing more on a runner, for any user, until it is resumed. Only the device owner may.
    PauseRunner = "runtime.runners.pause", |engine, runner: params::RunnerRef| -> RunnerPause {
        engine.pause_runner(runner.runtime).await
    }
    /// Ends a runner's pause. Only the device owner may.
    ResumeRunner = "runtime.runners.resume", |engine, runner: params::RunnerRef| -> RunnerPause {
        engine.resume_runner(runner.runtime).await
    }
    /// Lists the paused runners, and the owner's paused tasks.
    ListPauses = "runtime.pauses.list", |engine, request: params::ListPauses| -> Pauses { engine.pauses(request).await }
    /// Launches a command that waits only for a slot, past `max_running`. Only the device owner may.
    ForceStart = "runtime.tasks.commands.force_start", |engine, command: params::CommandRef| -> Receipt {
        engine.force_start(command).await
    }
}
