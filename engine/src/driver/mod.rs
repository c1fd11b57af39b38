//! Carries the core's inputs and outputs: one writer thread, and tokio for everything that waits.

mod attendants;
mod commits;
mod committer;
mod courier;
mod execution;
mod inbox;
mod intake;
mod listeners;
mod live;
mod polls;
mod runners;
mod spans;
mod waiters;
mod writer;

use std::{
    any::{Any, TypeId},
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

pub(crate) use attendants::Attendants;
use commits::Commits;
pub use execution::Execution;
pub(crate) use inbox::Inbox;
pub use listeners::Listener;
use listeners::Listeners;
pub(crate) use live::Live;
use parking_lot::{Mutex, RwLock};
pub(crate) use polls::Polls;
use quittance_store::SecretKey;
pub(crate) use runners::{AnyRunner, Runners};
pub use spans::CommandSpan;
pub(crate) use spans::SpanSink;
use tokio::sync::{Semaphore, SetOnce, watch};
pub(crate) use waiters::{Until, Waiters};
pub use writer::wall_clock;
pub(crate) use writer::{cannot_start, start};

use crate::{Catalog, Error, ErrorCode, Result, metrics::Meter, read::Reader};

/// Each read that is under way has a thread, and blocks of the store in memory.
const READS_AT_ONCE: usize = 16;

/// What the writer, the attendants and every handle share.
pub(crate) struct Shared {
    pub catalog: Arc<Catalog>,
    pub secret: SecretKey,
    pub inbox: Inbox,
    pub waiters: Waiters,
    listeners: Listeners,
    /// What domains keep in memory, by type. It is emptied when the writer ends, since it may hold handles.
    pub extensions: Mutex<BTreeMap<TypeId, Arc<dyn Any + Send + Sync>>>,
    /// Set once a clean close has begun.
    pub closing: SetOnce<()>,
    pub attendants: Attendants,
    pub meter: Meter,
    pub live: Live,
    pub polls: Polls,
    /// The tokens revoked since the start, so that connections made with them can be cut off.
    pub revoked: watch::Sender<BTreeSet<String>>,
    pub commits: Commits,
    /// Set once the writer has ended and let go of the store: `None` after a clean close.
    pub ended: SetOnce<Option<Error>>,
    /// Emptied when the writer ends, so that handles that live on do not keep the folder locked.
    reader: RwLock<Option<Reader>>,
    read_turns: Arc<Semaphore>,
}

impl Shared {
    /// Runs a read off the async workers.
    pub async fn read<T: Send + 'static>(
        self: &Arc<Self>,
        read: impl FnOnce(&Reader) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (shared, turn) = (Arc::clone(self), Arc::clone(&self.read_turns).acquire_owned().await);
        let read = move || {
            let _turn = turn;
            shared.reader.read().as_ref().map(read)
        };
        match tokio::task::spawn_blocking(read).await {
            Ok(Some(result)) => result,
            Ok(None) => Err(self.stopped().await),
            Err(error) => Err(Error::new(ErrorCode::Unavailable, format!("the read did not finish: {error}"))),
        }
    }

    /// Waits for the writer to end, and says why it did.
    pub async fn stopped(&self) -> Error {
        let closed = || Error::new(ErrorCode::Unavailable, "the runtime has stopped; repeat the call once it is up");
        self.ended.wait().await.clone().unwrap_or_else(closed)
    }
}
