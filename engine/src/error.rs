//! The one error type of the engine's API.

use std::sync::Arc;

use quittance_machines::Refusal;
use quittance_store::StoreError;

use crate::{ErrorCode, Failure, Receipt};

/// A result with an [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

/// Why a request was not carried out. Unless the code is [`ErrorCode::Unavailable`], it changed nothing.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    /// For programs.
    pub code: ErrorCode,
    /// For people.
    pub message: String,
    /// The command that stands in the way, where its outcome is unknown.
    pub receipt: Option<Box<Receipt>>,
    store: Option<Arc<StoreError>>,
}

impl Error {
    /// An error with a code and a message.
    pub fn new(code: ErrorCode, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), receipt: None, store: None }
    }

    /// Attaches the command that it is about.
    pub fn with_receipt(self, receipt: Receipt) -> Self {
        Self { receipt: Some(Box::new(receipt)), ..self }
    }

    /// The failure of the store behind this error, if there is one.
    pub fn store_error(&self) -> Option<&StoreError> {
        self.store.as_deref()
    }

    /// An error about a parameter.
    pub fn bad_request(message: impl Into<String>) -> Self {
        Self::new(ErrorCode::BadRequest, message)
    }

    /// Says that there is no such thing as `what`.
    pub fn not_found(what: impl std::fmt::Display) -> Self {
        Self::new(ErrorCode::NotFound, format!("there is no {what}"))
    }

    /// Says that the store is not whole.
    pub fn damaged(what: impl Into<String>) -> Self {
        StoreError::Damaged(what.into()).into()
    }
}

/// The cause of a decoding error. Its position is within one field's text, and would only mislead.
pub fn without_position(error: &serde_json::Error) -> String {
    let cause = error.to_string();
    cause.rsplit_once(" at line ").map_or(cause.as_str(), |(cause, _)| cause).into()
}

/// What a caught panic said.
pub fn panic_text(panic: &(dyn std::any::Any + Send)) -> &str {
    let text = panic.downcast_ref::<&str>().copied().or_else(|| panic.downcast_ref::<String>().map(String::as_str));
    text.unwrap_or("no message")
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        Self::new(refusal.code, refusal.message)
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        error.code.because(error.message)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { code: serde_variant::to_variant_name(&error.code).ok().map(Into::into), message: error.message }
    }
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        let is_damage =
            matches!(error, StoreError::Damaged(_) | StoreError::BehindMark { .. } | StoreError::Gone { .. });
        let code = if is_damage { ErrorCode::Damaged } else { ErrorCode::Unavailable };
        Self { code, message: error.to_string(), receipt: None, store: Some(Arc::new(error)) }
    }
}
