//! A workflow as the origin of its passes, steps and undos.

use quittance_engine::{
    Clearance, CommandState, Error, Failure, Followed, Json, Lookup, Result,
    machines::{SmolStr, Term},
};

use super::{Event, Fence, PassState, Phase, WorkflowMachine};
use crate::{
    journal::{Entry, INPUT, Outcome, Status},
    protocol::{Ending, PassContext},
};

/// A step's tag is the number of its operation.
pub(crate) const PASS_TAG: Term = Term::Text(SmolStr::new_static("pass"));
pub(super) const UNDO_TAG: Term = Term::Text(SmolStr::new_static("undo"));

impl WorkflowMachine {
    pub(super) fn follow(&self, command: Followed<'_>, store: &mut Lookup<'_, '_>) -> Result<Option<Event>> {
        match &command.accepted.tag {
            // An abandoned step may still report its end, when the journal has been pruned.
            _ if self.phase == Phase::Over => Ok(None),
            Some(Term::Number(operation)) => self.follow_step(*operation, command, store),
            Some(tag) if *tag == UNDO_TAG => Ok(self.follow_undo(command)),
            _ => Ok(self.is_current_pass(command).then(|| follow_pass(command))),
        }
    }

    pub(super) fn clear(&self, command: Followed<'_>, store: &mut Lookup<'_, '_>) -> Result<Clearance> {
        Ok(match &command.accepted.tag {
            Some(Term::Number(_)) if matches!(self.phase, Phase::Ending { stops_work: true, .. }) => {
                Clearance::Cancel("its workflow was cancelled".into())
            }
            Some(tag) if *tag == PASS_TAG && self.is_current_pass(command) => {
                let input = store
                    .row(&INPUT, &Term::Number(0))?
                    .ok_or_else(|| Error::damaged("a workflow's input is missing"))?;
                let context = PassContext {
                    workflow_id: self.id.clone(),
                    input: Json::clone(&input),
                    is_blank: self.operations + self.news == 0,
                };
                Clearance::Go(Some(Json::encode(&context).map_err(|error| Error::bad_request(error.to_string()))?))
            }
            Some(tag) if *tag == PASS_TAG => Clearance::Cancel("that pass of the workflow is over".into()),
            _ => Clearance::Go(None),
        })
    }

    fn is_current_pass(&self, command: Followed<'_>) -> bool {
        matches!(self.phase, Phase::Running(_)) && command.accepted.id == self.pass().command_id
    }

    fn follow_step(&self, operation: u64, command: Followed<'_>, store: &mut Lookup<'_, '_>) -> Result<Option<Event>> {
        // Most changes are a step on its usual way, and need no look at the journal.
        if command.state.is_pending() && self.unknown == 0 && command.relation().is_none() {
            return Ok(None);
        }
        let ended = match Outcome::of_command(&command) {
            Some(outcome) if self.expected == Some(operation) && command.relation().is_none() => {
                return Ok(Some(Event::EndedAsExpected(outcome)));
            }
            outcome => outcome.map(|outcome| (command.seq, outcome)),
        };
        let mut entry = Box::new(Entry::read(store, store.asker(), operation, self.news)?);
        let before = entry.status.clone();
        if command.state == CommandState::RecoveryRequired {
            entry.status = Status::Unknown(command.seq, command.accepted.id.clone());
        } else if ended.is_some() || matches!(before, Status::Unknown(seq, _) if seq == command.seq) {
            entry.status = Status::Open;
        }
        let is_new_answer = !entry.machines.contains(&command.seq);
        entry.machines.extend(is_new_answer.then_some(command.seq));
        let is_news =
            !matches!(before, Status::Ended(..)) && (ended.is_some() || is_new_answer || entry.status != before);
        Ok(is_news.then_some(Event::Progress {
            operation,
            entry,
            was_unknown: matches!(before, Status::Unknown(..)),
            ended,
        }))
    }

    fn follow_undo(&self, command: Followed<'_>) -> Option<Event> {
        let Phase::Undoing { current: Some(undo), .. } = &self.phase else { return None };
        (undo.task_id == command.accepted.task_id).then(|| match Outcome::of_command(&command) {
            None => Event::UndoUnknown(
                (command.state == CommandState::RecoveryRequired).then(|| command.accepted.id.clone()),
            ),
            Some(Outcome { state: Ending::Settled, .. }) => Event::Undone(None),
            Some(Outcome { error, .. }) => {
                Event::Undone(error.or_else(|| Some(format!("the undo is {}", command.state).into())))
            }
        })
    }
}

fn follow_pass(command: Followed<'_>) -> Event {
    match command.state {
        CommandState::Queued | CommandState::Dispatching => {
            command.error.clone().filter(would_recur).map_or(Event::Pass(PassState::Due), Event::Stall)
        }
        CommandState::Started => Event::Pass(PassState::Live(Fence(command.seq, command.generation))),
        CommandState::RecoveryRequired => Event::Pass(PassState::Unknown),
        CommandState::Cancelled => Event::Cancel,
        CommandState::Abandoned => Event::Abandon,
        _ => {
            Event::Stall(Failure::new("not_a_workflow", "its worker ended the command without advancing the workflow"))
        }
    }
}

/// Whether a pass failed of itself, and was not just cut off or lost.
fn would_recur(failure: &Failure) -> bool {
    let passing =
        [Failure::INTERRUPTED, Failure::KILLED, Failure::TIMED_OUT, Failure::NEVER_BEGAN, Failure::OUTCOME_UNKNOWN];
    failure.code.as_deref().is_none_or(|code| !passing.contains(&code))
}
