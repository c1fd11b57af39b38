//! The pending events of each connection, in order.
//!
//! A queue is a linked list of small rows. So adding, removing and reading its front cost the same however many
//! events wait or have passed, and need no scan.

use std::{
    collections::{BTreeSet, VecDeque},
    sync::Arc,
};

use quittance_engine::{Error, Result, Scope, Seq, Shelf, Timestamp, machines::Term};
use serde::{Deserialize, Serialize};

use crate::{
    desk::{DeskEvent, tell},
    event::{self, Fate},
    projects,
    records::{ONLY, Records},
    settings::Enablement,
};

const LANES: Shelf<Lane> = Shelf::new("lanes");
const CHUNKS: Shelf<Chunk> = Shelf::new("chunks");
/// The lanes that have pending events.
const WAITING: Shelf<BTreeSet<Enablement>> = Shelf::new("waiting");

const CHUNK_EVENTS: usize = 64;
const CANCELLED_A_STEP: usize = 1000;
/// The most work that a lane has queued. The rest of a flood stays pending, on disk.
const QUEUED_WORK: usize = 256;
/// Past this much, a lane's work gives way to that of the others.
const PROMPT_WORK: usize = 4;

/// Field names are part of the stored format.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Lane {
    /// By [`Line`].
    queues: [Queue; 2],
    /// Its work that has not begun, and how much of that gives way.
    queued: usize,
    yielding: usize,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
struct Queue {
    /// By [`End`].
    ends: [Option<u64>; 2],
    events: usize,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Chunk {
    /// By [`End`].
    neighbours: [Option<u64>; 2],
    entries: VecDeque<Entry>,
}

/// An event, and when it was received.
pub type Entry = (Seq, Timestamp);

/// Replies queue apart, since they go on to their work while others wait for a batch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Line {
    #[default]
    Fresh,
    Replies,
}

#[derive(Clone, Copy, PartialEq)]
pub enum End {
    Front,
    Back,
}

/// A queue of a lane, and a row of that.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place(pub Line, u64);

/// What queued work takes up in its lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Seat {
    lane: Enablement,
    pub yields: bool,
}

impl Lane {
    pub fn pending(&self) -> usize {
        self.queues.iter().map(|queue| queue.events).sum()
    }

    pub fn pending_in(&self, line: Line) -> usize {
        self.queues[line as usize].events
    }

    /// How much more work it may queue.
    pub fn room(&self) -> usize {
        QUEUED_WORK.saturating_sub(self.queued)
    }

    /// Up to `limit` entries from the front of one queue.
    pub fn front(&self, desk: &mut Scope<'_, '_>, line: Line, limit: usize) -> Result<Vec<Entry>> {
        let (mut entries, mut next) = (Vec::new(), self.queues[line as usize].ends[End::Front as usize]);
        while let Some(id) = next.filter(|_| entries.len() < limit) {
            let chunk = chunk(desk, id)?;
            entries.extend(chunk.entries.iter().take(limit - entries.len()));
            next = chunk.neighbours[End::Back as usize];
        }
        Ok(entries)
    }
}

/// Each lane that has pending events.
pub fn waiting(records: &mut impl Records) -> Result<Vec<(Enablement, Arc<Lane>)>> {
    let ids = records.desk_row(&WAITING, &ONLY)?;
    ids.iter().map(|&id| Ok((id, records.desk_row(&LANES, &Term::Number(id.0))?))).collect()
}

pub fn lane(desk: &mut Scope<'_, '_>, id: Enablement) -> Result<Arc<Lane>> {
    Ok(desk.lookup().row(&LANES, &Term::Number(id.0))?.unwrap_or_default())
}

/// Where the next event at that end would go. It changes nothing.
pub fn next_place(desk: &mut Scope<'_, '_>, id: Enablement, line: Line, end: End) -> Result<Place> {
    match lane(desk, id)?.queues[line as usize].ends[end as usize] {
        Some(last) if chunk(desk, last)?.entries.len() < CHUNK_EVENTS => Ok(Place(line, last)),
        _ => Ok(Place(line, desk.random())),
    }
}

/// Adds an event at its [`next_place`].
pub fn add(desk: &mut Scope<'_, '_>, id: Enablement, Place(line, row): Place, end: End, entry: Entry) -> Result<()> {
    let (outer, inner) = (end as usize, 1 - end as usize);
    change_lane(desk, id, |desk, lane| {
        let queue = &mut lane.queues[line as usize];
        let mut added_to = Chunk::default();
        match queue.ends[outer].replace(row) {
            Some(last) if last == row => added_to = Arc::unwrap_or_clone(chunk(desk, row)?),
            Some(last) => {
                link(desk, last, outer, Some(row))?;
                added_to.neighbours[inner] = Some(last);
            }
            None => queue.ends[inner] = Some(row),
        }
        if end == End::Front {
            added_to.entries.push_front(entry)
        } else {
            added_to.entries.push_back(entry)
        }
        desk.put(&CHUNKS, &Term::Number(row), added_to);
        queue.events += 1;
        Ok(())
    })
}

