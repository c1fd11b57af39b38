//! Restate: its server in a process of its own, with the workflow's service and the client in this one.

mod http;
mod install;
mod server;
mod service;

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde_json::json;

use self::http::JsonClient;
use self::server::Server;
use self::service::Service;
use crate::contender::Contender;

const START_TIMEOUT: Duration = Duration::from_secs(60);
const START_POLL: Duration = Duration::from_millis(100);

pub struct Restate<const STEPS: usize> {
    server: Server,
    service: Service,
    client: JsonClient,
}

impl<const STEPS: usize> Contender for Restate<STEPS> {
    /// At every start the server asks GitHub for its latest release, and no setting turns that off.
    const CALLS_HOME: bool = true;

    fn install() -> Result<()> {
        install::ensure_installed()
    }

    async fn start(folder: &Path) -> Result<Self> {
        let binary = install::server_binary()?;
        let service = Service::start(STEPS).await?;
        let mut restate = Self { server: Server::spawn(&binary, folder)?, service, client: JsonClient::new() };

        let began = Instant::now();
        while let Err(error) = restate.register_and_try().await {
            restate.server.ensure_running()?;
            if began.elapsed() > START_TIMEOUT {
                return Err(error.context("the Restate server did not become ready"));
            }
            tokio::time::sleep(START_POLL).await;
        }
        Ok(restate)
    }

    async fn operate(&self, id: String, input: String) -> Result<u64> {
        let url = format!("http://{}/restate/call/Length/{id}/run", self.server.ingress);
        Ok(serde_json::from_slice(&self.client.post(url, &input).await?)?)
    }

    fn extra_pids(&self) -> Vec<u32> {
        self.server.pid().into_iter().collect()
    }

    async fn stop(self) -> Result<()> {
        // The server waits for open connections before it exits.
        drop(self.client);
        self.server.stop().await
    }
}

impl<const STEPS: usize> Restate<STEPS> {
    /// The ports open before the partition can serve, so only a finished workflow shows that the server is ready.
    async fn register_and_try(&self) -> Result<()> {
        let deployment = json!({ "uri": format!("http://{}", self.service.address) });
        let attempt = async {
            self.client.post(format!("http://{}/deployments", self.server.admin), &deployment).await?;
            self.operate(format!("ready-{}", fastrand::u64(..)), String::new()).await.map(drop)
        };
        tokio::time::timeout(START_TIMEOUT, attempt).await.context("no answer")?
    }
}
