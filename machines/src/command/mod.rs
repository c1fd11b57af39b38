//! The command machine: one id, at most one execution, and an honest account of what came of it.

mod event;
mod evidence;
mod lifecycle;
mod policy;
mod progress;
mod question;
mod resolution;
mod samples;

use std::{collections::BTreeMap, fmt, sync::Arc};

pub use event::{Effect, Event, Ruling};
pub use evidence::{Binding, Evidence, Failure, Liveness, Native, Outcome, Uncertainty};
pub use policy::{Policy, Retry};
pub use progress::Progress;
pub use question::{Answer, Question, Relation, Sequel};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use crate::{
    CommandId, Concern, Fingerprint, Generation, IndexEntry, Json, Machine, MachineRef, Moment, Refusal, RuntimeName,
    Seq, Statechart, Step, TaskId, Term, Timestamp, TraceParent, step_statechart,
};

/// A caller's own tags on a command.
pub type Labels = BTreeMap<String, String>;

/// Where a command stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CommandState {
    /// Accepted, and waiting for its turn.
    Queued,
    /// Handed to its runner, which has not named the execution yet.
    Dispatching,
    /// Its runner named the execution, and the work may have begun.
    Started,
    /// It succeeded.
    Settled,
    /// It stopped to ask a person. The answer is another command.
    AwaitingUser,
    /// It ended without success.
    Failed,
    /// It was stopped on request, or never begun.
    Cancelled,
    /// It may or may not have happened. Only evidence or its owner moves it on.
    RecoveryRequired,
    /// Its owner gave it up with the outcome unknown.
    Abandoned,
}

impl CommandState {
    /// Every state.
    pub const ALL: [Self; 9] = [
        Self::Queued,
        Self::Dispatching,
        Self::Started,
        Self::Settled,
        Self::AwaitingUser,
        Self::Failed,
        Self::Cancelled,
        Self::RecoveryRequired,
        Self::Abandoned,
    ];

    /// The name in receipts, history and the store.
    pub fn name(self) -> &'static str {
        match self {
            Self::Queued => "queued",
            Self::Dispatching => "dispatching",
            Self::Started => "started",
            Self::Settled => "settled",
            Self::AwaitingUser => "awaiting_user",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
            Self::RecoveryRequired => "recovery_required",
            Self::Abandoned => "abandoned",
        }
    }

    /// Whether it will move on by itself, so that waiting for it makes sense.
    pub fn is_pending(self) -> bool {
        matches!(self, Self::Queued | Self::Dispatching | Self::Started)
    }

    /// Whether each command in it has an index row of its own. In the states that nearly all pass through, they share rows.
    pub fn is_indexed(self) -> bool {
        !self.is_pending() && self != Self::Settled
    }

    /// Whether it is final.
    pub fn is_finished(self) -> bool {
        !self.is_pending() && self != Self::RecoveryRequired
    }

    /// Whether an attempt is out, with no boundary yet.
    pub fn has_open_attempt(self) -> bool {
        matches!(self, Self::Dispatching | Self::Started | Self::RecoveryRequired)
    }
}

impl fmt::Display for CommandState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// Why the runner has been asked to stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum StopReason {
    /// Someone cancelled. This outlives the attempt and bars any other.
    Cancel,
    /// The attempt ran past its timeout.
    Timeout,
}

/// An owner's decision on an unknown outcome.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OwnerResolution {
    /// What was decided.
    pub decision: Decision,
    /// Repeating this id rereads the decision.
    pub request_id: String,
    /// When it was decided.
    pub resolved_at: Timestamp,
    /// The owner's own words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

/// What an owner can decide about an unknown outcome.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Decision {
    /// Leave the outcome unknown, let the task go on, and never run this id again.
    Abandon,
    /// Queue it again. This is only for a command that a restore made unknown, on the owner's word that it
    /// has not run.
    Release,
}

