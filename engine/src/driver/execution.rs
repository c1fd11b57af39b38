//! A runner's line to the engine.

use std::{ops::Deref, sync::Arc};

use tokio::sync::SetOnce;

use super::Shared;
use crate::{
    Attempt, Binding, Error, Evidence, Payload, Permission, Result,
    decide::{Input, Reply},
};

/// One [`Attempt`], and the means to speak to the engine about it.
#[derive(Clone)]
pub struct Execution(Arc<Inner>);

struct Inner {
    attempt: Attempt,
    stop: SetOnce<()>,
    shared: Arc<Shared>,
}

impl Execution {
    pub(crate) fn new(shared: &Arc<Shared>, attempt: Attempt) -> Self {
        let stop = SetOnce::new_with(attempt.stop_wanted.then_some(()));
        Self(Arc::new(Inner { attempt, stop, shared: Arc::clone(shared) }))
    }

    /// Names the execution, and returns once that is synced. It may be called again with a fuller binding.
    pub async fn started(&self, binding: Binding) -> Permission {
        match self.0.shared.ask(Input::Report { attempt: self.id, evidence: Evidence::Running(binding) }, None).await {
            Ok(Reply::Report(permission)) => permission,
            _ => Permission::Stop,
        }
    }

    /// Returns once the work has been cancelled or has run past its timeout.
    pub async fn stop_requested(&self) {
        self.0.stop.wait().await;
    }

    /// Whether the work has been cancelled or has run past its timeout.
    pub fn is_stop_requested(&self) -> bool {
        self.0.stop.initialized()
    }

    /// Reads what the command was submitted with.
    pub async fn payload(&self) -> Result<Payload> {
        let key = self.id.command;
        self.0.shared.read(move |reader| reader.payload(key)?.ok_or_else(|| Error::not_found("input any more"))).await
    }

    pub(super) fn request_stop(&self) {
        self.0.stop.set(()).ok();
    }
}

impl Deref for Execution {
    type Target = Attempt;

    fn deref(&self) -> &Attempt {
        &self.0.attempt
    }
}
