//! A back end for tests and simulations.

use std::{collections::BTreeMap, sync::Arc};

use parking_lot::Mutex;

use super::{Batch, KeyRange, KeyValue, Order, Rows, Snapshot, Space};
use crate::{KeyBytes, Result};

type Maps = [BTreeMap<KeyBytes, Vec<u8>>; Space::ALL.len()];

/// Keeps everything in memory. Clones share their contents, so one can stand for a disk that outlives a crash.
#[derive(Clone, Default)]
pub struct Memory(Arc<Mutex<Arc<Maps>>>);

impl KeyValue for Memory {
    fn snapshot(&self) -> Result<Box<dyn Snapshot + '_>> {
        Ok(Box::new(Arc::clone(&self.0.lock())))
    }

    fn commit(&self, batch: Batch) -> Result<()> {
        let mut current = self.0.lock();
        let maps = Arc::make_mut(&mut current);
        for write in batch.writes {
            let map = &mut maps[write.space as usize];
            match write.value {
                Some(value) => map.insert(write.key, value.to_vec()),
                None => map.remove(&write.key),
            };
        }
        Ok(())
    }
}

impl Snapshot for Arc<Maps> {
    fn get_many(&self, space: Space, keys: &[KeyBytes]) -> Result<Vec<Option<Vec<u8>>>> {
        Ok(keys.iter().map(|key| self[space as usize].get(key).cloned()).collect())
    }

    fn range(&self, space: Space, range: KeyRange, order: Order, limit: usize) -> Rows<'_> {
        order.take(self[space as usize].range(range).map(|(key, value)| Ok((key.clone(), value.clone()))), limit)
    }
}
