//! Carrying out a plan: whole or not at all, with the snapshot's facts only, and each of them once.

use std::{collections::BTreeMap, time::Duration};

use quittance_engine::{
    Error, ErrorCode, Result, Scope, Seq,
    limits::{PAGE_ITEMS, check_id, check_size},
};

use super::{
    protocol::{Action, Commit, CommitReceipt, ContextId, Fact, Snapshot},
    runs,
    snapshot::{self, OPEN},
};
use crate::{
    Id, arrangements,
    assessment::{self, Assessment},
    desk::{DeskEvent, tell},
    event::{EventMachine, EventState},
    once::{fingerprint, once},
    projects::{self, Scrutiny},
    records::Records,
    work::{self, Request, Sender, Work},
};

pub(super) const ACTIONS: usize = 100;
const INSTRUCTION_BYTES: usize = 20_000;
const SNAPSHOT_LIFE: Duration = Duration::from_secs(300);

pub(super) fn check_limits(plan: &Commit) -> Result<()> {
    check_id("snapshotId", &plan.snapshot_id)?;
    check_size("actions", plan.actions.len(), ACTIONS, "entries")?;
    let instructions = plan.assessment_instructions.as_ref().map_or(0, String::len);
    check_size("assessmentInstructions", instructions, INSTRUCTION_BYTES, "bytes")?;
    check_size("actions", plan.actions.iter().map(|action| action.event_ids().len()).sum(), PAGE_ITEMS, "events")?;
    let flaw = |action: &Action| match action {
        _ if action.event_ids().is_empty() => Some("every action needs eventIds"),
        Action::DispatchWork { event_ids, .. } if event_ids.len() > 1 => Some("dispatch_work takes one event"),
        Action::DispatchArrangement { event_ids } if event_ids.len() > 1 => Some("dispatch_arrangement takes one run"),
        _ => None,
    };
    let assesses_twice = plan.actions.iter().filter(|action| matches!(action, Action::Assess { .. })).count() > 1;
    let flaw = plan.actions.iter().find_map(flaw).or(assesses_twice.then_some("a plan has one assess at most"));
    flaw.map_or(Ok(()), |flaw| Err(Error::bad_request(format!("actions: {flaw}"))))
}

pub(super) fn commit(desk: &mut Scope<'_, '_>, plan: &Commit, is_trusted: bool) -> Result<CommitReceipt> {
    let identity = (format!("commit {}", plan.snapshot_id), fingerprint(plan)?);
    once(
        desk,
        identity,
        || stale("another plan was committed for this snapshot"),
        |desk| {
            let key = snapshot::key(plan.context_id);
            let snapshot = desk.lookup().row(&OPEN, &key)?.filter(|open| open.id == plan.snapshot_id);
            let snapshot = snapshot.ok_or_else(|| stale("it is not the open snapshot"))?;
            let events = check(desk, &snapshot, plan)?;
            desk.remove(&OPEN, &key);
            let carry_out = |(action, events)| carry_out(desk, plan, action, events, is_trusted);
            let action_ids = plan.actions.iter().zip(events).map(carry_out).collect::<Result<Vec<_>>>()?;
            // What this has done may let more be routed.
            let next = if action_ids.is_empty() { plan.next_wake_at } else { Some(desk.lookup().now()) };
            match plan.context_id {
                ContextId::Personal(_) => tell(desk, &DeskEvent::Routed(next))?,
                ContextId::Arrangements(_) if arrangements::front(desk)?.is_empty() => {}
                ContextId::Arrangements(_) => tell(desk, &DeskEvent::Nudge)?,
            }
            Ok(CommitReceipt { accepted: true, snapshot_id: plan.snapshot_id.clone(), action_ids })
        },
    )
}

