//! Memory that outlives a store, and can fill up.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use quittance_store::{
    Batch, Incarnation, KeyBytes, KeyValue, Order, SecretKey, Space, Store, StoreError,
    backend::{Memory, Snapshot},
};

#[derive(Clone)]
pub struct Disk {
    memory: Memory,
    full: Arc<AtomicBool>,
}

impl Disk {
    /// A disk with a new store on it.
    pub fn new() -> Self {
        let disk = Self { memory: Memory::default(), full: Arc::default() };
        Store::create(Box::new(disk.clone()), secret(), Incarnation(1)).unwrap();
        disk
    }

    pub fn open(&self) -> Store {
        Store::open(Box::new(self.clone()), secret()).unwrap()
    }

    pub fn set_full(&self, full: bool) {
        self.full.store(full, Ordering::SeqCst);
    }

    /// Every raw row. Memory keeps all spaces in one map.
    pub fn rows(&self) -> Vec<(KeyBytes, Vec<u8>)> {
        let everything = KeyBytes::new()..KeyBytes::from_slice(&[0xFF]);
        self.snapshot().unwrap().range(Space::Log, everything, Order::Ascending, usize::MAX).flatten().collect()
    }
}

fn secret() -> SecretKey {
    SecretKey::from_bytes([1; 32])
}

impl KeyValue for Disk {
    fn snapshot(&self) -> quittance_store::Result<Box<dyn Snapshot + '_>> {
        self.memory.snapshot()
    }

    fn commit(&self, batch: Batch) -> quittance_store::Result<()> {
        if self.full.load(Ordering::SeqCst) { Err(StoreError::DiskFull) } else { self.memory.commit(batch) }
    }
}
