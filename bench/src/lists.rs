//! How long list pages and details take over RPC, with many commands stored.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use quittance::read::Page;
use quittance::request::{
    GetCommand, GetMachine, GetTranscript, ListAttention, ListCommands, ListMachines, ListQuestions, ListTasks, TaskRef,
};
use quittance::rpc::methods::{self, Method, NoParams};
use quittance::rpc::{Client, Server, SignIn};
use quittance::{CommandState, Engine, Function, Json, Labels, NewCommand, Receipt, Timestamp};
use tokio::runtime::Runtime;

use crate::contender::Contender;
use crate::driver::{Limit, drive};

const IN_FLIGHT: usize = 512;
const REPEATS: usize = 21;
/// How many commands of each rare sort are spread over the store, which is two pages' worth.
const RARE: u64 = 200;
const LARGE_RESULT_BYTES: usize = 1 << 20;

/// An operation stores one command. Nearly all settle on the runner `usual`, and one in ten has a label.
struct Stocker {
    engine: Engine,
    made: AtomicU64,
    /// Each rare sort comes once in so many commands.
    period: AtomicU64,
}

fn label(name: &str, value: &str) -> Labels {
    [(name.into(), value.into())].into()
}

/// Its input is the size of its result. It fails on 0.
fn runner(name: &'static str) -> Function<usize, String, String> {
    Function::new(name, |size: usize, _| async move {
        if size == 0 { Err("as asked".into()) } else { Ok("x".repeat(size)) }
    })
}

impl Contender for Stocker {
    async fn start(folder: &Path) -> Result<Self> {
        let builder = Engine::builder().function(&runner("usual")).function(&runner("rare")).function(&runner("large"));
        Ok(Self { engine: builder.open(folder).await?, made: 0.into(), period: 1.into() })
    }

    async fn operate(&self, id: String, text: String) -> Result<u64> {
        let number = self.made.fetch_add(1, Ordering::Relaxed);
        let (runtime, size, labels) = match number % self.period.load(Ordering::Relaxed) {
            1 => ("function:rare", 100, Labels::new()),
            2 => ("function:usual", 0, Labels::new()),
            3 => ("function:usual", 100, label("order", "rare")),
            4 => ("function:large", LARGE_RESULT_BYTES, Labels::new()),
            5 => ("worker:absent", 100, Labels::new()),
            _ if number.is_multiple_of(10) => ("function:usual", 100, label("team", "usual")),
            _ => ("function:usual", 100, Labels::new()),
        };
        let command = NewCommand::new(id.as_str(), id.as_str(), runtime, Json::encode(&size)?);
        let wait_ms = (runtime != "worker:absent").then_some(u64::MAX);
        self.engine.create(NewCommand { labels, wait_ms, ..command }).await?;
        Ok(text.len() as u64)
    }

    async fn stop(self) -> Result<()> {
        Ok(self.engine.close().await?)
    }
}

/// Stores `commands` commands, and prints a table of how long each kind of read then takes.
pub fn report(scratch: &Path, commands: u64) -> Result<()> {
    let folder = tempfile::Builder::new().prefix("lists-").tempdir_in(scratch)?;
    Runtime::new()?.block_on(async {
        let stocker = Arc::new(Stocker::start(folder.path()).await?);
        stocker.period.store((commands / RARE).max(100), Ordering::Relaxed);
        drive(&stocker, IN_FLIGHT, Limit::Operations(commands)).await?;
        let server = Server::start(stocker.engine.clone(), ([127, 0, 0, 1], 0).into()).await?;
        println!("| with {commands} commands | items | median | slowest of {REPEATS} |\n|---|--:|--:|--:|");
        let client = Client::connect(server.endpoint()).await?;
        read(&client).await?;
        open_the_inspector(&client, &server.endpoint().url).await?;
        Arc::into_inner(stocker).context("a caller outlived the run")?.stop().await
    })
}

