//! Workers. They outlive the host, follow the protocol, and may fall silent at any point of it.

use quittance_engine::{
    AttemptId, Binding, Caller, ErrorCode, Evidence, Result, RuntimeName,
    decide::{Input, PollId, PollOffer, Reply, WorkerReport},
};

use super::{
    Checked, Simulation,
    callers::Message,
    ledger::OWNERS,
    world::{End, Phase, Style},
};

/// The one owner that a poll is for, if it is not for all.
pub(super) fn owner_of(poll: PollId) -> Option<quittance_engine::OwnerId> {
    OWNERS.get((poll.0 % 4) as usize).copied()
}

pub(super) fn poll_input(id: PollId, runtime: RuntimeName) -> Input {
    let poll = PollOffer { id, runtime, max: 2, owners: owner_of(id).map(|owner| vec![owner]) };
    Input::Poll { caller: Caller::Device, poll }
}

pub(super) fn report_input(attempt: AttemptId, evidence: &Evidence) -> Input {
    let outcome = if let Evidence::Ended(outcome) = evidence { Some(outcome.clone()) } else { None };
    Input::WorkerReport {
        caller: Caller::Device,
        report: Box::new(WorkerReport { attempt, outcome, items: Vec::new() }),
    }
}

impl Simulation<'_> {
    pub(super) fn poll(&mut self, runtime: RuntimeName) {
        self.world.polls += 1;
        self.inbox.push(Message::Poll(PollId(self.world.polls), runtime));
    }

    pub(super) fn is_workers(&self, attempt: AttemptId) -> bool {
        self.world.jobs.get(&attempt).is_some_and(|job| job.style == Style::Worker)
    }

    /// Whatever it has not had an answer to, a worker sends again.
    pub(super) fn move_worker(&mut self, attempt: AttemptId, twist: u8) {
        let Some(job) = self.world.jobs.get_mut(&attempt) else { return };
        let before = job.phase;
        match before {
            Phase::Handed | Phase::AwaitingPermission => {
                job.phase = if twist % 16 == 15 { Phase::Fenced } else { Phase::AwaitingPermission };
            }
            Phase::Running if twist >= 208 => {}
            _ => job.advance(twist),
        }
        let (command, phase) = (job.command, job.phase);
        if phase != before {
            self.tally.executions += u64::from(phase == Phase::Running);
            self.narrator.say(format_args!("  c{command} attempt {} is really {phase:?}", attempt.generation));
        }
        let evidence = match phase {
            Phase::Ended(_) => job.examine(attempt),
            Phase::Fenced | Phase::Vanished => return job.leave(),
            _ => Evidence::Running(Binding::default()),
        };
        self.report(attempt, evidence);
    }

    pub(super) fn answer_worker(&mut self, attempt: AttemptId, evidence: &Evidence, reply: &Result<Reply>) -> Checked {
        let (accepted, cancel) = match reply {
            Ok(Reply::Worker(answer)) => (answer.accepted, answer.cancel),
            Err(error) => (false, error.code == ErrorCode::StaleAttempt),
            Ok(_) => return Ok(()),
        };
        let Some(phase) = self.world.jobs.get(&attempt).map(|job| job.phase) else { return Ok(()) };
        if accepted && phase == Phase::AwaitingPermission {
            self.check_worker_may_start(attempt, cancel)?;
        }
        let Some(job) = self.world.jobs.get_mut(&attempt) else { return Ok(()) };
        job.stop_asked |= cancel;
        match (phase, accepted, cancel) {
            (Phase::AwaitingPermission, true, false) => job.phase = Phase::AboutToBegin,
            (Phase::AwaitingPermission, true, true) => job.phase = Phase::Ended(End::Stopped),
            (Phase::AwaitingPermission, false, _) => job.phase = Phase::Fenced,
            (Phase::Ended(_), ..) if matches!(evidence, Evidence::Ended(_)) => job.leave(),
            _ => {}
        }
        Ok(())
    }
}
