//! Whether a snapshot gets dearer with the events that have been handled.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use fastrand::Rng;
use quittance::standins::coordination::protocol::{ContextId, Snapshot, Snapshotted, TakeSnapshot};
use quittance::standins::event::Choose;
use quittance::standins::settings::RouterChoice;
use quittance::standins::{StandIns, api};
use quittance::{Engine, OwnerId};

use super::{BUSY, Host, Setup, median_and_worst, page};

/// The most that a page, a snapshot and one piece of work take.
const AT_ONCE: usize = 1000;
const PENDING: usize = 100;
const SAMPLES: usize = 1000;
/// Long enough for the store to finish with what was just written.
const SETTLING: Duration = Duration::from_secs(3);

pub(super) async fn report(scratch: &Path, handled: usize) -> Result<()> {
    let sizes = [AT_ONCE, handled.next_multiple_of(AT_ONCE)];
    let hosts = [with_handled(scratch, sizes[0]).await?, with_handled(scratch, sizes[1]).await?];
    tokio::time::sleep(SETTLING).await;

    // The stores take turns, so that drift in the machine's speed falls on both alike.
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..SAMPLES {
        for (host, times) in hosts.iter().zip(&mut times) {
            let began = Instant::now();
            let events = snapshot(&host.engine).await?.events.len();
            times.push(began.elapsed());
            ensure!(events == PENDING, "a snapshot had {events} events");
        }
    }
    let [(small, _), (large, _)] = times.map(median_and_worst);
    println!(
        "a snapshot of {PENDING} pending events: {small:.0?} with {} handled, {large:.0?} with {}, which is {:.2} times",
        sizes[0],
        sizes[1],
        large.div_duration_f64(small)
    );
    for host in hosts {
        host.engine.close().await?;
    }
    Ok(())
}

/// The handled events have come through the same connection as the pending ones.
async fn with_handled(scratch: &Path, count: usize) -> Result<Host> {
    let setup = Setup { window: Some(StandIns::default().batch_window), router: RouterChoice::Outside, scarcity: None };
    let (host, mut rng) = (Host::open(scratch, setup).await?, Rng::new());
    api::push(&host.engine, page(BUSY, PENDING, &mut rng)).await?;
    for _ in 0..count / AT_ONCE {
        api::push(&host.engine, page(BUSY, AT_ONCE, &mut rng)).await?;
        let record_ids = snapshot(&host.engine).await?.events.into_iter().map(|fact| fact.id).collect();
        api::handle_events(&host.engine, Choose { record_ids }).await?;
    }
    Ok(host)
}

async fn snapshot(engine: &Engine) -> Result<Snapshot> {
    match api::snapshot(engine, TakeSnapshot { context_id: ContextId::Personal(OwnerId(0)), revision: None }).await? {
        Snapshotted::Taken(snapshot) => Ok(snapshot),
        Snapshotted::Skipped { .. } => bail!("the snapshot was skipped"),
    }
}
