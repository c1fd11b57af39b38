//! How a user's events are getting on.

use quittance_engine::{CommandState, Result, machines::Machine, read};

use super::{
    protocol::{Batch, Context, ContextError, ContextSummary, Contexts, Hindrance, Status, StatusError},
    runs, snapshot,
};
use crate::{
    Id, arrangements,
    assessment::{self, Assessment},
    lanes,
    records::Records,
};

/// The status of the owner's personal context.
pub fn status(mut records: &read::Records<'_>) -> Result<Status> {
    let (settings, (_, desk)) = (records.settings()?, snapshot::context(&mut records)?);
    let (links, mut pending_count, mut manual_count) = (settings.links_by_enablement(), 0, 0);
    for (id, lane) in lanes::waiting(&mut records)? {
        let Some(link) = links.get(&id) else { continue };
        pending_count += lane.pending();
        manual_count += if link.connection.policy.automatic { 0 } else { lane.pending() };
    }

    let mut open = assessment::unfinished(&mut records)?;
    open.sort_by_key(|(_, batch)| {
        let hindrance = batch.hindrance().map(|(code, _)| code);
        (hindrance.is_none(), hindrance, batch.progress.state != CommandState::AwaitingUser)
    });
    let show = |(seq, batch): &(_, Assessment)| Batch {
        batch_id: Id::of::<Assessment>(*seq),
        role_id: batch.role.clone(),
        state: batch.state_name().into(),
        event_count: batch.event_count,
        task_id: batch.ids.task_id.clone(),
        command_id: batch.ids.command_id.clone(),
    };
    let batches: Vec<_> = open.iter().map(show).collect();
    let (task_id, command_id) = batches.first().map(|first| (first.task_id.clone(), first.command_id.clone())).unzip();
    let of_batch = open.first().and_then(|(_, batch)| batch.hindrance());
    let of_batch = of_batch.map(|(code, message)| StatusError { code, message, task_id: task_id.clone(), command_id });
    let of_desk =
        |message| StatusError { code: Hindrance::CoordinationFailed, message, task_id: None, command_id: None };
    Ok(Status {
        pending_count,
        manual_count,
        running: open.iter().any(|(_, batch)| batch.progress.state.is_pending()),
        awaiting_user: open.iter().any(|(_, batch)| batch.progress.state == CommandState::AwaitingUser),
        task_id,
        batch_id: batches.first().map(|first| first.batch_id.clone()),
        error: of_batch.or(desk.problem.map(of_desk)),
        last_check_at: desk.last_check_at,
        next_check_at: desk.next_check_at,
        batches,
    })
}

/// The owner's contexts.
pub fn contexts(mut records: &read::Records<'_>) -> Result<Contexts> {
    let ((context, desk), status) = (snapshot::context(&mut records)?, status(records)?);
    let needs_processing = context.enabled && (desk.force || status.pending_count > status.manual_count);
    let error =
        status.error.map(|StatusError { code, message, .. }| ContextError { context_id: context.id, code, message });
    let summary = |Context { id, revision, enabled }, needs_processing| ContextSummary {
        id,
        revision,
        enabled,
        needs_processing,
    };
    let of_runs = summary(runs::context(&mut records)?, !arrangements::front(&mut records)?.is_empty());
    Ok(Contexts { contexts: vec![summary(context, needs_processing), of_runs], errors: error.into_iter().collect() })
}
