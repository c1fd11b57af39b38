//! A step, sleep, question or child, as a future.

use std::{
    fmt::Display,
    marker::PhantomData,
    num::NonZeroU64,
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

use quittance_engine::{Data, Failure, Fault, Function, Json, Retry, Timestamp, machines::SmolStr};

use super::{Flow, desk::Ticket};
use crate::protocol::{Action, Delivery, Ending, NewOperation, NewStep, Undo};

/// The sorts of [`Operation`]. Each has only the options that make sense for it.
pub mod sort {
    use std::marker::PhantomData;

    /// A step whose result is an `O`.
    pub struct Step<O>(PhantomData<O>);
    /// A child workflow whose result is an `O`.
    pub struct Child<O>(PhantomData<O>);
    /// A sleep.
    pub struct Sleep;
    /// A question.
    pub struct Ask;

    /// What has a result of type `O` that can be undone.
    #[diagnostic::on_unimplemented(message = "only a step or a child whose result is `{O}` can have this undo")]
    pub trait Undoable<O> {}

    impl<O> Undoable<O> for Step<O> {}
    impl<O> Undoable<O> for Child<O> {}
}

/// Reads a delivery as the body's own types, or says why it does not fit them.
type Decode<T> = fn(&SmolStr, Delivery) -> Result<T, String>;

/// Something that a body can begin, and that ends in a `T`. Dropping it once it has begun does not stop it.
#[must_use = "an operation begins only when it is awaited"]
pub struct Operation<T, S> {
    flow: Flow,
    name: SmolStr,
    unbegun: Option<NewOperation>,
    ticket: Option<Ticket>,
    decode: Decode<T>,
    sort: PhantomData<fn() -> S>,
}

/// Why a step, a child or a question gave no result. With `?` it fails the workflow.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{name}: {kind}")]
pub struct StepError<E = Failure> {
    /// The operation's name.
    pub name: SmolStr,
    /// What happened.
    pub kind: StepErrorKind<E>,
}

/// What happened to an operation that gave no result.
#[derive(Clone, Debug, thiserror::Error)]
pub enum StepErrorKind<E> {
    /// It failed with this error.
    #[error("{0}")]
    Failed(E),
    /// The function was cut off part-way, by a panic or its timeout.
    #[error("{0}")]
    Interrupted(Failure),
    /// It was cancelled, or its question withdrawn.
    #[error("it was cancelled")]
    Cancelled,
    /// Its owner gave it up. It may or may not have happened, and it is not undone.
    #[error("it was abandoned with its outcome unknown")]
    Abandoned,
}

impl<E: Display> From<StepError<E>> for Failure {
    fn from(error: StepError<E>) -> Self {
        Self::new("step_failed", error.to_string())
    }
}

impl<T, S> Operation<T, S> {
    pub(super) fn new(flow: &Flow, name: &str, action: Action, decode: Decode<T>) -> Self {
        let unbegun = Some(NewOperation { name: name.into(), key: None, action });
        Self { flow: flow.clone(), name: name.into(), unbegun, ticket: None, decode, sort: PhantomData }
    }

    /// Tells it from the others of its name, as in a loop.
    pub fn key(mut self, key: impl Display) -> Self {
        self.unbegun.iter_mut().for_each(|operation| operation.key = Some(key.to_string().into()));
        self
    }

    /// If this settles and the workflow then fails or is cancelled, `function` is called with its result, at most once.
    ///
    /// ```
    /// # use quittance_engine::Function; use quittance_workflows::Flow;
    /// # async fn body(flow: Flow, charge: Function<u32, String, String>, refund: Function<String, (), String>, restock: Function<u32, (), String>) {
    /// let paid = flow.step("pay", &charge, &500).undo(&refund).await;
    /// # }
    /// ```
    ///
    /// A function that does not take the step's result cannot undo it:
    ///
    /// ```compile_fail,E0277
    /// # use quittance_engine::Function; use quittance_workflows::Flow;
    /// # async fn body(flow: Flow, charge: Function<u32, String, String>, refund: Function<String, (), String>, restock: Function<u32, (), String>) {
    /// let paid = flow.step("pay", &charge, &500).undo(&restock).await;
    /// # }
    /// ```
    pub fn undo<O: Data, R: Data, E: Fault>(self, function: &Function<O, R, E>) -> Self
    where
        S: sort::Undoable<O>,
    {
        self.undo_with(Undo { runtime: function.runtime().clone(), retry: None, idempotent: false })
    }

    /// Like [`Self::undo`], on any runtime and with options.
    pub fn undo_with<O>(self, undo: Undo) -> Self
    where
        S: sort::Undoable<O>,
    {
        self.change(|action| match action {
            Action::Step(step) => step.undo = Some(undo),
            Action::Child(child) => child.undo = Some(undo),
            Action::Sleep(_) | Action::Ask(_) => {}
        })
    }

    fn change(mut self, change: impl FnOnce(&mut Action)) -> Self {
        if let Some(operation) = &mut self.unbegun {
            change(&mut operation.action);
        }
        self
    }
}

impl<T, O> Operation<T, sort::Step<O>> {
    /// Gives your word that running it twice does no harm, so that an attempt that was cut off or lost is repeated.
    ///
    /// ```
    /// # use quittance_engine::Function; use quittance_workflows::Flow;
    /// # async fn body(flow: Flow, fetch: Function<u32, String, String>, day: std::time::Duration) {
    /// flow.sleep("pause", day).await;
    /// let page = flow.step("fetch", &fetch, &1).idempotent().await;
    /// # }
    /// ```
    ///
    /// Only a step has attempts:
    ///
    /// ```compile_fail,E0599
    /// # use quittance_engine::Function; use quittance_workflows::Flow;
    /// # async fn body(flow: Flow, fetch: Function<u32, String, String>, day: std::time::Duration) {
    /// flow.sleep("pause", day).idempotent().await;
    /// # }
    /// ```
    pub fn idempotent(self) -> Self {
        self.with(|step| step.idempotent = true)
    }

    /// Repeats a failure that the work itself reported.
    pub fn retry(self, retry: Retry) -> Self {
        self.with(|step| step.retry = Some(retry))
    }

    /// Asks an attempt to stop once it has run this long.
    pub fn timeout(self, time: Duration) -> Self {
        self.with(|step| step.timeout_ms = NonZeroU64::new(Timestamp::default().plus(time).unix_ms().max(1)))
    }

    /// Sets any other option.
    pub fn with(self, change: impl FnOnce(&mut NewStep)) -> Self {
        self.change(|action| {
            if let Action::Step(step) = action {
                change(step);
            }
        })
    }
}

impl<T> Operation<T, sort::Ask> {
    /// Takes only these answers.
    pub fn options(self, options: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.change(|action| {
            if let Action::Ask(question) = action {
                question.options = Some(options.into_iter().map(Into::into).collect());
            }
        })
    }
}

impl<T, S> Future for Operation<T, S> {
    type Output = T;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<T> {
        let this = self.get_mut();
        if let Some(operation) = this.unbegun.take() {
            this.ticket = Some(this.flow.desk().begin(operation));
        }
        let Some(ticket) = this.ticket else { return Poll::Pending };
        let delivery = ready!(this.flow.desk().poll(ticket, context.waker()));
        this.ticket = None;
        (this.decode)(&this.name, delivery).map(Poll::Ready).unwrap_or_else(|why| {
            this.flow
                .desk()
                .stall("bad_output", format!("what {:?} gave does not fit the body's type: {why}", this.name));
            Poll::Pending
        })
    }
}

impl<T, S> Drop for Operation<T, S> {
    fn drop(&mut self) {
        self.ticket.into_iter().for_each(|ticket| self.flow.desk().give_up(ticket, None));
    }
}

pub(super) fn function_outcome<O: Data, E: Fault>(
    name: &SmolStr,
    delivery: Delivery,
) -> Result<Result<O, StepError<E>>, String> {
    outcome(name, delivery, |failure, result| match failure.code.as_deref() {
        Some(Failure::RETURNED) => decode(result).map(StepErrorKind::Failed),
        _ => Ok(StepErrorKind::Interrupted(failure)),
    })
}

pub(super) fn plain_outcome<O: Data>(name: &SmolStr, delivery: Delivery) -> Result<Result<O, StepError>, String> {
    outcome(name, delivery, |failure, _| Ok(StepErrorKind::Failed(failure)))
}

fn outcome<O: Data, E>(
    name: &SmolStr,
    Delivery { state, result, error, .. }: Delivery,
    failed: impl FnOnce(Failure, Option<Json>) -> Result<StepErrorKind<E>, String>,
) -> Result<Result<O, StepError<E>>, String> {
    let kind = match state {
        Ending::Settled => return decode(result).map(Ok),
        Ending::Failed => failed(error.unwrap_or_else(|| "it failed".into()), result)?,
        Ending::Cancelled => StepErrorKind::Cancelled,
        Ending::Abandoned => StepErrorKind::Abandoned,
    };
    Ok(Err(StepError { name: name.clone(), kind }))
}

pub(super) fn decode<T: Data>(result: Option<Json>) -> Result<T, String> {
    result.unwrap_or_else(Json::null).decode().map_err(|error| quittance_engine::without_position(&error))
}
