//! Turns `run`'s arguments and surroundings into a command.

use std::{io::Read, num::NonZeroU64, time::Duration};

use quittance::{Json, NewCommand, ProcessInput, ProcessRunner, Secrets, limits::INPUT_BYTES, request::CommandRef};

use crate::{
    args::trace_of_caller,
    failure::{Failure, Result},
    labels,
    terminal::notice,
};

#[derive(clap::Args)]
pub struct Args {
    /// Names this run. Within its task, the program runs at most once for it
    #[arg(long)]
    id: String,
    /// Runs of one task go one at a time, in order [default: ID]
    #[arg(long)]
    task: Option<String>,
    /// A name for people
    #[arg(long)]
    title: Option<String>,
    /// A tag that `list --label` finds it by; repeat it for more
    #[arg(long = "label", value_name = "NAME=VALUE", value_parser = labels::parse)]
    labels: Vec<labels::Label>,
    /// Stop the program after this long, such as 90s or 2h
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    timeout: Option<Duration>,
    /// Read standard input to its end (up to 1 MiB of text), and give it to the program
    #[arg(long)]
    stdin: bool,
    /// The program and its arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    argv: Vec<String>,
}

impl Args {
    pub(super) fn into_command(self) -> Result<(CommandRef, NewCommand)> {
        let cwd = std::env::current_dir().map_err(Failure::while_trying("read the current directory"))?;
        let cwd = cwd.into_os_string().into_string();
        let cwd = cwd.map_err(|_| Failure::new("the current directory's name is not UTF-8; run from another"))?;
        let prompt = self.stdin.then(read_stdin).transpose()?;
        let input = ProcessInput { cwd: Some(cwd), prompt, ..ProcessInput::new(self.argv) };
        let input = Json::encode(&input).map_err(Failure::while_trying("encode the command"))?;

        let command = CommandRef::new(self.task.unwrap_or_else(|| self.id.clone()), self.id);
        let milliseconds = |timeout: Duration| u64::try_from(timeout.as_millis()).unwrap_or(u64::MAX);
        let no_time = || Failure::new("--timeout must be at least 1ms");
        let new = NewCommand {
            title: self.title,
            labels: labels::gather(self.labels)?,
            secrets: environment(),
            traceparent: trace_of_caller(),
            timeout_ms: self
                .timeout
                .map(|timeout| NonZeroU64::new(milliseconds(timeout)).ok_or_else(no_time))
                .transpose()?,
            ..NewCommand::new(command.task_id.clone(), command.command_id.clone(), ProcessRunner::RUNTIME, input)
        };
        Ok((command, new))
    }
}

fn read_stdin() -> Result<String> {
    let mut bytes = Vec::new();
    std::io::stdin()
        .take(INPUT_BYTES as u64 + 1)
        .read_to_end(&mut bytes)
        .map_err(Failure::while_trying("read standard input"))?;
    if bytes.len() > INPUT_BYTES {
        return Err(Failure::new(format!(
            "standard input is past the limit of {INPUT_BYTES} bytes; pass a file's name"
        )));
    }
    String::from_utf8(bytes).map_err(|_| Failure::new("standard input is not UTF-8 text; pass a file's name"))
}

fn environment() -> Secrets {
    let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
        let variable = name.to_str().zip(value.to_str()).map(|(name, value)| (name.to_owned(), value.to_owned()));
        if variable.is_none() {
            notice(&format!("the variable {name:?} is not UTF-8, so the program does not get it"));
        }
        variable
    };
    // The host may be another caller's process, with another umask.
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let umask = status.lines().find_map(|line| line.strip_prefix("Umask:"));
    let umask = umask.map(|umask| (ProcessInput::UMASK.into(), umask.trim().into()));
    Secrets(std::env::vars_os().filter_map(text).chain(umask).collect())
}
