//! The narrow trait under the store, and the engines that implement it.

mod fjall;
mod memory;
#[cfg(feature = "sled")]
mod sled;

use std::ops::Range;

#[cfg(feature = "sled")]
pub use self::sled::Sled;
pub use self::{fjall::Fjall, memory::Memory};
use crate::{KeyBytes, Result};

/// An ordered map of bytes with atomic, synced batches. Every call blocks.
pub trait KeyValue: Send + Sync {
    /// The state after the latest synced commit, which stays the same while it is held.
    fn snapshot(&self) -> Result<Box<dyn Snapshot + '_>>;

    /// Applies all of the batch or none of it, and returns once that would survive a power cut.
    /// One thread commits, and it holds no snapshot while it does.
    fn commit(&self, batch: Batch) -> Result<()>;
}

/// One unchanging state of a [`KeyValue`].
pub trait Snapshot {
    /// The values at `keys`, in their order.
    fn get_many(&self, space: Space, keys: &[KeyBytes]) -> Result<Vec<Option<Vec<u8>>>>;

    /// Up to `limit` rows of a range that is not empty, and none from another space.
    fn range(&self, space: Space, range: KeyRange, order: Order, limit: usize) -> Rows<'_>;
}

/// Keys from the start up to, and without, the end.
pub type KeyRange = Range<KeyBytes>;

/// Pairs of key and value.
pub type Rows<'a> = Box<dyn Iterator<Item = Result<(KeyBytes, Vec<u8>)>> + 'a>;

/// Groups tables by how they are written, so that an engine can keep them apart. No key is in two spaces.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    /// Small rows under digests, which arrive in no order.
    Hashed,
    /// Large rows under rising numbers.
    Records,
    /// Small rows that lists are read from.
    Listings,
    /// Rows that are only appended.
    Log,
    /// Rows that live only while work is open. Their tombstones would slow any scan that crossed them.
    Transient,
    /// Like `Records`, for rows that are rewritten many times before they rest. Two runs of rising keys in one
    /// space would make every compaction rewrite all that lies between their ends.
    Machines,
    /// Like `Records`, for another run of keys.
    Shelves,
}

impl Space {
    /// Every space, in the order of their numbers.
    pub const ALL: [Self; 7] =
        [Self::Hashed, Self::Records, Self::Listings, Self::Log, Self::Transient, Self::Machines, Self::Shelves];
}

/// Which way a range is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// Smallest key first.
    Ascending,
    /// Largest key first.
    Descending,
}

impl Order {
    fn take<'a>(
        self,
        rows: impl DoubleEndedIterator<Item = Result<(KeyBytes, Vec<u8>)>> + 'a,
        limit: usize,
    ) -> Rows<'a> {
        match self {
            Self::Ascending => Box::new(rows.take(limit)),
            Self::Descending => Box::new(rows.rev().take(limit)),
        }
    }
}

/// The writes of one commit. No key appears twice.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    /// In the order of their keys.
    pub writes: Vec<Write>,
}

/// Sets or removes one key.
#[derive(Clone, Debug)]
pub struct Write {
    /// Where the key lives.
    pub space: Space,
    /// The key.
    pub key: KeyBytes,
    /// The new value, or `None` to remove it.
    pub value: Option<bytes::Bytes>,
}
