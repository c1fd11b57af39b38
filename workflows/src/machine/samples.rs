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
    /// A new one, and those with a live pass that has begun nothing, one step, or one step with an undo.
    fn samples() -> Vec<Self> {
        let Ok((_, new)) = Self::new("sample".into(), "worker:sample".into(), &Json::null(), None) else {
            return Vec::new();
        };
        let live = Self { phase: Phase::Running(PassState::Live(FENCE)), passes: 1, ..new.clone() };
        let undo = Undo { runtime: "worker:undo".into(), retry: None, idempotent: false };
        let with_step = |undo| match live.step(&live.begin_step(undo), Moment::default()) {
            Ok(Step::Moved { next, .. }) => Some(next),
            _ => None,
        };
        [Some(new), Some(live.clone()), with_step(None), with_step(Some(undo))].into_iter().flatten().collect()
    }

    /// Only those that can come to it. Signals stop at one and steps at two, or no two workflows would be alike.
    fn sample_events(&self) -> Vec<Event> {
        if self.passes == 0 {
            return vec![Event::Begin(Json::null())];
        }
        let mut events = vec![Event::Cancel, Event::Resume, Event::Tick, Event::Stall("sample".into())];
        events.extend((self.phase == Phase::Running(PassState::Unknown)).then_some(Event::Abandon));
        events.extend((self.operations == self.unknown && self.operations < 2).then(|| self.begin_step(None)));
        events.extend((self.signals == 0).then(|| Event::Signal("sample".into(), Json::null())));
        events.extend([PassState::Due, PassState::Live(FENCE), PassState::Unknown].map(Event::Pass));
        let failure = || Failure::from("sample");
        let ends = [BodyEnd::Returned(Json::null()), BodyEnd::Failed(failure()), BodyEnd::Stalled(failure())]
            .map(PassEnd::Body);
        let suspensions = [0, self.news].map(|seen| PassEnd::Suspended { seen, waiting_on: Vec::new() });
        events.extend(ends.into_iter().chain(suspensions).map(|end| self.declare([].into(), Some(end))));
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
            // An answer joins its step, and changes nothing else.
            events.extend((!was_unknown).then(|| progress(Status::Open, None)));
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

impl WorkflowMachine {
    fn begin_step(&self, undo: Option<Undo>) -> Event {
        let action = Action::Child(NewChild { runtime: "worker:step".into(), input: Json::null(), undo });
        self.declare([Planned { label: label(), input: None, action }].into(), None)
    }

    fn declare(&self, operations: std::sync::Arc<[Planned]>, end: Option<PassEnd>) -> Event {
        Event::Declare(Declaration { fence: FENCE, is_trusted: false, first: self.operations, operations, end })
    }
}
