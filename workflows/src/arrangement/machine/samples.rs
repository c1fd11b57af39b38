//! Sample arrangements and events, from which the diagram is made.

use std::sync::Arc;

use quittance_engine::{
    Json, Seq, Timestamp,
    machines::{Explorable, Machine, Moment, Step},
};

use super::{ArrangementMachine, Definition, Ending, Event, Standing, Upcoming, event::Admission};
use crate::arrangement::protocol::{Automation, CommandTemplate, Overlap, Schedule};

impl Explorable for ArrangementMachine {
    /// A recurring one that pauses on a failure, and a one-time one. Samples have no clock, so both are due.
    fn samples() -> Vec<Self> {
        let due = |definition| match Self::blank("sample".into()).step(&Event::Create(definition), Moment::default()) {
            Ok(Step::Moved { next, .. }) => {
                let due = next.next.map(|next| Upcoming { wake_at: Timestamp::default(), ..next });
                Some(Self { next: due, ..next })
            }
            _ => None,
        };
        let once = Schedule::OneTime { execute_at: Timestamp::from_unix_ms(1000) };
        [definition(Schedule::every_seconds(1)), definition(once)].into_iter().flatten().filter_map(due).collect()
    }

    /// Runs stop at one, and edits at a few, or no two arrangements would be alike.
    fn sample_events(&self) -> Vec<Event> {
        let (expected_version, is_trusted, at) = (None, true, Timestamp::default());
        let mut events = vec![
            Event::Due,
            Event::Pause { expected_version },
            Event::Resume { expected_version, is_trusted },
            Event::Delete { expected_version },
            Event::RunNow { request_id: "sample".into(), overlap: None, is_trusted },
            Event::Backfill { from: at, to: at, is_trusted },
        ];
        let edits = definition(Schedule::every_seconds(1)).filter(|_| self.version < 4);
        events.extend(edits.into_iter().flat_map(|it| [Event::Create(Arc::clone(&it)), Event::Update(it)]));
        let run = Seq(1);
        events.extend((self.runs == 0).then_some(Event::Admit { run, admission: Admission::Under(Overlap::Skip) }));
        events.extend([Standing::Active, Standing::Unknown].map(|standing| Event::Stands { run, standing }));
        events.extend([Ending::WithoutFailure, Ending::Failed].map(|ending| Event::Ended { run, version: 1, ending }));
        events
    }
}

fn definition(schedule: Schedule) -> Option<Arc<Definition>> {
    let automation = Automation::new("sample", schedule, CommandTemplate::new("worker:sample", Json::null()));
    Automation { pause_on_failure: true, ..automation }.definition().ok()
}
