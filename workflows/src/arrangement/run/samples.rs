//! Sample runs and events, from which the diagram is made.

use quittance_engine::{Failure, Seq, Timestamp, machines::Explorable};

use super::{Phase, Progress, RunEvent, RunMachine};
use crate::arrangement::{delegation::Verdict, protocol::Trigger};

impl Explorable for RunMachine {
    fn samples() -> Vec<Self> {
        let plain = Self {
            id: "sample".into(),
            arrangement: Seq(1),
            automation_id: "sample".into(),
            version: 1,
            shared_task: None,
            role: None,
            is_calendar: false,
            is_review: false,
            scheduled_for: Timestamp::default(),
            trigger: Trigger::Schedule,
            missed_since: None,
            phase: Phase::Waiting,
            reason: None,
        };
        vec![Self { role: Some("sample".into()), ..plain.clone() }, plain]
    }

    /// Its receipts are those that a command in its state can go on to.
    fn sample_events(&self) -> Vec<RunEvent> {
        let reason = || Failure::from("sample");
        let mut events = vec![RunEvent::Begin, RunEvent::Launch, RunEvent::Stop];
        events.extend([RunEvent::Skip(reason()), RunEvent::Withdraw(reason()), RunEvent::Refuse(reason())]);
        let reasoned = [Verdict::Blocked, Verdict::Cancelled, Verdict::Refused].map(|verdict| verdict(reason()));
        events.extend([Verdict::Submitted, Verdict::Taken].into_iter().chain(reasoned).map(RunEvent::Verdict));
        let known = if let Phase::Following(known) = self.phase { known } else { Progress::QUEUED };
        events.extend(known.sample_successors().into_iter().map(RunEvent::Receipt));
        events
    }
}
