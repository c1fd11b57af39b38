//! Changes that are read back, undone in part, and then sealed as one batch.

use std::{any::Any, sync::Arc};

use bytes::Bytes;
use foldhash::HashMap;

use crate::{
    Batch, Key, KeyBytes, Recent, Result, Sealer, Space, Store, StoreError, Table, Value, View,
    backend::Write,
    head::{HEAD, Head, stamp},
    table::is_bare,
};

const USUAL_ROW_BYTES: usize = 192;

/// Staged changes over a [`View`]. A row is encoded and sealed once, however often it changes.
pub struct Transaction<'a> {
    store: &'a Store,
    /// Taken at the first read. It may lack the transaction that is landing.
    view: Option<View<'a>>,
    rows: HashMap<KeyBytes, Row>,
    undo: Vec<(KeyBytes, Option<Row>)>,
    recent: Option<&'a mut Recent>,
}

/// A point that a [`Transaction`] can go back to.
#[derive(Clone, Copy, Debug)]
pub struct Savepoint(usize);

#[derive(Clone)]
pub(crate) struct Row {
    space: Space,
    pub value: Option<Arc<dyn Staged>>,
    changed: bool,
    /// The store is known not to have it, so removing it again needs no tombstone.
    absent_below: bool,
    is_kept: bool,
}

pub(crate) trait Staged: Any + Send + Sync {
    fn seal(&self, sealer: &mut Sealer, key: &[u8], onto: &mut Vec<u8>) -> Result<()>;
}

impl<V: Value> Staged for V {
    fn seal(&self, sealer: &mut Sealer, key: &[u8], onto: &mut Vec<u8>) -> Result<()> {
        if is_bare::<V>() { Ok(()) } else { sealer.seal_onto(onto, key, self) }
    }
}

impl<'a> Transaction<'a> {
    pub(crate) fn new(store: &'a Store) -> Self {
        Self { store, view: None, rows: HashMap::default(), undo: Vec::new(), recent: None }
    }

    /// Reads from `recent` before the back end, and leaves the kept rows there.
    #[must_use]
    pub fn through(self, recent: &'a mut Recent) -> Self {
        Self { recent: Some(recent), ..self }
    }

    /// Makes room for about so many rows.
    pub fn reserve(&mut self, rows: usize) {
        self.rows.reserve(rows);
    }

