//! What can go wrong in speaking to Codex, and what each case proves.

use std::{fmt, io};

use quittance_engine::{Binding, Evidence, Execution, Failure, Liveness, Outcome, Permission};

use super::CodexResult;

pub(super) type Result<T> = std::result::Result<T, Trouble>;

#[derive(Debug)]
pub(super) enum Trouble {
    /// No reply came, so the request may or may not have been carried out.
    Lost(String),
    /// Codex replied with an error. Its errors differ only in their text.
    Refused(String),
    /// The command cannot be carried out, and trying again would not help.
    Unfit(Failure),
    /// The engine does not want the work to begin.
    Unwanted { is_stop_requested: bool },
}

impl Trouble {
    pub fn lost(cause: impl fmt::Display) -> Self {
        Self::Lost(cause.to_string())
    }

    pub fn unfit(code: &'static str, message: impl Into<String>) -> Self {
        Self::Unfit(Failure::new(code, message))
    }

    pub fn says(&self, part: &str) -> bool {
        matches!(self, Self::Refused(message) if message.contains(part))
    }

    pub fn is_missing_thread(&self) -> bool {
        self.says("no rollout found") || self.says("thread not loaded") || self.says("rollout") && self.says("is empty")
    }

    /// For an attempt that has sent nothing that could begin its work, and now never will.
    pub fn before_the_work(self) -> Evidence {
        match self {
            Self::Unwanted { is_stop_requested: true } => Evidence::Ended(Outcome::Stopped(None)),
            Self::Lost(_) | Self::Unwanted { .. } => Evidence::NeverBegan { reason: self.to_string() },
            Self::Refused(_) => failed(CodexResult::NOT_STARTED, self.to_string()),
            Self::Unfit(failure) => Evidence::Ended(Outcome::Failed(failure, None)),
        }
    }

    /// For an attempt whose work may have begun.
    pub fn during_the_work(self) -> Evidence {
        match self {
            // Another process has the thread, or it is gone from this home. Neither says what became of the turn.
            _ if self.says("active writer") || self.is_missing_thread() => {
                Evidence::unknown(Liveness::Unsure, self.to_string())
            }
            Self::Unfit(failure) if failure.code.as_deref() == Some(CodexResult::THREAD_IN_USE) => {
                Evidence::unknown(Liveness::Unsure, failure.message)
            }
            _ => Evidence::Unavailable { reason: self.to_string() },
        }
    }
}

impl fmt::Display for Trouble {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Lost(cause) => write!(f, "Codex cannot be reached: {cause}"),
            Self::Refused(message) => write!(f, "Codex refused: {message}"),
            Self::Unfit(failure) => f.write_str(&failure.message),
            Self::Unwanted { .. } => f.write_str("it was not allowed to begin"),
        }
    }
}

impl From<Failure> for Trouble {
    fn from(failure: Failure) -> Self {
        Self::Unfit(failure)
    }
}

impl From<io::Error> for Trouble {
    fn from(error: io::Error) -> Self {
        Self::lost(error)
    }
}

pub(super) fn failed(code: &'static str, message: impl Into<String>) -> Evidence {
    Evidence::Ended(Outcome::Failed(Failure::new(code, message), None))
}

/// Has the binding synced, and fails unless the work may begin.
pub(super) async fn begin(execution: &Execution, binding: Binding) -> Result<()> {
    match execution.started(binding).await {
        Permission::Proceed => Ok(()),
        Permission::Stop => Err(Trouble::Unwanted { is_stop_requested: execution.is_stop_requested() }),
    }
}

/// Waits a moment on the way to the work, unless it is no longer wanted.
pub(super) async fn pause(execution: &Execution) -> Result<()> {
    match tokio::time::timeout(super::thread::MOMENT, execution.stop_requested()).await {
        Ok(()) => Err(Trouble::Unwanted { is_stop_requested: true }),
        Err(_) => Ok(()),
    }
}
