//! A provider that is a program in any language, and speaks JSON-RPC 2.0 in lines over stdin and stdout.

mod process;

use std::{num::NonZeroUsize, time::Duration};

use parking_lot::Mutex;
use quittance_engine::Json;
use quittance_standins::provider::{
    Account, Action, Collected, Delivered, Delivery, DeliveryError, DependencyStatus, Draft, Manifest, Problem,
    Provider, ProviderError, ProviderResult, Read, ReadPage, ResourcePage, ResourceQuery, Source, Start, async_trait,
};
use serde::de::{DeserializeOwned, IgnoredAny};
use tokio::sync::Semaphore;

use self::process::{Answer, Process, Request};
use crate::{Executable, decoding::decode};

/// A provider that is a program.
///
/// A process gets one call at a time, and concurrent calls get a process each. So the program can be a plain loop, a
/// call that hangs is killed alone, and no crash can leave another call's delivery in doubt.
pub struct Program {
    executable: Executable,
    manifest: Manifest,
    idle: Mutex<Vec<Process>>,
    turns: Semaphore,
    time_limit: Duration,
}

impl Program {
    /// How long a call may take before its process is killed, unless [`Self::with_time_limit`] says otherwise.
    pub const TIME_LIMIT: Duration = Duration::from_secs(60);
    /// How many processes answer at once, unless [`Self::with_max_running`] says otherwise.
    pub const MAX_RUNNING: usize = 16;

    /// Starts the program, and asks for its manifest.
    pub async fn start(executable: Executable) -> ProviderResult<Self> {
        let (process, manifest) = Process::start(&executable, Self::TIME_LIMIT).await?;
        let (idle, turns) = (Mutex::new(vec![process]), Semaphore::new(Self::MAX_RUNNING));
        Ok(Self { executable, manifest, idle, turns, time_limit: Self::TIME_LIMIT })
    }

    /// Sets how many processes answer at once. Deliveries do not count, and never wait.
    pub fn with_max_running(self, most: NonZeroUsize) -> Self {
        Self { turns: Semaphore::new(most.get().min(Semaphore::MAX_PERMITS)), ..self }
    }

    /// Sets how long a call may take.
    pub fn with_time_limit(self, time_limit: Duration) -> Self {
        Self { time_limit, ..self }
    }

    async fn fresh(&self) -> ProviderResult<Process> {
        let (process, manifest) = Process::start(&self.executable, Self::TIME_LIMIT).await?;
        // As values, since some languages write an object's keys in another order each time.
        if serde_json::to_value(manifest).ok() != serde_json::to_value(&self.manifest).ok() {
            let message = format!("the manifest of {} has changed; restart the host to use it", self.manifest.id);
            return Err(ProviderError::new(Problem::SetupRequired, message));
        }
        Ok(process)
    }

    /// Makes a call that changes nothing.
    async fn call<T: DeserializeOwned>(&self, request: Request<'_>) -> ProviderResult<T> {
        let _turn = self.turns.acquire().await;
        let idle = self.idle.lock().pop();
        let was_idle = idle.is_some();
        let mut process = match idle {
            Some(process) => process,
            None => self.fresh().await?,
        };
        let mut answer = process.call(&request, self.time_limit).await;
        // It may have ended long ago, which says nothing of this call.
        if was_idle && process.has_ended() {
            process = self.fresh().await?;
            answer = process.call(&request, self.time_limit).await;
        }
        let answer = answer.map_err(|error| self.scrub(error))?;
        self.idle.lock().push(process);
        match answer {
            Answer::Result(result) => decode("the program's result", &result, Problem::BadData),
            Answer::Error(error) => Err(error.into()),
        }
        .map_err(|error| self.scrub(error))
    }

    fn scrub(&self, error: ProviderError) -> ProviderError {
        ProviderError { message: self.executable.scrub(error.message), ..error }
    }
}

#[async_trait]
impl Provider for Program {
    fn manifest(&self) -> Manifest {
        self.manifest.clone()
    }

    async fn dependencies(&self) -> Vec<DependencyStatus> {
        if self.manifest.dependencies.is_empty() {
            return Vec::new();
        }
        self.call(Request::Dependencies {}).await.unwrap_or_default()
    }

    async fn check(&self, account: &Account) -> ProviderResult<()> {
        self.call::<IgnoredAny>(Request::Check { account }).await.map(drop)
    }

    async fn list_resources(&self, account: &Account, query: &ResourceQuery) -> ProviderResult<ResourcePage> {
        self.call(Request::ListResources { account, query }).await
    }

    async fn validate(&self, account: &Account, source: &Source) -> ProviderResult<()> {
        self.call::<IgnoredAny>(Request::Validate { account, source }).await.map(drop)
    }

    async fn initialize(&self, account: &Account, source: &Source) -> ProviderResult<Start> {
        self.call(Request::Initialize { account, source }).await
    }

    async fn collect(&self, account: &Account, source: &Source, checkpoint: &Json) -> ProviderResult<Collected> {
        self.call(Request::Collect { account, source, checkpoint }).await
    }

    async fn read(&self, account: &Account, read: &Read) -> ProviderResult<ReadPage> {
        self.call(Request::Read { account, read }).await
    }

    async fn draft(&self, account: &Account, action: &Action) -> ProviderResult<Draft> {
        self.call(Request::Draft { account, action }).await
    }

    async fn execute(&self, account: &Account, delivery: &Delivery) -> Result<Delivered, DeliveryError> {
        // An idle process may be dead, and that would look like a death during the delivery.
        let mut process = self.fresh().await.map_err(DeliveryError::NotBegun)?;
        let failure = match process.call(&Request::Execute { account, delivery }, self.time_limit).await {
            Ok(Answer::Result(result)) => {
                // It says that it delivered, however badly it says so.
                return Ok(result.decode().unwrap_or(Delivered { result: Json::null(), message_id: None }));
            }
            Ok(Answer::Error(error)) => error.into(),
            Err(error) => DeliveryError::Unknown(error),
        };
        Err(match failure {
            DeliveryError::NotBegun(error) => DeliveryError::NotBegun(self.scrub(error)),
            DeliveryError::Unknown(error) => DeliveryError::Unknown(self.scrub(error)),
        })
    }
}
