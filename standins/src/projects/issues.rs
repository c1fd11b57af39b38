//! Taking in a project's Issues, each with its present assignment to the user.

use quittance_engine::{
    Caller, Error, Result, Scope, Timestamp,
    decide::Transact,
    limits::{PAGE_ITEMS, RESULT_BYTES, check_id, check_size, check_text},
    machines::SmolStr,
};

use super::{
    assignments, check_is_host,
    shelf::{self, History, Stored},
};
use crate::{
    Desk,
    intake::Intake,
    is_default,
    settings::{check_names, within},
};

const TEXT_BYTES: usize = 128 << 10;

crate::messages! {
    /// One piece of a project's work. All of its text is untrusted.
    pub struct Issue {
        /// Names it within its project, for ever.
        pub id: SmolStr,
        /// A name for people.
        pub title: String,
        /// What it says.
        #[serde(default)]
        pub text: String,
        /// Its column on the board. It has no bearing on who handles it.
        #[serde(default, skip_serializing_if = "is_default")]
        pub status: Option<SmolStr>,
        /// A stand-in that has tags takes only Issues with one of those.
        #[serde(default, skip_serializing_if = "is_default")]
        pub tags: Vec<SmolStr>,
        /// Rises with the host's changes. A push with a lower one than is stored changes nothing.
        #[serde(default)]
        pub revision: u64,
        /// Its present assignment to this user, if it has one.
        #[serde(default, skip_serializing_if = "is_default")]
        pub assignment: Option<Assignment>,
        /// Nothing more begins on an Issue that is archived.
        #[serde(default, skip_serializing_if = "is_default")]
        pub archived: bool,
        /// Whether it is gone. That revokes its assignment.
        #[serde(default, skip_serializing_if = "is_default")]
        pub deleted: bool,
    }

    /// One time of an Issue's being assigned to the user.
    pub struct Assignment {
        /// Assigning the Issue again, even to the same user, gives another.
        pub id: SmolStr,
        /// When it was made.
        pub at: Timestamp,
        /// Who made it.
        #[serde(default, skip_serializing_if = "is_default")]
        pub assigned_by: Option<SmolStr>,
    }

    /// A page of a project's Issues, as they are now. It is stored whole or refused whole.
    pub struct PushIssues {
        /// The project, which has been pushed before.
        pub project_id: SmolStr,
        /// The Issues.
        pub issues: Vec<Issue>,
    }
}

impl Issue {
    fn check(&self) -> Result<()> {
        check_id("id", &self.id)?;
        check_text("title", Some(&self.title))?;
        check_size("text", self.text.len(), TEXT_BYTES, "bytes")?;
        self.status.iter().try_for_each(|status| check_id("status", status))?;
        check_names("tags", &self.tags)?;
        let Some(Assignment { id, assigned_by, .. }) = &self.assignment else { return Ok(()) };
        check_id("assignment.id", id)?;
        assigned_by.iter().try_for_each(|name| check_id("assignment.assignedBy", name))
    }

    /// A host that counts no revisions still cannot bring back an assignment that has been replaced or revoked.
    fn is_older_than(&self, stored: &Self, history: &History) -> bool {
        let is_outdated = |new: &Assignment| {
            stored.assignment.as_ref().is_some_and(|present| new.at < present.at)
                || history.last_revoked.as_ref().is_some_and(|old| new.id == old.id || new.at < old.at)
        };
        let is_present = |new: &&Assignment| stored.assignment.as_ref().is_some_and(|present| present.id == new.id);
        self.revision < stored.revision
            || self.revision == stored.revision
                && self.assignment.as_ref().filter(|new| !is_present(new)).is_some_and(is_outdated)
    }
}

impl PushIssues {
    /// The same request from `caller`, as the core takes it. It counts each assignment once for each stand-in.
    pub fn transaction(self, caller: &Caller) -> Result<Transact<Intake>> {
        check_is_host(caller)?;
        check_id("projectId", &self.project_id)?;
        check_size("issues", self.issues.len(), PAGE_ITEMS, "Issues")?;
        for (index, issue) in self.issues.iter().enumerate() {
            issue.check().map_err(within(format!("issues[{index}]")))?;
        }
        let bytes = self.issues.iter().map(|issue| issue.title.len() + issue.text.len()).sum();
        check_size("issues", bytes, RESULT_BYTES, "bytes")?;
        let work = move |desk: &mut Scope<'_, '_>| {
            let missing = || Error::not_found(format_args!("project {:?}", self.project_id));
            let (project, mut intake) = (shelf::find(desk, &self.project_id)?.ok_or_else(missing)?, Intake::default());
            for issue in self.issues {
                desk.begin_cascade();
                take(desk, &project, issue, &mut intake)?;
            }
            Ok(intake)
        };
        Ok(Transact::new::<Desk>(work).weighing(bytes))
    }
}

fn take(desk: &mut Scope<'_, '_>, project: &Stored, mut issue: Issue, intake: &mut Intake) -> Result<()> {
    let (earlier, known) = (shelf::find_issue(desk, project, &issue.id)?, shelf::history(desk, project, &issue.id)?);
    if earlier.as_ref().is_some_and(|earlier| issue.is_older_than(earlier, &known)) {
        return Ok(());
    }
    let is_unaware = issue.assignment.is_none() && earlier.as_ref().is_some_and(|it| it.revision == issue.revision);
    let mut history = History { is_taken_here: known.is_taken_here && is_unaware && !issue.deleted, ..known.clone() };
    let before = earlier.and_then(|earlier| earlier.assignment.clone());
    if history.is_taken_here {
        issue.assignment = before.clone();
    } else if issue.deleted {
        issue = Issue { title: String::new(), text: String::new(), assignment: None, ..issue };
    }
    shelf::save_issue(desk, project, issue.clone())?;
    if let Some(old) = before.filter(|old| issue.assignment.as_ref().is_none_or(|new| new.id != old.id)) {
        assignments::revoke(desk, &project.project.id, &issue.id, &old.id)?;
        history.last_revoked = Some(old);
    }
    let is_offered = !history.is_taken_here;
    if history != known {
        shelf::save_history(desk, project, &issue.id, history);
    }
    if is_offered { assignments::offer(desk, &project.project, &issue, intake) } else { Ok(()) }
}
