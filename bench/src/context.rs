//! What a stand-in's context costs with many memories, and a page of its history with many tasks.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use quittance::request::{CallTool, CommandRef, Poll};
use quittance::rpc::methods;
use quittance::rpc::{Client, Server};
use quittance::standins::memory::{MemoryDraft, MemoryScope, SaveMemory};
use quittance::standins::settings::{PRIMARY, Settings, StandIn};
use quittance::standins::work::Converse;
use quittance::standins::{StandIns, api};
use quittance::workers::Delivery;
use quittance::{Engine, Function, Json, NewCommand};
use serde::Deserialize;
use serde_json::json;
use tokio::runtime::Runtime;

use crate::contender::Contender;
use crate::driver::{Limit, drive};

const AGENT: &str = "worker:agent";
const IN_FLIGHT: usize = 256;
const REPEATS: usize = 51;

/// An operation stores one memory, or else one finished task.
struct Stocker<const MEMORIES: bool>(Engine);

impl<const MEMORIES: bool> Contender for Stocker<MEMORIES> {
    async fn start(folder: &Path) -> Result<Self> {
        let task = Function::new("task", |text: String, _| async move { Ok::<_, String>(text.len()) });
        let engine = Engine::builder().function(&task).with(&StandIns::default()).open(folder).await?;
        api::save(&engine, Settings { primary: StandIn::new(PRIMARY, AGENT), ..Settings::default() }).await?;
        Ok(Self(engine))
    }

    async fn operate(&self, id: String, text: String) -> Result<u64> {
        let size = text.len() as u64;
        if MEMORIES {
            let memory = MemoryDraft { id: None, version: None, scope: MemoryScope::Person {}, text };
            api::save_memory(&self.0, SaveMemory { memory, request_id: None }).await?;
        } else {
            self.0.run(NewCommand::new(id.as_str(), id.as_str(), "function:task", Json::encode(&text)?)).await?;
        }
        Ok(size)
    }

    async fn stop(self) -> Result<()> {
        Ok(self.0.close().await?)
    }
}

/// Prints the figures for a small store and a large one, of each kind.
pub fn report(scratch: &Path, tasks: u64) -> Result<()> {
    Runtime::new()?.block_on(async {
        println!("| measure | median | slowest of {REPEATS} |\n|---|--:|--:|");
        for count in [20, 10_000] {
            let (_folder, stocker) = stock::<true>(scratch, count).await?;
            let mut times = Vec::new();
            for _ in 0..REPEATS {
                let (turn, time) = launch(&stocker.0).await?;
                ensure!(turn.input.as_str().matches("memory:").count() == 20, "it was not given its memories");
                times.push(time);
                settle(&stocker.0, &turn).await?;
            }
            print(&format!("launching a turn, with {count} memories"), times);
            time_tool(&stocker.0, ("search_memories", count), Json::encode(&json!({"query": "a b"}))?, 20).await?;
            stocker.0.close().await?;
        }
        for count in [100, tasks] {
            let (_folder, stocker) = stock::<false>(scratch, count).await?;
            time_tool(&stocker.0, ("list_tasks", count), Json::empty_object(), 50).await?;
            stocker.0.close().await?;
        }
        Ok(())
    })
}

async fn stock<const MEMORIES: bool>(
    scratch: &Path,
    count: u64,
) -> Result<(tempfile::TempDir, Arc<Stocker<MEMORIES>>)> {
    let folder = tempfile::Builder::new().prefix("context-").tempdir_in(scratch)?;
    let stocker = Arc::new(Stocker::start(folder.path()).await?);
    drive(&stocker, IN_FLIGHT.min(count as usize), Limit::Operations(count)).await?;
    Ok((folder, stocker))
}

/// The poll is timed, since the context is built then. That takes in a synced commit.
async fn launch(engine: &Engine) -> Result<(Delivery, Duration)> {
    api::converse(engine, Converse { message: "Hello.".into(), role_id: None, request_id: None }).await?;
    let poll: Poll = Json::encode(&json!({"runtime": AGENT, "max": 1, "waitMs": 10_000}))?.decode()?;
    let began = Instant::now();
    let turn = engine.poll(poll).await?.commands.pop().context("no turn came")?;
    let time = began.elapsed();
    tell(engine, &turn, "started").await?;
    Ok((turn, time))
}

async fn settle(engine: &Engine, turn: &Delivery) -> Result<()> {
    tell(engine, turn, "settled").await?;
    Ok(engine.wait(CommandRef::new(turn.task_id.clone(), turn.command_id.clone())).await.map(drop)?)
}

async fn tell(engine: &Engine, turn: &Delivery, state: &str) -> Result<()> {
    let reports = json!({"reports": [{"attempt": turn.attempt, "state": state}]});
    Ok(engine.report(Json::encode(&reports)?.decode()?).await.map(drop)?)
}

/// Over RPC, as an agent calls it.
async fn time_tool(engine: &Engine, (name, count): (&str, u64), arguments: Json, items: usize) -> Result<()> {
    #[derive(Deserialize)]
    struct Found {
        untrusted: Vec<serde::de::IgnoredAny>,
    }

    let server = Server::start(engine.clone(), ([127, 0, 0, 1], 0).into()).await?;
    let (client, (turn, _)) = (Client::connect(server.endpoint()).await?, launch(engine).await?);
    let call: CallTool =
        Json::encode(&json!({"attempt": turn.attempt, "name": name, "arguments": arguments}))?.decode()?;
    let mut times = Vec::new();
    for _ in 0..REPEATS {
        let began = Instant::now();
        let found = client.call::<methods::CallTool>(&call).await?;
        times.push(began.elapsed());
        ensure!(found.decode::<Found>()?.untrusted.len() == items, "{name} gave a short page");
    }
    print(&format!("`{name}`, among {count}"), times);
    settle(engine, &turn).await
}

fn print(what: &str, mut times: Vec<Duration>) {
    times.sort_unstable();
    let [median, slowest] = [times[REPEATS / 2], times[REPEATS - 1]].map(|time| time.as_secs_f64() * 1000.0);
    println!("| {what} | {median:.2} ms | {slowest:.2} ms |");
}
