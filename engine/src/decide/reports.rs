//! What comes with a report besides its evidence: a worker's acknowledgement, the task's thread, questions that
//! are already open, and the transcript.

use quittance_machines::{
    command::{Command, Event},
    transcript::{Observation, Turns},
};

use super::{State, Txn, WorkerReport, scheduler::Scheduler};
use crate::{
    AttemptId, Binding, Caller, CommandKey, CommandState, Error, ErrorCode, Evidence, Outcome, Result, Seq,
    tables::TURNS,
    workers::{Acknowledgement, is_worker},
};

impl State {
    pub(super) fn take_worker_report(
        &mut self,
        txn: &mut Txn<'_>,
        caller: &Caller,
        report: WorkerReport,
    ) -> Result<Acknowledgement> {
        let WorkerReport { attempt, outcome, items } = report;
        let (key, generation) = (attempt.command, attempt.generation);
        let stale = || Error::new(ErrorCode::StaleAttempt, "the attempt is over");
        let known = txn.load::<Command>(key.owner, key.seq)?.filter(|_| attempt.incarnation == txn.store.incarnation());
        let command = &known.filter(|record| is_worker(&record.machine.accepted.runtime)).ok_or_else(stale)?.machine;
        caller.check_may_work(&command.accepted.runtime, Some(&[key.owner]))?;

        let accepted = |cancel| Acknowledgement { accepted: true, cancel, ..Acknowledgement::default() };
        if !command.is_attempting(generation) {
            if is_repeat(command, attempt, outcome.as_ref()) {
                let was_given_up = command.state == CommandState::Cancelled || generation == command.last_retried;
                return Ok(accepted(outcome.is_none() && was_given_up));
            }
            if let (CommandState::Abandoned, Some(outcome)) = (command.state, outcome) {
                txn.step_command(key, &Event::Report(generation, Evidence::Ended(outcome)))?;
            }
            return Ok(stale().into());
        }
        if outcome.is_some() && command.state == CommandState::Dispatching {
            return Err(Error::new(ErrorCode::NotStarted, "report started, and have that accepted, before an end"));
        }
        if !items.is_empty() {
            let observation = Observation { items, ..Observation::default() };
            txn.change_turns(key, |turns| turns.change(Some(generation), None, |turn| turn.merge(observation)))?;
        }
        let evidence = outcome.map_or(Evidence::Running(Binding::default()), Evidence::Ended);
        let evidence = txn.prepare_report(attempt, evidence, &self.scheduler)?;
        let after = &txn.step_command(key, &Event::Report(generation, evidence))?.machine;
        if after.state == CommandState::Started {
            self.leases.renew(key);
        }
        Ok(accepted(after.stop.is_some()))
    }
}

/// Whether a report about an attempt that is over only says again what its worker has said.
fn is_repeat(command: &Command, attempt: AttemptId, outcome: Option<&Outcome>) -> bool {
    if attempt.generation == command.last_retried {
        return !matches!(outcome, Some(Outcome::Succeeded(_) | Outcome::AwaitingUser(_)));
    }
    if command.state == CommandState::Cancelled && !command.was_stopped {
        return false;
    }
    attempt.generation == command.generation
        && matches!(
            (command.state, outcome),
            (CommandState::Settled, None | Some(Outcome::Succeeded(_)))
                | (CommandState::AwaitingUser, None | Some(Outcome::AwaitingUser(_)))
                | (CommandState::Cancelled, None | Some(Outcome::Stopped(_)))
                | (
                    CommandState::Failed,
                    None | Some(Outcome::Failed(..) | Outcome::Interrupted(..) | Outcome::Stopped(_))
                )
        )
}

impl Txn<'_> {
    /// Takes in a newly named thread, and marks the questions that an earlier command has open.
    pub(super) fn prepare_report(
        &mut self,
        attempt: AttemptId,
        mut evidence: Evidence,
        scheduler: &Scheduler,
    ) -> Result<Evidence> {
        let key = attempt.command;
        if !matches!(
            evidence,
            Evidence::Running(Binding { thread_id: Some(_), .. }) | Evidence::Ended(Outcome::AwaitingUser(_))
        ) {
            return Ok(evidence);
        }
        let Some(record) = self.load::<Command>(key.owner, key.seq)? else { return Ok(evidence) };
        match &mut evidence {
            Evidence::Running(binding) => {
                let command = &record.machine;
                self.set_thread(key.owner, command, binding.thread_id.clone())?;
                if command.is_attempting(attempt.generation) && command.binding.thread_id.is_none() {
                    self.drop_superseded_turn(key, command)?;
                }
            }
            Evidence::Ended(Outcome::AwaitingUser(questions)) => {
                questions.iter_mut().for_each(|question| question.asked_by = None);
                for (seq, ids) in self.unsettled_questions(key, record.machine.accepted.task, scheduler)? {
                    let earlier = &self.command(CommandKey { seq, ..key })?.machine;
                    for question in questions.iter_mut().filter(|question| ids.contains(&question.id)) {
                        if earlier.questions.contains(question) {
                            question.asked_by = Some(earlier.accepted.id.clone());
                        }
                    }
                }
            }
            _ => {}
        }
        Ok(evidence)
    }

    /// The questions of the task that its runner has had no answer to, by the command that asked: the open ones,
    /// and those whose answers wait behind `key`.
    fn unsettled_questions(
        &mut self,
        key: CommandKey,
        task: Seq,
        scheduler: &Scheduler,
    ) -> Result<Vec<(Seq, Vec<String>)>> {
        let mut found = Vec::new();
        for seq in scheduler.asking((key.owner, task)) {
            found.push((seq, self.command(CommandKey { seq, ..key })?.machine.open_questions.clone()));
        }
        for seq in scheduler.answers((key.owner, task)).into_iter().filter(|&seq| seq != key.seq) {
            let waiting = CommandKey { seq, ..key };
            let asker = self.command(waiting)?.machine.accepted.sequel.map(|sequel| sequel.target);
            let answer = self.payload(waiting)?.answer.clone();
            found.extend(asker.zip(answer).map(|(asker, answer)| (asker, vec![answer.question_id])));
        }
        Ok(found)
    }

    /// Changes the stored transcript of the turns that `key` began, unless that command's contents are gone.
    pub(super) fn change_turns(&mut self, key: CommandKey, change: impl FnOnce(&mut Turns)) -> Result<()> {
        if self.load::<Command>(key.owner, key.seq)?.is_some_and(|record| !record.machine.erased) {
            let mut turns =
                self.rows.get(&TURNS, &key.payload())?.map(|turns| Turns::clone(&turns)).unwrap_or_default();
            change(&mut turns);
            self.rows.put(&TURNS, &key.payload(), turns);
        }
        Ok(())
    }

    pub(super) fn drop_turn(&mut self, key: CommandKey) -> Result<()> {
        if self.rows.get(&TURNS, &key.payload())?.is_some() {
            self.rows.delete(&TURNS, &key.payload());
        }
        Ok(())
    }
}
