//! The run machine: one occasion of an arrangement, which becomes one command or says why it did not.

mod effects;
mod lifecycle;
mod samples;

use quittance_engine::{
    CommandState, Failure, Refusal, Seq, TaskId, Timestamp,
    machines::{Concern, Machine, Moment, SmolStr, Step, command::Progress, derived_id},
    request::CommandRef,
};
use serde::{Deserialize, Serialize};

use super::{
    delegation::{DueRun, Verdict},
    machine::{ArrangementMachine, Ending, Event, Occasion, Standing},
    protocol::{Run, RunStatus, Trigger},
};

const COMMAND_PREFIX: &str = "arrangement-run:";

/// One run, as the engine stores it. Field names are part of the stored format.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunMachine {
    id: SmolStr,
    arrangement: Seq,
    automation_id: SmolStr,
    version: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    shared_task: Option<TaskId>,
    /// The stand-in that it belongs to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    role: Option<SmolStr>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_calendar: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_review: bool,
    scheduled_for: Timestamp,
    trigger: Trigger,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    missed_since: Option<Timestamp>,
    phase: Phase,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    reason: Option<Failure>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Phase {
    Waiting,
    Skipped,
    Withdrawn,
    Refused,
    /// Its stand-in has it.
    Due,
    /// Its stand-in could not start it.
    Blocked,
    /// Its stand-in has dealt with its event.
    Taken,
    Following(Progress),
}

#[derive(Clone, Debug)]
pub enum RunEvent {
    Begin,
    Launch,
    Skip(Failure),
    /// It is cancelled, unless it has begun.
    Withdraw(Failure),
    Stop,
    Refuse(Failure),
    Receipt(Progress),
    Verdict(Verdict),
}

pub enum RunEffect {
    Submit {
        arrangement: Seq,
        ids: CommandRef,
        due_at: Timestamp,
        is_automatic: bool,
    },
    Cancel(CommandRef),
    CancelAnswer(Seq),
    /// Give it to its stand-in.
    HandOver,
    /// Ask its stand-in to let go of it, for this reason.
    Recall(Failure),
    /// Tell the arrangement with this number.
    Report(Seq, Report),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Report {
    Stands(Standing),
    Ended(u64, Ending),
}

impl Report {
    fn about(self, run: Seq) -> Event {
        match self {
            Self::Stands(standing) => Event::Stands { run, standing },
            Self::Ended(version, ending) => Event::Ended { run, version, ending },
        }
    }
}

/// `backup/2030-01-31T09:00:00Z`, with `#2` for a second try at that slot, or `backup/now#REQUEST`.
pub(super) fn run_id(arrangement: &str, occasion: &Occasion, earlier_runs: u64) -> SmolStr {
    match &occasion.request_id {
        Some(request_id) => manual_run_id(arrangement, request_id),
        None => {
            let try_number = (earlier_runs > 0).then(|| (earlier_runs + 1).to_string());
            fitted_id(arrangement, &occasion.at.to_string().replace(".000Z", "Z"), try_number.as_deref())
        }
    }
}

pub(super) fn manual_run_id(arrangement: &str, request_id: &str) -> SmolStr {
    fitted_id(arrangement, "now", Some(request_id))
}

/// It is the command's id that must be within the limit.
fn fitted_id(arrangement: &str, name: &str, key: Option<&str>) -> SmolStr {
    let command_id = derived_id(format_args!("{COMMAND_PREFIX}{arrangement}"), Some((name, key)));
    command_id.strip_prefix(COMMAND_PREFIX).unwrap_or(&command_id).into()
}

impl RunMachine {
    pub(super) fn new(id: SmolStr, seq: Seq, arrangement: &ArrangementMachine, occasion: &Occasion) -> Self {
        Self {
            id,
            arrangement: seq,
            automation_id: arrangement.id.clone(),
            version: arrangement.version,
            shared_task: arrangement.plan.as_ref().and_then(|plan| plan.task_id.clone()),
            role: arrangement.plan.as_ref().and_then(|plan| plan.role.clone()),
            is_calendar: arrangement.plan.as_ref().is_some_and(|plan| plan.is_calendar() && !plan.is_review),
            is_review: arrangement.plan.as_ref().is_some_and(|plan| plan.is_review),
            scheduled_for: occasion.at,
            trigger: occasion.trigger,
            missed_since: occasion.missed_since,
            phase: Phase::Waiting,
            reason: None,
        }
    }

    pub(super) fn id(&self) -> &str {
        &self.id
    }

    pub(super) fn version(&self) -> u64 {
        self.version
    }

    /// The number of its arrangement.
    pub fn arrangement(&self) -> Seq {
        self.arrangement
    }

    /// The run as its stand-in sees it while that has it, given its number.
    pub fn due(&self, seq: Seq) -> Option<DueRun> {
        Some(DueRun {
            seq,
            id: self.id.clone(),
            automation_id: self.automation_id.clone(),
            role: self.role.clone().filter(|_| self.phase == Phase::Due)?,
            scheduled_for: self.scheduled_for,
            is_calendar: self.is_calendar,
            is_review: self.is_review,
            arrangement: self.arrangement,
            ids: self.command(),
            is_automatic: self.is_automatic(),
        })
    }

