//! The indexes that machines are listed from, newest first.

use std::ops::Bound;

use quittance_machines::{Machine, command::Command};
use quittance_store::{Key, Order, Scan, SecretKey, Table, Value, View};
use smol_str::SmolStr;

use super::{sieve::Sieve, window::Found};
use crate::{
    CommandState, OwnerId, Result, Seq,
    facets::Facet,
    tables::{DECLARED_INDEXES, FINISHED_BY_STATE, IndexPrefix, OPEN_BY_STATE, index_prefix, machines_as},
};

/// An index of one owner's machines of one kind.
pub(crate) enum Source {
    All(SmolStr, OwnerId),
    State(SmolStr, SmolStr, OwnerId),
    /// Only the unfinished ones of a state.
    Open(SmolStr, SmolStr, OwnerId),
    Declared(IndexPrefix),
    /// A task's first command, and those that joined it.
    Task(Seq, IndexPrefix),
    /// The commands in a state that gives them no row each.
    Commands(CommandState, OwnerId),
}

impl Source {
    pub fn of_kind(kind: &str, state: Option<&str>, owner: OwnerId) -> Self {
        let is_meant = |one: &CommandState| kind == Command::KIND && !one.is_indexed() && state == Some(one.name());
        if let Some(state) = CommandState::ALL.into_iter().find(is_meant) {
            return Self::Commands(state, owner);
        }
        match state {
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
            Self::Commands(state, owner) => {
                let mut sieve = Sieve::new(view, [vec![Facet::state_prefix(*state, *owner)]]);
                let (mut found, mut before) = (Vec::new(), before);
                while before > 0 && found.len() < limit {
                    before = match sieve.search(before)? {
                        Found::At(seq, ()) => {
                            found.push(seq);
                            seq.0
                        }
                        Found::NoneFrom(number) => number,
                    };
                }
                Ok(found)
            }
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
