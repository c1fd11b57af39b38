//! The requests about stand-ins: as the core takes them, in words, and what each may be answered.

use std::{collections::BTreeMap, fmt};

use quittance_engine::{
    ErrorCode, Json, Result, Seq,
    decide::{Action, Input, Reply, Transact},
};
use quittance_standins::{
    Id,
    coordination::{
        self,
        protocol::{Commit, CommitReceipt, ContextId, Snapshotted, TakeSnapshot},
    },
    event::Choose,
    intake::{Intake, Push},
    settings::{Save, Settings, StandIn},
    tools,
    work::{Converse, Organize, Organized, RunWork, Started, Undo, WorkRef},
};
use serde::Serialize;

use super::{OWNER, agents::Call};
use crate::sim::{Checked, Simulation, callers::user};

/// One that `is_doomed` is known to deserve a refusal.
#[derive(Clone)]
pub(in crate::sim) enum Request {
    Save(Box<Settings>),
    /// With the page's number.
    Push(usize, Push),
    Snapshot,
    Commit {
        plan: Commit,
        is_doomed: bool,
    },
    Check,
    Wake,
    Handle(Choose),
    Ignore(Choose),
    Converse(Converse),
    Run(RunWork, Vec<Seq>),
    Cancel(WorkRef),
    Organize(Organize, Vec<Id>),
    Undo(Undo),
    Tool {
        call: Box<Call>,
        is_doomed: bool,
    },
}

impl Request {
    pub fn is_doomed(&self) -> bool {
        matches!(self, Self::Commit { is_doomed: true, .. } | Self::Tool { is_doomed: true, .. })
    }

    pub fn may_be_refused_with(&self, code: ErrorCode) -> bool {
        use ErrorCode::*;
        let codes: &[_] = match self {
            Self::Push(..) | Self::Snapshot | Self::Check | Self::Wake | Self::Cancel(_) => &[],
            Self::Save(_) | Self::Ignore(_) => &[Conflict],
            Self::Commit { is_doomed: false, .. } => &[StaleContext, WorkAwaitingUser],
            Self::Commit { .. } => &[StaleContext, BadRequest, PermissionDenied],
            Self::Converse(_) => &[NotFound],
            Self::Handle(_) | Self::Run(..) => &[Conflict, NotFound, BadRequest],
            Self::Organize(..) | Self::Undo(_) => &[Conflict, NotFound, BadRequest, WorkBusy],
            Self::Tool { call, .. } if call.drafted.is_some() => &[PermissionDenied, TooLarge],
            Self::Tool { .. } => &[PermissionDenied, Conflict, BadRequest],
        };
        codes.contains(&code)
    }

    /// What its repeats share, if it is safe to repeat.
    pub fn key(&self) -> Option<String> {
        match self {
            Self::Commit { plan, .. } => Some(Self::key_of_plan(plan)),
            Self::Converse(request) => request.request_id.clone(),
            Self::Tool { call, .. } => {
                Some(format!("{} {} {}", call.agent.attempt.id, call.tool, call.arguments.as_str()))
            }
            _ => None,
        }
    }

    pub(super) fn key_of_plan(plan: &Commit) -> String {
        format!("{plan:?}")
    }

    /// The reply to one that has a [`Self::key`].
    pub fn answer_in(&self, reply: Reply) -> Result<Json> {
        match self {
            Self::Commit { .. } => Transact::<CommitReceipt>::returned(reply).map(|receipt| json(&receipt)),
            Self::Converse(_) => Transact::<Started>::returned(reply).map(|started| json(&started)),
            Self::Tool { call, .. } if call.drafted.is_some() => Transact::<Id>::returned(reply).map(|id| json(&id)),
            _ => Transact::returned(reply),
        }
    }
}

