//! How fast stand-ins take events in, what a snapshot costs, and whether a flood holds up another source.

mod flood;
mod intake;
mod snapshots;

use std::iter::repeat_with;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use fastrand::Rng;
use quittance::standins::intake::{Channel, Push, channel};
use quittance::standins::provider::Event;
use quittance::standins::settings::{Connection, PRIMARY, Policy, RouterChoice, Settings, StandIn};
use quittance::standins::{StandIns, api};
use quittance::{Engine, Function, wall_clock};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;
use tokio::runtime::Runtime;
use tokio::sync::watch;

use crate::workload::INPUT_BYTES;

/// The source of all but the [`QUIET`] one's few events.
const BUSY: &str = "busy";
const QUIET: &str = "quiet";

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Part {
    Intake,
    Flood,
    Snapshots,
}

/// Measures one part, or else all. The larger store of snapshots has `handled` events.
pub fn report(scratch: &Path, only: Option<Part>, handled: usize) -> Result<()> {
    let is_wanted = |part| only.is_none_or(|only| only == part);
    Runtime::new()?.block_on(async {
        if is_wanted(Part::Intake) {
            intake::report(scratch).await?;
        }
        if is_wanted(Part::Flood) {
            flood::report(scratch).await?;
        }
        if is_wanted(Part::Snapshots) {
            snapshots::report(scratch, handled).await?;
        }
        Ok(())
    })
}

#[derive(Clone, Copy, Default)]
struct Setup {
    /// Without one, each event becomes work directly.
    window: Option<Duration>,
    router: RouterChoice,
    /// How many agents may run at once, and how long each takes. Without it, they return at once.
    scarcity: Option<(usize, Duration)>,
}

/// An engine on a new store, whose one stand-in is a function.
struct Host {
    engine: Engine,
    /// Changes when an agent is given an event of the quiet source.
    quiet_seen: watch::Receiver<()>,
    _folder: TempDir,
}

#[derive(Serialize, Deserialize)]
struct Input {
    context: Context,
}

#[derive(Serialize, Deserialize)]
struct Context {
    events: Vec<Excerpt>,
}

#[derive(Serialize, Deserialize)]
struct Excerpt {
    source: String,
}

impl Setup {
    fn connection_name(self) -> &'static str {
        if self.window.is_some() { "windowed" } else { "direct" }
    }
}

impl Host {
    async fn open(scratch: &Path, Setup { window, router, scarcity }: Setup) -> Result<Self> {
        let (seen, quiet_seen) = watch::channel(());
        let agent = Function::new("agent", move |input: Input, _| {
            if input.context.events.iter().any(|event| event.source.contains(QUIET)) {
                seen.send_replace(());
            }
            async move {
                if let Some((_, time)) = scarcity {
                    tokio::time::sleep(time).await;
                }
                Ok::<_, String>(())
            }
        });
        let mut stand_ins = StandIns::default();
        stand_ins.batch_window = window.unwrap_or_default();
        let folder = tempfile::Builder::new().prefix("events-").tempdir_in(scratch)?;
        let engine = Engine::builder()
            .function(&agent)
            .with(&stand_ins)
            .settings(|settings| settings.max_running = scarcity.map_or(settings.max_running, |(slots, _)| slots))
            .open(folder.path())
            .await?;

        let policy = Policy { immediate: Some(window.is_none()), ..Policy::default() };
        let connections = [BUSY, QUIET].map(|id| Connection::new(channel(id), policy)).into();
        let primary = StandIn { connections, ..StandIn::new(PRIMARY, agent.runtime().clone()) };
        api::save(&engine, Settings { primary, router, ..Settings::default() }).await?;
        Ok(Self { engine, quiet_seen, _folder: folder })
    }
}

/// New events, with random ids and texts.
fn page(source: &str, count: usize, rng: &mut Rng) -> Push {
    // Only those after the millisecond of connecting count.
    let at = wall_clock().plus_ms(1);
    let mut event = || {
        let text: String = repeat_with(|| rng.alphanumeric()).take(INPUT_BYTES).collect();
        Event::new(format!("{:032x}", rng.u128(..)), text, at)
    };
    Push { source: Channel { id: source.into() }, events: (0..count).map(|_| event()).collect() }
}

fn median_and_worst(mut times: Vec<Duration>) -> (Duration, Duration) {
    times.sort_unstable();
    (times[times.len() / 2], times[times.len() - 1])
}
