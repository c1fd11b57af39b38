//! Starting a program as a user would, and seeing what it said.

use std::{
    ffi::OsStr,
    fs,
    io::Write,
    path::PathBuf,
    process::{Child, ChildStdout, Command, ExitStatus, Stdio},
};

use serde::de::DeserializeOwned;

use super::{Process, Scratch, Signal, assert_has, wait_for};

#[must_use]
pub struct Cli {
    command: Command,
    stdout: PathBuf,
    stderr: PathBuf,
}

/// Killed when dropped.
pub struct Running {
    child: Child,
    pub process: Process,
    stdout: PathBuf,
    stderr: PathBuf,
}

pub struct Finished {
    pub status: ExitStatus,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

impl Cli {
    /// Any program, in the scratch folder and with a bare environment. Its output goes to files, so it never blocks.
    pub fn new(scratch: &Scratch, program: impl AsRef<OsStr>) -> Self {
        let file = || tempfile::NamedTempFile::new_in(scratch.root()).unwrap().keep().unwrap();
        let ((stdout_file, stdout), (stderr_file, stderr)) = (file(), file());
        let mut command = Command::new(program);
        command.current_dir(scratch.root()).stdin(Stdio::null()).stdout(stdout_file).stderr(stderr_file);
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", scratch.root());
        Self { command, stdout, stderr }
    }

    pub fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn current_dir(mut self, folder: PathBuf) -> Self {
        self.command.current_dir(folder);
        self
    }

    pub fn spawn(mut self) -> Running {
        let child = self.command.spawn().unwrap();
        Running { process: Process::with_id(child.id()), child, stdout: self.stdout, stderr: self.stderr }
    }

    /// With standard output on a pipe, which the test reads at its own pace.
    pub fn spawn_piped(mut self) -> (Running, ChildStdout) {
        self.command.stdout(Stdio::piped());
        let mut running = self.spawn();
        let pipe = running.child.stdout.take().unwrap();
        (running, pipe)
    }

    #[track_caller]
    pub fn finish(self) -> Finished {
        self.spawn().finish()
    }

    #[track_caller]
    pub fn finish_with_input(mut self, input: &[u8]) -> Finished {
        self.command.stdin(Stdio::piped());
        let mut running = self.spawn();
        let mut stdin = running.child.stdin.take().unwrap();
        stdin.write_all(input).unwrap();
        drop(stdin);
        running.finish()
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Finished {
        self.finish().exits(code)
    }
}

impl Running {
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, signal: Signal) {
        self.process.signal(signal);
    }

    /// `kill -9`. It returns once the process is gone.
    pub fn kill(self) {
        drop(self);
    }

    pub fn stdout(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.stdout).unwrap()).into()
    }

    pub fn stderr(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.stderr).unwrap()).into()
    }

    /// Polls `look`, and fails at once if the process ends first.
    #[track_caller]
    pub fn wait_for<T>(&self, what: &str, mut look: impl FnMut() -> Option<T>) -> T {
        wait_for(what, || {
            let (was_alive, found) = (self.process.is_alive(), look());
            assert!(was_alive || found.is_some(), "it ended before {what}:\n{}", self.stderr());
            found
        })
    }

    #[track_caller]
    pub fn wait_for_stdout(&self, part: &str) {
        self.wait_for(&format!("{part:?} on stdout"), || self.stdout().contains(part).then_some(()));
    }

    #[track_caller]
    pub fn wait_for_stderr(&self, part: &str) {
        self.wait_for(&format!("{part:?} on stderr"), || self.stderr().contains(part).then_some(()));
    }

    #[track_caller]
    pub fn finish(mut self) -> Finished {
        let status = wait_for("it to exit", || self.child.try_wait().unwrap());
        Finished { status, stdout: fs::read(&self.stdout).unwrap(), stderr: fs::read(&self.stderr).unwrap() }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Finished {
        self.finish().exits(code)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

impl Finished {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.status.code(), Some(code), "stdout:\n{:.2000}\nstderr:\n{:.2000}", self.out(), self.err());
        self
    }

    /// Asserts that standard error holds `part`.
    #[track_caller]
    pub fn says(self, part: &str) -> Self {
        assert_has(&self.err(), part);
        self
    }

    /// Asserts the whole of standard output.
    #[track_caller]
    pub fn prints(self, stdout: &str) -> Self {
        assert_eq!(self.out(), stdout, "stderr:\n{}", self.err());
        self
    }

    pub fn out(&self) -> String {
        String::from_utf8_lossy(&self.stdout).into()
    }

    pub fn err(&self) -> String {
        String::from_utf8_lossy(&self.stderr).into()
    }

    #[track_caller]
    pub fn json<T: DeserializeOwned>(&self) -> T {
        serde_json::from_slice(&self.stdout).unwrap_or_else(|error| panic!("{error}:\n{}", self.out()))
    }

    /// The command line that standard error suggests for `subcommand`.
    #[track_caller]
    pub fn hint(&self, subcommand: &str) -> String {
        let stderr = self.err();
        let line = stderr.lines().find(|line| line.starts_with("  ") && line.contains(&format!(" {subcommand} --")));
        line.unwrap_or_else(|| panic!("no hint to {subcommand} in:\n{stderr}")).into()
    }
}
