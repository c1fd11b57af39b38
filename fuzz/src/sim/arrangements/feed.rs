//! Keeps the models of arrangements up with the change feed.

use quittance_engine::{Json, OwnerId, machines::Machine, read::Change};
use quittance_standins::event::EventMachine;
use quittance_workflows::arrangement::{ArrangementMachine, RunMachine};

use super::{Run, Sort};
use crate::sim::{
    Checked, Simulation,
    machines::{Origin, command_of, seq_of, stray, subject},
};

impl Simulation<'_> {
    pub(in crate::sim) fn note_for_arrangements(&mut self, owner: OwnerId, change: &Change) -> Checked {
        let event_id = (change.kind == EventMachine::KIND).then(|| subject(change, "eventId"));
        let run_id = event_id.or(subject(change, "commandId").strip_prefix("arrangement-run:"));
        let id = run_id.and_then(|id| id.split('/').next()).unwrap_or(subject(change, "automationId"));
        let Some(number) = self.machines.arrangements.iter().position(|it| it.id == id) else { return Ok(()) };
        match (change.kind.as_str(), run_id) {
            (ArrangementMachine::KIND, _) => self.note_arrangement(number, change),
            (RunMachine::KIND, _) => self.note_run(owner, number, change)?,
            (EventMachine::KIND, Some(run_id)) => self.note_runs_event(number, run_id, change)?,
            (_, Some(run_id)) if change.step.from.is_none() => self.note_runs_command(owner, number, run_id, change)?,
            _ => {}
        }
        Ok(())
    }

    fn note_arrangement(&mut self, number: usize, Change { step, .. }: &Change) {
        let past = &mut self.machines.arrangements[number].past;
        let is_paused_now = step.to == "paused" && past.state != "paused";
        if is_paused_now || matches!(step.cause.as_str(), "create" | "update" | "pause" | "delete") {
            past.runs.iter_mut().for_each(|run| run.is_outdated = true);
        }
        past.claimed.take_if(|_| step.cause == "create");
        if std::mem::replace(&mut past.state, step.to.clone()) != step.to {
            self.narrator.say(format_args!("  a{number} is stored as {}", step.to));
        }
    }

    fn note_run(&mut self, owner: OwnerId, number: usize, change: &Change) -> Checked {
        let state = change.step.to.clone();
        // A stand-in's run has its turn when it is handed over, which is before it has a command.
        if state == "due" && change.step.cause == "launch" {
            self.check_overlaps_nothing(number, subject(change, "runId"))?;
        }
        if change.step.from.is_some() {
            let mut runs = self.machines.arrangements[number].past.runs.iter_mut();
            runs.find(|run| run.id == subject(change, "runId")).ok_or_else(|| stray(change))?.state = state;
            return Ok(());
        }
        let seq = seq_of(change)?;
        let shown = self.host.reader.machine_state::<RunMachine>(owner, seq)?.shown(seq);
        self.narrator.say(format_args!("  {} is a run, by {:?}", shown.id, shown.trigger));
        let (id, slot, trigger) = (shown.id, shown.scheduled_for, shown.trigger);
        let run = Run { id, slot, trigger, state, command: None, event: None, is_outdated: false };
        self.check_claim(number, &run)?;
        self.machines.arrangements[number].past.runs.push(run);
        Ok(())
    }

    fn note_runs_event(&mut self, number: usize, run_id: &str, change: &Change) -> Checked {
        let mut runs = self.machines.arrangements[number].past.runs.iter_mut();
        let run = runs.find(|run| run.id == run_id).ok_or_else(|| stray(change))?;
        // A second event for one run would begin from no state again.
        let before = run.event.replace(change.step.to.clone());
        if before == change.step.from { Ok(()) } else { Err(stray(change)) }
    }

    fn note_runs_command(&mut self, owner: OwnerId, number: usize, run_id: &str, change: &Change) -> Checked {
        match self.machines.arrangements[number].sort {
            Sort::Plain => self.check_overlaps_nothing(number, run_id)?,
            Sort::StandIns | Sort::CalendarEntry => self.check_does_not_queue(number, run_id, change)?,
        }
        let arrangement = &self.machines.arrangements[number];
        let (recipe, input) = (arrangement.recipe, Json::string(&arrangement.id));
        let command = self.adopt(owner, command_of(change), Origin::Run(number), recipe, input);
        let mut runs = self.machines.arrangements[number].past.runs.iter_mut();
        let run = runs.find(|run| run.id == run_id).ok_or_else(|| stray(change))?;
        run.command = Some(command);
        let restored_at_ms = self.host.store.restored_at_ms();
        self.ledger.commands[command].held = restored_at_ms.is_some_and(|ms| run.slot.unix_ms() <= ms);
        Ok(())
    }
}
