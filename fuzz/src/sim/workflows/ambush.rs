//! A caller who waits to cancel a workflow at one moment. Some last a single batch, and chance seldom hits them.

use quittance_workflows::protocol::WorkflowState;

use super::Request;
use crate::sim::{Simulation, callers::Message};

#[derive(Clone, Copy)]
pub(super) struct Ambush {
    state: WorkflowState,
    /// Whether it has begun something and all of that has ended, or else something is open.
    is_idle: bool,
}

impl Ambush {
    pub fn from_choice(choice: usize) -> Option<Self> {
        use WorkflowState::*;
        let state = *[Ending, Ending, Waiting, Stalled, Stalled, RecoveryRequired, RecoveryRequired, Waiting, Running]
            .get(choice % 11)?;
        Some(Self { state, is_idle: !(choice / 11).is_multiple_of(4) })
    }
}

impl Simulation<'_> {
    pub(in crate::sim) fn spring_ambush(&mut self, number: usize) {
        let (ambush, past) = (self.machines.workflows[number].ambush, &self.machines.workflows[number].past);
        let Some(ambush) = ambush.filter(|ambush| past.state == Some(ambush.state) && !past.begun.is_empty()) else {
            return;
        };
        let is_idle = past.open_timers == 0 && past.begun.iter().all(|(_, begun)| self.outcome_of(*begun).is_some());
        if is_idle == ambush.is_idle {
            self.machines.workflows[number].ambush = None;
            self.inbox.push(Message::Workflow(number, Request::Cancel));
        }
    }
}
