//! `quittance serve`

use std::{
    net::{SocketAddr, ToSocketAddrs},
    time::{Duration, Instant},
};

use quittance::rpc::{Client, Endpoint, Server};
use sd_notify::NotifyState;
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::watch,
};

use crate::{
    args::Common,
    config::Config,
    failure::{Cause, Failure, Result},
    hosting::{Host, Role, ServeLock, Site},
    logging::LogFormat,
    terminal::print_json,
};

/// How long the process that has the folder may take to give it up.
const HANDOVER: Duration = Duration::from_secs(15);

#[derive(clap::Args)]
pub struct Args {
    /// A loopback address. Port 0 picks the last one again or a free one, which endpoint.json then names. For others, see [tls] in quittance.toml
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:0", value_parser = loopback)]
    listen: SocketAddr,
    /// How the log on standard error is written
    #[arg(long, value_name = "FORMAT", default_value = "text", env = "QUITTANCE_LOG_FORMAT")]
    pub log_format: LogFormat,
}

pub async fn serve(site: &Site, args: Args, common: &Common) -> Result<()> {
    let signals = count_stop_signals().map_err(Failure::while_trying("handle signals"))?;
    let signal = async |number: u32| drop(signals.clone().wait_for(|&count| count >= number).await);
    Config::load(&site.folder)?.folder(&site.folder).prepare()?;
    let lock = ServeLock::take(&site.folder).await.map_err(Failure::while_trying("lock the data folder"))?;
    let _lock = lock.ok_or_else(|| {
        let process = Endpoint::published_in(&site.folder)
            .map_or(String::new(), |endpoint| format!(" (process {})", endpoint.pid));
        Failure::new(format!("another quittance serve{process} is already serving {}", site.folder.display()))
    })?;

    let host = take_over(site, Role::Server(args.listen)).await?;
    let url = &host.endpoint().url;
    tracing::info!("serving {} at {url}", site.folder.display());
    if common.json {
        print_json(&serde_json::json!({ "url": url, "pid": host.endpoint().pid }))?;
    }
    tell_systemd(NotifyState::Ready);
    let leave = async {
        signal(1).await;
        tell_systemd(NotifyState::Stopping);
        tracing::info!("draining; a second signal cuts off the work that runs inside this process");
    };
    host.serve_until(leave, signal(2)).await?;
    tracing::info!("stopped; programs that are running go on, and the next start finds them");
    Ok(())
}

fn count_stop_signals() -> std::io::Result<watch::Receiver<u32>> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let (count, counted) = watch::channel(0);
    tokio::spawn(async move {
        for number in 1..=2 {
            tokio::select! { _ = terminate.recv() => {} _ = interrupt.recv() => {} }
            count.send_replace(number);
        }
    });
    Ok(counted)
}

/// It does nothing unless a service manager has asked to be told.
fn tell_systemd(state: NotifyState) {
    if let Err(error) = sd_notify::notify(&[state]) {
        tracing::warn!(%error, "the service manager cannot be reached at NOTIFY_SOCKET");
    }
}

async fn take_over(site: &Site, role: Role) -> Result<Host> {
    let began = Instant::now();
    loop {
        match Host::open(site, role).await {
            Err(failure) if failure.cause == Cause::FolderInUse && began.elapsed() < HANDOVER => {}
            opened => return opened,
        }
        if let Some(endpoint) = Endpoint::published_in(&site.folder) {
            // The stand-in may be leaving by itself just now, so only the next try tells.
            let ask = async { Client::connect(&endpoint).await?.ask_to_yield().await };
            tokio::time::timeout(Duration::from_secs(1), ask).await.ok();
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

fn loopback(text: &str) -> std::io::Result<SocketAddr> {
    let address = text.to_socket_addrs()?.next().ok_or(std::io::ErrorKind::NotFound)?;
    Server::check_address(address).map(|()| address)
}
