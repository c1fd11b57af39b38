//! Starts an order's program, plainly or in a sandbox, and learns how it ended.

use std::{
    collections::BTreeMap,
    env,
    ffi::OsString,
    fs::File,
    io::{self, Write},
    os::{
        fd::{AsFd, AsRawFd},
        unix::process::CommandExt,
    },
    path::Path,
    process::{Command, Stdio},
};

use rustix::{
    fs::{MemfdFlags, memfd_create},
    io::{FdFlags, fcntl_setfd},
    process::Signal,
};
use serde::{Deserialize, Serialize};
use tokio::{io::AsyncReadExt, net::unix::pipe::Receiver, process::Child};

use super::{Order, inside};
use crate::exit::End;

/// The part of an order that may be known inside a sandbox.
#[derive(Serialize, Deserialize)]
pub(super) struct Invocation {
    argv: Vec<String>,
    cwd: OsString,
    env: BTreeMap<String, OsString>,
}

pub(super) struct Program {
    pub child: Child,
    /// Bubblewrap reports a signal as an exit code and dies of the first SIGTERM, so its own end says nothing.
    report: Option<(Receiver, Vec<u8>)>,
}

impl Invocation {
    pub fn command(&self) -> Command {
        let mut command = Command::new(self.program());
        command.args(self.argv.iter().skip(1)).current_dir(&self.cwd).env_clear().envs(&self.env).process_group(0);
        command
    }

    pub fn not_started(&self, error: &io::Error) -> End {
        let program = self.program();
        End::NotStarted(match error.kind() {
            _ if !Path::new(&self.cwd).is_dir() => {
                format!("cannot start {program:?}: cwd {:?} is not a folder", self.cwd)
            }
            io::ErrorKind::NotFound if !program.contains('/') => format!("cannot start {program:?}: not found on PATH"),
            _ => format!("cannot start {program:?}: {error}"),
        })
    }

    fn program(&self) -> &str {
        self.argv.first().map_or("", String::as_str)
    }
}

impl Program {
    /// An error proves that the program never began.
    pub async fn start(order: &Order) -> Result<Self, End> {
        let invocation = Invocation { argv: order.argv.clone(), cwd: order.cwd.clone(), env: order.env.clone() };
        let Some(sandbox) = &order.sandbox else {
            let child = spawn(invocation.command(), order).map_err(|error| invocation.not_started(&error))?;
            return Ok(Self { child, report: None });
        };
        let (child, mut report) = spawn_sandbox(order, sandbox, &invocation).map_err(|error| {
            End::NotConfined(match error.kind() {
                io::ErrorKind::NotFound => "`bwrap` is not on PATH; the package `bubblewrap` installs it".into(),
                _ => format!("bubblewrap cannot be started: {error}"),
            })
        })?;
        if report.read(&mut [0]).await.is_ok_and(|length| length == 0) {
            let last_words = child.wait_with_output().await.map(|output| output.stderr).unwrap_or_default();
            let last_words = String::from_utf8_lossy(&last_words);
            return Err(End::NotConfined(format!("bubblewrap failed ({})", last_words.trim())));
        }
        // Until the second mark, a request to stop would miss the program.
        report.read_u8().await.ok();
        Ok(Self { child, report: Some((report, Vec::new())) })
    }

    /// It loses nothing when dropped.
    pub async fn wait(&mut self) -> io::Result<End> {
        let Some((report, bytes)) = &mut self.report else { return self.child.wait().await.map(End::from) };
        while report.read_buf(bytes).await? > 0 {}
        self.child.wait().await?;
        // Only SIGKILL ends the first process of a sandbox early, and that takes all the others with it.
        Ok(rmp_serde::from_slice(bytes).unwrap_or(End::Signalled(Signal::KILL.as_raw())))
    }
}

fn spawn(command: Command, order: &Order) -> io::Result<Child> {
    tokio::process::Command::from(command)
        .stdin(if order.stdin.is_some() { Stdio::piped() } else { Stdio::null() })
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
}

/// The program's variables and arguments go by way of memory, so that none of them acts on bubblewrap.
fn spawn_sandbox(order: &Order, options: &[OsString], invocation: &Invocation) -> io::Result<(Child, Receiver)> {
    let mut instructions = File::from(memfd_create("invocation", MemfdFlags::CLOEXEC)?);
    instructions.write_all(&rmp_serde::to_vec(invocation).map_err(io::Error::other)?)?;
    let (executable, (report, reporter)) = (File::open("/proc/self/exe")?, io::pipe()?);
    let report = Receiver::from_owned_fd(report.into())?;
    // The work must not be able to supply its own `bwrap`.
    let search_path = env::var_os("PATH").unwrap_or_else(|| "/usr/bin".into());
    let trusted = env::split_paths(&search_path).filter(|folder| {
        folder.is_absolute()
            && folder.canonicalize().is_ok_and(|real| !real.starts_with(&order.cwd) || order.cwd == "/")
    });
    let mut command = Command::new("bwrap");
    command.env_clear().env("PATH", env::join_paths(trusted).map_err(io::Error::other)?).process_group(0);
    command.args(options).args(["--chdir", "/", "--", &pass_on(&executable)?, inside::FLAG]);
    command.args([pass_on(&instructions)?, pass_on(&reporter)?]);
    Ok((spawn(command, order)?, report))
}

/// Lets the next child inherit a file, and gives the path under which it has that.
fn pass_on(file: &impl AsFd) -> io::Result<String> {
    fcntl_setfd(file, FdFlags::empty())?;
    Ok(format!("/proc/self/fd/{}", file.as_fd().as_raw_fd()))
}
