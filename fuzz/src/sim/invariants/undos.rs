//! A workflow that fails or is cancelled undoes what settled, newest first, and nothing else is ever undone.

use quittance_engine::Json;
use quittance_workflows::protocol::{Ending, WorkflowReceipt};

use super::UNDONE_ONCE;
use crate::sim::{
    Checked, Simulation, Violation, ensure,
    workflows::{Begun, Label, Workflow},
};

impl Simulation<'_> {
    /// Gives the input that the undo must have. A tick lies between a step's end and its undo, so the ledger has that end.
    pub(in crate::sim) fn check_undo_is_due(&self, number: usize, label: Label) -> Checked<Json> {
        self.check_all_has_ended(number, "began an undo")?;
        let (id, owed) = (&self.machines.workflows[number].id, self.owed_undos(number));
        let detail = format!("{id} began to undo #{label}, and owes {owed:?}");
        let input = owed.into_iter().find(|(owed, _)| *owed == label).map(|(_, input)| input);
        input.ok_or(Violation { invariant: UNDONE_ONCE, detail })
    }

    pub(super) fn check_undos_keep_their_order(&self, number: usize) -> Checked {
        let Workflow { id, past, .. } = &self.machines.workflows[number];
        if past.undos.is_empty() {
            return Ok(());
        }
        let mut owed = self.owed_undos(number).into_iter().map(|(label, _)| label);
        let current = owed.find(|label| self.undo_ending(number, *label).is_none());
        let early = owed.find(|label| past.undos.contains_key(label));
        ensure!(early.is_none(), UNDONE_ONCE, "{id} began to undo {early:?} before it had undone {current:?}");
        Ok(())
    }

    pub(super) fn check_all_is_undone(&self, number: usize, receipt: &WorkflowReceipt) -> Checked {
        let (id, mut botched) = (&receipt.workflow_id, 0);
        for (label, _) in self.owed_undos(number) {
            let ending = self.undo_ending(number, label);
            ensure!(ending.is_some(), UNDONE_ONCE, "{id} ended, and #{label} is not undone");
            botched += usize::from(ending != Some(Ending::Settled));
        }
        let named = receipt.undo_errors.len();
        ensure!(named == botched, UNDONE_ONCE, "{botched} undos of {id} did not settle, and it names {named}");
        Ok(())
    }

    /// Newest first, each with its step's result.
    fn owed_undos(&self, number: usize) -> Vec<(Label, Json)> {
        let Workflow { program, past, .. } = &self.machines.workflows[number];
        let is_unwinding = matches!(past.ending, Some(Ending::Failed | Ending::Cancelled));
        let owed = |&(label, begun): &(Label, Begun)| match (program.operations[label].undo, self.outcome_of(begun)?) {
            (Some(_), (Ending::Settled, result)) if is_unwinding => Some((label, result.unwrap_or_else(Json::null))),
            _ => None,
        };
        past.begun.iter().rev().filter_map(owed).collect()
    }

    fn undo_ending(&self, number: usize, label: Label) -> Option<Ending> {
        let undo = *self.machines.workflows[number].past.undos.get(&label)?;
        self.outcome_of(Begun::Command(undo)).map(|(ending, _)| ending)
    }
}
