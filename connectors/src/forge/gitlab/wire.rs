//! The parts of GitLab's replies that are used.

use quittance_engine::{Timestamp, machines::SmolStr};
use serde::Deserialize;

use crate::forge::service::{Change, Details, Kind, Listed, Repository, State, Thread, User};

/// An issue or a merge request.
#[derive(Deserialize)]
pub struct Issue {
    iid: u64,
    title: String,
    description: Option<String>,
    author: Option<User>,
    pub state: SmolStr,
    #[serde(default)]
    web_url: String,
    #[serde(default)]
    labels: Vec<String>,
    created_at: Timestamp,
    pub updated_at: Timestamp,
    pub sha: Option<SmolStr>,
    source_branch: Option<String>,
    target_branch: Option<String>,
    draft: Option<bool>,
    detailed_merge_status: Option<String>,
    /// Not in lists.
    pub head_pipeline: Option<Pipeline>,
}

impl Issue {
    pub fn thread(&self, repository: &Repository, kind: Kind) -> Thread {
        Thread { repository: repository.clone(), kind, number: self.iid }
    }

    pub fn into_details(self, repository: &Repository, kind: Kind) -> Details {
        Details {
            thread: self.thread(repository, kind),
            title: self.title,
            body: self.description.unwrap_or_default(),
            author: self.author,
            state: match self.state.as_str() {
                "closed" => State::Closed,
                "merged" => State::Merged,
                _ => State::Open,
            },
            url: self.web_url,
            labels: self.labels,
            created_at: self.created_at,
            updated_at: self.updated_at,
            change: self.source_branch.zip(self.target_branch).map(|(source_branch, target_branch)| Change {
                head: self.sha,
                source_branch,
                target_branch,
                draft: self.draft == Some(true),
                mergeability: self.detailed_merge_status,
            }),
        }
    }
}

#[derive(Deserialize)]
pub struct Todo {
    project: Option<Repository>,
    target_type: SmolStr,
    target: Option<Target>,
    created_at: Timestamp,
}

#[derive(Deserialize)]
struct Target {
    iid: Option<u64>,
    updated_at: Option<Timestamp>,
}

impl Todo {
    pub fn listed(&self) -> Option<Listed> {
        let kind = match self.target_type.as_str() {
            "Issue" | "WorkItem" => Kind::Issue,
            "MergeRequest" => Kind::ChangeRequest,
            _ => return None,
        };
        let thread = Thread { repository: self.project.clone()?, kind, number: self.target.as_ref()?.iid? };
        Some(Listed { thread, at: self.created_at })
    }

    /// Its thread, at the time of that one's latest change.
    pub fn followed(&self) -> Option<Listed> {
        let at = self.target.as_ref()?.updated_at.unwrap_or_default().max(self.created_at);
        Some(Listed { at, ..self.listed()? })
    }
}

/// A comment, or with `system`, GitLab's record of a change.
#[derive(Deserialize)]
pub struct Note {
    pub id: u64,
    pub body: Option<String>,
    pub author: Option<User>,
    #[serde(default)]
    pub system: bool,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    pub resolved_at: Option<Timestamp>,
    pub position: Option<Place>,
    internal: Option<bool>,
    /// The older name for `internal`.
    confidential: Option<bool>,
}

impl Note {
    pub fn is_internal(&self) -> bool {
        self.internal.or(self.confidential) == Some(true)
    }

    /// The file that it is on.
    pub fn path(&self) -> Option<String> {
        self.position.as_ref()?.new_path.clone()
    }
}

#[derive(Deserialize)]
pub struct Place {
    new_path: Option<String>,
}

#[derive(Deserialize)]
pub struct StateEvent {
    pub id: u64,
    pub user: Option<User>,
    pub state: SmolStr,
    pub created_at: Timestamp,
}

#[derive(Deserialize)]
pub struct Pipeline {
    pub id: u64,
    pub project_id: Option<u64>,
    pub sha: SmolStr,
    pub status: String,
    #[serde(default)]
    pub web_url: String,
    pub updated_at: Timestamp,
    pub finished_at: Option<Timestamp>,
}

/// A job, or a commit status.
#[derive(Deserialize)]
pub struct Job {
    pub id: u64,
    pub name: String,
    pub status: String,
    pub description: Option<String>,
    pub target_url: Option<String>,
    pub finished_at: Option<Timestamp>,
}

#[derive(Deserialize)]
pub struct Approvals {
    pub approved: Option<bool>,
    pub approvals_left: Option<u64>,
    pub approved_by: Vec<Approval>,
}

#[derive(Deserialize)]
pub struct Approval {
    pub user: User,
}
