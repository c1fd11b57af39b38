//! Replies to work that has all the turns open that it may. They wait with that work, and hold up no other.

use std::ops::Range;

use quittance_engine::{Result, Scope, Seq, Shelf, limits::PAGE_ITEMS, machines::Term};

use super::{Request, Sender, Work, WorkEvent, begin_unattended_turn, turns::take_events};
use crate::{
    event::{self, Fate},
    records::Records,
};

/// The events of each plan that found the work full, in order.
pub(super) const BACKLOG: Shelf<Vec<Seq>> = Shelf::new("backlog");

/// Gives replies to their work: in a turn now, or in one that they share later.
pub fn give_replies(desk: &mut Scope<'_, '_>, seq: Seq, events: Vec<Seq>) -> Result<()> {
    let work: Work = desk.stored(seq)?;
    if !work.is_full() && work.backlog.is_empty() {
        return begin_unattended_turn(desk, seq, Request { events, ..Sender::Reply.into() });
    }
    let group = take_events(desk, seq, &events, false)?;
    desk.send::<Work>(seq, &WorkEvent::Deferred { group, events })
}

/// Makes one turn of the front of the backlog, and goes on for as long as there is room.
pub(super) fn resume(desk: &mut Scope<'_, '_>, seq: Seq) -> Result<()> {
    loop {
        let work: Work = desk.stored(seq)?;
        if work.is_full() || work.backlog.is_empty() {
            return Ok(());
        }
        let (mut rest, mut events) = (work.backlog, Vec::new());
        while let Some(number) = (events.len() < PAGE_ITEMS).then(|| rest.next()).flatten() {
            events.extend(take(&mut desk.as_machine::<Work>(seq), number)?);
        }
        desk.begin_cascade();
        desk.send::<Work>(seq, &WorkEvent::Resumed(rest.start))?;
        begin_unattended_turn(desk, seq, Request { events, ..Sender::Reply.into() })?;
    }
}

pub(super) fn cancel(work: &mut Scope<'_, '_>, numbers: Range<u64>) -> Result<()> {
    for number in numbers {
        work.begin_cascade();
        take(work, number)?.into_iter().try_for_each(|event| event::decide(work, event, Fate::Cancel))?;
    }
    Ok(())
}

fn take(work: &mut Scope<'_, '_>, number: u64) -> Result<Vec<Seq>> {
    let events = work.lookup().row(&BACKLOG, &Term::Number(number))?.unwrap_or_default();
    work.remove(&BACKLOG, &Term::Number(number));
    Ok(events.to_vec())
}
