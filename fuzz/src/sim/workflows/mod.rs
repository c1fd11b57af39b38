//! The model of a workflow: its program, and what it is known to have stored.

mod ambush;
mod body;
mod callers;
mod feed;
mod passes;
mod program;

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

pub(super) use body::Topic;
pub(super) use callers::Request;
pub(super) use passes::{Passes, Word, is_pass, pass_name};
pub(super) use program::{EMBEDDED_BODY, Label, Task};
use quittance_engine::{CommandState, Json, OwnerId, Seq, Timestamp, machines::SmolStr};
use quittance_workflows::protocol::{Ending, WorkflowState};

use self::{ambush::Ambush, body::Edition, program::Program};
use super::{Simulation, ledger::Number};

#[derive(Clone)]
pub(super) struct Workflow {
    pub owner: OwnerId,
    pub id: SmolStr,
    pub program: Rc<Program>,
    pub parent: Option<usize>,
    /// The code that its next pass runs.
    edition: Edition,
    ambush: Option<Ambush>,
    /// Every signal that a caller has made up for it, any of which may be sent again.
    sent: Vec<Signal>,
    /// The signals in the batch that is being decided.
    pub deciding: Vec<Signal>,
    pub past: Past,
}

/// What a restore takes back.
#[derive(Clone, Default)]
pub(super) struct Past {
    pub seq: Option<Seq>,
    pub state: Option<WorkflowState>,
    /// How it must end, from the moment that its body is done with.
    pub ending: Option<Ending>,
    /// Whether it was cancelled or abandoned, so that its steps must stop.
    pub is_stopping: bool,
    /// Whether its end has been checked.
    pub is_closed: bool,
    pub is_held: bool,
    pub cancel_asked: bool,
    pub abandon_asked: bool,
    /// Whether a pass of its has shown a fault.
    pub may_stall: bool,
    /// Its unfinished pass commands.
    pub passes: BTreeSet<Seq>,
    /// Its steps, questions and children, oldest first.
    pub begun: Vec<(Label, Begun)>,
    pub undos: BTreeMap<Label, Number>,
    pub open_timers: usize,
    /// The earliest that each sleep can end.
    pub sleeps: BTreeMap<Label, Timestamp>,
    /// Those that it has taken, in order.
    pub signals: Vec<Signal>,
    /// The outcomes given to the pass that came furthest.
    pub transcript: Vec<Topic>,
}

#[derive(Clone, Copy)]
pub(super) enum Begun {
    Command(Number),
    Child(usize),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Signal {
    pub name: &'static str,
    pub key: Option<usize>,
    pub value: usize,
}

/// How something ended, and its result.
pub(super) type Outcome = (Ending, Option<Json>);

impl Workflow {
    fn new(owner: OwnerId, id: SmolStr, program: Rc<Program>, parent: Option<usize>) -> Self {
        let (sent, deciding) = (Vec::new(), Vec::new());
        Self {
            owner,
            id,
            program,
            parent,
            edition: Edition::Original,
            ambush: None,
            sent,
            deciding,
            past: Past::default(),
        }
    }

    /// Its result, the input of its operations, and its own input unless it is a child.
    pub fn token(&self) -> Json {
        Json::string(&self.id)
    }

    pub fn unfinished(&self) -> Option<String> {
        let state = self.past.state.filter(|_| self.past.is_open() || !self.past.passes.is_empty())?;
        Some(format!("{} is {}, with {} passes unfinished", self.id, state.name(), self.past.passes.len()))
    }
}

impl Past {
    /// How it has ended, if it has.
    pub fn ended(&self) -> Option<Ending> {
        match self.state? {
            WorkflowState::Settled => Some(Ending::Settled),
            WorkflowState::Failed => Some(Ending::Failed),
            WorkflowState::Cancelled => Some(Ending::Cancelled),
            WorkflowState::Abandoned => Some(Ending::Abandoned),
            _ => None,
        }
    }

    pub fn is_open(&self) -> bool {
        self.seq.is_some() && self.ended().is_none()
    }

    pub fn begun(&self, label: Label) -> Option<Begun> {
        self.begun.iter().find(|(begun, _)| *begun == label).map(|(_, begun)| *begun)
    }

    /// The signal that it has taken under the key of `signal`.
    pub fn taken_as(&self, signal: &Signal) -> Option<&Signal> {
        self.signals.iter().find(|taken| signal.key.is_some() && taken.key == signal.key)
    }
}

impl Signal {
    pub fn value(&self) -> Json {
        Json::string(&format!("signal {}", self.value))
    }
}

impl Simulation<'_> {
    /// Goes by the ledger, which has been held against the world.
    pub(super) fn outcome_of(&self, begun: Begun) -> Option<Outcome> {
        let entry = match begun {
            Begun::Command(number) => self.ledger.last_answer(number),
            Begun::Child(child) => {
                let child = &self.machines.workflows[child];
                return child.past.ended().map(|ending| (ending, (ending == Ending::Settled).then(|| child.token())));
            }
        };
        let receipt = entry.receipt().filter(|_| !entry.is_open())?;
        let ending = match receipt.state {
            CommandState::Settled => Ending::Settled,
            CommandState::Failed => Ending::Failed,
            CommandState::Abandoned => Ending::Abandoned,
            // It was stopped, or its question is closed with no answer.
            _ => Ending::Cancelled,
        };
        Some((ending, receipt.result.clone()))
    }
}
