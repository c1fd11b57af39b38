//! DingTalk's group mentions, direct messages and replies, through its makers' `dws` tool, which keeps the login.

mod collect;
mod dws;
mod manifest;
mod messages;
mod read;
mod reply;
mod resources;

use std::collections::BTreeMap;

use parking_lot::Mutex;
use quittance_engine::{Json, machines::SmolStr, wall_clock};
use quittance_standins::provider::{
    Account, Action, Collected, Delivered, Delivery, DeliveryError, DependencyStatus, Draft, Manifest, Provider,
    ProviderResult, Read, ReadPage, ResourcePage, ResourceQuery, Source, Start, async_trait,
};

use self::{dws::Dws, messages::Scope};
use crate::{Executable, bridge::Cli};

/// The provider `dingtalk`.
pub struct DingTalk {
    cli: Cli,
    /// Each profile's `openDingTalkId`, which never changes and takes two calls to find.
    own_ids: Mutex<BTreeMap<String, SmolStr>>,
}

impl DingTalk {
    /// Uses this `dws`.
    pub fn new(dws: Executable) -> Self {
        Self { cli: dws::bridge(dws), own_ids: Mutex::default() }
    }

    async fn own_id(&self, dws: &Dws<'_>) -> ProviderResult<SmolStr> {
        let known = self.own_ids.lock().get(&dws.profile).cloned();
        let id = match known {
            Some(id) => id,
            None => resources::own_id(dws).await?,
        };
        self.own_ids.lock().insert(dws.profile.clone(), id.clone());
        Ok(id)
    }
}

/// Uses the `dws` on the `PATH`.
impl Default for DingTalk {
    fn default() -> Self {
        Self::new(Executable::new(["dws"]))
    }
}

#[async_trait]
impl Provider for DingTalk {
    fn manifest(&self) -> Manifest {
        manifest::manifest(self.cli.dependency())
    }

    async fn dependencies(&self) -> Vec<DependencyStatus> {
        vec![self.cli.status().await]
    }

    async fn check(&self, account: &Account) -> ProviderResult<()> {
        resources::own_id(&Dws::of(&self.cli, account)?).await.map(drop)
    }

    async fn list_resources(&self, account: &Account, query: &ResourceQuery) -> ProviderResult<ResourcePage> {
        resources::list(&Dws::of(&self.cli, account)?, query).await
    }

    async fn validate(&self, account: &Account, source: &Source) -> ProviderResult<()> {
        collect::try_out(&Dws::of(&self.cli, account)?, Scope::of(source)?, wall_clock()).await
    }

    async fn initialize(&self, _: &Account, _: &Source) -> ProviderResult<Start> {
        collect::start(wall_clock())
    }

    async fn collect(&self, account: &Account, source: &Source, checkpoint: &Json) -> ProviderResult<Collected> {
        let (dws, scope) = (Dws::of(&self.cli, account)?, Scope::of(source)?);
        collect::page(&dws, scope, &self.own_id(&dws).await?, checkpoint, wall_clock()).await
    }

    async fn read(&self, account: &Account, read: &Read) -> ProviderResult<ReadPage> {
        read::page(&Dws::of(&self.cli, account)?, read, wall_clock()).await
    }

    async fn draft(&self, _: &Account, action: &Action) -> ProviderResult<Draft> {
        reply::draft(action)
    }

    async fn execute(&self, account: &Account, delivery: &Delivery) -> Result<Delivered, DeliveryError> {
        reply::send(&Dws::of(&self.cli, account).map_err(DeliveryError::NotBegun)?, delivery).await
    }
}
