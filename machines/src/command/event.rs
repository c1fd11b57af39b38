//! What goes into the command machine, and what comes out.

use super::{Evidence, Liveness, Native};
use crate::{Fingerprint, Generation};

/// What can happen to a command.
#[derive(Clone, Debug)]
pub enum Event {
    /// It has its turn in the task and a slot, and its origin says go.
    Dispatch,
    /// Its timer fired.
    Due,
    /// Someone wants it stopped.
    Cancel,
    /// Its origin withdrew it at launch, for this reason.
    Revoke(String),
    /// Its runner spoke of one attempt.
    Report(Generation, Evidence),
    /// Its owner gives up an unknown outcome.
    Abandon(Box<Ruling>),
    /// Its owner lets a restored command run after all.
    Release(Box<Ruling>),
    /// Its store was restored from a backup, so it may have run since.
    Restore,
    /// An answer to its question of this id was accepted.
    Answered(String),
    /// Its task was deleted.
    Erase,
}

impl Event {
    pub(super) fn name(&self) -> &'static str {
        match self {
            Self::Dispatch => "dispatch",
            Self::Due => "timer",
            Self::Cancel => "cancel",
            Self::Revoke(_) => "revoke",
            Self::Report(_, evidence) => evidence.name(),
            Self::Abandon(_) => "abandon",
            Self::Release(_) => "release",
            Self::Restore => "restore",
            Self::Answered(_) => "answered",
            Self::Erase => "erase",
        }
    }
}

/// An owner's request about the execution that they looked at.
#[derive(Clone, Debug)]
pub struct Ruling {
    /// The fingerprint that they saw.
    pub fingerprint: Fingerprint,
    /// The execution that they saw.
    pub native: Option<Native>,
    /// Makes the request safe to repeat.
    pub request_id: String,
    /// Their own words.
    pub note: Option<String>,
    /// What the runner said a moment ago, if it was asked.
    pub liveness: Option<Liveness>,
}

/// What a command asks for. Nothing outside the store happens before the step is synced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Ask the runner to stop the current attempt.
    Stop,
    /// Its questions are withdrawn, so the runner should end the turn that waits on them.
    Withdraw,
    /// The current attempt is over, so the runner may drop its evidence.
    Release,
    /// It will never run again, so its input and secrets go.
    DropInput,
}
