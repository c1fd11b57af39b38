//! An optional back end, much slower than the default.

use std::{path::Path, sync::Arc};

use parking_lot::{Mutex, RwLock, RwLockReadGuard};

use super::{Batch, KeyRange, KeyValue, Order, Rows, Snapshot, Space};
use crate::{KeyBytes, Result, StoreError};

/// [sled](https://docs.rs/sled) 1.0. It has no snapshots, so a read holds off commits and a commit holds off reads.
pub struct Sled {
    tree: Arc<Mutex<sled::Db>>,
    /// sled shows a batch before it is flushed, so after a failed flush it shows what may not be on disk.
    in_doubt: RwLock<bool>,
}

impl Sled {
    /// Opens or makes the database in the folder `path`.
    pub fn open(path: &Path) -> Result<Self> {
        let tree = sled::Config::new().path(path).flush_every_ms(None).cache_capacity_bytes(32 << 20).open()?;
        Ok(Self { tree: Arc::new(Mutex::new(tree)), in_doubt: RwLock::new(false) })
    }
}

/// After a failed flush, closing sled waits for that flush for ever. So it is left open until the process ends.
impl Drop for Sled {
    fn drop(&mut self) {
        if *self.in_doubt.get_mut() {
            std::mem::forget(Arc::clone(&self.tree));
        }
    }
}

impl KeyValue for Sled {
    fn snapshot(&self) -> Result<Box<dyn Snapshot + '_>> {
        let in_doubt = self.in_doubt.read();
        if *in_doubt {
            return Err(StoreError::Stopped("sled could not flush".into()));
        }
        Ok(Box::new(SledSnapshot { tree: &self.tree, _no_commits: in_doubt }))
    }

    fn commit(&self, batch: Batch) -> Result<()> {
        let mut writes = sled::Batch::default();
        for write in batch.writes {
            match write.value {
                Some(value) => writes.insert(placed(write.space, &write.key), &*value),
                None => writes.remove(placed(write.space, &write.key)),
            }
        }
        let mut in_doubt = self.in_doubt.write();
        let tree = self.tree.lock();
        *in_doubt = true;
        tree.apply_batch(writes)?;
        tree.flush()?;
        *in_doubt = false;
        Ok(())
    }
}

struct SledSnapshot<'a> {
    tree: &'a Mutex<sled::Db>,
    _no_commits: RwLockReadGuard<'a, bool>,
}

impl Snapshot for SledSnapshot<'_> {
    fn get_many(&self, space: Space, keys: &[KeyBytes]) -> Result<Vec<Option<Vec<u8>>>> {
        let tree = self.tree.lock();
        keys.iter().map(|key| Ok(tree.get(placed(space, key))?.map(|value| value.to_vec()))).collect()
    }

    fn range(&self, space: Space, range: KeyRange, order: Order, limit: usize) -> Rows<'_> {
        let tree = self.tree.lock();
        let rows = tree.range(placed(space, &range.start)..placed(space, &range.end)).map(|row| {
            let (key, value) = row?;
            Ok((KeyBytes::from_slice(key.get(1..).unwrap_or_default()), value.to_vec()))
        });
        Box::new(order.take(rows, limit).collect::<Vec<_>>().into_iter())
    }
}

/// A batch cannot span sled's trees, so the spaces share one.
fn placed(space: Space, key: &[u8]) -> Vec<u8> {
    [&[space as u8], key].concat()
}
