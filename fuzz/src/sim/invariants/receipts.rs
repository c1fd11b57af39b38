//! What the disk says of each command must agree with what it said before, and with what really happened.

use quittance_engine::{AttemptId, CommandKey, CommandState, ErrorCode, Receipt, Timestamp};

use super::{
    A_PERSON_ANSWERS, DURABLE_FIRST, EVIDENCE, FENCED, ONE_EXECUTION, ONE_TRANSACTION, PROGRESS, REFUSAL, SCHEDULING,
};
use crate::sim::{
    Checked, Simulation, ensure,
    errand::{Errand, Gate},
    ledger::Number,
    world::{End, Phase, Style, result_of},
};

impl Simulation<'_> {
    pub(in crate::sim) fn compare_with_disk(&mut self) -> Checked {
        let commits = self.host.store.commits();
        let before = std::mem::replace(&mut self.ledger.compared_at, commits);
        ensure!(commits >= before, DURABLE_FIRST, "the store went from {before} commits back to {commits}");
        if commits > before {
            self.tally.commits += 1;
            if !self.machines.is_empty() {
                self.follow_feeds()?;
                self.note_requests()?;
            }
            self.compare_commands(commits)?;
            self.compare_machines()?;
        }
        self.machines.end_batch();
        Ok(())
    }

    /// Reads every command that can have changed, and one that cannot.
    fn compare_commands(&mut self, commits: u64) -> Checked {
        let count = self.ledger.commands.len();
        for number in 0..count {
            let entry = &mut self.ledger.commands[number];
            if std::mem::take(&mut entry.may_have_appeared) || entry.is_open() || commits as usize % count == number {
                self.compare(number)?;
            }
        }
        Ok(())
    }

    pub(super) fn compare(&mut self, number: Number) -> Checked {
        let now = self.read_command(number)?;
        self.compare_errand(number, now.as_ref().map(|(_, receipt)| receipt))?;
        self.compare_question(number, now.as_ref().map(|(_, receipt)| receipt))?;
        let before = self.ledger.commands[number].stored.take();
        let Some((key, receipt)) = &now else {
            ensure!(before.is_none(), DURABLE_FIRST, "c{number} was stored, and is gone");
            return Ok(());
        };
        self.check_answer_is_alone(number)?;
        let before = before.map(|(_, receipt)| receipt);
        if before.as_ref().is_none_or(|before| before.state != receipt.state) {
            self.narrator.say(format_args!("  c{number} is stored as {}", receipt.state));
        }
        let is_explained = (receipt.state == CommandState::Queued) == receipt.waiting_on.is_some()
            && (receipt.state == CommandState::RecoveryRequired) == receipt.evidence.is_some();
        ensure!(is_explained, PROGRESS, "c{number} is {}, and does not say why", receipt.state);
        if let Some(before) = &before {
            let identity = |receipt: &Receipt| (receipt.accepted_at, receipt.command_fingerprint);
            ensure!(identity(before) == identity(receipt), ONE_EXECUTION, "c{number} has another receipt now");
        }
        match before.filter(|before| before.state.is_finished()) {
            Some(before) => {
                let is_same = before.state == receipt.state && (before.result == receipt.result || receipt.erased);
                ensure!(is_same, FENCED, "c{number} was {}, and has changed to {}", before.state, receipt.state);
            }
            None if receipt.state.is_finished() => self.check_outcome(number, *key, receipt)?,
            None => {}
        }
        self.ledger.commands[number].stored = now;
        Ok(())
    }

    /// A restore takes the store back in time. The ledger follows, and notes what may have run in between.
    pub(in crate::sim) fn rewind_ledger(&mut self) -> Checked {
        let restored_at = Timestamp::from_unix_ms(self.host.store.restored_at_ms().unwrap_or(0));
        for number in 0..self.ledger.commands.len() {
            let entry = &mut self.ledger.commands[number];
            (entry.stored, entry.cancel_acknowledged, entry.abandon_asked) = (None, false, false);
            entry.errand.iter_mut().for_each(|errand| errand.stored = None);
            let stored = self.read_command(number)?;
            self.compare_errand(number, stored.as_ref().map(|(_, receipt)| receipt))?;
            self.compare_question(number, stored.as_ref().map(|(_, receipt)| receipt))?;
            let entry = &mut self.ledger.commands[number];
            entry.stored = stored;
            let is_due = entry.errand.as_ref().is_some_and(|errand| errand.due <= restored_at);
            entry.held = entry.is_unfinished() || entry.stored.is_none() && entry.is_open() && is_due;
        }
        self.ledger.compared_at = self.host.store.commits();
        self.restart_feeds()
    }

    fn read_command(&self, number: Number) -> Checked<Option<(CommandKey, Receipt)>> {
        let (entry, reader) = (&self.ledger.commands[number], &self.host.reader);
        let key = match entry.stored.as_ref().map_or_else(|| reader.find(entry.owner, &entry.name), |(key, _)| Ok(*key))
        {
            Err(error) if error.code == ErrorCode::NotFound => return Ok(None),
            key => key?,
        };
        Ok(Some((key, reader.receipt(key)?)))
    }

    fn compare_errand(&mut self, number: Number, receipt: Option<&Receipt>) -> Checked {
        let (entry, reader) = (&mut self.ledger.commands[number], &self.host.reader);
        let Some(known) = &mut entry.errand else { return Ok(()) };
        let seq = match known.stored {
            Some((seq, _)) => Some(seq),
            None => reader.machines_by::<Errand>(entry.owner, &Errand::numbered(number as u64), None)?.items.pop(),
        };
        let errand = seq.map(|seq| reader.machine_state::<Errand>(entry.owner, seq)).transpose()?;
        let (seen, state) = (errand.as_ref().and_then(|errand| errand.seen), receipt.map(|receipt| receipt.state));
        let has_left_a_trace = known.is_botched && (seq.is_some() || state.is_some());
        ensure!(!has_left_a_trace, REFUSAL, "the errand for c{number} was refused, and some of it is stored");
        let is_early = !known.is_botched && state.is_some() && known.due > self.clock.latest;
        ensure!(!is_early, SCHEDULING, "the timer of the errand for c{number} fired early");
        ensure!(seen == state, ONE_TRANSACTION, "c{number} is {state:?}, but its errand last saw {seen:?}");
        known.stored = seq.zip(errand.map(|errand| errand.gate));
        Ok(())
    }

    /// A command that has just finished must have finished as the world says.
    fn check_outcome(&self, number: Number, command: CommandKey, receipt: &Receipt) -> Checked {
        let (entry, state) = (&self.ledger.commands[number], receipt.state);
        let mut jobs = self.world.jobs.iter().filter(|(_, job)| job.command == number);
        let incarnation = self.host.store.incarnation();
        let attempt =
            receipt.native.as_ref().map(|native| AttemptId { incarnation, command, generation: native.generation });
        let phase = attempt.and_then(|attempt| self.world.jobs.get(&attempt)).map(|job| job.phase);
        match state {
            _ if entry.style == Style::Question => {
                let answer = entry.request.answer.as_ref().map(|answer| &answer.value);
                ensure!(receipt.result.as_ref() == answer, A_PERSON_ANSWERS, "c{number} has a result that nobody gave");
            }
            CommandState::Abandoned => {
                ensure!(entry.abandon_asked, FENCED, "c{number} was abandoned without a valid request of its owner");
            }
            CommandState::Cancelled => {
                let is_revoked =
                    entry.errand.as_ref().is_some_and(|errand| matches!(errand.stored, Some((_, Gate::Revoked))));
                ensure!(
                    self.may_be_cancelled(number) || is_revoked,
                    EVIDENCE,
                    "c{number} is cancelled, which nobody asked for"
                );
                let is_undone =
                    !matches!(phase, Some(Phase::Ended(End::Succeeded) | Phase::Vanished)) || entry.request.idempotent;
                let is_stopped =
                    !jobs.any(|(_, job)| job.is_live() && !(job.style == Style::Worker && entry.request.idempotent));
                ensure!(
                    is_undone && is_stopped,
                    EVIDENCE,
                    "c{number} is cancelled, but its attempt is really {phase:?}"
                );
            }
            CommandState::AwaitingUser => {
                ensure!(
                    phase == Some(Phase::Ended(End::Asked)),
                    EVIDENCE,
                    "c{number} is {state}, but its attempt is really {phase:?}"
                );
            }
            _ => {
                let is_true = matches!(phase, Some(Phase::Ended(end)) if (end == End::Succeeded) == (state == CommandState::Settled));
                ensure!(is_true, EVIDENCE, "c{number} is {state}, but its attempt is really {phase:?}");
                let is_own = receipt.erased || receipt.result == attempt.map(result_of);
                ensure!(is_own, FENCED, "c{number} is {state} with the result of another attempt");
            }
        }
        Ok(())
    }
}
