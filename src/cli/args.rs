//! The command line.

use std::path::PathBuf;

use clap::{CommandFactory, Parser};
use quittance::{OwnerId, request::CommandRef};

use crate::{
    connect,
    failure::{Failure, Result},
    list, open, questions, resolve, run, schedule, send, serve, stand_ins,
    terminal::shell_word,
    token, upkeep, watch, workflow,
};

/// Runs work at most once, and knows what happened after a crash.
#[derive(Parser)]
#[command(name = "quittance", version)]
pub struct Args {
    #[command(flatten)]
    pub common: Common,
    #[command(subcommand)]
    pub subcommand: Subcommand,
}

#[derive(Default, clap::Args)]
pub struct Common {
    /// The data folder [default: quittance, in the platform's data folder]
    #[arg(long, global = true, value_name = "DIR", env = "QUITTANCE_DATA_DIR")]
    data_dir: Option<PathBuf>,
    /// Print JSON
    #[arg(long, global = true)]
    pub json: bool,
    /// Act on this user's records [default: 0]
    #[arg(long, global = true, value_name = "N", value_parser = |text: &str| text.parse().map(OwnerId))]
    pub user: Option<OwnerId>,
}

#[derive(clap::Subcommand)]
pub enum Subcommand {
    /// Run a program at most once for an id, or show what came of it
    Run(run::Args),
    /// Serve JSON-RPC, and launch queued work
    Serve(serve::Args),
    /// Open the inspector in a browser, signed in
    Open(open::Args),
    /// Show what needs a person, and the next step for each
    Status,
    /// List commands, newest first
    List(list::Args),
    /// Show a command and its history
    Show(Target),
    /// Show the chain of what blocks a command, and what would move it
    Why(Target),
    /// Stop a command, and wait for its runner to confirm
    Cancel(Target),
    /// Abandon a command whose outcome is unknown, or release it after a restore
    Resolve(resolve::Args),
    /// Launch nothing more of a task or a runner; what is running goes on
    Pause(crate::pause::Args),
    /// End the pause of a task or a runner
    Resume(crate::pause::Args),
    /// List the runners and tasks that are paused
    Paused,
    /// Launch a command that waits only for a free slot
    ForceStart(Target),
    /// Print each transition as it happens
    Watch(watch::Args),
    /// Send a prompt to an agent, and print its answer as it comes
    Send(send::Args),
    /// List the questions that wait for a person
    Questions(questions::ListArgs),
    /// Answer a question, and follow the work from there
    Answer(questions::AnswerArgs),
    /// Give an agent its running command's tools, as an MCP server on stdio
    Mcp,
    /// Run programs on a schedule, never twice for one time
    #[command(subcommand)]
    Schedule(schedule::Args),
    /// List, show, start, signal, cancel and resume workflows
    #[command(subcommand)]
    Workflow(workflow::Args),
    /// Set up the agents that handle your events, and talk to them
    #[command(subcommand)]
    StandIn(stand_ins::Args),
    /// Push, list, handle and ignore stand-ins' events
    #[command(subcommand)]
    Events(stand_ins::EventsArgs),
    /// List, run, cancel and regroup stand-ins' work
    #[command(subcommand)]
    Work(stand_ins::WorkArgs),
    /// List and show what stand-ins have asked to send
    #[command(subcommand)]
    Deliveries(stand_ins::DeliveriesArgs),
    /// List, add, change and forget what stand-ins remember
    #[command(subcommand)]
    Memory(stand_ins::MemoryArgs),
    /// List the turns of work that have ended or wait for you, and mark them as read
    #[command(subcommand)]
    Notifications(stand_ins::NotificationsArgs),
    /// Give stand-ins your assignments in projects, talk to groups' leaders, and publish comments
    #[command(subcommand)]
    Project(stand_ins::ProjectArgs),
    /// Add accounts, connect their sources to stand-ins, and see how each source stands
    Connect(connect::Args),
    /// Make, list and revoke tokens for users and workers
    #[command(subcommand)]
    Token(token::Args),
    /// Write a consistent, encrypted copy of the store, also while it is served
    Backup(upkeep::BackupArgs),
    /// Fill a data folder that has no store from a backup
    Restore(upkeep::RestoreArgs),
    /// Read the whole store, or a backup, and say whether it is damaged
    Verify(upkeep::VerifyArgs),
    /// Drop old results and history; their ids stay spent
    Prune(upkeep::PruneArgs),
    /// Check the data folder, its configuration and what this host can run
    Doctor,
    /// Print the completions for a shell
    Completions {
        /// Which shell
        shell: clap_complete::Shell,
    },
}

/// Names one command, in the way that `run` does or by its id alone.
#[derive(clap::Args)]
pub struct Target {
    /// The command's id
    #[arg(value_name = "ID", required_unless_present = "id", conflicts_with = "id")]
    bare_id: Option<String>,
    /// The command's id, as `run` takes it
    #[arg(long)]
    id: Option<String>,
    /// Its task [default: ID]
    #[arg(long)]
    pub task: Option<String>,
}

impl Target {
    pub fn command(&self) -> CommandRef {
        let id = self.bare_id.as_deref().or(self.id.as_deref()).unwrap_or_default();
        CommandRef::new(self.task.as_deref().unwrap_or(id), id)
    }
}

/// The options that name a command.
pub fn naming(command: &CommandRef) -> String {
    let (id, task) = (command.command_id.as_str(), command.task_id.as_str());
    let task = if task == id { String::new() } else { format!(" --task={}", shell_word(task)) };
    format!("--id={}{task}", shell_word(id))
}

impl Common {
    /// For suggestions that are read somewhere else.
    pub fn for_folder(data_folder: &std::path::Path) -> Self {
        Self { data_dir: Some(data_folder.into()), ..Self::default() }
    }

    pub fn data_folder(&self) -> Result<PathBuf> {
        let folder = self.data_dir.clone().or_else(|| Some(dirs::data_dir()?.join("quittance")));
        let folder = folder.ok_or_else(|| Failure::new("there is no home folder to keep data in; pass --data-dir"))?;
        std::path::absolute(folder).map_err(Failure::while_trying("find the data folder"))
    }

    /// A command line that the user can paste to do `subcommand` to `command`.
    pub fn suggest(&self, subcommand: &str, command: &CommandRef) -> String {
        self.suggest_for(&format!("{subcommand} {}", naming(command)), self.user)
    }

    /// A command line of `words`, for this data folder and `user`.
    pub fn suggest_for(&self, words: &str, user: Option<OwnerId>) -> String {
        // As it was started, since under `cargo run` it is not on PATH.
        let program = std::env::args_os().next().and_then(|name| name.into_string().ok());
        let program = shell_word(program.as_deref().unwrap_or("quittance"));
        let mut line = format!("{program} {words}");
        if let Some(user) = user {
            line += &format!(" --user={user}");
        }
        if let Some(folder) = &self.data_dir {
            line += &format!(" --data-dir={}", shell_word(&folder.to_string_lossy()));
        }
        line
    }
}

/// Whether a command line that does not parse was meant for `run`.
pub fn names_run() -> bool {
    Args::command().ignore_errors(true).try_get_matches().is_ok_and(|matches| matches.subcommand_name() == Some("run"))
}

pub fn print_completions(shell: clap_complete::Shell) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Args::command(), "quittance", &mut script);
    crate::terminal::print(&String::from_utf8_lossy(&script))
}

/// The trace that the caller's environment names.
pub fn trace_of_caller() -> Option<quittance::TraceParent> {
    std::env::var(quittance::TraceParent::VARIABLE).ok()?.parse().ok()
}
