//! A proposal as the origin of its question, and what confirming it does.

use std::collections::BTreeMap;

use quittance_engine::{
    Error, Followed, Kind, Lookup, Result, Scope, Seq,
    machines::{Diagram, command::Progress, diagram},
};

use super::{
    Continuation, ContinuationEvent, Effect,
    proposals::{DRAFT, change_open, question_ids},
};
use crate::{
    consent::{self, Word},
    desk::desk_of,
    records::{ONLY, Records},
    settings,
    work::{self, Request, Sender, Work},
};

const GO_ON: &str = "Your owner has confirmed the change of settings that you proposed, and it is saved. Go on with \
    their request.";

impl Kind for Continuation {
    const EVENTS_ARE_DATA: bool = true;

    fn perform(effect: Effect, scope: &mut Scope<'_, '_>) -> Result<()> {
        let (own, mut desk) = (scope.machine(), desk_of(scope)?);
        match effect {
            Effect::Close => {
                change_open(&mut desk, |open| open.retain(|&proposal| proposal != own))?;
                desk.cancel(&question_ids(own))
            }
            Effect::Save => {
                let draft = desk.shelved(own, &DRAFT, &ONLY)?.ok_or_else(|| Error::damaged("a proposal is missing"))?;
                settings::save(&mut desk, draft.settings.clone(), &BTreeMap::new()).map(drop)
            }
            Effect::Wake(request) => wake(&mut desk, own, request),
        }
    }

    fn on_receipt(&self, command: Followed<'_>, _: &mut Lookup<'_, '_>) -> Result<Option<ContinuationEvent>> {
        Ok(consent::word_in(command).map(|word| match word {
            Word::Yes => ContinuationEvent::Confirm,
            Word::No => ContinuationEvent::Decline,
            Word::Withdrawn => ContinuationEvent::Withdraw,
        }))
    }

    fn on_refusal(_: ContinuationEvent, why: &Error) -> Option<ContinuationEvent> {
        Some(ContinuationEvent::Fail(why.clone().into()))
    }

    fn diagram() -> Diagram {
        diagram::<Self>()
    }
}

fn wake(desk: &mut Scope<'_, '_>, machine: Seq, request: Seq) -> Result<()> {
    let conversation = desk.stored::<Continuation>(machine)?.conversation;
    if desk.stored::<Work>(conversation)?.request != Some(request) {
        return desk.send::<Continuation>(machine, &ContinuationEvent::Overtake);
    }
    let turn = Request { text: GO_ON.into(), ..Sender::Continuation { machine, request }.into() };
    work::begin_turn(desk, conversation, turn)?;
    desk.send::<Continuation>(machine, &ContinuationEvent::Receipt(Progress::QUEUED))
}
