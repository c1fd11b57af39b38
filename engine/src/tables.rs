//! The stored layout. Records sit under an owner and a rising number, so that writes append; only a small
//! pointer sits under the digest of a caller's id.

use std::{any::Any, borrow::Borrow, collections::BTreeSet, sync::Arc};

use quittance_machines::{Concern, IndexEntry, Machine, Term, command::Command, transcript::Turns};
use quittance_store::{Incarnation, SecretKey, Space, StoreError, Table, Value, View};
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use crate::{
    CommandId, Error, ErrorCode, Fingerprint, Json, OwnerId, Payload, Result, RuntimeName, Seq, TaskId, TaskStatus,
    Timestamp, facets::Bits, log::Chunk, task::TaskRecord, tokens::TokenRecord,
};

pub(crate) type Digest = [u8; 16];
/// An owner and a sequence number.
pub(crate) type OwnedKey = (u64, u64);
/// A kind, an owner and a sequence number.
pub(crate) type MachineKey = (SmolStr, u64, u64);
/// A kind, a state, an owner and a sequence number.
pub(crate) type StateKey = (SmolStr, SmolStr, u64, u64);
/// An instant, and the machine that waits for it.
pub(crate) type TimerKey = (u64, MachineKey);
/// A kind, an index, an owner, and a term as one or two numbers.
pub(crate) type IndexPrefix = (SmolStr, SmolStr, u64, (u64, u64));

/// An owner, and either a state or a digest as two numbers.
pub(crate) type FacetPrefix = (u64, SmolStr, u64, u64);
/// An owner, a machine, a shelf, and a term as two numbers.
pub(crate) type ShelfKey = (u64, u64, SmolStr, (u64, u64));

/// Each owner's last log position.
pub(crate) const LOG_HEADS: Table<u64, Seq> = Table::new(1, Space::Transient);
/// Runs of transitions, under their owner and last position.
pub(crate) const LOG: Table<OwnedKey, Chunk> = Table::new(2, Space::Log);
const MACHINES_TAG: u8 = 3;
pub(crate) const OPEN_BY_STATE: Table<StateKey, ()> = Table::new(4, Space::Transient);
pub(crate) const FINISHED_BY_STATE: Table<StateKey, ()> = Table::new(5, Space::Listings);
pub(crate) const DECLARED_INDEXES: Table<(IndexPrefix, u64), ()> = Table::new(6, Space::Listings);
pub(crate) const TIMERS: Table<TimerKey, ()> = Table::new(7, Space::Transient);
pub(crate) const TASK_IDS: Table<Digest, TaskPointer> = Table::new(8, Space::Hashed);
/// Of all but a task's first command, which its [`TaskPointer`] names.
pub(crate) const COMMAND_IDS: Table<Digest, Seq> = Table::new(9, Space::Hashed);
/// The input and secrets of each unfinished command, unless they are in [`LARGE_PAYLOADS`].
pub(crate) const PAYLOADS: Table<OwnedKey, Option<Arc<Payload>>> = Table::new(10, Space::Transient);
/// The keys of [`PAYLOADS`], which are the index of unfinished commands.
pub(crate) const UNFINISHED: Table<OwnedKey, ()> = Table::new(10, Space::Transient);
/// Kept apart, so that reading that index does not read them.
pub(crate) const LARGE_PAYLOADS: Table<OwnedKey, Payload> = Table::new(20, Space::Transient);
/// Deleted tasks whose commands are not all erased yet.
pub(crate) const ERASURES: Table<OwnedKey, ()> = Table::new(11, Space::Transient);

/// Each owner's last log position that retention has removed. A feed cannot begin before it.
pub(crate) const PRUNED_THROUGH: Table<u64, Seq> = Table::new(15, Space::Listings);

/// What has been stored of each turn's transcript, under the command that began it.
pub(crate) const TURNS: Table<OwnedKey, Turns> = Table::new(16, Space::Machines);
pub(crate) const TOKENS: Table<[u8; 8], TokenRecord> = Table::new(17, Space::Hashed);

/// One row, under 0.
pub(crate) const PAUSED_RUNNERS: Table<u64, BTreeSet<RuntimeName>> = Table::new(22, Space::Transient);
/// The id of each task whose record says that it is paused.
pub(crate) const PAUSED_TASKS: Table<OwnedKey, TaskId> = Table::new(23, Space::Transient);

/// The number of each machine that has a name, and the identity of what it was started with.
pub(crate) const MACHINE_NAMES: Table<Digest, (Seq, Fingerprint)> = Table::new(18, Space::Hashed);
const SHELVES_TAG: u8 = 19;
/// The keys of every [`shelves`] row.
pub(crate) const SHELF_KEYS: Table<ShelfKey, ()> = Table::new(SHELVES_TAG, Space::Shelves);

