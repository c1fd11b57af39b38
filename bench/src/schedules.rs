//! What schedules cost while they wait, and how soon their runs start.

use std::path::Path;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result};
use quittance::arrangement::protocol::{Automation, CommandTemplate, Schedule};
use quittance::arrangement::{Arrangements, api};
use quittance::{Engine, Function, Json, Timestamp, wall_clock};
use rustix::time::{ClockId, clock_gettime};
use tokio::runtime::Runtime;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::rss;

const CALLERS: u64 = 256;
const IDLE: Duration = Duration::from_secs(5);
/// Long enough for the store to finish with what was just written.
const SETTLING: Duration = Duration::from_secs(3);
const PATIENCE: Duration = Duration::from_secs(60);
const LONE_RUNS: u64 = 400;
const LONE_GAP_MS: u64 = 10;
const BURST_RUNS: u64 = 10_000;
const ZONE: &str = "Europe/Berlin";

struct Host {
    engine: Engine,
    /// It takes its slot, in milliseconds.
    job: Function<u64, (), String>,
    /// How long after its slot each run's function began.
    delays: UnboundedReceiver<Duration>,
}

/// Measures with `count` other schedules waiting in the same store.
pub fn report(scratch: &Path, count: u64) -> Result<()> {
    let folder = tempfile::Builder::new().prefix("schedules-").tempdir_in(scratch)?;
    Runtime::new()?.block_on(async {
        let mut host = Host::open(folder.path()).await?;
        let began = Instant::now();
        host.add("idle", count, |_| (Schedule::cron("0 3 29 2 *"), Timestamp::default())).await?;
        println!("{count} schedules added: {:.0} a second", count as f64 / began.elapsed().as_secs_f64());

        sleep(SETTLING).await;
        let before = cpu_time()?;
        sleep(IDLE).await;
        let share = (cpu_time()? - before).as_secs_f64() / IDLE.as_secs_f64();
        let mebibytes = rss::current_bytes(std::process::id())? >> 20;
        println!("idle: {:.3}% of a core, {mebibytes} MiB", share * 100.0);

        let first = wall_clock().plus_ms(1000);
        let lone = move |number| first.plus_ms(number * LONE_GAP_MS);
        host.add("lone", LONE_RUNS, move |number| (Schedule::OneTime { execute_at: lone(number) }, lone(number)))
            .await?;
        let delays = host.sorted_delays(LONE_RUNS).await?;
        let (p50, p99) = (delays[delays.len() / 2], delays[delays.len() * 99 / 100]);
        println!("a due run starts after {p50:.1?} at the median, and {p99:.1?} at the 99th percentile");

        let slot = Timestamp::from_unix_ms(wall_clock().plus(SETTLING).unix_ms().next_multiple_of(1000));
        let each_minute = format!("{} * * * * *", slot.unix_ms() / 1000 % 60);
        host.add("burst", BURST_RUNS, move |_| (Schedule::cron(&each_minute), slot)).await?;
        let last = host.sorted_delays(BURST_RUNS).await?.pop().unwrap_or_default();
        println!("of {BURST_RUNS} due in the same second, the last starts after {last:.0?}");
        Ok(host.engine.close().await?)
    })
}

impl Host {
    async fn open(folder: &Path) -> Result<Self> {
        let (sender, delays) = unbounded_channel();
        let job = Function::new("job", move |slot_ms: u64, _| {
            let delay = SystemTime::now().duration_since(UNIX_EPOCH + Duration::from_millis(slot_ms));
            let sent = delay.ok().and_then(|delay| sender.send(delay).ok());
            async move { sent.ok_or_else(|| "it ran before its slot, or after the measurement".to_owned()) }
        });
        Ok(Self { engine: Engine::builder().function(&job).with(&Arrangements).open(folder).await?, job, delays })
    }

    /// `plan` gives each one's schedule and first slot.
    async fn add(
        &self,
        name: &'static str,
        count: u64,
        plan: impl Fn(u64) -> (Schedule, Timestamp) + Clone + Send + 'static,
    ) -> Result<()> {
        let mut callers = JoinSet::new();
        for caller in 0..CALLERS {
            let (engine, runtime, plan) = (self.engine.clone(), self.job.runtime().clone(), plan.clone());
            callers.spawn(async move {
                for number in (caller..count).step_by(CALLERS as usize) {
                    let (schedule, slot) = plan(number);
                    let command = CommandTemplate::new(runtime.clone(), Json::encode(&slot.unix_ms())?);
                    let automation = Automation::new(format!("{name}-{number}"), schedule, command);
                    api::create(&engine, Automation { timezone: Some(ZONE.into()), ..automation }).await?;
                }
                anyhow::Ok(())
            });
        }
        callers.join_all().await.into_iter().collect()
    }

    async fn sorted_delays(&mut self, count: u64) -> Result<Vec<Duration>> {
        let mut delays = Vec::new();
        for _ in 0..count {
            delays.push(timeout(PATIENCE, self.delays.recv()).await.ok().flatten().context("a run never started")?);
        }
        delays.sort_unstable();
        Ok(delays)
    }
}

pub(crate) fn cpu_time() -> Result<Duration> {
    Ok(clock_gettime(ClockId::ProcessCPUTime).try_into()?)
}
