//! What a person can do to move a stand-in on.

use quittance::{
    CommandState, Liveness, TaskId,
    request::ListCommands,
    rpc::methods,
    standins::{Id, delivery::ListDeliveries},
};

use super::pages::Paging;
use crate::{
    args::Common,
    failure::Result,
    hosting::{ServeLock, Session},
    list, questions,
    show::way_out,
    terminal::{notice, plain},
};

/// The states in which something waits for its owner.
pub const NEEDY: [CommandState; 2] = [CommandState::RecoveryRequired, CommandState::AwaitingUser];

pub fn is_served(common: &Common) -> Result<bool> {
    Ok(ServeLock::is_taken(&common.data_folder()?))
}

/// A subcommand that hosts the folder for a moment routes nothing, and launches only what it asked for itself.
pub fn warn_if_unserved(meanwhile: &str, common: &Common) -> Result<()> {
    if !is_served(common)? {
        let serve = common.suggest_for("serve", None);
        notice(&format!("no server is up, and {meanwhile} until one is. Start one with:\n  {serve}"));
    }
    Ok(())
}

/// A paragraph for each unknown outcome and open question that holds a task.
pub async fn for_task(session: &mut Session, task: &TaskId, common: &Common) -> Result<String> {
    let state = Some(CommandState::RecoveryRequired);
    let request = ListCommands { task_id: Some(task.clone()), state, ..ListCommands::default() };
    let mut advice = String::new();
    for command in list::fetch(session, request, usize::MAX).await?.items {
        // The usual advice is to do the work again under a new id, and here the ids are not the owner's to choose.
        let is_alive = command.evidence.as_ref().is_some_and(|seen| seen.liveness == Liveness::Alive);
        let way_out = match command.restored || is_alive {
            true => way_out(&command, common),
            false => {
                format!("Check what it did, then give it up:\n  {}", common.suggest("resolve", &command.command()))
            }
        };
        advice += &format!("\nThe outcome in task {} is unknown. {way_out}\n", plain(task.as_str()));
    }
    for question in questions::fetch(session, Some(task.clone())).await?.chunks(1) {
        advice += &format!("\n{}", questions::describe(question, common));
    }
    Ok(advice)
}

/// The same for what one piece of work, or any, has asked to send. Each delivery has a task of its own.
pub async fn for_deliveries(session: &mut Session, work: Option<&Id>, common: &Common) -> Result<String> {
    let mut advice = String::new();
    for state in NEEDY.map(CommandState::name) {
        let request =
            |cursor, limit| ListDeliveries { work_id: work.cloned(), state: Some(state.into()), cursor, limit };
        for delivery in Paging::latest().fetch::<methods::ListDeliveries, _>(session, request).await?.items {
            advice += &for_task(session, &delivery.task_id, common).await?;
        }
    }
    Ok(advice)
}
