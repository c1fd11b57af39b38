//! Keeps the models of workflows up with the change feed.

use std::rc::Rc;

use quittance_engine::{
    Json, OwnerId, Seq,
    machines::{Machine, command::Command},
    read::Change,
};
use quittance_workflows::{TimerMachine, WorkflowMachine, protocol::Ending};

use super::{
    Begun, Workflow,
    program::{Label, NAME, Task},
};
use crate::sim::{
    Checked, Simulation,
    machines::{Origin, command_of, seq_of, stray, subject},
    recipe::Recipe,
};

impl Simulation<'_> {
    pub(in crate::sim) fn note_for_workflows(&mut self, owner: OwnerId, change: &Change) -> Checked {
        let task = subject(change, "taskId");
        match change.kind.as_str() {
            WorkflowMachine::KIND => self.note_workflow(owner, change),
            TimerMachine::KIND => self.note_timer(owner, change),
            Command::KIND => match (task.strip_prefix("workflow:"), task.strip_prefix("step:")) {
                (Some(id), _) => self.note_pass(self.workflow_named(id).ok_or_else(|| stray(change))?, change),
                (_, Some(id)) => self.note_step(self.operation_named(id).ok_or_else(|| stray(change))?, change),
                _ => Ok(()),
            },
            _ => Ok(()),
        }
    }

    pub(super) fn workflow_numbered(&self, owner: OwnerId, seq: Seq) -> Option<usize> {
        self.machines.workflows.iter().position(|workflow| (workflow.owner, workflow.past.seq) == (owner, Some(seq)))
    }

    fn workflow_named(&self, id: &str) -> Option<usize> {
        self.machines.workflows.iter().position(|workflow| workflow.id == id)
    }

    fn operation_named(&self, id: &str) -> Option<(usize, Label)> {
        let (workflow, label) = id.rsplit_once('/')?;
        Some((self.workflow_named(workflow)?, label.strip_prefix(NAME)?.strip_prefix('#')?.parse().ok()?))
    }

    fn note_workflow(&mut self, owner: OwnerId, change: &Change) -> Checked {
        let (id, cause) = (subject(change, "workflowId"), change.step.cause.as_str());
        if let Some((parent, label)) = self.operation_named(id).filter(|_| change.step.from.is_none()) {
            self.note_child(id, parent, label).ok_or_else(|| stray(change))?;
        }
        let number = self.workflow_named(id).ok_or_else(|| stray(change))?;
        if change.step.from.as_ref() != Some(&change.step.to) {
            self.narrator.say(format_args!("  {id} is stored as {}, on {cause}", change.step.to));
        }
        self.check_workflow_change(number, change)?;
        let workflow = &mut self.machines.workflows[number];
        let past = &mut workflow.past;
        (workflow.owner, past.seq) = (owner, Some(seq_of(change)?));
        past.state = Some(Json::string(&change.step.to).decode().map_err(|_| stray(change))?);
        past.is_stopping |= matches!(cause, "cancel" | "abandon");
        past.ending = match cause {
            "return" => Some(Ending::Settled),
            "fail" => Some(Ending::Failed),
            "abandon" => Some(Ending::Abandoned),
            "cancel" if past.ending != Some(Ending::Failed) => Some(Ending::Cancelled),
            _ => past.ending,
        };
        if past.ending.is_some() || matches!(cause, "suspend" | "stall") {
            self.passes.fence(number, None);
        }
        if cause == "signal" {
            self.take_signal(number)?;
        }
        Ok(())
    }

    fn note_child(&mut self, id: &str, parent: usize, label: Label) -> Option<()> {
        let (known, workflows) = (self.workflow_named(id), &mut self.machines.workflows);
        let Task::Child(program) = &workflows[parent].program.operations.get(label)?.task else { return None };
        self.narrator.say(format_args!("  {id} is a child {program}"));
        let child = Workflow::new(workflows[parent].owner, id.into(), Rc::clone(program), Some(parent));
        let number = known.unwrap_or(workflows.len());
        workflows.extend(known.is_none().then_some(child));
        workflows[parent].past.begun.push((label, Begun::Child(number)));
        Some(())
    }

    fn note_timer(&mut self, owner: OwnerId, change: &Change) -> Checked {
        let timer: TimerMachine = self.host.reader.machine_state(owner, seq_of(change)?)?;
        let workflow = timer.parent().and_then(|parent| self.workflow_numbered(owner, parent.seq));
        let open = &mut self.machines.workflows[workflow.ok_or_else(|| stray(change))?].past.open_timers;
        *open =
            if change.step.from.is_none() { *open + 1 } else { open.checked_sub(1).ok_or_else(|| stray(change))? };
        Ok(())
    }

    fn note_pass(&mut self, workflow: usize, change: &Change) -> Checked {
        let (past, seq) = (&mut self.machines.workflows[workflow].past, seq_of(change)?);
        past.is_held &= change.step.cause != "release";
        match change.step.to.as_str() {
            "dispatching" | "started" => return Ok(()),
            "recovery_required" => {
                self.narrator.say(format_args!("  pass {seq} is stored as recovery_required"));
                return Ok(());
            }
            "queued" => past.passes.insert(seq),
            _ => past.passes.remove(&seq),
        };
        self.passes.fence(workflow, Some(seq));
        Ok(())
    }

    fn note_step(&mut self, (number, label): (usize, Label), change: &Change) -> Checked {
        let workflow = &mut self.machines.workflows[number];
        workflow.past.is_held &= change.step.cause != "release";
        if change.step.from.is_some() {
            return Ok(());
        }
        let (owner, name, input) = (workflow.owner, command_of(change), workflow.token());
        let operation = workflow.program.operations.get(label).ok_or_else(|| stray(change))?;
        let recipe = match (name.command_id.as_str(), &operation.task, operation.undo) {
            ("step", Task::Step(recipe), _) => *recipe,
            ("ask", Task::Ask, _) => Recipe::QUESTION,
            ("undo", _, Some(recipe)) => {
                let input = self.check_undo_is_due(number, label)?;
                let undo = self.adopt(owner, name, Origin::Undo(number), recipe, input);
                self.machines.workflows[number].past.undos.insert(label, undo);
                return Ok(());
            }
            // An answer is a caller's, so the ledger has it.
            _ => return self.ledger.named(owner, &name).map(drop).ok_or_else(|| stray(change)),
        };
        let command = self.adopt(owner, name, Origin::Step(number), recipe, input);
        self.machines.workflows[number].past.begun.push((label, Begun::Command(command)));
        Ok(())
    }
}
