//! The engine as programs call it. Every RPC method is one of these first.

mod builder;
mod commands;
mod machines;
mod operations;
mod output;
mod passes;
mod tasks;
mod tokens;
mod tools;
mod transcript;
mod upkeep;
mod workers;

use std::{
    any::{Any, TypeId},
    sync::Arc,
    time::Duration,
};

pub use builder::{Builder, Part};
use smol_str::SmolStr;
pub use transcript::TranscriptFeed;
pub use upkeep::{BackupReport, ProgressReport, PruneReport};

use crate::{
    Caller, Error, ErrorCode, OwnerId, Result, TraceParent,
    decide::{Action, Input, Reply},
    driver::Shared,
    read::Reader,
};

/// A handle on a running engine, acting as one caller for one owner. Clones are cheap.
///
/// Dropping the last handle stops the engine in the background, as a crash would. [`Engine::close`] lets
/// running functions end first, and returns once the store can be opened again.
///
/// ```
/// use quittance_engine::{CommandState, Engine, Json, NewCommand};
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let engine = Engine::builder().start(quittance_store::Store::in_memory()?).await?;
/// let receipt = engine.create(NewCommand::new("deploy", "v42", "worker:deployer", Json::null())).await?;
/// assert_eq!(receipt.state, CommandState::Queued);
/// assert_eq!(engine.cancel(receipt.command()).await?.state, CommandState::Cancelled);
/// engine.close().await?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Engine {
    shared: Arc<Shared>,
    /// `None` in the handles that the engine's own work has.
    _running: Option<Arc<Running>>,
    caller: Caller,
    owner: OwnerId,
    /// Whether the owner was chosen, and is not just the default.
    is_owner_selected: bool,
    /// The id of the token that the caller came with.
    token: Option<SmolStr>,
    /// For the commands that name no trace context themselves.
    traceparent: Option<TraceParent>,
}

struct Running(Arc<Shared>);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.inbox.close();
    }
}

impl Engine {
    /// Begins setting up an engine.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// The same engine, for another owner's records. It selects, and never grants.
    pub fn for_owner(&self, owner: OwnerId) -> Self {
        Self { owner, is_owner_selected: true, ..self.clone() }
    }

    /// The same engine, with the authority of `caller` and for that caller's own records.
    pub fn as_caller(&self, caller: Caller) -> Self {
        Self { owner: caller.default_owner(), caller, is_owner_selected: false, ..self.clone() }
    }

    /// The same engine, submitting commands within a trace.
    pub fn in_trace(&self, traceparent: TraceParent) -> Self {
        Self { traceparent: Some(traceparent), ..self.clone() }
    }

    /// The trace that this handle submits within.
    pub fn traceparent(&self) -> Option<TraceParent> {
        self.traceparent
    }

    /// Whose authority this handle has.
    pub fn caller(&self) -> &Caller {
        &self.caller
    }

    /// Whose records this handle is for.
    pub fn owner(&self) -> OwnerId {
        self.owner
    }

    /// Refuses a caller who could change none of this owner's records. Ask before doing anything outside for them.
    pub fn check_may_change(&self) -> Result<()> {
        self.caller.check_may_change(self.owner)
    }

    /// The value of this type that the engine was [provided](Builder::provide) with.
    pub fn provided<T: Send + Sync + 'static>(&self) -> Option<&T> {
        self.shared.catalog.provided()
    }

    /// [Drains](Self::drain), and closes the store. Programs run on under their supervisors. The error is why it
    /// had stopped before.
    pub async fn close(&self) -> Result<()> {
        self.drain().await;
        self.close_now().await
    }

    /// Stops launching all but alerts, and gives those and running functions [`close_grace`](crate::Settings::close_grace) to end.
    /// Requests and reports are still taken.
    pub async fn drain(&self) {
        let shared = self.shared();
        if shared.ask(Input::Drain, None).await.is_ok() {
            shared.closing.set(()).ok();
            let grace = shared.catalog.settings.close_grace;
            tokio::time::timeout(grace, shared.attendants.ready_to_close()).await.ok();
        }
    }

    /// Closes the store once what has been sent is decided. Running functions are cut off, as by a crash.
    pub async fn close_now(&self) -> Result<()> {
        self.shared().inbox.close();
        self.stopped().await
    }

    /// Returns once the engine has stopped: cleanly, or with the failure that stopped it.
    pub async fn stopped(&self) -> Result<()> {
        self.shared().ended.wait().await.clone().map_or(Ok(()), Err)
    }

    /// Returns once [`Self::drain`] has begun, so that work which can pause need not hold it up.
    pub async fn closing(&self) {
        self.shared.closing.wait().await;
    }

    /// The engine's one value of type `T`, in which a domain keeps what it needs in memory.
    pub fn extension<T: Any + Default + Send + Sync>(&self) -> Arc<T> {
        let mut extensions = self.shared.extensions.lock();
        let known = extensions.entry(TypeId::of::<T>()).or_insert_with(|| Arc::new(T::default()));
        Arc::clone(known).downcast().unwrap_or_default()
    }

    pub(crate) fn borrowed(shared: &Arc<Shared>) -> Self {
        let (caller, owner) = (Caller::Device, Caller::Device.default_owner());
        Self {
            shared: Arc::clone(shared),
            _running: None,
            caller,
            owner,
            is_owner_selected: false,
            token: None,
            traceparent: None,
        }
    }

    fn shared(&self) -> &Arc<Shared> {
        &self.shared
    }

    fn input(&self, action: Action) -> Input {
        Input::Request { caller: self.caller.clone(), owner: self.owner, action }
    }

    async fn act(&self, action: Action) -> Result<Reply> {
        self.shared().ask(self.input(action), None).await
    }

    /// Reads this handle's owner's records, off the async workers.
    pub async fn read<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Reader, OwnerId) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let owner = self.owner;
        self.caller.check_may_read(owner)?;
        self.shared().read(move |reader| read(reader, owner)).await
    }
}

/// The core answers each action with its own sort of reply, so callers never see this.
fn mismatched_reply() -> Error {
    Error::new(ErrorCode::Unavailable, "the reply does not fit the request")
}

fn wait_of(wait_ms: Option<u64>) -> Duration {
    Duration::from_millis(wait_ms.unwrap_or(0))
}
