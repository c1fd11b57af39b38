//! The default back end: a log-structured merge tree with one journal.

mod journal;
mod trees;

use std::{
    io::ErrorKind,
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};

use fjall::{
    AbstractTree, Database, Keyspace, KeyspaceCreateOptions, OwnedWriteBatch, PersistMode, Readable,
    compaction::Leveled,
    config::{BlockSizePolicy, CompressionPolicy},
};
use parking_lot::Mutex;

use super::{Batch, KeyRange, KeyValue, Order, Rows, Snapshot, Space};
use crate::{KeyBytes, Result, StoreError};

const MIB: u64 = 1 << 20;
const OVERFULL: u64 = 12 * MIB;
/// The worker may have failed, which only the next commit finds out.
const LONGEST_STALL: Duration = Duration::from_secs(1);
/// Names the format that [`journal`] and [`trees`] know.
const MAGIC: &[u8] = b"FJL\x03";

/// [fjall](https://docs.rs/fjall), with a keyspace for each [`Space`].
pub struct Fjall {
    /// Taken between commits. One taken during a commit can show half of it, because a flush that
    /// finishes meanwhile raises fjall's visible sequence number.
    latest: Mutex<fjall::Snapshot>,
    spaces: Vec<Keyspace>,
    database: Database,
}

impl Fjall {
    /// Opens or makes the database in the folder `path`.
    pub fn open(path: &Path) -> Result<Self> {
        // Its trees resolve a relative default path that they never use, and panic if they cannot.
        std::env::current_dir().map_err(StoreError::NoWorkingDirectory)?;
        // fjall asserts some things about its files that damage can make untrue.
        let unreadable = |_| Err(StoreError::Damaged("the storage engine cannot make sense of its files".into()));
        std::panic::catch_unwind(|| Self::open_database(path)).unwrap_or_else(unreadable)
    }

    /// Looks over a closed database that was once complete. It changes nothing, except to drop a torn last write.
    pub(crate) fn check(path: &Path) -> Result<()> {
        trees::check(path)?;
        journal::check(path)
    }

    /// Cuts a closed database's journal off at its first fault.
    pub(crate) fn drop_broken_commits(path: &Path) -> Result<()> {
        journal::keep_whole_start(path)
    }

    fn open_database(path: &Path) -> Result<Self> {
        let database = Database::builder(path)
            // With more, the first spins whenever a compaction is waiting and the others are busy.
            .worker_threads(1)
            .cache_size(16 * MIB)
            .max_journaling_size(64 * MIB)
            .journal_compression(fjall::CompressionType::None)
            .max_cached_files(Some(256))
            .open()?;
        let open_space = |space| database.keyspace(name(space), || options(space));
        let spaces = Space::ALL.into_iter().map(open_space).collect::<fjall::Result<_>>()?;
        Ok(Self { latest: Mutex::new(database.snapshot()), spaces, database })
    }
}

fn name(space: Space) -> &'static str {
    match space {
        Space::Hashed => "hashed",
        Space::Records => "records",
        Space::Listings => "listings",
        Space::Log => "log",
        Space::Transient => "transient",
        Space::Machines => "machines",
        Space::Shelves => "shelves",
    }
}

fn options(space: Space) -> KeyspaceCreateOptions {
    let is_large = matches!(space, Space::Records | Space::Log | Space::Shelves);
    let is_busy = matches!(space, Space::Hashed | Space::Records | Space::Machines);
    let compaction = match space {
        Space::Hashed => Leveled::default().with_table_target_size(64 * MIB),
        // Where rows are appended, each compaction rewrites the last table, so tables are small and compactions rare.
        _ => Leveled::default().with_table_target_size(8 * MIB).with_l0_threshold(8),
    };
    KeyspaceCreateOptions::default()
        // What is not flushed is read back into memory at every start.
        .max_memtable_size(if is_busy { 4 * MIB } else { 2 * MIB })
        .compaction_strategy(Arc::new(compaction))
        .data_block_size_policy(BlockSizePolicy::all(if is_large { 16 << 10 } else { 4 << 10 }))
        // Ciphertext does not compress.
        .data_block_compression_policy(CompressionPolicy::disabled())
        // Only digests are looked up in the hope of finding nothing.
        .expect_point_read_hits(space != Space::Hashed)
}

impl KeyValue for Fjall {
    fn snapshot(&self) -> Result<Box<dyn Snapshot + '_>> {
        Ok(Box::new(FjallSnapshot { snapshot: self.latest.lock().clone(), spaces: &self.spaces }))
    }

    fn commit(&self, batch: Batch) -> Result<()> {
        let is_written = |space: &Space| batch.writes.iter().any(|write| write.space == *space);
        let written: Vec<_> = Space::ALL.into_iter().filter(is_written).collect();
        let mut writes = OwnedWriteBatch::with_capacity(self.database.clone(), batch.writes.len())
            .durability(Some(PersistMode::SyncData));
        for write in batch.writes {
            let space = &self.spaces[write.space as usize];
            match write.value {
                Some(value) => writes.insert(space, write.key.as_slice(), &*value),
                None => writes.remove(space, write.key.as_slice()),
            }
        }
        writes.commit()?;
        *self.latest.lock() = self.database.snapshot();
        // fjall's one worker also seals full memtables, so during a long compaction they would grow without bound.
        let began = Instant::now();
        let is_overfull = |&space: &Space| self.spaces[space as usize].tree.active_memtable().size() > OVERFULL;
        while written.iter().any(is_overfull) && began.elapsed() < LONGEST_STALL {
            std::thread::sleep(Duration::from_millis(2));
        }
        Ok(())
    }
}

struct FjallSnapshot<'a> {
    snapshot: fjall::Snapshot,
    spaces: &'a [Keyspace],
}

impl Snapshot for FjallSnapshot<'_> {
    fn get_many(&self, space: Space, keys: &[KeyBytes]) -> Result<Vec<Option<Vec<u8>>>> {
        let space = &self.spaces[space as usize];
        keys.iter().map(|key| Ok(self.snapshot.get(space, key)?.map(|value| value.to_vec()))).collect()
    }

    fn range(&self, space: Space, range: KeyRange, order: Order, limit: usize) -> Rows<'_> {
        let rows = self.snapshot.range(&self.spaces[space as usize], range).map(|row| {
            let (key, value) = row.into_inner()?;
            Ok((KeyBytes::from_slice(&key), value.to_vec()))
        });
        order.take(rows, limit)
    }
}

impl From<fjall::Error> for StoreError {
    fn from(error: fjall::Error) -> Self {
        use fjall::{Error, LsmError};
        match error {
            // An error that does not come from the operating system, or a missing file, is about the files' contents.
            Error::Io(error) | Error::Storage(LsmError::Io(error)) => match (error.raw_os_error(), error.kind()) {
                (None, _) | (_, ErrorKind::NotFound | ErrorKind::AlreadyExists) => {
                    Self::Damaged(format!("a file of the storage engine is missing, cut short or changed ({error})"))
                }
                _ => error.into(),
            },
            Error::Poisoned => Self::Backend("a write in the background failed; check whether the disk is full".into()),
            Error::Locked => Self::Backend("another process still has its files open".into()),
            other => Self::Damaged(format!("the storage engine reports {other:?}")),
        }
    }
}
