//! Sample runs and events, from which the diagram is made.

use quittance_engine::{CommandState, Failure, Seq, Timestamp, machines::Explorable};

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
        use CommandState::*;
        let reason = || Failure::from("sample");
        let mut events = vec![RunEvent::Begin, RunEvent::Launch, RunEvent::Stop];
        events.extend([RunEvent::Skip(reason()), RunEvent::Withdraw(reason()), RunEvent::Refuse(reason())]);
        let next: &[_] = match self.phase {
            Phase::Following(Progress { state: Queued, .. }) => &[Dispatching, Cancelled, RecoveryRequired],
            Phase::Following(Progress { state: AwaitingUser, .. }) => &[Queued, Cancelled],
            Phase::Following(Progress { state: Dispatching | Started, .. }) => {
                &[Queued, Started, Settled, AwaitingUser, Failed, Cancelled, RecoveryRequired]
            }
            _ => &[Queued, Started, Settled, AwaitingUser, Failed, Cancelled, RecoveryRequired, Abandoned],
        };
        let receipt = |&state| Progress { state, may_have_begun: true, ..Progress::QUEUED };
        events.extend(next.iter().map(receipt).map(RunEvent::Receipt));
        let lost = Progress { is_lost: true, ..receipt(&RecoveryRequired) };
        events.extend(next.contains(&Abandoned).then_some(RunEvent::Receipt(lost)));
        events
    }
}
