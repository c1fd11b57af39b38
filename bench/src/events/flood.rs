//! How long a quiet source's event waits for its agent, with and without a flood from another source.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use fastrand::Rng;
use quittance::standins::api;
use tokio::time::{sleep, timeout};

use super::intake::{Door, FEW_CALLERS, flood};
use super::{Host, QUIET, Setup, median_and_worst, page};

/// So few and so slow that a flood's work always waits for them.
const AGENTS: (usize, Duration) = (8, Duration::from_millis(10));
const WINDOW: Duration = Duration::from_millis(50);
const HEAD_START: Duration = Duration::from_secs(1);
const PATIENCE: Duration = Duration::from_secs(10);
const SAMPLES: usize = 25;

pub(super) async fn report(scratch: &Path) -> Result<()> {
    println!("| connections | alone, median | in a flood, median | worst | the flood's backlog then |");
    println!("|---|--:|--:|--:|--:|");
    for window in [Some(WINDOW), None] {
        let setup = Setup { window, scarcity: Some(AGENTS), ..Setup::default() };
        let mut host = Host::open(scratch, setup).await?;
        let (alone, _) = waits(&mut host).await?;

        let measuring = Arc::new(());
        let watched = Arc::downgrade(&measuring);
        let flooding =
            tokio::spawn(flood(Door::Rust(host.engine.clone()), FEW_CALLERS, move || watched.strong_count() > 0));
        sleep(HEAD_START).await;
        let (median, worst) = waits(&mut host).await?;
        let backlog = api::status(&host.engine).await?.pending_count;
        drop(measuring);
        flooding.await??;
        println!("| {} | {alone:.1?} | {median:.1?} | {worst:.1?} | {backlog} |", setup.connection_name());
        host.engine.close().await?;
    }
    println!();
    Ok(())
}

/// From the call that pushes an event until its agent begins.
async fn waits(host: &mut Host) -> Result<(Duration, Duration)> {
    let (mut rng, mut times) = (Rng::new(), Vec::new());
    for _ in 0..SAMPLES {
        let began = Instant::now();
        api::push(&host.engine, page(QUIET, 1, &mut rng)).await?;
        timeout(PATIENCE, host.quiet_seen.changed()).await.context("the quiet source was starved")??;
        times.push(began.elapsed());
        sleep(2 * AGENTS.1).await;
    }
    Ok(median_and_worst(times))
}
