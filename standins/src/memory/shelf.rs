//! How memories are stored. Those of a scope are linked from the newest down, so that its latest are found without
//! a scan, however many there are.

use std::sync::Arc;

use quittance_engine::{
    Error, ErrorCode, Result, Scope, Shelf, TaskId,
    limits::PAGE_ITEMS,
    machines::{Machine, Term},
    read::{self, Page},
};
use serde::{Deserialize, Serialize};

use super::{Memory, MemoryScope, check};
use crate::{
    Desk, Id,
    once::fingerprint,
    records::{ONLY, Records},
};

const MEMORIES: Shelf<Linked> = Shelf::new("memories");
const NEWEST: Shelf<Option<u64>> = Shelf::new("newest memory");
const COUNTS: Shelf<Counts> = Shelf::new("memory counts");

/// A search reads them all.
const MOST: usize = 20_000;
const ID_PREFIX: &str = "memory:";

/// Field names are part of the stored format.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Linked {
    pub memory: Memory,
    /// Orders all saves, whatever the clock does.
    pub save: u64,
    newer: Option<u64>,
    pub older: Option<u64>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Counts {
    made: u64,
    saves: u64,
    kept: usize,
}

pub fn add(desk: &mut Scope<'_, '_>, scope: MemoryScope, text: String, task: Option<TaskId>) -> Result<Memory> {
    check(&scope, &text)?;
    let counts = count(desk, |counts| (counts.made, counts.kept) = (counts.made + 1, counts.kept + 1))?;
    if counts.kept > MOST {
        return Err(Error::new(ErrorCode::TooLarge, format!("a user may have {MOST} memories; forget some first")));
    }
    let (id, now) = (Id(format!("{ID_PREFIX}{}", counts.made).into()), desk.lookup().now());
    let memory = Memory { id, version: 1, scope, text, created_at: now, updated_at: now, source_task_id: task };
    link(desk, counts.made, memory)
}

/// `new` has the id and the version that it was made from.
pub fn change(desk: &mut Scope<'_, '_>, new: Memory) -> Result<Memory> {
    check(&new.scope, &new.text)?;
    let (number, _) = unlink(desk, &new.id, new.version)?;
    let updated_at = desk.lookup().now();
    link(desk, number, Memory { version: new.version + 1, updated_at, ..new })
}

pub fn remove(desk: &mut Scope<'_, '_>, id: &Id, version: u64) -> Result<Memory> {
    let (number, memory) = unlink(desk, id, version)?;
    desk.remove(&MEMORIES, &Term::Number(number));
    count(desk, |counts| counts.kept = counts.kept.saturating_sub(1)).map(|_| memory)
}

pub fn find(records: &mut impl Records, id: &Id) -> Result<Memory> {
    numbered(records, id).map(|(_, linked)| linked.memory.clone())
}

/// A page, the latest to be made first.
pub(super) fn page(
    mut records: &read::Records<'_>,
    (cursor, limit): (Option<&str>, Option<usize>),
    mut is_wanted: impl FnMut(&Memory) -> bool,
) -> Result<Page<Memory>> {
    let show = |_, Linked { memory, .. }| {
        Ok(Some(memory.text.len()).filter(|_| is_wanted(&memory)).map(|size| (memory, size)))
    };
    let desk = records.named::<Desk>(Desk::KIND)?.unwrap_or_default();
    records.page_of_rows((desk, &MEMORIES, 0..u64::MAX), cursor, limit, show)
}

/// Every one that passes a test, the latest to be made first.
pub fn all(records: &read::Records<'_>, mut is_wanted: impl FnMut(&Memory) -> bool) -> Result<Vec<Memory>> {
    let (mut found, mut cursor) = (Vec::new(), None);
    loop {
        let page = page(records, (cursor.as_deref(), Some(PAGE_ITEMS)), &mut is_wanted)?;
        found.extend(page.items);
        cursor = page.next_cursor;
        if cursor.is_none() {
            return Ok(found);
        }
    }
}

pub(super) fn newest(records: &mut impl Records, scope: &MemoryScope) -> Result<Option<Arc<Linked>>> {
    records.desk_row(&NEWEST, &key(scope)?)?.map(|number| stored(records, number)).transpose()
}

pub fn has_any(records: &mut impl Records, scope: &MemoryScope) -> Result<bool> {
    newest(records, scope).map(|newest| newest.is_some())
}

pub(super) fn is_empty(records: &mut impl Records) -> Result<bool> {
    Ok(records.desk_row(&COUNTS, &ONLY)?.kept == 0)
}

pub(super) fn stored(records: &mut impl Records, number: u64) -> Result<Arc<Linked>> {
    records.row_of_desk(&MEMORIES, &Term::Number(number))?.ok_or_else(|| Error::damaged("a memory is missing"))
}

fn numbered(records: &mut impl Records, id: &Id) -> Result<(u64, Arc<Linked>)> {
    let missing = || Error::not_found(format_args!("memory {:?}", id.to_string()));
    let number = id.0.strip_prefix(ID_PREFIX).and_then(|number| number.parse().ok()).ok_or_else(missing)?;
    Ok((number, records.row_of_desk(&MEMORIES, &Term::Number(number))?.ok_or_else(missing)?))
}

fn link(desk: &mut Scope<'_, '_>, number: u64, memory: Memory) -> Result<Memory> {
    let key = key(&memory.scope)?;
    let (older, save) = (*desk.desk_row(&NEWEST, &key)?, count(desk, |counts| counts.saves += 1)?.saves);
    relink(desk, older, |older| older.newer = Some(number))?;
    desk.put(&NEWEST, &key, Some(number));
    desk.put(&MEMORIES, &Term::Number(number), Linked { memory: memory.clone(), save, newer: None, older });
    Ok(memory)
}

fn unlink(desk: &mut Scope<'_, '_>, id: &Id, version: u64) -> Result<(u64, Memory)> {
    let (number, linked) = numbered(desk, id)?;
    let Linked { memory, newer, older, .. } = Arc::unwrap_or_clone(linked);
    if memory.version != version {
        let message =
            format!("{id} is at version {}, not {version}; read it again and redo the change", memory.version);
        return Err(Error::new(ErrorCode::Conflict, message));
    }
    relink(desk, older, |older| older.newer = newer)?;
    relink(desk, newer, |newer| newer.older = older)?;
    match (newer, older) {
        (None, None) => desk.remove(&NEWEST, &key(&memory.scope)?),
        (None, older) => desk.put(&NEWEST, &key(&memory.scope)?, older),
        (Some(_), _) => {}
    }
    Ok((number, memory))
}

fn relink(desk: &mut Scope<'_, '_>, number: Option<u64>, change: impl FnOnce(&mut Linked)) -> Result<()> {
    let Some(number) = number else { return Ok(()) };
    let mut linked = Arc::unwrap_or_clone(stored(desk, number)?);
    change(&mut linked);
    desk.put(&MEMORIES, &Term::Number(number), linked);
    Ok(())
}

fn count(desk: &mut Scope<'_, '_>, change: impl FnOnce(&mut Counts)) -> Result<Counts> {
    let mut counts = *desk.desk_row(&COUNTS, &ONLY)?;
    change(&mut counts);
    desk.keep(&COUNTS, &ONLY, counts);
    Ok(counts)
}

fn key(scope: &MemoryScope) -> Result<Term> {
    Ok(Term::Text(fingerprint(scope)?.to_string().into()))
}