impl Simulation<'_> {
    pub(in crate::sim) fn stand_ins_input(&mut self, request: &Request) -> Checked<Input> {
        self.machines.office.deciding.push(request.clone());
        let caller = user(OWNER);
        let action = match request.clone() {
            Request::Save(settings) => Save { settings: *settings }.transaction(BTreeMap::new())?.action,
            Request::Push(_, page) => page.transaction()?.action,
            Request::Snapshot => {
                TakeSnapshot { context_id: ContextId::Personal(OWNER), revision: None }.transaction().action
            }
            Request::Commit { plan, .. } => plan.transaction(false)?.action,
            Request::Check => coordination::check().action,
            Request::Wake => coordination::wake().action,
            Request::Handle(events) => events.handle(&caller).action,
            Request::Ignore(events) => events.ignore().action,
            Request::Converse(message) => message.transaction(&caller)?.action,
            Request::Run(run, cancelled) => run.transaction(&caller, cancelled)?.action,
            Request::Cancel(work) => {
                let deliveries = self.machines.office.past.deliveries.values();
                for question in deliveries.filter(|it| it.shown.work_id == work.work_id).filter_map(|it| it.question) {
                    self.ledger.commands[question].cancel_asked = true;
                }
                work.cancel().action
            }
            Request::Organize(change, all) => change.transaction(all).action,
            Request::Undo(undo) => undo.transaction().action,
            Request::Tool { call, .. } => match call.drafted {
                Some(drafted) => drafted.transaction(call.agent.attempt.id).action,
                None => tools::transaction(&call.agent.attempt, call.tool, &call.arguments)?.action,
            },
        };
        Ok(Input::Request { caller, owner: OWNER, action: Action::Machine(action) })
    }

    /// Callers remember what later requests need.
    pub(in crate::sim) fn hear_from_stand_ins(&mut self, request: &Request, reply: &Result<Reply>) -> Checked {
        self.check_stand_ins_reply(request, reply)?;
        let (past, Ok(reply)) = (&mut self.machines.office.past, reply.clone()) else { return Ok(()) };
        match request {
            Request::Snapshot => {
                if let Snapshotted::Taken(snapshot) = Transact::returned(reply)? {
                    past.router.snapshots.push((snapshot, past.settings.version));
                }
            }
            Request::Organize(..) => past.undo_id = Some(Transact::<Organized>::returned(reply)?.undo_id),
            Request::Push(number, page) => self.check_intake(*number, page, Transact::<Intake>::returned(reply)?)?,
            _ => {}
        }
        Ok(())
    }
}

fn json(value: &impl Serialize) -> Json {
    Json::encode(value).unwrap_or_else(|_| Json::null())
}

fn in_brief(stand_in: &StandIn) -> String {
    let connections = stand_in.connections.iter().map(|connection| {
        let timing = if connection.policy.immediate == Some(true) { "direct" } else { "assessed" };
        format!(" {} {timing}{}", connection.id, if connection.policy.automatic { "" } else { " by hand" })
    });
    let off = if stand_in.enabled { "" } else { " (off)" };
    let fussy = if stand_in.execution.input.is_some() { " (fussy)" } else { "" };
    format!("{}{off} on {}{fussy}:{}", stand_in.id, stand_in.execution.runtime, connections.collect::<String>())
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Save(settings) => {
                let stand_ins: Vec<_> = settings.stand_ins().map(in_brief).collect();
                write!(
                    f,
                    "save from version {} with router {:?}, {}",
                    settings.version,
                    settings.router,
                    stand_ins.join(", ")
                )
            }
            Self::Push(_, page) => write!(f, "push {}", json(page).as_str()),
            Self::Snapshot => write!(f, "take a snapshot"),
            Self::Commit { plan, .. } => write!(f, "commit {} for {}", json(&plan.actions).as_str(), plan.snapshot_id),
            Self::Check => write!(f, "check"),
            Self::Wake => write!(f, "wake"),
            Self::Handle(events) => write!(f, "handle {}", json(&events.record_ids).as_str()),
            Self::Ignore(events) => write!(f, "ignore {}", json(&events.record_ids).as_str()),
            Self::Converse(message) => write!(f, "say {}", message.request_id.as_deref().unwrap_or_default()),
            Self::Run(run, _) => write!(f, "run {}", run.work_id),
            Self::Cancel(work) => write!(f, "cancel {}", work.work_id),
            Self::Organize(change, _) => write!(f, "organize {}", json(change).as_str()),
            Self::Undo(_) => write!(f, "undo"),
            Self::Tool { call, .. } => {
                write!(f, "c{} calls {} {}", call.agent.command, call.tool, call.arguments.as_str())
            }
        }
    }
}
