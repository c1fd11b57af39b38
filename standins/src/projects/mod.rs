//! Projects, their Issues, and what is assigned to a user. The host owns all of these, and pushes each user's view.
//!
//! An assignment is an event of the project's source. So it takes the path of any other event, and each stand-in has
//! it once however it comes.

mod assignments;
mod coordinator;
mod coverage;
mod delegation;
mod issues;
mod publishing;
mod shelf;

pub use assignments::{AssignmentRef, AssignmentTask, AssignmentTasks, FindAssignmentTasks};
pub(crate) use assignments::{Scrutiny, lacks_permission, lane_for, objection};
pub use coordinator::{GroupRef, TellLeader};
pub use coverage::{Covering, SwitchProject};
pub(crate) use coverage::{check_connection, keep_boundaries};
pub use delegation::{DelegateIssue, Delegated};
pub use issues::{Assignment, Issue, PushIssues};
pub use publishing::Publish;
pub(crate) use publishing::clear_publication;
use quittance_engine::{
    Caller, Error, ErrorCode, Result,
    decide::Transact,
    limits::{check_id, check_size, check_text},
    machines::SmolStr,
    read::{self, Page},
};
pub(crate) use shelf::{find, find_issue, issues};

use crate::{
    Desk, is_default,
    provider::Source,
    records::Records,
    settings::{self, Execution, Settings},
    work,
};

/// The built-in provider, and its one kind of source.
pub const PROJECT: &str = "project";

const GROUPS: usize = 32;

crate::messages! {
    /// A project, as one user has it.
    pub struct Project {
        /// Names it for ever.
        pub id: SmolStr,
        /// A name for people.
        #[serde(default)]
        pub name: String,
        /// Rises with the host's changes. A push with a lower one than is stored changes nothing.
        #[serde(default)]
        pub revision: u64,
        /// What the user may do in it. Once they have left it, or it is deleted, that is nothing.
        pub permissions: Permissions,
        /// Nothing more begins in a project that is archived.
        #[serde(default, skip_serializing_if = "is_default")]
        pub archived: bool,
        /// Its collaboration groups.
        #[serde(default, skip_serializing_if = "is_default")]
        pub groups: Vec<ProjectGroup>,
        /// What writes a comment. It gets the text as `prompt`, and `context: {projectId, issueId}`.
        #[serde(default, skip_serializing_if = "is_default")]
        pub publisher: Option<Execution>,
    }

    /// What a user may do in a project. The others count only with `read`.
    #[derive(Copy, Default)]
    #[serde(default)]
    #[schemars(rename = "ProjectPermissions")]
    pub struct Permissions {
        /// See it, and talk to its groups' leaders.
        pub read: bool,
        /// Have stand-ins work on their assignments.
        pub execute: bool,
        /// Publish to its Issues.
        pub comment: bool,
    }

    /// Some of a project's members.
    pub struct ProjectGroup {
        /// Names it within its project.
        pub id: SmolStr,
        /// The agent that leads it. One that a person leads has none.
        #[serde(default, skip_serializing_if = "is_default")]
        pub leader: Option<Leader>,
    }

    /// An agent that leads a group.
    pub struct Leader {
        /// A name for people.
        pub name: String,
        /// What it is to do.
        #[serde(default)]
        pub instructions: String,
        /// What runs it.
        pub execution: Execution,
        /// Whether it may touch whatever its runner may, though it reads the project's text.
        #[serde(default, skip_serializing_if = "is_default")]
        pub unconfined: bool,
    }

    /// A project to store.
    pub struct SaveProject {
        /// All of it.
        pub project: Project,
    }

    /// Names a project.
    pub struct ProjectRef {
        /// Its id.
        pub project_id: SmolStr,
    }

    /// Asks for the projects that a user may read, the latest to be pushed for the first time first.
    #[derive(Default)]
    pub struct ListProjects {
        /// The `nextCursor` of the page before.
        pub cursor: Option<String>,
        /// The most items; 100 by default.
        pub limit: Option<usize>,
    }

    /// A project as its member sees it. What runs its leaders and its publisher is the host's to know.
    pub struct ProjectView {
        /// Its id.
        pub project_id: SmolStr,
        /// A name for people. It is untrusted.
        pub name: String,
        /// What the user may do in it.
        pub permissions: Permissions,
        /// Whether it is archived.
        pub archived: bool,
        /// The groups that an agent leads.
        pub led_groups: Vec<SmolStr>,
        /// The stand-ins that are connected to it.
        pub stand_ins: Vec<Covering>,
    }
}

