//! Fires stored timers. Memory holds only a cursor, so a waiting machine costs none.

use std::{ops::Bound, time::Duration};

use quittance_store::{Order, Scan};

use super::{Now, Txn};
use crate::{
    OwnerId, Result, Seq, Timestamp,
    tables::{TIMERS, TimerKey},
};

const TIMERS_A_BATCH: usize = 1024;

/// The wall clock can jump, as when a laptop wakes, and the monotonic clock does not notice.
const WALL_CLOCK_CHECK: Duration = Duration::from_secs(1);

pub(super) struct Timers {
    /// No unfired timer is before this, so scans begin here and skip the tombstones of fired ones.
    earliest: Option<TimerKey>,
}

impl Default for Timers {
    fn default() -> Self {
        Self { earliest: Some(TimerKey::default()) }
    }
}

impl Timers {
    pub fn take_due(&mut self, txn: &mut Txn<'_>) -> Result<Vec<TimerKey>> {
        let now = txn.now.unix_ms();
        let is_due = |timer: &TimerKey| timer.0 <= now;
        let mut due = Vec::new();
        // Reading a few at a time keeps one due timer from paying for a thousand that are not.
        while let Some(from) = self.earliest.take_if(|earliest| is_due(earliest) && due.len() < TIMERS_A_BATCH) {
            let limit = 2 * due.len() + 2;
            let scan = Scan { prefix: &(), from: Bound::Included(&from), order: Order::Ascending, limit };
            for (index, (timer, ())) in txn.rows.before()?.scan(&TIMERS, scan)?.into_iter().enumerate() {
                if !is_due(&timer) || index + 1 == limit {
                    self.earliest = Some(timer);
                    break;
                }
                due.push(timer);
            }
        }
        Ok(due)
    }

    /// Moves the cursor on to a timer that still exists, so that a cleared one does not keep waking the writer.
    pub fn skip_cleared(&mut self, txn: &mut Txn<'_>) -> Result<()> {
        if let Some(from) = self.earliest.take() {
            let scan = Scan { prefix: &(), from: Bound::Included(&from), order: Order::Ascending, limit: 1 };
            self.earliest = txn.rows.before()?.scan(&TIMERS, scan)?.pop().map(|(timer, ())| timer);
        }
        Ok(())
    }

    /// Takes in the earliest timer that a batch set.
    pub fn note(&mut self, timer: Option<TimerKey>) {
        self.earliest = self.earliest.take().into_iter().chain(timer).min();
    }

    pub fn deadline(&self, now: Now) -> Option<Duration> {
        let (at, _) = self.earliest.as_ref()?;
        Some(now.monotonic + now.wall.until(Timestamp::from_unix_ms(*at)).min(WALL_CLOCK_CHECK))
    }
}

impl Txn<'_> {
    /// A timer that is refused stays in the store, and is tried again at the next start.
    pub(super) fn fire_timer(&mut self, timer: &TimerKey) -> Result<()> {
        // An earlier timer of this batch may have moved this one.
        if self.rows.get(&TIMERS, timer)?.is_none() {
            return Ok(());
        }
        let (at, (kind, owner, seq)) = timer;
        self.is_replaying_the_past = self.may_have_happened(Some(Timestamp::from_unix_ms(*at)));
        self.catalog.kind(kind)?.fire_timer(self, OwnerId(*owner), Seq(*seq))
    }

    /// Whether the store that this one is a backup of may have done what fell due then, or with the current timer.
    pub fn may_have_happened(&self, due_at: Option<Timestamp>) -> bool {
        let is_before_restore = |at: Timestamp| self.store.restored_at_ms().is_some_and(|ms| at.unix_ms() <= ms);
        due_at.map_or(self.is_replaying_the_past, is_before_restore)
    }
}
