//! The samples that the diagram, the pair test and the simulator's coverage come from.

use quittance_engine::{
    CommandState, Seq,
    machines::{Explorable, command::Progress},
};

use super::{DeliveryEvent, DeliveryMachine, Phase};
use crate::provider::Source;

impl Explorable for DeliveryMachine {
    fn samples() -> Vec<Self> {
        vec![Self {
            role: "sample".into(),
            work: Seq(1),
            turn: Seq(2),
            source: Source::default(),
            action: "sample".into(),
            original: None,
            key: "sample".into(),
            round: 0,
            may_repeat: false,
            phase: Phase::Drafted,
            error: None,
        }]
    }

    /// Its runner is in this process and asks nothing, so a launch is never taken back and no evidence comes late.
    fn sample_events(&self) -> Vec<DeliveryEvent> {
        use CommandState::*;
        let next: &[_] = match self.phase {
            Phase::Sending(Progress { state: Queued, .. }) => &[Dispatching, Cancelled, RecoveryRequired],
            Phase::Sending(Progress { state: Dispatching, .. }) => &[Started],
            Phase::Sending(Progress { state: Started, .. }) => &[Settled, Failed, Cancelled, RecoveryRequired],
            Phase::Sending(Progress { state: RecoveryRequired, .. }) => &[Queued, Cancelled, Abandoned],
            _ => &[],
        };
        let receipt = |&state| DeliveryEvent::Receipt {
            progress: Progress { state, ..Progress::QUEUED },
            error: None,
            message_id: None,
        };
        let own = [
            DeliveryEvent::Ask,
            DeliveryEvent::Grant,
            DeliveryEvent::Approve,
            DeliveryEvent::Decline,
            DeliveryEvent::Withdraw(None),
            DeliveryEvent::Lapse,
        ];
        next.iter().map(receipt).chain(own).collect()
    }
}
