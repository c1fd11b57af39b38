//! A delivery as the origin of its questions and commands.

use quittance_engine::{
    Clearance, CommandState, Error, Failure, Followed, Kind, Lookup, NewCommand, QUESTION_RUNTIME, Result, Scope, Seq,
    Shelf, Ties,
    machines::{Diagram, command::Progress, diagram},
    read::{self, Link},
};
use quittance_store::Incarnation;

use super::{DRAFT, DeliveryEvent, DeliveryMachine, DeliveryRef, Effect, Phase, RUNTIME};
use crate::{
    Id, consent,
    desk::desk_of,
    event::Antecedent,
    intake,
    provider::{Delivered, Draft},
    records::{ONLY, Records, encoded},
    settings::Settings,
    work::{self, Message, MessageKind, Work, WorkEvent, WorkKind},
};

/// The life of the store in which its latest question was asked.
const ASKED_IN: Shelf<Incarnation> = Shelf::new("asked in");

impl Kind for DeliveryMachine {
    // The store that this one is a backup of may have sent it since.
    const HELD_AFTER_RESTORE: bool = true;
    const EVENTS_ARE_DATA: bool = true;

    fn perform(effect: Effect, scope: &mut Scope<'_, '_>) -> Result<()> {
        let own = scope.machine();
        let (delivery, draft) = (scope.stored::<Self>(own)?, draft_of(scope, own)?);
        match effect {
            Effect::Ask => {
                let (ids, life) = (delivery.question(own), scope.life());
                scope.put(&ASKED_IN, &ONLY, life);
                scope
                    .ask(ids.task_id, ids.command_id, consent::question("approval", delivery.prompt(&draft)), None)
                    .map(drop)
            }
            Effect::Send => {
                let (ids, input) = (delivery.command(own), encoded(&DeliveryRef { delivery_id: Id::of::<Self>(own) })?);
                let title = Some(format!("{} through {}", delivery.action, delivery.source));
                let command = NewCommand { title, ..NewCommand::new(ids.task_id, ids.command_id, RUNTIME, input) };
                scope.submit_with(command, Ties { awaits_runner: true, ..Ties::default() }).map(drop)
            }
            Effect::Report => delivery.report(&mut desk_of(scope)?, own, &draft),
            // Outside text must not find its way into a conversation.
            Effect::Thread(_) if scope.stored::<Work>(delivery.work)?.kind != WorkKind::Outside => Ok(()),
            Effect::Thread(message_id) => {
                // By way of the event, a reply finds the work that has that now.
                let about = delivery.original.map_or(Antecedent::Work(delivery.work), Antecedent::Event);
                intake::note_sent(&mut desk_of(scope)?, &delivery.role, &delivery.source, &message_id, about);
                Ok(())
            }
        }
    }

    fn on_receipt(&self, command: Followed<'_>, store: &mut Lookup<'_, '_>) -> Result<Option<DeliveryEvent>> {
        if command.accepted.runtime.as_str() == QUESTION_RUNTIME {
            let is_from_backup = store.row(&ASKED_IN, &ONLY)?.is_some_and(|life| *life != store.incarnation());
            return Ok(consent::word_in(command).map(|word| match word {
                consent::Word::Yes => DeliveryEvent::Approve,
                consent::Word::No => DeliveryEvent::Decline,
                consent::Word::Withdrawn if is_from_backup => DeliveryEvent::Lapse,
                consent::Word::Withdrawn => DeliveryEvent::Withdraw(None),
            }));
        }
        let Phase::Sending(known) = self.phase else { return Ok(None) };
        let progress = known.after(command.seq, &command);
        let doubt = command.uncertainty.as_ref().map(|doubt| doubt.reason.clone().into());
        let message_id = command.result.as_ref().and_then(|result| result.decode::<Delivered>().ok()?.message_id);
        Ok((progress != known).then(|| DeliveryEvent::Receipt {
            progress,
            error: doubt.or(command.error.clone()),
            message_id,
        }))
    }

    fn on_refusal(refused: DeliveryEvent, why: &Error) -> Option<DeliveryEvent> {
        let mut error = Failure::from(why.clone());
        match refused {
            DeliveryEvent::Approve => Some(DeliveryEvent::Withdraw(Some(error))),
            // Nothing was sent and the owner cannot be asked, as about a draft that is too large to show.
            DeliveryEvent::Receipt { progress, error: cause, .. } if progress.state == CommandState::Failed => {
                let cause = cause.map(|cause| cause.message).unwrap_or_default();
                error.message = format!("{cause}; and no approval could be asked for: {}", error.message);
                let progress = Progress { state: CommandState::Cancelled, ..progress };
                Some(DeliveryEvent::Receipt { progress, error: Some(error), message_id: None })
            }
            _ => None,
        }
    }

    fn before_launch(&self, _: Followed<'_>, store: &mut Lookup<'_, '_>) -> Result<Clearance> {
        Ok(self.objection(&*store.settings()?).map_or(Clearance::Go(None), |reason| Clearance::Cancel(reason.into())))
    }

    fn links(&self, own: Seq, records: &read::Records<'_>) -> Result<Vec<Link>> {
        self.own_links(own, records)
    }

    fn diagram() -> Diagram {
        diagram::<Self>()
    }
}

/// Closes the questions of the deliveries that some work has asked for.
pub fn withdraw_approvals(desk: &mut Scope<'_, '_>, work: Seq) -> Result<()> {
    for seq in desk.lookup().committed_in::<DeliveryMachine>(CommandState::AwaitingUser.name())? {
        let delivery: DeliveryMachine = desk.stored(seq)?;
        if delivery.work == work && delivery.phase == Phase::Asking {
            desk.begin_cascade();
            desk.cancel(&delivery.question(seq))?;
        }
    }
    Ok(())
}

pub(super) fn draft_of(records: &mut impl Records, delivery: Seq) -> Result<std::sync::Arc<Draft>> {
    records.shelved(delivery, &DRAFT, &ONLY)?.ok_or_else(|| Error::damaged("a delivery's draft is missing"))
}

impl DeliveryMachine {
    /// Why it may not go out now.
    pub(super) fn objection(&self, settings: &Settings) -> Option<&'static str> {
        match settings.stand_in(&self.role).ok().filter(|stand_in| stand_in.connection(&self.source).is_some()) {
            None => Some("its source is no longer connected"),
            Some(stand_in) if self.round == 0 && !stand_in.may_reply_unasked(&self.source) => {
                Some("the standing grant to reply has been taken back")
            }
            Some(_) => None,
        }
    }

    fn report(&self, desk: &mut Scope<'_, '_>, own: Seq, draft: &Draft) -> Result<()> {
        let (state, text) = self.outcome(draft);
        let message = Message::new(MessageKind::Notice, &text, desk.lookup().now());
        let message = Message { from: Some(Id::of::<Self>(own)), state, ..message };
        if desk.stored::<Work>(self.work)?.kind != WorkKind::Conversation {
            desk.send::<Work>(self.work, &WorkEvent::Noted(message.clone()))?;
        }
        work::note(desk, &self.role, message)
    }
}
