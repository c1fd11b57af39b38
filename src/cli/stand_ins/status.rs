//! `quittance stand-in status` and `check`

use quittance::{
    CommandState,
    request::CommandRef,
    rpc::methods::{self, NoParams},
    standins::{
        connections::{ListSources, SourceStatus},
        coordination::protocol::{Batch, Hindrance, Status},
        settings::{RouterChoice, Settings, StandIn},
        work::{GetConversation, ListWork},
    },
};

use super::{
    counted,
    next_steps::{self, warn_if_unserved},
    pages::Paging,
    proposal, settings, suggest,
};
use crate::{
    args::Common,
    failure::Result,
    hosting::Session,
    terminal::{name_of, plain, print, print_json, table},
};

pub async fn status(session: &mut Session, common: &Common) -> Result<()> {
    let status = session.call::<methods::ProcessingStatus>(&NoParams {}).await?;
    if common.json {
        print_json(&status)?;
    } else {
        let settings = settings(session).await?;
        let heading = ["STAND-IN", "STATE", "RUNTIME", "CONNECTIONS"].map(String::from);
        let stand_ins = table([heading].into_iter().chain(settings.stand_ins().map(row)));
        let (events, needs) = (events(&status, &settings, common), needs(session, &status, &settings, common).await?);
        let sources = troubled_sources(session, common).await?;
        print(&format!(
            "{stand_ins}\n{events}{sources}{}{}{needs}",
            batches(&status.batches),
            hindrance(&status, common)
        ))?;
    }
    warn_if_stuck(&status, common)
}

pub async fn check(session: &mut Session, common: &Common) -> Result<()> {
    let status = session.call::<methods::CheckProcessing>(&NoParams {}).await?;
    if common.json {
        print_json(&status)?;
    } else {
        let follow = suggest(common, "stand-in status");
        print(&format!("The check is stored. Follow it with:\n  {follow}\n{}", hindrance(&status, common)))?;
    }
    warn_if_stuck(&status, common)
}

fn warn_if_stuck(status: &Status, common: &Common) -> Result<()> {
    match status.running || status.pending_count > status.manual_count {
        true => warn_if_unserved("no event is routed", common),
        false => Ok(()),
    }
}

fn row(stand_in: &StandIn) -> [String; 4] {
    let state = match (stand_in.enabled, stand_in.unconfined) {
        (false, _) => "disabled",
        (true, false) => "enabled",
        (true, true) => "enabled, unconfined",
    };
    let sources: Vec<_> = stand_in.connections.iter().map(|connection| connection.source().to_string()).collect();
    [stand_in.id.to_string(), state.into(), stand_in.execution.runtime.to_string(), sources.join(", ")]
}

fn events(status: &Status, settings: &Settings, common: &Common) -> String {
    let mut text = format!("{} pending.\n", counted(status.pending_count, "event"));
    if status.pending_count > status.manual_count {
        text += &match (settings.router, status.next_check_at) {
            (RouterChoice::Outside, _) => "Routing is left to an outside Router.\n".into(),
            (_, Some(at)) => {
                format!("The Router looks again at {at}. To have it now:\n  {}\n", suggest(common, "stand-in check"))
            }
            (_, None) => String::new(),
        };
    }
    if status.manual_count > 0 {
        let list = suggest(common, "events list --state=pending");
        text += &format!("{} for you to handle or ignore:\n  {list}\n", counted(status.manual_count, "event"));
    }
    text
}

async fn troubled_sources(session: &mut Session, common: &Common) -> Result<String> {
    let page =
        Paging::all().fetch::<methods::ListSources, _>(session, |cursor, limit| ListSources { cursor, limit }).await?;
    let line = |it: &SourceStatus| {
        Some(plain(&format!("{} is {}: {}", it.source, name_of(&it.state), it.error.as_ref()?)) + "\n")
    };
    let lines: String = page.items.iter().filter_map(line).collect();
    Ok(if lines.is_empty() { lines } else { format!("\n{lines}  {}\n", suggest(common, "connect retry")) })
}

fn batches(batches: &[Batch]) -> String {
    if batches.is_empty() {
        return String::new();
    }
    let row = |batch: &Batch| {
        [batch.batch_id.to_string(), batch.role_id.to_string(), batch.state.to_string(), batch.event_count.to_string()]
    };
    let heading = ["BATCH", "STAND-IN", "STATE", "EVENTS"].map(String::from);
    format!("\n{}", table([heading].into_iter().chain(batches.iter().map(row))))
}

fn hindrance(status: &Status, common: &Common) -> String {
    let Some(error) = &status.error else { return String::new() };
    let mut text = format!("\nHeld up: {}.\n", plain(&error.message));
    if error.code != Hindrance::CoordinationRecoveryRequired {
        if let Some((task, id)) = error.task_id.clone().zip(error.command_id.clone()) {
            text += &format!("  {}\n", common.suggest("show", &CommandRef::new(task, id)));
        }
        text += &format!("  {}\n", suggest(common, "stand-in check"));
    }
    text
}

/// The questions, unknown outcomes and proposals of batches, conversations, work and deliveries.
async fn needs(session: &mut Session, status: &Status, settings: &Settings, common: &Common) -> Result<String> {
    let needy = next_steps::NEEDY.map(CommandState::name);
    let batches = status.batches.iter().filter(|batch| needy.contains(&batch.state.as_str()));
    let mut tasks: Vec<_> = batches.map(|batch| batch.task_id.clone()).collect();
    for stand_in in settings.stand_ins() {
        let request = GetConversation { role_id: Some(stand_in.id.clone()) };
        let conversation = session.call::<methods::GetConversation>(&request).await?;
        tasks.extend(conversation.filter(|work| needy.contains(&work.state.as_str())).and_then(|work| work.task_id));
    }
    for state in needy {
        let request = |cursor, limit| ListWork { state: Some(state.into()), role_id: None, cursor, limit };
        let page = Paging::latest().fetch::<methods::ListWork, _>(session, request).await?;
        tasks.extend(page.items.into_iter().filter_map(|work| work.task_id));
    }
    let mut text = String::new();
    for task in &tasks {
        text += &next_steps::for_task(session, task, common).await?;
    }
    text += &next_steps::for_deliveries(session, None, common).await?;
    let proposals = proposal::all_open(session).await?;
    Ok(proposals.iter().fold(text, |text, open| format!("{text}\n{}", proposal::describe(open, common))))
}