/// The machines that need a person: their kind, why, and since when.
pub(crate) const ATTENTION: Table<OwnedKey, (SmolStr, Concern, Timestamp)> = Table::new(21, Space::Transient);

/// Which commands of a block of numbers have a facet.
pub(crate) const FACETS: Table<(FacetPrefix, u64), Bits> = Table::new(24, Space::Listings);
/// An owner, an era, an instant, and the first machine that was made then.
pub(crate) const CHRONICLE: Table<(u64, u64, u64, u64), ()> = Table::new(25, Space::Listings);
/// Each owner's latest era and instant in [`CHRONICLE`].
pub(crate) const ERAS: Table<u64, (u64, Timestamp)> = Table::new(26, Space::Transient);
/// Results that are kept out of their commands' records, so that lists do not read them.
pub(crate) const LARGE_RESULTS: Table<ShelfKey, Json> = shelves();

/// The rows that machines keep beside their state.
pub(crate) const fn shelves<V: Value>() -> Table<ShelfKey, V> {
    Table::new(SHELVES_TAG, Space::Shelves)
}

pub(crate) fn machines<M: Machine>() -> Table<MachineKey, Record<M>> {
    machines_as(M::KIND)
}

/// The records of one kind, read as any type. As `()` they are listed without being opened.
pub(crate) fn machines_as<V: Value>(kind: &str) -> Table<MachineKey, V> {
    Table::new(MACHINES_TAG, if kind == Command::KIND { Space::Records } else { Space::Machines })
}

/// One table for each status, so that no list has to step over the others.
pub(crate) const fn tasks(status: TaskStatus) -> Table<OwnedKey, TaskRecord> {
    let tag = match status {
        TaskStatus::Active => 12,
        TaskStatus::Archived => 13,
        TaskStatus::Deleted => 14,
    };
    Table::new(tag, Space::Listings)
}

/// A task's number, which is that of its first command, the table that holds it, and that command's digest.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct TaskPointer(pub Seq, pub TaskStatus, #[serde(with = "serde_bytes")] pub Digest);

/// A machine with the engine's own notes on it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Record<M> {
    #[serde(rename = "v")]
    pub version: u32,
    /// The log position of its latest transition, from which its history is walked back.
    #[serde(rename = "l")]
    pub latest: Seq,
    /// Whether its commands may use runners that execute on this host.
    #[serde(rename = "g", default, skip_serializing_if = "std::ops::Not::not")]
    pub host_grant: bool,
    /// The id of the token that gave it that grant.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub token: Option<SmolStr>,
    /// Whether it came from a backup, and its owner has not yet said that it may go on.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub from_backup: bool,
    /// While it is unfinished, the life of the store that wrote it. Any other shows that it came from a backup.
    #[serde(rename = "i", default, skip_serializing_if = "Option::is_none")]
    pub incarnation: Option<Incarnation>,
    /// The size of a command's result, if that is in [`LARGE_RESULTS`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub large_result: Option<usize>,
    #[serde(rename = "m")]
    pub machine: M,
}

/// What a machine's commands may do. It comes from whoever started the machine.
#[derive(Clone, Default)]
pub(crate) struct Authority {
    pub host_grant: bool,
    pub token: Option<SmolStr>,
    pub from_backup: bool,
}

impl<M> Record<M> {
    pub fn authority(&self, incarnation: Incarnation) -> Authority {
        let from_backup = self.from_backup || self.incarnation.is_some_and(|written_by| written_by != incarnation);
        Authority { host_grant: self.host_grant, token: self.token.clone(), from_backup }
    }
}

impl<M: Machine> Record<M> {
    /// Only a command has a result.
    pub fn with_result(mut self, result: Option<Json>) -> Self {
        if let Some(command) = (&mut self.machine as &mut dyn Any).downcast_mut::<Command>() {
            command.result = result;
        }
        self
    }
}

pub(crate) fn as_command<M: Machine>(machine: &M) -> Option<&Command> {
    (machine as &dyn Any).downcast_ref()
}

pub(crate) fn result_key((_, owner, seq): &MachineKey) -> ShelfKey {
    (*owner, *seq, SmolStr::new_static("result"), (0, 0))
}

/// What can be read of a record of any version.
#[derive(Serialize, Deserialize)]
struct AnyRecord {
    #[serde(rename = "v")]
    version: u32,
}

pub(crate) fn read_record<M: Machine>(view: &View<'_>, key: &MachineKey) -> Result<Option<Record<M>>> {
    match read_brief::<M>(view, key)? {
        Some(record) if record.large_result.is_some() => {
            let result = required(view.get(&LARGE_RESULTS, &result_key(key))?, "a command's result")?;
            Ok(Some(record.with_result(Some(result))))
        }
        whole => Ok(whole),
    }
}

/// Like [`read_record`], but without a large result.
pub(crate) fn read_brief<M: Machine>(view: &View<'_>, key: &MachineKey) -> Result<Option<Record<M>>> {
    check_version::<M, _>(view.get(&machines::<M>(), key), || stored_version(view, key))
}

