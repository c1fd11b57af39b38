//! A provider of numbered feeds, which does as its test says.

use std::{collections::BTreeMap, num::NonZeroU32, sync::Arc, time::Duration};

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use quittance_engine::{Json, Timestamp};
use quittance_standins::provider::{
    Account, Collected, Event, Manifest, Position, Problem, Provider, ProviderError, ProviderResult, Resource,
    ResourcePage, ResourceQuery, Source, Start, async_trait,
};
use serde_json::{Value, json};

use crate::rig::{typed, until};

pub const PASSWORD: &str = "open-sesame";
const PAGE: usize = 2;

/// Clones share their feeds.
#[derive(Clone, Default)]
pub struct Board {
    pub needs_no_account: bool,
    pub calls_per_minute: Option<NonZeroU32>,
    pub shared: Arc<Mutex<Shared>>,
}

#[derive(Default)]
pub struct Shared {
    /// In place of [`PASSWORD`].
    pub password: Option<String>,
    pub logins: usize,
    feeds: BTreeMap<String, Feed>,
}

#[derive(Default)]
pub struct Feed {
    posts: Vec<Event>,
    /// What every call fails with.
    pub fault: Option<ProviderError>,
    /// While it is set, a collection has made its page and does not return.
    pub is_held: bool,
    /// It never runs out of empty pages.
    pub is_endless: bool,
    /// Each page begins with all that came before.
    pub repeats: bool,
    /// The checkpoint of each collection.
    pub asked: Vec<usize>,
}

impl Board {
    pub fn feed(&self, id: &str) -> MappedMutexGuard<'_, Feed> {
        MutexGuard::map(self.shared.lock(), |shared| shared.feeds.entry(id.into()).or_default())
    }

    /// Every post is dated 1970, so only its position can show that it is new.
    pub fn post(&self, id: &str, text: &str) {
        self.post_as(id, Event::new(text, text, Timestamp::default()));
    }

    pub fn post_as(&self, id: &str, event: Event) {
        let mut feed = self.feed(id);
        let position = Some(position(feed.posts.len() + 1));
        feed.posts.push(Event { position, ..event });
    }

    /// Waits until so many more collections have begun.
    pub async fn rounds(&self, id: &str, rounds: usize) {
        let wanted = self.feed(id).asked.len() + rounds;
        until("a collection", async || (self.feed(id).asked.len() >= wanted).then_some(())).await;
    }

    /// Posts, and waits until a collection that has the post is under way and held.
    pub async fn hold_with(&self, id: &str, text: &str) {
        let asked = {
            let mut feed = self.feed(id);
            let position = Some(position(feed.posts.len() + 1));
            feed.posts.push(Event { position, ..Event::new(text, text, Timestamp::default()) });
            feed.is_held = true;
            feed.asked.len()
        };
        until("a held collection", async || (self.feed(id).asked.len() > asked).then_some(())).await;
    }

    fn admit(&self, account: &Account, source: &Source) -> ProviderResult<()> {
        self.log_in(account)?;
        self.feed(&source.id).fault.clone().map_or(Ok(()), Err)
    }

    fn log_in(&self, account: &Account) -> ProviderResult<()> {
        if self.needs_no_account || account.secret.0 == self.shared.lock().password.as_deref().unwrap_or(PASSWORD) {
            return Ok(());
        }
        Err(ProviderError::new(Problem::AuthRequired, format!("{} is not the password", account.secret.0)))
    }
}

fn position(sequence: usize) -> Position {
    Position { partition: "one".into(), sequence: sequence as u64 }
}

fn checkpoint(read: usize) -> Json {
    typed(json!({"read": read}))
}

#[async_trait]
impl Provider for Board {
    fn manifest(&self) -> Manifest {
        let schema = typed(json!({"type": "object", "required": ["site"]}));
        Manifest {
            id: "board".into(),
            display_name: "Board".into(),
            resource_kinds: vec!["feed".into()],
            config_schema: (!self.needs_no_account).then_some(schema),
            secret_name: (!self.needs_no_account).then(|| "password".into()),
            calls_per_minute: self.calls_per_minute,
            ..Manifest::default()
        }
    }

    async fn check(&self, account: &Account) -> ProviderResult<()> {
        self.shared.lock().logins += 1;
        self.log_in(account)
    }

    async fn list_resources(&self, account: &Account, query: &ResourceQuery) -> ProviderResult<ResourcePage> {
        self.log_in(account)?;
        let resource = |id: &String| Resource { kind: "feed".into(), id: id.into(), name: id.clone() };
        let items = self.shared.lock().feeds.keys().filter(|id| id.contains(&query.query)).map(resource).collect();
        Ok(ResourcePage { items, next_cursor: None })
    }

    async fn validate(&self, account: &Account, source: &Source) -> ProviderResult<()> {
        self.admit(account, source)
    }

    async fn initialize(&self, _: &Account, source: &Source) -> ProviderResult<Start> {
        let posts = self.feed(&source.id).posts.len();
        Ok(Start { checkpoint: checkpoint(posts), position: Some(position(posts)) })
    }

    async fn collect(&self, account: &Account, source: &Source, from: &Json) -> ProviderResult<Collected> {
        let read = from.decode::<Value>().unwrap()["read"].as_u64().unwrap() as usize;
        let (page, is_held) = {
            let mut feed = self.feed(&source.id);
            feed.asked.push(read);
            let end = feed.posts.len().min(read + PAGE);
            let (events, next) = match feed.is_endless {
                true => (Vec::new(), read + 1),
                false => (feed.posts[if feed.repeats { 0 } else { read }..end].to_vec(), end),
            };
            let has_more = feed.is_endless || end < feed.posts.len();
            (Collected { events, next_checkpoint: checkpoint(next), has_more }, feed.is_held)
        };
        self.admit(account, source)?;
        while is_held && self.feed(&source.id).is_held {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        Ok(page)
    }
}
