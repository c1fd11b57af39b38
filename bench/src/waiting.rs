//! What machines cost in memory while they wait.

use std::path::Path;
use std::process;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result};
use quittance::workflows::protocol::WorkflowState;
use quittance::{Context, Engine, Event, Refusal, StateMachine, Workflow};
use serde::{Deserialize, Serialize};
use tokio::runtime::Runtime;

use crate::contender::Contender;
use crate::driver::{Limit, drive};
use crate::{disk, rss};

const IN_FLIGHT: usize = 512;
const DAY: Duration = Duration::from_secs(86_400);

/// Waits for a message or its timer.
#[derive(Serialize, Deserialize)]
struct Offer {
    text: String,
    is_closed: bool,
}

impl StateMachine for Offer {
    const KIND: &'static str = "offer";
    type Message = ();

    fn on(&mut self, event: &Event<()>, context: &mut Context) -> Result<(), Refusal> {
        match event {
            Event::Started => context.set_timer("expiry", DAY),
            _ => self.is_closed = true,
        }
        Ok(())
    }

    fn is_finished(&self) -> bool {
        self.is_closed
    }
}

/// An operation leaves one state machine waiting, or one workflow if `WORKFLOWS`.
pub struct Waiting<const WORKFLOWS: bool> {
    engine: Engine,
    offer: Workflow<String, bool>,
}

impl<const WORKFLOWS: bool> Contender for Waiting<WORKFLOWS> {
    async fn start(folder: &Path) -> Result<Self> {
        let offer = Workflow::new("offer", async |flow, _text: String| {
            Ok(flow.signal::<()>("accepted").unless(flow.sleep("expiry", DAY)).await?.is_some())
        });
        Ok(Self { engine: Engine::builder().machine::<Offer>().with(&offer).open(folder).await?, offer })
    }

    async fn operate(&self, id: String, text: String) -> Result<u64> {
        let length = text.len() as u64;
        if WORKFLOWS {
            let started = self.offer.start(&self.engine, &id, &text).await?;
            while started.receipt().await?.state != WorkflowState::Waiting {
                tokio::time::sleep(Duration::from_millis(25)).await;
            }
        } else {
            self.engine.instance(&id).start(Offer { text, is_closed: false }).await?;
        }
        Ok(length)
    }

    async fn stop(self) -> Result<()> {
        Ok(self.engine.close().await?)
    }
}

/// Leaves `count` of them waiting in one store, and prints what that took.
pub fn report<C: Contender>(scratch: &Path, count: u64, what: &str) -> Result<()> {
    let folder = tempfile::Builder::new().prefix("waiting-").tempdir_in(scratch)?;
    let run = Runtime::new()?.block_on(async {
        let contender = Arc::new(C::start(folder.path()).await?);
        let run = drive(&contender, IN_FLIGHT, Limit::Operations(count)).await?;
        Arc::into_inner(contender).context("a caller outlived the run")?.stop().await?;
        anyhow::Ok(run)
    })?;
    println!(
        "{count} waiting {what}: {:.0} a second, peak {:.0} MiB, {:.0} B of disk each",
        run.per_second(),
        rss::peak_bytes(process::id())? as f64 / f64::from(1 << 20),
        disk::allocated_bytes(folder.path())? as f64 / count as f64,
    );
    Ok(())
}
