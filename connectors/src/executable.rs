//! Starts another program with nothing of the host's that it was not given, and leaves none of it running.

use std::{
    collections::BTreeMap,
    env, io,
    os::unix::process::ExitStatusExt,
    path::PathBuf,
    process::{ExitStatus, Stdio},
};

use quittance_standins::provider::{Problem, ProviderError, ProviderResult, Secret};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};

/// A program finds its interpreter by the one, and its own login by the other.
const ALWAYS_PASSED: [&str; 2] = ["PATH", "HOME"];
/// Shorter values are settings such as `1` or `json`, and hiding those would garble every message.
const SHORTEST_SECRET: usize = 6;

/// An installed program, and how to start it. No shell is involved.
#[derive(Clone, Debug, Default)]
pub struct Executable {
    /// The program, and the arguments that always come first.
    pub command: Vec<String>,
    /// Variables to set. Of the host's own it gets only `PATH`, `HOME` and those in `pass_env`.
    pub env: BTreeMap<String, Secret>,
    /// Variables of the host's to pass on.
    pub pass_env: Vec<String>,
    /// Where it runs, if not where the host does.
    pub folder: Option<PathBuf>,
    /// Whether a long-running program's stderr goes to the host's. It may hold secrets, so by default it is dropped.
    pub show_stderr: bool,
    /// Whether it is never to be started.
    pub disabled: bool,
}

/// A program in a process group of its own, all of which is killed when this is dropped.
pub(crate) struct Running {
    child: Child,
    group: Option<Pid>,
}

impl Executable {
    /// A program and its first arguments.
    pub fn new(command: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { command: command.into_iter().map(Into::into).collect(), ..Self::default() }
    }

    /// Starts it for a conversation over stdin and stdout.
    pub(crate) fn converse(&self) -> ProviderResult<(Running, ChildStdin, ChildStdout)> {
        let stderr = if self.show_stderr { Stdio::inherit() } else { Stdio::null() };
        let mut running = self.start(&[], Stdio::piped(), stderr)?;
        let pipes = running.child.stdin.take().zip(running.child.stdout.take());
        let (stdin, stdout) = pipes.ok_or_else(|| self.cannot_start(&io::ErrorKind::BrokenPipe.into()))?;
        Ok((running, stdin, stdout))
    }

    /// Starts it with more arguments and no input.
    pub(crate) fn run(&self, arguments: &[String]) -> ProviderResult<(Running, ChildStdout, ChildStderr)> {
        let mut running = self.start(arguments, Stdio::null(), Stdio::piped())?;
        let pipes = running.child.stdout.take().zip(running.child.stderr.take());
        let (stdout, stderr) = pipes.ok_or_else(|| self.cannot_start(&io::ErrorKind::BrokenPipe.into()))?;
        Ok((running, stdout, stderr))
    }

    /// Takes what it was given through its environment out of something that it said.
    pub(crate) fn scrub(&self, message: String) -> String {
        let passed = self.pass_env.iter().filter_map(|name| env::var(name).ok());
        let values = self.env.values().map(|value| value.0.clone()).chain(passed);
        values.filter(|value| value.len() >= SHORTEST_SECRET).fold(message, |text, value| text.replace(&value, "•••"))
    }

    fn start(&self, arguments: &[String], stdin: Stdio, stderr: Stdio) -> ProviderResult<Running> {
        let (program, first) = match self.command.split_first() {
            Some(command) if !self.disabled => command,
            Some(_) => return Err(ProviderError::new(Problem::SetupRequired, "the configuration turns it off")),
            None => return Err(ProviderError::new(Problem::SetupRequired, "command is empty")),
        };
        let passed = ALWAYS_PASSED.into_iter().chain(self.pass_env.iter().map(String::as_str));
        let mut command = Command::new(program);
        command.args(first).args(arguments).env_clear();
        command.envs(passed.filter_map(|name| Some((name, env::var_os(name)?))));
        command.envs(self.env.iter().map(|(name, value)| (name, &value.0)));
        if let Some(folder) = &self.folder {
            command.current_dir(folder);
        }
        let child = command.stdin(stdin).stdout(Stdio::piped()).stderr(stderr).process_group(0).spawn();
        let child = child.map_err(|error| self.cannot_start(&error))?;
        let group = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
        Ok(Running { child, group })
    }

    fn cannot_start(&self, error: &io::Error) -> ProviderError {
        use io::ErrorKind::{InvalidInput, NotADirectory, NotFound, PermissionDenied};
        let message = format!("cannot start {:?}: {error}", self.command.first().map_or("", String::as_str));
        match error.kind() {
            NotFound | NotADirectory | PermissionDenied | InvalidInput => {
                ProviderError::new(Problem::SetupRequired, message)
            }
            _ => passing(message),
        }
    }
}

impl Running {
    /// Waits for the program, and kills what it left behind, which could hold its output open for ever.
    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        let status = self.child.wait().await;
        self.kill();
        status
    }

    fn kill(&mut self) {
        // Only once, since the id is free for others afterwards. The group may be empty already.
        self.group.take().map(|group| kill_process_group(group, Signal::KILL));
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.kill();
    }
}

/// A program's death or delay. The host backs off further by itself.
pub(crate) fn passing(message: String) -> ProviderError {
    ProviderError::passing(message, std::time::Duration::from_secs(1))
}

/// `exited with 3`, or `was killed by signal 9`.
pub(crate) fn ending(status: ExitStatus) -> String {
    match status.code() {
        Some(code) => format!("exited with {code}"),
        None => format!("was killed by signal {}", status.signal().unwrap_or_default()),
    }
}
