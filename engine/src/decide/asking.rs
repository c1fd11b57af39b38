//! A machine's own questions. Each is a command that has asked from its first commit on, and needs no runner.

use std::sync::Arc;

use quittance_machines::command::{Command, Event};

use super::{Sponsor, Txn};
use crate::{
    CommandKey, Error, Evidence, Json, Made, NewCommand, Outcome, OwnerId, Question, Result,
    questions::{QUESTION_RUNTIME, check_questions},
    request::CommandRef,
    tables::Record,
};

impl Txn<'_> {
    pub fn ask(&mut self, owner: OwnerId, ids: CommandRef, question: Question, sponsor: Sponsor<'_>) -> Result<Made> {
        let questions = vec![Question { asked_by: None, ..question }];
        check_questions(&questions)?;
        let input = Json::encode(&questions).map_err(|error| Error::bad_request(error.to_string()))?;
        let mut new = self.admit(owner, NewCommand::new(ids.task_id, ids.command_id, QUESTION_RUNTIME, input))?;
        new.objection = None;
        let made = self.submit_for_machine(owner, new, sponsor)?;
        if made.is_new {
            self.end_at_once(CommandKey { owner, seq: made.seq }, Outcome::AwaitingUser(questions))?;
        }
        Ok(made)
    }

    pub(super) fn end_at_once(&mut self, key: CommandKey, outcome: Outcome) -> Result<Arc<Record<Command>>> {
        let generation = self.step_command(key, &Event::Dispatch)?.machine.generation;
        self.step_command(key, &Event::Report(generation, Evidence::Ended(outcome)))
    }
}
