//! A back end, its key and its identity.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::OnceLock,
    time::{Duration, Instant},
};

use parking_lot::{Condvar, Mutex};

use crate::{
    Batch, Incarnation, KeyValue, Progress, Result, SecretKey, StoreError, Transaction, View,
    backend::Memory,
    folder::FolderLock,
    head::{HEAD, Head},
    mark::Mark,
};

/// An open store. It has one writer and any number of readers, and every call blocks.
///
/// ```
/// use quittance_store::{Space, Store, Table};
///
/// const NOTES: Table<u64, String> = Table::new(1, Space::Records);
///
/// let store = Store::in_memory()?;
/// let mut changes = store.transaction()?;
/// changes.put(&NOTES, &7, "seven".to_owned());
/// store.commit(changes.finish()?)?;
/// assert_eq!(store.view()?.get(&NOTES, &7)?.as_deref(), Some("seven"));
/// # Ok::<_, quittance_store::StoreError>(())
/// ```
pub struct Store {
    backend: Box<dyn KeyValue>,
    secret: SecretKey,
    incarnation: Incarnation,
    head: Mutex<Head>,
    /// Rung after each commit, and after a failure.
    landed: Condvar,
    waited: Mutex<Duration>,
    failure: OnceLock<String>,
    pub(crate) progress: Progress,
    pub(crate) mark: Option<Mark>,
    /// Declared last, so that it is released only once the rest has closed.
    pub(crate) folder_lock: Option<FolderLock>,
}

impl Store {
    /// A new store that lives in memory and ends with the process.
    pub fn in_memory() -> Result<Self> {
        Self::create(Box::new(Memory::default()), SecretKey::generate(), Incarnation(rand::random()))
    }

    /// Makes a store on an empty back end.
    pub fn create(backend: Box<dyn KeyValue>, secret: SecretKey, incarnation: Incarnation) -> Result<Self> {
        Self::begin(backend, secret, Head { incarnation, ..Head::default() })
    }

    /// Opens the store on a back end that has one. An empty back end is damage, never a new store.
    pub fn open(backend: Box<dyn KeyValue>, secret: SecretKey) -> Result<Self> {
        let store = Self::open_unchecked(backend, secret)?;
        store.head().check_stamps(&store.view()?)?;
        Ok(store)
    }

    /// Writes the first commit, after which the back end holds a store.
    pub(crate) fn begin(backend: Box<dyn KeyValue>, secret: SecretKey, head: Head) -> Result<Self> {
        let store = Self::new(backend, secret, head);
        let mut transaction = store.transaction()?;
        transaction.put(&HEAD, &(), head);
        store.commit(transaction.finish()?)?;
        Ok(store)
    }

    pub(crate) fn open_unchecked(backend: Box<dyn KeyValue>, secret: SecretKey) -> Result<Self> {
        let head = Head::read(&View { snapshot: backend.snapshot()?, secret: &secret })?;
        Ok(Self::new(backend, secret, head))
    }

    /// How far its long operations have come.
    pub fn progress(&self) -> &Progress {
        &self.progress
    }

    fn new(backend: Box<dyn KeyValue>, secret: SecretKey, head: Head) -> Self {
        let (incarnation, head) = (head.incarnation, Mutex::new(head));
        Self {
            backend,
            secret,
            incarnation,
            head,
            landed: Condvar::new(),
            waited: Mutex::default(),
            failure: OnceLock::new(),
            progress: Progress::default(),
            mark: None,
            folder_lock: None,
        }
    }

    /// Reads the latest commit.
    pub fn view(&self) -> Result<View<'_>> {
        let snapshot = self.backend.snapshot()?;
        self.check_running()?;
        Ok(View { snapshot, secret: &self.secret })
    }

    /// Begins the next commit.
    pub fn transaction(&self) -> Result<Transaction<'_>> {
        self.check_running().map(|()| Transaction::new(self))
    }

    /// Writes and syncs a batch. After an error the batch may or may not have landed, and a later one could
    /// be acknowledged and then lost behind it, so the store refuses everything until it is opened again.
    pub fn commit(&self, batch: Batch) -> Result<()> {
        self.check_running()?;
        if batch.writes.is_empty() {
            return Ok(());
        }
        let head = self.head().after(batch.writes.iter().map(|write| write.space));
        let panicked = |_| Err(StoreError::Backend("the storage engine panicked".into()));
        let written = catch_unwind(AssertUnwindSafe(|| self.backend.commit(batch))).unwrap_or_else(panicked);
        let mut known = self.head.lock();
        match &written {
            Ok(()) => *known = head,
            Err(error) => drop(self.failure.set(error.to_string())),
        }
        drop(known);
        self.landed.notify_all();
        written?;
        self.mark.iter().for_each(|mark| mark.raise(head.commits));
        Ok(())
    }

    /// How many commits the store holds.
    pub fn commits(&self) -> u64 {
        self.head().commits
    }

    /// How long transactions have waited for a commit to land since this was last asked.
    pub fn take_time_waited(&self) -> Duration {
        std::mem::take(&mut self.waited.lock())
    }

    /// This life of the store.
    pub fn incarnation(&self) -> Incarnation {
        self.incarnation
    }

    /// When this life was made from a backup, in Unix milliseconds.
    pub fn restored_at_ms(&self) -> Option<u64> {
        self.head().restored_at_ms
    }

    /// The key, for digests and derived keys.
    pub fn secret(&self) -> &SecretKey {
        &self.secret
    }

    pub(crate) fn wait_for(&self, commits: u64) -> Result<()> {
        let began = Instant::now();
        self.landed.wait_while(&mut self.head.lock(), |head| head.commits < commits && self.failure.get().is_none());
        *self.waited.lock() += began.elapsed();
        self.check_running()
    }

    pub(crate) fn head(&self) -> Head {
        *self.head.lock()
    }

    fn check_running(&self) -> Result<()> {
        self.failure.get().map_or(Ok(()), |cause| Err(StoreError::Stopped(cause.clone())))
    }
}
