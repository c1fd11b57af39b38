//! The owner hands an assignment to a stand-in themselves.

use quittance_engine::{
    Caller, CommandId, CommandState, Error, ErrorCode, Result, Scope, Seq, TaskId,
    decide::Transact,
    limits::check_id,
    machines::{Machine, SmolStr},
};

use super::{
    Assignment, Issue,
    assignments::{event_of, record_of},
    shelf::{self, History, Stored},
    source,
};
use crate::{
    Desk, Id,
    event::{EventMachine, EventState},
    intake,
    once::{identity, once_if},
    records::Records,
    settings::{Enablement, Link},
    tools::denied,
    work::{self, Request, Sender, Work},
};

/// The lane, for a moment, of an event whose stand-in is not enabled.
const BY_HAND: Enablement = Enablement(u64::MAX >> 1);

crate::messages! {
    /// Asks that a stand-in handle an Issue's assignment, whatever its tags, its boundary and its policy say.
    pub struct DelegateIssue {
        /// The project.
        pub project_id: SmolStr,
        /// The Issue.
        pub issue_id: SmolStr,
        /// The assignment that is meant. An Issue that has none is first assigned to the user under this id.
        pub assignment_id: Option<SmolStr>,
        /// One that is connected to the project; the first by default.
        pub role_id: Option<SmolStr>,
        /// Makes the request safe to repeat.
        pub request_id: Option<String>,
    }

    /// The work that handles an assignment.
    pub struct Delegated {
        /// Its id.
        pub work_id: Id,
        /// Its task.
        pub task_id: TaskId,
        /// The turn that this request began. Work that is under way, or has settled, is given none.
        pub command_id: Option<CommandId>,
    }
}

impl DelegateIssue {
    /// The same request from `caller`, as the core takes it.
    pub fn transaction(self, caller: &Caller) -> Result<Transact<Delegated>> {
        self.assignment_id.iter().try_for_each(|id| check_id("assignmentId", id))?;
        let identity = identity(self.request_id.as_deref(), &self)?;
        let sender = Sender::Owner { is_trusted: caller.has_host_grant() };
        Ok(Transact::new::<Desk>(move |desk| {
            once_if(desk, identity, |desk| {
                let (seq, event) = self.record(desk)?;
                hand_over(desk, seq, &event, sender)
            })
        }))
    }

    /// The stand-in's record of the assignment, which is made if it has none.
    fn record(&self, desk: &mut Scope<'_, '_>) -> Result<(Seq, EventMachine)> {
        let (project, settings) = (shelf::readable(desk, &self.project_id)?, desk.settings()?);
        let (issue, source) = (shelf::live_issue(desk, &project, &self.issue_id)?, source(self.project_id.clone()));
        if issue.archived || !project.project.allows(|may| may.execute) {
            return Err(denied("the Issue or its project is archived, or the project does not let you run work"));
        }
        let assignment = self.assignment(desk, &project, &issue)?;
        let named = self.role_id.as_ref().map(|role| settings.stand_in(role)).transpose()?;
        let link = settings.stand_ins().filter(|it| named.is_none_or(|named| named.id == it.id)).find_map(|stand_in| {
            let connection = stand_in.covering(&source)?;
            Some(Link { stand_in, connection, enablement: connection.enablement.unwrap_or(BY_HAND) })
        });
        let unconnected =
            || Error::new(ErrorCode::SetupRequired, "no such stand-in is connected to the project; enable one for it");
        let link = link.ok_or_else(unconnected)?;
        intake::store_for(desk, [link], &source, &[event_of(&project.project, &issue, &assignment)?], |_, _| true)?;
        let record = record_of(desk, &link.stand_in.id, [&self.project_id, &self.issue_id, &assignment.id])?;
        record.ok_or_else(|| Error::damaged("an assignment that was just stored is missing"))
    }

    fn assignment(&self, desk: &mut Scope<'_, '_>, project: &Stored, issue: &Issue) -> Result<Assignment> {
        match (&issue.assignment, &self.assignment_id) {
            (Some(present), Some(meant)) if present.id != *meant => {
                let message = format!("the Issue has been assigned again since, as {:?}; delegate that", present.id);
                Err(Error::new(ErrorCode::Conflict, message))
            }
            (Some(present), _) => Ok(present.clone()),
            (None, None) => {
                Err(Error::bad_request("the Issue is not assigned to you; to take it, give a new assignmentId"))
            }
            (None, Some(id)) => {
                for stand_in in desk.settings()?.stand_ins() {
                    if record_of(desk, &stand_in.id, [&self.project_id, &issue.id, id])?.is_some() {
                        return Err(Error::new(
                            ErrorCode::Conflict,
                            "that assignment has been revoked; to take the Issue, give a new assignmentId",
                        ));
                    }
                }
                let assignment = Assignment { id: id.clone(), at: desk.lookup().now(), assigned_by: None };
                shelf::save_issue(desk, project, Issue { assignment: Some(assignment.clone()), ..issue.clone() })?;
                let history = History { is_taken_here: true, ..shelf::history(desk, project, &issue.id)? };
                shelf::save_history(desk, project, &issue.id, history);
                Ok(assignment)
            }
        }
    }
}

/// Begins the event's work, or else retries or restores the work that it has.
fn hand_over(desk: &mut Scope<'_, '_>, seq: Seq, event: &EventMachine, sender: Sender) -> Result<Delegated> {
    let own = event.work.map_or_else(|| work::for_events(desk, &[seq], None), Ok)?;
    let work: Work = desk.stored(own)?;
    if let Some(task_id) = work.task_id.clone() {
        let deleted = || {
            Error::new(ErrorCode::Conflict, "its task has been deleted; to have it done again, assign the Issue again")
        };
        let is_archived = desk.lookup().task(&task_id)?.ok_or_else(deleted)?.is_archived;
        desk.restore_task(&task_id)?;
        let is_done = work.state_name() == CommandState::Settled.name() && event.state == EventState::Handled;
        if !work.is_finished() || is_done && !is_archived {
            return Ok(Delegated { work_id: Id::of::<Work>(own), task_id, command_id: None });
        }
    }
    let started = work::begin_turn(desk, own, Request { events: vec![seq], ..sender.into() })?;
    Ok(Delegated { work_id: started.work_id, task_id: started.task_id, command_id: Some(started.command_id) })
}
