//! Bodies in Rust.

mod desk;
mod flow;
mod handle;
mod operation;
mod runner;
mod schema;
mod signal;

use std::{pin::Pin, sync::Arc};

pub use flow::Flow;
pub use handle::{Handle, WorkflowError};
pub use operation::{Operation, StepError, StepErrorKind, sort};
use quittance_engine::{Builder, Data, Engine, Error, Failure, Json, Part, Result, RuntimeName};
pub use signal::Signal;

use crate::{Workflows, api, machine::EMBEDDED, protocol::StartWorkflow};

type Running<O> = Pin<Box<dyn Future<Output = std::result::Result<O, Failure>> + Send>>;

/// An async function from `I` to `O` that outlives crashes and restarts.
///
/// Its body runs again from the top whenever it has been out of memory, so it must await only what its [`Flow`]
/// gives it, and decide only on its input and on those outcomes. Anything else belongs in a step.
///
/// ```
/// use quittance_engine::{Engine, Function};
/// use quittance_workflows::Workflow;
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let double = Function::new("double", async |number: u32, _call| Ok::<_, String>(2 * number));
/// let builder = Engine::builder().function(&double);
/// let quadruple = Workflow::new("quadruple", async move |flow, number: u32| {
///     let doubled = flow.step("first", &double, &number).await?;
///     Ok(flow.step("second", &double, &doubled).await?)
/// });
/// let engine = builder.with(&quadruple).start(quittance_store::Store::in_memory()?).await?;
/// assert_eq!(quadruple.run(&engine, "sum-1", &3).await?, 12);
/// # Ok(()) }
/// ```
pub struct Workflow<I, O> {
    runtime: RuntimeName,
    body: Arc<dyn Fn(Flow, I) -> Running<O> + Send + Sync>,
}

impl<I: Data, O: Data> Workflow<I, O> {
    /// A workflow whose runtime is `workflow:NAME`. Each pass gets a clone of `body`, and so of all that it has
    /// captured. An error that it returns fails the workflow and undoes its steps; a panic only stalls it.
    pub fn new<F>(name: &str, body: impl FnOnce(Flow, I) -> F + Clone + Send + Sync + 'static) -> Self
    where
        F: Future<Output = std::result::Result<O, Failure>> + Send + 'static,
    {
        let body = Arc::new(move |flow, input| Box::pin(body.clone()(flow, input)) as Running<O>);
        Self { runtime: format!("{EMBEDDED}{name}").into(), body }
    }

    /// Its runtime's name.
    pub fn runtime(&self) -> &RuntimeName {
        &self.runtime
    }

    /// Starts it once for `id`, and returns when that is synced. Other input under the same id is a conflict.
    pub fn start<'a>(
        &self,
        engine: &'a Engine,
        id: &str,
        input: &I,
    ) -> impl Future<Output = Result<Handle<O>>> + Send + use<'a, I, O> {
        let (request, handle) = (self.request(id, input), Handle::new(engine, id));
        async move { engine.act_on_machine(request?.action()?).await.map(|_| handle) }
    }

    /// [Starts](Self::start) it, and waits for its [result](Handle::result). Dropping this future cancels nothing.
    pub fn run<'a>(
        &self,
        engine: &'a Engine,
        id: &str,
        input: &I,
    ) -> impl Future<Output = std::result::Result<O, WorkflowError>> + Send + use<'a, I, O> {
        let request = self.request(id, input);
        async move { handle::result_of(api::start(engine, request?).await?) }
    }

    fn request(&self, id: &str, input: &I) -> Result<StartWorkflow> {
        let input = Json::encode(input).map_err(|error| Error::bad_request(format!("input is not JSON: {error}")))?;
        Ok(StartWorkflow {
            workflow_id: id.into(),
            runtime: self.runtime.clone(),
            input,
            wait_ms: Some(u64::MAX),
            traceparent: None,
        })
    }
}

impl<I: Data, O: Data> Part for Workflow<I, O> {
    fn add_to(&self, builder: Builder) -> Builder {
        builder.with(&Workflows).runner(self.runtime.clone(), self.clone())
    }
}

impl<I, O> Clone for Workflow<I, O> {
    fn clone(&self) -> Self {
        Self { runtime: self.runtime.clone(), body: Arc::clone(&self.body) }
    }
}
