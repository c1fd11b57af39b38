//! What the engine needs to know of a state machine in order to store, time, index and show it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use smol_str::SmolStr;

use crate::{MachineRef, Refusal, Timestamp};

/// A durable state machine. The value is the whole state of one instance, and is stored with named fields.
///
/// ```
/// use quittance_machines::{Machine, Moment, Refusal, Step};
///
/// #[derive(Clone, serde::Serialize, serde::Deserialize)]
/// struct Latch(bool);
///
/// impl Machine for Latch {
///     const KIND: &'static str = "latch";
///     const VERSION: u32 = 1;
///     type Event = ();
///     type Effect = ();
///
///     fn step(&self, (): &(), _: Moment) -> Result<Step<Self>, Refusal> {
///         Ok(if self.0 { Step::Ignored } else { Step::Moved { next: Self(true), effects: Vec::new() } })
///     }
///
///     fn state_name(&self) -> &str {
///         if self.0 { "closed" } else { "open" }
///     }
///
///     fn cause((): &()) -> &'static str {
///         "close"
///     }
///
///     fn is_finished(&self) -> bool {
///         self.0
///     }
/// }
///
/// assert!(matches!(Latch(true).step(&(), Moment::default()), Ok(Step::Ignored)));
/// ```
pub trait Machine: Clone + Serialize + DeserializeOwned + Send + Sync + 'static {
    /// Names the kind in the store and over RPC.
    const KIND: &'static str;
    /// The version of the stored form. An instance written by a later version is refused.
    const VERSION: u32;
    /// The event that arrives once [`Self::wake_at`] has passed. A kind without timers leaves it out.
    const TIMER: Option<Self::Event> = None;

    /// What can happen to it.
    type Event: Send + 'static;
    /// What it can ask for.
    type Effect;

    /// The one transition function, for live work and recovery alike.
    fn step(&self, event: &Self::Event, moment: Moment) -> Result<Step<Self>, Refusal>;

    /// The state's name in lists and history.
    fn state_name(&self) -> &str;

    /// The name under which lists find it. `None` saves a row where they have another way to.
    fn listed_as(&self) -> Option<&str> {
        Some(self.state_name())
    }

    /// Whether its next step is likely to come within moments, so that the engine keeps it at hand.
    fn is_busy(&self) -> bool {
        false
    }

    /// The event's name in history.
    fn cause(event: &Self::Event) -> &'static str;

    /// Whether it has come to its end.
    fn is_finished(&self) -> bool;

    /// When it next wants [`Self::TIMER`]. The timer is part of the state, so it cannot be lost or left behind.
    fn wake_at(&self) -> Option<Timestamp> {
        None
    }

    /// The entries under which it can be found. Every machine is also indexed by its state.
    fn index_entries(&self) -> Vec<IndexEntry> {
        Vec::new()
    }

    /// What is left of a finished instance once retention has dropped its history. `None` keeps it whole.
    fn pruned(&self) -> Option<Self> {
        None
    }

    /// The machine that refers to this one, and so keeps it from being pruned while that is unfinished.
    fn parent(&self) -> Option<MachineRef> {
        None
    }

    /// What keeps it from going on until a person or other code steps in.
    fn problem(&self) -> Option<String> {
        None
    }

    /// Why a person should look at it. A machine that only waits on another leaves that to the other.
    fn concern(&self) -> Option<Concern> {
        None
    }

    /// The ids by which people know it, as pairs of field and value.
    fn subject(&self) -> Vec<(&'static str, SmolStr)> {
        Vec::new()
    }
}

/// Why a person should look at a machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Concern {
    /// Some work may or may not have happened.
    UnknownOutcome,
    /// It waits for an answer.
    Question,
    /// Nothing is collected from a source until its owner retries.
    PausedSource,
    /// A batch keeps its events until its owner asks for a check.
    FailedAssessment,
    /// It cannot go on as it is.
    Stuck,
    /// It has ended without success. That is told once, and is in no list, since nothing waits on it.
    Failure,
}

impl Concern {
    /// Every concern.
    pub const ALL: [Self; 6] =
        [Self::UnknownOutcome, Self::Question, Self::PausedSource, Self::FailedAssessment, Self::Stuck, Self::Failure];
}

/// All that a step may know of the world.
#[derive(Clone, Copy, Debug, Default)]
pub struct Moment {
    /// The wall clock.
    pub now: Timestamp,
    /// A fresh random number, for jitter.
    pub random: u64,
}

/// What came of an event that was not refused.
pub enum Step<M: Machine> {
    /// It is harmless here, like a repeated report. Nothing is stored.
    Ignored,
    /// It is stored, and enters the history.
    Moved {
        /// The machine afterwards.
        next: M,
        /// What it asks for, in order.
        effects: Vec<M::Effect>,
    },
}

/// One entry of a declared index.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IndexEntry {
    /// The index's name, within the kind.
    pub index: &'static str,
    /// The value to be found by.
    pub term: Term,
}

/// A value that is matched exactly.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Term {
    /// Appears in the store's keys as it is.
    Number(u64),
    /// Appears in the store's keys only as a keyed hash.
    Text(SmolStr),
}
