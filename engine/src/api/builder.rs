//! Setting up an engine.

use std::{pin::Pin, sync::Arc};

use quittance_store::{Folder, Store};

use super::{Engine, Running};
use crate::{
    Catalog, CommandSpan, Error, Function, Kind, Result, Runner, RuntimeName, Settings, StateMachine, Tools,
    driver::{self, AnyRunner, Runners},
    function::{Data, Fault},
    instance::Stored,
};

/// Gathers the runners and kinds of machine that an engine has from its start, so that recovery can ask them.
///
/// ```
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let folder = tempfile::tempdir()?;
/// let builder = quittance_engine::Engine::builder().settings(|settings| settings.max_running = 8);
/// let engine = builder.open(folder.path()).await?;
/// # Ok(()) }
/// ```
#[derive(Default)]
#[must_use]
pub struct Builder {
    catalog: Catalog,
    runners: Runners,
    services: Vec<Service>,
    mistake: Option<Error>,
}

type Service = Box<dyn FnOnce(Engine) -> Pin<Box<dyn Future<Output = ()> + Send>> + Send>;

/// Something that registers its own runners and kinds, such as a workflow.
pub trait Part {
    /// Registers them.
    fn add_to(&self, builder: Builder) -> Builder;
}

impl Builder {
    /// Changes the settings.
    pub fn settings(mut self, change: impl FnOnce(&mut Settings)) -> Self {
        change(&mut self.catalog.settings);
        self
    }

    /// Registers a function.
    pub fn function<I: Data, O: Data, E: Fault>(self, function: &Function<I, O, E>) -> Self {
        self.runner(function.runtime().clone(), function.clone())
    }

    /// Registers a runner under a runtime's name.
    pub fn runner<R: Runner>(mut self, runtime: impl Into<RuntimeName>, runner: R) -> Self {
        let (runtime, runner) = (runtime.into(), Arc::new(runner));
        let erased: Arc<dyn AnyRunner> = Arc::new(Arc::clone(&runner));
        self.runners.0.insert(runtime.clone(), erased);
        let added = self.catalog.add_runtime(runtime, runner.profile(), move |payload| runner.check(payload));
        self.mistake = self.mistake.or(added.err());
        self
    }

    /// Registers a part.
    pub fn with(self, part: &impl Part) -> Self {
        part.add_to(self)
    }

    /// Registers a state machine of your own.
    pub fn machine<T: StateMachine>(self) -> Self {
        self.kind::<Stored<T>>()
    }

    /// Registers a kind of machine.
    pub fn kind<M: Kind>(self) -> Self {
        self.catalog(Catalog::add_kind::<M>)
    }

    /// Gives machines a fixed value, which they [look up](crate::Lookup::provided) by its type.
    pub fn provide<T: Send + Sync + 'static>(mut self, value: T) -> Self {
        self.catalog.provide(value);
        self
    }

    /// Adds to the catalog directly. An error is returned when the engine starts.
    pub fn catalog(mut self, add: impl FnOnce(&mut Catalog) -> Result<()>) -> Self {
        self.mistake = self.mistake.or(add(&mut self.catalog).err());
        self
    }

    /// Gives tools to the commands that machines of kind `M` submit.
    pub fn tools<M: Kind>(mut self, tools: impl Tools) -> Self {
        self.catalog.tools.insert(M::KIND, Arc::new(tools));
        self
    }

    /// Runs `service` in the background from the start, and drops it when the engine closes or stops. Its handle is
    /// the device owner's, and keeps no engine running. A host that launches
    /// [only its own clients' tasks](Settings::only_submitted_tasks) runs none.
    pub fn service<F>(mut self, service: impl FnOnce(Engine) -> F + Send + 'static) -> Self
    where
        F: Future<Output = ()> + Send + 'static,
    {
        self.services.push(Box::new(|engine| Box::pin(service(engine))));
        self
    }

    /// Gives each command a span of its own, which its work is told of, and hands that to `export` once the command
    /// has finished. Replies wait for `export`, so it must neither block nor panic.
    pub fn spans(mut self, export: impl Fn(CommandSpan) + Send + Sync + 'static) -> Self {
        self.catalog.spans = Some(Box::new(export));
        self
    }

    /// Says where an RPC server is going to answer, so that the programs that launch at the start are told too.
    pub fn served_at(mut self, url: impl Into<String>) -> Self {
        *self.catalog.url.get_mut() = Some(url.into());
        self
    }

    /// Opens the store in a data folder, or makes one there, and [starts](Self::start) on it.
    pub async fn open(self, folder: impl Into<Folder>) -> Result<Engine> {
        let folder = folder.into();
        let opened = tokio::task::spawn_blocking(move || folder.open()).await.map_err(driver::cannot_start)??;
        self.start(opened.store).await
    }

    /// Recovers what `store` holds and starts. It must be called within a tokio runtime, which runs the work.
    pub async fn start(self, store: Store) -> Result<Engine> {
        if let Some(mistake) = self.mistake {
            return Err(mistake);
        }
        let shared = driver::start(store, self.catalog, self.runners).await?;
        let engine = Engine { _running: Some(Arc::new(Running(Arc::clone(&shared)))), ..Engine::borrowed(&shared) };
        shared.recovered().await?;
        for service in self.services.into_iter().filter(|_| !shared.catalog.settings.only_submitted_tasks) {
            let engine = Engine::borrowed(&shared);
            tokio::spawn(async move {
                tokio::select! {
                    () = service(engine.clone()) => {}
                    () = engine.closing() => {}
                    _ = engine.stopped() => {}
                }
            });
        }
        Ok(engine)
    }
}
