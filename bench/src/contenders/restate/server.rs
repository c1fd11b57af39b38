//! The server process, tuned for one small machine.

use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, Signal, kill_process};
use tokio::process::{Child, Command};

const STOP_TIMEOUT: Duration = Duration::from_secs(90);

/// Killed when dropped.
pub struct Server {
    process: Child,
    pub ingress: SocketAddr,
    pub admin: SocketAddr,
}

impl Server {
    pub fn spawn(binary: &Path, folder: &Path) -> Result<Self> {
        let [node, ingress, admin] = free_addresses()?;
        let process = Command::new(binary)
            // The caller's RESTATE_* and RUST_LOG settings would override these.
            .env_clear()
            .env("RESTATE_DISABLE_TELEMETRY", "true")
            .env("RESTATE_INGRESS__BIND_ADDRESS", ingress.to_string())
            .env("RESTATE_ADMIN__BIND_ADDRESS", admin.to_string())
            .args(["--listen-mode", "tcp", "--bind-ip", "127.0.0.1", "--advertised-host", "127.0.0.1"])
            .args(["--bind-port", &node.port().to_string()])
            // The default 24 partitions are meant for a cluster, and only split the batches on one node.
            .args(["--default-num-partitions", "1"])
            // The release check (octocrab) is meant to fail, so its error is not shown.
            .args(["--no-logo", "--log-filter", "warn,octocrab=off", "--base-dir"])
            .arg(folder)
            .stdin(Stdio::null())
            .stdout(io::stderr())
            .kill_on_drop(true)
            .spawn()
            .with_context(|| format!("cannot run {}", binary.display()))?;
        Ok(Self { process, ingress, admin })
    }

    pub fn pid(&self) -> Option<u32> {
        self.process.id()
    }

    pub fn ensure_running(&mut self) -> Result<()> {
        match self.process.try_wait()? {
            Some(status) => bail!("the Restate server ended early ({status})"),
            None => Ok(()),
        }
    }

    pub async fn stop(mut self) -> Result<()> {
        let pid = self.pid().and_then(|pid| Pid::from_raw(pid.try_into().ok()?));
        kill_process(pid.context("the Restate server ended early")?, Signal::TERM)?;
        let ended = tokio::time::timeout(STOP_TIMEOUT, self.process.wait()).await;
        let status = ended.context("the Restate server did not stop in time")??;
        ensure!(status.success(), "the Restate server did not stop cleanly ({status})");
        Ok(())
    }
}

/// All are bound before any is released, so they differ.
fn free_addresses() -> io::Result<[SocketAddr; 3]> {
    let bind = || TcpListener::bind((Ipv4Addr::LOCALHOST, 0));
    let (first, second, third) = (bind()?, bind()?, bind()?);
    Ok([first.local_addr()?, second.local_addr()?, third.local_addr()?])
}
