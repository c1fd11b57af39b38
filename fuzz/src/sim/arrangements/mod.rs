//! The model of an arrangement: which runs it has made, and which of them may no longer begin.

mod callers;
mod feed;
mod stand_ins;

pub(super) use callers::Request;
use quittance_engine::{OwnerId, Timestamp, machines::SmolStr};
use quittance_workflows::arrangement::protocol::{Overlap, Trigger};

pub(super) use stand_ins::Sort;

use super::{ledger::Number, recipe::Recipe};

#[derive(Clone)]
pub(super) struct Arrangement {
    pub owner: OwnerId,
    pub id: String,
    /// Every version of it has this runner and this policy.
    recipe: Recipe,
    pub overlap: Overlap,
    pub sort: Sort,
    /// Whether its stand-in may ever have been disabled or removed.
    was_deserted: bool,
    pub past: Past,
}

/// What a restore takes back.
#[derive(Clone, Default)]
pub(super) struct Past {
    /// Empty until it is stored.
    pub state: SmolStr,
    /// The last slot that its timer claimed since it was created.
    pub claimed: Option<Timestamp>,
    pub runs: Vec<Run>,
}

#[derive(Clone)]
pub(super) struct Run {
    pub id: SmolStr,
    pub slot: Timestamp,
    pub trigger: Trigger,
    pub state: SmolStr,
    pub command: Option<Number>,
    /// The state of a calendar entry's event.
    pub event: Option<SmolStr>,
    /// Whether its arrangement has been changed, paused or deleted since.
    pub is_outdated: bool,
}

impl Arrangement {
    pub fn unfinished(&self) -> Option<String> {
        let run = self.past.runs.iter().find(|run| run.is_unfinished());
        let ticks = self.past.is_ticking().then(|| format!("{} cannot be paused", self.id));
        run.map(|run| format!("the run {} is stuck as {}", run.id, run.state)).or(ticks)
    }

    pub fn run_of(&self, command: Number) -> Option<&Run> {
        self.past.runs.iter().find(|run| run.command == Some(command))
    }

    /// An answer is no run's own command, and only a later run stops it.
    pub fn may_cancel(&self, command: Number) -> bool {
        self.overlap == Overlap::CancelEarlier
            || self.was_deserted
            || self.run_of(command).is_some_and(|run| run.is_outdated)
    }
}

impl Past {
    pub fn is_ticking(&self) -> bool {
        matches!(self.state.as_str(), "active" | "held")
    }

    pub fn exists(&self) -> bool {
        !matches!(self.state.as_str(), "" | "deleted")
    }
}

impl Run {
    pub fn is_at_work(&self) -> bool {
        matches!(self.state.as_str(), "due" | "queued" | "dispatching" | "started" | "awaiting_user")
    }

    pub fn is_unfinished(&self) -> bool {
        self.is_at_work() || matches!(self.state.as_str(), "waiting" | "recovery_required")
    }
}
