//! Recording a draft, once however often an agent asks.

use quittance_engine::{
    AttemptId, CommandState, Error, ErrorCode, Result, Scope, Seq, Shelf,
    decide::Transact,
    machines::{Machine, Term},
};

use super::{DRAFT, DeliveryEvent, DeliveryMachine, Phase, grant};
use crate::{
    Desk, Id,
    event::EventMachine,
    once::fingerprint,
    provider::{Action, Draft, REPLY},
    records::{ONLY, Records},
    tools::{Actor, Post, denied},
    work::WorkKind,
};

/// Deliveries, under what was asked for, the id and the content of the event that they answer, and the turn that asked.
const EARLIER: Shelf<Vec<Seq>> = Shelf::new("deliveries");

const DELIVERIES_A_TURN: usize = 16;
/// Further replies to one event need the owner's word, whatever they have granted.
const GRANTED_REPLIES: usize = 3;

/// What an agent has asked for, and what its provider would send for that.
#[derive(Clone, Debug)]
pub struct Drafted {
    /// The request.
    pub action: Action,
    /// The record of its `original`.
    pub original: Option<Seq>,
    /// The provider's draft.
    pub draft: Draft,
    /// Whether the standing grant is known not to cover it, as when its reviewer has not approved.
    pub needs_owner: bool,
}

impl Drafted {
    /// Records it for an attempt that is at work, as the core takes that. It gives the delivery.
    pub fn transaction(self, attempt: AttemptId) -> Transact<Id> {
        let bytes = self.draft.content.len() + self.draft.payload.as_str().len();
        let work = move |desk: &mut Scope<'_, '_>| {
            desk.lookup().at_work(attempt)?;
            let actor = Actor::of(desk, attempt)?;
            self.record(desk, &actor).map(Id::of::<DeliveryMachine>)
        };
        Transact::new::<Desk>(work).weighing(bytes)
    }

    fn record(self, desk: &mut Scope<'_, '_>, actor: &Actor) -> Result<Seq> {
        let Self { action: Action { source, action, input, .. }, original, draft, needs_owner } = self;
        let (Post::Work(work, own), true) = (&actor.post, actor.may_send() && actor.sources().contains(&source)) else {
            return Err(denied("this command may not send through that source"));
        };
        let event = original.map(|seq| desk.stored::<EventMachine>(seq)).transpose()?;
        if event.as_ref().is_some_and(|event| event.work != Some(*work) || event.source != source) {
            return Err(denied("the event belongs to other work, or came from another source"));
        }

        // Versions of an object share its id, and an event may move between pieces of work.
        let answered = event.as_ref().map(|event| (&actor.role, &source, &event.id));
        let asker = answered.is_none().then_some(work);
        let same = key("same", &(&answered, asker, &source, &action, &input))?;
        let last = earlier(desk, &same)?.pop();
        if let Some((seq, _)) = last.as_ref().filter(|(_, last)| last.stands_for_a_repeat(actor.turn)) {
            return Ok(*seq);
        }
        let of_turn = key("turn", &actor.turn)?;
        if earlier(desk, &of_turn)?.len() >= DELIVERIES_A_TURN {
            return Err(Error::new(
                ErrorCode::TooLarge,
                format!("one turn may ask for {DELIVERIES_A_TURN} deliveries"),
            ));
        }
        let to_event = answered.as_ref().map(|answered| key("event", answered)).transpose()?;
        let replies = to_event.as_ref().map_or(Ok(Vec::new()), |key| earlier(desk, key))?;
        // A mail that is moved away and back comes again under another id.
        let content = original.zip(event.as_ref()).map(|(seq, event)| event.content(desk, seq)).transpose()?;
        let to_twin = content
            .as_ref()
            .map(|it| key("twin", &(&actor.role, &source, it.at, &it.sender_id, &it.text)))
            .transpose()?;
        let twins = to_twin.as_ref().map_or(Ok(Vec::new()), |key| earlier(desk, key))?;
        // The store that this one is a backup of may have answered it.
        let may_repeat = twins.iter().any(|(_, reply)| reply.original != original && reply.phase != Phase::Declined)
            || event.as_ref().is_some_and(|it| desk.lookup().is_before_restore(it.at.min(it.received_at)))
            || replies.iter().any(|(_, reply)| reply.is_in_doubt())
            || last.is_some_and(|(_, last)| last.may_repeat || last.is_in_doubt() || last.is_in(CommandState::Settled));
        // Other words are no way round an unknown outcome, or round the owner's no.
        let is_granted = action == REPLY
            && !needs_owner
            && !may_repeat
            && draft.only_to_sender
            && own.kind == WorkKind::Outside
            && actor.stand_in()?.may_reply_unasked(&source)
            && replies.len() < GRANTED_REPLIES
            && replies.iter().all(|(_, reply)| reply.is_in(CommandState::Settled))
            && match event.as_ref().zip(content) {
                Some((event, content)) => grant::spend(desk, event, content.sender_id.as_ref())?,
                None => false,
            };

        let machine = DeliveryMachine {
            role: actor.role.clone(),
            work: *work,
            turn: actor.turn,
            source: source.clone(),
            action,
            original,
            key: format!("{:016x}{:016x}", desk.random(), desk.random()).into(),
            round: 0,
            may_repeat,
            phase: Phase::Drafted,
            error: None,
        };
        let seq = desk.create(None, machine)?.seq;
        desk.as_machine::<DeliveryMachine>(seq).put(&DRAFT, &ONLY, draft);
        desk.put(&EARLIER, &same, vec![seq]);
        for key in [of_turn].into_iter().chain(to_event).chain(to_twin) {
            let all = desk.desk_row(&EARLIER, &key)?.iter().copied().chain([seq]).collect();
            desk.put(&EARLIER, &key, all);
        }
        desk.send::<DeliveryMachine>(seq, if is_granted { &DeliveryEvent::Grant } else { &DeliveryEvent::Ask })?;
        Ok(seq)
    }
}

impl DeliveryMachine {
    /// Whether the same request, made in `turn`, means this very delivery. A later turn may ask again for what was
    /// not sent from this store, and for a message that answers nothing and was sent, such as a daily report.
    fn stands_for_a_repeat(&self, turn: Seq) -> bool {
        let has_answered = self.original.is_some() && self.is_in(CommandState::Settled);
        self.turn == turn || !self.is_finished() || self.is_in(CommandState::Abandoned) || has_answered
    }

    fn is_in_doubt(&self) -> bool {
        self.phase == Phase::Lapsed || self.is_in(CommandState::RecoveryRequired) || self.is_in(CommandState::Abandoned)
    }
}

pub(super) fn key(sort: &str, parts: &impl serde::Serialize) -> Result<Term> {
    Ok(Term::Text(format!("{sort} {}", fingerprint(parts)?).into()))
}

fn earlier(desk: &mut Scope<'_, '_>, key: &Term) -> Result<Vec<(Seq, DeliveryMachine)>> {
    desk.desk_row(&EARLIER, key)?.iter().map(|&seq| Ok((seq, desk.stored(seq)?))).collect()
}
