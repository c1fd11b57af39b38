//! `quittance stand-in`, `quittance events`, `quittance work` and `quittance deliveries`

mod apply;
mod changes;
mod chat;
mod deliveries;
mod events;
mod file;
mod input;
mod messages;
mod next_steps;
mod pages;
mod proposal;
mod push;
mod status;
mod work;

pub use deliveries::{Args as DeliveriesArgs, deliveries};
pub use events::{Args as EventsArgs, events};
pub use next_steps::warn_if_unserved;
use quittance::{
    ErrorCode,
    rpc::methods::{self, NoParams},
    standins::{Id, settings::Settings},
};
pub use work::{Args as WorkArgs, work};

use crate::{
    args::Common,
    failure::{Failure, Result},
    hosting::Session,
};

#[derive(clap::Subcommand)]
pub enum Args {
    /// Make the settings those of a TOML file, and say what changed
    Apply(apply::Args),
    /// Print the settings, as a file that `apply` takes
    Show,
    /// Say how events are getting on, and what needs you
    Status,
    /// Assess what is pending now, and again what a failed batch holds
    Check,
    /// Say something to a stand-in, and print its reply
    Chat(chat::Args),
    /// Print a conversation, with the results and notices that have come to it
    Messages(messages::Args),
    /// Show the changes of settings that stand-ins have proposed, or decide one
    Proposal {
        #[command(subcommand)]
        decision: Option<proposal::Decision>,
    },
}

pub async fn stand_in(session: &mut Session, args: Args, common: &Common) -> Result<u8> {
    match args {
        Args::Apply(args) => apply::apply(session, args, common).await?,
        Args::Show => apply::show(session, common).await?,
        Args::Status => status::status(session, common).await?,
        Args::Check => status::check(session, common).await?,
        Args::Chat(args) => return chat::chat(session, args, common).await.map_err(if_not_found(ROLES, common)),
        Args::Messages(args) => messages::messages(session, args, common).await?,
        Args::Proposal { decision: None } => proposal::show(session, common).await?,
        Args::Proposal { decision: Some(decision) } => return proposal::decide(session, decision, common).await,
    }
    Ok(0)
}

/// The subcommands that list what an id may name.
const ROLES: &str = "stand-in status";
const EVENTS: &str = "events list";
const WORK: &str = "work list";

async fn settings(session: &mut Session) -> Result<Settings> {
    session.call::<methods::GetStandIns>(&NoParams {}).await
}

/// A command line that the user can paste.
fn suggest(common: &Common, words: &str) -> String {
    common.suggest_for(words, common.user)
}

fn if_not_found(list: &str, common: &Common) -> impl FnOnce(Failure) -> Failure {
    move |failure| match failure.code {
        Some(ErrorCode::NotFound) => with_next_step(failure, "See what there is", list, common),
        _ => failure,
    }
}

fn with_next_step(failure: Failure, advice: &str, words: &str, common: &Common) -> Failure {
    Failure { message: format!("{}. {advice}:\n  {}", failure.message, suggest(common, words)), ..failure }
}

/// Reads an id such as `work:7`, or its number alone.
fn id_of(kind: &'static str) -> impl Fn(&str) -> std::result::Result<Id, String> + Clone {
    move |text| {
        let number = text.strip_prefix(kind).and_then(|rest| rest.strip_prefix(':')).unwrap_or(text).parse::<u64>();
        number
            .map(|number| Id(format!("{kind}:{number}").into()))
            .map_err(|_| format!("expected an id such as {kind}:7"))
    }
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