/// Gives each action's events, oldest first.
fn check(desk: &mut Scope<'_, '_>, snapshot: &Snapshot, plan: &Commit) -> Result<Vec<Vec<Seq>>> {
    let context = match plan.context_id {
        ContextId::Personal(_) => snapshot::context(desk)?.0,
        ContextId::Arrangements(_) => runs::context(desk)?,
    };
    if context != snapshot.context || plan.context_id != snapshot.context.id {
        return Err(stale("the settings have changed, or the context was woken"));
    }
    if desk.lookup().now() > snapshot.now.plus(SNAPSHOT_LIFE) {
        return Err(stale("the snapshot has expired"));
    }
    let mut unused: BTreeMap<_, _> = snapshot.events.iter().map(|fact| (&fact.id, Some(fact))).collect();
    let mut checked = Vec::new();
    for action in &plan.actions {
        let mut events = Vec::new();
        for id in action.event_ids() {
            let fact = unused.get_mut(id).ok_or_else(|| denied(format!("{id} is not in the snapshot")))?.take();
            check_fit(desk, action, fact.ok_or_else(|| Error::bad_request(format!("actions name {id} twice")))?)?;
            if let Action::DispatchArrangement { .. } = action {
                runs::check(desk, id)?;
                continue;
            }
            let (seq, event) = desk.identified::<EventMachine>(id)?;
            if event.state != EventState::Pending {
                return Err(stale(&format!("{id} is {} by now", event.state.name())));
            }
            if let Some(why) = projects::objection(desk, seq, Scrutiny::Coverage)? {
                return Err(stale(&format!("{id}: {why}")));
            }
            events.push(seq);
        }
        events.sort_unstable();
        checked.push(events);
    }
    Ok(checked)
}

fn check_fit(desk: &mut Scope<'_, '_>, action: &Action, fact: &Fact) -> Result<()> {
    let (work_id, revision) = match action {
        Action::DispatchArrangement { .. } if fact.arrangement => return Ok(()),
        Action::DispatchArrangement { .. } => return Err(denied(format!("{} is no run of an arrangement", fact.id))),
        _ if fact.arrangement => return Err(denied(format!("{} takes only dispatch_arrangement", fact.id))),
        Action::Assess { .. } => return Ok(()),
        Action::DispatchWork { role_id, .. } if fact.dispatch.as_ref().is_some_and(|to| to.role_id == *role_id) => {
            return Ok(());
        }
        Action::DispatchWork { .. } => return Err(denied(format!("{} may not be dispatched to that role", fact.id))),
        Action::ContinueWork { work_id, work_revision, .. } => (work_id, Some(work_revision)),
        Action::WaitForWork { work_id, .. } => (work_id, None),
    };
    let binding = fact.binding.as_ref().filter(|binding| binding.work_id == *work_id);
    let binding = binding.ok_or_else(|| denied(format!("{} is no reply to {work_id}", fact.id)))?;
    let (_, work) = desk.identified::<Work>(work_id)?;
    if revision.is_some() && work.is_asking() {
        let message = format!("{work_id} has a question open; use wait_for_work");
        return Err(Error::new(ErrorCode::WorkAwaitingUser, message));
    }
    if work.revision.to_string() != binding.revision || revision.is_some_and(|given| *given != binding.revision) {
        return Err(stale(&format!("{work_id} has changed")));
    }
    Ok(())
}

fn carry_out(
    desk: &mut Scope<'_, '_>,
    plan: &Commit,
    action: &Action,
    events: Vec<Seq>,
    is_trusted: bool,
) -> Result<Id> {
    match action {
        Action::Assess { .. } => {
            let instructions = plan.assessment_instructions.as_deref();
            assessment::begin(desk, &events, instructions, is_trusted).map(Id::of::<Assessment>)
        }
        Action::DispatchArrangement { event_ids } => runs::dispatch(desk, event_ids),
        Action::DispatchWork { .. } => {
            let work = work::for_events(desk, &events, None)?;
            work::begin_unattended_turn(desk, work, Request { events, ..Sender::Dispatch.into() })?;
            Ok(Id::of::<Work>(work))
        }
        Action::ContinueWork { work_id, .. } | Action::WaitForWork { work_id, .. } => {
            let (work, _) = desk.identified::<Work>(work_id)?;
            work::give_replies(desk, work, events).map(|()| work_id.clone())
        }
    }
}

pub(super) fn stale(why: &str) -> Error {
    Error::new(ErrorCode::StaleContext, format!("{why}; take another snapshot"))
}

fn denied(message: String) -> Error {
    Error::new(ErrorCode::PermissionDenied, message)
}
