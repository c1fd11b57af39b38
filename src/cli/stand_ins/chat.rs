//! `quittance stand-in chat`, and following any turn.

use quittance::{
    CommandState, Receipt,
    request::CommandRef,
    rpc::methods,
    standins::{
        Id,
        continuation::{GetProposal, Proposal},
        work::{Converse, ListWork, Started, WorkKind, WorkRef},
    },
};
use serde::Serialize;

use super::{
    next_steps::{self, warn_if_unserved},
    pages::Paging,
    proposal,
};
use crate::{
    args::Common,
    failure::Result,
    hosting::Session,
    send::{self, ASKED, INTERRUPTED, fresh_id},
    terminal::{notice, print_json},
};

#[derive(clap::Args)]
pub struct Args {
    /// Which stand-in [default: primary]
    #[arg(long, value_name = "ID")]
    role: Option<String>,
    /// Makes this command line safe to repeat
    #[arg(long, value_name = "ID")]
    request_id: Option<String>,
    /// Return once it is stored
    #[arg(long)]
    no_wait: bool,
    /// What to say
    message: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Turn<'a> {
    #[serde(flatten)]
    receipt: &'a Receipt,
    work_id: &'a Id,
    #[serde(skip_serializing_if = "Option::is_none")]
    proposal: Option<&'a Proposal>,
}

pub async fn chat(session: &mut Session, args: Args, common: &Common) -> Result<u8> {
    // The call is made again if its host is lost.
    let request_id = Some(args.request_id.unwrap_or_else(|| fresh_id("message")));
    let request = Converse { message: args.message, role_id: args.role.map(Into::into), request_id };
    let started = session.call::<methods::Converse>(&request).await?;
    follow(session, started, args.no_wait, common).await
}

/// Prints what the agent says in a turn, and then whatever waits for its owner. Ctrl-C cancels the turn.
pub async fn follow(session: &mut Session, started: Started, no_wait: bool, common: &Common) -> Result<u8> {
    let Started { work_id, task_id, command_id } = started;
    let command = CommandRef::new(task_id.clone(), command_id);
    let Some(receipt) = send::join(session, &command, no_wait, common).await? else { return Ok(INTERRUPTED) };
    let work = session.call::<methods::GetWork>(&WorkRef { work_id }).await?;
    let is_conversation = work.kind == WorkKind::Conversation;
    let proposal = match is_conversation {
        true => session.call::<methods::GetProposal>(&GetProposal { role_id: Some(work.role_id) }).await?.proposal,
        false => None,
    };
    if common.json {
        print_json(&Turn { receipt: &receipt, work_id: &work.work_id, proposal: proposal.as_ref() })?;
    }
    let mut code = match receipt.state {
        CommandState::Queued if !no_wait => {
            let advice = next_steps::for_task(session, &task_id, common).await?;
            notice(&format!("it is stored, and waits for you to see to this first.\n{advice}"));
            ASKED
        }
        CommandState::RecoveryRequired => {
            notice(next_steps::for_task(session, &task_id, common).await?.trim_start());
            1
        }
        _ => send::conclude(session, &receipt, common).await?,
    };
    if receipt.state == CommandState::Failed {
        notice(&format!("its output is in:\n  {}", common.suggest("show", &command)));
    }
    let proposed = proposal.map(|open| proposal::describe(&open, common)).unwrap_or_default();
    let asked = proposed + &next_steps::for_deliveries(session, Some(&work.work_id), common).await?;
    if !asked.is_empty() {
        notice(asked.trim_start());
        code = if code == 0 && !no_wait { ASKED } else { code };
    }
    if receipt.state.is_pending() || is_conversation && has_work_under_way(session).await? {
        warn_if_unserved("unfinished work does not go on", common)?;
    }
    Ok(code)
}

async fn has_work_under_way(session: &mut Session) -> Result<bool> {
    let request = |cursor, limit| ListWork { cursor, limit, ..ListWork::default() };
    let latest = Paging::latest().fetch::<methods::ListWork, _>(session, request).await?;
    Ok(latest.items.iter().any(super::work::is_under_way))
}
