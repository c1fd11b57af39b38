//! The contract between the host and an outside system, such as a mailbox or a forge.
//!
//! A provider keeps no progress of its own. The host stores each page's events, and then its checkpoint.

mod actions;
mod checked;
mod conformance;
mod error;
mod events;
mod manifest;
mod resources;

use std::time::Duration;

pub use actions::{Action, Delivered, Delivery, DeliveryError, Draft, REPLY};
pub use async_trait::async_trait;
pub use checked::{CURSOR_BYTES, Checked};
pub use conformance::{Breach, Rule, Trial};
pub use error::{Problem, ProviderError, ProviderResult};
pub use events::{Collected, Event, Position, Start};
pub use manifest::{
    ActionSpec, Assistance, Dependency, DependencyState, DependencyStatus, Manifest, Pagination, ReadSpec,
};
use quittance_engine::Json;
pub use resources::{Account, Read, ReadPage, Resource, ResourcePage, ResourceQuery, Secret, Source};

/// One outside system. Any of its futures may be dropped part-way, except that of [`Self::execute`].
#[async_trait]
pub trait Provider: Send + Sync + 'static {
    /// What it can do.
    fn manifest(&self) -> Manifest;

    /// How each of the manifest's dependencies stands. It installs and changes nothing.
    async fn dependencies(&self) -> Vec<DependencyStatus> {
        Vec::new()
    }

    /// Tries the account's login, and asks nobody for one.
    async fn check(&self, account: &Account) -> ProviderResult<()>;

    /// A page of what the account could be connected to.
    async fn list_resources(&self, account: &Account, query: &ResourceQuery) -> ProviderResult<ResourcePage>;

    /// Refuses a source that does not exist, or that the account cannot read.
    async fn validate(&self, account: &Account, source: &Source) -> ProviderResult<()>;

    /// Marks the present, so that collecting replays no history.
    async fn initialize(&self, account: &Account, source: &Source) -> ProviderResult<Start>;

    /// One page of what came after `checkpoint`. An event has the same identity however often it is returned.
    async fn collect(&self, account: &Account, source: &Source, checkpoint: &Json) -> ProviderResult<Collected>;

    /// Returns when it is time to collect again. A provider that is told of news may return sooner, or much later.
    async fn wait(&self, _account: &Account, _source: &Source, _checkpoint: &Json, usual: Duration) {
        tokio::time::sleep(usual).await;
    }

    /// A page of context, as the manifest's `read` declares. It changes nothing.
    async fn read(&self, _account: &Account, _read: &Read) -> ProviderResult<ReadPage> {
        Err(ProviderError::new(Problem::Unsupported, "this provider has nothing to read"))
    }

    /// Works out exactly what an action would send, and to whom, for the owner to approve. It sends nothing.
    async fn draft(&self, _account: &Account, _action: &Action) -> ProviderResult<Draft> {
        Err(ProviderError::new(Problem::Unsupported, "this provider has no actions"))
    }

    /// Sends an approved draft, once. It never retries what may have been sent.
    async fn execute(&self, _account: &Account, _delivery: &Delivery) -> Result<Delivered, DeliveryError> {
        Err(DeliveryError::NotBegun(ProviderError::new(Problem::Unsupported, "this provider has no actions")))
    }
}

/// A value as [`Json`], for a schema or a checkpoint that is written with `json!`.
pub fn literal(value: serde_json::Value) -> Json {
    // Every value can be written.
    Json::encode(&value).unwrap_or_else(|_| Json::null())
}
