//! What a runner can say about an attempt.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::Question;
use crate::{Generation, Json};

/// A runner's answer to the one question: what became of this exact attempt?
#[derive(Clone, Debug, PartialEq)]
pub enum Evidence {
    /// It never began, and is fenced so that it never can. A lookup that finds nothing is not this.
    NeverBegan {
        /// What kept it from beginning.
        reason: String,
    },
    /// It is alive, and its end will be seen.
    Running(Binding),
    /// It ended, and here is its boundary.
    Ended(Outcome),
    /// The runner looked, and cannot tell.
    Unknown(Uncertainty),
    /// The runner cannot look just now. It will be asked again.
    Unavailable {
        /// What is in the way.
        reason: String,
    },
}

impl Evidence {
    /// [`Evidence::Unknown`].
    pub fn unknown(liveness: Liveness, reason: impl Into<String>) -> Self {
        Self::Unknown(Uncertainty { liveness, reason: reason.into() })
    }

    /// Its name in history and logs.
    pub fn name(&self) -> &'static str {
        match self {
            Self::NeverBegan { .. } => "never_began",
            Self::Running(_) => "running",
            Self::Ended(Outcome::Succeeded(_)) => "succeeded",
            Self::Ended(Outcome::AwaitingUser(_)) => "asked",
            Self::Ended(Outcome::Failed(..)) => "failed",
            Self::Ended(Outcome::Stopped(_)) => "stopped",
            Self::Ended(Outcome::Interrupted(..)) => "interrupted",
            Self::Unknown(_) => "unknown",
            Self::Unavailable { .. } => "unavailable",
        }
    }
}

/// How an attempt ended.
#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    /// The work reported success.
    Succeeded(Json),
    /// The work stopped to ask a person these.
    AwaitingUser(Vec<Question>),
    /// The work itself reported failure, so `retry` may repeat it.
    Failed(Failure, Option<Json>),
    /// The runner stopped it because the engine asked.
    Stopped(Option<Json>),
    /// Something cut it off part-way, so only `idempotent` may repeat it.
    Interrupted(Failure, Option<Json>),
}

/// Why a command failed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Failure {
    /// For programs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub code: Option<SmolStr>,
    /// For people.
    pub message: String,
}

impl Failure {
    /// A signal ended the program.
    pub const KILLED: &str = "killed";
    /// It was stopped for running past its timeout.
    pub const TIMED_OUT: &str = "timed_out";
    /// Something outside Quittance interrupted it.
    pub const INTERRUPTED: &str = "interrupted";

    /// The last attempt is proved not to have begun.
    pub const NEVER_BEGAN: &str = "never_began";
    /// The last attempt of an `idempotent` command was lost.
    pub const OUTCOME_UNKNOWN: &str = "outcome_unknown";
    /// A function returned an error, which is the receipt's `result`.
    pub const RETURNED: &str = "function_error";

    /// A failure with a code.
    pub fn new(code: &'static str, message: impl Into<String>) -> Self {
        Self { code: Some(SmolStr::new_static(code)), message: message.into() }
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.message)
    }
}

impl From<String> for Failure {
    fn from(message: String) -> Self {
        Self { code: None, message }
    }
}

impl From<&str> for Failure {
    fn from(message: &str) -> Self {
        message.to_owned().into()
    }
}

/// What is known when the outcome is not.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Uncertainty {
    /// Whether anything of the execution is left.
    pub liveness: Liveness,
    /// What the runner found.
    pub reason: String,
}

/// Whether anything of an execution is still at work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Liveness {
    /// Nothing is. An `idempotent` command may run again.
    Gone,
    /// Something may be. The owner may abandon it, but nothing automatic moves it.
    Unsure,
    /// Something is. It cannot be abandoned.
    Alive,
}

/// A runner's own names for an execution, where it has any.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Binding {
    /// The conversation that it belongs to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thread_id: Option<SmolStr>,
    /// The turn within that conversation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub turn_id: Option<SmolStr>,
}

/// The exact execution that a receipt speaks of.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Native {
    /// The attempt.
    pub generation: Generation,
    /// The runner's conversation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub thread_id: Option<SmolStr>,
    /// The runner's turn.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub turn_id: Option<SmolStr>,
}
