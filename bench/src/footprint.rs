//! What Quittance costs in memory, disk and start-up time as its store grows.

use std::path::Path;
use std::process::{self, Command};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use tokio::runtime::Runtime;

use crate::contender::Contender;
use crate::contenders::quittance::Quittance;
use crate::driver::{Limit, drive};
use crate::{disk, rss};

/// The hidden subcommand that leads to [`report_idle`].
pub const IDLE_COMMAND: &str = "idle";

const IN_FLIGHT: usize = 512;
const MIB: f64 = (1 << 20) as f64;

/// Runs `commands` commands into one store, and prints what that took and left.
pub fn report(scratch: &Path, commands: u64) -> Result<()> {
    let folder = tempfile::Builder::new().prefix("footprint-").tempdir_in(scratch)?;
    idle_in_child(folder.path(), "a new store")?;
    let run = Runtime::new()?.block_on(async {
        let quittance = Arc::new(Quittance::start(folder.path()).await?);
        let run = drive(&quittance, IN_FLIGHT, Limit::Operations(commands)).await?;
        Arc::into_inner(quittance).map(Quittance::stop).ok_or(anyhow::anyhow!("a caller outlived the run"))?.await?;
        anyhow::Ok(run)
    })?;
    println!(
        "{commands} commands, {IN_FLIGHT} in flight: {:.0} a second, peak {:.0} MiB, {:.0} B of disk each",
        run.per_second(),
        rss::peak_bytes(process::id())? as f64 / MIB,
        disk::allocated_bytes(folder.path())? as f64 / commands as f64,
    );
    idle_in_child(folder.path(), "that store")
}

/// A process of its own, so that its memory is not what the run left in the allocator.
fn idle_in_child(folder: &Path, name: &str) -> Result<()> {
    let status = Command::new(std::env::current_exe()?).arg(IDLE_COMMAND).arg(folder).arg(name).status()?;
    ensure!(status.success(), "opening {name} failed ({status})");
    Ok(())
}

pub fn report_idle(folder: &Path, name: &str) -> Result<()> {
    Runtime::new()?.block_on(async {
        let began = Instant::now();
        let quittance = Quittance::start(folder).await?;
        let ready = began.elapsed();
        tokio::time::sleep(Duration::from_secs(2)).await;
        let idle = rss::current_bytes(process::id())? as f64 / MIB;
        println!("{name}: ready in {} ms, idle at {idle:.0} MiB", ready.as_millis());
        quittance.stop().await
    })
}
