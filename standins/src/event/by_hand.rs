//! The owner decides about events in the Router's place.

use std::collections::BTreeSet;

use quittance_engine::{
    Caller, Error, ErrorCode, Result, Scope, Seq,
    decide::Transact,
    limits::{PAGE_ITEMS, check_size},
};

use super::{EventMachine, EventState, Fate, decide};
use crate::{
    Desk, Id,
    desk::{DeskEvent, tell},
    records::Records,
    work::{self, Request, Sender, Started},
};

crate::messages! {
    /// Names events.
    #[schemars(rename = "ChooseEvents")]
    pub struct Choose {
        /// Their records, each once.
        pub record_ids: Vec<Id>,
    }

    /// They are ignored.
    #[schemars(rename = "IgnoredEvents")]
    pub struct Ignored {
        /// How many.
        pub ignored: usize,
    }
}

impl Choose {
    /// Makes one work of events that are pending, ignored or cancelled, as the core takes that.
    pub fn handle(self, caller: &Caller) -> Transact<Started> {
        let sender = Sender::Owner { is_trusted: caller.has_host_grant() };
        Transact::new::<Desk>(move |desk| {
            let events = unbatched(desk, &self.record_ids)?;
            let work = work::for_events(desk, &events, None)?;
            let started = work::begin_turn(desk, work, Request { events, ..Request::from(sender) })?;
            tell(desk, &DeskEvent::Nudge).map(|()| started)
        })
    }

    /// Marks pending events as ignored, as the core takes that.
    pub fn ignore(self) -> Transact<Ignored> {
        Transact::new::<Desk>(move |desk| {
            let events = unbatched(desk, &self.record_ids)?;
            events.iter().try_for_each(|&event| decide(desk, event, Fate::Ignore))?;
            tell(desk, &DeskEvent::Nudge).map(|()| Ignored { ignored: events.len() })
        })
    }
}

fn unbatched(desk: &mut Scope<'_, '_>, ids: &[Id]) -> Result<Vec<Seq>> {
    let events = chosen(desk, "recordIds", ids)?;
    let is_taken = |event: &EventMachine| matches!(event.state, EventState::Assessing | EventState::Handled);
    match events.iter().find(|(_, event)| is_taken(event)) {
        Some((seq, event)) => {
            let message = format!("{} is {} already", Id::of::<EventMachine>(*seq), event.state.name());
            Err(Error::new(ErrorCode::Conflict, message))
        }
        None => Ok(events.into_iter().map(|(seq, _)| seq).collect()),
    }
}

/// The events that a caller has listed, oldest first. The list is refused whole unless each exists and is there once.
pub(crate) fn chosen(desk: &mut Scope<'_, '_>, field: &str, ids: &[Id]) -> Result<Vec<(Seq, EventMachine)>> {
    check_size(field, ids.len(), PAGE_ITEMS, "events")?;
    let mut events = ids.iter().map(|id| desk.identified::<EventMachine>(id)).collect::<Result<Vec<_>>>()?;
    events.sort_by_key(|(seq, _)| *seq);
    if ids.is_empty() || events.iter().map(|(seq, _)| seq).collect::<BTreeSet<_>>().len() < ids.len() {
        return Err(Error::bad_request(format!("{field} must name at least one event, and none twice")));
    }
    Ok(events)
}
