//! Which occasions an arrangement offers a run: its slots, those that it missed, and those that are asked for.

use quittance_engine::{
    ErrorCode, Refusal, Timestamp,
    machines::{Moment, SmolStr},
};

use super::{ArrangementMachine, Effect, HISTORY_RUNS, Occasion, Outcome, Plan, Upcoming, event::Admission};
use crate::arrangement::{
    protocol::{CatchUp, Overlap, Trigger},
    timetable::Timetable,
};

/// A timer that is later than this did not find a server at work.
const ON_TIME_MS: u64 = 2_000;
/// A run that is only this late is never dropped, so that restarting a server costs none.
const GRACE_MS: u64 = 60_000;

impl ArrangementMachine {
    /// Claims one slot. If more are to be caught up, the timer is due again at once.
    pub(super) fn claim(&mut self, moment: Moment) -> Outcome {
        let is_due = |next: &Upcoming| self.is_enabled && !self.is_full() && next.wake_at <= moment.now;
        let Some(due) = self.next.filter(is_due) else { return Ok(None) };
        let plan = self.plan()?;
        let timetable = plan.timing.timetable(self.anchor)?;
        let occasion = plan.occasion(&timetable, due, moment.now);
        self.cursor = occasion.at;
        self.next = plan.upcoming(&timetable, self.cursor, moment.random);
        // Whoever cancels a one-time job with the version that they saw must learn that they came too late.
        self.version += u64::from(self.next.is_none());
        Ok(Some(vec![Effect::Offer(occasion)]))
    }

    pub(super) fn aim_past_cursor(&mut self, moment: Moment) -> Result<(), Refusal> {
        let plan = self.plan()?;
        self.next = plan.upcoming(&plan.timing.timetable(self.anchor)?, self.cursor, moment.random);
        Ok(())
    }

    pub(super) fn run_now(
        &self,
        request_id: &SmolStr,
        overlap: Option<Overlap>,
        is_trusted: bool,
        moment: Moment,
    ) -> Outcome {
        let plan = self.plan()?;
        let occasion = Occasion {
            at: moment.now,
            trigger: Trigger::Manual,
            request_id: Some(request_id.clone()),
            missed_since: None,
            admission: Admission::Under(overlap.unwrap_or(plan.overlap)),
        };
        Ok(Some(vec![Effect::CheckGrant { plan, is_trusted }, Effect::Offer(occasion)]))
    }

    pub(super) fn backfill(&self, from: Timestamp, to: Timestamp, is_trusted: bool, moment: Moment) -> Outcome {
        let (plan, end) = (self.plan()?, to.min(moment.now));
        let timetable = plan.timing.timetable(self.anchor)?;
        let slots: Vec<_> = timetable.slots_from(from).take_while(|slot| *slot <= end).take(HISTORY_RUNS + 1).collect();
        if let Some(beyond) = slots.get(HISTORY_RUNS) {
            let message = format!("the range has more than {HISTORY_RUNS} slots; backfill those before {beyond} first");
            return Err(ErrorCode::TooLarge.because(message));
        }
        let admission = Admission::Under(plan.overlap_for_each());
        let offer = |at| {
            Effect::Offer(Occasion { at, trigger: Trigger::Backfill, request_id: None, missed_since: None, admission })
        };
        let check = Effect::CheckGrant { plan, is_trusted };
        Ok(Some([check].into_iter().chain(slots.into_iter().map(offer)).collect()))
    }
}

impl Plan {
    /// The slot to deal with now, when `due` is the first that has not been.
    fn occasion(&self, timetable: &Timetable, due: Upcoming, now: Timestamp) -> Occasion {
        let window_ms = match self.catch_up {
            CatchUp::None => GRACE_MS,
            CatchUp::One | CatchUp::All => self.catch_up_window_ms.map_or(u64::MAX, |window| window.get()),
        };
        let oldest = Timestamp::from_unix_ms(now.unix_ms().saturating_sub(window_ms.max(ON_TIME_MS)));
        let in_order = match self.catch_up {
            CatchUp::All if due.wake_at >= oldest => Some(due.slot),
            CatchUp::All => timetable.slots_from(oldest.max(due.slot)).next().filter(|slot| *slot <= now),
            CatchUp::None | CatchUp::One => None,
        };
        let at = in_order.unwrap_or_else(|| timetable.last_until(due.slot, now));
        let wanted_at = at.max(due.wake_at);
        let is_late = at > due.slot || wanted_at.plus_ms(ON_TIME_MS) < now;
        let admission = match self.overlap {
            _ if wanted_at < oldest => Admission::TooLate,
            _ if is_late && self.catch_up == CatchUp::All => Admission::Under(self.overlap_for_each()),
            // After a reboot or a sleep, the earlier run may have ended long ago with its evidence still on the way.
            Overlap::Skip if is_late => Admission::Under(Overlap::QueueOne),
            overlap => Admission::Under(overlap),
        };
        let trigger = if is_late { Trigger::CatchUp } else { Trigger::Schedule };
        Occasion { at, trigger, request_id: None, missed_since: (at > due.slot).then_some(due.slot), admission }
    }

    /// Runs that are made together would otherwise skip or cancel one another.
    fn overlap_for_each(&self) -> Overlap {
        if self.overlap == Overlap::Allow { Overlap::Allow } else { Overlap::QueueAll }
    }

    fn upcoming(&self, timetable: &Timetable, after: Timestamp, random: u64) -> Option<Upcoming> {
        let slot = timetable.next_after(after)?;
        let delay_ms = self.jitter_ms.map_or(0, |jitter| {
            let gap_ms = timetable.next_after(slot).map_or(u64::MAX, |later| later.unix_ms() - slot.unix_ms());
            random % (jitter.get().min(gap_ms / 10 * 9) + 1)
        });
        Some(Upcoming { slot, wake_at: slot.plus_ms(delay_ms) })
    }
}
