//! Both sides of a call: what the function is told, and what its caller gets back.

use std::{ops::Deref, sync::Arc};

use super::{Data, Fault, Function};
use crate::{
    Attempt, CommandId, CommandState, Engine, Error, ErrorCode, Execution, Failure, Json, Payload, Receipt, TaskId,
};

/// What a function is told about the call that it serves.
pub struct Call {
    pub(super) execution: Execution,
    pub(super) payload: Arc<Payload>,
    pub(super) context: Option<Json>,
}

impl Call {
    /// A key for this attempt alone, the same after a restart. Send it with an outside request, and a probe
    /// can look that request up or void it.
    pub fn attempt_key(&self) -> String {
        self.execution.id.to_string()
    }

    /// One of the command's secrets.
    pub fn secret(&self, name: &str) -> Option<&str> {
        self.payload.secrets.0.get(name).map(String::as_str)
    }

    /// What the command's origin added at launch.
    pub fn context(&self) -> Option<&Json> {
        self.context.as_ref()
    }

    /// Returns once the call has been cancelled or has run past its timeout. An error returned after that
    /// confirms the stop.
    pub async fn stop_requested(&self) {
        self.execution.stop_requested().await;
    }
}

impl Deref for Call {
    type Target = Attempt;

    fn deref(&self) -> &Attempt {
        &self.execution
    }
}

/// Why a call gave no output.
#[derive(Debug, thiserror::Error)]
pub enum CallError<E> {
    /// The function returned this error.
    #[error("{0}")]
    Failed(E),
    /// It was cut off part-way, by a panic or its timeout.
    #[error("{}", .0.message)]
    Interrupted(Failure),
    /// It was cancelled.
    #[error("the call was cancelled")]
    Cancelled,
    /// It may or may not have happened. Check, then [resolve](Engine::resolve) this receipt.
    #[error("the call may or may not have happened, so it is not made again; check its effects, then resolve it")]
    RecoveryRequired(Box<Receipt>),
    /// Its owner gave it up with the outcome unknown.
    #[error("the call was abandoned with its outcome unknown, and its id never runs again")]
    Abandoned(Box<Receipt>),
    /// The engine refused the request, or stopped.
    #[error(transparent)]
    Engine(Error),
}

impl<E> From<Error> for CallError<E> {
    fn from(mut error: Error) -> Self {
        match (error.code, error.receipt.take()) {
            (ErrorCode::CommandRecoveryRequired, Some(receipt)) => Self::RecoveryRequired(receipt),
            (ErrorCode::CommandAbandoned, Some(receipt)) => Self::Abandoned(receipt),
            _ => Self::Engine(error),
        }
    }
}

impl<I: Data, O: Data, E: Fault> Function<I, O, E> {
    /// Reads the receipt of one of its commands as the function's own types.
    pub fn outcome(&self, receipt: Receipt) -> Result<O, CallError<E>> {
        if receipt.erased {
            return Err(Error::not_found(format_args!("result any more; the call is {}", receipt.state)).into());
        }
        match (receipt.state, receipt.error.clone()) {
            (CommandState::Settled, _) => Ok(decode_result(&receipt)?),
            (CommandState::Failed, Some(failure)) if failure.code.as_deref() == Some(Failure::RETURNED) => {
                Err(CallError::Failed(decode_result(&receipt)?))
            }
            (CommandState::Failed, Some(failure)) => Err(CallError::Interrupted(failure)),
            (CommandState::Cancelled, _) => Err(CallError::Cancelled),
            (CommandState::RecoveryRequired, _) => Err(CallError::RecoveryRequired(Box::new(receipt))),
            (CommandState::Abandoned, _) => Err(CallError::Abandoned(Box::new(receipt))),
            (state, _) => Err(Error::new(ErrorCode::Unavailable, format!("the call is still {state}")).into()),
        }
    }
}

fn decode_result<T: Data>(receipt: &Receipt) -> crate::Result<T> {
    // A result of `null` cannot be told from none once the receipt has travelled as JSON.
    serde_json::from_str(receipt.result.as_ref().map_or("null", Json::as_str)).map_err(|error| {
        Error::new(ErrorCode::Conflict, format!("the stored result does not fit the function's type: {error}"))
    })
}

impl Engine {
    /// Calls a function at most once for `id`, in a task of the same id, and waits for its outcome. A repeat
    /// gives the stored outcome. Dropping this future does not cancel the call.
    pub fn call<'a, I: Data, O: Data, E: Fault>(
        &'a self,
        function: &'a Function<I, O, E>,
        id: &str,
        input: &I,
    ) -> impl Future<Output = Result<O, CallError<E>>> + Send + use<'a, I, O, E> {
        let id = smol_str::SmolStr::new(id);
        let command = function.command(TaskId::from(id.clone()), CommandId::from(id), input);
        async move { function.outcome(self.run(command?).await?) }
    }
}
