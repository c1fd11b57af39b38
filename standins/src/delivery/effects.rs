//! A delivery as the origin of its questions and commands.

use quittance_engine::{
    Clearance, CommandState, Error, Followed, Kind, Lookup, NewCommand, QUESTION_RUNTIME, Result, Scope, Seq, Ties,
    machines::{Diagram, diagram},
    read::{self, Link},
};

use super::{DRAFT, DeliveryEvent, DeliveryMachine, DeliveryRef, Effect, Phase, RUNTIME};
use crate::{
    Id, consent,
    desk::desk_of,
    event::Antecedent,
    intake,
    provider::{Delivered, Draft},
    records::{ONLY, Records, encoded},
    work::{self, Message, MessageKind, Work, WorkEvent, WorkKind},
};

impl Kind for DeliveryMachine {
    // The store that this one is a backup of may have sent it since.
    const HELD_AFTER_RESTORE: bool = true;
    const EVENTS_ARE_DATA: bool = true;

    fn perform(effect: Effect, scope: &mut Scope<'_, '_>) -> Result<()> {
        let own = scope.machine();
        let (delivery, draft) = (scope.stored::<Self>(own)?, draft_of(scope, own)?);
        match effect {
            Effect::Ask => {
                let ids = delivery.question(own);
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

    fn on_receipt(&self, command: Followed<'_>, _: &mut Lookup<'_, '_>) -> Result<Option<DeliveryEvent>> {
        if command.accepted.runtime.as_str() == QUESTION_RUNTIME {
            return Ok(consent::word_in(command).map(|word| match word {
                consent::Word::Yes => DeliveryEvent::Approve,
                consent::Word::No => DeliveryEvent::Decline,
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
        matches!(refused, DeliveryEvent::Approve).then(|| DeliveryEvent::Withdraw(Some(why.clone().into())))
    }

    fn before_launch(&self, _: Followed<'_>, store: &mut Lookup<'_, '_>) -> Result<Clearance> {
        let settings = store.settings()?;
        Ok(match settings.stand_in(&self.role).ok().filter(|stand_in| stand_in.connection(&self.source).is_some()) {
            None => Clearance::Cancel("its source is no longer connected".into()),
            Some(stand_in) if self.round == 0 && !stand_in.may_reply_unasked(&self.source) => {
                Clearance::Cancel("the standing grant to reply has been taken back".into())
            }
            Some(_) => Clearance::Go(None),
        })
    }

    fn links(&self, own: Seq, records: &read::Records<'_>) -> Result<Vec<Link>> {
        self.own_links(own, records)
    }

    fn diagram() -> Diagram {
        diagram::<Self>()
    }
}

pub(super) fn draft_of(records: &mut impl Records, delivery: Seq) -> Result<std::sync::Arc<Draft>> {
    records.shelved(delivery, &DRAFT, &ONLY)?.ok_or_else(|| Error::damaged("a delivery's draft is missing"))
}

impl DeliveryMachine {
    /// The content comes last, so that nothing in it can pass for the host's own words.
    fn prompt(&self, Draft { recipients, content, .. }: &Draft) -> String {
        let earlier = self.error.as_ref().map(|error| format!("Nothing was sent last time: {:?}\n", error.message));
        let (role, action, source) = (&self.role, &self.action, self.source.to_string());
        format!(
            "{}May the stand-in {role:?} {action} through {source:?}?\nIt goes to {recipients:?}, and all that follows is sent.\n\n{content}",
            earlier.unwrap_or_default()
        )
    }

    fn report(&self, desk: &mut Scope<'_, '_>, own: Seq, draft: &Draft) -> Result<()> {
        let (state, outcome) = match self.phase {
            Phase::Sending(progress) if progress.state == CommandState::Settled => {
                (progress.state, "was taken by the service")
            }
            Phase::Sending(progress) if progress.state != CommandState::Cancelled => {
                (progress.state, "may or may not have been sent, and will not be sent again")
            }
            Phase::Declined => (CommandState::Cancelled, "was declined, and not sent"),
            _ => (CommandState::Cancelled, "was cancelled, and not sent"),
        };
        let cause = self.error.as_ref().map_or(String::new(), |error| format!(": {}", error.message));
        let text = format!("The {} to {} {outcome}{cause}", self.action, draft.recipients.join(", "));
        let message = Message::new(MessageKind::Notice, &text, desk.lookup().now());
        let message = Message { from: Some(Id::of::<Self>(own)), state: Some(state), ..message };
        if desk.stored::<Work>(self.work)?.kind != WorkKind::Conversation {
            desk.send::<Work>(self.work, &WorkEvent::Noted(message.clone()))?;
        }
        work::note(desk, &self.role, message)
    }
}
