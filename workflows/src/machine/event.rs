//! What goes into the workflow machine, and what comes out.

use std::{ops::Range, sync::Arc};

use quittance_engine::{
    CommandId, Failure, Fingerprint, Generation, Json, RuntimeName, Seq, Timestamp, machines::SmolStr,
    request::CommandRef,
};
use serde::{Deserialize, Serialize};

use super::{CurrentUndo, Parent, PassState, WorkflowMachine};
use crate::{
    journal::{Entry, Label, News, Outcome, Signal, Status},
    protocol::{Action, BodyEnd, Sort, Undo},
};

/// The one attempt that may speak for a workflow: a pass's command and generation.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fence(pub Seq, pub Generation);

#[derive(Clone, Debug)]
#[allow(private_interfaces, reason = "it is public only because a trait names it")]
pub enum Event {
    Begin(Json),
    /// The command of its latest pass has moved.
    Pass(PassState),
    /// That command ended and left no word, or could not be submitted.
    Stall(Failure),
    /// Its owner gave that command up.
    Abandon,
    Declare(Declaration),
    /// An operation's entry has changed, from being unknown or not. With an outcome, that machine has ended it.
    Progress {
        operation: u64,
        entry: Box<Entry>,
        was_unknown: bool,
        ended: Option<(Seq, Outcome)>,
    },
    /// The step that was expected to end next has.
    EndedAsExpected(Outcome),
    Signal(SmolStr, Json),
    Cancel,
    Resume,
    Tick,
    /// The search for a step to undo got down to this operation, and perhaps began an undo there.
    Searched(u64, Option<CurrentUndo>),
    /// The current undo's command whose outcome is unknown, if there is one.
    UndoUnknown(Option<CommandId>),
    /// The current undo has ended, perhaps badly.
    Undone(Option<Failure>),
}

/// What a pass has to store.
#[derive(Clone, Debug)]
pub struct Declaration {
    pub(crate) fence: Fence,
    /// Whether the body has the host grant.
    pub(crate) is_trusted: bool,
    /// The number that the first operation gets.
    pub(crate) first: u64,
    pub(crate) operations: Arc<[Planned]>,
    pub(crate) end: Option<PassEnd>,
}

/// An operation that has been checked, and is not in the journal yet.
#[derive(Clone, Debug)]
pub(crate) struct Planned {
    pub label: Label,
    pub input: Option<Fingerprint>,
    pub action: Action,
}

#[derive(Clone, Debug)]
pub(crate) enum PassEnd {
    /// The body is blocked, having seen this much news.
    Suspended {
        seen: u64,
        waiting_on: Vec<String>,
    },
    Body(BodyEnd),
}

#[allow(private_interfaces, reason = "it is public only because a trait names it")]
pub enum Effect {
    KeepInput(Json),
    SubmitPass {
        ids: CommandRef,
        runtime: RuntimeName,
        is_first: bool,
    },
    CancelPass(CommandRef),
    Begin {
        workflow: SmolStr,
        now: Timestamp,
        declaration: Declaration,
        status: Status,
    },
    Record(u64, Box<Entry>),
    /// Other news has come than the end of this step.
    StopExpecting(u64),
    Tell(News),
    KeepSignal(u64, Signal),
    /// Withdraw these operations' waits, and perhaps stop their work.
    Sweep {
        operations: Range<u64>,
        stops_work: bool,
    },
    /// Begin the undo of the last of these operations that needs one.
    Undo {
        workflow: SmolStr,
        operations: Range<u64>,
    },
    Report(Parent, Outcome),
    /// It has stopped going on by itself.
    Announce(Box<WorkflowMachine>),
}

impl Event {
    pub(super) fn name(&self) -> &'static str {
        match self {
            Self::Begin(_) => "begin",
            Self::Pass(_) => "pass",
            Self::Abandon => "abandon",
            Self::Declare(Declaration { end: None, .. }) => "declare",
            Self::Declare(Declaration { end: Some(PassEnd::Suspended { .. }), .. }) => "suspend",
            Self::Declare(Declaration { end: Some(PassEnd::Body(BodyEnd::Returned(_))), .. }) => "return",
            Self::Declare(Declaration { end: Some(PassEnd::Body(BodyEnd::Failed(_))), .. }) => "fail",
            Self::Declare(_) | Self::Stall(_) => "stall",
            Self::Progress { ended: Some(_), .. } | Self::EndedAsExpected(_) => "outcome",
            Self::Progress { .. } => "progress",
            Self::Signal(..) => "signal",
            Self::Cancel => "cancel",
            Self::Resume => "resume",
            Self::Tick => "tick",
            Self::Searched(..) | Self::UndoUnknown(_) | Self::Undone(_) => "undo",
        }
    }
}

impl Action {
    pub(crate) fn sort(&self) -> Sort {
        match self {
            Self::Step(_) => Sort::Step,
            Self::Sleep(_) => Sort::Sleep,
            Self::Ask(_) => Sort::Ask,
            Self::Child(_) => Sort::Child,
        }
    }

    pub(crate) fn undo(&self) -> Option<&Undo> {
        match self {
            Self::Step(step) => step.undo.as_ref(),
            Self::Child(child) => child.undo.as_ref(),
            Self::Sleep(_) | Self::Ask(_) => None,
        }
    }

    /// About how much memory it holds.
    pub(crate) fn bytes(&self) -> usize {
        match self {
            Self::Step(step) => step.input.as_str().len() + step.secrets.bytes(),
            Self::Child(child) => child.input.as_str().len(),
            Self::Ask(question) => question.prompt.len(),
            Self::Sleep(_) => 0,
        }
    }
}
