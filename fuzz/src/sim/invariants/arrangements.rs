//! No slot runs twice and none is left behind, whatever the clock does.

use quittance_engine::{CommandState, ErrorCode, Result, decide::Reply, read::Change};
use quittance_workflows::arrangement::{
    HISTORY_RUNS,
    protocol::{Overlap, Trigger},
    view::View,
};

use super::{AUTHORITY, ONE_TRANSACTION, PROGRESS, TIMERS};
use crate::sim::{
    Checked, Simulation,
    arrangements::{Request, Run, Sort},
    ensure,
    ledger::Number,
    machines::subject,
};

const SLOT_ONCE: &str = "a slot runs once";
const NEVER_QUEUED: &str = "a stand-in's run waits behind no other work";
const NO_OVERLAP: &str = "runs overlap only where that is allowed";

impl Simulation<'_> {
    pub(in crate::sim) fn check_claim(&mut self, number: usize, run: &Run) -> Checked {
        ensure!(run.slot <= self.clock.latest, TIMERS, "{} was made before its time", run.id);
        if matches!(run.trigger, Trigger::Schedule | Trigger::CatchUp) {
            let past = &mut self.machines.arrangements[number].past;
            ensure!(
                past.exists() && past.state != "paused",
                AUTHORITY,
                "{} comes from one that is {}",
                run.id,
                past.state
            );
            let before = past.claimed.replace(run.slot);
            ensure!(before < Some(run.slot), SLOT_ONCE, "{} was claimed after {before:?}", run.id);
        }
        Ok(())
    }

    pub(in crate::sim) fn check_overlaps_nothing(&self, number: usize, run_id: &str) -> Checked {
        let arrangement = &self.machines.arrangements[number];
        for other in arrangement.past.runs.iter().filter(|other| other.id != run_id && other.is_at_work()) {
            ensure!(
                arrangement.overlap == Overlap::Allow,
                NO_OVERLAP,
                "{run_id} began while {} was {}",
                other.id,
                other.state
            );
        }
        Ok(())
    }

    pub(in crate::sim) fn check_does_not_queue(&self, number: usize, run_id: &str, accepted: &Change) -> Checked {
        let arrangement = &self.machines.arrangements[number];
        let in_task =
            |command: Number| self.ledger.commands[command].name.task_id.as_str() == subject(accepted, "taskId");
        let ahead = arrangement.past.runs.iter().find(|run| run.is_unfinished() && run.command.is_some_and(in_task));
        ensure!(ahead.is_none(), NEVER_QUEUED, "{run_id} joined a busy task");
        Ok(())
    }

    pub(super) fn check_run_may_launch(&self, number: usize, command: Number) -> Checked {
        let arrangement = &self.machines.arrangements[number];
        let Some(run) = arrangement.run_of(command) else { return Ok(()) };
        ensure!(!run.is_outdated, AUTHORITY, "c{command} was launched after its arrangement changed");
        ensure!(arrangement.may_act(&self.host.reader)?, AUTHORITY, "c{command} was launched with no stand-in enabled");
        let shares_slot = |other: &&Run| {
            other.id != run.id && other.slot == run.slot && ![other.trigger, run.trigger].contains(&Trigger::Manual)
        };
        for other in arrangement.past.runs.iter().filter(shares_slot) {
            let has_run =
                self.world.jobs.values().any(|job| Some(job.command) == other.command && job.may_have_begun());
            ensure!(!has_run, SLOT_ONCE, "{} was launched, though {} has run", run.id, other.id);
        }
        Ok(())
    }

    pub(in crate::sim) fn compare_arrangement(&self, number: usize) -> Checked {
        let arrangement = &self.machines.arrangements[number];
        let runs = &arrangement.past.runs;
        for (run, command) in runs.iter().filter_map(|run| Some((run, run.command?))) {
            let entry = self.ledger.last_answer(command);
            let state = entry.receipt().map(|receipt| match receipt.state {
                CommandState::AwaitingUser if !entry.is_asking => CommandState::Cancelled.name(),
                state => state.name(),
            });
            ensure!(
                state == Some(&run.state),
                ONE_TRANSACTION,
                "{} is {}, and its command {state:?}",
                run.id,
                run.state
            );
        }
        for run in runs.iter().filter(|_| arrangement.sort == Sort::CalendarEntry) {
            let agrees = match (run.state.as_str(), run.event.as_deref()) {
                ("due", event) => event == Some("pending"),
                // The work that took its event may be stopped later.
                ("settled", event) => matches!(event, Some("handled" | "cancelled")),
                (_, event) => matches!(event, None | Some("cancelled")),
            };
            ensure!(agrees, ONE_TRANSACTION, "{} is {}, and its event {:?}", run.id, run.state, run.event);
        }
        let is_waiting = |run: &&Run| run.state == "waiting";
        let has_cause = runs.iter().any(|run| run.is_unfinished() && !is_waiting(&run));
        ensure!(
            has_cause || !runs.iter().any(|run| is_waiting(&run)),
            PROGRESS,
            "a run of a{number} waits for nothing"
        );
        if arrangement.past.is_ticking() { self.check_timer_is_set(number) } else { Ok(()) }
    }

    /// A slot that is due must be about to be claimed.
    fn check_timer_is_set(&self, number: usize) -> Checked {
        let arrangement = &self.machines.arrangements[number];
        let view = View { reader: &self.host.reader, owner: arrangement.owner, now: self.clock.wall };
        let shown = view.automation(&arrangement.id)?;
        let is_full = arrangement.past.runs.iter().filter(|run| run.is_unfinished()).count() >= HISTORY_RUNS;
        let latest = shown.next_run_at.map(|slot| slot.plus_ms(shown.jitter_ms.map_or(0, Into::into)));
        let wakes_in_time = latest
            .zip(self.host.deadline)
            .is_some_and(|(latest, deadline)| deadline <= self.clock.monotonic + self.clock.wall.until(latest));
        ensure!(is_full || wakes_in_time, TIMERS, "the core will sleep through the slot of a{number} at {latest:?}");
        Ok(())
    }
}

/// An owner is refused only for a reason that their request can have.
pub(super) fn check_arrangement_reply(number: usize, request: Request, reply: &Result<Reply>) -> Checked {
    let Err(error) = reply else { return Ok(()) };
    let is_expected = match request {
        Request::Create(_) if error.message.starts_with("roleId") => error.code == ErrorCode::NotFound,
        // A one-time slot can be behind a clock that has been set back.
        Request::Create(_) => matches!(error.code, ErrorCode::Conflict | ErrorCode::BadRequest),
        Request::SetUp(_) => error.code == ErrorCode::Conflict,
        Request::Update(_) => matches!(error.code, ErrorCode::NotFound | ErrorCode::BadRequest),
        Request::RunNow(_) | Request::Backfill => matches!(error.code, ErrorCode::NotFound | ErrorCode::Overloaded),
        Request::Pause | Request::Resume | Request::Delete => error.code == ErrorCode::NotFound,
    };
    ensure!(is_expected, PROGRESS, "a{number} refused {request:?}: {error}");
    Ok(())
}
