//! One workflow, from outside.

use std::marker::PhantomData;

use quittance_engine::{Data, Engine, Error, ErrorCode, Json, Result, machines::SmolStr};
use serde::Serialize;

use crate::{
    api,
    protocol::{GetWorkflow, SignalWorkflow, WorkflowReceipt, WorkflowRef, WorkflowState},
};

/// The workflow with one id, whose result is an `O`.
pub struct Handle<O> {
    engine: Engine,
    id: SmolStr,
    result: PhantomData<fn() -> O>,
}

/// Why a workflow gave no result.
#[derive(Debug, thiserror::Error)]
pub enum WorkflowError {
    /// It failed, or was cancelled or abandoned, and has undone what it could.
    #[error("{}", describe(.0))]
    Ended(Box<WorkflowReceipt>),
    /// It is `recovery_required` or `stalled`, and goes on once that is seen to.
    #[error("{}", describe(.0))]
    Held(Box<WorkflowReceipt>),
    /// The engine refused the request, or stopped.
    #[error(transparent)]
    Engine(#[from] Error),
}

fn describe(receipt: &WorkflowReceipt) -> String {
    let mut text = format!("workflow {:?} is {}", receipt.workflow_id, receipt.state.name());
    text.extend(receipt.error.iter().map(|error| format!(": {error}")));
    text.extend(receipt.waiting_on.first().map(|wait| format!("; it waits on {wait}")));
    text.extend(receipt.undo_errors.iter().map(|failed| format!("; {} was not undone: {}", failed.step, failed.error)));
    text
}

impl<O: Data> Handle<O> {
    /// A handle on a workflow that was started elsewhere.
    pub fn new(engine: &Engine, id: &str) -> Self {
        Self { engine: engine.clone(), id: id.into(), result: PhantomData }
    }

    /// Its receipt as it is now.
    pub async fn receipt(&self) -> Result<WorkflowReceipt> {
        self.receipt_within(None).await
    }

    /// Waits until it has ended, or needs its owner.
    pub async fn result(&self) -> std::result::Result<O, WorkflowError> {
        result_of(self.receipt_within(Some(u64::MAX)).await?)
    }

    /// Gives it a signal, once for each `request_id`. The signal is kept until the body waits for it.
    pub fn signal<'a, V: Serialize + ?Sized>(
        &'a self,
        name: &str,
        request_id: &str,
        value: &V,
    ) -> impl Future<Output = Result<()>> + Send + use<'a, O, V> {
        let value = Json::encode(value).map_err(|error| Error::bad_request(format!("value is not JSON: {error}")));
        let (workflow_id, name, request_id) = (self.id.clone(), name.into(), Some(request_id.into()));
        async move {
            let request = SignalWorkflow { workflow_id, name, value: Some(value?), request_id };
            self.engine.act_on_machine(request.action()?).await.map(drop)
        }
    }

    /// See [`api::cancel`].
    pub async fn cancel(&self) -> Result<WorkflowReceipt> {
        api::cancel(&self.engine, WorkflowRef { workflow_id: self.id.clone() }).await
    }

    /// See [`api::resume`].
    pub async fn resume(&self) -> Result<WorkflowReceipt> {
        api::resume(&self.engine, WorkflowRef { workflow_id: self.id.clone() }).await
    }

    async fn receipt_within(&self, wait_ms: Option<u64>) -> Result<WorkflowReceipt> {
        api::get(&self.engine, GetWorkflow { workflow_id: self.id.clone(), wait_ms }).await
    }
}

pub(super) fn result_of<O: Data>(receipt: WorkflowReceipt) -> std::result::Result<O, WorkflowError> {
    match receipt.state {
        WorkflowState::Settled if receipt.erased => {
            Err(Error::not_found("result any more; the workflow settled").into())
        }
        WorkflowState::Settled => Ok(receipt.result.unwrap_or_else(Json::null).decode().map_err(|error| {
            Error::new(ErrorCode::Conflict, format!("the stored result does not fit the workflow's type: {error}"))
        })?),
        WorkflowState::Failed | WorkflowState::Cancelled | WorkflowState::Abandoned => {
            Err(WorkflowError::Ended(Box::new(receipt)))
        }
        _ => Err(WorkflowError::Held(Box::new(receipt))),
    }
}
