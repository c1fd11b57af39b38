//! What must be true whenever the core acts on the outside world.

use quittance_engine::{
    AttemptId, CommandState, Json, Launch, WaitingOn,
    decide::{Effect, PollId},
};

use super::{
    AUTHORITY, CALLER, CANCEL, DURABLE_FIRST, FENCED, NEVER_RESENT, NO_IDLE_SLOT, ONE_EXECUTION, RESTORED, SCHEDULING,
};
use crate::sim::{
    Checked, Simulation, Violation, ensure,
    errand::Gate,
    ledger::{Entry, Number},
    machines::Origin,
    workers::owner_of,
    world::{End, Phase, Style},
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
        // Stand-ins write their own prompts, and their model checks the events in those.
        let is_briefed = entry.origin == Some(Origin::StandIn) && entry.answers.is_none();
        ensure!(
            (is_briefed || launch.payload.input == entry.request.input.clone().unwrap_or_else(Json::null))
                && launch.payload.answer == entry.request.answer,
            ONE_EXECUTION,
            "c{number} was launched with other input"
        );
        ensure!(!self.world.jobs.contains_key(&attempt), ONE_EXECUTION, "an attempt of c{number} was launched twice");
        ensure!(!entry.held, NEVER_RESENT, "c{number} may have run since the backup, and was launched unreleased");
        ensure!(!entry.cancel_acknowledged, CANCEL, "c{number} was launched after its cancel was acknowledged");
        let gate = entry.errand.as_ref().and_then(|errand| errand.stored).map_or(Gate::Open, |(_, gate)| gate);
        ensure!(gate == Gate::Open, AUTHORITY, "c{number} was launched while its errand's gate was {gate:?}");
        entry.origin.into_iter().try_for_each(|origin| self.check_origin_allows_launch(number, origin))?;
        self.check_is_not_paused(number)?;
        self.check_overtakes_no_question(number)?;
        self.check_earlier_attempts(number)?;
        self.check_turn(number, attempt)
    }

    pub(in crate::sim) fn check_delivery(&self, poll: PollId, attempt: AttemptId) -> Checked {
        ensure!(
            owner_of(poll).is_none_or(|owner| owner == attempt.command.owner),
            CALLER,
            "a worker got another user's command"
        );
        Ok(())
    }

    /// A worker is about to act on an accepted `started`.
    pub(in crate::sim) fn check_worker_may_start(&self, attempt: AttemptId, is_told_to_stop: bool) -> Checked {
        let Some(number) = self.ledger.number_of(attempt.command) else { return Ok(()) };
        let entry = &self.ledger.commands[number];
        // Later inputs of its batch cannot have ended an attempt that has not begun.
        let is_current = entry.receipt().is_some_and(|receipt| {
            receipt.state == CommandState::Started
                && receipt.native.as_ref().is_some_and(|native| native.generation == attempt.generation)
        });
        ensure!(
            is_current,
            FENCED,
            "a worker may start attempt {} of c{number}, which the disk does not show as started",
            attempt.generation
        );
        ensure!(
            is_told_to_stop || !entry.cancel_acknowledged,
            CANCEL,
            "the worker of c{number} was not told of its cancel"
        );
        Ok(())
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

    /// Passes are not in the ledger, so a slot that one of them took shows as idle.
    pub(in crate::sim) fn check_no_slot_is_idle(&self) -> Checked {
        let running = self.ledger.commands.iter().filter(|entry| is_running(entry));
        if running.clone().count() >= self.host.catalog.settings.max_running {
            return Ok(());
        }
        for (number, entry) in self.ledger.commands.iter().enumerate() {
            let is_step = matches!(entry.origin, Some(Origin::Step(_)));
            let Some((key, _)) = entry.stored.as_ref().filter(|_| is_step && entry.waits_for_capacity()) else {
                continue;
            };
            let is_full = Some(running.clone().filter(|other| other.style == entry.style).count())
                >= entry.style.profile().max_running;
            // A batch that stores nothing can still change what a command waits on.
            let waits = !is_full && self.host.reader.receipt(*key)?.waiting_on == Some(WaitingOn::Capacity);
            ensure!(!waits, NO_IDLE_SLOT, "c{number} waits for a slot, and fewer steps run than may");
        }
        Ok(())
    }

    fn check_origin_allows_launch(&self, number: Number, origin: Origin) -> Checked {
        ensure!(
            !self.machines.is_held(origin),
            RESTORED,
            "c{number} was launched, and nothing of its machine is released"
        );
        let is_stopping =
            matches!(origin, Origin::Step(workflow) if self.machines.workflows[workflow].past.is_stopping);
        ensure!(!is_stopping, CANCEL, "c{number} was launched after its workflow was cancelled");
        if let Origin::Run(arrangement) = origin { self.check_run_may_launch(arrangement, number) } else { Ok(()) }
    }

    fn check_earlier_attempts(&self, number: Number) -> Checked {
        let request = &self.ledger.commands[number].request;
        let mut made = 1;
        for (attempt, job) in self.world.jobs.iter().filter(|(_, job)| job.command == number) {
            let may_follow = match job.phase {
                Phase::Fenced => continue,
                // It cannot begin without an acknowledgement, which is checked when it asks.
                Phase::Handed | Phase::AwaitingPermission if job.style == Style::Worker => continue,
                Phase::Ended(End::Failed) if request.retry.is_some() => true,
                _ => request.idempotent && (!job.is_live() || job.style == Style::Worker),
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
                && (entry.answers.is_none() || other.answers.is_some())
                && other.stored.as_ref().is_some_and(|(key, _)| *key < attempt.command)
        };
        ensure!(
            !others.iter().filter(is_ahead).any(Entry::is_unfinished),
            SCHEDULING,
            "c{number} overtook a command of its task"
        );
        let is_time = entry.request.not_before.is_none_or(|not_before| not_before <= self.clock.latest);
        ensure!(is_time, SCHEDULING, "c{number} was launched before its notBefore");
        let forcing = &self.operator.forcing;
        let unforced = others.iter().enumerate().filter(|(other, _)| !forcing.contains(other));
        let running = unforced.map(|(_, other)| other).filter(|other| is_running(other));
        let has_slot = running.clone().count() <= self.host.catalog.settings.max_running
            && Some(running.filter(|other| other.style == entry.style).count()) <= entry.style.profile().max_running;
        ensure!(has_slot || forcing.contains(&number), SCHEDULING, "c{number} was launched with no slot free");
        Ok(())
    }
}

/// A host that is stopping could not see new work through.
pub(in crate::sim) fn check_last_effects(effects: &[Effect]) -> Checked {
    let launches = effects.iter().any(|effect| matches!(effect, Effect::Run(..) | Effect::Deliver(..)));
    ensure!(!launches, SCHEDULING, "a command was launched by a host that had been told to stop");
    Ok(())
}

fn is_running(entry: &Entry) -> bool {
    entry.receipt().is_some_and(|receipt| matches!(receipt.state, CommandState::Dispatching | CommandState::Started))
}
