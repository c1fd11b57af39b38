//! What the writer carries from one transaction to the next.

use std::sync::Arc;

use foldhash::HashMap;

use crate::{
    KeyBytes,
    head::Head,
    transaction::{Row, Staged},
};

/// In sealed bytes. Decoded rows take a few times as much.
const ROW_BYTES: usize = 4096;
const TOTAL_BYTES: usize = 4 << 20;

/// Holds [kept](crate::Transaction::keep) rows decoded, and all of the last transaction until that has landed, so
/// that the next can begin meanwhile. It is right only while every transaction of the store goes through it and is
/// committed in order, with one at most on its way. Drop it after a failure.
#[derive(Default)]
pub struct Recent {
    rows: HashMap<KeyBytes, (Arc<dyn Staged>, usize)>,
    bytes: usize,
    /// The last transaction's rows, and the head that it leads to.
    pub(crate) landing: Option<(HashMap<KeyBytes, Row>, Head)>,
}

impl Recent {
    /// Lets go of the last transaction's rows, which the store must now have.
    pub fn landed(&mut self) {
        self.landing = None;
    }

    /// The row's value, or its absence, if it is known.
    pub(crate) fn get(&self, key: &KeyBytes) -> Option<Option<Arc<dyn Staged>>> {
        let kept = self.rows.get(key).map(|(value, _)| Some(Arc::clone(value)));
        kept.or_else(|| self.landing.as_ref()?.0.get(key).map(|row| row.value.clone()))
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
            (self.rows, self.bytes) = Default::default();
        }
        self.bytes += bytes;
        self.bytes -= self.rows.insert(key.clone(), (value, bytes)).map_or(0, |(_, bytes)| bytes);
    }
}