/// What is fixed when a command is accepted. The input is stored apart, and only while it may be needed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Acceptance {
    /// The task's number.
    #[serde(rename = "t")]
    pub task: Seq,
    /// Whether it joined a task that existed. A task has the number of its first command, so that needs no index.
    #[serde(default, skip_serializing_if = "is_default")]
    pub joined: bool,
    /// The task's id.
    #[serde(rename = "ti")]
    pub task_id: TaskId,
    /// The command's id.
    pub id: CommandId,
    /// Its runner.
    #[serde(rename = "r")]
    pub runtime: RuntimeName,
    /// When it was accepted.
    pub at: Timestamp,
    /// The identity of its runtime and input.
    #[serde(rename = "f")]
    pub fingerprint: Fingerprint,
    /// A name for people.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// The caller's tags.
    #[serde(default, skip_serializing_if = "is_default")]
    pub labels: Labels,
    /// How it is scheduled and repeated.
    #[serde(rename = "p", default, skip_serializing_if = "is_default")]
    pub policy: Policy,
    /// The machine that submitted it, which follows its receipt and is asked before each launch.
    #[serde(rename = "o", default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<MachineRef>,
    /// What its origin knows it by.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tag: Option<Term>,
    /// The id of the token on whose authority it runs. It is not launched once that is revoked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub token: Option<SmolStr>,
    /// Its tie to an earlier command of its task.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sequel: Option<Sequel>,
    /// The caller's place in a trace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub traceparent: Option<TraceParent>,
}

/// One command. Field names are part of the stored format, and those that every record has are cut short there.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Command {
    /// What never changes.
    #[serde(rename = "a")]
    pub accepted: Arc<Acceptance>,
    /// Where it stands.
    #[serde(rename = "s")]
    pub state: CommandState,
    /// Its latest attempt, or 0 before the first.
    #[serde(rename = "g")]
    pub generation: Generation,
    /// Attempts proved never to have begun. They do not count against the limit.
    #[serde(default, skip_serializing_if = "is_default")]
    pub false_starts: u32,
    /// The runner's own names for the latest attempt.
    #[serde(default, skip_serializing_if = "is_default")]
    pub binding: Binding,
    /// While queued, the earliest launch. During an attempt, its timeout.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wake_at: Option<Timestamp>,
    /// The stored wish that it stop.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stop: Option<StopReason>,
    /// What the work returned.
    #[serde(rename = "r", default, skip_serializing_if = "Option::is_none")]
    pub result: Option<Json>,
    /// Why it failed or, while queued again, why the last attempt did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<Failure>,
    /// What it asked.
    #[serde(default, skip_serializing_if = "is_default")]
    pub questions: Vec<Question>,
    /// The ids of those that are neither answered nor withdrawn. They hold its task.
    #[serde(default, skip_serializing_if = "is_default")]
    pub open_questions: Vec<String>,
    /// Whether questions of its were closed with no answer.
    #[serde(default, skip_serializing_if = "is_default")]
    pub withdrawn: bool,
    /// The last attempt that reported its own end and was followed by another.
    #[serde(default, skip_serializing_if = "is_default")]
    pub last_retried: Generation,
    /// Whether it is cancelled because its latest attempt had begun and said that it stopped.
    #[serde(default, skip_serializing_if = "is_default")]
    pub was_stopped: bool,
    /// What is known of an unknown outcome.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub uncertainty: Option<Uncertainty>,
    /// The owner's decision.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resolution: Option<OwnerResolution>,
    /// Whether it is unknown because its store was restored from a backup. No runner can speak to that.
    #[serde(default, skip_serializing_if = "is_default")]
    pub restored: bool,
    /// While it is `restored`, whether the backup showed an attempt out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub begun_in_backup: bool,
    /// While it is `restored`, the earliest launch that it was waiting for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub held_not_before: Option<Timestamp>,
    /// Whether retention has dropped its result.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pruned: bool,
    /// Whether an end was reported after the owner gave up.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ended_late: bool,
    /// Whether its task was deleted, so that only its identity and state remain.
    #[serde(default, skip_serializing_if = "is_default")]
    pub erased: bool,
    /// Names the rules that its origin set for its latest attempt.
    #[serde(default, skip_serializing_if = "is_default")]
    pub policy_revision: Option<SmolStr>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Command {
    /// A queued command that is not launched before `not_before`.
    pub fn new(accepted: Acceptance, not_before: Option<Timestamp>) -> Self {
        Self {
            wake_at: not_before.filter(|&instant| instant > accepted.at),
            accepted: Arc::new(accepted),
            state: CommandState::Queued,
            generation: Generation(0),
            false_starts: 0,
            binding: Binding::default(),
            stop: None,
            result: None,
            error: None,
            questions: Vec::new(),
            open_questions: Vec::new(),
            withdrawn: false,
            last_retried: Generation(0),
            was_stopped: false,
            uncertainty: None,
            resolution: None,
            restored: false,
            begun_in_backup: false,
            held_not_before: None,
            pruned: false,
            ended_late: false,
            erased: false,
            policy_revision: None,
        }
    }

    /// The execution that the receipt speaks of, from `started` on.
    pub fn native(&self) -> Option<Native> {
        let unnamed = matches!(self.state, CommandState::Queued | CommandState::Dispatching);
        let Binding { thread_id, turn_id } = self.binding.clone();
        (!unnamed && self.generation.0 > 0).then_some(Native { generation: self.generation, thread_id, turn_id })
    }

    /// Whether `generation` is the attempt that is out now.
    pub fn is_attempting(&self, generation: Generation) -> bool {
        self.state.has_open_attempt() && !self.restored && self.generation == generation
    }

    /// What it does to an earlier command.
    pub fn relation(&self) -> Option<Relation> {
        self.accepted.sequel.map(|sequel| sequel.relation)
    }

    /// The command that began its turn, given its own number.
    pub fn turn(&self, own: Seq) -> Seq {
        self.accepted.sequel.filter(|sequel| sequel.relation != Relation::Supersedes).map_or(own, |sequel| sequel.turn)
    }

    /// The index entry shared by the commands that joined `task`.
    pub fn in_task(task: Seq) -> IndexEntry {
        IndexEntry { index: "task", term: Term::Number(task.0) }
    }
}

