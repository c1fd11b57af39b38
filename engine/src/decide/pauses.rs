//! Stored pauses. A task's is an [edit](super::TaskEdit) of it.

use std::{collections::BTreeSet, ops::Bound};

use quittance_store::{Order, Scan, View};

use super::{Txn, scheduler::Scheduler};
use crate::{
    OwnerId, Result, RuntimeName, Seq,
    limits::{PAGE_ITEMS, check_size},
    tables::{PAUSED_RUNNERS, PAUSED_TASKS, paused_runners},
};

pub(super) fn load(view: &View<'_>, scheduler: &mut Scheduler) -> Result<()> {
    scheduler.lanes.pause(paused_runners(view)?);
    let all = Scan { prefix: &(), from: Bound::Unbounded, order: Order::Ascending, limit: usize::MAX };
    for ((owner, task), _) in view.scan(&PAUSED_TASKS, all)? {
        scheduler.pause_task((OwnerId(owner), Seq(task)), true);
    }
    Ok(())
}

impl Txn<'_> {
    pub(super) fn pause_runner(&mut self, runtime: RuntimeName, pause: bool, scheduler: &mut Scheduler) -> Result<()> {
        let mut paused = self.rows.get(&PAUSED_RUNNERS, &0)?.map_or_else(BTreeSet::new, |paused| (*paused).clone());
        // A runner that this host no longer has can still be resumed.
        if !paused.remove(&runtime) {
            self.catalog.check_runtime(&runtime)?;
        }
        paused.extend(pause.then_some(runtime));
        check_size("the list of pauses", paused.len(), PAGE_ITEMS, "runners")?;
        self.rows.put(&PAUSED_RUNNERS, &0, paused.clone());
        scheduler.lanes.pause(paused);
        Ok(())
    }
}
