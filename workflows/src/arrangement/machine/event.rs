//! What goes into the arrangement machine, and what comes out.

use std::sync::Arc;

use quittance_engine::{Failure, Seq, Timestamp, machines::SmolStr};
use serde::{Deserialize, Serialize};

use super::Plan;
use crate::arrangement::protocol::{Calendar, CommandTemplate, Overlap, Trigger};

/// `is_trusted` says whether the caller has the host grant.
#[derive(Clone, Debug)]
pub enum Event {
    Create(Arc<Definition>),
    Update(Arc<Definition>),
    Pause {
        expected_version: Option<u64>,
    },
    Resume {
        expected_version: Option<u64>,
        is_trusted: bool,
    },
    Delete {
        expected_version: Option<u64>,
    },
    Due,
    RunNow {
        request_id: SmolStr,
        overlap: Option<Overlap>,
        is_trusted: bool,
    },
    Backfill {
        from: Timestamp,
        to: Timestamp,
        is_trusted: bool,
    },
    /// An occasion that had not run has become this run.
    Admit {
        run: Seq,
        admission: Admission,
    },
    Stands {
        run: Seq,
        standing: Standing,
    },
    Ended {
        run: Seq,
        version: u64,
        ending: Ending,
    },
}

impl Event {
    pub(super) fn name(&self) -> &'static str {
        match self {
            Self::Create(_) => "create",
            Self::Update(_) => "update",
            Self::Pause { .. } => "pause",
            Self::Resume { .. } => "resume",
            Self::Delete { .. } => "delete",
            Self::Due => "timer",
            Self::RunNow { .. } => "run_now",
            Self::Backfill { .. } => "backfill",
            Self::Admit { .. } => "run_added",
            Self::Stands { .. } => "run_changed",
            Self::Ended { .. } => "run_ended",
        }
    }
}

#[derive(Debug)]
pub struct Definition {
    pub plan: Arc<Plan>,
    pub command: Option<CommandTemplate>,
    pub calendar: Option<Calendar>,
    pub enabled: Option<bool>,
    pub expected_version: Option<u64>,
}

#[derive(Clone, Copy, Debug)]
pub enum Admission {
    Under(Overlap),
    /// It is only for the record.
    TooLate,
}

/// What an unfinished run is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    /// It has no command yet.
    Waiting,
    Active,
    Asking,
    /// Its outcome is unknown, and something of it may be alive.
    Unknown,
    /// Its outcome is unknown, and nothing here is at work on it.
    Lost,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    WithoutFailure,
    Failed,
    /// Its command could not be submitted.
    Refused,
}

/// A reason to run.
#[derive(Clone, Debug)]
pub struct Occasion {
    pub at: Timestamp,
    pub trigger: Trigger,
    pub request_id: Option<SmolStr>,
    pub missed_since: Option<Timestamp>,
    pub admission: Admission,
}

pub enum Effect {
    /// Check the command, and put it on its shelf.
    KeepCommand(Arc<Definition>),
    DropCommand,
    /// Refuse a caller who could not submit what its runs lead to.
    CheckGrant {
        plan: Arc<Plan>,
        is_trusted: bool,
    },
    /// Make a run, unless the occasion has had one.
    Offer(Occasion),
    /// Enter a run in this place of the history.
    Record {
        place: u64,
        run: Seq,
    },
    Launch(Seq),
    Skip(Seq, Failure),
    /// Skip `run`, and name the one that was in its way.
    SkipFor {
        run: Seq,
        earlier: Seq,
    },
    /// Cancel a run unless it has begun.
    Withdraw(Seq, Failure),
    /// Ask a run to stop.
    Stop(Seq),
}
