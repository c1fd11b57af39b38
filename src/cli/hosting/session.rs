//! A subcommand's connection to whichever process hosts the folder, which may be its own.

use std::time::{Duration, Instant};

use quittance::{
    OwnerId,
    rpc::{Client, Endpoint, methods::Method},
};

use super::{Site, stand_in::StandIn};
use crate::failure::{Cause, Failure, Result};

const PAUSE: Duration = Duration::from_millis(10);
/// How long the folder may be held by a process that cannot be reached.
const PATIENCE: Duration = Duration::from_secs(30);
/// How long one host may go on failing our calls. One that is leaving takes its endpoint down first.
const PATIENCE_WITH_ONE_HOST: Duration = Duration::from_secs(3);

pub struct Session {
    site: Site,
    owner: Option<OwnerId>,
    connection: Option<(Client, Endpoint)>,
    stand_in: StandIn,
}

impl Session {
    pub fn new(site: Site, owner: Option<OwnerId>) -> Self {
        Self { site, owner, connection: None, stand_in: StandIn::default() }
    }

    /// Another session, with another data folder.
    pub fn at(&self, folder: std::path::PathBuf, owner: Option<OwnerId>) -> Self {
        Self::new(Site { folder, ..self.site.clone() }, owner)
    }

    /// Calls a method that is safe to repeat.
    pub async fn call<M: Method>(&mut self, params: &M::Params) -> Result<M::Output> {
        self.with_client(async |client| Ok(client.call::<M>(params).await?)).await
    }

    /// Runs `work`, and runs it again on the next host whenever one is lost.
    pub async fn with_client<T>(&mut self, mut work: impl AsyncFnMut(&Client) -> Result<T>) -> Result<T> {
        let mut failing: Option<(String, Instant)> = None;
        loop {
            let (client, endpoint) = match self.connection.take() {
                Some(connection) => connection,
                None => self.connect().await?,
            };
            match work(&client).await {
                Err(failure) if failure.cause == Cause::HostLost => {
                    let earlier = failing.filter(|(token, _)| *token == endpoint.token);
                    let (token, since) = earlier.unwrap_or((endpoint.token, Instant::now()));
                    let is_still_host =
                        Endpoint::published_in(&self.site.folder).is_some_and(|live| live.token == token);
                    if is_still_host && since.elapsed() > PATIENCE_WITH_ONE_HOST {
                        return Err(failure);
                    }
                    failing = Some((token, since));
                    tokio::time::sleep(PAUSE).await;
                }
                outcome => {
                    self.connection = Some((client, endpoint));
                    return outcome;
                }
            }
        }
    }

    /// Whether this process answered the last call itself, since nothing else had the folder.
    pub fn is_own_host(&self) -> bool {
        self.connection.as_ref().is_some_and(|(_, endpoint)| endpoint.pid == std::process::id())
    }

    /// Gives up the folder, if this process hosts it.
    pub async fn end(mut self) {
        self.connection = None;
        // Whatever the user was told had been synced by then, so a failure now changes nothing for them.
        self.stand_in.leave().await.ok();
    }

    async fn connect(&mut self) -> Result<(Client, Endpoint)> {
        let began = Instant::now();
        loop {
            let obstacle = match Endpoint::published_in(&self.site.folder) {
                Some(endpoint) => match Client::connect(&endpoint).await {
                    Ok(client) => {
                        return Ok((self.owner.map_or(client.clone(), |owner| client.for_owner(owner)), endpoint));
                    }
                    Err(error) => Failure::new(format!(
                        "process {} hosts the data folder, but {error}; resume that process, or end it",
                        endpoint.pid
                    )),
                },
                None => match self.stand_in.begin(&self.site).await {
                    Ok(()) => continue,
                    Err(failure) if failure.cause == Cause::FolderInUse => failure,
                    Err(failure) => return Err(failure),
                },
            };
            if began.elapsed() > PATIENCE {
                return Err(obstacle);
            }
            tokio::time::sleep(PAUSE).await;
        }
    }
}
