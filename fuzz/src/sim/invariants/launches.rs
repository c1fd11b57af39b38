//! What must be true whenever the core acts on the outside world.

use quittance_engine::{AttemptId, CommandState, Launch, decide::Effect};

use super::{AUTHORITY, CANCEL, DURABLE_FIRST, NEVER_RESENT, ONE_EXECUTION, SCHEDULING};
use crate::sim::{
    Checked, Simulation, Violation, ensure,
    errand::Gate,
    ledger::{Entry, Number},
    world::{End, Phase},
};

impl Simulation<'_> {
    /// The attempt must be on the disk before its runner hears of it.
    pub(in crate::sim) fn check_is_durable(&self, attempt: AttemptId) -> Checked<Number> {
        let is_out = |number: &Number| is_running(&self.ledger.commands[*number]);
        let detail = || "an attempt was handed to its runner, and the disk does not show it".into();
        self.ledger
            .number_of(attempt.command)
            .filter(is_out)
            .ok_or_else(|| Violation { invariant: DURABLE_FIRST, detail: detail() })
    }

    pub(in crate::sim) fn check_launch(&self, number: Number, attempt: AttemptId, launch: &Launch) -> Checked {
        let entry = &self.ledger.commands[number];
        ensure!(launch.payload.input == entry.request.input, ONE_EXECUTION, "c{number} was launched with other input");
        ensure!(!self.world.jobs.contains_key(&attempt), ONE_EXECUTION, "an attempt of c{number} was launched twice");
        ensure!(!entry.held, NEVER_RESENT, "c{number} may have run since the backup, and was launched unreleased");
        ensure!(!entry.cancel_acknowledged, CANCEL, "c{number} was launched after its cancel was acknowledged");
        let gate = entry.errand.as_ref().and_then(|errand| errand.stored).map_or(Gate::Open, |(_, gate)| gate);
        ensure!(gate == Gate::Open, AUTHORITY, "c{number} was launched while its errand's gate was {gate:?}");
        self.check_earlier_attempts(number)?;
        self.check_turn(number, attempt)
    }

    /// Evidence may go only once the attempt is over on the disk.
    pub(in crate::sim) fn check_release(&self, attempt: AttemptId) -> Checked {
        let receipt = self.ledger.number_of(attempt.command).and_then(|number| self.ledger.commands[number].receipt());
        let is_current = |receipt: &quittance_engine::Receipt| {
            receipt.state.has_open_attempt()
                && receipt.native.as_ref().is_some_and(|native| native.generation == attempt.generation)
        };
        ensure!(
            receipt.is_some_and(|receipt| !is_current(receipt)),
            DURABLE_FIRST,
            "the evidence of an open attempt was released"
        );
        Ok(())
    }

    fn check_earlier_attempts(&self, number: Number) -> Checked {
        let request = &self.ledger.commands[number].request;
        let mut made = 1;
        for (attempt, job) in self.world.jobs.iter().filter(|(_, job)| job.command == number) {
            let may_follow = match job.phase {
                Phase::Fenced => continue,
                Phase::Ended(End::Failed) if request.retry.is_some() => true,
                _ => request.idempotent && !job.is_live(),
            };
            let (generation, phase) = (attempt.generation, job.phase);
            ensure!(
                may_follow,
                NEVER_RESENT,
                "c{number} was launched again, though attempt {generation} is really {phase:?}"
            );
            made += 1;
        }
        let allowed = request.retry.unwrap_or_default().max_attempts.get();
        ensure!(made <= allowed, NEVER_RESENT, "c{number} got {made} attempts, and {allowed} are allowed");
        Ok(())
    }

    fn check_turn(&self, number: Number, attempt: AttemptId) -> Checked {
        let (entry, others) = (&self.ledger.commands[number], &self.ledger.commands);
        let is_ahead = |other: &&Entry| {
            (other.owner, &other.name.task_id) == (entry.owner, &entry.name.task_id)
                && other.stored.as_ref().is_some_and(|(key, _)| *key < attempt.command)
        };
        ensure!(
            !others.iter().filter(is_ahead).any(Entry::is_unfinished),
            SCHEDULING,
            "c{number} overtook a command of its task"
        );
        let is_time = entry.request.not_before.is_none_or(|not_before| not_before <= self.clock.latest);
        ensure!(is_time, SCHEDULING, "c{number} was launched before its notBefore");
        let running = others.iter().filter(|other| is_running(other));
        let has_slot = running.clone().count() <= self.host.catalog.settings.max_running
            && Some(running.filter(|other| other.style == entry.style).count()) <= entry.style.profile().max_running;
        ensure!(has_slot, SCHEDULING, "c{number} was launched with no slot free");
        Ok(())
    }
}

/// A host that is stopping could not see new work through.
pub(in crate::sim) fn check_last_effects(effects: &[Effect]) -> Checked {
    let launches = effects.iter().any(|effect| matches!(effect, Effect::Run(..)));
    ensure!(!launches, SCHEDULING, "a command was launched by a host that had been told to stop");
    Ok(())
}

fn is_running(entry: &Entry) -> bool {
    entry.receipt().is_some_and(|receipt| matches!(receipt.state, CommandState::Dispatching | CommandState::Started))
}
