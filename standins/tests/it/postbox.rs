//! A provider with reads and actions, whose sending a test steers.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use parking_lot::Mutex;
use quittance_engine::{Engine, Json};
use quittance_standins::{StandIns, connections, provider::*};
use serde_json::{Value, json};

use crate::rig::*;

#[derive(Clone, Default)]
pub struct Postbox(pub Arc<Mutex<Outside>>);

#[derive(Default)]
pub struct Outside {
    /// Each event, under its folder.
    arrived: Vec<(String, Value)>,
    /// The payload of each delivery that got out.
    pub sent: Vec<Value>,
    /// What goes wrong with the next deliveries.
    pub mishaps: VecDeque<Mishap>,
    pub is_logged_out: bool,
    /// While it is set, a read that has begun gives nothing.
    pub holds_reads: bool,
    pub reads: usize,
    /// Whether a connection begins at a place, and not at a time.
    pub is_numbered: bool,
    pub calls_per_minute: Option<u32>,
    pub review_timeout: Option<Duration>,
}

pub enum Mishap {
    Refuse,
    DropTheLink,
    Hang,
}

pub fn folder(id: &str) -> Value {
    json!({"providerId": "post", "profile": "me", "kind": "folder", "id": id})
}

pub fn connection(id: &str, policy: Value) -> Value {
    let mut connection = folder(id);
    connection["policy"] = policy;
    connection
}

impl Postbox {
    /// A host with this provider, and no account yet.
    pub async fn host(&self) -> Rig {
        let mut stand_ins = StandIns::default().provider(self.clone());
        stand_ins.collect_every = Duration::from_millis(10);
        stand_ins.review_timeout = self.0.lock().review_timeout.unwrap_or(stand_ins.review_timeout);
        let impatient = || Engine::builder().settings(|settings| settings.close_grace = Duration::ZERO);
        Rig::with(move || impatient().with(&stand_ins)).await
    }

    pub async fn sign_in(&self, rig: &Rig) {
        let account = json!({"providerId": "post", "profile": "me", "config": {}, "secret": "hunter2"});
        connections::save_account(&rig.engine, typed(account)).await.unwrap();
    }

    /// The primary is connected to the folders `in` and `other`, and is at work on the event `m1` from the first.
    pub async fn at_work(auto_reply: bool) -> (Self, Rig, Job) {
        Self::default().put_to_work(auto_reply).await
    }

    pub async fn put_to_work(self, auto_reply: bool) -> (Self, Rig, Job) {
        let post = self;
        let (rig, policy) = (post.host().await, json!({"immediate": true, "autoReply": auto_reply}));
        post.sign_in(&rig).await;
        let connections = [connection("in", policy.clone()), connection("other", policy)];
        rig.edit(|settings| settings["primary"] = stand_in("primary", &connections)).await;
        post.receive("in", event_with("m1", json!({"senderId": "ann"})));
        let job = rig.take().await;
        (post, rig, job)
    }

    pub fn receive(&self, folder: &str, mut event: Value) {
        event["eventType"] = "letter".into();
        self.0.lock().arrived.push((folder.into(), event));
    }

    pub fn sent(&self) -> Vec<Value> {
        self.0.lock().sent.clone()
    }

    fn now(&self) -> Json {
        typed(json!({"seen": self.0.lock().arrived.len()}))
    }
}

#[async_trait]
impl Provider for Postbox {
    fn manifest(&self) -> Manifest {
        let (any, advice) = (json!({"type": "object"}), ["Mind the stamps."]);
        let action = |id| json!({"id": id, "description": id, "resourceKinds": ["folder"], "inputSchema": any, "resultSchema": any});
        typed(json!({
            "id": "post", "displayName": "Post", "resourceKinds": ["folder"], "eventTypes": ["letter"], "versionedEventTypes": [],
            "configSchema": any, "secretName": "password", "callsPerMinute": self.0.lock().calls_per_minute,
            "resourceQuerySchema": {"type": "object", "required": ["town"]},
            "assistance": {"observe": advice, "prepare": advice, "notifyWhen": advice, "confirmBefore": advice},
            "read": {"inputSchema": any, "itemSchema": any, "pagination": "cursor"},
            "actions": [action("reply"), action("send_email"), action("stamp")],
        }))
    }

    async fn check(&self, _: &Account) -> ProviderResult<()> {
        Ok(())
    }

    async fn list_resources(&self, account: &Account, _: &ResourceQuery) -> ProviderResult<ResourcePage> {
        if self.0.lock().is_logged_out {
            return Err(ProviderError::new(Problem::AuthRequired, format!("{} is wrong", account.secret.0)));
        }
        Ok(typed(json!({"items": [{"kind": "folder", "id": "in", "name": "In"}]})))
    }

    async fn validate(&self, _: &Account, _: &Source) -> ProviderResult<()> {
        Ok(())
    }

    async fn initialize(&self, _: &Account, _: &Source) -> ProviderResult<Start> {
        let position = self.0.lock().is_numbered.then(|| Position { partition: "1".into(), sequence: 0 });
        Ok(Start { checkpoint: self.now(), position })
    }

    async fn collect(&self, _: &Account, source: &Source, checkpoint: &Json) -> ProviderResult<Collected> {
        let (arrived, seen) = (self.0.lock().arrived.clone(), plain(checkpoint)["seen"].as_u64().unwrap() as usize);
        let events =
            arrived[seen..].iter().filter(|(folder, _)| *folder == source.id).map(|(_, event)| typed(event.clone()));
        Ok(Collected {
            events: events.collect(),
            next_checkpoint: typed(json!({"seen": arrived.len()})),
            has_more: false,
        })
    }

    async fn read(&self, _: &Account, read: &Read) -> ProviderResult<ReadPage> {
        self.0.lock().reads += 1;
        while self.0.lock().holds_reads {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        let page: u32 = read.cursor.as_ref().map_or(1, |cursor| cursor.parse().unwrap());
        let item = json!({"id": format!("{}-{page}", read.source.id), "query": read.query});
        Ok(ReadPage { items: vec![typed(item)], next_cursor: (page < 2).then(|| "2".into()) })
    }

    async fn draft(&self, _: &Account, Action { input, original, .. }: &Action) -> ProviderResult<Draft> {
        let (input, sender) = (plain(input), original.as_ref().and_then(|event| event.sender_id.as_ref()));
        let to = sender.map_or_else(|| input["to"][0].as_str().unwrap_or("a list").to_owned(), ToString::to_string);
        let (content, payload) =
            (input["text"].as_str().unwrap().into(), typed(json!({"to": to, "text": input["text"]})));
        Ok(Draft { recipients: vec![to], content, only_to_sender: sender.is_some(), payload })
    }

    async fn execute(&self, _: &Account, delivery: &Delivery) -> Result<Delivered, DeliveryError> {
        let mishap = self.0.lock().mishaps.pop_front();
        if let Some(Mishap::Refuse) = mishap {
            return Err(DeliveryError::NotBegun(ProviderError::new(Problem::Denied, "no stamps left")));
        }
        self.0.lock().sent.push(plain(&delivery.payload));
        match mishap {
            Some(Mishap::Hang) => std::future::pending().await,
            Some(_) => Err(DeliveryError::Unknown(ProviderError::new(Problem::Unavailable, "the link dropped"))),
            None => Ok(Delivered {
                result: typed(json!({})),
                message_id: Some(format!("sent-{}", self.sent().len()).into()),
            }),
        }
    }
}
