//! `quittance workflow`

mod change;
mod list;
mod next_steps;
mod show;

use quittance::{
    ErrorCode, Json,
    rpc::methods,
    workflows::protocol::{GetWorkflow, WorkflowReceipt},
};

use crate::{
    args::Common,
    failure::{Failure, Result},
    hosting::Session,
    terminal::shell_word,
};

#[derive(clap::Subcommand)]
pub enum Args {
    /// List workflows, newest first
    List(list::Args),
    /// Show a workflow, its steps, and what it needs from you
    Show(Target),
    /// Start a workflow, once for an id
    Start(change::StartArgs),
    /// Give a workflow a signal, which is kept until it is waited for
    Signal(change::SignalArgs),
    /// Stop a workflow's steps, and undo those that settled
    Cancel(Target),
    /// Run a stalled workflow's body again
    Resume(Target),
}

#[derive(clap::Args)]
pub struct Target {
    /// The workflow's id
    id: String,
}

pub async fn workflow(session: &mut Session, args: Args, common: &Common) -> Result<()> {
    match args {
        Args::List(args) => list::list(session, args, common).await,
        Args::Show(Target { id }) => show::show(session, &id, common).await,
        Args::Start(args) => change::start(session, args, common).await,
        Args::Signal(args) => change::signal(session, args, common).await,
        Args::Cancel(Target { id }) => change::cancel(session, &id, common).await,
        Args::Resume(Target { id }) => change::resume(session, &id, common).await,
    }
}

async fn find(session: &mut Session, id: &str) -> Result<WorkflowReceipt> {
    let request = GetWorkflow { workflow_id: id.into(), wait_ms: None };
    session.call::<methods::GetWorkflow>(&request).await.map_err(|failure| match failure.code {
        Some(ErrorCode::NotFound) => {
            Failure { message: format!("{}; `quittance workflow list` shows each id", failure.message), ..failure }
        }
        _ => failure,
    })
}

/// A command line that the user can paste. `words` come last, so that one which begins with a dash is no option.
fn suggest(common: &Common, verb: &str, words: &[&str]) -> String {
    let dashes = if words.iter().any(|word| word.starts_with('-')) { " --" } else { "" };
    let words: Vec<_> = words.iter().map(|word| shell_word(word)).collect();
    format!("{}{dashes} {}", common.suggest_for(&format!("workflow {verb}"), common.user), words.join(" "))
}

fn parse_json(what: &str, text: &str) -> Result<Json> {
    let unreadable = |error| format!("the {what} is not JSON: {error}; a string needs its quotes, as in '\"text\"'");
    text.parse().map_err(|error| Failure::new(unreadable(error)))
}
