//! How a provider fails.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A result with a [`ProviderError`].
pub type ProviderResult<T> = Result<T, ProviderError>;

/// Why a call failed. Only an error with a retry hint is retried; any other pauses its source.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, thiserror::Error)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[error("{message}")]
pub struct ProviderError {
    /// For programs.
    pub code: Problem,
    /// For people: the cause and the next step, and no secret.
    pub message: String,
    /// The hint: how long to wait at least, from 1 ms to an hour.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry_after_ms: Option<u64>,
}

/// The sorts of [`ProviderError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Problem {
    /// The service said in so many words that the login is missing or wrong.
    AuthRequired,
    /// The account's configuration or a dependency is missing or wrong.
    SetupRequired,
    /// The server's certificate is not trusted, or it offers no encryption.
    Certificate,
    /// The request does not fit.
    BadRequest,
    /// The account may not do this.
    Denied,
    /// There is no such thing.
    NotFound,
    /// The service answered with something that cannot be used.
    BadData,
    /// The checkpoint means nothing any more, so the source has to be connected afresh.
    CheckpointLost,
    /// The service cannot be reached just now, or has asked for fewer requests.
    Unavailable,
    /// The provider does not do this.
    Unsupported,
}

impl ProviderError {
    /// The longest wait that a hint may ask for.
    pub const LONGEST_RETRY: Duration = Duration::from_secs(3600);

    /// An error that is not retried.
    pub fn new(code: Problem, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), retry_after_ms: None }
    }

    /// A passing fault, such as a lost link or a rate limit.
    pub fn passing(message: impl Into<String>, retry_after: Duration) -> Self {
        let wait = retry_after.clamp(Duration::from_millis(1), Self::LONGEST_RETRY);
        Self { retry_after_ms: wait.as_millis().try_into().ok(), ..Self::new(Problem::Unavailable, message) }
    }
}
