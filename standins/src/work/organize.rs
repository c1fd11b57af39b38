//! Merging, splitting and moving. Each changes which work some events belong to, and submits no command.

use quittance_engine::{
    CommandState, Error, ErrorCode, Result, Scope, Seq, Shelf,
    decide::Transact,
    limits::{PAGE_ITEMS, check_size},
    machines::SmolStr,
    read::{self, Among},
};
use serde::{Deserialize, Serialize};

use super::{Group, Work, WorkEvent, WorkKind, for_events, turns::check_may_take};
use crate::{
    Desk, Id,
    event::{self, EventMachine, Fate},
    records::{ONLY, Records},
};

const LAST_MOVE: Shelf<Move> = Shelf::new("last_move");

crate::messages! {
    /// Moves events from one piece of work to another of the same stand-in's.
    pub struct Organize {
        /// The work that has them.
        pub work_id: Id,
        /// Their records. Without this it is all of them, which is a merge.
        pub message_ids: Option<Vec<Id>>,
        /// The work that is to have them. Without this they get new work, which is a split.
        pub target_work_id: Option<Id>,
    }

    /// Moves one event.
    pub struct Adjust {
        /// The work that has it.
        pub work_id: Id,
        /// Its record.
        pub message_id: Id,
        /// The work that is to have it. Without this it gets new work.
        pub target_work_id: Option<Id>,
    }

    /// Takes back the latest move.
    #[schemars(rename = "UndoMove")]
    pub struct Undo {
        /// That move's `undoId`.
        pub undo_id: SmolStr,
    }

    /// A move that has been made.
    pub struct Organized {
        /// The work that had the events.
        pub source_work_id: Id,
        /// The work that has them now.
        pub work_id: Id,
        /// How many they are.
        pub moved: usize,
        /// Names the move, until the next.
        pub undo_id: SmolStr,
    }
}

/// Field names are part of the stored format.
#[derive(Clone, Serialize, Deserialize)]
struct Move {
    id: SmolStr,
    from: Seq,
    to: Seq,
    events: Vec<Seq>,
    /// The target's group before, and its revision after.
    target: (Group, u64),
    is_undone: bool,
}

impl From<Adjust> for Organize {
    fn from(Adjust { work_id, message_id, target_work_id }: Adjust) -> Self {
        Self { work_id, message_ids: Some(vec![message_id]), target_work_id }
    }
}

impl Organize {
    /// The records of all of the work's events.
    pub fn all_events(&self, mut records: &read::Records<'_>) -> Result<Vec<Id>> {
        let (seq, work) = records.identified::<Work>(&self.work_id)?;
        check_size("the work", work.group.events, PAGE_ITEMS, "events")?;
        let show = |seq, _: EventMachine| Ok(Some((Id::of::<EventMachine>(seq), 0)));
        Ok(records.page(Among::Declaring(&EventMachine::in_work(seq)), None, Some(PAGE_ITEMS), show)?.items)
    }

    /// The request as the core takes it. `all` are the [work's events](Self::all_events), if it names none.
    pub fn transaction(self, all: Vec<Id>) -> Transact<Organized> {
        Transact::new::<Desk>(move |desk| {
            let (from, source) = desk.identified::<Work>(&self.work_id)?;
            if self.message_ids.is_none() && (all.is_empty() || source.group.events != all.len()) {
                let message = format!("{} has no events, or has just had more; look at it again", self.work_id);
                return Err(Error::new(ErrorCode::Conflict, message));
            }
            let events = event::chosen(desk, "messageIds", &self.message_ids.unwrap_or(all))?;
            let events: Vec<_> = events.into_iter().map(|(seq, _)| seq).collect();
            let to = match &self.target_work_id {
                Some(id) => desk.identified::<Work>(id)?.0,
                None => for_events(desk, &events, None)?,
            };
            let before = desk.stored::<Work>(to)?.group;
            shift(desk, &events, from, to)?;
            let target = (before, desk.stored::<Work>(to)?.revision);
            let id = format!("{:016x}", desk.random()).into();
            Ok(remember(desk, Move { id, from, to, events, target, is_undone: false }))
        })
    }
}

impl Undo {
    /// The request as the core takes it. A repeat changes nothing.
    pub fn transaction(self) -> Transact<Organized> {
        Transact::new::<Desk>(move |desk| {
            let last = desk.lookup().row(&LAST_MOVE, &ONLY)?.filter(|last| last.id == self.undo_id);
            let last = last.ok_or_else(|| Error::new(ErrorCode::Conflict, "only the latest move can be undone"))?;
            if !last.is_undone {
                let is_untouched = desk.stored::<Work>(last.to)?.revision == last.target.1;
                shift(desk, &last.events, last.to, last.from)?;
                // With no turn since, its agent has seen nothing of those sources.
                if is_untouched {
                    desk.send::<Work>(last.to, &WorkEvent::Regrouped(last.target.0.clone()))?;
                }
            }
            Ok(remember(desk, Move { is_undone: true, ..Move::clone(&last) }))
        })
    }
}

fn remember(desk: &mut Scope<'_, '_>, made: Move) -> Organized {
    let (from, to) = if made.is_undone { (made.to, made.from) } else { (made.from, made.to) };
    let (source_work_id, work_id) = (Id::of::<Work>(from), Id::of::<Work>(to));
    let organized = Organized { source_work_id, work_id, moved: made.events.len(), undo_id: made.id.clone() };
    desk.put(&LAST_MOVE, &ONLY, made);
    organized
}

fn shift(desk: &mut Scope<'_, '_>, events: &[Seq], from: Seq, to: Seq) -> Result<()> {
    let (source, target) = (desk.stored::<Work>(from)?, desk.stored::<Work>(to)?);
    if from == to || source.role != target.role || target.kind != WorkKind::Outside {
        return Err(Error::bad_request("targetWorkId must be other work on events, of the same stand-in"));
    }
    check_may_take(desk, &target, events)?;
    if source.assignment.is_some() {
        return Err(Error::bad_request(
            "an assignment stays with its work; to have it done anew, assign the Issue again",
        ));
    }
    for (seq, work) in [(from, &source), (to, &target)] {
        if work.turns.iter().any(|turn| turn.progress.state != CommandState::AwaitingUser) {
            let message = format!("{} has a turn under way; wait for it, or cancel it", Id::of::<Work>(seq));
            return Err(Error::new(ErrorCode::WorkBusy, message));
        }
    }
    for &seq in events {
        if desk.stored::<EventMachine>(seq)?.work != Some(from) {
            return Err(Error::not_found(format_args!("{} in {}", Id::of::<EventMachine>(seq), Id::of::<Work>(from))));
        }
        event::decide(desk, seq, Fate::Move(to))?;
    }
    let gained = target.group.with(&event::sources_of(desk, events)?, events.len(), source.group.asks_first);
    desk.send::<Work>(from, &WorkEvent::Regrouped(source.group.without(events.len())))?;
    desk.send::<Work>(to, &WorkEvent::Regrouped(gained))
}
