//! Pruning: drops the history and results of machines that finished long ago, and keeps their identity.
//!
//! A pass walks the log from its oldest end, a little in each batch. What it leaves behind belongs to open
//! work, so the next pass need remember nothing.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Bound,
    time::Duration,
};

use quittance_machines::{Machine, command::Command};
use quittance_store::{Order, Scan};

use super::{Now, Txn};
use crate::{
    Caller, CommandKey, OwnerId, Result, Seq, Timestamp,
    log::{self, Chunk},
    read::open_commands,
    tables::{LOG, OwnedKey, PRUNED_THROUGH},
};

const ENTRIES_A_STEP: usize = 256;
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(3600);

/// One walk over the log.
#[derive(Clone, Debug)]
pub struct PrunePass {
    finished_before: Timestamp,
    only: Option<OwnerId>,
    /// The next chunk to look at, or `None` at the end.
    next: Option<OwnedKey>,
    pruned: u64,
    /// The origins of the commands that were unfinished at that time. It is read when first needed.
    busy_origins: Option<(Timestamp, BTreeSet<(OwnerId, Seq)>)>,
}

impl PrunePass {
    /// A pass over what has been finished for `age` at `now`, of one owner or of all.
    pub fn new(now: Timestamp, age: Duration, only: Option<OwnerId>) -> Self {
        let age_ms = u64::try_from(age.as_millis()).unwrap_or(u64::MAX);
        let finished_before = Timestamp::from_unix_ms((now.unix_ms() + 1).saturating_sub(age_ms));
        Self { finished_before, only, next: Some((only.unwrap_or_default().0, 0)), pruned: 0, busy_origins: None }
    }

    /// How many machines it has pruned, once it has reached the end.
    pub fn outcome(&self) -> Option<u64> {
        self.next.is_none().then_some(self.pruned)
    }

    pub(super) fn check_scope(&self, caller: &Caller, owner: OwnerId) -> Result<()> {
        if self.only == Some(owner) { Ok(()) } else { caller.check_is_device() }
    }
}

/// The passes that the `retention` setting asks for.
pub(super) struct Retention {
    age: Option<Duration>,
    pass: Option<PrunePass>,
    due: Duration,
}

impl Retention {
    pub fn new(age: Option<Duration>) -> Self {
        Self { age, pass: None, due: Duration::ZERO }
    }

    pub fn deadline(&self) -> Option<Duration> {
        self.age.map(|_| self.due)
    }

    pub fn advance(&mut self, txn: &mut Txn<'_>, now: Now) -> Result<()> {
        let Some(age) = self.age.filter(|_| self.due <= now.monotonic) else { return Ok(()) };
        let pass = self.pass.take().unwrap_or_else(|| PrunePass::new(now.wall, age, None));
        self.due = now.monotonic + (age / 10).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        self.pass = Some(txn.prune(pass)?).filter(|pass| pass.outcome().is_none());
        if self.pass.is_some() {
            self.due = now.monotonic;
        }
        Ok(())
    }
}

impl Txn<'_> {
    pub(super) fn prune(&mut self, mut pass: PrunePass) -> Result<PrunePass> {
        let mut rewritten = BTreeMap::new();
        let mut budget = ENTRIES_A_STEP;
        // A machine that finished after it was read may have submitted more.
        pass.busy_origins.take_if(|(read_at, _)| *read_at < pass.finished_before);
        while let Some(from) = pass.next.filter(|_| budget > 0) {
            let scan = Scan { prefix: &(), from: Bound::Included(&from), order: Order::Ascending, limit: 1 };
            let found = self.rows.before()?.scan(&LOG, scan)?.pop();
            let Some(((owner, last), chunk)) =
                found.filter(|((owner, _), _)| pass.only.is_none_or(|only| only.0 == *owner))
            else {
                pass.next = None;
                break;
            };
            if chunk.at >= pass.finished_before {
                (pass.next, budget) = (owner.checked_add(1).map(|next| (next, 0)), budget - 1);
                continue;
            }
            pass.next = Some((owner, last + 1));
            // Another pass may have changed the chunk in this same batch.
            let entries = self.rows.get(&LOG, &(owner, last))?.map_or(Ok(Vec::new()), |staged| staged.entries())?;
            budget = budget.saturating_sub(entries.len().max(1));
            self.store.progress().advance(entries.len() as u64);
            for entry in entries {
                if self.is_prunable(OwnerId(owner), &entry)?
                    && !self.is_busy_origin(OwnerId(owner), &entry, &mut pass)?
                {
                    self.forget(OwnerId(owner), &entry, &mut rewritten)?;
                    pass.pruned += 1;
                }
            }
        }
        for (key, chunk) in rewritten {
            if chunk.is_empty() { self.rows.delete(&LOG, &key) } else { self.rows.put(&LOG, &key, chunk) }
        }
        Ok(pass)
    }

    /// Whether `entry` is the last word on a finished machine that no unfinished one refers to. What this host
    /// cannot read counts as unfinished.
    fn is_prunable(&mut self, owner: OwnerId, entry: &log::Entry) -> Result<bool> {
        let catalog = self.catalog;
        let mut outline = |kind: &str, seq| {
            let read = self.try_part(|txn| catalog.kind(kind)?.staged_outline(txn, owner, seq));
            read.map(|outline| outline.ok().flatten().filter(|outline| outline.is_finished))
        };
        match outline(&entry.kind, entry.machine)?.filter(|machine| machine.latest == entry.position) {
            Some(machine) => machine.parent.map_or(Ok(true), |parent| Ok(outline(&parent.kind, parent.seq)?.is_some())),
            None => Ok(false),
        }
    }

    /// A machine may finish before a command of its own, which still asks it and reports to it.
    fn is_busy_origin(&mut self, owner: OwnerId, entry: &log::Entry, pass: &mut PrunePass) -> Result<bool> {
        if entry.kind != Command::KIND && pass.busy_origins.is_none() {
            let mut origins = BTreeSet::new();
            open_commands(self.rows.before()?, |key, record| {
                origins.extend(record.machine.parent().map(|origin| (key.owner, origin.seq)));
            })?;
            pass.busy_origins = Some((self.now, origins));
        }
        Ok(pass.busy_origins.as_ref().is_some_and(|(_, origins)| origins.contains(&(owner, entry.machine))))
    }

    /// Removes a machine's history, walking back from `last`.
    fn forget(&mut self, owner: OwnerId, last: &log::Entry, rewritten: &mut BTreeMap<OwnedKey, Chunk>) -> Result<()> {
        let mut wanted = Some(last.position);
        while let Some(position) = wanted {
            let Some((key, _)) = log::find_chunk(self.rows.before()?, owner, position)? else { break };
            let Some(staged) = self.rows.get(&LOG, &key)? else { break };
            wanted = rewritten.entry(key).or_insert_with(|| Chunk::clone(&staged)).remove(last.machine);
        }
        self.catalog.kind(&last.kind)?.shrink(self, owner, last.machine)?;
        self.drop_turn(CommandKey { owner, seq: last.machine })?;
        let through = self.rows.get(&PRUNED_THROUGH, &owner.0)?.map_or(Seq(0), |through| *through);
        self.rows.put(&PRUNED_THROUGH, &owner.0, through.max(last.position));
        Ok(())
    }
}
