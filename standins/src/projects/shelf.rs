//! How projects and their Issues are stored: under numbers, so that they can be listed, and found by their ids.

use std::sync::Arc;

use quittance_engine::{
    Error, Result, Scope, Shelf,
    limits::check_id,
    machines::{Machine, Term},
    read::{self, Page},
};
use serde::{Deserialize, Serialize};

use super::{Assignment, Issue, Project};
use crate::{
    Desk,
    records::{ONLY, Records},
};

const PROJECTS: Shelf<Stored> = Shelf::new("projects");
const ISSUES: Shelf<Issue> = Shelf::new("issues");
const HISTORIES: Shelf<History> = Shelf::new("issue histories");
/// The numbers of both, by id.
const NUMBERS: Shelf<u64> = Shelf::new("project numbers");
/// How many projects there are, and under each one's number how many Issues it has.
const COUNTS: Shelf<u64> = Shelf::new("project counts");

/// An Issue's number begins with its project's.
const ISSUE_BITS: u32 = 32;

/// Field names are part of the stored format.
#[derive(Clone, Serialize, Deserialize)]
pub struct Stored {
    number: u64,
    pub project: Project,
}

/// What is known here of an Issue, and not in a page of the host's. Field names are part of the stored format.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct History {
    /// Whether the user took it themselves, and the host has yet to say so.
    pub is_taken_here: bool,
    pub last_revoked: Option<Assignment>,
}

pub(super) fn history(desk: &mut Scope<'_, '_>, project: &Stored, issue: &str) -> Result<History> {
    Ok(History::clone(&*desk.desk_row(&HISTORIES, &key(Some(project), issue))?))
}

pub(super) fn save_history(desk: &mut Scope<'_, '_>, project: &Stored, issue: &str, history: History) {
    desk.put(&HISTORIES, &key(Some(project), issue), history);
}

/// Gives the project as it is stored afterwards.
pub(super) fn save(desk: &mut Scope<'_, '_>, project: Project) -> Result<Project> {
    let number = match find(desk, &project.id)? {
        Some(stored) if stored.project.revision > project.revision => return Ok(stored.project.clone()),
        Some(stored) => stored.number,
        None => number_anew(desk, &ONLY, 0, key(None, &project.id))?,
    };
    desk.keep(&PROJECTS, &Term::Number(number), Stored { number, project: project.clone() });
    Ok(project)
}

pub fn find(records: &mut impl Records, id: &str) -> Result<Option<Arc<Stored>>> {
    let number = records.row_of_desk(&NUMBERS, &key(None, id))?;
    number.map_or(Ok(None), |number| records.row_of_desk(&PROJECTS, &Term::Number(*number)))
}

/// One that the user may not read is as good as missing.
pub(super) fn readable(records: &mut impl Records, id: &str) -> Result<Arc<Stored>> {
    check_id("projectId", id)?;
    let found = find(records, id)?.filter(|stored| stored.project.permissions.read);
    found.ok_or_else(|| Error::not_found(format_args!("project {id:?}")))
}

pub(super) fn projects<T>(
    mut records: &read::Records<'_>,
    cursor: Option<&str>,
    limit: Option<usize>,
    show: impl Fn(Project) -> Option<T>,
) -> Result<Page<T>> {
    let desk = records.named::<Desk>(Desk::KIND)?.unwrap_or_default();
    let show = |_, stored: Stored| Ok(show(stored.project).map(|item| (item, 0)));
    records.page_of_rows((desk, &PROJECTS, 0..u64::MAX), cursor, limit, show)
}

pub fn find_issue(records: &mut impl Records, project: &Stored, id: &str) -> Result<Option<Arc<Issue>>> {
    let number = records.row_of_desk(&NUMBERS, &key(Some(project), id))?;
    number.map_or(Ok(None), |number| records.row_of_desk(&ISSUES, &Term::Number(*number)))
}

/// One that is deleted is missing.
pub(super) fn live_issue(records: &mut impl Records, project: &Stored, id: &str) -> Result<Arc<Issue>> {
    check_id("issueId", id)?;
    let found = find_issue(records, project, id)?.filter(|issue| !issue.deleted);
    found.ok_or_else(|| Error::not_found(format_args!("Issue {id:?} in project {:?}", project.project.id)))
}

pub(super) fn save_issue(desk: &mut Scope<'_, '_>, project: &Stored, issue: Issue) -> Result<()> {
    let key = key(Some(project), &issue.id);
    let number = match desk.lookup().row(&NUMBERS, &key)? {
        Some(number) => *number,
        None => number_anew(desk, &Term::Number(project.number), project.number << ISSUE_BITS, key)?,
    };
    desk.put(&ISSUES, &Term::Number(number), issue);
    Ok(())
}

/// A page of those that are not deleted, the latest to be pushed for the first time first.
pub fn issues(
    mut records: &read::Records<'_>,
    project: &Stored,
    cursor: Option<&str>,
    limit: usize,
) -> Result<Page<Issue>> {
    let desk = records.number_of::<Desk>(Desk::KIND)?;
    let numbers = project.number << ISSUE_BITS..(project.number + 1) << ISSUE_BITS;
    let show = |_, issue: Issue| Ok((!issue.deleted).then_some((issue, 0)));
    records.page_of_rows((desk, &ISSUES, numbers), cursor, Some(limit), show)
}

fn number_anew(desk: &mut Scope<'_, '_>, counter: &Term, base: u64, key: Term) -> Result<u64> {
    let count = *desk.desk_row(&COUNTS, counter)? + 1;
    desk.put(&COUNTS, counter, count);
    desk.put(&NUMBERS, &key, base + count);
    Ok(base + count)
}

fn key(within: Option<&Stored>, id: &str) -> Term {
    Term::Text(format!("{} {id}", within.map_or(0, |project| project.number)).into())
}
