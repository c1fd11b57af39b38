//! Turning a due run into a turn of its stand-in's work, unless it would have to wait.

use quittance_engine::{
    Error, ErrorCode, Failure, NewCommand, Result, Scope, Seq, TaskId, TaskStanding, machines::Machine,
};
use quittance_workflows::arrangement::delegation::{DueRun, Verdict};

use super::{queue, review, stand_in_of};
use crate::{
    prompt::{self, Fields, Purpose},
    records::{Records, encoded},
    settings::StandIn,
    work::{self, Work, WorkKind},
};

/// Only their owner speaks in these, and only the Router gives them batches.
const RESERVED_TASKS: [&str; 2] = ["stand-in-chat-", "stand-in-coordinator-"];

/// Refuses a command that no run could submit, as things stand.
pub fn check(arrangement: &mut Scope<'_, '_>, stand_in: &StandIn, command: NewCommand) -> Result<()> {
    if RESERVED_TASKS.iter().any(|prefix| command.task_id.as_str().starts_with(prefix)) {
        return Err(not_its_task(&command.task_id));
    }
    let task = arrangement.lookup().task(&command.task_id)?;
    work_of(arrangement, stand_in, &command.task_id, task.as_ref())?;
    arrangement.check_command(addressed(stand_in, command)?)
}

/// Gives a run its verdict. No refusal of one run's undoes the others of its plan.
pub fn dispatch(desk: &mut Scope<'_, '_>, run: &DueRun) -> Result<()> {
    desk.begin_cascade();
    let verdict = desk.try_part(|desk| submit(desk, run))?.unwrap_or_else(|refusal| Verdict::Refused(refusal.into()));
    queue::decide(desk, run, verdict)
}

fn submit(desk: &mut Scope<'_, '_>, run: &DueRun) -> Result<Verdict> {
    let settings = desk.settings()?;
    let stand_in = match stand_in_of(&settings, run) {
        Ok(stand_in) => stand_in,
        Err(verdict) => return Ok(verdict),
    };
    if run.is_review {
        return review::begin(desk, run, stand_in);
    }
    let command = addressed(stand_in, run.command(&mut desk.lookup())?)?;
    let task = desk.lookup().task(&command.task_id)?;
    let blocked =
        |code, why: &str| Ok(Verdict::Blocked(Failure::new(code, format!("{why}; run or backfill it later"))));
    if task.as_ref().is_some_and(|task| task.is_busy) {
        let task_id = command.task_id.as_str();
        return blocked("work_busy", &format!("the task {task_id:?} had an unfinished command or an open question"));
    }
    if command.runtime.as_ref().is_some_and(|runtime| !desk.lookup().has_capacity(runtime)) {
        return blocked("no_capacity", "as many commands were running as may");
    }
    let existing = work_of(desk, stand_in, &command.task_id, task.as_ref())?;
    work::begin_run(desk, run, command, existing, task.is_none()).map(|()| Verdict::Submitted)
}

/// The work that keeps a task. A run must go through that, which may be confined.
fn work_of(
    scope: &mut Scope<'_, '_>,
    stand_in: &StandIn,
    id: &TaskId,
    task: Option<&TaskStanding>,
) -> Result<Option<Seq>> {
    let Some(keeper) = task.and_then(|task| task.keeper.as_ref()) else { return Ok(None) };
    let work = (keeper.kind == Work::KIND).then(|| scope.stored::<Work>(keeper.seq)).transpose()?;
    match work {
        Some(work) if work.role == stand_in.id && !work.kind.is_a_chat() && work.kind != WorkKind::Review => {
            Ok(Some(keeper.seq))
        }
        _ => Err(not_its_task(id)),
    }
}

fn not_its_task(id: &TaskId) -> Error {
    let message =
        format!("the task {:?} is a conversation, or belongs to someone else; choose another taskId", id.as_str());
    Error::new(ErrorCode::Conflict, message)
}

/// A `prompt` for the stand-in's own runtime is a request to it, and gets what all its commands have. Any other
/// command stays as it is.
fn addressed(stand_in: &StandIn, command: NewCommand) -> Result<NewCommand> {
    let is_its_runtime = command.runtime.as_ref() == Some(&stand_in.execution.runtime);
    let Some((own, message)) = command.input.as_ref().and_then(prompt::of_input).filter(|_| is_its_runtime) else {
        return Ok(command);
    };
    let usual = prompt::of_input(&prompt::input(stand_in, Purpose::Work, &message, &[])?);
    let fields: Fields = usual.into_iter().flat_map(|(fields, _)| fields).chain(own).collect();
    Ok(NewCommand { input: Some(encoded(&fields)?), ..command })
}
