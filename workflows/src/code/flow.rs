//! A body's way to the world.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use quittance_engine::{Data, Fault, Function, Json, RuntimeName, Timestamp, machines::SmolStr};
use schemars::JsonSchema;
use serde::Serialize;

use super::{
    Operation, Signal, StepError, Workflow,
    desk::Desk,
    operation::{function_outcome, plain_outcome},
    schema, sort,
};
use crate::protocol::{Action, NewChild, NewQuestion, NewSleep, NewStep};

/// What a workflow's body works through. Each operation has a name, happens once for that name and its
/// [key](Operation::key), and begins when it is first awaited. Join and race them as you would any futures.
#[derive(Clone)]
pub struct Flow(Arc<Inner>);

struct Inner {
    id: SmolStr,
    desk: Mutex<Desk>,
}

impl Flow {
    /// The workflow's id.
    pub fn id(&self) -> &str {
        &self.0.id
    }

    /// Calls a registered function, at most once unless the step is marked [idempotent](Operation::idempotent).
    /// While its outcome is unknown, this waits for evidence or the owner.
    ///
    /// ```
    /// # use quittance_engine::Function; use quittance_workflows::Flow;
    /// # async fn body(flow: Flow, charge: Function<u32, String, String>) {
    /// let paid = flow.step("pay", &charge, &500).await;
    /// # }
    /// ```
    ///
    /// The input must be of the function's type:
    ///
    /// ```compile_fail,E0308
    /// # use quittance_engine::Function; use quittance_workflows::Flow;
    /// # async fn body(flow: Flow, charge: Function<u32, String, String>) {
    /// let paid = flow.step("pay", &charge, &"500").await;
    /// # }
    /// ```
    pub fn step<I: Data, O: Data, E: Fault>(
        &self,
        name: &str,
        function: &Function<I, O, E>,
        input: &I,
    ) -> Operation<Result<O, StepError<E>>, sort::Step<O>> {
        let step = NewStep::new(function.runtime().clone(), self.encode(name, input));
        Operation::new(self, name, Action::Step(Box::new(step)), function_outcome)
    }

    /// A step on any runtime, such as `process`, `codex` or a worker's. If it stops to ask a person, this waits
    /// for what comes of the answer.
    pub fn command<O: Data>(
        &self,
        name: &str,
        runtime: impl Into<RuntimeName>,
        input: &impl Serialize,
    ) -> Operation<Result<O, StepError>, sort::Step<O>> {
        let step = NewStep::new(runtime.into(), self.encode(name, input));
        Operation::new(self, name, Action::Step(Box::new(step)), plain_outcome)
    }

    /// Runs another workflow, whose id is this one's followed by `/name`. Cancelling this one cancels that.
    pub fn child<I: Data, O: Data>(
        &self,
        name: &str,
        workflow: &Workflow<I, O>,
        input: &I,
    ) -> Operation<Result<O, StepError>, sort::Child<O>> {
        self.child_at(name, workflow.runtime().clone(), input)
    }

    /// Like [`Self::child`], by its runtime: for a body in a worker, or for this very workflow.
    pub fn child_at<O: Data>(
        &self,
        name: &str,
        runtime: impl Into<RuntimeName>,
        input: &impl Serialize,
    ) -> Operation<Result<O, StepError>, sort::Child<O>> {
        let child = NewChild { runtime: runtime.into(), input: self.encode(name, input), undo: None };
        Operation::new(self, name, Action::Child(child), plain_outcome)
    }

    /// Lets time pass, counting from when it was first begun.
    pub fn sleep(&self, name: &str, time: Duration) -> Operation<(), sort::Sleep> {
        let ms = Timestamp::default().plus(time).unix_ms();
        Operation::new(self, name, Action::Sleep(NewSleep { ms }), |_, _| Ok(()))
    }

    /// Asks a person. An answer that is not a `T` is refused, and the question stays open.
    pub fn ask<T: Data + JsonSchema>(
        &self,
        name: &str,
        prompt: impl Into<String>,
    ) -> Operation<Result<T, StepError>, sort::Ask> {
        let schema = Some(self.encode(name, &schema::of::<T>()));
        Operation::new(
            self,
            name,
            Action::Ask(NewQuestion { prompt: prompt.into(), options: None, schema }),
            plain_outcome,
        )
    }

    /// Waits for the next signal of this name, which may have come long before. It is an error if that is not a `T`.
    pub fn signal<T: Data>(&self, name: &str) -> Signal<T> {
        Signal::new(self, name)
    }

    pub(super) fn new(id: SmolStr) -> Self {
        Self(Arc::new(Inner { id, desk: Mutex::default() }))
    }

    pub(super) fn desk(&self) -> parking_lot::MutexGuard<'_, Desk> {
        self.0.desk.lock()
    }

    fn encode(&self, name: &str, input: &impl Serialize) -> Json {
        Json::encode(input).unwrap_or_else(|error| {
            self.desk().stall("bad_input", format!("the input of {name:?} is not JSON: {error}"));
            Json::null()
        })
    }
}
