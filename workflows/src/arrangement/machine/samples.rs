//! Sample arrangements and events, from which the diagram is made.

use std::sync::Arc;

use quittance_engine::{
    Json, Seq, Timestamp,
    machines::{Explorable, Machine, Moment, Step},
};

use super::{ArrangementMachine, Definition, Ending, Event, Standing, Upcoming, event::Admission};
use crate::arrangement::protocol::{Automation, CommandTemplate, Overlap, Schedule};

/// Samples stop here, or no two would be alike.
const VERSIONS: u64 = 3;
const RUNS: u64 = 2;

impl Explorable for ArrangementMachine {
    /// A new one, a recurring one and a one-time one. Samples have no clock, so those two are due.
    fn samples() -> Vec<Self> {
        let due = |definition| match Self::blank("sample".into()).step(&Event::Create(definition), Moment::default()) {
            Ok(Step::Moved { next, .. }) => {
                let due = next.next.map(|next| Upcoming { wake_at: Timestamp::default(), ..next });
                Some(Self { next: due, ..next })
            }
            _ => None,
        };
        let once = Schedule::OneTime { execute_at: Timestamp::from_unix_ms(1000) };
        let defined = [Schedule::every_seconds(1), once].into_iter().filter_map(|it| due(definition(it, false)?));
        [Self::blank("sample".into())].into_iter().chain(defined).collect()
    }

    fn sample_events(&self) -> Vec<Event> {
        if self.version > VERSIONS {
            return Vec::new();
        }
        let (expected_version, is_trusted, at) = (None, true, Timestamp::default());
        let mut events = vec![
            Event::Due,
            Event::Pause { expected_version },
            Event::Resume { expected_version, is_trusted },
            Event::Delete { expected_version },
            Event::RunNow { request_id: "sample".into(), overlap: None, is_trusted },
            Event::Backfill { from: at, to: at, is_trusted },
        ];
        let definitions = [false, true].into_iter().filter_map(|holds| definition(Schedule::every_seconds(1), holds));
        events.extend(definitions.flat_map(|it| [Event::Create(Arc::clone(&it)), Event::Update(it)]));
        let admission = Admission::Under(Overlap::Allow);
        events.extend((self.runs < RUNS).then_some(Event::Admit { run: Seq(self.runs), admission }));
        if let Some(&(run, _)) = self.unfinished.last() {
            events.extend([Standing::Unknown, Standing::Lost].map(|standing| Event::Stands { run, standing }));
            events.extend([Ending::WithoutFailure, Ending::Failed].map(|ending| Event::Ended {
                run,
                version: 1,
                ending,
            }));
        }
        events
    }
}

fn definition(schedule: Schedule, hold_on_unknown: bool) -> Option<Arc<Definition>> {
    let automation = Automation::new("sample", schedule, CommandTemplate::new("worker:sample", Json::null()));
    Automation { pause_on_failure: true, hold_on_unknown, ..automation }.definition().ok()
}
