//! Typed async Rust functions as a runner.

mod call;
mod runner;

use std::{fmt::Display, sync::Arc, time::Duration};

pub use call::{Call, CallError};
use futures_util::{FutureExt, future::BoxFuture};
use serde::{Serialize, de::DeserializeOwned};

use crate::{CommandId, Error, Json, NewCommand, Result, RuntimeName, TaskId};

/// A function's input or output: anything that travels as JSON.
pub trait Data: Serialize + DeserializeOwned + Send + 'static {}

impl<T: Serialize + DeserializeOwned + Send + 'static> Data for T {}

/// A function's own error. It is stored, so that a repeated call gets the same one.
pub trait Fault: Data + Display {}

impl<T: Data + Display> Fault for T {}

type Body<I, T> = Arc<dyn Fn(I, Call) -> BoxFuture<'static, T> + Send + Sync>;

/// An async function from `I` to `Result<O, E>` that runs at most once for each id.
///
/// If the process dies while it runs, its command is `recovery_required`, unless a [probe](Self::probe)
/// finds out what happened.
///
/// ```
/// use quittance_engine::{Engine, Function};
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let charge = Function::new("charge", async |cents: u64, _call| Ok::<_, String>(format!("charged {cents}")));
/// let engine = Engine::builder().function(&charge).start(quittance_store::Store::in_memory()?).await?;
/// assert_eq!(engine.call(&charge, "order-17", &4200).await?, "charged 4200");
/// assert!(engine.call(&charge, "order-17", &9900).await.is_err(), "the id is spent on other input");
/// # Ok(()) }
/// ```
pub struct Function<I, O, E> {
    runtime: RuntimeName,
    body: Body<I, std::result::Result<O, E>>,
    probe: Option<Body<I, Probe<O, E>>>,
    stop_grace: Duration,
}

/// What a probe found out about a call that a crash cut off.
#[derive(Clone, Debug)]
pub enum Probe<O, E> {
    /// It happened, with this output.
    Succeeded(O),
    /// It was tried, and failed with this error.
    Failed(E),
    /// The other side is still working on it. The probe is asked again.
    InProgress,
    /// There is no trace of it. That proves nothing, since the request may yet arrive.
    NotFound,
    /// There is no trace of it, and the other side will now refuse its [key](Call::attempt_key). It is run again.
    Voided,
    /// The other side cannot be asked now, for this reason.
    Unavailable(String),
}

impl<I: Data, O: Data, E: Fault> Function<I, O, E> {
    /// A function whose runtime is `function:NAME`.
    pub fn new<F>(name: &str, body: impl Fn(I, Call) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = std::result::Result<O, E>> + Send + 'static,
    {
        Self {
            runtime: format!("function:{name}").into(),
            body: Arc::new(move |input, call| body(input, call).boxed()),
            probe: None,
            stop_grace: Duration::from_secs(5),
        }
    }

    /// Gives it a way to look up, after a crash, what came of a call. The probe must never do the work.
    ///
    /// ```
    /// use quittance_engine::{Function, Probe};
    ///
    /// # async fn pay(_: u64, _: String) -> Result<String, String> { Ok("payment-1".into()) }
    /// # async fn find_payment(_: String) -> Option<String> { None }
    /// let charge = Function::new("charge", |cents: u64, call| pay(cents, call.attempt_key()))
    ///     .probe(async |_, call| find_payment(call.attempt_key()).await.map_or(Probe::NotFound, Probe::Succeeded));
    /// ```
    #[must_use]
    pub fn probe<F>(mut self, probe: impl Fn(I, Call) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Probe<O, E>> + Send + 'static,
    {
        self.probe = Some(Arc::new(move |input, call| probe(input, call).boxed()));
        self
    }

    /// How long it may go on after a cancel or a timeout before its future is dropped; 5 s by default.
    #[must_use]
    pub fn stop_grace(self, stop_grace: Duration) -> Self {
        Self { stop_grace, ..self }
    }

    /// Its runtime's name.
    pub fn runtime(&self) -> &RuntimeName {
        &self.runtime
    }

    /// A command that calls it, for setting options or sharing a task.
    pub fn command(
        &self,
        task_id: impl Into<TaskId>,
        command_id: impl Into<CommandId>,
        input: &I,
    ) -> Result<NewCommand> {
        let input = Json::encode(input).map_err(|error| Error::bad_request(format!("input is not JSON: {error}")))?;
        Ok(NewCommand::new(task_id, command_id, self.runtime.clone(), input))
    }
}

impl<I, O, E> Clone for Function<I, O, E> {
    fn clone(&self) -> Self {
        Self { runtime: self.runtime.clone(), body: Arc::clone(&self.body), probe: self.probe.clone(), ..*self }
    }
}
