//! Where the models of machines meet the rest of the simulator.
//!
//! A model learns from the change feed what its machine has stored, and adopts that machine's commands into the
//! ledger. From there the world runs them, callers meddle with them and every invariant of commands applies.
//! A new machine needs a model, a line in each function here, its messages and steps, and a theme.
//! A machine of stand-ins joins their model, as `standins/mod.rs` says.

use quittance_engine::{Json, OwnerId, Seq, read::Change, request::CommandRef};

use super::{
    Checked, Simulation, Violation,
    arrangements::Arrangement,
    instances::Instance,
    invariants::GAPLESS_FEED,
    ledger::{Entry, Number},
    recipe::Recipe,
    sources::Sources,
    standins::Office,
    workflows::Workflow,
    world::Style,
};

#[derive(Clone, Default)]
pub(super) struct Machines {
    pub workflows: Vec<Workflow>,
    pub instances: Vec<Instance>,
    pub arrangements: Vec<Arrangement>,
    pub office: Office,
    pub sources: Sources,
}

/// Whose an adopted command is, by that machine's place in [`Machines`].
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Origin {
    /// A workflow's step or question.
    Step(usize),
    Undo(usize),
    Instance(usize),
    /// A run of that arrangement.
    Run(usize),
    /// A turn of some work, a batch, or a proposal's question.
    StandIn,
    /// A stand-in's delivery, or the question about one.
    Delivery,
}

impl Machines {
    pub fn is_empty(&self) -> bool {
        self.workflows.is_empty()
            && self.instances.is_empty()
            && self.arrangements.is_empty()
            && !self.office.is_open
            && !self.sources.is_open
    }

    /// Whether it is from a backup, and its owner has released nothing of it.
    pub fn is_held(&self, origin: Origin) -> bool {
        match origin {
            Origin::Step(workflow) | Origin::Undo(workflow) => self.workflows[workflow].past.is_held,
            Origin::Instance(instance) => self.instances[instance].past.is_held,
            // Each slot or event is held or not by its own time.
            Origin::Run(_) | Origin::StandIn | Origin::Delivery => false,
        }
    }

    /// Says of one that has more to do where it stands.
    pub fn unfinished(&self) -> Option<String> {
        let workflows = self.workflows.iter().filter_map(Workflow::unfinished);
        let arrangements = self.arrangements.iter().filter_map(Arrangement::unfinished);
        let instances = self.instances.iter().filter_map(Instance::unfinished);
        workflows
            .chain(instances)
            .chain(arrangements)
            .next()
            .or_else(|| self.office.unfinished())
            .or_else(|| self.sources.unfinished())
    }

    /// What was in the batch is stored or lost by now.
    pub fn end_batch(&mut self) {
        self.workflows.iter_mut().for_each(|workflow| workflow.deciding.clear());
        self.office.end_batch();
        self.sources.end_batch();
    }

    /// Those that the backup lacks keep their places, since callers may start them again.
    pub fn rewind_to(&mut self, backup: Self) {
        let (mut workflows, mut instances) = (backup.workflows.into_iter(), backup.instances.into_iter());
        for workflow in &mut self.workflows {
            workflow.past = workflows.next().map(|then| then.past).unwrap_or_default();
            workflow.past.is_held = workflow.past.seq.is_some();
        }
        for instance in &mut self.instances {
            instance.past = instances.next().map(|then| then.past).unwrap_or_default();
            instance.past.is_held = instance.past.seq.is_some();
        }
        let mut arrangements = backup.arrangements.into_iter();
        for arrangement in &mut self.arrangements {
            arrangement.past = arrangements.next().map(|then| then.past).unwrap_or_default();
        }
        self.office.past = backup.office.past;
        self.sources.rewind_to(backup.sources);
        self.end_batch();
    }
}

