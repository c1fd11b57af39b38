//! Stopping what a workflow has open, and undoing what it has done.

use std::ops::Range;

use quittance_engine::{CommandState, Json, NewCommand, Result, Scope, Seq, Ties};

use super::{
    CurrentUndo, Event, WorkflowMachine,
    effects::{read_entry, submit},
    following::UNDO_TAG,
    timer::{TimerEvent, TimerMachine},
};
use crate::{
    journal::{Entry, Outcome, Status, UNDO},
    protocol::{Ending, Sort, Undo},
};

pub(super) fn sweep(scope: &mut Scope<'_, '_>, operations: Range<u64>, stops_work: bool) -> Result<()> {
    let workflow = scope.machine();
    for number in operations {
        let entry = read_entry(scope, workflow, number)?;
        for &machine in entry.machines.iter().filter(|_| !entry.has_ended()) {
            match entry.sort {
                Sort::Sleep => scope.send::<TimerMachine>(machine, &TimerEvent::Cancel)?,
                Sort::Step | Sort::Child if !stops_work => {}
                // Cut off, it might have happened and yet leave no result to undo it by.
                Sort::Step if entry.undo.is_some() && is_running(scope, machine)? => {}
                Sort::Step | Sort::Ask => scope.cancel_numbered(machine)?,
                Sort::Child => scope.send::<WorkflowMachine>(machine, &Event::Cancel)?,
            }
        }
    }
    Ok(())
}

fn is_running(scope: &mut Scope<'_, '_>, command: Seq) -> Result<bool> {
    Ok(matches!(scope.lookup().command(command)?.state, CommandState::Dispatching | CommandState::Started))
}

pub(super) fn undo_last(scope: &mut Scope<'_, '_>, id: &str, operations: Range<u64>) -> Result<()> {
    let workflow = scope.machine();
    for number in operations.clone().rev() {
        let entry = read_entry(scope, workflow, number)?;
        let Some((Undo { runtime, retry, idempotent }, result)) = undo_of(scope, &entry)? else { continue };
        let task_id = entry.label.task_id(id);
        let current =
            CurrentUndo { step: entry.label.to_string().into(), task_id: task_id.as_str().into(), unknown: None };
        scope.send::<WorkflowMachine>(workflow, &Event::Searched(number, Some(current)))?;
        let command =
            NewCommand { retry, idempotent, automatic: true, ..NewCommand::new(task_id, UNDO, runtime, result) };
        let ties = Ties { tag: Some(UNDO_TAG), awaits_runner: true, is_unlisted: true, ..Ties::default() };
        return match submit(&mut scope.on_behalf(entry.is_trusted), command, ties) {
            Err(error) if error.store_error().is_none() => {
                scope.send::<WorkflowMachine>(workflow, &Event::Undone(Some(error.into())))
            }
            submitted => submitted.map(drop),
        };
    }
    scope.send::<WorkflowMachine>(workflow, &Event::Searched(operations.start, None))
}

/// An operation's undo and its result, if it has one and settled.
fn undo_of(scope: &mut Scope<'_, '_>, entry: &Entry) -> Result<Option<(Undo, Json)>> {
    let (Some(undo), &Status::Ended(_, by)) = (&entry.undo, &entry.status) else { return Ok(None) };
    let outcome = match entry.sort {
        Sort::Child => scope.lookup().machine::<WorkflowMachine>(by)?.and_then(|child| child.conclusion),
        _ => Outcome::of_command(&scope.lookup().command(by)?),
    };
    let settled = outcome.filter(|outcome| outcome.state == Ending::Settled);
    Ok(settled.map(|outcome| (undo.clone(), outcome.result.unwrap_or_else(Json::null))))
}
