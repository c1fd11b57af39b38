//! One sleep of a workflow. It is a machine of its own, so a workflow can have any number.

use quittance_engine::{
    Kind, Refusal, Result, Scope, Timestamp,
    machines::{Diagram, Explorable, Machine, MachineRef, Moment, Step, diagram},
};
use serde::{Deserialize, Serialize};

use super::{Parent, effects::report};
use crate::{journal::Outcome, protocol::Ending};

/// One sleep, as the engine stores it. Field names are part of the stored format.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TimerMachine {
    parent: Parent,
    at: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    ended: Option<Ending>,
}

pub enum TimerEvent {
    Set,
    Due,
    Cancel,
}

impl TimerMachine {
    pub(super) fn new(parent: Parent, at: Timestamp) -> Self {
        Self { parent, at, ended: None }
    }
}

impl Machine for TimerMachine {
    const KIND: &'static str = "workflow_timer";
    const VERSION: u32 = 1;
    const TIMER: Option<TimerEvent> = Some(TimerEvent::Due);

    type Event = TimerEvent;
    type Effect = (Parent, Ending);

    fn step(&self, event: &TimerEvent, _: Moment) -> std::result::Result<Step<Self>, Refusal> {
        let ending = match (event, self.ended) {
            (TimerEvent::Due, None) => Ending::Settled,
            (TimerEvent::Cancel, None) => Ending::Cancelled,
            (TimerEvent::Set, _) | (_, Some(_)) => return Ok(Step::Ignored),
        };
        Ok(Step::Moved {
            next: Self { ended: Some(ending), ..self.clone() },
            effects: vec![(self.parent.clone(), ending)],
        })
    }

    fn state_name(&self) -> &str {
        match self.ended {
            None => "waiting",
            Some(Ending::Settled) => "settled",
            Some(_) => "cancelled",
        }
    }

    fn cause(event: &TimerEvent) -> &'static str {
        match event {
            TimerEvent::Set => "set",
            TimerEvent::Due => "timer",
            TimerEvent::Cancel => "cancel",
        }
    }

    fn is_finished(&self) -> bool {
        self.ended.is_some()
    }

    fn wake_at(&self) -> Option<Timestamp> {
        self.ended.is_none().then_some(self.at)
    }

    fn parent(&self) -> Option<MachineRef> {
        Some(self.parent.workflow.clone())
    }
}

impl Kind for TimerMachine {
    fn perform((parent, ending): Self::Effect, scope: &mut Scope<'_, '_>) -> Result<()> {
        report(scope, &parent, Outcome::bare(ending))
    }

    fn diagram() -> Diagram {
        diagram::<Self>()
    }
}

impl Explorable for TimerMachine {
    fn samples() -> Vec<Self> {
        let workflow = MachineRef { kind: super::WorkflowMachine::KIND.into(), seq: Default::default() };
        vec![Self::new(Parent { workflow, operation: 0 }, Timestamp::default())]
    }

    fn sample_events(&self) -> Vec<TimerEvent> {
        vec![TimerEvent::Set, TimerEvent::Due, TimerEvent::Cancel]
    }
}
