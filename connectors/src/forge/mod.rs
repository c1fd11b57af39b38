//! GitHub and GitLab. Each is a [`Service`] that translates its API, and all else is shared.

mod api;
mod checkpoint;
mod collect;
mod comment;
mod events;
mod failure;
mod github;
mod gitlab;
mod http;
mod manifest;
mod paging;
mod read;
mod resources;
mod service;

use std::{marker::PhantomData, time::Duration};

use quittance_engine::Json;
use quittance_standins::provider::{
    Account, Action, Collected, Delivered, Delivery, DeliveryError, Draft, Manifest, Provider, ProviderResult, Read,
    ReadPage, ResourcePage, ResourceQuery, Source, Start, async_trait,
};

use self::{api::Api, checkpoint::Checkpoint, http::Transport, service::Service};

/// The provider `github`, for github.com and GitHub Enterprise.
pub type GitHub = Forge<github::Hub>;

/// The provider `gitlab`, for gitlab.com and self-managed instances.
pub type GitLab = Forge<gitlab::Lab>;

/// [`GitHub`] or [`GitLab`].
pub struct Forge<S> {
    transport: Transport,
    service: PhantomData<S>,
}

impl<S> Forge<S> {
    /// The provider. It sets up nothing until its first call.
    pub fn new() -> Self {
        Self { transport: Transport::default(), service: PhantomData }
    }

    fn api(&self, account: &Account) -> ProviderResult<Api<'_>>
    where
        S: Service,
    {
        Api::new::<S>(&self.transport, account)
    }
}

impl<S> Default for Forge<S> {
    fn default() -> Self {
        Self::new()
    }
}

#[async_trait]
impl<S: Service> Provider for Forge<S> {
    fn manifest(&self) -> Manifest {
        manifest::describe::<S>()
    }

    async fn check(&self, account: &Account) -> ProviderResult<()> {
        self.api(account)?.owner().await.map(drop)
    }

    async fn list_resources(&self, account: &Account, query: &ResourceQuery) -> ProviderResult<ResourcePage> {
        resources::list::<S>(&self.api(account)?, query).await
    }

    async fn validate(&self, account: &Account, source: &Source) -> ProviderResult<()> {
        resources::validate::<S>(&self.api(account)?, source).await
    }

    async fn initialize(&self, account: &Account, source: &Source) -> ProviderResult<Start> {
        collect::start::<S>(&self.api(account)?, source).await
    }

    async fn collect(&self, account: &Account, source: &Source, checkpoint: &Json) -> ProviderResult<Collected> {
        collect::page::<S>(&self.api(account)?, source, checkpoint).await
    }

    async fn wait(&self, _account: &Account, _source: &Source, checkpoint: &Json, usual: Duration) {
        let asked = checkpoint.decode::<Checkpoint>().map_or(0, |checkpoint| checkpoint.poll_seconds);
        tokio::time::sleep(usual.max(Duration::from_secs(asked))).await;
    }

    async fn read(&self, account: &Account, read: &Read) -> ProviderResult<ReadPage> {
        read::page::<S>(&self.api(account)?, read).await
    }

    async fn draft(&self, account: &Account, action: &Action) -> ProviderResult<Draft> {
        comment::draft::<S>(&self.api(account)?, action).await
    }

    async fn execute(&self, account: &Account, delivery: &Delivery) -> Result<Delivered, DeliveryError> {
        comment::post::<S>(&self.api(account).map_err(DeliveryError::NotBegun)?, delivery).await
    }
}

#[cfg(test)]
mod tests {
    use super::{github::Hub, gitlab::Lab, service::Service};

    #[test]
    fn the_address_of_a_site_leads_to_its_api() {
        let [hub, lab] = [Hub::root, Lab::root];
        for (root, given, expected) in [
            (hub, "https://github.com", "https://api.github.com/"),
            (hub, "https://api.github.com", "https://api.github.com/"),
            (hub, "https://acme.ghe.com", "https://api.acme.ghe.com/"),
            (hub, "https://git.example/", "https://git.example/api/v3"),
            (hub, "https://git.example/api/v3", "https://git.example/api/v3"),
            (lab, "https://git.example/gitlab/", "https://git.example/gitlab/api/v4"),
            (lab, "https://git.example/api/v4", "https://git.example/api/v4"),
        ] {
            assert_eq!(root(given.parse().unwrap()).as_str(), expected);
        }
    }
}
