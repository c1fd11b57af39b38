//! Checks a whole store: every value authenticates, and the commands' tables agree with each other.

use std::collections::BTreeMap;

use quittance_machines::{Machine, command::Command};
use quittance_store::{Key, Store, Table, Value, View};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::{Reader, index_audit::IndexAudit, listing::each_row, open_commands, tasks};
use crate::{
    CommandKey, Error, OwnerId, Result, Seq,
    tables::{
        COMMAND_IDS, DECLARED_INDEXES, FACETS, FINISHED_BY_STATE, LARGE_RESULTS, LOG, LOG_HEADS, MachineKey,
        OPEN_BY_STATE, PRUNED_THROUGH, Record, TASK_IDS, TIMERS, UNFINISHED, find_command, index_prefix, machines,
        read_payload, result_key, task_digest,
    },
};

/// Few, because a record may be large.
const ROWS_A_SCAN: usize = 32;

/// What a whole store was found to hold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Audit {
    /// Rows of every table.
    pub rows: u64,
    /// Commands of every owner.
    pub commands: u64,
    /// Those of them that are unfinished.
    pub unfinished: u64,
}

impl Reader {
    /// Reads all of one snapshot, and fails on the first damage.
    pub fn audit(&self) -> Result<Audit> {
        let view = self.store.view()?;
        let mut audit = Audit { rows: view.verify(self.store.progress())?, ..Audit::default() };
        let (mut joined, mut listed) = (0, [0, 0]);
        let kind = SmolStr::new_static(Command::KIND);
        let mut indexes = IndexAudit::new(&view, self.store.secret());
        each_row(&view, &machines::<Command>(), &kind, ROWS_A_SCAN, |key, record| {
            audit.commands += 1;
            audit.unfinished += u64::from(!record.machine.state.is_finished());
            joined += u64::from(record.machine.accepted.joined);
            listed[usize::from(record.machine.is_finished())] += u64::from(record.machine.listed_as().is_some());
            indexes.check(CommandKey { owner: OwnerId(key.1), seq: Seq(key.2) }, &record.machine)?;
            self.check_command(&view, key, &record)
        })?;
        // Every command has its rows, so equal counts mean that no row is without its command.
        let counts = [
            ("ids", count(&view, &COMMAND_IDS, &())?, joined),
            ("tasks", count(&view, &TASK_IDS, &())?, audit.commands - joined),
            ("inputs", count(&view, &UNFINISHED, &())?, audit.unfinished),
            ("open states", count(&view, &OPEN_BY_STATE, &kind)?, listed[0]),
            ("final states", count(&view, &FINISHED_BY_STATE, &kind)?, listed[1]),
            ("index rows", count(&view, &FACETS, &())?, indexes.finish()?),
        ];
        if let Some((what, found, expected)) = counts.into_iter().find(|(_, found, expected)| found != expected) {
            return Err(Error::damaged(format!("it has {found} {what} of commands, and should have {expected}")));
        }
        each_row(&view, &LOG_HEADS, &(), ROWS_A_SCAN, |owner, head| check_log(&view, *owner, head))?;
        Ok(audit)
    }

    fn check_command(&self, view: &View<'_>, key: &MachineKey, record: &Record<Command>) -> Result<()> {
        let (command, secret) = (&record.machine, self.store.secret());
        let (accepted, owner, seq) = (&command.accepted, OwnerId(key.1), key.2);
        let task =
            view.get(&TASK_IDS, &task_digest(secret, owner, &accepted.task_id))?.filter(|task| task.0 == accepted.task);
        let by_state = if command.is_finished() { FINISHED_BY_STATE } else { OPEN_BY_STATE };
        let in_task = (index_prefix(secret, Command::KIND, owner, &Command::in_task(accepted.task)), seq);
        let found = [
            ("id", find_command(view, secret, owner, &accepted.task_id, &accepted.id)? == Some(Seq(seq))),
            ("task", task.map(|task| tasks::load(view, owner, task)).transpose()?.is_some()),
            (
                "place in its task",
                command.index_entries().is_empty() || view.get(&DECLARED_INDEXES, &in_task)?.is_some(),
            ),
            (
                "state",
                command.listed_as().is_none()
                    || view.get(&by_state, &(key.0.clone(), command.state_name().into(), owner.0, seq))?.is_some(),
            ),
            (
                "input",
                command.state.is_finished() || read_payload(view, CommandKey { owner, seq: Seq(seq) })?.is_some(),
            ),
            (
                "timer",
                command.wake_at.map_or(Ok(Some(())), |at| view.get(&TIMERS, &(at.unix_ms(), key.clone())))?.is_some(),
            ),
            ("result", record.large_result.is_none() || view.get(&LARGE_RESULTS, &result_key(key))?.is_some()),
            ("history", view.get(&LOG_HEADS, &owner.0)? >= Some(record.latest)),
        ];
        match found.into_iter().find(|(_, is_there)| !is_there) {
            Some((what, _)) => Err(Error::damaged(format!("command {seq} of user {owner} has lost its {what}"))),
            None => Ok(()),
        }
    }
}

/// How many unfinished commands each owner has.
pub fn unfinished_commands(store: &Store) -> Result<BTreeMap<OwnerId, usize>> {
    let mut counts = BTreeMap::new();
    open_commands(&store.view()?, |key, record| {
        if !record.machine.state.is_finished() {
            *counts.entry(key.owner).or_default() += 1;
        }
    })?;
    Ok(counts)
}

fn check_log(view: &View<'_>, owner: u64, head: Seq) -> Result<()> {
    let pruned = view.get(&PRUNED_THROUGH, &owner)?.unwrap_or_default();
    let mut kept = 0;
    each_row(view, &LOG, &owner, ROWS_A_SCAN, |_, chunk| {
        kept += chunk.entries()?.iter().filter(|entry| entry.position > pruned).count() as u64;
        Ok(())
    })?;
    if pruned.0 + kept != head.0 {
        return Err(Error::damaged(format!("the history of user {owner} has a gap")));
    }
    Ok(())
}

fn count<K: Key, V: Value>(view: &View<'_>, table: &Table<K, V>, prefix: &impl Key) -> Result<u64> {
    let mut rows = 0;
    each_row(view, table, prefix, ROWS_A_SCAN, |_, _| {
        rows += 1;
        Ok(())
    })?;
    Ok(rows)
}
