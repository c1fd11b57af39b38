//! Every event is handled once or is visibly waiting, and nothing acts without its authority.

use quittance_engine::{
    Launch, Result, Seq,
    decide::Reply,
    machines::{Machine, SmolStr},
    read::Change,
};
use quittance_standins::{
    Desk, Id,
    assessment::Assessment,
    event::{EventMachine, EventRecord, GetEvent},
    intake::{Intake, Push, channel},
    work::Work,
};

use super::{AUTHORITY, PROGRESS};
use crate::sim::{
    Checked, Simulation, Violation, ensure,
    ledger::Number,
    machines::subject,
    standins::{Cause, Record, Request, is_open},
};

const ONE_RECORD: &str = "an event has one record for each role that may have it";
const HANDLED_ONCE: &str = "an event is worked on once";
pub(super) const TRUE_FATE: &str = "an event is ignored or cancelled only for a true reason";
const ONE_BATCH: &str = "a role has one batch at a time, and none is replayed unasked";
const SAME_RECEIPT: &str = "a repeat gets the first reply";

impl Simulation<'_> {
    /// The model does not have this step yet.
    pub(in crate::sim) fn check_step_of_stand_ins(&self, seq: Seq, change: &Change) -> Checked {
        let (office, role) = (&self.machines.office, subject(change, "roleId"));
        let was_asked = |is_it: &dyn Fn(&Request) -> bool| office.deciding.iter().any(is_it);
        let event = office.past.events.get(&seq);
        let batch = event.and_then(|event| event.batch).map(|batch| (batch, &office.past.batches[&batch]));
        match (change.kind.as_str(), change.step.from.as_deref(), change.step.cause.as_str(), batch) {
            (Desk::KIND, _, cause, _) => {
                ensure!(cause != "refusal", PROGRESS, "the built-in Router's plan was refused")
            }
            (EventMachine::KIND, Some("assessing"), "ignore", Some((number, batch))) => {
                let is_sound = batch.state == "settled" && !batch.is_stale;
                ensure!(
                    is_sound,
                    TRUE_FATE,
                    "event:{seq} was ignored by assessment:{number}, which is stale or not settled"
                );
            }
            (EventMachine::KIND, _, "ignore", _) => {
                let id = Id::of::<EventMachine>(seq);
                let is_asked =
                    was_asked(&|it| matches!(it, Request::Ignore(events) if events.record_ids.contains(&id)));
                ensure!(is_asked, TRUE_FATE, "{id} was ignored, which nobody asked for");
            }
            (EventMachine::KIND, _, "return", Some((number, batch))) => {
                let has_begun =
                    office.past.turns.iter().any(|(command, it)| it.of == number && self.has_begun(*command));
                let is_withdrawn = batch.state == "cancelled" && batch.is_stale && !has_begun;
                let may_return = batch.is_checked || batch.state == "abandoned" || is_withdrawn;
                ensure!(may_return, ONE_BATCH, "event:{seq} came back from a batch that is {}", batch.state);
            }
            (Assessment::KIND, None, ..) => {
                let is_busy = office.past.batches.values().any(|batch| batch.role == role && is_open(&batch.state));
                ensure!(!is_busy, ONE_BATCH, "assessment:{seq} began beside another of {role}");
            }
            (Work::KIND, _, "refuse", _) => {
                let is_saving = was_asked(&|it| matches!(it, Request::Save(_)));
                ensure!(
                    is_saving || office.past.is_fussy(role),
                    TRUE_FATE,
                    "a turn of work:{seq} was refused for nothing"
                );
            }
            _ => {}
        }
        Ok(())
    }

    /// Pairs the records that a batch has made with those that its pages should have.
    pub(in crate::sim) fn check_records(&mut self, mut expected: Vec<(SmolStr, Record)>) -> Checked {
        for seq in self.machines.office.news.stored.clone() {
            let EventRecord { id, role_id, source, .. } = self.event_record(seq)?;
            let place =
                expected.iter().position(|(known, it)| (known, &it.link.0, &it.link.1) == (&id, &role_id, &source));
            let detail = format!("{role_id} should not have got {id} of {source}");
            let (_, record) = expected.remove(place.ok_or(Violation { invariant: ONE_RECORD, detail })?);
            self.machines
                .office
                .past
                .events
                .entry(seq)
                .and_modify(|known| *known = Record { state: known.state.clone(), ..record });
        }
        let lost: Vec<_> = expected.iter().map(|(id, record)| format!("{id} for {}", record.link.0)).collect();
        ensure!(lost.is_empty(), ONE_RECORD, "there is no record of {}", lost.join(", "));
        Ok(())
    }

    pub(in crate::sim) fn check_intake(&mut self, number: usize, page: &Push, told: Intake) -> Checked {
        let office = &mut self.machines.office;
        // Where the batch stored nothing, the page must have had nothing new.
        let unstored = || office.past.take_in(&channel(page.source.id.clone()), &page.events, self.clock.wall).0;
        let (is_stored, truth) = (office.intakes.contains_key(&number), office.intakes.remove(&number));
        let truth = truth.unwrap_or_else(unstored);
        ensure!(told == truth && (is_stored || told.stored == 0), ONE_RECORD, "a page got {told:?}, not {truth:?}");
        Ok(())
    }

    pub(in crate::sim) fn check_stand_ins_reply(&mut self, request: &Request, reply: &Result<Reply>) -> Checked {
        let (answered, key) = (&mut self.machines.office.past.answered, request.key());
        match (reply, key) {
            (Err(error), key) => {
                ensure!(request.may_be_refused_with(error.code), PROGRESS, "{request} was refused: {error}");
                // A tool's receipts end with its attempt.
                let is_owed =
                    key.is_some_and(|key| answered.contains_key(&key)) && !matches!(request, Request::Tool { .. });
                ensure!(!is_owed, SAME_RECEIPT, "{request} was carried out, and is now refused: {error}");
            }
            (Ok(reply), Some(key)) => {
                ensure!(
                    !request.is_doomed(),
                    AUTHORITY,
                    "{request} was late, stale or out of bounds, and was accepted"
                );
                let answer = request.answer_in(reply.clone())?;
                let first = answered.entry(key).or_insert_with(|| answer.clone());
                ensure!(*first == answer, SAME_RECEIPT, "{request} got {}, then {}", first.as_str(), answer.as_str());
            }
            (Ok(_), None) => {}
        }
        Ok(())
    }

    /// `events` are those that its agent is shown.
    pub(in crate::sim) fn check_turn_may_launch(&self, command: Number, events: &[Seq], launch: &Launch) -> Checked {
        let past = &self.machines.office.past;
        // A person's answer carries on what has begun.
        let Some(turn) = past.turns.get(&command).filter(|_| launch.payload.answer.is_none()) else { return Ok(()) };
        let bar = past.bar(turn);
        ensure!(bar.is_none(), AUTHORITY, "c{command} was launched, though {}", bar.unwrap_or_default());
        ensure!(events == turn.events, HANDLED_ONCE, "c{command} was given {events:?}, and has {:?}", turn.events);
        ensure!(
            events.is_empty() || launch.confinement.is_some(),
            AUTHORITY,
            "c{command} has events, and is not confined"
        );
        for (&other, earlier) in past.turns.iter().filter(|(other, _)| **other != command) {
            let is_same_wake = matches!(turn.cause, Cause::Continuation(_)) && earlier.cause == turn.cause;
            ensure!(!is_same_wake, AUTHORITY, "c{command} and c{other} both go on from one proposal");
            let shares_event = ![turn.cause, earlier.cause].contains(&Cause::Batch)
                && earlier.events.iter().any(|event| events.contains(event));
            let is_redone_by_hand = turn.cause == Cause::Owner && !self.has_begun(other);
            ensure!(
                !shares_event || is_redone_by_hand,
                HANDLED_ONCE,
                "c{command} was launched with an event of c{other}"
            );
        }
        Ok(())
    }

    /// Whether stand-ins have had reason to cancel a command.
    pub(in crate::sim) fn may_stand_ins_cancel(&self, command: Number) -> bool {
        let task = &self.ledger.commands[command].name.task_id;
        let is_called_off = || {
            let mut others = self.ledger.commands.iter().enumerate().filter(|(other, _)| *other != command);
            others.any(|(other, entry)| {
                entry.name.task_id == *task
                    && (entry.cancel_asked || self.turn_of(other).is_some_and(|it| it.was_barred))
            })
        };
        self.turn_of(command)
            .is_some_and(|turn| turn.was_barred || matches!(turn.cause, Cause::Continuation(_)) && is_called_off())
    }

    pub(super) fn event_record(&self, seq: Seq) -> Checked<EventRecord> {
        self.look(|records| GetEvent { record_id: Id::of::<EventMachine>(seq) }.read(records))
    }

    pub(super) fn has_begun(&self, command: Number) -> bool {
        self.world.jobs.values().any(|job| job.command == command && job.may_have_begun())
    }
}