impl Machine for Command {
    const KIND: &'static str = "command";
    const VERSION: u32 = 1;
    const TIMER: Option<Event> = Some(Event::Due);

    type Event = Event;
    type Effect = Effect;

    fn step(&self, event: &Event, moment: Moment) -> Result<Step<Self>, Refusal> {
        step_statechart(self, event, moment)
    }

    fn state_name(&self) -> &str {
        self.state.name()
    }

    fn listed_as(&self) -> Option<&str> {
        self.state.is_indexed().then(|| self.state.name())
    }

    fn is_busy(&self) -> bool {
        self.state.is_pending() && self.wake_at.is_none()
    }

    fn cause(event: &Event) -> &'static str {
        event.name()
    }

    fn is_finished(&self) -> bool {
        self.state.is_finished() && self.open_questions.is_empty()
    }

    fn wake_at(&self) -> Option<Timestamp> {
        self.wake_at
    }

    fn index_entries(&self) -> Vec<IndexEntry> {
        if self.erased || !self.accepted.joined { Vec::new() } else { vec![Self::in_task(self.accepted.task)] }
    }

    fn pruned(&self) -> Option<Self> {
        let error = self.error.clone().map(|error| Failure { message: "the details were pruned".into(), ..error });
        Some(Self { result: None, questions: Vec::new(), error, pruned: true, ..self.clone() })
    }

    fn parent(&self) -> Option<MachineRef> {
        self.accepted.origin.clone()
    }

    fn problem(&self) -> Option<String> {
        let open = self.questions.iter().find(|question| self.open_questions.contains(&question.id));
        let doubt = self.uncertainty.as_ref().filter(|_| self.state == CommandState::RecoveryRequired);
        doubt.map(|doubt| doubt.reason.clone()).or_else(|| Some(open?.prompt.clone()))
    }

    fn concern(&self) -> Option<Concern> {
        match self.state {
            CommandState::RecoveryRequired => Some(Concern::UnknownOutcome),
            // The machine that it directs says what that means.
            CommandState::Failed => (!self.accepted.policy.directs).then_some(Concern::Failure),
            _ => (!self.open_questions.is_empty()).then_some(Concern::Question),
        }
    }

    fn subject(&self) -> Vec<(&'static str, SmolStr)> {
        vec![("taskId", self.accepted.task_id.as_str().into()), ("commandId", self.accepted.id.as_str().into())]
    }
}

impl Statechart for Command {
    fn state_mut(&mut self) -> &mut CommandState {
        &mut self.state
    }
}
