//! A stand-in's delivery goes out once at most, and only on its owner's word.

use quittance_engine::{AttemptId, CommandState, Json, Seq, read::Change};
use quittance_standins::{delivery::DeliverySummary, event::GetEvent, provider::REPLY};

use super::{ONE_TRANSACTION, PROGRESS, RESTORED};
use crate::sim::{
    Checked, Simulation, Violation, ensure,
    ledger::Number,
    standins::{Delivery, SENDER},
};

const SENT_ONCE: &str = "a delivery is sent once at most, and never after an unknown outcome";
const OWNERS_WORD: &str = "nothing is sent without an approval or a live grant";
const GRANTED_REPLIES: usize = 3;

impl Simulation<'_> {
    /// The model does not have this delivery yet.
    pub(in crate::sim) fn check_is_no_repeat(&self, new: &DeliverySummary) -> Checked {
        for Delivery { shown, state, .. } in self.machines.office.past.deliveries.values() {
            let is_same = (&shown.record_id, &shown.content) == (&new.record_id, &new.content)
                && (new.record_id.is_some() || (&shown.work_id, &shown.source) == (&new.work_id, &new.source));
            let may_follow = matches!(state.as_str(), "declined" | "cancelled" | "lapsed")
                || state == "settled" && new.record_id.is_none();
            ensure!(
                !is_same || may_follow,
                SENT_ONCE,
                "{} repeats {}, which is {state}",
                new.delivery_id,
                shown.delivery_id
            );
        }
        Ok(())
    }

    /// The model does not have this step yet.
    pub(in crate::sim) fn check_step_of_delivery(&self, seq: Seq, change: &Change) -> Checked {
        let (deliveries, step) = (&self.machines.office.past.deliveries, &change.step);
        let Some(delivery @ Delivery { shown, .. }) = deliveries.get(&seq) else { return Ok(()) };
        if step.cause == "grant" {
            let earlier = deliveries.range(..seq).filter(|(_, other)| other.shown.record_id == shown.record_id);
            let earlier: Vec<_> = earlier.map(|(_, other)| other.state.as_str()).collect();
            let is_covered = shown.action == REPLY
                && shown.recipients == [SENDER]
                && earlier.len() < GRANTED_REPLIES
                && earlier.iter().all(|state| *state == "settled");
            ensure!(is_covered, OWNERS_WORD, "the grant was used for {shown:?}, after replies that are {earlier:?}");
            if let Some((record_id, ms)) = shown.record_id.clone().zip(self.host.store.restored_at_ms()) {
                let event = self.look(|records| GetEvent { record_id }.read(records))?;
                let is_new = event.at.min(event.received_at).unix_ms() > ms;
                ensure!(
                    is_new,
                    RESTORED,
                    "the grant was used for {}, which is from before the restore",
                    event.record_id
                );
            }
        }
        let life = self.host.store.incarnation();
        let went_elsewhere = self.sends_of(delivery).any(|attempt| attempt.incarnation != life);
        let is_denied =
            matches!(step.to.as_str(), "cancelled" | "declined") && step.from.as_deref() == Some("awaiting_user");
        ensure!(
            !(is_denied && went_elsewhere && delivery.released_in.is_none()),
            RESTORED,
            "delivery:{seq} is {}, and may have been sent since the backup",
            step.to
        );
        Ok(())
    }

    /// The service is about to be given a delivery.
    pub(in crate::sim) fn check_may_send(&mut self, command: Number, attempt: AttemptId) -> Checked {
        let detail = format!("c{command} is the command of no delivery");
        let (delivery, question) = self.delivery_of(command).ok_or(Violation { invariant: OWNERS_WORD, detail })?;
        // An owner who releases it vouches for the lives before.
        let is_vouched_for = |other: &AttemptId| {
            other.incarnation != attempt.incarnation
                && delivery.released_in.is_some_and(|life| life.0 > other.incarnation.0)
        };
        let sends = self.sends_of(delivery).filter(|other| !is_vouched_for(other)).count();
        ensure!(sends == 0, SENT_ONCE, "{} goes out again, as c{command}", delivery.shown.delivery_id);
        let objection = self.objection_to(command);
        ensure!(objection.is_none(), OWNERS_WORD, "c{command} was launched, though {}", objection.unwrap_or_default());
        match question {
            Some(question) => {
                let answer = self.ledger.last_answer(question).request.answer.as_ref().map(|answer| &answer.value);
                ensure!(
                    answer == Some(&Json::string("accept")),
                    OWNERS_WORD,
                    "c{command} follows the answer {answer:?}"
                );
            }
            None => ensure!(delivery.commands.len() == 1, OWNERS_WORD, "c{command} tries again with no approval"),
        }
        let serial = delivery.serial;
        self.machines.office.outside.handed.insert(attempt, serial);
        Ok(())
    }

    /// Why a delivery's command may not go out now.
    pub(in crate::sim) fn objection_to(&self, command: Number) -> Option<&'static str> {
        let (Delivery { shown, .. }, question) = self.delivery_of(command)?;
        let stand_in = self.machines.office.past.settings.stand_in(&shown.role_id).ok();
        match stand_in.and_then(|it| Some((it.enabled, it.connection(&shown.source)?.policy.auto_reply))) {
            None => Some("its source is not connected"),
            Some((true, true)) => None,
            Some(_) => question.is_none().then_some("there is no grant"),
        }
    }

    /// Each has the state of its question or its command, and the question shows its draft.
    pub(in crate::sim) fn compare_deliveries(&self) -> Checked {
        for Delivery { shown, state, question, commands, .. } in self.machines.office.past.deliveries.values() {
            let id = &shown.delivery_id;
            if let Some(entry) = question.map(|number| &self.ledger.commands[number]) {
                ensure!(
                    entry.is_asking == (state == "awaiting_user"),
                    PROGRESS,
                    "{id} is {state}, unlike its question"
                );
                let asked = entry.receipt().and_then(|receipt| receipt.questions.first()).filter(|_| entry.is_asking);
                let is_shown = asked.is_none_or(|asked| asked.prompt.ends_with(&shown.content));
                ensure!(is_shown, OWNERS_WORD, "the question about {id} does not show its text");
            } else {
                let receipt = commands.last().and_then(|(number, _)| self.ledger.commands[*number].receipt());
                let known = receipt.map(|receipt| receipt.state);
                ensure!(
                    known.map(CommandState::name) == Some(state.as_str()),
                    ONE_TRANSACTION,
                    "{id} is {state}, and its command {known:?}"
                );
            }
        }
        Ok(())
    }

    /// With the question that came before the command.
    fn delivery_of(&self, command: Number) -> Option<(&Delivery, Option<Number>)> {
        self.machines
            .office
            .past
            .deliveries
            .values()
            .find_map(|delivery| Some((delivery, delivery.commands.iter().find(|(number, _)| *number == command)?.1)))
    }

    fn sends_of(&self, delivery: &Delivery) -> impl Iterator<Item = &AttemptId> {
        let (handed, serial) = (self.machines.office.outside.handed.iter(), delivery.serial);
        handed.filter(move |(_, sent)| **sent == serial).map(|(attempt, _)| attempt)
    }
}
