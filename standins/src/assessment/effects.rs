//! A batch as the origin of its command, and what its end does to its events.

use std::collections::BTreeSet;

use quittance_engine::{
    Clearance, Followed, Kind, Lookup, Result, Scope, Seq,
    machines::{Diagram, diagram},
    read::{self, LINKS, Link},
};

use super::{Assessment, AssessmentEvent, EVENTS, Effect, batches::change_unfinished};
use crate::{
    desk::{DeskEvent, desk_of, tell},
    event::{self, EventMachine, EventState, Fate},
    lanes::{self, End, Line},
    memory,
    preface::{self, Preface},
    records::{ONLY, Records},
    tools::batch_events,
    work::Work,
};

const DUTY: &str = "You are given a batch of their incoming events, and you decide what each needs. Do none of the work \
    here. Use read_work to see an event in full and the work that exists, continue_task for events that belong to such \
    work, create_task for those that need new work, and notify for what your owner should only know. An event that you \
    leave alone is marked as ignored.";

impl Kind for Assessment {
    const EVENTS_ARE_DATA: bool = true;

    fn perform(effect: Effect, scope: &mut Scope<'_, '_>) -> Result<()> {
        if let Effect::Withdraw(command) = &effect {
            return scope.cancel(command);
        }
        let (own, mut desk) = (scope.machine(), desk_of(scope)?);
        desk.begin_cascade();
        let left = untouched(&mut desk, own)?;
        match effect {
            Effect::Hold if left.is_empty() => return desk.send::<Self>(own, &AssessmentEvent::Check),
            Effect::Hold | Effect::Withdraw(_) => return tell(&mut desk, &DeskEvent::Nudge),
            Effect::Release => left.iter().rev().try_for_each(|(seq, event)| put_back(&mut desk, *seq, event))?,
            Effect::IgnoreTheRest => {
                left.iter().try_for_each(|(seq, _)| event::decide(&mut desk, *seq, Fate::Ignore))?
            }
        }
        change_unfinished(&mut desk, |batches| batches.retain(|&batch| batch != own))?;
        tell(&mut desk, &DeskEvent::Nudge)
    }

    fn on_receipt(&self, command: Followed<'_>, _: &mut Lookup<'_, '_>) -> Result<Option<AssessmentEvent>> {
        let progress = self.progress.after(command.seq, &command);
        Ok((progress != self.progress).then(|| AssessmentEvent::Receipt(progress, command.error.clone())))
    }

    fn before_launch(&self, command: Followed<'_>, store: &mut Lookup<'_, '_>) -> Result<Clearance> {
        let settings = store.settings()?;
        // A person's answer carries on what has begun, though a stale batch has no tools.
        let may_go = !self.is_stale || command.relation().is_some();
        let Some(stand_in) = settings.stand_in(&self.role).ok().filter(|_| may_go) else {
            return Ok(Clearance::Cancel("the settings have changed since the batch was made".into()));
        };
        if !preface::may_brief(store, &command.accepted.runtime)? {
            return Ok(Clearance::Cancel(preface::UNTRUSTED_SETTINGS.into()));
        }
        let preface = Preface {
            settings: &settings,
            stand_in,
            duty: DUTY,
            recent: None,
            asks_first: Some(self.asks_first),
            sources: Some(&self.sources),
            memories: memory::of_sources(stand_in, &self.sources),
        };
        preface.brief(store, command.seq).map(Clearance::Brief)
    }

    fn links(&self, own: Seq, mut records: &read::Records<'_>) -> Result<Vec<Link>> {
        let events = records.shelved(own, &EVENTS, &ONLY)?.unwrap_or_default();
        let events = events.iter().rev().take(LINKS).map(|&event| Link::to::<EventMachine>("event", event));
        Ok(events.chain(self.links_of_command(own, own, records)?).collect())
    }

    fn links_of_command(&self, own: Seq, _: Seq, mut records: &read::Records<'_>) -> Result<Vec<Link>> {
        let events = batch_events(&mut records, own)?.into_iter().filter(|(_, event)| event.assessment == Some(own));
        let works: BTreeSet<_> = events.filter_map(|(_, event)| event.work).collect();
        Ok(works.into_iter().rev().take(LINKS).map(|work| Link::to::<Work>("work", work)).collect())
    }

    fn diagram() -> Diagram {
        diagram::<Self>()
    }
}

/// The batch's events that no work has taken. Those whose connection has ended are cancelled on the way.
fn untouched(desk: &mut Scope<'_, '_>, batch: Seq) -> Result<Vec<(Seq, EventMachine)>> {
    let settings = desk.settings()?;
    let (live, mut left) = (settings.links_by_enablement(), Vec::new());
    for &seq in desk.shelved(batch, &EVENTS, &ONLY)?.unwrap_or_default().iter() {
        match desk.stored::<EventMachine>(seq)? {
            event if event.state != EventState::Assessing => {}
            event if live.contains_key(&event.enablement) => left.push((seq, event)),
            _ => event::decide(desk, seq, Fate::Cancel)?,
        }
    }
    Ok(left)
}

fn put_back(desk: &mut Scope<'_, '_>, seq: Seq, event: &EventMachine) -> Result<()> {
    let line = if event.follows.is_some() { Line::Replies } else { Line::Fresh };
    let place = lanes::next_place(desk, event.enablement, line, End::Front)?;
    event::decide(desk, seq, Fate::Return(place))?;
    lanes::add(desk, event.enablement, place, End::Front, (seq, event.received_at))
}
