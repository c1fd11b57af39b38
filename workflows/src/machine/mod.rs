//! The workflow machine. Its record has counters and a phase, and all else is in the journal.

mod effects;
mod event;
mod following;
mod lifecycle;
mod samples;
mod timer;
mod unwinding;

use std::collections::BTreeMap;

pub(crate) use event::{Declaration, Effect, Event, Fence, PassEnd, Planned};
pub(crate) use following::PASS_TAG;
use quittance_engine::{
    CommandId, Error, Failure, Identity, Json, Refusal, Result, RuntimeName, Seq, TaskId, Timestamp,
    limits::{check_id, check_input},
    machines::{Concern, Machine, MachineRef, Moment, SmolStr, Step, derived_id},
    request::CommandRef,
    workers::is_worker,
};
use serde::{Deserialize, Serialize};
pub use timer::TimerMachine;

use crate::{
    journal::Outcome,
    protocol::{Ending, UndoError, WorkflowReceipt, WorkflowState},
};

/// The start of the runtime of a body that is in the host itself.
pub(crate) const EMBEDDED: &str = "workflow:";
/// How many of the things that it waits on a workflow names.
pub(crate) const NAMED_WAITS: usize = 16;

/// One workflow, as the engine stores it. Field names are part of the stored format.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WorkflowMachine {
    pub(crate) id: SmolStr,
    #[serde(rename = "r")]
    runtime: RuntimeName,
    at: Timestamp,
    #[serde(rename = "p")]
    phase: Phase,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    parent: Option<Parent>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) traceparent: Option<quittance_engine::TraceParent>,
    #[serde(rename = "ps")]
    passes: u64,
    /// The length of its journal.
    #[serde(rename = "os")]
    operations: u64,
    /// The operations that have not ended.
    #[serde(rename = "o")]
    open: u64,
    /// Endings and signals so far.
    #[serde(rename = "n")]
    pub(crate) news: u64,
    /// The step whose end is [expected](crate::journal::Status::Expected) to be the next news.
    #[serde(rename = "e", default, skip_serializing_if = "Option::is_none")]
    expected: Option<u64>,
    #[serde(default, skip_serializing_if = "is_default")]
    signals: u64,
    /// The operations whose outcome is unknown, and the commands of the first few.
    #[serde(default, skip_serializing_if = "is_default")]
    unknown: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    unknown_commands: BTreeMap<u64, CommandRef>,
    #[serde(default, skip_serializing_if = "is_default")]
    has_undo: bool,
    /// How it will end, from the moment that its body is done with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) conclusion: Option<Outcome>,
    #[serde(default, skip_serializing_if = "is_default")]
    undo_errors: Vec<UndoError>,
    /// When it takes its next step of ending or undoing. Going by timer keeps each transaction short.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    tick_at: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "is_default")]
    pruned: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Phase {
    Running(PassState),
    Waiting(Vec<String>),
    Stalled(Failure),
    /// The operations below `swept` have been told. Waits always are, and steps and children if `stops_work`.
    Ending {
        swept: u64,
        stops_work: bool,
    },
    /// The operations from `below` on have been seen to.
    Undoing {
        below: u64,
        current: Option<CurrentUndo>,
    },
    Over,
}

/// Where the command of the latest pass stands.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PassState {
    Due,
    Live(Fence),
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CurrentUndo {
    step: SmolStr,
    task_id: TaskId,
    /// Its command whose outcome is unknown.
    unknown: Option<CommandId>,
}

