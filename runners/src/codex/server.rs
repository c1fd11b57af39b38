//! Finds the data folder's one Codex server, or has it started.

use std::{
    fs::{self, File},
    io,
    os::unix::ffi::OsStrExt,
    path::PathBuf,
    process::Stdio,
    time::{Duration, SystemTime},
};

use quittance_store::files;
use tokio::{process::Child, sync::Mutex, time::Instant};

use super::{
    CodexResult,
    connection::Connection,
    keeper,
    ledger::Ledger,
    program,
    trouble::{Result, Trouble},
};
use crate::{Supervisor, blocking};

const START_TIMEOUT: Duration = Duration::from_secs(60);
const START_POLL: Duration = Duration::from_millis(25);

pub(super) struct Server {
    pub folder: ServerFolder,
    pub program: PathBuf,
    pub home: Option<PathBuf>,
    pub idle_timeout: Duration,
    supervisor: Supervisor,
    starting: Mutex<()>,
}

/// The files through which runtimes and the keeper agree on the server.
#[derive(Clone)]
pub(super) struct ServerFolder(pub PathBuf);

impl ServerFolder {
    /// Codex makes this a link to its socket, which it keeps under a path short enough to connect to.
    pub fn socket(&self) -> PathBuf {
        self.0.join("socket")
    }

    pub fn log(&self) -> PathBuf {
        self.0.join("log")
    }

    pub fn ledger(&self) -> Ledger {
        Ledger(self.0.join("calls"))
    }

    /// Locked for as long as the server or its keeper lives.
    pub fn life(&self) -> io::Result<File> {
        files::private_file().read(true).open(self.0.join("server.lock"))
    }

    /// Each connection holds a shared lock on it, and the keeper needs it alone to stop the server.
    pub fn usage(&self) -> io::Result<File> {
        files::private_file().open(self.0.join("usage.lock"))
    }
}

impl Server {
    pub fn new(folder: PathBuf, supervisor: Supervisor) -> Self {
        Self {
            folder: ServerFolder(folder),
            program: "codex".into(),
            home: None,
            idle_timeout: Duration::from_secs(300),
            supervisor,
            starting: Mutex::new(()),
        }
    }

    pub async fn connect(&self) -> Result<Connection> {
        let usage = self.announce_use().await?;
        let connection = match Connection::open(&self.folder.socket()).await {
            Ok(connection) => connection,
            Err(_) => self.start().await?,
        };
        Ok(connection.holding(usage))
    }

    pub async fn connect_if_up(&self) -> Result<Connection> {
        let usage = self.announce_use().await?;
        Ok(Connection::open(&self.folder.socket()).await?.holding(usage))
    }

    async fn announce_use(&self) -> io::Result<File> {
        let folder = self.folder.clone();
        blocking(move || {
            files::create_private_folder(&folder.0)?;
            let usage = folder.usage()?;
            usage.lock_shared()?;
            usage.set_modified(SystemTime::now())?;
            Ok(usage)
        })
        .await
    }

    async fn start(&self) -> Result<Connection> {
        let _alone = self.starting.lock().await;
        let deadline = Instant::now() + START_TIMEOUT;
        let mut keeper = None;
        loop {
            match Connection::open(&self.folder.socket()).await {
                Ok(connection) => {
                    keeper.map(|mut keeper: Child| tokio::spawn(async move { keeper.wait().await }));
                    return Ok(connection);
                }
                Err(trouble) if Instant::now() >= deadline => return Err(trouble),
                Err(_) => {}
            }
            match keeper.as_mut().map(Child::try_wait).transpose()? {
                None => keeper = Some(self.spawn_keeper().await?),
                Some(None) => tokio::time::sleep(START_POLL).await,
                // Another server has the folder. It is either about to listen or about to be gone.
                Some(Some(status)) if status.success() => {
                    keeper = None;
                    tokio::time::sleep(START_POLL * 10).await;
                }
                Some(Some(_)) => return Err(cannot_start(self.last_words())),
            }
        }
    }

    async fn spawn_keeper(&self) -> Result<Child> {
        let program = program::native(&self.program).map_err(cannot_start)?;
        let mut command = tokio::process::Command::from(self.supervisor.command_for(keeper::FLAG, &self.folder.0));
        command.arg(program).arg(self.idle_timeout.as_millis().to_string()).stdin(Stdio::null()).stdout(Stdio::null());
        // The agent's programs inherit this environment, and must not get the means to answer their own questions.
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_bytes().starts_with(b"QUITTANCE_")) {
            command.env_remove(name);
        }
        command.envs(self.home.iter().map(|home| ("CODEX_HOME", home)));
        let home = self.home.clone();
        let spawn = move || {
            home.as_deref().map_or(Ok(()), files::create_private_folder)?;
            command.spawn()
        };
        blocking(spawn).await.map_err(|error| cannot_start(error.to_string()))
    }

    fn last_words(&self) -> String {
        let log = fs::read(self.folder.log()).unwrap_or_default();
        let log = String::from_utf8_lossy(&log);
        let lines: Vec<_> = log.lines().filter(|line| !line.trim().is_empty()).collect();
        let last = lines.rchunks(6).next().unwrap_or_default().join("\n");
        format!("{last}\nIts log is {}", self.folder.log().display())
    }
}

fn cannot_start(cause: String) -> Trouble {
    Trouble::unfit(CodexResult::NOT_STARTED, format!("cannot start Codex: {cause}"))
}
