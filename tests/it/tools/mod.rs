//! A running command's tools, over RPC and through `quittance mcp`. Codex's are tested with Codex.

pub mod desk;
mod mcp;
mod programs;
mod rpc;

use quittance::{
    Engine, Json, NewCommand, ProcessRunner, Receipt, Supervisor,
    request::{CommandRef, Poll, Report, Reports},
    rpc::{Port, Server},
    workers::{AttemptSecret, ReportedState},
};
use tokio::runtime::Runtime;

use self::desk::{Desk, DeskTools};
use crate::support::{DEADLINE, QUITTANCE, Scratch, wait_for};

/// A program that serves a [`Desk`]. Dropping it is a crash.
struct Office {
    engine: Engine,
    server: Server,
    tokio: Runtime,
}

impl Office {
    fn open(scratch: &Scratch) -> Self {
        let tokio = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap();
        let port = tokio.block_on(Port::bind_again(([127, 0, 0, 1], 0).into(), scratch.data())).unwrap();
        // An engine that was dropped frees its folder a moment later.
        let engine = wait_for("the folder", || {
            let programs = ProcessRunner::new(scratch.data(), Supervisor::at(QUITTANCE));
            let builder = Engine::builder().runner("process", programs).with(&DeskTools).with(&port);
            tokio.block_on(builder.open(scratch.data().as_path())).ok()
        });
        Self { server: tokio.block_on(Server::start_on(engine.clone(), port, None)).unwrap(), engine, tokio }
    }

    #[track_caller]
    fn block_on<T>(&self, work: impl Future<Output = T>) -> T {
        self.tokio.block_on(async { tokio::time::timeout(DEADLINE, work).await }).expect("no reply came")
    }

    fn submit(&self, command: NewCommand) {
        self.block_on(Desk::submit(&self.engine, command));
    }

    fn notes(&self) -> Vec<String> {
        self.block_on(Desk::notes(&self.engine))
    }

    fn wait(&self, id: &str) -> Receipt {
        self.block_on(self.engine.wait(CommandRef::new(id, id))).unwrap()
    }

    /// Takes a command as its worker, without reporting on it.
    fn take(&self) -> AttemptSecret {
        let poll = Poll { runtime: "worker:w".into(), max: None, wait_ms: Some(u64::MAX) };
        self.block_on(self.engine.poll(poll)).unwrap().commands.remove(0).attempt
    }

    fn report(&self, attempt: &AttemptSecret, state: ReportedState) {
        let reports = Reports { reports: vec![Report::new(attempt.clone(), state)] };
        assert!(self.block_on(self.engine.report(reports)).unwrap().results[0].accepted);
    }

    /// An attempt of the desk's that is at work.
    fn start(&self, id: &str) -> AttemptSecret {
        self.submit(job(id));
        let attempt = self.take();
        self.report(&attempt, ReportedState::Started);
        attempt
    }
}

fn job(id: &str) -> NewCommand {
    NewCommand::new(id, id, "worker:w", Json::null())
}
