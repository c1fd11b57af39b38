//! `quittance schedule`

mod add;
mod change;
pub mod clock;
mod crontab;
mod import;
mod list;
mod policy;
mod show;
mod start;

use quittance::{
    ErrorCode,
    arrangement::protocol::HoldReason,
    arrangement::protocol::{Automation, AutomationRef},
    rpc::methods,
};

use crate::{
    args::Common,
    failure::Result,
    hosting::{ServeLock, Session},
    terminal::notice,
};

#[derive(clap::Subcommand)]
pub enum Args {
    /// Put a program on a schedule, with the current directory, PATH and time zone, or give a stand-in something to do
    Add(Box<add::Args>),
    /// List the schedules, newest first
    List(list::Args),
    /// Show a schedule, its next times and its past runs
    Show(show::Args),
    /// Start nothing new until it is resumed
    Pause(Name),
    /// Go on from its next time
    Resume(Name),
    /// Run it now, and wait for the end
    Run(start::RunArgs),
    /// Run it for each past time in a range that has not run
    Backfill(start::BackfillArgs),
    /// Remove it. A run that has begun goes on
    Remove(Name),
    /// Add a schedule for each line of a crontab
    Import(import::Args),
}

#[derive(clap::Args)]
pub struct Name {
    /// The schedule's name
    name: String,
}

pub async fn schedule(session: &mut Session, args: Args, common: &Common) -> Result<u8> {
    match args {
        Args::Add(args) => add::add(session, *args, common).await?,
        Args::List(args) => list::list(session, args, common).await?,
        Args::Show(args) => show::show(session, args, common).await?,
        Args::Pause(Name { name }) => change::toggle(session, name, false, common).await?,
        Args::Resume(Name { name }) => change::toggle(session, name, true, common).await?,
        Args::Remove(Name { name }) => change::remove(session, name, common).await?,
        Args::Backfill(args) => start::backfill(session, args, common).await?,
        Args::Run(args) => return start::run(session, args, common).await,
        Args::Import(args) => return import::import(session, args, common).await,
    }
    Ok(0)
}

async fn get(session: &mut Session, name: &str) -> Result<Automation> {
    Ok(session.call::<methods::GetAutomation>(&AutomationRef { automation_id: name.into() }).await?.automation)
}

/// Updates the schedule of that name, or creates it.
async fn put(session: &mut Session, automation: Automation) -> Result<Automation> {
    let request = automation.into();
    // An update cancels the runs that have not begun, so it is made only if it changes something.
    match session.call::<methods::CreateAutomation>(&request).await.map(|stored| stored.automation) {
        Ok(stored) if stored.held.as_ref().is_none_or(|held| held.reason != HoldReason::Revoked) => Ok(stored),
        Err(failure) if failure.code != Some(ErrorCode::Conflict) => Err(failure),
        _ => Ok(session.call::<methods::UpdateAutomation>(&request).await?.automation),
    }
}

fn is_served(common: &Common) -> Result<bool> {
    Ok(ServeLock::is_taken(&common.data_folder()?))
}

/// A subcommand that hosts the folder for a moment fires no schedule.
fn warn_if_unserved(common: &Common) -> Result<()> {
    if !is_served(common)? {
        let serve = common.suggest_for("serve", None);
        notice(&format!("no server is up, and schedules run only while one is. Start one with:\n  {serve}"));
    }
    Ok(())
}