    /// The store as it was before this transaction. It waits for the one before to land.
    pub fn before(&mut self) -> Result<&View<'a>> {
        if let Some(head) = self.landing() {
            // Some back ends commit nothing while a view is held.
            self.view = None;
            self.store.wait_for(head.commits)?;
            self.recent.iter_mut().for_each(|recent| recent.landed());
        }
        self.view()
    }

    /// Reads `keys` in one call to the back end, so that later reads of them need none.
    pub fn prefetch<K: Key, V: Value>(&mut self, table: &Table<K, V>, keys: impl IntoIterator<Item = K>) -> Result<()> {
        let keys = keys.into_iter().map(|key| table.encode_key(&key));
        let missing: Vec<_> = keys.filter(|key| self.known(key).is_none()).collect();
        self.load(table, missing)
    }

    /// The value at `key`, with this transaction's changes.
    pub fn get<K: Key, V: Value>(&mut self, table: &Table<K, V>, key: &K) -> Result<Option<Arc<V>>> {
        let key = table.encode_key(key);
        let mut known = self.known(&key);
        if known.is_none() {
            self.load(table, vec![key.clone()])?;
            known = self.known(&key);
        }
        let Some(value) = known.flatten() else { return Ok(None) };
        let value: Arc<dyn Any + Send + Sync> = value;
        value.downcast().map(Some).map_err(|_| StoreError::Unencodable("two tables share a tag".into()))
    }

    /// Sets the value at `key`.
    pub fn put<K: Key, V: Value>(&mut self, table: &Table<K, V>, key: &K, value: impl Into<Arc<V>>) {
        self.stage(table.space, table.encode_key(key), Some(value.into()), false, false);
    }

    /// Like [`Self::put`], for a row that a transaction soon after will read. `is_new` is as in [`Self::put_new`].
    pub fn keep<K: Key, V: Value>(&mut self, table: &Table<K, V>, key: &K, value: impl Into<Arc<V>>, is_new: bool) {
        self.stage(table.space, table.encode_key(key), Some(value.into()), is_new, true);
    }

    /// Sets the value at a `key` that has none now. Deleting it again in this transaction then writes nothing.
    pub fn put_new<K: Key, V: Value>(&mut self, table: &Table<K, V>, key: &K, value: impl Into<Arc<V>>) {
        self.stage(table.space, table.encode_key(key), Some(value.into()), true, false);
    }

    /// Removes the value at `key`.
    pub fn delete<K: Key, V: Value>(&mut self, table: &Table<K, V>, key: &K) {
        self.stage(table.space, table.encode_key(key), None, false, false);
    }

    /// Marks the present, for [`Self::roll_back`].
    pub fn savepoint(&self) -> Savepoint {
        Savepoint(self.undo.len())
    }

    /// Makes the changes so far final within this transaction. Earlier savepoints are void.
    pub fn forget_savepoints(&mut self) {
        self.undo.clear();
    }

    /// Undoes every change since `savepoint`.
    pub fn roll_back(&mut self, savepoint: Savepoint) {
        for (key, row) in self.undo.drain(savepoint.0.min(self.undo.len())..).rev() {
            match row {
                Some(row) => self.rows.insert(key, row),
                None => self.rows.remove(&key),
            };
        }
    }

    /// Seals the changes for [`Store::commit`]. The batch is empty if nothing changed.
    pub fn finish(mut self) -> Result<Batch> {
        let must_write = |row: &Row| row.changed && (row.value.is_some() || !row.absent_below);
        if !self.rows.values().any(must_write) {
            return Ok(Batch::default());
        }
        let earlier = self.landing().unwrap_or_else(|| self.store.head());
        let head = earlier.after(self.rows.values().filter(|row| must_write(row)).map(|row| row.space));
        for space in Space::ALL.into_iter().filter(|&space| head.stamps[space as usize] == head.commits) {
            self.put(&stamp(space), &(), head.commits);
        }
        self.put(&HEAD, &(), head);
        let mut sealer = self.store.secret().sealer()?;
        // One buffer, since each value's own would be freed on another thread than made it.
        let (mut sealed, mut places) =
            (Vec::with_capacity(self.rows.len() * USUAL_ROW_BYTES), Vec::with_capacity(self.rows.len()));
        for (key, row) in self.rows.iter().filter(|(_, row)| must_write(row)) {
            let start = sealed.len();
            row.value.iter().try_for_each(|value| Staged::seal(&**value, &mut sealer, key, &mut sealed))?;
            match (self.recent.as_mut(), row.value.as_ref().filter(|_| row.is_kept)) {
                (Some(recent), Some(kept)) => recent.set(key, Arc::clone(kept), sealed.len() - start),
                (Some(recent), None) if !row.absent_below => recent.forget(key),
                _ => {}
            }
            places.push((key.as_slice(), row.space, row.value.is_some().then_some(start..sealed.len())));
        }
        places.sort_unstable_by_key(|(key, ..)| *key);
        let sealed = Bytes::from(sealed);
        let write = |(key, space, place): (_, _, Option<_>)| Write {
            space,
            key: KeyBytes::from_slice(key),
            value: place.map(|place| sealed.slice(place)),
        };
        let writes = places.into_iter().map(write).collect();
        if let Some(recent) = self.recent {
            recent.landing = Some((self.rows, head));
        }
        Ok(Batch { writes })
    }

    fn landing(&self) -> Option<Head> {
        self.recent.as_ref()?.landing.as_ref().map(|(_, head)| *head)
    }

    fn view(&mut self) -> Result<&View<'a>> {
        let view = self.view.take().map_or_else(|| self.store.view(), Ok)?;
        Ok(self.view.insert(view))
    }

    /// The row's value, or its absence, if that needs no read.
    fn known(&self, key: &KeyBytes) -> Option<Option<Arc<dyn Staged>>> {
        self.rows.get(key).map(|row| row.value.clone()).or_else(|| self.recent.as_ref()?.get(key))
    }

    fn load<K: Key, V: Value>(&mut self, table: &Table<K, V>, keys: Vec<KeyBytes>) -> Result<()> {
        if keys.is_empty() {
            return Ok(());
        }
        let values = self.view()?.fetch(table, &keys)?;
        for (key, value) in keys.into_iter().zip(values) {
            let absent_below = value.is_none();
            let value = value.map(|value| Arc::new(value) as Arc<dyn Staged>);
            self.rows.insert(key, Row { space: table.space, value, changed: false, absent_below, is_kept: false });
        }
        Ok(())
    }

    fn stage(&mut self, space: Space, key: KeyBytes, value: Option<Arc<dyn Staged>>, is_new: bool, is_kept: bool) {
        let row = Row { space, value, changed: true, absent_below: is_new, is_kept };
        let earlier = match self.rows.get_mut(&key) {
            Some(known) => Some(std::mem::replace(known, Row { absent_below: known.absent_below, ..row })),
            None => self.rows.insert(key.clone(), row),
        };
        self.undo.push((key, earlier));
    }
}
