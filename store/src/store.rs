//! A back end, its key and its identity.

use std::{
    fmt,
    fs::File,
    sync::{
        OnceLock,
        atomic::{AtomicU64, Ordering},
    },
};

use serde::{Deserialize, Serialize};

use crate::{Batch, KeyValue, Result, SecretKey, Space, StoreError, Table, Transaction, View, backend::Memory};

/// Tells one life of a store from any other, so that evidence and cursors cannot cross between them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Incarnation(pub u64);

impl fmt::Display for Incarnation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

/// The one row that every commit rewrites.
#[derive(Serialize, Deserialize)]
pub(crate) struct Head {
    pub incarnation: Incarnation,
    pub commits: u64,
}

pub(crate) const HEAD: Table<(), Head> = Table::new(0, Space::Transient);

/// An open store. It has one writer and any number of readers, and every call blocks.
pub struct Store {
    backend: Box<dyn KeyValue>,
    secret: SecretKey,
    incarnation: Incarnation,
    commits: AtomicU64,
    failure: OnceLock<String>,
    /// Declared after the back end, so that it is released only once that has closed.
    pub(crate) folder_lock: Option<File>,
}

impl Store {
    /// A new store that lives in memory and ends with the process.
    pub fn in_memory() -> Result<Self> {
        Self::create(Box::new(Memory::default()), SecretKey::generate(), Incarnation(rand::random()))
    }

    /// Makes a store on an empty back end.
    pub fn create(backend: Box<dyn KeyValue>, secret: SecretKey, incarnation: Incarnation) -> Result<Self> {
        let store = Self::new(backend, secret, incarnation);
        let mut transaction = store.transaction()?;
        transaction.put(&HEAD, &(), Head { incarnation, commits: 1 });
        store.commit(transaction.finish()?)?;
        Ok(store)
    }

    /// Opens the store on a back end that has one. An empty back end is damage, never a new store.
    pub fn open(backend: Box<dyn KeyValue>, secret: SecretKey) -> Result<Self> {
        let mut store = Self::new(backend, secret, Incarnation(0));
        let head = store.view()?.get(&HEAD, &())?;
        let head = head.ok_or_else(|| StoreError::Damaged("its first record is gone".into()))?;
        (store.incarnation, store.commits) = (head.incarnation, head.commits.into());
        Ok(store)
    }

    fn new(backend: Box<dyn KeyValue>, secret: SecretKey, incarnation: Incarnation) -> Self {
        Self { backend, secret, incarnation, commits: 0.into(), failure: OnceLock::new(), folder_lock: None }
    }

    /// Reads the latest commit.
    pub fn view(&self) -> Result<View<'_>> {
        let snapshot = self.backend.snapshot()?;
        self.check_running()?;
        Ok(View { snapshot, secret: &self.secret })
    }

    /// Begins the next commit.
    pub fn transaction(&self) -> Result<Transaction<'_>> {
        Ok(Transaction::new(self, self.view()?))
    }

    /// Writes and syncs a batch. After an error the batch may or may not have landed, and a later one could
    /// be acknowledged and then lost behind it, so the store refuses everything until it is opened again.
    pub fn commit(&self, batch: Batch) -> Result<()> {
        self.check_running()?;
        if batch.writes.is_empty() {
            return Ok(());
        }
        self.backend.commit(batch).inspect_err(|error| drop(self.failure.set(error.to_string())))?;
        self.commits.fetch_add(1, Ordering::Release);
        Ok(())
    }

    /// How many commits the store holds.
    pub fn commits(&self) -> u64 {
        self.commits.load(Ordering::Acquire)
    }

    /// This life of the store.
    pub fn incarnation(&self) -> Incarnation {
        self.incarnation
    }

    /// The key, for digests and derived keys.
    pub fn secret(&self) -> &SecretKey {
        &self.secret
    }

    fn check_running(&self) -> Result<()> {
        self.failure.get().map_or(Ok(()), |cause| Err(StoreError::Stopped(cause.clone())))
    }
}
