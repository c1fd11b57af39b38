//! Sample workflows and events, from which the diagram is made.

use quittance_engine::{
    Failure, Generation, Json, Seq,
    machines::{Explorable, Machine, Moment, Step},
};

use super::{CurrentUndo, Declaration, Event, Fence, PassEnd, PassState, Phase, Planned, WorkflowMachine};
use crate::{
    journal::{Entry, Label, Outcome, Status},
    protocol::{Action, BodyEnd, Ending, NewChild, Sort, Undo},
};

const FENCE: Fence = Fence(Seq(1), Generation(1));

impl Explorable for WorkflowMachine {
    /// With a live pass that has begun nothing, one step, or one step with an undo.
    fn samples() -> Vec<Self> {
        let Ok((_, new)) = Self::new("sample".into(), "worker:sample".into(), &Json::null(), None) else {
            return Vec::new();
        };
        let live = Self { phase: Phase::Running(PassState::Live(FENCE)), passes: 1, ..new };
        let undo = Undo { runtime: "worker:undo".into(), retry: None, idempotent: false };
        let with_step = |undo| {
            let action = Action::Child(NewChild { runtime: "worker:step".into(), input: Json::null(), undo });
            match live.step(&declare([Planned { label: label(), input: None, action }].into(), None), Moment::default())
            {
                Ok(Step::Moved { next, .. }) => Some(next),
                _ => None,
            }
        };
        [Some(live.clone()), with_step(None), with_step(Some(undo))].into_iter().flatten().collect()
    }

    /// Only those that can come to it. Signals stop at one, or no two workflows would be alike.
    fn sample_events(&self) -> Vec<Event> {
        let mut events = vec![Event::Cancel, Event::Resume, Event::Tick, Event::Abandon, Event::Stall("sample".into())];
        events.retain(|event| !matches!(event, Event::Abandon) || self.phase == Phase::Running(PassState::Unknown));
        events.extend((self.signals == 0).then(|| Event::Signal("sample".into(), Json::null())));
        events.extend([PassState::Due, PassState::Live(FENCE), PassState::Unknown].map(Event::Pass));
        let failure = || Failure::from("sample");
        let ends = [BodyEnd::Returned(Json::null()), BodyEnd::Failed(failure()), BodyEnd::Stalled(failure())]
            .map(PassEnd::Body);
        let suspended = PassEnd::Suspended { seen: self.news, waiting_on: Vec::new() };
        events.extend(ends.into_iter().chain([suspended]).map(|end| declare([].into(), Some(end))));
        if self.open > 0 {
            let was_unknown = self.unknown > 0;
            let progress = |status, ended| {
                let entry = Entry {
                    label: label(),
                    sort: Sort::Step,
                    input: None,
                    machines: Vec::new(),
                    undo: None,
                    is_trusted: false,
                    status,
                };
                Event::Progress { operation: 0, entry: Box::new(entry), was_unknown, ended }
            };
            events
                .push(progress(if was_unknown { Status::Open } else { Status::Unknown(Seq(2), "step".into()) }, None));
            events.push(progress(Status::Open, Some((Seq(2), Outcome::bare(Ending::Settled)))));
        }
        let undo = CurrentUndo { step: "sample".into(), task_id: "sample".into(), unknown: None };
        events
            .extend(matches!(self.phase, Phase::Undoing { below: 1.., .. }).then_some(Event::Searched(0, Some(undo))));
        events.extend([Event::UndoUnknown(Some("undo".into())), Event::UndoUnknown(None), Event::Undone(None)]);
        events
    }
}

fn label() -> Label {
    Label("sample".into(), None)
}

fn declare(operations: std::sync::Arc<[Planned]>, end: Option<PassEnd>) -> Event {
    Event::Declare(Declaration { fence: FENCE, is_trusted: false, first: 0, operations, end })
}
