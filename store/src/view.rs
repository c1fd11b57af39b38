//! Typed reads of one committed moment.

use std::ops::Bound;

use serde::de::IgnoredAny;

use crate::{
    Key, KeyBytes, Order, Progress, Result, SecretKey, Space, Table, Value,
    backend::{KeyRange, Snapshot},
    head::{Head, is_own_row},
};

/// The store as of one commit. Later commits do not show in it.
pub struct View<'a> {
    pub(crate) snapshot: Box<dyn Snapshot + 'a>,
    pub(crate) secret: &'a SecretKey,
}

/// Which rows of a table to read.
pub struct Scan<'a, P, K> {
    /// The first parts of their keys.
    pub prefix: &'a P,
    /// Where to begin, in the order of reading.
    pub from: Bound<&'a K>,
    /// Which way to read.
    pub order: Order,
    /// The most rows to give.
    pub limit: usize,
}

impl View<'_> {
    /// The value at `key`.
    pub fn get<K: Key, V: Value>(&self, table: &Table<K, V>, key: &K) -> Result<Option<V>> {
        Ok(self.get_many(table, [key])?.pop().flatten())
    }

    /// The values at `keys`, in their order, in one call to the back end.
    pub fn get_many<'k, K: Key + 'k, V: Value>(
        &self,
        table: &Table<K, V>,
        keys: impl IntoIterator<Item = &'k K>,
    ) -> Result<Vec<Option<V>>> {
        self.fetch(table, &keys.into_iter().map(|key| table.encode_key(key)).collect::<Vec<_>>())
    }

    /// A bounded run of rows.
    pub fn scan<P: Key, K: Key, V: Value>(&self, table: &Table<K, V>, scan: Scan<'_, P, K>) -> Result<Vec<(K, V)>> {
        let prefix = table.encode_key(scan.prefix);
        let mut range = KeyRange { end: successor(&prefix), start: prefix };
        match (scan.order, scan.from.map(|key| table.encode_key(key))) {
            (_, Bound::Unbounded) => {}
            (Order::Ascending, Bound::Included(key)) => range.start = range.start.max(key),
            (Order::Ascending, Bound::Excluded(key)) => range.start = range.start.max(successor(&key)),
            (Order::Descending, Bound::Included(key)) => range.end = range.end.min(successor(&key)),
            (Order::Descending, Bound::Excluded(key)) => range.end = range.end.min(key),
        }
        if range.is_empty() {
            return Ok(Vec::new());
        }
        let decode = |row: Result<(KeyBytes, Vec<u8>)>| {
            let (key, value) = row?;
            Ok((table.decode_key(&key)?, table.decode_value(self.secret, &key, &value)?))
        };
        self.snapshot.range(table.space, range, scan.order, scan.limit).map(decode).collect()
    }

    /// How many commits this view holds.
    pub fn commits(&self) -> Result<u64> {
        Ok(Head::read(self)?.commits)
    }

    /// Reads every row from the disk and authenticates its value. It gives their count.
    pub fn verify(&self, progress: &Progress) -> Result<u64> {
        Head::read(self)?.check_stamps(self)?;
        let mut rows = 0;
        self.check_rows(progress, |_, key, _| {
            rows += u64::from(!is_own_row(&key));
            Ok(())
        })?;
        Ok(rows)
    }

    pub(crate) fn check_rows(
        &self,
        progress: &Progress,
        mut take: impl FnMut(Space, KeyBytes, Vec<u8>) -> Result<()>,
    ) -> Result<()> {
        for space in Space::ALL {
            let everything = KeyRange { start: KeyBytes::new(), end: successor(&[]) };
            for row in self.snapshot.range(space, everything, Order::Ascending, usize::MAX) {
                let (key, value) = row?;
                if !value.is_empty() {
                    self.secret.open::<IgnoredAny>(&key, &value)?;
                }
                take(space, key, value)?;
                progress.advance(1);
            }
        }
        Ok(())
    }

    pub(crate) fn fetch<K: Key, V: Value>(&self, table: &Table<K, V>, keys: &[KeyBytes]) -> Result<Vec<Option<V>>> {
        let found = self.snapshot.get_many(table.space, keys)?;
        let decode = |(key, bytes): (&KeyBytes, Option<Vec<u8>>)| {
            bytes.map(|bytes| table.decode_value(self.secret, key, &bytes)).transpose()
        };
        keys.iter().zip(found).map(decode).collect()
    }
}

/// The first key after all that begin with `prefix`.
fn successor(prefix: &[u8]) -> KeyBytes {
    let mut next = KeyBytes::from_slice(prefix);
    while let Some(last) = next.pop() {
        if let Some(raised) = last.checked_add(1) {
            next.push(raised);
            return next;
        }
    }
    KeyBytes::from_slice(&[0xFF; 256])
}
