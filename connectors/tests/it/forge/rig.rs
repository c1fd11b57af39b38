//! A provider and its fake, and as much of a host as the tests need.

use std::{collections::HashSet, sync::Arc};

use quittance_connectors::{GitHub, GitLab};
use quittance_engine::Json;
use quittance_standins::provider::{
    Account, Checked, Collected, Event, Position, Provider, ProviderResult, Secret, Source,
};
use serde_json::{Value, json};

use super::fake::{self, Dialect, Fake, Request, Response, TOKEN, world::World};

pub struct Rig {
    /// As the host calls it, with every request and answer held to the contract.
    pub provider: Checked,
    pub bare: Arc<dyn Provider>,
    pub fake: Fake,
    pub account: Account,
    pub source: Source,
}

pub fn encode(value: Value) -> Json {
    Json::encode(&value).unwrap()
}

pub fn types(events: &[Event]) -> Vec<&str> {
    events.iter().map(|event| event.event_type.as_deref().unwrap()).collect()
}

impl Rig {
    pub async fn github() -> Self {
        Self::new(Arc::new(GitHub::new()), fake::github::answer).await
    }

    pub async fn gitlab() -> Self {
        let rig = Self::new(Arc::new(GitLab::new()), fake::gitlab::answer).await;
        rig.with(|world| world.throttled = true);
        rig
    }

    async fn new(bare: Arc<dyn Provider>, dialect: Dialect) -> Self {
        let provider = Checked::new(bare.clone()).unwrap();
        let fake = Fake::start(dialect).await;
        let config = encode(json!({"baseUrl": fake.url}));
        let account = Account { profile: "me".into(), config, secret: Secret(TOKEN.into()) };
        let (provider_id, profile) = (provider.manifest().id, Some("me".into()));
        let source = Source { provider_id, profile, kind: "repository".into(), id: "acme/app".into() };
        Self { provider, bare, fake, account, source }
    }

    pub fn is_github(&self) -> bool {
        self.source.provider_id == "github"
    }

    pub fn personal(&self) -> Source {
        Source { kind: "personal".into(), id: "".into(), ..self.source.clone() }
    }

    pub fn with<T>(&self, change: impl FnOnce(&mut World) -> T) -> T {
        change(&mut self.fake.state().world)
    }

    pub fn hook(&self, hook: impl FnMut(&mut World, &Request, &mut Response) + Send + 'static) {
        self.fake.state().hook = Some(Box::new(hook));
    }

    /// The requests since it was last asked, with their statuses.
    pub fn requests(&self) -> Vec<(Request, u16)> {
        std::mem::take(&mut self.fake.state().log)
    }

    /// Connects the repository, a day after what has happened so far.
    pub async fn connect(&self) -> Connection<'_> {
        self.with(|world| world.pass(86_400));
        self.connect_now(self.source.clone()).await
    }

    pub async fn connect_now(&self, source: Source) -> Connection<'_> {
        self.provider.validate(&self.account, &source).await.unwrap();
        let start = self.provider.initialize(&self.account, &source).await.unwrap();
        let (checkpoint, began) = (start.checkpoint, start.position.unwrap());
        Connection { rig: self, source, checkpoint, began, stored: HashSet::new(), repeats: 0 }
    }
}

pub struct Connection<'a> {
    rig: &'a Rig,
    source: Source,
    pub checkpoint: Json,
    began: Position,
    stored: HashSet<(String, String)>,
    /// How many events came that were stored already.
    pub repeats: usize,
}

impl Connection<'_> {
    /// One page. It moves nothing.
    pub async fn page(&self) -> ProviderResult<Collected> {
        let page = self.rig.provider.collect(&self.rig.account, &self.source, &self.checkpoint).await?;
        assert!(page.events.is_sorted_by_key(|event| event.at));
        assert!(page.next_checkpoint.as_str().len() < 40 << 10);
        for event in &page.events {
            let position = event.position.as_ref().unwrap();
            assert!(position.partition == self.began.partition && position.sequence > self.began.sequence);
        }
        Ok(page)
    }

    /// Whether it is new.
    pub fn store(&mut self, event: &Event) -> bool {
        let new = self.stored.insert((event.object_id.clone().unwrap().into(), event.version.clone().unwrap().into()));
        self.repeats += usize::from(!new);
        new
    }

    /// The new events of all the pages that there are.
    pub async fn poll(&mut self) -> Vec<Event> {
        let mut events = Vec::new();
        for _ in 0..200 {
            let page = self.page().await.unwrap();
            events.extend(page.events.into_iter().filter(|event| self.store(event)));
            self.checkpoint = page.next_checkpoint;
            if !page.has_more {
                return events;
            }
        }
        panic!("the pages do not end");
    }

    /// The events of a change that is made ten seconds from now.
    pub async fn after<T>(&mut self, change: impl FnOnce(&mut World) -> T) -> Vec<Event> {
        self.rig.with(|world| world.pass(10));
        self.rig.with(change);
        self.poll().await
    }
}
