//! The subcommands for stand-ins: `stand-in`, `events`, `work`, `deliveries`, `memory`, `notifications` and `project`.

mod apply;
mod changes;
mod chat;
mod deliveries;
mod events;
mod file;
mod input;
mod memory;
mod messages;
mod moving;
mod next_steps;
mod notifications;
mod pages;
mod projects;
mod proposal;
mod push;
mod status;
mod work;

pub use deliveries::{Args as DeliveriesArgs, deliveries};
pub use events::{Args as EventsArgs, events};
pub use memory::{Args as MemoryArgs, memory};
pub use next_steps::warn_if_unserved;
pub use notifications::{Args as NotificationsArgs, notifications};
pub use projects::{Args as ProjectArgs, project};
use quittance::{
    ErrorCode,
    machines::SmolStr,
    request::PolicyRef,
    rpc::methods::{self, NoParams},
    standins::{Id, onboarding::CompleteOnboarding, settings::Settings, transfer::PauseExported},
};
pub use work::{Args as WorkArgs, work};

use crate::{
    args::{Common, Target},
    failure::{Failure, Result},
    hosting::Session,
    terminal::{local, print, print_json, prose},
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
    /// Enable the primary, and record that you have finished setting up. It happens once
    Onboard {
        /// A feature that you have chosen, for the host to read back
        #[arg(long = "choice", value_name = "NAME")]
        choices: Vec<SmolStr>,
    },
    /// Print the rules that one of a stand-in's commands ran under
    Policy(Target),
    /// Print a stand-in's instructions, model, tags and memories, for `import` to take in elsewhere
    Export {
        /// Which stand-in
        role: SmolStr,
    },
    /// Take in an exported stand-in, as a new role that is not enabled
    Import(moving::Import),
    /// Pause a stand-in that has been imported elsewhere, unless it has changed since
    PauseExported {
        /// Which stand-in
        role: SmolStr,
        /// What the import printed
        receipt: SmolStr,
    },
    /// Export a stand-in, import it in another data folder, and then pause it here
    Move(moving::Move),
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
        Args::Onboard { choices } => onboard(session, choices, common).await?,
        Args::Policy(target) => policy(session, target, common).await?,
        Args::Export { role } => {
            print_json(&moving::export(session, role).await.map_err(if_not_found(ROLES, common))?)?
        }
        Args::Import(args) => moving::import(session, args, common).await?,
        Args::PauseExported { role, receipt } => {
            moving::pause(session, PauseExported { role_id: role, receipt }, common).await?
        }
        Args::Move(args) => moving::move_role(session, args, common).await?,
    }
    Ok(0)
}

async fn onboard(session: &mut Session, choices: Vec<SmolStr>, common: &Common) -> Result<()> {
    let done = session.call::<methods::CompleteOnboarding>(&CompleteOnboarding { settings: None, choices }).await?;
    let since = done.completed_at.map(local).unwrap_or_default();
    if common.json { print_json(&done) } else { print(&format!("You have been set up since {since}.\n")) }
}

async fn policy(session: &mut Session, target: Target, common: &Common) -> Result<()> {
    let none = || Failure::new("that command has no policy; a stand-in's gets one when it is launched");
    let revision = crate::show::find(session, target.command()).await?.policy.ok_or_else(none)?.into();
    let policy = session.call::<methods::GetPolicy>(&PolicyRef { revision }).await?;
    if common.json { print_json(&policy) } else { print(&(prose(&policy.text) + "\n")) }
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
