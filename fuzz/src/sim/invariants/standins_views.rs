//! What an owner is shown of their stand-ins must agree with the model, after every commit.

use quittance_engine::CommandState;
use quittance_standins::{
    Id,
    assessment::Assessment,
    coordination::status,
    event::{EventRecord, EventState, EventWait},
    settings::Settings,
    work::{Work, WorkRef},
};

use super::{ONE_TRANSACTION, PROGRESS, standins::TRUE_FATE};
use crate::sim::{
    Checked, Simulation, ensure,
    standins::{Cause, is_open, without_cutoffs},
};

const OWNERS_SETTINGS: &str = "the settings are what their owner saved or confirmed";
const TRUE_COUNTS: &str = "what the owner is shown agrees with the events";

impl Simulation<'_> {
    pub(in crate::sim) fn compare_stand_ins(&mut self) -> Checked {
        let office = &self.machines.office;
        for &(seq, turn) in &office.news.cancelled {
            let is_true = match turn {
                None => office.past.policy_of(&office.past.events[&seq]).is_none(),
                Some(command) => {
                    let state = self.ledger.commands[command].receipt().map(|receipt| receipt.state);
                    state == Some(CommandState::Cancelled) && !self.has_begun(command)
                }
            };
            ensure!(is_true, TRUE_FATE, "event:{seq} is cancelled, though its connection goes on or its work began");
        }
        if !office.deciding.is_empty() || !office.answering.is_empty() {
            self.compare_settings()?;
        }
        self.compare_followers()?;
        self.compare_deliveries()?;
        self.compare_events()?;
        self.compare_status()
    }

    fn compare_settings(&self) -> Checked {
        let (past, stored) = (&self.machines.office.past, self.look(Settings::read)?);
        for stand_in in stored.stand_ins() {
            for connection in &stand_in.connections {
                let since = past.spells.get(&(stand_in.id.clone(), connection.source())).map(|spell| spell.since);
                ensure!(
                    connection.enabled_after == since,
                    OWNERS_SETTINGS,
                    "{connection:?} should count from {since:?}"
                );
            }
        }
        let stored = without_cutoffs(stored);
        ensure!(stored == past.settings, OWNERS_SETTINGS, "they are {stored:?}, not {:?}", past.settings);
        Ok(())
    }

    /// Batches and continuations have the state of their turn.
    fn compare_followers(&self) -> Checked {
        let past = &self.machines.office.past;
        for (&command, turn) in &past.turns {
            let known = match turn.cause {
                Cause::Batch => past.batches[&turn.of].state.as_str(),
                Cause::Continuation(proposal) => past.proposals[&proposal].state.as_str(),
                _ => continue,
            };
            let entry = self.ledger.last_answer(command);
            let state = entry.receipt().map(|receipt| match receipt.state {
                CommandState::AwaitingUser if !entry.is_asking => CommandState::Cancelled.name(),
                CommandState::Settled if known == "stale" => known,
                state => state.name(),
            });
            ensure!(state == Some(known), ONE_TRANSACTION, "c{command} is {state:?}, and its origin {known}");
        }
        Ok(())
    }

    fn compare_events(&mut self) -> Checked {
        let mut works = Vec::new();
        for seq in self.machines.office.news.changed.clone() {
            let EventRecord { state, waiting_on, work_id, .. } = self.event_record(seq)?;
            ensure!(
                (state == EventState::Pending) == waiting_on.is_some(),
                PROGRESS,
                "event:{seq} does not say why it waits"
            );
            let work = work_id.and_then(|id| id.seq::<Work>());
            ensure!(state != EventState::Handled || work.is_some(), TRUE_COUNTS, "event:{seq} is handled by no work");
            let record = self.machines.office.past.events.entry(seq).or_default();
            works.extend(std::mem::replace(&mut record.work, work).into_iter().chain(work));
        }
        for work in works {
            let shown = self.look(|records| WorkRef { work_id: Id::of::<Work>(work) }.read(records))?.event_count;
            let count = self.machines.office.past.events.values().filter(|event| event.work == Some(work)).count();
            ensure!(shown == count, TRUE_COUNTS, "work:{work} counts {shown} events, and has {count}");
        }
        Ok(())
    }

    fn compare_status(&self) -> Checked {
        let (past, status) = (&self.machines.office.past, self.look(status)?);
        let in_state = |state: &'static str| past.events.iter().filter(move |(_, event)| event.state == state);
        let manual = in_state("pending").filter(|(_, event)| past.policy_of(event).is_some_and(|it| !it.automatic));
        let (shown, counts) =
            ((status.pending_count, status.manual_count), (in_state("pending").count(), manual.count()));
        ensure!(shown == counts, TRUE_COUNTS, "the lanes count {shown:?} pending and manual events, not {counts:?}");
        for (seq, batch) in in_state("assessing").filter_map(|(seq, event)| Some((seq, event.batch?))) {
            let is_listed = status.batches.iter().any(|listed| listed.batch_id.seq::<Assessment>() == Some(batch));
            let state = past.batches[&batch].state.as_str();
            let needs_owner = !is_open(state) || state == "recovery_required";
            ensure!(
                is_listed && (status.error.is_some() || !needs_owner),
                PROGRESS,
                "event:{seq} is hidden in a batch"
            );
        }
        if let Some((&seq, _)) = in_state("pending").next().filter(|_| status.next_check_at.is_none()) {
            let waits = self.event_record(seq)?.waiting_on == Some(EventWait::Window);
            ensure!(!waits, PROGRESS, "event:{seq} waits for a window that no timer will end");
        }
        Ok(())
    }
}