    fn is_automatic(&self) -> bool {
        matches!(self.trigger, Trigger::Schedule | Trigger::CatchUp)
    }

    /// Whether it has ended, and nothing of its work can have happened.
    pub(super) fn came_to_nothing(&self) -> bool {
        self.is_finished()
            && !matches!(self.phase, Phase::Taken | Phase::Following(Progress { may_have_begun: true, .. }))
    }

    /// The run as its owner sees it, given its number.
    pub fn shown(&self, seq: Seq) -> Run {
        let CommandRef { task_id, command_id } = self.command();
        Run {
            id: self.id.clone(),
            automation_id: self.automation_id.clone(),
            version: self.version,
            scheduled_for: self.scheduled_for,
            trigger: self.trigger,
            missed_since: self.missed_since,
            status: self.status(),
            state: self.state_name().into(),
            machine_id: seq.to_string(),
            task_id,
            command_id,
            submitted: matches!(self.phase, Phase::Following(_)),
            reason: self.reason.clone(),
        }
    }

    fn command(&self) -> CommandRef {
        let id = SmolStr::from(format!("{COMMAND_PREFIX}{}", self.id));
        CommandRef::new(self.shared_task.clone().unwrap_or_else(|| id.clone().into()), id)
    }

    fn status(&self) -> RunStatus {
        match self.phase {
            Phase::Waiting | Phase::Due => RunStatus::Pending,
            Phase::Blocked => RunStatus::NeedsAttention,
            Phase::Taken => RunStatus::Succeeded,
            Phase::Skipped => RunStatus::Skipped,
            Phase::Withdrawn => RunStatus::Cancelled,
            Phase::Refused => RunStatus::Failed,
            Phase::Following(progress) => match progress.state {
                CommandState::Queued => RunStatus::Pending,
                CommandState::Dispatching | CommandState::Started => RunStatus::Running,
                CommandState::Settled => RunStatus::Succeeded,
                CommandState::Failed | CommandState::Abandoned => RunStatus::Failed,
                CommandState::Cancelled => RunStatus::Cancelled,
                _ => RunStatus::NeedsAttention,
            },
        }
    }
}

impl Machine for RunMachine {
    const KIND: &'static str = "arrangement_run";
    const VERSION: u32 = 1;

    type Event = RunEvent;
    type Effect = RunEffect;

    fn step(&self, event: &RunEvent, _: Moment) -> Result<Step<Self>, Refusal> {
        self.take(event)
    }

    fn state_name(&self) -> &str {
        match self.phase {
            Phase::Waiting => "waiting",
            Phase::Skipped => "skipped",
            Phase::Due => "due",
            Phase::Blocked => "blocked",
            Phase::Taken => CommandState::Settled.name(),
            Phase::Withdrawn => CommandState::Cancelled.name(),
            Phase::Refused => CommandState::Failed.name(),
            Phase::Following(progress) => progress.state.name(),
        }
    }

    fn is_busy(&self) -> bool {
        matches!(self.phase, Phase::Following(progress) if progress.state.is_pending())
    }

    fn cause(event: &RunEvent) -> &'static str {
        match event {
            RunEvent::Begin => "begin",
            RunEvent::Launch => "launch",
            RunEvent::Skip(_) => "skip",
            RunEvent::Withdraw(_) => "withdraw",
            RunEvent::Stop => "stop",
            RunEvent::Refuse(_) | RunEvent::Verdict(Verdict::Refused(_)) => "refuse",
            RunEvent::Verdict(Verdict::Submitted) => "dispatch",
            RunEvent::Verdict(Verdict::Taken) => "event",
            RunEvent::Verdict(Verdict::Blocked(_)) => "block",
            RunEvent::Verdict(Verdict::Cancelled(_)) => "cancel",
            RunEvent::Receipt(_) => "receipt",
        }
    }

    fn is_finished(&self) -> bool {
        self.phase == Phase::Blocked
            || !matches!(self.status(), RunStatus::Pending | RunStatus::Running | RunStatus::NeedsAttention)
    }

    fn problem(&self) -> Option<String> {
        self.concern().and(self.reason.as_ref()).map(|reason| reason.message.clone())
    }

    /// With no command, nothing else would tell of it.
    fn concern(&self) -> Option<Concern> {
        matches!(self.phase, Phase::Refused | Phase::Blocked).then_some(Concern::Failure)
    }

    fn subject(&self) -> Vec<(&'static str, SmolStr)> {
        let CommandRef { task_id, command_id } = self.command();
        vec![
            ("automationId", self.automation_id.clone()),
            ("runId", self.id.clone()),
            ("taskId", task_id.as_str().into()),
            ("commandId", command_id.as_str().into()),
        ]
    }
}
