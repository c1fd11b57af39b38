//! Erases a deleted task's commands a few in each batch, so that a long task never holds up the writer.

use std::{collections::VecDeque, ops::Bound};

use quittance_machines::{
    Machine,
    command::{Command, Event},
};
use quittance_store::{Order, Scan, View};

use super::Txn;
use crate::{
    CommandKey, OwnerId, Result, Seq,
    board::TaskKey,
    tables::{DECLARED_INDEXES, ERASURES, index_prefix},
};

const COMMANDS_A_BATCH: usize = 64;

const BYTES_A_BATCH: usize = 16 << 20;

pub(super) struct Erasures {
    /// Each task, and the last of its commands that was erased.
    pending: VecDeque<(TaskKey, Seq)>,
}

impl Erasures {
    pub fn load(view: &View<'_>) -> Result<Self> {
        let scan = Scan { prefix: &(), from: Bound::Unbounded, order: Order::Ascending, limit: usize::MAX };
        let tasks = view.scan(&ERASURES, scan)?.into_iter();
        Ok(Self { pending: tasks.map(|((owner, task), ())| ((OwnerId(owner), Seq(task)), Seq(0))).collect() })
    }

    pub fn is_pending(&self) -> bool {
        !self.pending.is_empty()
    }

    pub fn begin(&mut self, txn: &mut Txn<'_>, (owner, task): TaskKey) {
        txn.rows.put_new(&ERASURES, &(owner.0, task.0), ());
        self.pending.push_back(((owner, task), Seq(0)));
    }

    /// A refusal leaves the task's row in the store, so that the next start takes it up again.
    pub fn advance(&mut self, txn: &mut Txn<'_>) -> Result<()> {
        let Some(((owner, task), last)) = self.pending.pop_front() else { return Ok(()) };
        let prefix = index_prefix(txn.store.secret(), Command::KIND, owner, &Command::in_task(task));
        let from = Bound::Excluded(&(prefix.clone(), last.0));
        let scan = Scan { prefix: &prefix, from, order: Order::Ascending, limit: COMMANDS_A_BATCH };
        let (mut newest, mut bytes) = (None, 0);
        let joined = txn.rows.before()?.scan(&DECLARED_INDEXES, scan)?.into_iter().map(|((_, seq), ())| seq);
        for seq in (last < task).then_some(task.0).into_iter().chain(joined) {
            let key = CommandKey { owner, seq: Seq(seq) };
            bytes += txn.command(key)?.machine.result.as_ref().map_or(0, |result| result.as_str().len());
            txn.step_command(key, &Event::Erase)?;
            txn.drop_turn(key)?;
            newest = Some(key.seq);
            if bytes > BYTES_A_BATCH {
                break;
            }
        }
        // The scan misses commands accepted in this very batch, so it is done only once a later batch finds none.
        let was_stored = txn.rows.before()?.get(&ERASURES, &(owner.0, task.0))?.is_some();
        match newest {
            None if was_stored => txn.rows.delete(&ERASURES, &(owner.0, task.0)),
            newest => self.pending.push_back(((owner, task), newest.unwrap_or(last))),
        }
        Ok(())
    }
}
