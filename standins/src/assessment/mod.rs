//! The assessment machine: one batch of one stand-in's events, and the command that decides what they need.
//!
//! Only a batch that settled under the settings that it began with may call the events that it left alone ignored.

mod batches;
mod effects;

pub(crate) use batches::{EVENTS, begin, busy_roles, check_all, outdate_all, unfinished};
use quittance_engine::{
    CommandState, Failure, Refusal,
    machines::{Concern, Explorable, Machine, Moment, SmolStr, Step, command::Progress},
    request::CommandRef,
};
use serde::{Deserialize, Serialize};

use crate::{coordination::protocol::Hindrance, is_default, provider::Source};

/// One batch, as the engine stores it. Field names are part of the stored format.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Assessment {
    pub(crate) role: SmolStr,
    pub(crate) ids: CommandRef,
    pub(crate) event_count: usize,
    pub(crate) sources: Vec<Source>,
    /// Whether any of its events' connections asks before acting. The work that it makes inherits that.
    pub(crate) asks_first: bool,
    pub(crate) progress: Progress,
    /// Whether the settings have changed since it began, which ends its authority.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) is_stale: bool,
    /// Whether it has let go of its events.
    #[serde(default, skip_serializing_if = "is_default")]
    is_closed: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    error: Option<Failure>,
}

/// What can happen to a batch.
#[derive(Clone, Debug)]
pub enum AssessmentEvent {
    /// Its command is accepted, under these ids.
    Submitted(CommandRef),
    /// Its command was not.
    Refused(Failure),
    /// Its command has changed.
    Receipt(Progress, Option<Failure>),
    /// The settings have changed.
    Outdate,
    /// The owner wants its events assessed again, or it has none left.
    Check,
}

/// What a batch asks for.
#[derive(Debug, PartialEq)]
pub enum Effect {
    /// Cancel its command.
    Withdraw(CommandRef),
    /// Keep its events for a check, except those whose connection has ended.
    Hold,
    /// Return its events to their lanes.
    Release,
    /// Mark its events as ignored.
    IgnoreTheRest,
}

impl Assessment {
    fn new(role: SmolStr, ids: CommandRef, event_count: usize, sources: Vec<Source>, asks_first: bool) -> Self {
        let progress = Progress::QUEUED;
        Self { role, ids, event_count, sources, asks_first, progress, is_stale: false, is_closed: false, error: None }
    }

    /// Whether it is over, and keeps its events until the owner asks for a check.
    fn is_held(&self) -> bool {
        self.progress.is_over() && !self.is_closed
    }

    pub(crate) fn hindrance(&self) -> Option<(Hindrance, String)> {
        let cause = self.error.as_ref().map_or(String::new(), |error| format!(" ({})", error.message));
        let (code, what) = match self.progress.state {
            CommandState::RecoveryRequired => {
                let message = "an assessment's outcome is unknown; abandon its command, and its events join the next";
                return Some((Hindrance::CoordinationRecoveryRequired, message.into()));
            }
            _ if !self.is_held() => return None,
            CommandState::Failed => (Hindrance::CoordinationFailed, "an assessment failed"),
            CommandState::Cancelled => (Hindrance::CoordinationStopped, "an assessment was cancelled"),
            _ => (Hindrance::StaleContext, "the settings changed during an assessment"),
        };
        Some((code, format!("{what}{cause}; ask for a check to assess its events again")))
    }

    fn ended(self) -> Step<Self> {
        let effect = match self.progress.state {
            _ if !self.progress.is_over() => return Step::Moved { next: self, effects: Vec::new() },
            CommandState::Settled if !self.is_stale => Effect::IgnoreTheRest,
            CommandState::Abandoned => Effect::Release,
            // It was withdrawn for its settings alone, and no model has seen it.
            CommandState::Cancelled if self.is_stale && !self.progress.may_have_begun => Effect::Release,
            _ => Effect::Hold,
        };
        Step::Moved { next: Self { is_closed: effect != Effect::Hold, ..self }, effects: vec![effect] }
    }
}

impl Machine for Assessment {
    const KIND: &'static str = "assessment";
    const VERSION: u32 = 1;

    type Event = AssessmentEvent;
    type Effect = Effect;

    fn step(&self, event: &AssessmentEvent, _: Moment) -> Result<Step<Self>, Refusal> {
        let moved = |next, effect: Option<_>| Step::Moved { next, effects: effect.into_iter().collect() };
        let (own, is_new) = (self.clone(), self.progress == Progress::QUEUED);
        Ok(match event.clone() {
            _ if self.is_closed => Step::Ignored,
            AssessmentEvent::Submitted(ids) if is_new => moved(Self { ids, ..own }, None),
            AssessmentEvent::Refused(error) if is_new => {
                let progress = Progress { state: CommandState::Failed, ..self.progress };
                Self { progress, error: Some(error), ..own }.ended()
            }
            AssessmentEvent::Receipt(progress, error) if !self.is_held() => Self { progress, error, ..own }.ended(),
            AssessmentEvent::Outdate if self.is_held() => moved(own, Some(Effect::Hold)),
            AssessmentEvent::Outdate if !self.is_stale => {
                moved(Self { is_stale: true, ..own }, is_new.then(|| Effect::Withdraw(self.ids.clone())))
            }
            AssessmentEvent::Check if self.is_held() => moved(Self { is_closed: true, ..own }, Some(Effect::Release)),
            _ => Step::Ignored,
        })
    }

    fn state_name(&self) -> &str {
        if self.is_stale && self.progress.state == CommandState::Settled { "stale" } else { self.progress.state.name() }
    }

    fn is_busy(&self) -> bool {
        self.progress.state.is_pending()
    }

    fn cause(event: &AssessmentEvent) -> &'static str {
        match event {
            AssessmentEvent::Submitted(_) => "submit",
            AssessmentEvent::Refused(_) => "refuse",
            AssessmentEvent::Receipt(..) => "receipt",
            AssessmentEvent::Outdate => "settings",
            AssessmentEvent::Check => "check",
        }
    }

    fn is_finished(&self) -> bool {
        self.is_closed
    }

    fn concern(&self) -> Option<Concern> {
        self.is_held().then_some(Concern::FailedAssessment)
    }

    fn problem(&self) -> Option<String> {
        self.hindrance().map(|(_, message)| message)
    }

    fn subject(&self) -> Vec<(&'static str, SmolStr)> {
        let CommandRef { task_id, command_id } = &self.ids;
        vec![
            ("roleId", self.role.clone()),
            ("taskId", task_id.as_str().into()),
            ("commandId", command_id.as_str().into()),
        ]
    }
}

impl Explorable for Assessment {
    fn samples() -> Vec<Self> {
        vec![Self::new("sample".into(), CommandRef::new("sample", "sample"), 1, Vec::new(), false)]
    }

    fn sample_events(&self) -> Vec<AssessmentEvent> {
        let own = [AssessmentEvent::Submitted(self.ids.clone()), AssessmentEvent::Refused("sample".into())];
        let changes = self.progress.sample_successors().into_iter().filter(|next| *next != self.progress);
        let receipts = changes.map(|next| AssessmentEvent::Receipt(next, None));
        receipts.chain(own).chain([AssessmentEvent::Outdate, AssessmentEvent::Check]).collect()
    }
}