async fn read(client: &Client) -> Result<()> {
    let all = ListCommands::default;
    let of = |runtime: &str| ListCommands { runtime: Some(runtime.into()), ..all() };
    let in_state = |state| ListCommands { state: Some(state), ..all() };
    let rare = list::<methods::ListCommands, _>(client, "commands of a rare runner", of("function:rare")).await?;
    let old = rare.last().context("there are no rare commands")?;
    let (since, until) = (Some(Timestamp::default()), Some(old.accepted_at.plus_ms(1)));
    let labelled = ListCommands { labels: label("order", "rare"), ..all() };
    for (what, request) in [
        ("the newest commands", all()),
        ("1,000 of them", ListCommands { limit: Some(1000), ..all() }),
        ("old commands, by cursor", ListCommands { cursor: Some(old.machine_id.clone()), ..all() }),
        ("old commands, by time", ListCommands { since, until, ..all() }),
        ("of one task", ListCommands { task_id: Some(old.task_id.clone()), ..all() }),
        ("settled", in_state(CommandState::Settled)),
        ("queued, which few are", in_state(CommandState::Queued)),
        ("failed, which few are", in_state(CommandState::Failed)),
        ("started, which none is", in_state(CommandState::Started)),
        ("with a common label", ListCommands { labels: label("team", "usual"), ..all() }),
        ("with a rare label", labelled.clone()),
        (
            "with it, a state and a runner",
            ListCommands { state: Some(CommandState::Settled), runtime: Some("function:usual".into()), ..labelled },
        ),
        ("by two filters that never meet", ListCommands { state: Some(CommandState::Failed), ..of("function:rare") }),
    ] {
        list::<methods::ListCommands, _>(client, what, request).await?;
    }
    let large = list::<methods::ListCommands, _>(client, "with results of 1 MiB", of("function:large")).await?;
    ensure!(large.iter().all(|receipt| receipt.omitted_result_bytes.is_some()), "the results are not large");

    list::<methods::ListTasks, _>(client, "the newest tasks", ListTasks::default()).await?;
    let tasks = ListTasks { runtime: Some("function:rare".into()), ..ListTasks::default() };
    list::<methods::ListTasks, _>(client, "tasks of a rare runner", tasks).await?;
    for (what, request) in [
        ("the newest machines", ListMachines::default()),
        ("old machines, by time", ListMachines { since, until, ..ListMachines::default() }),
        ("queued machines", ListMachines { state: Some("queued".into()), ..ListMachines::default() }),
    ] {
        list::<methods::ListMachines, _>(client, what, request).await?;
    }
    time::<methods::ListKinds>(client, "the kinds", NoParams {}, |page| page.items.len()).await?;
    list::<methods::ListAttention, _>(client, "what needs a person", ListAttention::default()).await?;
    list::<methods::ListQuestions, _>(client, "open questions", ListQuestions::default()).await?;
    let transcript = GetTranscript { task_id: old.task_id.clone(), cursor: None, limit: None };
    list::<methods::Transcript, _>(client, "an old transcript", transcript).await?;
    time::<methods::ExplainCommand>(client, "why", old.command(), |why| why.chain.len()).await?;
    time::<methods::GetTask>(client, "an old task", TaskRef { task_id: old.task_id.clone() }, |_| 1).await?;
    detail(client, "an old command", old).await?;
    detail(client, "one with a result of 1 MiB", large.last().context("there are no large results")?).await
}

async fn open_the_inspector(client: &Client, url: &str) -> Result<()> {
    let code = client.call::<methods::CreateSignInCode>(&SignIn::default()).await?.code;
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("../scripts/test-inspector");
    let status = tokio::process::Command::new(script).args(["--time", &format!("{url}/#code={code}")]).status().await?;
    ensure!(status.success(), "the inspector was not timed");
    Ok(())
}

async fn detail(client: &Client, what: &str, receipt: &Receipt) -> Result<()> {
    time::<methods::GetCommand>(client, what, GetCommand::from(receipt.command()), |_| 1).await?;
    let machine = GetMachine::new("command", receipt.machine_id.clone());
    time::<methods::GetMachine>(client, "its history", machine, |detail| detail.history.len()).await.map(drop)
}

async fn list<M: Method<Output = Page<T>>, T>(client: &Client, what: &str, request: M::Params) -> Result<Vec<T>> {
    Ok(time::<M>(client, what, request, |page| page.items.len()).await?.items)
}

/// The first call counts too, since it is the one that finds the caches cold.
async fn time<M: Method>(
    client: &Client,
    what: &str,
    request: M::Params,
    items: fn(&M::Output) -> usize,
) -> Result<M::Output> {
    let (mut times, mut reply) = (Vec::new(), None);
    for _ in 0..REPEATS {
        let began = Instant::now();
        reply = Some(client.call::<M>(&request).await?);
        times.push(began.elapsed());
    }
    times.sort_unstable();
    let reply = reply.context("nothing was called")?;
    let [median, slowest] = [times[REPEATS / 2], times[REPEATS - 1]].map(|time: Duration| time.as_secs_f64() * 1000.0);
    println!("| {what} | {} | {median:.2} ms | {slowest:.2} ms |", items(&reply));
    Ok(reply)
}
