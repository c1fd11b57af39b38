//! An engine on the data folder, with its server.

use std::net::SocketAddr;

use quittance::{
    CodexRunner, Engine, ProcessRunner,
    rpc::{Endpoint, Port, PublishedEndpoint, Server},
    store::StoreError,
};

use super::Site;
use crate::{
    config::Config,
    failure::{Failure, Result},
    otlp::Exporter,
    terminal::notice,
};

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// `serve`, at this address.
    Server(SocketAddr),
    /// Another subcommand. It launches only its clients' tasks, and yields to a server.
    StandIn,
}

pub struct Host {
    role: Role,
    engine: Engine,
    server: Server,
    published: PublishedEndpoint,
    exporter: Exporter,
}

impl Host {
    pub async fn open(site: &Site, role: Role) -> Result<Self> {
        let config = Config::load(&site.folder)?;
        let (listen, tls) = match role {
            Role::Server(listen) => (listen, config.tls(&site.folder)?),
            Role::StandIn => (([127, 0, 0, 1], 0).into(), None),
        };
        let exporter = Exporter::start(config.otlp.as_ref())?;
        let folder = config.folder(&site.folder);
        let opened = tokio::task::block_in_place(|| folder.open())?;
        if opened.is_new {
            notice(&format!("created a new store in {}", site.folder.display()));
        }
        let port = Port::bind_again(listen, &site.folder)
            .await
            .map_err(Failure::while_trying(format!("listen on {listen}")))?;
        let engine = Engine::builder()
            .with(&port)
            .with(&exporter)
            .settings(|settings| config.apply(settings, &site.folder))
            .settings(|settings| settings.only_submitted_tasks = role == Role::StandIn)
            .runner(ProcessRunner::RUNTIME, config.process_runner(&site.folder, site.supervisor.clone()))
            .runner(CodexRunner::RUNTIME, config.codex_runner(&site.folder, site.supervisor.clone()))
            .with(&quittance::workflows::Workflows)
            .with(&quittance::arrangement::Arrangements)
            .with(&config.stand_ins(&site.folder).await)
            .start(opened.store)
            .await?;
        let server = Server::start_on(engine.clone(), port, tls)
            .await
            .map_err(Failure::while_trying("listen on the address under [tls]"))?;
        let published = server
            .publish(&site.folder)
            .map_err(StoreError::from)
            .map_err(Failure::while_trying(format!("write endpoint.json in {}", site.folder.display())))?;
        Ok(Self { role, engine, server, published, exporter })
    }

    pub fn endpoint(&self) -> &Endpoint {
        self.server.endpoint()
    }

    /// Serves until `leave` returns, the engine fails, or a server wants a stand-in's place.
    /// Then it drains, unless `hurry` returns first.
    pub async fn serve_until(self, leave: impl Future, hurry: impl Future) -> Result<()> {
        tokio::select! {
            _ = leave => {}
            _ = self.engine.stopped() => {}
            () = self.server.yield_asked(), if self.role == Role::StandIn => {}
        }
        // The endpoint stays up meanwhile, so that a worker that has to reconnect can still report.
        tokio::select! { () = self.engine.drain() => {} _ = hurry => {} }
        drop(self.published);
        let closed = self.engine.close_now().await;
        tokio::join!(self.server.stop(), self.exporter.finish());
        Ok(closed?)
    }
}
