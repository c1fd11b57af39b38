//! `quittance stand-in proposal`

use quittance::{
    ErrorCode,
    read::Page,
    request::ListCommands,
    rpc::methods,
    standins::{
        Id,
        continuation::{GetProposal, Proposal, ResolveProposal},
        work::{GetConversation, Started},
    },
};

use super::{
    chat, id_of,
    next_steps::{is_served, warn_if_unserved},
    settings, suggest, with_next_step,
};
use crate::{
    args::Common,
    failure::{Failure, Result},
    hosting::Session,
    list,
    terminal::{notice, plain, print, print_json},
};

#[derive(clap::Subcommand)]
pub enum Decision {
    /// Save it, and print the reply if the stand-in goes on with your request
    Accept {
        /// The proposal
        #[arg(value_parser = id_of("continuation"))]
        id: Id,
        /// Return once it is saved
        #[arg(long)]
        no_wait: bool,
    },
    /// Leave the settings as they are
    Decline {
        /// The proposal
        #[arg(value_parser = id_of("continuation"))]
        id: Id,
    },
}

pub async fn show(session: &mut Session, common: &Common) -> Result<()> {
    let items = all_open(session).await?;
    if common.json {
        return print_json(&Page { items, next_cursor: None });
    }
    if items.is_empty() {
        notice("there are no open proposals");
    }
    print(&items.iter().map(|open| describe(open, common)).collect::<Vec<_>>().join("\n"))
}

pub async fn decide(session: &mut Session, decision: Decision, common: &Common) -> Result<u8> {
    let (proposal_id, accept, no_wait) = match decision {
        Decision::Accept { id, no_wait } => (id, true, no_wait),
        Decision::Decline { id } => (id, false, true),
    };
    let open = all_open(session).await?.into_iter().find(|open| open.proposal_id == proposal_id);
    let waking = open.filter(|open| accept && open.will_continue_current_request);
    let turn_before = latest_turn(session, waking.as_ref()).await?;
    let see_open = |failure| with_next_step(failure, "See which are open", "stand-in proposal", common);
    let proposal = match session
        .call::<methods::ResolveProposal>(&ResolveProposal { proposal_id: proposal_id.clone(), accept })
        .await
    {
        Err(failure) if matches!(failure.code, Some(ErrorCode::NotFound | ErrorCode::QuestionClosed)) => {
            return Err(see_open(Failure { message: format!("{proposal_id} is not an open proposal"), ..failure }));
        }
        outcome => outcome?,
    };
    if accept && !proposal.saved {
        let cause = proposal.error.map_or(format!("it is {}", proposal.state), |error| error.message);
        return Err(see_open(Failure::new(format!("{proposal_id} was not saved: {cause}"))));
    }
    if common.json {
        print_json(&proposal)?;
    } else {
        print(if accept { "Saved.\n" } else { "Declined.\n" })?;
    }
    match latest_turn(session, waking.as_ref()).await?.filter(|turn| Some(turn) != turn_before.as_ref()) {
        Some(turn) if !no_wait && !common.json && is_served(common)? => {
            chat::follow(session, turn, false, common).await
        }
        Some(_) => warn_if_unserved("the stand-in does not go on with your request", common).map(|()| 0),
        None => Ok(0),
    }
}

pub async fn all_open(session: &mut Session) -> Result<Vec<Proposal>> {
    let mut open = Vec::new();
    for stand_in in settings(session).await?.stand_ins() {
        let request = GetProposal { role_id: Some(stand_in.id.clone()) };
        open.extend(session.call::<methods::GetProposal>(&request).await?.proposal);
    }
    Ok(open)
}

/// All that would change, with the command lines that decide it.
pub fn describe(proposal: &Proposal, common: &Common) -> String {
    let changes: String = proposal.changes.lines().map(|line| plain(line) + "\n").collect();
    let [accept, decline] = ["accept", "decline"]
        .map(|word| suggest(common, &format!("stand-in proposal {word} {}", proposal.proposal_id)));
    format!("{} proposes a change of settings. {changes}  {accept}\n  {decline}\n", plain(&proposal.role_id))
}

/// That of the conversation which made the proposal.
async fn latest_turn(session: &mut Session, proposal: Option<&Proposal>) -> Result<Option<Started>> {
    let Some(proposal) = proposal else { return Ok(None) };
    let request = GetConversation { role_id: Some(proposal.role_id.clone()) };
    let conversation = session.call::<methods::GetConversation>(&request).await?;
    let Some((work_id, task_id)) = conversation.and_then(|work| Some((work.work_id, work.task_id?))) else {
        return Ok(None);
    };
    let request = ListCommands { task_id: Some(task_id.clone()), ..ListCommands::default() };
    let latest = list::fetch(session, request, 1).await?.items.pop().map(|receipt| receipt.command_id);
    Ok(latest.map(|command_id| Started { work_id, task_id, command_id }))
}
