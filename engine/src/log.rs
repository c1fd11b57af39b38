//! The transition log: each machine's history, and its owner's change feed.
//!
//! One commit's transitions are stored a chunk at a time, with each name written once. A key and a seal for
//! every transition would cost more than the rest of a command together.

use std::ops::Bound;

use quittance_store::{Order, Scan, Transaction, View};
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use crate::{
    Error, OwnerId, Result, Seq, Timestamp,
    tables::{LOG, OwnedKey},
};

/// Four names an entry, so a chunk's names can be numbered in one byte.
const CHUNK_ENTRIES: usize = 64;

/// One transition.
#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub position: Seq,
    pub at: Timestamp,
    pub kind: SmolStr,
    pub machine: Seq,
    /// The same machine's transition before this one, and the state that it led to.
    pub previous: Option<(Seq, SmolStr)>,
    pub to: SmolStr,
    pub cause: SmolStr,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Chunk {
    pub at: Timestamp,
    names: Vec<SmolStr>,
    entries: Vec<Packed>,
}

/// Position, kind, machine, previous position and state, new state, cause.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Packed(Seq, u8, Seq, Option<(Seq, u8)>, u8, u8);

/// Stages the transitions of one commit, which all happened `at`.
pub(crate) fn append(rows: &mut Transaction<'_>, at: Timestamp, mut entries: Vec<(OwnerId, Entry)>) {
    entries.sort_by_key(|(owner, _)| *owner);
    for run in entries.chunk_by(|a, b| a.0 == b.0).flat_map(|owned| owned.chunks(CHUNK_ENTRIES)) {
        let Some((owner, last)) = run.last() else { continue };
        let mut chunk = Chunk { at, names: Vec::new(), entries: Vec::with_capacity(run.len()) };
        run.iter().for_each(|(_, entry)| chunk.push(entry));
        rows.put_new(&LOG, &(owner.0, last.position.0), chunk);
    }
}

/// The entries of the first chunk that reaches `position`, from that position on.
pub(crate) fn read_from(view: &View<'_>, owner: OwnerId, position: Seq) -> Result<Vec<Entry>> {
    let mut entries = read_chunk(view, owner, position)?;
    entries.retain(|entry| entry.position >= position);
    Ok(entries)
}

/// Up to `limit` of a machine's transitions, oldest first, ending with the one at `latest`.
pub(crate) fn history(view: &View<'_>, owner: OwnerId, latest: Seq, limit: usize) -> Result<Vec<Entry>> {
    let (mut history, mut chunk) = (Vec::new(), Vec::<Entry>::new());
    let mut wanted = Some(latest);
    while let Some(position) = wanted.filter(|_| history.len() < limit) {
        if chunk.first().is_none_or(|first| first.position > position) {
            chunk = read_chunk(view, owner, position)?;
        }
        let Some(entry) = chunk.iter().find(|entry| entry.position == position) else { break };
        wanted = entry.previous.as_ref().map(|(previous, _)| *previous);
        history.push(entry.clone());
    }
    history.reverse();
    Ok(history)
}

fn read_chunk(view: &View<'_>, owner: OwnerId, position: Seq) -> Result<Vec<Entry>> {
    find_chunk(view, owner, position)?.map_or(Ok(Vec::new()), |(_, chunk)| chunk.entries())
}

/// The first chunk that reaches `position`, and its key.
pub(crate) fn find_chunk(view: &View<'_>, owner: OwnerId, position: Seq) -> Result<Option<(OwnedKey, Chunk)>> {
    let from = Bound::Included(&(owner.0, position.0));
    Ok(view.scan(&LOG, Scan { prefix: &owner.0, from, order: Order::Ascending, limit: 1 })?.pop())
}

impl Chunk {
    pub fn entries(&self) -> Result<Vec<Entry>> {
        let entries = self.entries.iter().map(|packed| self.unpack(packed)).collect::<Option<_>>();
        entries.ok_or_else(|| Error::damaged("a transition has no name"))
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Removes a machine's entries, and gives the position of the one before them.
    pub fn remove(&mut self, machine: Seq) -> Option<Seq> {
        let earliest = self.entries.iter().find(|packed| packed.2 == machine).copied();
        self.entries.retain(|packed| packed.2 != machine);
        earliest?.3.map(|(previous, _)| previous)
    }

    fn push(&mut self, entry: &Entry) {
        let previous = entry.previous.as_ref().map(|(position, state)| (*position, self.number(state)));
        let (kind, to, cause) = (self.number(&entry.kind), self.number(&entry.to), self.number(&entry.cause));
        self.entries.push(Packed(entry.position, kind, entry.machine, previous, to, cause));
    }

    fn number(&mut self, name: &SmolStr) -> u8 {
        let index = self.names.iter().position(|known| known == name).unwrap_or_else(|| {
            self.names.push(name.clone());
            self.names.len() - 1
        });
        index as u8
    }

    fn unpack(&self, &Packed(position, kind, machine, previous, to, cause): &Packed) -> Option<Entry> {
        let name = |number: u8| self.names.get(usize::from(number)).cloned();
        let previous = match previous {
            Some((position, state)) => Some((position, name(state)?)),
            None => None,
        };
        Some(Entry { position, at: self.at, kind: name(kind)?, machine, previous, to: name(to)?, cause: name(cause)? })
    }
}
