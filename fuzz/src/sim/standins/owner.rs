//! An owner who checks, decides about events by hand, and runs, cancels and organizes work.

use quittance_engine::Seq;
use quittance_standins::{
    Id,
    coordination::{protocol::Hindrance, status},
    event::{Choose, EventMachine, EventState, EventWait, ListEvents},
    work::{self, Organize, RunWork, Undo, WorkRef},
};

use super::{Request, is_open, pick_among};
use crate::sim::{Checked, Simulation, callers::Message, ledger::Entry};

impl Simulation<'_> {
    pub(super) fn tend(&mut self, what: u8, choice: u8) -> Checked<Option<Request>> {
        let past = &self.machines.office.past;
        let event = |state: &str| pick_among(&past.events, choice, |event| event.state == state).map(chosen);
        let work = |filter: fn(&str) -> bool| {
            pick_among(&past.works, choice, |work| filter(&work.state)).map(Id::of::<work::Work>)
        };
        Ok(match what % 16 {
            0..=4 => Some(Request::Check),
            5 => Some(Request::Wake),
            6 => event("pending").map(Request::Handle),
            7 => event("ignored").map(Request::Handle),
            8 => event("cancelled").map(Request::Handle),
            9 => event("pending").map(Request::Ignore),
            10..=12 => {
                let Some(work_id) = work(|state| matches!(state, "cancelled" | "abandoned" | "new")) else {
                    return Ok(None);
                };
                let request = RunWork { work_id, message: None, request_id: None };
                let cancelled = self.look(|records| request.cancelled_events(records))?;
                Some(Request::Run(request, cancelled))
            }
            _ => work(is_open).map(|work_id| Request::Cancel(WorkRef { work_id })),
        })
    }

    pub(super) fn organize(&mut self, what: u8, choice: u8) -> Checked<Option<Request>> {
        let past = &self.machines.office.past;
        if let Some(undo_id) = past.undo_id.clone().filter(|_| what.is_multiple_of(4)) {
            return Ok(Some(Request::Undo(Undo { undo_id })));
        }
        let is_idle = |work: Option<Seq>| work.is_some_and(|work| !is_open(&past.works[&work].state));
        let event = pick_among(&past.events, choice, |event| is_idle(event.work));
        let Some((event, from)) = event.and_then(|event| Some((event, past.events[&event].work?))) else {
            return Ok(None);
        };
        let target = pick_among(&past.works, what >> 4, |work| work.role == past.works[&from].role);
        let request = Organize {
            work_id: Id::of::<work::Work>(from),
            message_ids: (what % 4 != 1).then(|| chosen(event).record_ids),
            target_work_id: target.filter(|_| what % 4 != 2).map(Id::of::<work::Work>),
        };
        let all = self.look(|records| request.all_events(records))?;
        Ok(Some(Request::Organize(request, all)))
    }

    /// The owner takes only the ways out that they are shown, and only once nothing else moves.
    pub(in crate::sim) fn help_stand_ins(&mut self) -> Checked {
        if !self.machines.office.is_open || !self.inbox.is_empty() || self.ledger.commands.iter().any(Entry::is_open) {
            return Ok(());
        }
        let pending = ListEvents { state: Some(EventState::Pending), ..ListEvents::default() };
        let (pending, error) = self.look(|records| Ok((pending.read(records)?.items, status(records)?.error)))?;
        let waiting_on = |reason| pending.iter().filter(move |event| event.waiting_on == Some(reason));
        let past = &mut self.machines.office.past;
        let mut requests = Vec::new();
        if error.is_some_and(|error| error.code != Hindrance::CoordinationRecoveryRequired) {
            requests.push(Request::Check);
        } else if waiting_on(EventWait::Router).next().is_some() {
            requests.push(past.route_well());
        }
        for (index, event) in waiting_on(EventWait::Owner).enumerate() {
            let event = Choose { record_ids: vec![event.record_id.clone()] };
            requests.push(if index < 2 { Request::Handle(event) } else { Request::Ignore(event) });
        }
        let mending = past.mended().filter(|_| !requests.is_empty());
        self.inbox.extend(mending.into_iter().chain(requests).map(Message::StandIns));
        Ok(())
    }
}

fn chosen(event: Seq) -> Choose {
    Choose { record_ids: vec![Id::of::<EventMachine>(event)] }
}
