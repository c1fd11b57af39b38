//! The process that stands between the runtime and a program, and outlives the runtime.

mod inside;
mod program;
mod watch;

use std::{
    collections::BTreeMap,
    fs,
    io::{self, Read},
    os::{fd::RawFd, unix::process::CommandExt},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::Duration,
};

use quittance_store::SecretKey;
use rustix::fs::{Mode, OFlags};
use serde::{Deserialize, Serialize};

use self::{program::Program, watch::Watch};
use crate::{attempt_folder::AttemptFolder, codex::keeper, exit::ExitRecord, group::Group};

/// The first argument of a process that is to be a supervisor. The second is the attempt's folder.
const FLAG: &str = "--quittance-supervise";

/// An executable that turns into a supervisor when asked to.
#[derive(Clone, Debug)]
pub struct Supervisor {
    executable: PathBuf,
}

/// Lets this executable supervise programs and Codex. Call it first in `main`, before anything that has an effect.
///
/// In a process that was started as a supervisor it does that job and exits. In any other it returns at once.
pub fn supervise() -> Supervisor {
    let mut arguments = std::env::args_os().skip(1);
    let flag = arguments.next().filter(|first| [FLAG, keeper::FLAG, inside::FLAG].iter().any(|flag| first == flag));
    if let (Some(flag), Some(path)) = (flag, arguments.next()) {
        let rest: Vec<_> = arguments.collect();
        // On a thread of its own, because `main` may already be inside a tokio runtime.
        let job = std::thread::Builder::new().spawn(move || match flag.to_str() {
            Some(FLAG) => run(&AttemptFolder(path.into())),
            Some(keeper::FLAG) => keeper::run(path.into(), &rest),
            _ => inside::run(path.as_ref(), &rest).inspect_err(|error| eprintln!("{error}")),
        });
        std::process::exit(if matches!(job.map(|job| job.join()), Ok(Ok(Ok(())))) { 0 } else { 1 });
    }
    // This names the running code even after an upgrade has replaced the file.
    Supervisor::at("/proc/self/exe")
}

impl Supervisor {
    /// Another executable that calls [`supervise`], such as the `quittance` binary of the same version.
    pub fn at(executable: impl Into<PathBuf>) -> Self {
        Self { executable: executable.into() }
    }

    pub(crate) fn executable(&self) -> PathBuf {
        self.executable.canonicalize().unwrap_or_default()
    }

    pub(crate) fn command(&self, folder: &Path) -> Command {
        self.command_for(FLAG, folder)
    }

    pub(crate) fn command_for(&self, flag: &str, folder: &Path) -> Command {
        let mut command = Command::new(&self.executable);
        command
            .arg0("supervisor")
            .arg(flag)
            .arg(folder)
            .current_dir(folder)
            .stdin(Stdio::piped())
            .stderr(Stdio::null());
        command
    }
}

/// All that a supervisor needs. It comes through a pipe, so it is never on disk or in a command line.
#[derive(Serialize, Deserialize)]
pub(crate) struct Order {
    pub key: SecretKey,
    pub argv: Vec<String>,
    pub cwd: std::ffi::OsString,
    pub env: BTreeMap<String, std::ffi::OsString>,
    pub stdin: Option<String>,
    pub umask: Option<u32>,
    /// The options for bubblewrap, if the program is confined.
    pub sandbox: Option<Vec<std::ffi::OsString>>,
}

fn run(folder: &AttemptFolder) -> io::Result<()> {
    // Out of the caller's session, neither its Ctrl-C nor its hang-up arrives here.
    rustix::process::setsid()?;
    close_inherited_files()?;
    let mut bytes = Vec::new();
    io::stdin().read_to_end(&mut bytes)?;
    // An order that a crash cut short does not decode, and the ticket stays open for recovery to fence.
    let order: Order = rmp_serde::from_slice(&bytes).map_err(io::Error::other)?;
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(carry_out(folder, order))
}

/// The host may be another caller's process, and its locks and pipes are no business of this program's.
fn close_inherited_files() -> io::Result<()> {
    let numbers = fs::read_dir("/proc/self/fd")?.flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    for number in numbers.filter(|&number: &RawFd| number > 2).collect::<Vec<_>>() {
        let info = fs::read_to_string(format!("/proc/self/fdinfo/{number}")).unwrap_or_default();
        let flags = info.lines().find_map(|line| u32::from_str_radix(line.strip_prefix("flags:")?.trim(), 8).ok());
        // Whatever Rust opened has this flag, and whatever came through `exec` cannot have had it.
        if flags.is_some_and(|flags| flags & OFlags::CLOEXEC.bits() == 0) {
            nix::unistd::close(number).ok();
        }
    }
    Ok(())
}

async fn carry_out(folder: &AttemptFolder, order: Order) -> io::Result<()> {
    let key = order.key.clone();
    let mut watch = Watch::new(folder, key.clone(), Group::led_by(std::process::id())?)?;
    let lock = folder.claim(watch.group())?;
    if let Some(umask) = order.umask {
        rustix::process::umask(Mode::from_raw_mode(umask));
    }
    let record = match Program::start(&order).await {
        Ok(program) => watch.until_exit(program, order.stdin).await?,
        Err(end) => ExitRecord::without_output(end),
    };
    // This process alone knows the outcome, so it outwaits a full disk.
    while folder.write_exit(&key, &record).is_err() && folder.0.exists() {
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    drop((lock, record));
    watch.linger().await
}
