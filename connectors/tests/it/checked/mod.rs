//! Every call is held to the contract, in both directions.

mod answers;
mod manifests;
mod requests;

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use quittance_engine::Json;
use quittance_standins::provider::{
    Account, Action, Checked, Collected, Delivered, Delivery, DeliveryError, Draft, Manifest, Provider, ProviderError,
    ProviderResult, Read, ReadPage, ResourcePage, ResourceQuery, Source, Start, async_trait, literal,
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::programs;

const SECRET: &str = "hunter \"2\"/é";

/// Gives one answer to every call.
struct Scripted {
    manifest: Value,
    answer: Value,
    calls: AtomicUsize,
}

fn manifest() -> Value {
    let having = |field: &str| json!({"properties": {field: {"type": "integer", "default": 1}}, "required": [field]});
    let action = |id: &str| json!({"id": id, "description": "", "resourceKinds": ["room"], "inputSchema": having("n"), "resultSchema": having("n")});
    json!({
        "id": "chat", "displayName": "Chat", "resourceKinds": ["room", "desk"],
        "eventTypes": ["said", "edited"], "versionedEventTypes": ["edited"],
        "configSchema": having("port"), "secretName": "token", "resourceQuerySchema": having("site"),
        "read": {"inputSchema": having("n"), "itemSchema": having("n"), "pagination": "cursor"},
        "actions": [action("post"), action("reply")],
        "dependencies": [{"id": "tool", "version": "^1"}],
    })
}

fn scripted(manifest: Value, answer: Value) -> Arc<Scripted> {
    Arc::new(Scripted { manifest, answer, calls: AtomicUsize::new(0) })
}

fn answering(answer: Value) -> Checked {
    Checked::new(scripted(manifest(), answer)).unwrap()
}

fn account() -> Account {
    programs::account(json!({"port": 1}), SECRET)
}

fn room() -> Source {
    programs::source("chat", "room", "lobby")
}

fn read(cursor: Option<&str>) -> Read {
    Read { source: room(), query: literal(json!({"n": 1})), cursor: cursor.map(String::from) }
}

fn post() -> Action {
    Action { source: room(), action: "post".into(), input: literal(json!({"n": 1})), original: None }
}

fn search(query: &str) -> ResourceQuery {
    ResourceQuery { kind: "room".into(), query: query.into(), cursor: None }
}

impl Scripted {
    async fn answer<T: DeserializeOwned, E: DeserializeOwned>(&self) -> Result<T, E> {
        self.calls.fetch_add(1, Ordering::SeqCst);
        match (self.answer.as_str(), self.answer.get("error")) {
            (Some("panic"), _) => panic!("cannot log in with {SECRET:?}"),
            (Some("hang"), _) => std::future::pending().await,
            (_, Some(error)) => Err(literal(error.clone()).decode().unwrap()),
            _ => Ok(literal(self.answer.clone()).decode().unwrap()),
        }
    }
}

#[async_trait]
impl Provider for Scripted {
    fn manifest(&self) -> Manifest {
        literal(self.manifest.clone()).decode().unwrap()
    }

    async fn check(&self, _: &Account) -> ProviderResult<()> {
        self.answer::<_, ProviderError>().await
    }

    async fn list_resources(&self, _: &Account, _: &ResourceQuery) -> ProviderResult<ResourcePage> {
        self.answer().await
    }

    async fn validate(&self, _: &Account, _: &Source) -> ProviderResult<()> {
        self.answer().await
    }

    async fn initialize(&self, _: &Account, _: &Source) -> ProviderResult<Start> {
        self.answer().await
    }

    async fn collect(&self, _: &Account, _: &Source, _: &Json) -> ProviderResult<Collected> {
        self.answer().await
    }

    async fn wait(&self, _: &Account, _: &Source, _: &Json, _: std::time::Duration) {
        self.answer::<(), ()>().await.unwrap();
    }

    async fn read(&self, _: &Account, _: &Read) -> ProviderResult<ReadPage> {
        self.answer().await
    }

    async fn draft(&self, _: &Account, _: &Action) -> ProviderResult<Draft> {
        self.answer().await
    }

    async fn execute(&self, _: &Account, _: &Delivery) -> Result<Delivered, DeliveryError> {
        self.answer().await
    }
}
