//! The process that starts Codex outside the runtime's session, and stops it once nothing needs it. It is not
//! the runtime's job, because a short-lived host is gone long before that.

use std::{
    ffi::OsString,
    fs::{self, File, TryLockError},
    io::{self, Write},
    os::unix::fs::MetadataExt,
    path::PathBuf,
    process::Stdio,
    time::{Duration, Instant},
};

use quittance_store::files;
use rustix::process::{Pid, Signal, kill_process};
use tokio::{
    process::{Child, Command},
    time::timeout,
};

use super::{
    connection::Connection,
    protocol::calls::ListLoadedThreads,
    server::ServerFolder,
    thread,
    trouble::{self, Trouble},
};

/// The first argument of a keeper. The folder, Codex's executable and the idle timeout in milliseconds follow.
pub(crate) const FLAG: &str = "--quittance-keep-codex";

const ROUND: Duration = Duration::from_millis(500);
const EXIT_TIMEOUT: Duration = Duration::from_secs(10);

/// These override the home's configuration. Codex ignores one that it does not know.
const SETTINGS: &[&str] = &[
    // Each of these can start a turn that no command asked for.
    "features.goals=false",
    "features.multi_agent=false",
    "features.multi_agent_v2=false",
    "features.memories=false",
    "features.daemon_auto_start=false",
    // Without it the agent can ask questions only in plan mode.
    "features.default_mode_request_user_input=true",
    // A thread takes new permissions only as it is loaded, and one whose turn failed is never loaded afresh.
    "thread_unload_delay_secs=0",
    // With a path denied, even an approved command stays in a sandbox. This is how the agent asks for the network.
    "features.request_permissions_tool=true",
    "features.daemon_updates=false",
    "check_for_update_on_startup=false",
    "analytics.enabled=false",
    "feedback.enabled=false",
];

/// Succeeds at once if the folder has a server already.
pub(crate) fn run(folder: PathBuf, arguments: &[OsString]) -> io::Result<()> {
    let [program, idle_ms] = arguments else { return Err(io::ErrorKind::InvalidInput.into()) };
    let idle_ms = idle_ms.to_str().and_then(|digits| digits.parse().ok()).unwrap_or(u64::MAX);
    rustix::process::setsid()?;
    let folder = ServerFolder(folder);
    let life = folder.life()?;
    match life.try_lock() {
        Err(TryLockError::WouldBlock) => return Ok(()),
        other => other?,
    }
    let mut log = files::private_file().truncate(true).open(folder.log())?;
    let kept = tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        // No tool call outlives the server that made it.
        folder.ledger().clear()?;
        let codex = spawn(program, &folder, &life, &log)?;
        keep(codex, &folder, &life, Duration::from_millis(idle_ms)).await
    });
    kept.inspect_err(|error| drop(writeln!(log, "{}: {error}", program.display())))
}

fn spawn(program: &OsString, folder: &ServerFolder, life: &File, log: &File) -> io::Result<Child> {
    let mut address = OsString::from("unix://");
    address.push(folder.socket());
    Command::new(program)
        .args(["app-server", "--listen"])
        .arg(address)
        .args(SETTINGS.iter().flat_map(|setting| ["-c", setting]))
        .env("NO_COLOR", "1")
        // As its standard input, the lock stays held if only the keeper is killed.
        .stdin(life.try_clone()?)
        .stdout(Stdio::null())
        .stderr(log.try_clone()?)
        .spawn()
}

async fn keep(mut codex: Child, folder: &ServerFolder, life: &File, idle_timeout: Duration) -> io::Result<()> {
    let usage = folder.usage()?;
    let (mut last_use, mut idle_since) = (None, Instant::now());
    loop {
        if let Ok(status) = timeout(ROUND, codex.wait()).await {
            return Err(io::Error::other(format!("it ended with {}", status?)));
        }
        if life.metadata()?.nlink() == 0 {
            // The data folder was deleted, so nobody can answer a turn or learn of its end.
            return stop(codex, ROUND).await;
        }
        let used_at = usage.metadata()?.modified().ok();
        // While this lock is held, no runtime can connect and start a turn.
        if usage.try_lock().is_err() || std::mem::replace(&mut last_use, used_at) != used_at {
            idle_since = Instant::now();
        } else if idle_since.elapsed() >= idle_timeout {
            match has_active_turn(folder).await {
                Ok(false) => return stop(codex, EXIT_TIMEOUT).await,
                // Its socket was cleaned away. It leaves when its turns have ended, and another can take its place.
                Err(_) if matches!(fs::exists(folder.socket()), Ok(false)) => ask_to_leave(&codex),
                Ok(true) | Err(_) => {}
            }
            idle_since = Instant::now();
        }
        usage.unlock()?;
    }
}

/// A turn that waits for an answer is active too.
async fn has_active_turn(folder: &ServerFolder) -> trouble::Result<bool> {
    let mut codex = Connection::open(&folder.socket()).await?;
    let loaded = codex.call(&ListLoadedThreads {}).await?;
    for thread_id in &loaded.data {
        if thread::is_active(&mut codex, thread_id).await? {
            return Ok(true);
        }
    }
    loaded.next_cursor.map_or(Ok(false), |_| Err(Trouble::lost("it listed only some of its threads")))
}

async fn stop(mut codex: Child, patience: Duration) -> io::Result<()> {
    ask_to_leave(&codex);
    match timeout(patience, codex.wait()).await {
        Ok(status) => status.map(drop),
        Err(_) => codex.kill().await,
    }
}

/// The id is safe to signal, because the child has not been reaped.
fn ask_to_leave(codex: &Child) {
    if let Some(pid) = codex.id().and_then(|id| Pid::from_raw(id.cast_signed())) {
        kill_process(pid, Signal::TERM).ok();
    }
}
