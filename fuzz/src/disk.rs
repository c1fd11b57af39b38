//! A disk that outlives crashes, and fails a commit on request.

use std::{fmt, sync::Arc};

use parking_lot::Mutex;
use quittance_store::{
    Batch, Incarnation, KeyValue, SecretKey, Store, StoreError,
    backend::{Memory, Snapshot},
};
use tokio::sync::SetOnce;

/// How a commit fails. Batches are atomic, so a crash inside one comes to one of these two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CommitFault {
    /// Nothing of it reaches the disk.
    Lost,
    /// All of it does, but the writer is told that it failed.
    Landed,
}

impl fmt::Display for CommitFault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Lost => "is lost",
            Self::Landed => "lands, but seems to fail",
        })
    }
}

#[derive(Clone, Default)]
pub(crate) struct Disk {
    memory: Memory,
    /// How many commits succeed before the one that fails.
    plan: Arc<Mutex<Option<(usize, CommitFault)>>>,
}

/// What can be seen from outside of one opening of a [`Disk`].
#[derive(Default)]
pub(crate) struct Life {
    pub failed: SetOnce<()>,
    pub closed: SetOnce<()>,
}

struct Opened {
    disk: Disk,
    life: Arc<Life>,
}

impl Disk {
    /// A disk with a new, empty store on it.
    pub fn formatted(incarnation: Incarnation) -> Result<Self, StoreError> {
        let disk = Self::default();
        Store::create(disk.backend().0, Self::key(), incarnation).map(|_| disk)
    }

    /// Fixed, so that keyed hashes, and with them the order of rows, are the same in every replay.
    pub fn key() -> SecretKey {
        SecretKey::from_bytes([7; 32])
    }

    pub fn open(&self) -> Result<(Store, Arc<Life>), StoreError> {
        let (backend, life) = self.backend();
        Ok((Store::open(backend, Self::key())?, life))
    }

    pub fn backend(&self) -> (Box<dyn KeyValue>, Arc<Life>) {
        let life = Arc::<Life>::default();
        (Box::new(Opened { disk: self.clone(), life: Arc::clone(&life) }), life)
    }

    pub fn plan(&self, plan: Option<(usize, CommitFault)>) {
        *self.plan.lock() = plan;
    }
}

impl KeyValue for Opened {
    fn snapshot(&self) -> Result<Box<dyn Snapshot + '_>, StoreError> {
        self.disk.memory.snapshot()
    }

    fn commit(&self, batch: Batch) -> Result<(), StoreError> {
        let mut plan = self.disk.plan.lock();
        let Some((_, fault)) = plan.take_if(|(before, _)| *before == 0) else {
            plan.iter_mut().for_each(|(before, _)| *before -= 1);
            return self.disk.memory.commit(batch);
        };
        if fault == CommitFault::Landed {
            self.disk.memory.commit(batch)?;
        }
        self.life.failed.set(()).ok();
        Err(StoreError::Backend("a simulated crash".into()))
    }
}

impl Drop for Opened {
    fn drop(&mut self) {
        self.life.closed.set(()).ok();
    }
}
