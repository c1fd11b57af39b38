//! Quittance as three processes: this client, a server, and a worker that polls it. They speak JSON-RPC over
//! WebSocket.

use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};
use quittance::request::{Poll, Report, Reports};
use quittance::rpc::{Client, Endpoint, Server, methods};
use quittance::workers::{Delivery, ReportedState};
use quittance::{Engine, Json, NewCommand};
use tokio::runtime::Runtime;

use crate::contender::Contender;
use crate::isolation::parent_gone;

/// The hidden subcommands that lead to [`serve`] and [`work`].
pub const SERVER_COMMAND: &str = "server";
pub const WORKER_COMMAND: &str = "worker";

const RUNTIME: &str = "worker:length";

/// Each child ends when its input closes, which dropping this does.
pub struct Remote {
    client: Client,
    children: [Child; 2],
}

impl Contender for Remote {
    async fn start(folder: &Path) -> Result<Self> {
        let spawn = |command: &mut Command| command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut server = spawn(Command::new(std::env::current_exe()?).arg(SERVER_COMMAND).arg(folder))?;
        let mut endpoint = String::new();
        BufReader::new(server.stdout.take().context("the server has no output")?).read_line(&mut endpoint)?;
        let mut worker = spawn(Command::new(std::env::current_exe()?).arg(WORKER_COMMAND))?;
        worker.stdin.as_mut().context("the worker has no input")?.write_all(endpoint.as_bytes())?;
        Ok(Self { client: Client::connect(&serde_json::from_str(&endpoint)?).await?, children: [worker, server] })
    }

    async fn operate(&self, id: String, input: String) -> Result<u64> {
        let command = NewCommand {
            wait_ms: Some(60_000),
            ..NewCommand::new(id.as_str(), id.as_str(), RUNTIME, Json::string(&input))
        };
        Ok(self
            .client
            .call::<methods::Create>(&command)
            .await?
            .result
            .context("the command did not settle")?
            .decode()?)
    }

    fn extra_pids(&self) -> Vec<u32> {
        self.children.iter().map(Child::id).collect()
    }

    async fn stop(self) -> Result<()> {
        self.children.into_iter().try_for_each(|mut child| {
            ensure!(child.wait()?.success(), "a child failed");
            Ok(())
        })
    }
}

pub fn serve(folder: &Path) -> Result<()> {
    Runtime::new()?.block_on(async {
        let engine = Engine::builder().open(folder).await?;
        let server = Server::start(engine.clone(), ([127, 0, 0, 1], 0).into()).await?;
        println!("{}", serde_json::to_string(server.endpoint())?);
        parent_gone().await;
        Ok(engine.close().await?)
    })
}

pub fn work() -> Result<()> {
    let endpoint: Endpoint = serde_json::from_str(&io::stdin().lines().next().context("no endpoint was given")??)?;
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let client = Client::connect(&endpoint).await?;
        let poll = Poll { runtime: RUNTIME.into(), max: Some(256), wait_ms: Some(60_000) };
        let keep_polling = async {
            loop {
                tokio::spawn(carry_out(client.clone(), client.call::<methods::Poll>(&poll).await?.commands));
            }
        };
        tokio::select! {
            failed = keep_polling => failed,
            () = parent_gone() => Ok(()),
        }
    })
}

/// The whole protocol: it acts only on what is acknowledged as started.
async fn carry_out(client: Client, deliveries: Vec<Delivery>) -> Result<()> {
    let reports = deliveries.iter().map(|one| Report::new(one.attempt.clone(), ReportedState::Started)).collect();
    let acknowledged = client.call::<methods::Report>(&Reports { reports }).await?.results;
    let finish = |(delivery, _): (Delivery, _)| {
        let result = Some(Json::encode(&delivery.input.decode::<String>()?.len())?);
        Ok(Report { result, ..Report::new(delivery.attempt, ReportedState::Settled) })
    };
    let allowed = deliveries.into_iter().zip(acknowledged).filter(|(_, answer)| answer.accepted);
    client.call::<methods::Report>(&Reports { reports: allowed.map(finish).collect::<Result<_>>()? }).await?;
    Ok(())
}
