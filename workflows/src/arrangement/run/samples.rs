//! Sample runs and events, from which the diagram is made.

use quittance_engine::{Failure, Seq, Timestamp, machines::Explorable};

use super::{Phase, Progress, RunEvent, RunMachine};
use crate::arrangement::protocol::Trigger;

impl Explorable for RunMachine {
    fn samples() -> Vec<Self> {
        vec![Self {
            id: "sample".into(),
            arrangement: Seq(1),
            automation_id: "sample".into(),
            version: 1,
            shared_task: None,
            scheduled_for: Timestamp::default(),
            trigger: Trigger::Schedule,
            missed_since: None,
            phase: Phase::Waiting,
            reason: None,
        }]
    }

    /// Its receipts are those that a command in its state can go on to.
    fn sample_events(&self) -> Vec<RunEvent> {
        let reason = || Failure::from("sample");
        let mut events = vec![RunEvent::Begin, RunEvent::Launch, RunEvent::Stop];
        events.extend([RunEvent::Skip(reason()), RunEvent::Withdraw(reason()), RunEvent::Refuse(reason())]);
        let known = if let Phase::Following(known) = self.phase { known } else { Progress::QUEUED };
        events.extend(known.sample_successors().into_iter().map(RunEvent::Receipt));
        events
    }
}
