//! Pages of machines, newest first, from any index.

use std::ops::Bound;

use quittance_machines::{Machine, command::Command};
use quittance_store::{Key, Order, Scan, SecretKey, Table, Value, View};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use crate::{
    CommandState, Error, OwnerId, Result, Seq,
    limits::{PAGE_ITEMS, check_size},
    tables::{DECLARED_INDEXES, FINISHED_BY_STATE, IndexPrefix, OPEN_BY_STATE, UNFINISHED, index_prefix, machines_as},
};

const DEFAULT_ITEMS: usize = 100;
/// A page ends early once it has looked at this many rows, or read this many bytes of results.
const MAX_ROWS: usize = 10_000;
const MAX_BYTES: usize = 16 << 20;
const ROWS_A_SCAN: usize = 128;

/// Part of a list. It may hold fewer items than were asked for and still not be the last.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "PageOf{T}")]
pub struct Page<T> {
    /// The items.
    pub items: Vec<T>,
    /// Where to go on, or null at the end.
    pub next_cursor: Option<String>,
}

/// Which part of a list was asked for.
#[derive(Clone, Copy)]
pub(super) struct Window {
    pub before: u64,
    pub limit: usize,
}

impl Window {
    pub fn new(cursor: Option<&str>, limit: Option<usize>) -> Result<Self> {
        let before = cursor.map_or(Ok(u64::MAX), str::parse);
        let before = before.map_err(|_| Error::bad_request("cursor is not a nextCursor of this list"))?;
        Ok(Self { before, limit: page_limit(limit)? })
    }

    /// Fills a page. `candidates` gives up to so many numbers below a bound, largest first, each with
    /// something for `load`, which gives the item and its size or leaves it out.
    pub fn fill<C, T>(
        mut self,
        mut candidates: impl FnMut(u64, usize) -> Result<Vec<(Seq, C)>>,
        mut load: impl FnMut(Seq, C) -> Result<Option<(T, usize)>>,
    ) -> Result<Page<T>> {
        let (mut items, mut rows, mut bytes) = (Vec::new(), 0, 0);
        let wanted = ROWS_A_SCAN.min(self.limit + 1);
        loop {
            let found = candidates(self.before, wanted)?;
            let is_last = found.len() < wanted;
            for (seq, candidate) in found {
                if items.len() == self.limit || rows == MAX_ROWS || bytes > MAX_BYTES {
                    return Ok(Page { items, next_cursor: Some(self.before.to_string()) });
                }
                (self.before, rows) = (seq.0, rows + 1);
                if let Some((item, size)) = load(seq, candidate)? {
                    items.push(item);
                    bytes += size;
                }
            }
            if is_last {
                return Ok(Page { items, next_cursor: None });
            }
        }
    }
}

/// How many items a page may have, given the `limit` that was asked for.
pub fn page_limit(limit: Option<usize>) -> Result<usize> {
    match limit.unwrap_or(DEFAULT_ITEMS) {
        0 => Err(Error::bad_request(format!("limit is 0; it takes 1 to {PAGE_ITEMS}"))),
        limit => check_size("limit", limit, PAGE_ITEMS, "items").map(|()| limit),
    }
}

/// An index of one owner's machines of one kind.
pub(crate) enum Source {
    All(SmolStr, OwnerId),
    State(SmolStr, SmolStr, OwnerId),
    /// Only the unfinished ones of a state.
    Open(SmolStr, SmolStr, OwnerId),
    Declared(IndexPrefix),
    /// A task's first command, and those that joined it.
    Task(Seq, IndexPrefix),
    /// The commands that are pending or `recovery_required`.
    Unfinished(OwnerId),
}

impl Source {
    /// For commands it may give more than are in that state.
    pub fn of_kind(kind: &str, state: Option<&str>, owner: OwnerId) -> Self {
        use CommandState::{Dispatching, Queued, Settled, Started};
        let is = |states: &[CommandState]| kind == Command::KIND && states.iter().any(|one| state == Some(one.name()));
        match state {
            _ if is(&[Queued, Dispatching, Started]) => Self::Unfinished(owner),
            _ if is(&[Settled]) => Self::All(kind.into(), owner),
            Some(state) => Self::State(kind.into(), state.into(), owner),
            None => Self::All(kind.into(), owner),
        }
    }

    /// The commands of a task.
    pub fn in_task(secret: &SecretKey, owner: OwnerId, task: Seq) -> Self {
        Self::Task(task, index_prefix(secret, Command::KIND, owner, &Command::in_task(task)))
    }

    /// Up to `limit` numbers below `before`, largest first.
    pub fn newest(&self, view: &View<'_>, before: u64, limit: usize) -> Result<Vec<Seq>> {
        match self {
            Self::All(kind, owner) => {
                let prefix = (kind.clone(), owner.0);
                descend(view, &machines_as(kind), &prefix, (kind.clone(), owner.0, before), limit, |key| key.2)
            }
            Self::Declared(prefix) => {
                descend(view, &DECLARED_INDEXES, prefix, (prefix.clone(), before), limit, |key| key.1)
            }
            Self::Task(first, joined) => {
                let mut found = Self::Declared(joined.clone()).newest(view, before, limit)?;
                found.extend((found.len() < limit && first.0 < before).then_some(*first));
                Ok(found)
            }
            Self::Unfinished(owner) => descend(view, &UNFINISHED, &owner.0, (owner.0, before), limit, |key| key.1),
            Self::State(kind, state, owner) | Self::Open(kind, state, owner) => {
                let prefix = (kind.clone(), state.clone(), owner.0);
                let mut found = Vec::new();
                for table in
                    [OPEN_BY_STATE].into_iter().chain(matches!(self, Self::State(..)).then_some(FINISHED_BY_STATE))
                {
                    let from = (kind.clone(), state.clone(), owner.0, before);
                    found.extend(descend(view, &table, &prefix, from, limit, |key| key.3)?);
                }
                found.sort_unstable_by(|a, b| b.cmp(a));
                found.truncate(limit);
                Ok(found)
            }
        }
    }
}

fn descend<K: Key>(
    view: &View<'_>,
    table: &Table<K, ()>,
    prefix: &impl Key,
    from: K,
    limit: usize,
    seq: impl Fn(K) -> u64,
) -> Result<Vec<Seq>> {
    let rows = view.scan(table, Scan { prefix, from: Bound::Excluded(&from), order: Order::Descending, limit })?;
    Ok(rows.into_iter().map(|(key, ())| Seq(seq(key))).collect())
}

/// Visits every row under `prefix`, reading `limit` at a time.
pub(super) fn each_row<K: Key, V: Value>(
    view: &View<'_>,
    table: &Table<K, V>,
    prefix: &impl Key,
    limit: usize,
    mut visit: impl FnMut(&K, V) -> Result<()>,
) -> Result<()> {
    let mut last = None;
    loop {
        let from = last.as_ref().map_or(Bound::Unbounded, Bound::Excluded);
        let rows = view.scan(table, Scan { prefix, from, order: Order::Ascending, limit })?;
        let is_last = rows.len() < limit;
        for (key, value) in rows {
            visit(&key, value)?;
            last = Some(key);
        }
        if is_last {
            return Ok(());
        }
    }
}