/// The source that a project is. With [`Source::WILDCARD`], it is all of them.
pub fn source(id: impl Into<SmolStr>) -> Source {
    Source { provider_id: PROJECT.into(), profile: None, kind: PROJECT.into(), id: id.into() }
}

/// The project that a source is, if it is one.
pub(crate) fn id_in(source: &Source) -> Option<&SmolStr> {
    (source.provider_id == PROJECT).then_some(&source.id)
}

/// The host says what a user may do, so the user's own token must not.
fn check_is_host(caller: &Caller) -> Result<()> {
    let message = "only the host pushes projects and Issues, which needs the host grant";
    caller.has_host_grant().then_some(()).ok_or_else(|| Error::new(ErrorCode::PermissionDenied, message))
}

impl Project {
    fn allows(&self, permission: fn(Permissions) -> bool) -> bool {
        self.permissions.read && !self.archived && permission(self.permissions)
    }

    fn shown(&self, settings: &Settings) -> ProjectView {
        ProjectView {
            project_id: self.id.clone(),
            name: self.name.clone(),
            permissions: self.permissions,
            archived: self.archived,
            led_groups: self.groups.iter().filter(|it| it.leader.is_some()).map(|it| it.id.clone()).collect(),
            stand_ins: settings.stand_ins().filter_map(|stand_in| Covering::of(stand_in, &self.id)).collect(),
        }
    }

    fn check(&self) -> Result<()> {
        check_id("id", &self.id)?;
        if self.id == Source::WILDCARD {
            return Err(Error::bad_request("id cannot be \"*\", which stands for every project"));
        }
        check_text("name", Some(&self.name))?;
        check_size("groups", self.groups.len(), GROUPS, "groups")?;
        for (index, ProjectGroup { id, leader }) in self.groups.iter().enumerate() {
            let checked = check_id("id", id).and_then(|()| {
                leader.iter().try_for_each(|leader| {
                    settings::check_stand_in(&leader.as_stand_in()).map_err(settings::within("leader"))
                })
            });
            checked.map_err(settings::within(format!("groups[{index}]")))?;
            if self.groups[..index].iter().any(|other| other.id == *id) {
                return Err(Error::bad_request(format!("groups has {id:?} twice")));
            }
        }
        self.publisher.iter().try_for_each(|publisher| publisher.check("publisher"))
    }
}

impl SaveProject {
    /// The same request from `caller`, as the core takes it.
    pub fn transaction(self, caller: &Caller) -> Result<Transact<ProjectView>> {
        check_is_host(caller)?;
        self.project.check().map_err(settings::within("project"))?;
        Ok(Transact::new::<Desk>(move |desk| {
            let stored = shelf::save(desk, self.project)?;
            if !stored.allows(|may| may.execute) {
                assignments::drop_pending(desk, &stored.id)?;
            }
            work::revoke_unauthorized(desk)?;
            Ok(stored.shown(&*desk.settings()?))
        }))
    }
}

impl ProjectRef {
    /// The project that it names, if the user may read that.
    pub fn read(&self, mut records: &read::Records<'_>) -> Result<ProjectView> {
        Ok(shelf::readable(&mut records, &self.project_id)?.project.shown(&*records.settings()?))
    }
}

impl ListProjects {
    /// Answers it.
    pub fn read(&self, mut records: &read::Records<'_>) -> Result<Page<ProjectView>> {
        let settings = records.settings()?;
        let show = |project: Project| project.permissions.read.then(|| project.shown(&settings));
        shelf::projects(records, self.cursor.as_deref(), self.limit, show)
    }
}
