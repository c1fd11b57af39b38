//! An assignment as an event: who gets it, whether it still stands, and what has come of it.

use quittance_engine::{
    Result, Scope, Seq, TaskId, TaskStatus,
    limits::{PAGE_ITEMS, check_id, check_size},
    machines::{Machine, SmolStr},
    read,
};

use super::{Assignment, Issue, Project, id_in, shelf, source};
use crate::{
    Id,
    event::{self, EventMachine, EventState, Fate},
    intake::{self, Intake},
    lanes::{self, Line},
    provider::{Event, Source},
    records::{Records, encoded},
    settings::{Enablement, Link, Settings, StandIn},
    work::{Work, WorkEvent},
};

const ASSIGNED: &str = "assignment";

crate::messages! {
    /// Names one assignment.
    pub struct AssignmentRef {
        /// Its project.
        pub project_id: SmolStr,
        /// Its Issue.
        pub issue_id: SmolStr,
        /// Its id.
        pub assignment_id: SmolStr,
    }

    /// Asks what has come of some assignments.
    pub struct FindAssignmentTasks {
        /// Which.
        pub assignments: Vec<AssignmentRef>,
    }

    /// The tasks of some assignments, one for each stand-in that has one. Deleted tasks are left out.
    pub struct AssignmentTasks {
        /// In the order of the request.
        pub items: Vec<AssignmentTask>,
    }

    /// The task in which one stand-in handles an assignment.
    pub struct AssignmentTask {
        /// The assignment.
        pub assignment: AssignmentRef,
        /// The stand-in.
        pub role_id: SmolStr,
        /// The work.
        pub work_id: Id,
        /// Its task.
        pub task_id: TaskId,
        /// The work's state.
        pub state: SmolStr,
        /// Whether the task is archived.
        pub archived: bool,
    }
}

/// `ISSUE/ASSIGNMENT`, with the first part escaped so that no two pairs share one.
fn event_id(issue: &str, assignment: &str) -> SmolStr {
    format!("{}/{assignment}", issue.replace('%', "%25").replace('/', "%2F")).into()
}

fn issue_in(event_id: &str) -> String {
    event_id.split('/').next().unwrap_or_default().replace("%2F", "/").replace("%25", "%")
}

pub(super) fn event_of(project: &Project, issue: &Issue, assignment: &Assignment) -> Result<Event> {
    let ids = AssignmentRef {
        project_id: project.id.clone(),
        issue_id: issue.id.clone(),
        assignment_id: assignment.id.clone(),
    };
    let text = format!("{}\n\n{}", issue.title, issue.text);
    Ok(Event {
        event_type: Some(ASSIGNED.into()),
        sender_name: assignment.assigned_by.clone(),
        payload: Some(encoded(&ids)?),
        ..Event::new(event_id(&issue.id, &assignment.id), text.trim(), assignment.at)
    })
}

/// One stand-in's record of an assignment.
pub(super) fn record_of(
    records: &mut impl Records,
    role: &str,
    [project, issue, id]: [&str; 3],
) -> Result<Option<(Seq, EventMachine)>> {
    let seq = intake::find(records, role, &source(project), &event_id(issue, id))?;
    seq.map(|seq| Ok((seq, records.stored(seq)?))).transpose()
}

/// Stores an Issue's assignment for each stand-in that covers it.
pub(super) fn offer(desk: &mut Scope<'_, '_>, project: &Project, issue: &Issue, total: &mut Intake) -> Result<()> {
    let Some(assignment) = issue.assignment.as_ref().filter(|_| !issue.archived && project.allows(|may| may.execute))
    else {
        return Ok(());
    };
    let (settings, source, event) =
        (desk.settings()?, source(project.id.clone()), event_of(project, issue, assignment)?);
    let links = settings.stand_ins().filter(|stand_in| takes(stand_in, issue)).filter_map(|stand_in| {
        let connection = stand_in.covering(&source)?;
        Some(Link { stand_in, connection, enablement: connection.enablement? })
    });
    let is_after_boundary =
        |link: Link<'_>, event: &Event| link.connection.boundary_of(&project.id).is_some_and(|at| event.at > at);
    *total += intake::store_for(desk, links, &source, &[event], is_after_boundary)?;
    Ok(())
}

fn takes(stand_in: &StandIn, issue: &Issue) -> bool {
    stand_in.tags.is_empty() || stand_in.tags.iter().any(|tag| issue.tags.contains(tag))
}

/// Ends what is pending or under way for an assignment that is no more.
pub(super) fn revoke(desk: &mut Scope<'_, '_>, project: &str, issue: &str, assignment: &str) -> Result<()> {
    for stand_in in desk.settings()?.stand_ins() {
        match record_of(desk, &stand_in.id, [project, issue, assignment])? {
            Some((seq, EventMachine { state: EventState::Pending | EventState::Assessing, .. })) => {
                event::decide(desk, seq, Fate::Cancel)?
            }
            Some((_, EventMachine { work: Some(work), .. })) => desk.send::<Work>(work, &WorkEvent::Stop)?,
            _ => {}
        }
    }
    Ok(())
}