impl Simulation<'_> {
    /// Takes in one transition from the feed, before the ledger has read what its batch did to the commands.
    pub(super) fn note_change(&mut self, owner: OwnerId, change: &Change) -> Checked {
        if !self.machines.workflows.is_empty() {
            self.note_for_workflows(owner, change)?;
        }
        if !self.machines.instances.is_empty() {
            self.note_for_instances(owner, change)?;
        }
        if !self.machines.arrangements.is_empty() {
            self.note_for_arrangements(owner, change)?;
        }
        if self.machines.office.is_open {
            self.note_for_stand_ins(change)?;
        }
        if self.machines.sources.is_open {
            self.note_for_sources(change)?;
        }
        Ok(())
    }

    /// Takes in the requests of a batch that is stored, once the feed has been followed through it.
    pub(super) fn note_requests(&mut self) -> Checked {
        if self.machines.office.is_open { self.note_requests_to_stand_ins() } else { Ok(()) }
    }

    /// Checks the machines, once the ledger is up to date.
    pub(super) fn compare_machines(&mut self) -> Checked {
        (0..self.machines.workflows.len()).try_for_each(|workflow| self.compare_workflow(workflow))?;
        (0..self.machines.arrangements.len()).try_for_each(|arrangement| self.compare_arrangement(arrangement))?;
        (0..self.machines.instances.len()).try_for_each(|instance| self.compare_instance(instance))?;
        if self.machines.sources.is_open {
            self.compare_sources()?;
        }
        if self.machines.office.is_open { self.compare_stand_ins() } else { Ok(()) }
    }

    /// Lets the callers who wait for a certain moment see what a batch has stored.
    pub(super) fn watch_machines(&mut self) {
        (0..self.machines.workflows.len()).for_each(|workflow| self.spring_ambush(workflow));
    }

    /// Whether a caller or the command's own machine has had reason to cancel it.
    pub(super) fn may_be_cancelled(&self, number: Number) -> bool {
        let entry = &self.ledger.commands[number];
        entry.cancel_asked
            || match entry.origin {
                Some(Origin::Step(workflow)) => {
                    let past = &self.machines.workflows[workflow].past;
                    past.is_stopping || past.ending.is_some() && entry.style == Style::Question
                }
                Some(Origin::Instance(instance)) => self.machines.instances[instance].past.may_cancel,
                Some(Origin::Run(arrangement)) => self.machines.arrangements[arrangement].may_cancel(number),
                Some(Origin::StandIn) => self.may_stand_ins_cancel(number),
                Some(Origin::Delivery) => self.objection_to(number).is_some(),
                Some(Origin::Undo(_)) | None => false,
            }
    }

    /// Flawed code is a fault too, so it goes when the others stop.
    pub(super) fn mend_machines(&mut self) -> Checked {
        self.code.is_mended = true;
        let matters =
            self.machines.sources.is_open || self.machines.instances.iter().any(|instance| instance.may_be_flawed);
        if !self.host.code.is_mended && matters {
            self.crash(format_args!("to take the mended code"))?;
        }
        Ok(())
    }

    /// One round of what only others can do for them.
    pub(super) fn help_machines(&mut self) -> Checked {
        (0..self.machines.workflows.len()).try_for_each(|workflow| self.help_workflow(workflow))?;
        self.pause_arrangements();
        self.help_stand_ins()?;
        self.help_sources()?;
        self.finish_every_pass()
    }

    /// Enters a command that a machine has submitted as it should have been. A restore can bring a name round again.
    pub(super) fn adopt(
        &mut self,
        owner: OwnerId,
        name: CommandRef,
        origin: Origin,
        recipe: Recipe,
        input: Json,
    ) -> Number {
        let request = recipe.command(name.clone(), input);
        let number = self.ledger.named(owner, &name).unwrap_or(self.ledger.commands.len());
        self.narrator.say(format_args!("  c{number} is {} in task {}: {recipe}", name.command_id, name.task_id));
        match self.ledger.commands.get_mut(number) {
            Some(entry) => (entry.request, entry.style) = (request, recipe.style),
            None => self
                .ledger
                .commands
                .push(Entry { origin: Some(origin), ..Entry::new(owner, name, request, recipe.style) }),
        }
        self.ledger.commands[number].may_have_appeared = true;
        number
    }
}

/// One of the ids by which the feed names a machine.
pub(super) fn subject<'c>(change: &'c Change, field: &str) -> &'c str {
    change.subject.get(field).map_or("", |value| value)
}

pub(super) fn command_of(change: &Change) -> CommandRef {
    CommandRef::new(subject(change, "taskId"), subject(change, "commandId"))
}

pub(super) fn seq_of(change: &Change) -> Checked<Seq> {
    change.id.parse().map(Seq).map_err(|_| stray(change))
}

pub(super) fn stray(change: &Change) -> Violation {
    Violation { invariant: GAPLESS_FEED, detail: format!("nobody asked for {change:?}") }
}