pub(crate) fn stored_version(view: &View<'_>, key: &MachineKey) -> Result<Option<u32>> {
    Ok(view.get(&machines_as::<AnyRecord>(&key.0), key)?.map(|record| record.version))
}

/// Refuses a record that later code wrote. An embedder's record that is whole but no longer fits its type is
/// refused too, where other damage would stop the engine.
pub(crate) fn check_version<M: Machine, R: Borrow<Record<M>>>(
    read: std::result::Result<Option<R>, StoreError>,
    stored_version: impl FnOnce() -> Result<Option<u32>>,
) -> Result<Option<R>> {
    let stored = match &read {
        Ok(record) => record.as_ref().map(|record| record.borrow().version),
        Err(_) => stored_version()?,
    };
    if let Some(stored) = stored.filter(|&stored| stored > M::VERSION) {
        let message =
            format!("a {} was stored by version {stored} of its code, and this is version {}", M::KIND, M::VERSION);
        return Err(Error::new(ErrorCode::Conflict, message));
    }
    match read {
        Err(StoreError::Damaged(why)) if stored.is_some() && M::KIND != Command::KIND => {
            Err(Error::new(ErrorCode::Conflict, format!("a {} does not fit its type: {why}", M::KIND)))
        }
        read => Ok(read?),
    }
}

/// A command's place in the store.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CommandKey {
    /// Its owner.
    pub owner: OwnerId,
    /// Its number.
    pub seq: Seq,
}

impl CommandKey {
    pub(crate) fn record(self) -> MachineKey {
        machine_key::<Command>(self.owner, self.seq)
    }

    pub(crate) fn payload(self) -> OwnedKey {
        (self.owner.0, self.seq.0)
    }
}

pub(crate) fn machine_key<M: Machine>(owner: OwnerId, seq: Seq) -> MachineKey {
    (SmolStr::new_static(M::KIND), owner.0, seq.0)
}

pub(crate) fn task_digest(secret: &SecretKey, owner: OwnerId, task: &TaskId) -> Digest {
    secret.digest("task", &[&owner.0.to_le_bytes(), task.as_str().as_bytes()])
}

pub(crate) fn command_digest(secret: &SecretKey, owner: OwnerId, task: &TaskId, command: &CommandId) -> Digest {
    secret.digest("command", &[&owner.0.to_le_bytes(), task.as_str().as_bytes(), command.as_str().as_bytes()])
}

pub(crate) fn find_command(
    view: &View<'_>,
    secret: &SecretKey,
    owner: OwnerId,
    task: &TaskId,
    command: &CommandId,
) -> Result<Option<Seq>> {
    let digest = command_digest(secret, owner, task, command);
    Ok(match view.get(&TASK_IDS, &task_digest(secret, owner, task))? {
        Some(TaskPointer(seq, _, first)) if first == digest => Some(seq),
        Some(_) => view.get(&COMMAND_IDS, &digest)?,
        None => None,
    })
}

pub(crate) fn read_payload(view: &View<'_>, key: CommandKey) -> Result<Option<Payload>> {
    Ok(match view.get(&PAYLOADS, &key.payload())? {
        Some(None) => Some(required(view.get(&LARGE_PAYLOADS, &key.payload())?, "a command's input")?),
        small => small.flatten().map(Arc::unwrap_or_clone),
    })
}

pub(crate) fn paused_runners(view: &View<'_>) -> Result<BTreeSet<RuntimeName>> {
    Ok(view.get(&PAUSED_RUNNERS, &0)?.unwrap_or_default())
}

pub(crate) fn index_prefix(secret: &SecretKey, kind: &'static str, owner: OwnerId, entry: &IndexEntry) -> IndexPrefix {
    (SmolStr::new_static(kind), SmolStr::new_static(entry.index), owner.0, term_key(secret, owner, &entry.term))
}

pub(crate) fn term_key(secret: &SecretKey, owner: OwnerId, term: &Term) -> (u64, u64) {
    match term {
        Term::Number(number) => (0, *number),
        Term::Text(text) => {
            let digest = u128::from_le_bytes(secret.digest("term", &[&owner.0.to_le_bytes(), text.as_bytes()]));
            ((digest >> 64) as u64, digest as u64)
        }
    }
}

pub(crate) fn name_digest(secret: &SecretKey, kind: &str, owner: OwnerId, name: &str) -> Digest {
    secret.digest("machine", &[&owner.0.to_le_bytes(), kind.as_bytes(), name.as_bytes()])
}

/// Unwraps a row that another row points to.
pub(crate) fn required<T>(row: Option<T>, what: &str) -> std::result::Result<T, StoreError> {
    row.ok_or_else(|| StoreError::Damaged(format!("{what} is missing")))
}
