//! The event machine: one event for one role, from intake to the work that takes it or the decision that none does.

mod by_hand;
mod view;

use std::sync::Arc;

pub(crate) use by_hand::chosen;
pub use by_hand::{Choose, Ignored};
use quittance_engine::{
    ErrorCode, Kind, Refusal, Result, Scope, Seq, Shelf, Timestamp,
    machines::{Diagram, Explorable, IndexEntry, Machine, MachineRef, Moment, SmolStr, Step, Term, diagram},
    read::{self, Link},
};
use serde::{Deserialize, Serialize};
pub use view::{EventRecord, EventWait, GetEvent, ListEvents};

use crate::{
    assessment::Assessment,
    is_default,
    lanes::Place,
    provider::{Event, Source},
    records::{ONLY, Records},
    settings::Enablement,
    work::Work,
};

/// Kept apart, so that a change of state does not write the text again.
pub(crate) const CONTENT: Shelf<Event> = Shelf::new("content");

crate::words! {
    /// Where an event stands.
    pub enum EventState {
        /// It waits to be routed.
        Pending,
        /// It is in a batch.
        Assessing,
        /// It belongs to some work.
        Handled,
        /// An assessment, or the owner, found nothing to do.
        Ignored,
        /// Its connection ended, or its work was stopped, before any work began on it.
        Cancelled,
    }
}

impl EventState {
    /// The name in lists and history.
    pub fn name(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Assessing => "assessing",
            Self::Handled => "handled",
            Self::Ignored => "ignored",
            Self::Cancelled => "cancelled",
        }
    }
}

/// One event, as the engine stores it. Field names are part of the stored format.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EventMachine {
    pub(crate) id: SmolStr,
    pub(crate) role: SmolStr,
    pub(crate) source: Source,
    pub(crate) enablement: Enablement,
    pub(crate) at: Timestamp,
    #[serde(rename = "received")]
    pub(crate) received_at: Timestamp,
    pub(crate) state: EventState,
    /// While it is pending, where its lane has it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) place: Option<Place>,
    /// When a batch last gave it back.
    #[serde(default, rename = "returned", skip_serializing_if = "is_default")]
    pub(crate) returned_at: Option<Timestamp>,
    /// What it replies to.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) follows: Option<Antecedent>,
    /// Its latest batch.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) assessment: Option<Seq>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) work: Option<Seq>,
}

/// What a reply was found to reply to, within its own role and source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Antecedent {
    /// An earlier event.
    Event(Seq),
    /// Something that this work sent.
    Work(Seq),
}

/// What can become of an event.
#[derive(Clone, Copy, Debug)]
pub enum Fate {
    /// It joins this batch.
    Assess(Seq),
    /// It goes back to its lane, at this place.
    Return(Place),
    /// Its connection has ended, and it waits in the lane of one that has taken over.
    Reroute(Enablement, Place),
    /// This work takes it.
    Handle(Seq),
    /// It goes from one work to this other, and is otherwise as it was.
    Move(Seq),
    /// Nothing is to be done.
    Ignore,
    /// Nothing may be done.
    Cancel,
}

impl EventMachine {
    /// The index entry that the events of one work share.
    pub(crate) fn in_work(work: Seq) -> IndexEntry {
        IndexEntry { index: "work", term: Term::Number(work.0) }
    }

    /// When another copy of this store could first have routed it. While it is in a batch, that batch answers for it.
    pub(crate) fn due_at(&self) -> Option<Timestamp> {
        (self.state != EventState::Assessing).then(|| self.returned_at.unwrap_or(self.at.min(self.received_at)))
    }

    /// What it says. Pruning leaves only its id and time.
    pub(crate) fn content(&self, records: &mut impl Records, seq: Seq) -> Result<Arc<Event>> {
        let pruned = || Arc::new(Event { truncated: true, ..Event::new(self.id.clone(), "", self.at) });
        Ok(records.shelved(seq, &CONTENT, &ONLY)?.unwrap_or_else(pruned))
    }
}

/// The sources of these events, each once.
pub(crate) fn sources_of(records: &mut impl Records, events: &[Seq]) -> Result<Vec<Source>> {
    let sources = events.iter().map(|&seq| Ok(records.stored::<EventMachine>(seq)?.source));
    Ok(sources.collect::<Result<std::collections::BTreeSet<_>>>()?.into_iter().collect())
}

/// The earliest [`EventMachine::due_at`] among these events.
pub(crate) fn due_at(records: &mut impl Records, events: &[Seq]) -> Result<Option<Timestamp>> {
    let times = events.iter().map(|&seq| Ok(records.stored::<EventMachine>(seq)?.due_at()));
    Ok(times.collect::<Result<Vec<_>>>()?.into_iter().flatten().min())
}

