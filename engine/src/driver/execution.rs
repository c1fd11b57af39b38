//! A runner's line to the engine.

use std::{
    ops::Deref,
    sync::{Arc, OnceLock},
};

use quittance_machines::{
    SmolStr,
    transcript::{Observation, Turn},
};

use parking_lot::Mutex;
use tokio::sync::SetOnce;

use super::{Shared, live::Sighting};
use crate::{
    Attempt, Binding, Engine, Error, Evidence, Json, Payload, Permission, Result, ToolSpec,
    decide::{Input, Reply},
    workers::AttemptSecret,
};

/// One [`Attempt`], and the means to speak to the engine about it.
#[derive(Clone)]
pub struct Execution(Arc<Inner>);

struct Inner {
    attempt: Attempt,
    binding: Mutex<Option<Binding>>,
    stop: SetOnce<()>,
    shared: Arc<Shared>,
    sighting: OnceLock<Arc<Sighting>>,
}

impl Execution {
    pub(crate) fn new(shared: &Arc<Shared>, mut attempt: Attempt) -> Self {
        attempt.traceparent = shared.trace_within(&attempt);
        let stop = SetOnce::new_with(attempt.stop_wanted.then_some(()));
        let binding = Mutex::new(attempt.binding.clone());
        Self(Arc::new(Inner { attempt, binding, stop, shared: Arc::clone(shared), sighting: OnceLock::new() }))
    }

    /// Names the execution, and returns once that is synced. It may be called again with a fuller binding.
    /// A command that supersedes a turn names its thread only once that turn is dropped.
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

    /// The engine, for the attempt's owner. This handle does not keep it running.
    pub fn engine(&self) -> Engine {
        Engine::borrowed(&self.0.shared).for_owner(self.id.command.owner)
    }

    /// Reads what the command was submitted with.
    pub async fn payload(&self) -> Result<Payload> {
        let key = self.id.command;
        self.0.shared.read(move |reader| reader.payload(key)?.ok_or_else(|| Error::not_found("input any more"))).await
    }

    /// The tools that its origin gives it.
    pub async fn tools(&self) -> Result<Vec<ToolSpec>> {
        self.engine().tools_of(self).await
    }

    /// Calls one of its [tools](Self::tools), which is refused unless it is `started` and not being stopped.
    pub async fn call_tool(&self, name: impl Into<SmolStr>, arguments: Json) -> Result<Json> {
        self.engine().call_tool_of(self.id, name.into(), arguments).await
    }

    /// Lets work in another process call this attempt's tools at [`Self::url`].
    pub fn secret(&self) -> AttemptSecret {
        AttemptSecret::new(&self.0.shared.secret, self.id)
    }

    /// Where the engine is served, if it is.
    pub fn url(&self) -> Option<String> {
        self.0.shared.catalog.url.lock().clone()
    }

    /// Merges live items or a page of history into the turn's transcript. They are provisional until the
    /// runner's next report other than `Running`, with which they are stored.
    pub fn observe(&self, observation: Observation) {
        self.change_turn(|turn| turn.merge(observation));
    }

    /// Appends streamed text to an item of the turn's transcript.
    pub fn extend_item(&self, id: impl Into<SmolStr>, kind: impl Into<SmolStr>, delta: &str) {
        self.change_turn(|turn| turn.extend(id.into(), kind.into(), delta));
    }

    fn change_turn(&self, change: impl FnOnce(&mut Turn)) {
        let Shared { live, catalog, .. } = &*self.0.shared;
        let sighting = self.0.sighting.get_or_init(|| {
            // Only in a conversation does an answer carry on with the turn that asked.
            let converses = catalog.profile(&self.runtime).is_some_and(|profile| profile.converses);
            live.begin(self.task_id.clone(), if converses { self.turn } else { self.id.command })
        });
        let generation = (sighting.key == self.id.command).then_some(self.id.generation);
        sighting.seen.lock().change(generation, None, change);
        live.changed.send_replace(());
    }

    pub(super) async fn store_transcript(&self) {
        if let Some(sighting) = self.0.sighting.get() {
            let seen = Box::new(sighting.seen.lock().clone());
            self.0.shared.ask(Input::Transcript(sighting.key, seen), None).await.ok();
        }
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
