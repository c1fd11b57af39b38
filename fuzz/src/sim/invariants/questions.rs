//! Only a person closes a question, each is answered once, and nothing overtakes it.

use quittance_engine::{CommandState, Receipt, request::ListQuestions};

use super::A_PERSON_ANSWERS;
use crate::sim::{Checked, Simulation, ensure, ledger::Number};

impl Simulation<'_> {
    /// Notes whether a command's question is open, which only an answer, a cancel or a restore may change.
    pub(super) fn compare_question(&mut self, number: Number, receipt: Option<&Receipt>) -> Checked {
        let may_be_cancelled = self.may_be_cancelled(number);
        let entry = &mut self.ledger.commands[number];
        let has_asked = receipt.is_some_and(|receipt| receipt.state == CommandState::AwaitingUser);
        let was_open =
            entry.is_asking || entry.receipt().is_none_or(|before| before.state != CommandState::AwaitingUser);
        entry.is_asking = has_asked && was_open && {
            let open = self.host.reader.questions(entry.owner, &ListQuestions::default())?.items;
            open.iter().any(|question| {
                (&question.task_id, &question.command_id) == (&entry.name.task_id, &entry.name.command_id)
            })
        };
        let may_close = may_be_cancelled || entry.answer_sent || self.host.store.restored_at_ms().is_some();
        let is_lost = has_asked && was_open && !entry.is_asking && !may_close;
        ensure!(!is_lost, A_PERSON_ANSWERS, "the question of c{number} closed by itself");
        Ok(())
    }

    pub(super) fn check_answer_is_alone(&self, number: Number) -> Checked {
        let Some(asker) = self.ledger.commands[number].answers else { return Ok(()) };
        let mut others = self.ledger.commands.iter().enumerate().filter(|(other, _)| *other != number);
        let is_alone = !others.any(|(_, other)| other.answers == Some(asker) && other.stored.is_some());
        ensure!(is_alone, A_PERSON_ANSWERS, "the question of c{asker} was answered twice");
        Ok(())
    }

    pub(super) fn check_overtakes_no_question(&self, number: Number) -> Checked {
        let entry = &self.ledger.commands[number];
        let mut task = self
            .ledger
            .commands
            .iter()
            .filter(|other| (other.owner, &other.name.task_id) == (entry.owner, &entry.name.task_id));
        let is_held = entry.answers.is_none()
            && task.any(|other| other.is_asking || other.answers.is_some() && other.is_unfinished());
        ensure!(!is_held, A_PERSON_ANSWERS, "c{number} overtook an open question or its answer");
        Ok(())
    }
}
