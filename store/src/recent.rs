//! The rows that the writer is about to read again, kept decoded.

use std::sync::Arc;

use foldhash::HashMap;

use crate::{KeyBytes, transaction::Staged};

/// In sealed bytes. Decoded rows take a few times as much.
const ROW_BYTES: usize = 4096;
const TOTAL_BYTES: usize = 4 << 20;

/// Carries [kept](crate::Transaction::keep) rows from one transaction to the next. It is right only while every
/// transaction of the store goes through it and is committed, so drop it after a failure.
#[derive(Default)]
pub struct Recent {
    rows: HashMap<KeyBytes, (Arc<dyn Staged>, usize)>,
    bytes: usize,
}

impl Recent {
    pub(crate) fn get(&self, key: &KeyBytes) -> Option<Arc<dyn Staged>> {
        self.rows.get(key).map(|(value, _)| Arc::clone(value))
    }

    pub(crate) fn forget(&mut self, key: &KeyBytes) {
        self.bytes -= self.rows.remove(key).map_or(0, |(_, bytes)| bytes);
    }

    pub(crate) fn set(&mut self, key: &KeyBytes, value: Arc<dyn Staged>, bytes: usize) {
        if bytes > ROW_BYTES {
            return self.forget(key);
        }
        // Work that ends takes its rows out, so what fills it is work that has gone quiet.
        if self.bytes > TOTAL_BYTES {
            *self = Self::default();
        }
        self.bytes += bytes;
        self.bytes -= self.rows.insert(key.clone(), (value, bytes)).map_or(0, |(_, bytes)| bytes);
    }
}
