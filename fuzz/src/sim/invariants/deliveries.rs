//! What a pass is given must be true, and the same each time. What a fenced one says must be refused.

use quittance_engine::{AttemptId, ErrorCode, Result, decide::Reply};
use quittance_workflows::protocol::{Delivery, Ending, PassContext};

use super::{CANCEL, FENCED, ONCE_IN_ORDER, ONE_EXECUTION, REPLAY, RESTORED, TIMERS, TRUE_OUTCOMES};
use crate::sim::{
    Checked, Simulation, Violation, ensure,
    workflows::{Label, Task, Topic, Workflow, pass_name},
};

impl Simulation<'_> {
    pub(in crate::sim) fn check_pass_launch(
        &self,
        number: Option<usize>,
        context: Option<PassContext>,
    ) -> Checked<usize> {
        let is_given_its_input = |number: &usize| {
            let workflow = &self.machines.workflows[*number];
            let input = self.machines.workflows[workflow.parent.unwrap_or(*number)].token();
            context.is_some_and(|context| (&context.workflow_id, context.input) == (&workflow.id, input))
        };
        let detail = "a pass was launched without its workflow's id and input".into();
        let number = number.filter(is_given_its_input).ok_or(Violation { invariant: TRUE_OUTCOMES, detail })?;
        let Workflow { id, past, .. } = &self.machines.workflows[number];
        ensure!(!past.is_held, RESTORED, "a pass of {id} was launched, and nothing of it is released");
        ensure!(past.ending.is_none(), CANCEL, "a pass of {id} was launched after its body was done with");
        Ok(number)
    }

    /// `given` is what this pass has had so far, and gets the new topic.
    pub(in crate::sim) fn check_delivery_to_body(
        &mut self,
        number: usize,
        topic: Option<Topic>,
        delivery: &Delivery,
        given: &mut Vec<Topic>,
    ) -> Checked<Topic> {
        let Workflow { id, program, past, .. } = &self.machines.workflows[number];
        let unasked = || Violation { invariant: TRUE_OUTCOMES, detail: format!("{id} did not ask for {delivery:?}") };
        let topic = topic.ok_or_else(unasked)?;
        let earlier = given.iter().filter(|given| **given == topic).count();
        let (invariant, truth) = match topic {
            Topic::Signal(name) => {
                let signal = past.signals.iter().filter(|signal| signal.name == name).nth(earlier);
                (ONCE_IN_ORDER, signal.map(|signal| (Ending::Settled, Some(signal.value()))))
            }
            Topic::Operation(_) if earlier > 0 => (ONCE_IN_ORDER, None),
            Topic::Operation(label) if matches!(program.operations[label].task, Task::Sleep { .. }) => {
                let is_due = past.sleeps.get(&label).is_some_and(|due| *due <= self.clock.latest);
                (TIMERS, is_due.then_some((Ending::Settled, None)))
            }
            Topic::Operation(label) => (TRUE_OUTCOMES, past.begun(label).and_then(|begun| self.outcome_of(begun))),
        };
        let told = (delivery.state, delivery.result.clone());
        ensure!(truth.as_ref() == Some(&told), invariant, "{id} was given {told:?} for {topic:?}, and not {truth:?}");

        let added = Topic::Operation(program.added());
        let place = given.iter().filter(|given| **given != added).count();
        given.push(topic);
        match past.transcript.get(place) {
            // Not every pass has that operation.
            _ if topic == added => {}
            Some(known) => ensure!(*known == topic, REPLAY, "{id} was given {topic:?}, and earlier {known:?}"),
            None => self.machines.workflows[number].past.transcript.push(topic),
        }
        Ok(topic)
    }
}

impl Workflow {
    /// Steps may be added or moved, and their input may not change.
    pub(in crate::sim) fn check_naming(&self, label: Label, is_changed: bool, begun: &Result<()>) -> Checked {
        let code = begun.as_ref().err().map(|error| error.code);
        let expected = is_changed.then_some(ErrorCode::CommandConflict);
        ensure!(code == expected, ONE_EXECUTION, "{} named #{label} and met {code:?}, not {expected:?}", self.id);
        Ok(())
    }

    /// It `was_fenced` when it spoke, and `is_fenced` now that the batch is stored.
    pub(in crate::sim) fn check_reply_to_pass(
        &self,
        attempt: AttemptId,
        was_fenced: bool,
        is_fenced: bool,
        reply: &Result<Reply>,
    ) -> Checked {
        let (id, pass) = (&self.id, pass_name(attempt));
        match reply {
            Ok(_) => ensure!(!was_fenced, FENCED, "{pass} was over, and spoke for {id}"),
            Err(error) => {
                // A pass whose command is cancelled is not tried again, so it can be unknown and yet not over.
                let is_stale = error.code == ErrorCode::StaleAttempt && (is_fenced || self.past.cancel_asked);
                ensure!(is_stale, FENCED, "{pass} of {id} was refused: {error}");
            }
        }
        Ok(())
    }
}
