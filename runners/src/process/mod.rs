//! The `process` runner: any program, under a supervisor.

mod evidence;
mod input;
mod output;
mod result;
mod sandbox;

use std::{
    collections::HashSet,
    io::{self, Write},
    path::PathBuf,
    time::Duration,
};

pub use input::ProcessInput;
use quittance_engine::{
    Attempt, AttemptId, Binding, Evidence, Execution, Failure, Launch, Outcome, OutputPage, Payload, Permission,
    Profile, Result, Runner,
};
use quittance_store::{Folder, Incarnation};
pub use result::ProcessResult;
use rustix::process::Signal;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::unix::pipe::Receiver,
};

use self::output::Bells;
use crate::{
    Supervisor, absolute,
    attempt_folder::{AttemptFolder, Pipe},
    blocking,
    confinement::{Grounds, unenforceable},
    spool,
    supervisor::Order,
};

/// Each is a supervisor and a program, and a laptop bears this many.
const MAX_RUNNING: usize = 64;

/// Runs programs so that killing the runtime never loses their outcome.
///
/// ```
/// use quittance_engine::{Engine, Json, NewCommand};
/// use quittance_runners::{ProcessInput, ProcessRunner, supervise};
///
/// # async fn example() -> Result<(), Box<dyn std::error::Error>> {
/// let runner = ProcessRunner::new("quittance-data", supervise());
/// let engine = Engine::builder().runner(ProcessRunner::RUNTIME, runner).open("quittance-data").await?;
/// let input = Json::encode(&ProcessInput::new(["./deploy.sh", "v42"]))?;
/// let receipt = engine.run(NewCommand::new("deploy", "v42", ProcessRunner::RUNTIME, input)).await?;
/// # Ok(()) }
/// ```
pub struct ProcessRunner {
    folder: PathBuf,
    grounds: Grounds,
    supervisor: Supervisor,
    bells: Bells,
}

impl ProcessRunner {
    /// The runtime's name.
    pub const RUNTIME: &str = "process";

    /// A runner that keeps its evidence under `processes` in the engine's data folder. If the key is not in there,
    /// pass the [`Folder`] that says so, or confined work is not kept from it.
    pub fn new(data_folder: impl Into<Folder>, supervisor: Supervisor) -> Self {
        let grounds = Grounds::around(data_folder.into());
        Self { folder: grounds.data_folder.join("processes"), grounds, supervisor, bells: Bells::default() }
    }

    /// Sets where confined tasks without a `cwd` get their folders. The default is beside the data folder.
    #[must_use]
    pub fn workspaces(mut self, folder: impl Into<PathBuf>) -> Self {
        self.grounds.workspaces = absolute(folder.into());
        self
    }

    async fn order(&self, execution: &Execution, launch: &Launch) -> std::result::Result<Order, Failure> {
        let input = ProcessInput::checked(&launch.payload);
        let input = input.map_err(|error| Failure::new(ProcessResult::NOT_STARTED, error.message))?;
        let cwd = input.cwd.clone();
        let mut order = input.into_order(&launch.payload, execution);
        let Some(terms) = launch.confinement.clone() else { return Ok(order) };
        let (grounds, supervisor, attempt) = (self.grounds.clone(), self.supervisor.clone(), Attempt::clone(execution));
        let confine = move || {
            let reach = grounds.reach(&attempt, cwd.as_deref(), &terms)?;
            sandbox::confine(&mut order, reach, terms.may_write, &supervisor.executable());
            Ok(order)
        };
        tokio::task::spawn_blocking(confine).await.map_err(unenforceable)?
    }

    fn folder_of(&self, attempt: AttemptId) -> AttemptFolder {
        AttemptFolder(self.folder.join(attempt.to_string()))
    }

    /// Hands the order to a new supervisor. If that fails part-way, the ticket says what came of it.
    async fn start_supervisor(&self, folder: &AttemptFolder, order: &Order) -> io::Result<()> {
        let order = rmp_serde::to_vec_named(order).map_err(io::Error::other)?;
        let mut command = tokio::process::Command::from(self.supervisor.command(&folder.0));
        // As its standard output, the bell is open for exactly as long as the supervisor is at work.
        command.stdout(folder.open_pipe(Pipe::Bell, true)?);
        let mut child = blocking(move || command.spawn()).await?;
        let mut stdin = child.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?;
        tokio::spawn(async move { child.wait().await });
        stdin.write_all(&order).await
    }

    /// Passes on output's bell and any wish to stop, until the supervisor is done or dead.
    async fn wait_for_supervisor(&self, execution: &Execution) -> io::Result<()> {
        let folder = self.folder_of(execution.id);
        let mut bell = Receiver::from_file(folder.open_pipe(Pipe::Bell, false)?)?;
        let mut rings = [0; 1024];
        // A pipe that had no writer when it was opened never becomes ready, so that case is read directly.
        if rustix::io::read(&bell, &mut rings[..]) == Ok(0) {
            return Ok(());
        }
        let readers = self.bells.of(execution.id);
        // Held open, so that the byte waits there for a supervisor that is still starting.
        let mut stop = None;
        loop {
            readers.notify_waiters();
            tokio::select! {
                length = bell.read(&mut rings) => if length? == 0 { return Ok(()) },
                () = execution.stop_requested(), if stop.is_none() => {
                    stop.insert(folder.open_pipe(Pipe::Stop, true)?).write_all(&[0])?;
                }
            }
        }
    }
}

