//! One run of a program from the top. Like a real body, it depends on nothing but the outcomes that it is given.

use std::rc::Rc;

use quittance_engine::{Failure, Json, machines::SmolStr};
use quittance_workflows::protocol::{BodyEnd, Delivery, Ending};

use super::program::{Finale, Label, Program};

/// The ways in which a workflow's code can differ from one pass to the next.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::sim) enum Edition {
    Original,
    /// Each stage begins its operations in the opposite order.
    Reordered,
    /// It first begins one more operation, and never waits for that.
    Extended,
    /// What the workflow has already begun is given other input.
    OtherInput,
    /// It panics in place of its last stage.
    Panicking,
}

impl Edition {
    pub fn from_choice(choice: usize) -> Self {
        [Self::Original, Self::Reordered, Self::Extended, Self::OtherInput, Self::Panicking][choice % 5]
    }
}

/// What an outcome is about.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::sim) enum Topic {
    Operation(Label),
    Signal(&'static str),
}

pub(super) struct Body {
    program: Rc<Program>,
    pub edition: Edition,
    result: Json,
    next_stage: usize,
    /// In the order that it began them, which is how deliveries number them.
    pub begun: Vec<Label>,
    awaited: Vec<Topic>,
    pub end: Option<BodyEnd>,
}

impl Body {
    pub fn new(program: Rc<Program>, edition: Edition, result: Json) -> Self {
        let begun = (edition == Edition::Extended).then(|| program.added()).into_iter().collect();
        let mut body = Self { program, edition, result, next_stage: 0, begun, awaited: Vec::new(), end: None };
        body.enter_next_stage();
        body
    }

    pub fn signals(&self) -> Vec<SmolStr> {
        let name =
            |topic: &Topic| if let Topic::Signal(name) = *topic { Some(SmolStr::new_static(name)) } else { None };
        self.awaited.iter().filter_map(name).collect()
    }

    /// `None` if it is about nothing that this body has asked for.
    pub fn topic_of(&self, delivery: &Delivery) -> Option<Topic> {
        let is_named = |topic: &Topic| matches!(topic, Topic::Signal(name) if delivery.signal.as_deref() == Some(name));
        match delivery.operation {
            Some(number) => self.begun.get(number as usize).copied().map(Topic::Operation),
            None => self.awaited.iter().copied().find(is_named),
        }
    }

    /// The loser of a race still ends, and the body takes no notice.
    pub fn take(&mut self, topic: Topic, ending: Ending) {
        if self.awaited.extract_if(.., |awaited| *awaited == topic).count() == 0 {
            return;
        }
        if ending != Ending::Settled && self.program.finale == Finale::FollowsItsSteps {
            self.end = Some(BodyEnd::Failed(Failure::new("simulated", "a step did not settle")));
        } else if self.awaited.is_empty() || self.program.stages[self.next_stage - 1].is_race {
            self.enter_next_stage();
        }
    }

    fn enter_next_stage(&mut self) {
        let stage = self.program.stages.get(self.next_stage);
        self.next_stage += 1;
        match stage {
            Some(_) if self.edition == Edition::Panicking && self.next_stage == self.program.stages.len() => {
                self.end = Some(BodyEnd::Stalled(Failure::new("panicked", "simulated")));
            }
            Some(stage) => {
                let mut labels: Vec<_> = stage.operations.clone().collect();
                if self.edition == Edition::Reordered {
                    labels.reverse();
                }
                self.awaited =
                    labels.iter().copied().map(Topic::Operation).chain(stage.signal.map(Topic::Signal)).collect();
                self.begun.extend(labels);
            }
            None if self.program.finale == Finale::Fails => {
                self.end = Some(BodyEnd::Failed(Failure::new("simulated", "simulated")));
            }
            None => self.end = Some(BodyEnd::Returned(self.result.clone())),
        }
    }
}
