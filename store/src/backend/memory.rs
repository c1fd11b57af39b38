//! A back end for tests and simulations.

use std::{collections::BTreeMap, sync::Arc};

use parking_lot::Mutex;

use super::{Batch, KeyRange, KeyValue, Order, Rows, Snapshot, Space};
use crate::{KeyBytes, Result};

type Map = BTreeMap<KeyBytes, Vec<u8>>;

/// Keeps everything in memory. Clones share their contents, so one can stand for a disk that outlives a crash.
#[derive(Clone, Default)]
pub struct Memory(Arc<Mutex<Arc<Map>>>);

impl KeyValue for Memory {
    fn snapshot(&self) -> Result<Box<dyn Snapshot + '_>> {
        Ok(Box::new(Arc::clone(&self.0.lock())))
    }

    fn commit(&self, batch: Batch) -> Result<()> {
        let mut current = self.0.lock();
        let map = Arc::make_mut(&mut current);
        for write in batch.writes {
            match write.value {
                Some(value) => map.insert(write.key, value),
                None => map.remove(&write.key),
            };
        }
        Ok(())
    }
}

impl Snapshot for Arc<Map> {
    fn get_many(&self, _: Space, keys: &[KeyBytes]) -> Result<Vec<Option<Vec<u8>>>> {
        Ok(keys.iter().map(|key| self.get(key).cloned()).collect())
    }

    fn range(&self, _: Space, range: KeyRange, order: Order, limit: usize) -> Rows<'_> {
        order.take(Map::range(self, range).map(|(key, value)| Ok((key.clone(), value.clone()))), limit)
    }
}