/// Settles an event's fate, and takes it out of its lane if it was pending.
pub(crate) fn decide(desk: &mut Scope<'_, '_>, seq: Seq, fate: Fate) -> Result<()> {
    let event: EventMachine = desk.stored(seq)?;
    desk.send::<EventMachine>(seq, &fate)?;
    crate::arrangements::calendar::follow(desk, &event, fate)?;
    event.place.map_or(Ok(()), |place| crate::lanes::remove(desk, event.enablement, place, seq))
}

impl Machine for EventMachine {
    const KIND: &'static str = "event";
    const VERSION: u32 = 1;

    type Event = Fate;
    type Effect = std::convert::Infallible;

    fn step(&self, fate: &Fate, Moment { now, .. }: Moment) -> std::result::Result<Step<Self>, Refusal> {
        use EventState::*;
        let unplaced = Self { place: None, ..self.clone() };
        let next = match (self.state, *fate) {
            (Pending, Fate::Assess(batch)) => Self { state: Assessing, assessment: Some(batch), ..unplaced },
            (Assessing, Fate::Return(place)) => {
                Self { state: Pending, place: Some(place), returned_at: Some(now), ..unplaced }
            }
            (Pending, Fate::Reroute(enablement, place)) => Self { enablement, place: Some(place), ..unplaced },
            (Pending | Assessing | Ignored | Cancelled, Fate::Handle(work)) => {
                Self { state: Handled, work: Some(work), ..unplaced }
            }
            (Handled | Cancelled, Fate::Move(work)) if self.work.is_some() => Self { work: Some(work), ..unplaced },
            (Pending | Assessing, Fate::Ignore) => Self { state: Ignored, ..unplaced },
            (Pending | Assessing | Handled, Fate::Cancel) => Self { state: Cancelled, ..unplaced },
            (Ignored, Fate::Ignore) | (Cancelled, Fate::Cancel) => return Ok(Step::Ignored),
            (state, _) => return Err(ErrorCode::Conflict.because(format!("the event is {} already", state.name()))),
        };
        Ok(Step::Moved { next, effects: Vec::new() })
    }

    fn state_name(&self) -> &str {
        self.state.name()
    }

    fn cause(fate: &Fate) -> &'static str {
        match fate {
            Fate::Assess(_) => "assess",
            Fate::Return(_) => "return",
            Fate::Reroute(..) => "reroute",
            Fate::Handle(_) => "handle",
            Fate::Move(_) => "move",
            Fate::Ignore => "ignore",
            Fate::Cancel => "cancel",
        }
    }

    fn is_finished(&self) -> bool {
        !matches!(self.state, EventState::Pending | EventState::Assessing)
    }

    fn index_entries(&self) -> Vec<IndexEntry> {
        self.work.map(Self::in_work).into_iter().collect()
    }

    fn parent(&self) -> Option<MachineRef> {
        self.work.map(|seq| MachineRef { kind: SmolStr::new_static(Work::KIND), seq })
    }

    fn subject(&self) -> Vec<(&'static str, SmolStr)> {
        vec![("eventId", self.id.clone()), ("roleId", self.role.clone()), ("source", self.source.to_string().into())]
    }
}

impl Kind for EventMachine {
    const EVENTS_ARE_DATA: bool = true;

    fn perform(effect: Self::Effect, _: &mut Scope<'_, '_>) -> Result<()> {
        match effect {}
    }

    fn links(&self, _: Seq, _: &read::Records<'_>) -> Result<Vec<Link>> {
        let follows = self.follows.map(|antecedent| match antecedent {
            Antecedent::Event(event) => Link::to::<Self>("replies_to", event),
            Antecedent::Work(work) => Link::to::<Work>("replies_to", work),
        });
        let batch = self.assessment.map(|batch| Link::to::<Assessment>("assessment", batch));
        Ok([batch, self.work.map(|work| Link::to::<Work>("work", work)), follows].into_iter().flatten().collect())
    }

    fn diagram() -> Diagram {
        diagram::<Self>()
    }
}

impl Explorable for EventMachine {
    fn samples() -> Vec<Self> {
        vec![Self {
            id: "sample".into(),
            role: "sample".into(),
            source: Source::default(),
            enablement: Enablement(0),
            at: Timestamp::default(),
            received_at: Timestamp::default(),
            state: EventState::Pending,
            place: Some(Place::default()),
            returned_at: None,
            follows: None,
            assessment: None,
            work: None,
        }]
    }

    fn sample_events(&self) -> Vec<Fate> {
        let (batch, work, place) = (Seq(1), Seq(2), Place::default());
        vec![
            Fate::Assess(batch),
            Fate::Return(place),
            Fate::Reroute(Enablement(1), place),
            Fate::Handle(work),
            Fate::Move(work),
            Fate::Ignore,
            Fate::Cancel,
        ]
    }
}
