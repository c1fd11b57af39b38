//! Reading one view of a thread.

use std::num::NonZeroU64;

use quittance_engine::{Timestamp, machines::SmolStr};
use quittance_standins::provider::{Problem, ProviderError, ProviderResult, Read, ReadPage, Source};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    api::Api,
    events::cut,
    failure::{bad_request, encode},
    paging::Page,
    resources::{named, repository_of},
    service::{Change, Details, Kind, Repository, Service, State, Thread, User},
};

/// With [`TEXT_BYTES`], it keeps a page within the host's 8 MiB however its text is escaped.
pub const SMALL: (&str, &str) = ("per_page", "20");
const TEXT_BYTES: usize = 64 << 10;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Query {
    entity_kind: Kind,
    number: NonZeroU64,
    view: View,
    /// For checks and statuses, a commit's whole SHA. Without it, the head when the first page is read.
    sha: Option<SmolStr>,
    /// For a personal source, the owner/name of the repository that the thread is in.
    repository: Option<String>,
}

/// An issue has only details and comments. No one view tells whether a change request may be merged.
#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum View {
    Details,
    Comments,
    /// Comments on lines of the diff.
    ReviewComments,
    /// GitHub's check runs, or GitLab's pipelines.
    Checks,
    /// Commit statuses, which on GitLab include the pipelines' jobs.
    Statuses,
    /// GitHub's reviews, or the state of GitLab's approvals.
    Reviews,
    /// The same as reviews.
    Approvals,
}

/// A query with its commit resolved.
pub struct Wanted {
    pub thread: Thread,
    pub view: View,
    /// Empty unless the view is of a commit.
    pub sha: SmolStr,
    /// The page, unless it is the first.
    pub next: Option<String>,
}

#[derive(Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Item {
    pub id: String,
    /// A thread's title, a check's name, or the file that a comment is on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// Whether the text is only the beginning.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub author: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// The commit that it is about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sha: Option<SmolStr>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub labels: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub change: Option<Change>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approved_by: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approvals_left: Option<u64>,
}

pub fn login(user: Option<User>) -> Option<String> {
    user.map(|user| user.login)
}

impl From<Details> for Item {
    fn from(details: Details) -> Self {
        let state = match details.state {
            State::Open => "open",
            State::Closed => "closed",
            State::Merged => "merged",
        };
        Self {
            id: details.thread.number.to_string(),
            title: Some(details.title),
            text: Some(details.body),
            author: login(details.author),
            state: Some(state.into()),
            at: Some(details.updated_at),
            url: Some(details.url),
            labels: details.labels,
            change: details.change,
            ..Self::default()
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Cursor {
    instance: String,
    repository: u64,
    sha: SmolStr,
    next: String,
}

pub async fn page<S: Service>(api: &Api<'_>, read: &Read) -> ProviderResult<ReadPage> {
    let query: Query = read.query.decode().map_err(|error| bad_request(format!("the query does not fit: {error}")))?;
    query.check()?;
    let cursor = read.cursor.as_deref().map(serde_json::from_str::<Cursor>).transpose();
    let cursor = cursor.map_err(|_| bad_request("the cursor is not one that a read gave"))?;

    let thread = query.thread::<S>(api, &read.source).await?;
    let (instance, repository) = (api.instance(), thread.repository.id);
    if cursor.as_ref().is_some_and(|cursor| cursor.instance != instance || cursor.repository != repository) {
        return Err(bad_request("the name now belongs to another repository than at the first page; read afresh"));
    }
    let details = S::details(api, &thread).await?;
    let (sha, next) = match cursor {
        Some(cursor) => (cursor.sha, Some(cursor.next)),
        None if query.is_of_commit() => {
            let none = || ProviderError::new(Problem::NotFound, "the change request has no commit yet");
            (query.sha.as_ref().or(details.head()).ok_or_else(none)?.to_lowercase().into(), None)
        }
        None => Default::default(),
    };
    let wanted = Wanted { thread, view: query.view, sha, next };
    let page = match query.view {
        View::Details => Page { items: vec![details.into()], next: None },
        _ => S::view(api, &wanted).await?,
    };

    let items = page.items.into_iter().map(|mut item| {
        item.truncated = item.text.as_mut().is_some_and(|text| cut(text, TEXT_BYTES));
        encode(&item)
    });
    let cursor = page.next.map(|next| encode(&Cursor { instance, repository, sha: wanted.sha, next })).transpose()?;
    Ok(ReadPage { items: items.collect::<Result<_, _>>()?, next_cursor: cursor.map(|cursor| cursor.as_str().into()) })
}

impl Query {
    fn is_of_commit(&self) -> bool {
        matches!(self.view, View::Checks | View::Statuses)
    }

    fn check(&self) -> ProviderResult<()> {
        let is_sha = |sha: &str| matches!(sha.len(), 40 | 64) && sha.bytes().all(|byte| byte.is_ascii_hexdigit());
        match &self.sha {
            _ if self.entity_kind == Kind::Issue && !matches!(self.view, View::Details | View::Comments) => {
                Err(bad_request("an issue has only the views details and comments"))
            }
            Some(_) if !self.is_of_commit() => Err(bad_request("sha goes only with the views checks and statuses")),
            Some(sha) if !is_sha(sha) => Err(bad_request("sha must be a commit's whole SHA, of 40 or 64 hex digits")),
            _ => Ok(()),
        }
    }

    /// The thread, if it belongs to the source. The token itself may see much more.
    async fn thread<S: Service>(&self, api: &Api<'_>, source: &Source) -> ProviderResult<Thread> {
        let within = |repository: Repository| Thread { repository, kind: self.entity_kind, number: self.number.get() };
        let denied = |message| ProviderError::new(Problem::Denied, message);
        match (repository_of::<S>(api, source).await?, &self.repository) {
            (Some(own), Some(name)) if ![&own.name, &source.id].iter().any(|own| own.eq_ignore_ascii_case(name)) => {
                Err(denied("a repository source reads only its own repository"))
            }
            (Some(own), _) => Ok(within(own)),
            (None, None) => Err(bad_request("a read of a personal source needs repository, as owner/name")),
            (None, Some(name)) => {
                let thread = within(named::<S>(api, name).await?);
                let inbox = S::inbox(api, Some(&thread.repository), Timestamp::default()).await?;
                let found = inbox.iter().any(|listed| listed.thread.key() == thread.key());
                found.then_some(thread).ok_or_else(|| denied("a personal source reads only the threads in its inbox"))
            }
        }
    }
}