impl Runner for ProcessRunner {
    fn profile(&self) -> Profile {
        Profile { needs_host_grant: true, confines: true, max_running: Some(MAX_RUNNING), ..Profile::default() }
    }

    fn check(&self, payload: &Payload) -> Result<()> {
        ProcessInput::checked(payload).map(drop)
    }

    async fn run(&self, execution: &Execution, launch: Launch) -> Evidence {
        let order = match self.order(execution, &launch).await {
            Ok(order) => order,
            Err(failure) => return Evidence::Ended(Outcome::Failed(failure, None)),
        };
        let folder = self.folder_of(execution.id);
        let new = folder.clone();
        if let Err(error) = blocking(move || new.create()).await {
            let error =
                if error.kind() == io::ErrorKind::StorageFull { io::Error::other("the disk is full") } else { error };
            return Evidence::NeverBegan { reason: format!("its ticket cannot be written: {error}") };
        }
        if execution.started(Binding::default()).await == Permission::Stop {
            return match execution.is_stop_requested() {
                true => Evidence::Ended(Outcome::Stopped(None)),
                false => Evidence::NeverBegan { reason: "it was not allowed to begin".into() },
            };
        }
        let started = self.start_supervisor(&folder, &order).await;
        let is_confined = order.sandbox.is_some();
        drop((order, launch));
        let evidence = self.follow(execution).await;
        if is_confined && matches!(evidence, Evidence::Ended(_)) {
            // This takes only an empty folder, which the task's next command makes again.
            std::fs::remove_dir(self.grounds.folder_of_task(execution)).ok();
        }
        match (evidence, started) {
            (Evidence::NeverBegan { .. }, Err(error)) => {
                Evidence::NeverBegan { reason: format!("its supervisor cannot be started: {error}") }
            }
            (evidence, _) => evidence,
        }
    }

    async fn evidence(&self, execution: &Execution) -> Evidence {
        let (folder, attempt) = (self.folder_of(execution.id), execution.clone());
        let examined = blocking(move || evidence::examine(&folder, &attempt)).await;
        examined.unwrap_or_else(|error| Evidence::Unavailable { reason: format!("its files cannot be read: {error}") })
    }

    async fn follow(&self, execution: &Execution) -> Evidence {
        let waited = self.wait_for_supervisor(execution).await;
        let evidence = self.evidence(execution).await;
        if matches!(evidence, Evidence::Running(_)) {
            // A dying supervisor may close its bell just before its lock. A broken bell leaves only polling.
            tokio::time::sleep(Duration::from_millis(if waited.is_ok() { 10 } else { 500 })).await;
        }
        evidence
    }

    /// A supervisor is told by [`Self::follow`]. This is for a program that has lost its own.
    async fn stop(&self, execution: &Execution) {
        let folder = self.folder_of(execution.id);
        let kill_orphans = move || match folder.read_group()? {
            Some(group) if !folder.is_supervised()? && !folder.has_exit() => group.signal(Signal::KILL),
            _ => Ok(()),
        };
        blocking(kill_orphans).await.ok();
    }

    async fn release(&self, attempt: AttemptId) {
        remove_once_read(self.folder_of(attempt)).await;
    }

    async fn tidy(&self, incarnation: Incarnation, open: &[AttemptId]) {
        let (root, prefix) = (self.folder.clone(), format!("{incarnation}-"));
        let open: HashSet<_> = open.iter().map(AttemptId::to_string).collect();
        let is_left_over = move |name: &str| name.starts_with(&prefix) && !open.contains(name);
        let sweep = move || {
            let entries = std::fs::read_dir(root)?.flatten();
            let left_over = entries.filter(|entry| entry.file_name().to_str().is_some_and(&is_left_over));
            // The first try is made here, because a short-lived host may be gone before a task of its own runs.
            let folders = left_over.map(|entry| AttemptFolder(entry.path()));
            Ok(folders.filter(|folder| !remove_if_read(folder).unwrap_or(false)).collect::<Vec<_>>())
        };
        for folder in blocking(sweep).await.unwrap_or_default() {
            tokio::spawn(remove_once_read(folder));
        }
    }

    async fn output(&self, attempt: &Attempt, cursor: Option<&str>, wait: Duration) -> Result<OutputPage> {
        output::page(self.folder_of(attempt.id), &self.bells.of(attempt.id), attempt, cursor, wait).await
    }
}

/// Removes a finished attempt's files, once nobody needs output that only they hold.
async fn remove_once_read(folder: AttemptFolder) {
    loop {
        let folder = folder.clone();
        match blocking(move || remove_if_read(&folder)).await {
            Ok(true) => return,
            Ok(false) => tokio::time::sleep(Duration::from_secs(1)).await,
            Err(error) => {
                return tracing::warn!(%error, "a finished attempt's files cannot be removed; the next start tries again");
            }
        }
    }
}

/// Whether the files are gone now.
fn remove_if_read(folder: &AttemptFolder) -> io::Result<bool> {
    if spool::is_wanted(&folder.0) {
        // Without the mark, as on a full disk, they only go a little later.
        folder.mark_released().ok();
        return Ok(false);
    }
    folder.remove().map(|()| true)
}