pub fn remove(desk: &mut Scope<'_, '_>, id: Enablement, Place(line, row): Place, event: Seq) -> Result<()> {
    change_lane(desk, id, |desk, lane| {
        let (queue, mut left) = (&mut lane.queues[line as usize], Arc::unwrap_or_clone(chunk(desk, row)?));
        left.entries.retain(|(seq, _)| *seq != event);
        queue.events = queue.events.saturating_sub(1);
        if !left.entries.is_empty() {
            desk.put(&CHUNKS, &Term::Number(row), left);
            return Ok(());
        }
        desk.remove(&CHUNKS, &Term::Number(row));
        for (outer, inner) in [(0, 1), (1, 0)] {
            match left.neighbours[outer] {
                Some(neighbour) => link(desk, neighbour, inner, left.neighbours[inner])?,
                None => queue.ends[outer] = left.neighbours[inner],
            }
        }
        Ok(())
    })
}

/// Counts new work as queued in a lane.
pub fn take_seat(desk: &mut Scope<'_, '_>, id: Enablement) -> Result<Seat> {
    change_lane(desk, id, |_, lane| {
        // While any of its work gives way, so does all that follows, which keeps the lane in order.
        let yields = lane.yielding > 0 || lane.queued >= PROMPT_WORK;
        (lane.queued, lane.yielding) = (lane.queued + 1, lane.yielding + usize::from(yields));
        Ok(Seat { lane: id, yields })
    })
}

pub fn leave_seat(desk: &mut Scope<'_, '_>, seat: Seat) -> Result<()> {
    let wants_more = change_lane(desk, seat.lane, |_, lane| {
        (lane.queued, lane.yielding) =
            (lane.queued.saturating_sub(1), lane.yielding.saturating_sub(seat.yields.into()));
        Ok(lane.pending() > 0 && lane.queued <= QUEUED_WORK / 2)
    })?;
    if wants_more { tell(desk, &DeskEvent::Nudge) } else { Ok(()) }
}

/// Cancels the pending events of connections that have ended: some now, and the rest at the desk's next turn.
/// An assignment that another connection covers goes to that one's lane instead.
pub fn drain_retired(desk: &mut Scope<'_, '_>) -> Result<()> {
    let settings = desk.settings()?;
    let (live, mut budget) = (settings.links_by_enablement(), CANCELLED_A_STEP);
    for (_, lane) in waiting(desk)?.into_iter().filter(|(id, _)| !live.contains_key(id)) {
        for line in [Line::Fresh, Line::Replies] {
            for entry @ (seq, _) in lane.front(desk, line, budget)? {
                match projects::lane_for(&settings, &desk.stored(seq)?) {
                    Some(heir) => {
                        let place = next_place(desk, heir, line, End::Back)?;
                        event::decide(desk, seq, Fate::Reroute(heir, place))?;
                        add(desk, heir, place, End::Back, entry)?;
                    }
                    None => event::decide(desk, seq, Fate::Cancel)?,
                }
                budget -= 1;
            }
        }
    }
    if budget == 0 { tell(desk, &DeskEvent::Nudge) } else { Ok(()) }
}

fn change_lane<T>(
    desk: &mut Scope<'_, '_>,
    id: Enablement,
    change: impl FnOnce(&mut Scope<'_, '_>, &mut Lane) -> Result<T>,
) -> Result<T> {
    let mut lane = Arc::unwrap_or_clone(lane(desk, id)?);
    let was_waiting = lane.pending() > 0;
    let outcome = change(desk, &mut lane)?;
    if was_waiting != (lane.pending() > 0) {
        let mut ids = Arc::unwrap_or_clone(desk.desk_row(&WAITING, &ONLY)?);
        if was_waiting {
            ids.remove(&id)
        } else {
            ids.insert(id)
        };
        desk.keep(&WAITING, &ONLY, ids);
    }
    let key = Term::Number(id.0);
    if lane == Lane::default() {
        desk.remove(&LANES, &key)
    } else {
        desk.keep(&LANES, &key, lane)
    }
    Ok(outcome)
}

fn chunk(desk: &mut Scope<'_, '_>, id: u64) -> Result<Arc<Chunk>> {
    desk.lookup()
        .row(&CHUNKS, &Term::Number(id))?
        .ok_or_else(|| Error::damaged("a part of a queue of events is missing"))
}

fn link(desk: &mut Scope<'_, '_>, id: u64, side: usize, neighbour: Option<u64>) -> Result<()> {
    let mut linked = Arc::unwrap_or_clone(chunk(desk, id)?);
    linked.neighbours[side] = neighbour;
    desk.put(&CHUNKS, &Term::Number(id), linked);
    Ok(())
}
