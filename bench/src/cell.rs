//! One measurement: one contender at one number in flight, on a fresh folder.

use std::path::{Path, PathBuf};
use std::process;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use tokio::runtime::Runtime;

use crate::contender::Contender;
use crate::driver::{Limit, drive};
use crate::{disk, isolation, rss};

const WARM_UP: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Cell {
    pub contender: String,
    pub in_flight: usize,
    pub window: Duration,
    pub scratch: PathBuf,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Figures {
    pub per_second: f64,
    pub p50: Duration,
    pub p99: Duration,
    pub peak_rss_bytes: u64,
    /// The whole folder after a clean stop, over every operation, those of the warm-up too.
    pub disk_bytes_per_operation: f64,
}

/// Measures in this process, which should be a child made by [`isolation::measure_in_child`].
pub fn measure<C: Contender>(cell: &Cell) -> Result<Figures> {
    let folder = tempfile::Builder::new().prefix(&format!("{}-", cell.contender)).tempdir_in(&cell.scratch)?;
    // Declared second, so that its tasks, and the contender they hold, are dropped before the folder is removed.
    let runtime = Runtime::new()?;
    runtime.block_on(async {
        tokio::select! {
            figures = measure_on::<C>(folder.path(), cell) => figures,
            () = isolation::parent_gone() => bail!("the benchmark was interrupted"),
        }
    })
}

async fn measure_on<C: Contender>(folder: &Path, cell: &Cell) -> Result<Figures> {
    let contender = Arc::new(C::start(folder).await.context("cannot start")?);
    let warm_up = drive(&contender, cell.in_flight, Limit::Time(WARM_UP)).await?;
    let run = drive(&contender, cell.in_flight, Limit::Time(cell.window)).await?;

    let pids = contender.extra_pids().into_iter().chain([process::id()]);
    let peak_rss_bytes = pids.map(rss::peak_bytes).sum::<Result<u64>>()?;

    Arc::into_inner(contender).context("a caller outlived the run")?.stop().await.context("cannot stop")?;
    let disk_bytes_per_operation = disk::allocated_bytes(folder)? as f64 / (warm_up.operations + run.operations) as f64;

    Ok(Figures { per_second: run.per_second(), p50: run.p50, p99: run.p99, peak_rss_bytes, disk_bytes_per_operation })
}