/// The workflow that waits for a timer or a child, and the operation that it knows that as.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Parent {
    workflow: MachineRef,
    operation: u64,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl WorkflowMachine {
    /// A workflow that has yet to get [`Event::Begin`], and its identity.
    pub(crate) fn new(
        id: SmolStr,
        runtime: RuntimeName,
        input: &Json,
        parent: Option<Parent>,
    ) -> Result<(Identity, Self)> {
        check_id("workflowId", &id)?;
        check_id("runtime", runtime.as_str())?;
        if !is_worker(&runtime) && !runtime.as_str().starts_with(EMBEDDED) {
            return Err(Error::bad_request("a workflow's runtime is workflow:NAME or worker:NAME"));
        }
        let identity = Identity { name: id.clone(), fingerprint: check_input("input", &runtime, input)? };
        let machine = Self {
            id,
            runtime,
            at: Timestamp::default(),
            phase: Phase::Running(PassState::Due),
            parent,
            traceparent: None,
            passes: 0,
            operations: 0,
            open: 0,
            news: 0,
            expected: None,
            signals: 0,
            unknown: 0,
            unknown_commands: BTreeMap::new(),
            has_undo: false,
            conclusion: None,
            undo_errors: Vec::new(),
            tick_at: None,
            pruned: false,
        };
        Ok((identity, machine))
    }

    /// Where it stands.
    pub fn state(&self) -> WorkflowState {
        match (&self.phase, self.conclusion.as_ref().map(|conclusion| conclusion.state)) {
            (Phase::Over, Some(Ending::Settled)) => WorkflowState::Settled,
            (Phase::Over, Some(Ending::Cancelled)) => WorkflowState::Cancelled,
            (Phase::Over, Some(Ending::Abandoned)) => WorkflowState::Abandoned,
            (Phase::Over, _) => WorkflowState::Failed,
            (Phase::Stalled(_), _) => WorkflowState::Stalled,
            _ if self.unknown > 0 || self.unknown_own_command().is_some() => WorkflowState::RecoveryRequired,
            (Phase::Running(_), _) => WorkflowState::Running,
            (Phase::Waiting(_), _) => WorkflowState::Waiting,
            (Phase::Ending { .. }, _) => WorkflowState::Ending,
            (Phase::Undoing { .. }, _) => WorkflowState::Undoing,
        }
    }

    /// Its receipt, given its number.
    pub fn receipt(&self, seq: Seq) -> WorkflowReceipt {
        let (result, error) = match (&self.phase, &self.conclusion) {
            (Phase::Stalled(fault), _) => (None, Some(fault.clone())),
            (phase, Some(ended)) => (ended.result.clone().filter(|_| *phase == Phase::Over), ended.error.clone()),
            (_, None) => (None, None),
        };
        WorkflowReceipt {
            workflow_id: self.id.clone(),
            machine_id: seq.to_string(),
            runtime: self.runtime.clone(),
            state: self.state(),
            accepted_at: self.at,
            result,
            error,
            waiting_on: self.waiting_on(),
            undo_errors: self.undo_errors.clone(),
            erased: self.pruned,
        }
    }

    fn waiting_on(&self) -> Vec<String> {
        let unknown = self.unknown_commands.values().cloned().chain(self.unknown_own_command());
        let words = |CommandRef { task_id, command_id }| {
            format!("the unknown outcome of command {command_id} in task {task_id}")
        };
        let mut waits: Vec<_> = unknown.map(words).collect();
        match &self.phase {
            Phase::Waiting(on) => waits.extend(on.iter().cloned()),
            Phase::Ending { .. } if self.open > 0 => waits.push(format!("{} of its steps to end", self.open)),
            Phase::Undoing { current: Some(undo), .. } => waits.push(format!("the undo of {}", undo.step)),
            _ => {}
        }
        waits
    }

    /// The command of its pass or its undo, if the outcome of that is unknown.
    fn unknown_own_command(&self) -> Option<CommandRef> {
        match &self.phase {
            Phase::Running(PassState::Unknown) => Some(self.pass()),
            Phase::Undoing { current: Some(undo), .. } => {
                Some(CommandRef::new(undo.task_id.clone(), undo.unknown.clone()?))
            }
            _ => None,
        }
    }

    /// The command of its latest pass. Passes share a task, so they run one at a time.
    fn pass(&self) -> CommandRef {
        CommandRef::new(derived_id(format_args!("{EMBEDDED}{}", self.id), None), format!("pass-{}", self.passes))
    }
}

impl Machine for WorkflowMachine {
    const KIND: &'static str = "workflow";
    const VERSION: u32 = 1;
    const TIMER: Option<Event> = Some(Event::Tick);

    type Event = Event;
    type Effect = Effect;

    fn step(&self, event: &Event, moment: Moment) -> std::result::Result<Step<Self>, Refusal> {
        lifecycle::step(self, event, moment.now)
    }

    fn state_name(&self) -> &str {
        self.state().name()
    }

    fn is_busy(&self) -> bool {
        matches!(self.phase, Phase::Running(_))
    }

    fn cause(event: &Event) -> &'static str {
        event.name()
    }

    fn is_finished(&self) -> bool {
        self.phase == Phase::Over
    }

    fn wake_at(&self) -> Option<Timestamp> {
        self.tick_at
    }

    fn pruned(&self) -> Option<Self> {
        let conclusion = self.conclusion.as_ref().map(|conclusion| Outcome::bare(conclusion.state));
        Some(Self { conclusion, undo_errors: Vec::new(), pruned: true, ..self.clone() })
    }

    fn parent(&self) -> Option<MachineRef> {
        self.parent.as_ref().map(|parent| parent.workflow.clone())
    }

    fn problem(&self) -> Option<String> {
        match &self.phase {
            Phase::Stalled(fault) => Some(fault.message.clone()),
            _ if self.state() == WorkflowState::RecoveryRequired => self.waiting_on().into_iter().next(),
            Phase::Over if self.state() == WorkflowState::Failed => {
                Some(self.conclusion.as_ref()?.error.as_ref()?.message.clone())
            }
            _ => None,
        }
    }

    fn concern(&self) -> Option<Concern> {
        match self.phase {
            Phase::Stalled(_) => Some(Concern::Stuck),
            Phase::Over if self.state() == WorkflowState::Failed => Some(Concern::Failure),
            _ => None,
        }
    }

    fn subject(&self) -> Vec<(&'static str, SmolStr)> {
        vec![("workflowId", self.id.clone())]
    }
}