/// Cancels the assignments of a project that wait in any lane.
pub(super) fn drop_pending(desk: &mut Scope<'_, '_>, project: &SmolStr) -> Result<()> {
    let (settings, source) = (desk.settings()?, source(project.clone()));
    for id in settings.stand_ins().filter_map(|stand_in| stand_in.covering(&source)?.enablement) {
        for (seq, _) in lanes::lane(desk, id)?.front(desk, Line::Fresh, usize::MAX)? {
            if desk.stored::<EventMachine>(seq)?.source == source {
                desk.begin_cascade();
                event::decide(desk, seq, Fate::Cancel)?;
            }
        }
    }
    Ok(())
}

/// The lane of the connection that now covers an assignment whose own has ended, if its project was covered all along.
pub fn lane_for(settings: &Settings, event: &EventMachine) -> Option<Enablement> {
    let connection = settings.stand_in(&event.role).ok()?.covering(&event.source)?;
    connection.enablement.filter(|_| {
        id_in(&event.source).and_then(|id| connection.boundary_of(id)).is_some_and(|at| at <= event.received_at)
    })
}

/// How much is asked of an assignment.
#[derive(Clone, Copy, PartialEq)]
pub enum Scrutiny {
    /// That it still stands.
    Standing,
    /// That too, and that its stand-in covers it.
    Coverage,
}

/// Why nothing may be done on an assignment now.
pub fn objection(records: &mut impl Records, event: Seq, scrutiny: Scrutiny) -> Result<Option<&'static str>> {
    let event: EventMachine = records.stored(event)?;
    let Some(project_id) = id_in(&event.source) else { return Ok(None) };
    let Some(project) = shelf::find(records, project_id)?.filter(|it| it.project.allows(|may| may.execute)) else {
        return Ok(Some(NO_PERMISSION));
    };
    let issue = shelf::find_issue(records, &project, &issue_in(&event.id))?;
    let is_active = |issue: &Issue| {
        !issue.archived && issue.assignment.as_ref().is_some_and(|it| event_id(&issue.id, &it.id) == event.id)
    };
    let Some(issue) = issue.filter(|issue| is_active(issue)) else {
        return Ok(Some("its Issue is archived, or no longer has this assignment"));
    };
    let settings = records.settings()?;
    let covers = |stand_in: &StandIn| {
        let boundary = stand_in.covering(&event.source).and_then(|it| it.boundary_of(project_id));
        takes(stand_in, &issue) && boundary.is_some_and(|boundary| event.at > boundary)
    };
    let is_covered = scrutiny == Scrutiny::Standing || settings.stand_in(&event.role).is_ok_and(covers);
    Ok((!is_covered).then_some("its stand-in no longer covers that Issue"))
}

const NO_PERMISSION: &str = "its project is archived, or no longer lets the user run work";

/// Why nothing may run on these sources, if one is a project that does not allow it.
pub fn lacks_permission(records: &mut impl Records, sources: &[Source]) -> Result<Option<&'static str>> {
    for id in sources.iter().filter_map(id_in) {
        if !shelf::find(records, id)?.is_some_and(|stored| stored.project.allows(|may| may.execute)) {
            return Ok(Some(NO_PERMISSION));
        }
    }
    Ok(None)
}

impl FindAssignmentTasks {
    /// Answers it.
    pub fn read(&self, mut records: &read::Records<'_>) -> Result<AssignmentTasks> {
        check_size("assignments", self.assignments.len(), PAGE_ITEMS, "entries")?;
        let (settings, mut items) = (records.settings()?, Vec::new());
        for assignment in &self.assignments {
            let ids = [&assignment.project_id, &assignment.issue_id, &assignment.assignment_id].map(SmolStr::as_str);
            ids.iter().try_for_each(|id| check_id("an id in assignments", id))?;
            for stand_in in settings.stand_ins() {
                let Some(seq) = record_of(&mut records, &stand_in.id, ids)?.and_then(|(_, event)| event.work) else {
                    continue;
                };
                let work: Work = records.stored(seq)?;
                let task = work.task_id.as_ref().map_or(Ok(None), |id| records.provenance(id))?;
                items.extend(task.map(|read::Provenance { task, .. }| AssignmentTask {
                    assignment: assignment.clone(),
                    role_id: stand_in.id.clone(),
                    work_id: Id::of::<Work>(seq),
                    state: work.state_name().into(),
                    archived: task.status == TaskStatus::Archived,
                    task_id: task.task_id,
                }));
            }
        }
        Ok(AssignmentTasks { items })
    }
}
