//! Holds a provider, and those who call it, to the contract.

mod answers;
mod guard;
mod manifest;
mod requests;
mod schema;

use std::{panic, sync::Arc, time::Duration};

use quittance_engine::{Error, Json, panic_text};

use self::{guard::Mishap, manifest::Schemas};
use super::{
    Account, Action, Collected, Delivered, Delivery, DeliveryError, DependencyState, DependencyStatus, Draft, Manifest,
    Provider, ProviderError, ProviderResult, Read, ReadPage, ResourcePage, ResourceQuery, Source, Start, async_trait,
};

/// The most that a page's cursor may take.
pub const CURSOR_BYTES: usize = 8192;

/// However eager a provider's `wait` is, its source is not collected in a busy loop.
const SHORTEST_WAIT: Duration = Duration::from_millis(50);

/// A provider that is known to keep the contract, because every request and answer is checked.
///
/// A request that does not fit never reaches the provider, and an answer that does not fit is `bad_data`. No call
/// panics or outlasts the time limit, and no error shows the account's secret.
pub struct Checked {
    provider: Arc<dyn Provider>,
    manifest: Manifest,
    schemas: Schemas,
    time_limit: Duration,
}

impl Checked {
    /// How long a call may take, unless [`Self::with_time_limit`] says otherwise.
    pub const TIME_LIMIT: Duration = Duration::from_secs(120);

    /// Refuses a provider whose manifest is unusable, and names the field.
    pub fn new(provider: Arc<dyn Provider>) -> Result<Self, Error> {
        let manifest = panic::catch_unwind(panic::AssertUnwindSafe(|| provider.manifest())).map_err(|panic| {
            Error::bad_request(format!("a provider panicked in place of giving its manifest: {}", panic_text(&*panic)))
        })?;
        let schemas = manifest::check(&manifest).map_err(|error| {
            Error::bad_request(format!("the manifest of provider {:?} cannot be used: {error}", manifest.id))
        })?;
        Ok(Self { provider, manifest, schemas, time_limit: Self::TIME_LIMIT })
    }

    /// Sets how long a call may take. `wait` has no limit.
    pub fn with_time_limit(self, time_limit: Duration) -> Self {
        Self { time_limit, ..self }
    }

    /// The manifest, without a copy.
    pub fn declared(&self) -> &Manifest {
        &self.manifest
    }

    /// Makes a call that is not retried, whatever the provider says.
    async fn once<T>(&self, account: &Account, call: impl Future<Output = ProviderResult<T>>) -> ProviderResult<T> {
        self.call(account, call).await.map_err(|error| ProviderError { retry_after_ms: None, ..error })
    }

    async fn call<T>(&self, account: &Account, call: impl Future<Output = ProviderResult<T>>) -> ProviderResult<T> {
        let answer = guard::within(self.time_limit, async {
            self.check_account(account)?;
            call.await
        });
        answer.await.unwrap_or_else(|mishap| Err(mishap.into())).map_err(|error| guard::tidy(error, &account.secret))
    }
}

#[async_trait]
impl Provider for Checked {
    fn manifest(&self) -> Manifest {
        self.manifest.clone()
    }

    async fn dependencies(&self) -> Vec<DependencyStatus> {
        let found = guard::within(self.time_limit, async { self.provider.dependencies().await }).await;
        let why_not = found.as_ref().err().map_or("the provider did not say how it stands".into(), Mishap::to_string);
        let status = |id| {
            let told = found.iter().flatten().find(|status| status.id == id).cloned();
            told.unwrap_or(DependencyStatus { id, state: DependencyState::Missing, detail: Some(why_not.clone()) })
        };
        self.manifest.dependencies.iter().map(|dependency| status(dependency.id.clone())).collect()
    }

    async fn check(&self, account: &Account) -> ProviderResult<()> {
        self.once(account, async { self.provider.check(account).await }).await
    }

    async fn list_resources(&self, account: &Account, query: &ResourceQuery) -> ProviderResult<ResourcePage> {
        self.once(account, async {
            self.check_resource_query(query)?;
            let page = self.provider.list_resources(account, query).await?;
            answers::resources(query, &page).map_err(answers::unfit)?;
            Ok(page)
        })
        .await
    }

    async fn validate(&self, account: &Account, source: &Source) -> ProviderResult<()> {
        self.once(account, async {
            self.check_source_of(account, source)?;
            self.provider.validate(account, source).await
        })
        .await
    }

    async fn initialize(&self, account: &Account, source: &Source) -> ProviderResult<Start> {
        self.once(account, async {
            self.check_source_of(account, source)?;
            let start = self.provider.initialize(account, source).await?;
            answers::start(&start).map_err(answers::unfit)?;
            Ok(start)
        })
        .await
    }

    async fn collect(&self, account: &Account, source: &Source, checkpoint: &Json) -> ProviderResult<Collected> {
        self.call(account, async {
            self.check_source_of(account, source)?;
            requests::check_object("checkpoint", checkpoint).map_err(requests::unfit)?;
            let page = self.provider.collect(account, source, checkpoint).await?;
            answers::collected(&self.manifest, checkpoint, &page).map_err(answers::unfit)?;
            Ok(page)
        })
        .await
    }

    async fn wait(&self, account: &Account, source: &Source, checkpoint: &Json, usual: Duration) {
        let began = tokio::time::Instant::now();
        let waited = self.check_account(account).and_then(|()| self.check_source_of(account, source)).is_ok()
            && guard::caught(async { self.provider.wait(account, source, checkpoint, usual).await }).await.is_ok();
        let least = if waited { usual.min(SHORTEST_WAIT) } else { usual };
        if let Some(rest) = least.checked_sub(began.elapsed()) {
            tokio::time::sleep(rest).await;
        }
    }

    async fn read(&self, account: &Account, read: &Read) -> ProviderResult<ReadPage> {
        self.once(account, async {
            self.check_source_of(account, &read.source)?;
            let declared = self.check_read(read)?;
            let page = self.provider.read(account, read).await?;
            answers::read(declared, read, &page).map_err(answers::unfit)?;
            Ok(page)
        })
        .await
    }

    async fn draft(&self, account: &Account, action: &Action) -> ProviderResult<Draft> {
        self.once(account, async {
            self.check_source_of(account, &action.source)?;
            self.check_action(action)?;
            let mut draft = self.provider.draft(account, action).await?;
            // A standing grant covers answers, and without an original nothing is one.
            draft.only_to_sender &= action.original.is_some();
            answers::draft(action, &draft).map_err(answers::unfit)?;
            Ok(draft)
        })
        .await
    }

    async fn execute(&self, account: &Account, delivery: &Delivery) -> Result<Delivered, DeliveryError> {
        let tidy = |error| ProviderError { retry_after_ms: None, ..guard::tidy(error, &account.secret) };
        let declared = self.check_delivery(account, delivery).map_err(|error| DeliveryError::NotBegun(tidy(error)))?;
        let (provider, owned) = (self.provider.clone(), (account.clone(), delivery.clone()));
        match guard::to_the_end(self.time_limit, async move { provider.execute(&owned.0, &owned.1).await }).await {
            Ok(Ok(delivered)) => Ok(answers::delivered(declared, delivery, delivered)),
            Ok(Err(DeliveryError::NotBegun(error))) => Err(DeliveryError::NotBegun(tidy(error))),
            Ok(Err(DeliveryError::Unknown(error))) => Err(DeliveryError::Unknown(tidy(error))),
            Err(mishap) => Err(DeliveryError::Unknown(tidy(mishap.into()))),
        }
    }
}
