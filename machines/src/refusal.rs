//! Saying no, in a way that programs and people can both read.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The stable part of an error. Programs match on this and never on the message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorCode {
    /// A parameter is missing, unknown or wrong.
    BadRequest,
    /// There is no such method, or it needs a WebSocket.
    MethodNotFound,
    /// A parameter is past its limit.
    TooLarge,
    /// The owner has nothing with that id.
    NotFound,
    /// The caller may not do this.
    PermissionDenied,
    /// The request does not fit the present state.
    Conflict,
    /// No runner has that name.
    UnknownRuntime,
    /// The id is spent on other input.
    CommandConflict,
    /// The id's outcome is unknown, and waits for evidence or its owner.
    CommandRecoveryRequired,
    /// The id's outcome is unknown, and its owner gave it up.
    CommandAbandoned,
    /// The command is not as the resolver saw it.
    CommandResolutionConflict,
    /// The execution is still alive.
    CommandResolutionActive,
    /// The question has been answered or withdrawn.
    QuestionClosed,
    /// The answer is not one that its question takes.
    InvalidAnswer,
    /// An end was reported for an attempt whose start was not.
    NotStarted,
    /// The report is about an attempt that is over.
    StaleAttempt,
    /// The feed cannot go on from that cursor without a gap.
    CursorExpired,
    /// The snapshot is not the open one, or what it showed has changed. Take another.
    StaleContext,
    /// The arrangement was changed or paused after its run fell due.
    ArrangementChanged,
    /// The arrangement was deleted after its run fell due.
    ArrangementMissing,
    /// The work has a question open.
    WorkAwaitingUser,
    /// The work has a turn under way.
    WorkBusy,
    /// An outside service has refused the account's login.
    AuthRequired,
    /// A provider, an account or something that they need is missing, disabled or wrongly set up.
    SetupRequired,
    /// An outside service cannot be reached, or has answered with something that cannot be used.
    ProviderFailed,
    /// A queue is full. Nothing was stored, so try again later.
    Overloaded,
    /// The store is not whole. Repeating the call does not help.
    Damaged,
    /// Not decided yet. Repeat the call.
    Unavailable,
}

impl ErrorCode {
    /// A refusal with this code.
    pub fn because(self, message: impl Into<String>) -> Refusal {
        Refusal { code: self, message: message.into() }
    }
}

/// A machine's answer to an event that it cannot take. A refusal changes nothing.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    /// For programs.
    pub code: ErrorCode,
    /// For people.
    pub message: String,
}
