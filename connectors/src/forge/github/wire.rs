//! The parts of GitHub's replies that are used.

use quittance_engine::{Timestamp, machines::SmolStr};
use serde::{Deserialize, de::IgnoredAny};

use crate::forge::service::{Change, Details, Kind, Listed, Repository, State, Thread, User};

/// An issue, a pull request listed among the issues, or a pull request in full.
#[derive(Deserialize)]
pub struct Issue {
    number: u64,
    title: String,
    body: Option<String>,
    user: Option<User>,
    state: SmolStr,
    #[serde(default)]
    html_url: String,
    #[serde(default)]
    labels: Vec<Label>,
    created_at: Timestamp,
    pub updated_at: Timestamp,
    pull_request: Option<IgnoredAny>,
    head: Option<Branch>,
    base: Option<Branch>,
    draft: Option<bool>,
    merged_at: Option<Timestamp>,
    mergeable_state: Option<String>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Label {
    Name(String),
    Full { name: Option<String> },
}

#[derive(Deserialize)]
struct Branch {
    #[serde(default)]
    r#ref: String,
    sha: SmolStr,
}

impl Issue {
    pub fn thread(&self, repository: &Repository) -> Thread {
        let kind = if self.pull_request.is_some() || self.head.is_some() { Kind::ChangeRequest } else { Kind::Issue };
        Thread { repository: repository.clone(), kind, number: self.number }
    }

    pub fn into_details(self, repository: &Repository) -> Details {
        let name = |label| match label {
            Label::Name(name) => Some(name),
            Label::Full { name } => name,
        };
        Details {
            thread: self.thread(repository),
            title: self.title,
            body: self.body.unwrap_or_default(),
            author: self.user,
            state: match (self.state.as_str(), self.merged_at) {
                ("open", _) => State::Open,
                (_, Some(_)) => State::Merged,
                (_, None) => State::Closed,
            },
            url: self.html_url,
            labels: self.labels.into_iter().filter_map(name).collect(),
            created_at: self.created_at,
            updated_at: self.updated_at,
            change: self.head.zip(self.base).map(|(head, base)| Change {
                head: Some(head.sha),
                source_branch: head.r#ref,
                target_branch: base.r#ref,
                draft: self.draft == Some(true),
                mergeability: self.mergeable_state,
            }),
        }
    }
}

#[derive(Deserialize)]
pub struct Notification {
    repository: Repository,
    subject: Subject,
    updated_at: Timestamp,
}

#[derive(Deserialize)]
struct Subject {
    r#type: SmolStr,
    url: Option<String>,
}

impl Notification {
    pub fn listed(&self) -> Option<Listed> {
        let kind = match self.subject.r#type.as_str() {
            "Issue" => Kind::Issue,
            "PullRequest" => Kind::ChangeRequest,
            _ => return None,
        };
        let number = self.subject.url.as_ref()?.rsplit('/').next()?.parse().ok()?;
        Some(Listed { thread: Thread { repository: self.repository.clone(), kind, number }, at: self.updated_at })
    }
}

/// An entry of a thread's timeline. Its `event` decides which fields it has.
#[derive(Deserialize)]
pub struct Entry {
    #[serde(default)]
    pub event: SmolStr,
    pub id: Option<u64>,
    pub actor: Option<User>,
    pub user: Option<User>,
    pub body: Option<String>,
    pub state: Option<String>,
    pub created_at: Option<Timestamp>,
    pub updated_at: Option<Timestamp>,
    pub submitted_at: Option<Timestamp>,
    pub committer: Option<Signature>,
    pub rename: Option<Rename>,
    pub assignee: Option<User>,
    pub requested_reviewer: Option<User>,
    pub requested_team: Option<Team>,
}

impl Entry {
    pub fn at(&self) -> Option<Timestamp> {
        self.submitted_at.or(self.updated_at).or(self.created_at)
    }
}

#[derive(Deserialize)]
pub struct Signature {
    pub date: Timestamp,
}

#[derive(Deserialize)]
pub struct Rename {
    pub from: String,
    pub to: String,
}

#[derive(Deserialize)]
pub struct Team {
    pub name: String,
}

/// A comment on a thread, or on a line of its diff.
#[derive(Deserialize)]
pub struct Comment {
    pub id: u64,
    pub user: Option<User>,
    pub body: Option<String>,
    #[serde(default)]
    pub html_url: String,
    pub updated_at: Timestamp,
    pub path: Option<String>,
    pub commit_id: Option<SmolStr>,
    pub pull_request_review_id: Option<u64>,
}

#[derive(Deserialize)]
pub struct Review {
    pub id: u64,
    pub user: Option<User>,
    pub body: Option<String>,
    pub state: String,
    #[serde(default)]
    pub html_url: String,
    pub submitted_at: Option<Timestamp>,
    pub commit_id: Option<SmolStr>,
}

#[derive(Deserialize)]
pub struct CheckRun {
    pub id: u64,
    pub name: String,
    pub status: String,
    pub conclusion: Option<String>,
    pub html_url: Option<String>,
    pub completed_at: Option<Timestamp>,
    #[serde(default)]
    pub output: Output,
}

#[derive(Default, Deserialize)]
pub struct Output {
    pub summary: Option<String>,
}

#[derive(Deserialize)]
pub struct Status {
    pub id: u64,
    pub context: String,
    pub state: String,
    pub description: Option<String>,
    pub target_url: Option<String>,
    pub updated_at: Timestamp,
}
