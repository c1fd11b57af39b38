//! What a workflow has begun and heard. It lies beside the machine, so a step costs the same however many came before.

use quittance_engine::{
    CommandId, CommandState, Error, Failure, Fingerprint, Json, Lookup, Result, Seq, Shelf,
    machines::{SmolStr, Term, command::Command, derived_id},
};
use serde::{Deserialize, Serialize};

use crate::protocol::{Ending, Sort, Undo};

pub(crate) const INPUT: Shelf<Json> = Shelf::new("in");
/// Numbered in the order that they were begun.
pub(crate) const OPERATIONS: Shelf<Entry> = Shelf::new("op");
/// Numbered in the order that they came.
pub(crate) const SIGNALS: Shelf<Signal> = Shelf::new("signal");

/// The ids of an operation's commands within its task.
pub(crate) const STEP: &str = "step";
pub(crate) const ASK: &str = "ask";
pub(crate) const UNDO: &str = "undo";

/// What an operation is known by within its workflow.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Label(pub SmolStr, pub Option<SmolStr>);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Entry {
    #[serde(rename = "l")]
    pub label: Label,
    #[serde(rename = "t")]
    pub sort: Sort,
    /// A sleep has none, since its length is often worked out from the time.
    #[serde(rename = "i", default, skip_serializing_if = "Option::is_none")]
    pub input: Option<Fingerprint>,
    /// Its command, timer or child, and then any answers to that command.
    #[serde(rename = "m")]
    pub machines: Vec<Seq>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undo: Option<Undo>,
    /// Whether the body that chose that undo had the host grant.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_trusted: bool,
    #[serde(rename = "s")]
    pub status: Status,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Status {
    Open,
    /// A lone step, whose end is expected at this place among the news. Anything else that happens first rewrites it,
    /// so once the news has come that far it has ended, and the usual step is written only once.
    Expected(u64),
    /// That command is `recovery_required`.
    Unknown(Seq, CommandId),
    /// Its place among the workflow's news, and the machine that has its outcome.
    Ended(u64, Seq),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Signal {
    pub order: u64,
    pub name: SmolStr,
    pub value: Json,
}

/// How an operation or a workflow ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Outcome {
    pub state: Ending,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub result: Option<Json>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<Failure>,
}

/// Announced to the pass that is running. Endings and signals are numbered together from 1, and every pass is
/// given them in that order, which is why a race in a body comes out the same each time.
#[derive(Clone, Debug)]
pub struct News {
    pub(crate) order: u64,
    pub(crate) about: Subject,
    pub(crate) outcome: Outcome,
}

#[derive(Clone, Debug)]
pub(crate) enum Subject {
    Operation(u64),
    Signal(SmolStr),
}

impl From<Signal> for News {
    fn from(Signal { order, name, value }: Signal) -> Self {
        Self { order, about: Subject::Signal(name), outcome: Outcome::settled(value) }
    }
}

impl Label {
    pub fn task_id(&self, workflow: &str) -> String {
        derived_id(format_args!("step:{workflow}"), Some((&self.0, self.1.as_deref())))
    }

    pub fn child_id(&self, workflow: &str) -> SmolStr {
        derived_id(workflow, Some((&self.0, self.1.as_deref()))).into()
    }
}

impl std::fmt::Display for Label {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)?;
        self.1.iter().try_for_each(|key| write!(f, "#{key}"))
    }
}

impl Entry {
    pub fn read(store: &mut Lookup<'_, '_>, workflow: Seq, number: u64, news: u64) -> Result<Self> {
        let entry = store.row_of(workflow, &OPERATIONS, &Term::Number(number))?;
        entry.map(|entry| Self::clone(&entry).after(news)).ok_or_else(|| Error::damaged("a workflow's step is missing"))
    }

    /// Says what has come of an expected end. `news` must have been counted no later than the entry was read.
    pub fn after(self, news: u64) -> Self {
        let status = match (self.status, self.machines.first()) {
            (Status::Expected(order), Some(&command)) if order <= news => Status::Ended(order, command),
            (Status::Expected(_), _) => Status::Open,
            (status, _) => status,
        };
        Self { status, ..self }
    }

    pub fn has_ended(&self) -> bool {
        matches!(self.status, Status::Ended(..))
    }
}

impl Outcome {
    pub fn bare(state: Ending) -> Self {
        Self { state, result: None, error: None }
    }

    pub fn settled(result: Json) -> Self {
        Self { result: Some(result), ..Self::bare(Ending::Settled) }
    }

    /// `None` while there is more to come. After a question there is: the answer's command carries the step on.
    pub fn of_command(command: &Command) -> Option<Self> {
        let state = match command.state {
            CommandState::Settled => Ending::Settled,
            CommandState::Failed => Ending::Failed,
            CommandState::Cancelled => Ending::Cancelled,
            CommandState::AwaitingUser if command.withdrawn => Ending::Cancelled,
            CommandState::Abandoned => Ending::Abandoned,
            _ => return None,
        };
        Some(Self { state, result: command.result.clone(), error: command.error.clone() })
    }
}
