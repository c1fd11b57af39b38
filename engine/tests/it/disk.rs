//! Memory that outlives a store, and can fill up.

use std::sync::{
    Arc,
    atomic::{AtomicBool, AtomicUsize, Ordering},
};

use quittance_store::{
    Batch, Incarnation, KeyBytes, KeyValue, Order, SecretKey, Space, Store, StoreError,
    backend::{KeyRange, Memory, Rows, Snapshot},
};

#[derive(Clone)]
pub struct Disk {
    memory: Memory,
    full: Arc<AtomicBool>,
    reads: Arc<AtomicUsize>,
}

impl Disk {
    /// A disk with a new store on it.
    pub fn new() -> Self {
        let disk = Self::blank();
        Store::create(Box::new(disk.clone()), secret(), Incarnation(1)).unwrap();
        disk
    }

    /// A disk with the life that follows `after` on it.
    pub fn restored(backup: &[u8], after: Incarnation, now_ms: u64) -> Self {
        let disk = Self::blank();
        Store::restore(backup, Box::new(disk.clone()), secret(), Incarnation(after.0 + 1), now_ms, &Default::default())
            .unwrap();
        disk
    }

    fn blank() -> Self {
        Self { memory: Memory::default(), full: Arc::default(), reads: Arc::default() }
    }

    /// How many rows have been read.
    pub fn reads(&self) -> usize {
        self.reads.load(Ordering::SeqCst)
    }

    pub fn open(&self) -> Store {
        Store::open(Box::new(self.clone()), secret()).unwrap()
    }

    pub fn set_full(&self, full: bool) {
        self.full.store(full, Ordering::SeqCst);
    }

    /// Every raw row.
    pub fn rows(&self) -> Vec<(Space, KeyBytes, Vec<u8>)> {
        let snapshot = self.snapshot().unwrap();
        let rows_of = |space| {
            let rows =
                snapshot.range(space, KeyBytes::new()..KeyBytes::from_slice(&[0xFF]), Order::Ascending, usize::MAX);
            rows.flatten().map(move |(key, value)| (space, key, value))
        };
        Space::ALL.into_iter().flat_map(rows_of).collect()
    }
}

fn secret() -> SecretKey {
    SecretKey::from_bytes([1; 32])
}

impl KeyValue for Disk {
    fn snapshot(&self) -> quittance_store::Result<Box<dyn Snapshot + '_>> {
        Ok(Box::new(Counted(self.memory.snapshot()?, &self.reads)))
    }

    fn commit(&self, batch: Batch) -> quittance_store::Result<()> {
        if self.full.load(Ordering::SeqCst) { Err(StoreError::DiskFull) } else { self.memory.commit(batch) }
    }
}

struct Counted<'a>(Box<dyn Snapshot + 'a>, &'a AtomicUsize);

impl Snapshot for Counted<'_> {
    fn get_many(&self, space: Space, keys: &[KeyBytes]) -> quittance_store::Result<Vec<Option<Vec<u8>>>> {
        self.1.fetch_add(keys.len(), Ordering::SeqCst);
        self.0.get_many(space, keys)
    }

    fn range(&self, space: Space, range: KeyRange, order: Order, limit: usize) -> Rows<'_> {
        Box::new(self.0.range(space, range, order, limit).inspect(|_| _ = self.1.fetch_add(1, Ordering::SeqCst)))
    }
}
