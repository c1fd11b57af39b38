//! Keeps the models of instances up with the change feed.

use quittance_engine::{CommandState, Json, OwnerId, PARKED, read::Change};

use super::{
    Word,
    clerk::{CLOSED, KIND, recipe_named},
};
use crate::sim::{
    Checked, Simulation,
    machines::{Origin, command_of, seq_of, stray, subject},
    world::Style,
};

impl Simulation<'_> {
    pub(in crate::sim) fn note_for_instances(&mut self, owner: OwnerId, change: &Change) -> Checked {
        let task =
            subject(change, "taskId").strip_prefix(KIND).and_then(|rest| rest.strip_prefix(':')?.split_once('/'));
        let Some((id, name)) = task.or((change.kind == KIND).then(|| (subject(change, "name"), ""))) else {
            return Ok(());
        };
        let number =
            self.machines.instances.iter().position(|instance| instance.id == id).ok_or_else(|| stray(change))?;
        if task.is_some() {
            return self.note_instances_command(owner, number, name, change);
        }
        let (past, state) = (&mut self.machines.instances[number].past, &change.step.to);
        if change.step.from.as_ref() != Some(state) {
            self.narrator.say(format_args!("  {id} is stored as {state}"));
        }
        (past.seq, past.has_moved) = (Some(seq_of(change)?), true);
        (past.is_parked, past.is_closed) = (state == PARKED, state == CLOSED);
        Ok(())
    }

    fn note_instances_command(&mut self, owner: OwnerId, number: usize, name: &str, change: &Change) -> Checked {
        let (ids, step) = (command_of(change), &change.step);
        let command = if step.from.is_none() && ids.command_id.as_str() == name {
            let recipe = recipe_named(name).ok_or_else(|| stray(change))?;
            self.adopt(owner, ids, Origin::Instance(number), recipe, Json::string(name))
        } else {
            self.ledger.named(owner, &ids).ok_or_else(|| stray(change))?
        };
        let state: CommandState = Json::string(&step.to).decode().map_err(|_| stray(change))?;
        let (past, has_moved) = (&mut self.machines.instances[number].past, step.from.as_ref() != Some(&step.to));
        past.is_held &= step.cause != "release";
        past.cancelled.extend((step.cause == "cancel").then_some(command));
        let word = match state {
            CommandState::AwaitingUser if past.cancelled.contains(&command) || step.cause == "restore" => {
                Some(Word::Withdrawn)
            }
            _ if state.is_pending() || !has_moved => None,
            _ if self.ledger.commands[command].style != Style::Question => Some(Word::Outcome(state)),
            _ => (state == CommandState::Settled).then_some(Word::Answered),
        };
        past.owed.extend(word.filter(|_| !past.is_closed).map(|word| (name.into(), word, command)));
        Ok(())
    }
}
