//! A count that another thread can watch during a long operation.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

/// How many rows backups, restores, checks and pruning have gone through. It only rises, and its clones share it.
#[derive(Clone, Debug, Default)]
pub struct Progress(Arc<AtomicU64>);

impl Progress {
    /// The count so far.
    pub fn rows(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }

    /// Adds to the count.
    pub fn advance(&self, rows: u64) {
        self.0.fetch_add(rows, Ordering::Relaxed);
    }
}
