//! A runner's line to the engine.

use std::{ops::Deref, sync::Arc};

use parking_lot::Mutex;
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
    binding: Mutex<Option<Binding>>,
    stop: SetOnce<()>,
    shared: Arc<Shared>,
}

impl Execution {
    pub(crate) fn new(shared: &Arc<Shared>, attempt: Attempt) -> Self {
        let stop = SetOnce::new_with(attempt.stop_wanted.then_some(()));
        let binding = Mutex::new(attempt.binding.clone());
        Self(Arc::new(Inner { attempt, binding, stop, shared: Arc::clone(shared) }))
    }

    /// Names the execution, and returns once that is synced. It may be called again with a fuller binding.
    pub async fn started(&self, binding: Binding) -> Permission {
        self.note_binding(&binding);
        match self.0.shared.ask(Input::Report { attempt: self.id, evidence: Evidence::Running(binding) }, None).await {
            Ok(Reply::Report(permission)) => permission,
            _ => Permission::Stop,
        }
    }

    /// The runner's latest names for the attempt. `None` proves that no `started` was ever acknowledged.
    pub fn binding(&self) -> Option<Binding> {
        self.0.binding.lock().clone()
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

    /// Noted before it is reported, since a report whose reply is lost may still have been stored.
    pub(super) fn note_binding(&self, binding: &Binding) {
        *self.0.binding.lock() = Some(binding.clone());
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
