//! What each service has to supply, in terms that both share.

use std::fmt;

use quittance_engine::{Timestamp, machines::SmolStr};
use quittance_standins::provider::{ProviderResult, async_trait};
use reqwest::Url;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    api::Api,
    checkpoint::Known,
    events::Activity,
    paging::Page,
    read::{Item, Wanted},
};

/// One forge's API.
#[async_trait]
pub trait Service: Send + Sync + 'static {
    const ID: &str;
    const NAME: &str;
    const SECRET: &str;
    const DEFAULT_URL: &str;
    /// Sent with every request.
    const HEADERS: &[(&str, &str)];
    /// Whether a repository may lie more than one level down.
    const SUBGROUPS: bool;

    /// The root of the API, given that or the address of the site.
    fn root(url: Url) -> Url;

    /// Follows a rename.
    async fn repository(api: &Api, name: &str) -> ProviderResult<Repository>;

    /// The account's repositories. The service may narrow them to `words`.
    async fn repositories(api: &Api, words: &str, page: Option<&str>) -> ProviderResult<Page<Repository>>;

    /// The threads that have changed from `since` on, and perhaps some older ones.
    async fn changed(api: &Api, repository: &Repository, since: Timestamp) -> ProviderResult<Vec<Listed>>;

    /// Likewise, the threads that the account has been notified of, read or not.
    async fn inbox(api: &Api, within: Option<&Repository>, since: Timestamp) -> ProviderResult<Vec<Listed>>;

    /// The threads that are worth remembering when a repository is connected.
    async fn recent(api: &Api, repository: &Repository) -> ProviderResult<Vec<Details>>;

    async fn details(api: &Api, thread: &Thread) -> ProviderResult<Details>;

    /// What has happened in a thread from `since` on, and perhaps before, other than its opening and its checks.
    async fn history(
        api: &Api,
        details: &Details,
        known: Option<&Known>,
        since: Timestamp,
    ) -> ProviderResult<Vec<Activity>>;

    /// The failed checks of an open change request's head, at least from `since` on. `head` is given if it is known.
    async fn failures(
        api: &Api,
        thread: &Thread,
        head: Option<&str>,
        since: Timestamp,
    ) -> ProviderResult<Vec<Activity>>;

    /// A page of any view but `details`.
    async fn view(api: &Api, wanted: &Wanted) -> ProviderResult<Page<Item>>;

    /// Where a thread's comments are posted.
    fn comments_url(api: &Api, thread: &Thread) -> Url;

    /// `text`, written so that the service takes none of it for a command.
    fn inert(text: &str) -> String;
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Repository {
    /// It outlives the name.
    pub id: u64,
    #[serde(rename = "full_name", alias = "path_with_namespace")]
    pub name: SmolStr,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Issue,
    /// A pull request or a merge request.
    ChangeRequest,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Issue => "issue",
            Self::ChangeRequest => "change_request",
        }
    }
}

/// An issue or a change request. It is stored as an array, since a checkpoint holds many.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "StoredThread", into = "StoredThread")]
pub struct Thread {
    pub repository: Repository,
    pub kind: Kind,
    pub number: u64,
}

type StoredThread = (u64, SmolStr, Kind, u64);

impl Thread {
    /// What stays the same when its repository is renamed.
    pub fn key(&self) -> (u64, Kind, u64) {
        (self.repository.id, self.kind, self.number)
    }
}

impl From<StoredThread> for Thread {
    fn from((id, name, kind, number): StoredThread) -> Self {
        Self { repository: Repository { id, name }, kind, number }
    }
}

impl From<Thread> for StoredThread {
    fn from(thread: Thread) -> Self {
        (thread.repository.id, thread.repository.name, thread.kind, thread.number)
    }
}

/// In the words of a read's query, so that an agent can ask for more.
impl fmt::Display for Thread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {}", self.repository.name, self.kind.name(), self.number)
    }
}

/// A thread, and when a listing says that it last changed.
pub struct Listed {
    pub thread: Thread,
    pub at: Timestamp,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct User {
    pub id: u64,
    #[serde(alias = "username")]
    pub login: String,
}

/// A thread as it is now.
pub struct Details {
    pub thread: Thread,
    pub title: String,
    pub body: String,
    pub author: Option<User>,
    pub state: State,
    pub url: String,
    pub labels: Vec<String>,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    pub change: Option<Change>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum State {
    Open,
    Closed,
    Merged,
}

/// What only a change request has.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Change {
    /// The head commit.
    pub head: Option<SmolStr>,
    pub source_branch: String,
    pub target_branch: String,
    pub draft: bool,
    /// The service's own word for whether it can be merged.
    pub mergeability: Option<String>,
}

impl Details {
    pub fn head(&self) -> Option<&SmolStr> {
        self.change.as_ref()?.head.as_ref()
    }
}
