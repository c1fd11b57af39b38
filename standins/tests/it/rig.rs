//! An engine with stand-ins, and a worker that the test plays. Requests and replies are written as JSON.

use std::{sync::Arc, time::Duration};

use quittance_engine::{
    Builder, Engine, ErrorCode, NewCommand, Receipt, Result, Timestamp,
    request::{Backup, CommandRef},
    wall_clock,
    workers::Delivery,
};
use quittance_standins::{StandIns, api, settings::Settings};
use quittance_store::Folder;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tempfile::TempDir;

const PATIENCE: Duration = Duration::from_secs(20);
/// A window that no test waits out.
pub const LONG: Duration = Duration::from_secs(3600);

pub struct Rig {
    pub engine: Engine,
    folder: TempDir,
    build: Arc<dyn Fn() -> Builder + Send + Sync>,
}

/// A command that the worker has begun.
pub struct Job {
    pub delivery: Delivery,
    pub input: Value,
}

pub fn typed<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_str(&value.to_string()).unwrap()
}

pub fn plain(value: impl Serialize) -> Value {
    serde_json::from_str(&serde_json::to_string(&value).unwrap()).unwrap()
}

#[track_caller]
pub fn refusal<T>(outcome: Result<T>) -> ErrorCode {
    outcome.err().unwrap_or_else(|| panic!("it was not refused")).code
}

pub async fn until<T>(what: &str, mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    let waiting = async {
        loop {
            match probe().await {
                Some(found) => break found,
                None => tokio::time::sleep(Duration::from_millis(5)).await,
            }
        }
    };
    tokio::time::timeout(PATIENCE, waiting).await.unwrap_or_else(|_| panic!("{what} never came"))
}

/// A connection to a channel.
pub fn channel(id: &str, immediate: bool) -> Value {
    json!({"providerId": "push", "kind": "channel", "id": id, "policy": {"askBeforeAct": false, "immediate": immediate}})
}

pub fn stand_in(id: &str, connections: &[Value]) -> Value {
    let execution = json!({"runtime": "worker:w"});
    json!({"id": id, "enabled": true, "instructions": format!("Be {id}."), "execution": execution, "connections": connections})
}

/// One field of each of these.
pub fn each(items: &Value, field: &str) -> Vec<String> {
    items.as_array().unwrap().iter().map(|item| item[field].as_str().unwrap().into()).collect()
}

/// Lets the clock pass [`soon`].
pub async fn a_moment() {
    tokio::time::sleep(Duration::from_millis(5)).await;
}

/// Later than any cutoff so far.
pub fn soon() -> Timestamp {
    wall_clock().plus_ms(2)
}

pub fn event(id: &str) -> Value {
    event_with(id, json!({}))
}

pub fn event_with(id: &str, more: Value) -> Value {
    let mut event = json!({"id": id, "text": format!("text of {id}"), "at": soon()});
    event.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    event
}

impl Rig {
    pub async fn new(window: Duration) -> Self {
        let mut stand_ins = StandIns::default();
        stand_ins.batch_window = window;
        Self::with(move || Engine::builder().with(&stand_ins)).await
    }

    pub async fn with(build: impl Fn() -> Builder + Send + Sync + 'static) -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { engine: build().open(folder.path()).await.unwrap(), folder, build: Arc::new(build) }
    }

    /// The primary, connected to the channel `inbox`.
    pub async fn connected(immediate: bool) -> Self {
        let rig = Self::new(LONG).await;
        rig.edit(|settings| settings["primary"] = stand_in("primary", &[channel("inbox", immediate)])).await;
        rig
    }

    pub async fn restart(&mut self) {
        self.engine.close().await.unwrap();
        self.engine = (self.build)().open(self.folder.path()).await.unwrap();
    }

    /// Goes on from a backup that is taken now.
    pub async fn restore(&mut self) {
        let scratch = tempfile::tempdir().unwrap();
        let path = scratch.path().join("backup");
        self.engine.backup(Backup { path: path.clone() }).await.unwrap();
        self.engine.close().await.unwrap();
        let (original, target) = (Folder::new(self.folder.path()), Folder::new(scratch.path().join("restored")));
        let (store, _) =
            Folder { key_file: original.key_file, ..target }.restore(&path, wall_clock().unix_ms()).unwrap();
        (self.engine, self.folder) = ((self.build)().start(store).await.unwrap(), scratch);
    }

    pub async fn try_edit(&self, change: impl FnOnce(&mut Value)) -> Result<Settings> {
        let mut settings = plain(api::settings(&self.engine).await?);
        change(&mut settings);
        api::save(&self.engine, typed(settings)).await
    }

    pub async fn edit(&self, change: impl FnOnce(&mut Value)) -> Settings {
        self.try_edit(change).await.unwrap()
    }

    pub async fn try_push(&self, channel: &str, events: &[Value]) -> Result<Value> {
        api::push(&self.engine, typed(json!({"source": {"id": channel}, "events": events}))).await.map(plain)
    }

    /// Pushes to `inbox`.
    pub async fn push(&self, events: &[Value]) -> Value {
        self.try_push("inbox", events).await.unwrap()
    }

    pub async fn check(&self) {
        api::check(&self.engine).await.unwrap();
    }

    pub async fn status(&self) -> Value {
        plain(api::status(&self.engine).await.unwrap())
    }

    /// Oldest first.
    pub async fn events(&self) -> Vec<Value> {
        let page = api::events(&self.engine, typed(json!({"limit": 1000}))).await.unwrap();
        page.items.into_iter().rev().map(plain).collect()
    }

    /// `id:state` for each event, oldest first.
    pub async fn states(&self) -> Vec<String> {
        let show = |event: &Value| format!("{}:{}", event["id"].as_str().unwrap(), event["state"].as_str().unwrap());
        self.events().await.iter().map(show).collect()
    }

    pub async fn record(&self, id: &str) -> Value {
        self.events().await.into_iter().find(|event| event["id"] == id).unwrap()
    }

    /// The primary's conversation, oldest first.
    pub async fn messages(&self) -> Vec<Value> {
        api::messages(&self.engine, Default::default()).await.unwrap().items.into_iter().rev().map(plain).collect()
    }

    pub async fn say(&self, message: &str) -> CommandRef {
        let started = api::converse(&self.engine, typed(json!({"message": message}))).await.unwrap();
        CommandRef::new(started.task_id, started.command_id)
    }

    /// Says something to a stand-in, and takes that turn.
    pub async fn turn_of(&self, role: &str) -> Job {
        api::converse(&self.engine, typed(json!({"roleId": role, "message": "Hello"}))).await.unwrap();
        self.take().await
    }

    /// Takes the next command, and reports that it has started.
    pub async fn take(&self) -> Job {
        self.take_from("worker:w").await
    }

    pub async fn take_from(&self, runtime: &str) -> Job {
        let poll = typed(json!({"runtime": runtime, "max": 1, "waitMs": PATIENCE.as_secs() * 1000}));
        let delivery =
            self.engine.poll(poll).await.unwrap().commands.pop().unwrap_or_else(|| panic!("no command came"));
        let job = Job { input: delivery.input.decode().unwrap(), delivery };
        self.report(&job, json!({"state": "started"})).await;
        job
    }

    /// Once the Router has had its turn, no command is ready.
    pub async fn assert_idle(&self) {
        until("the Router's turn", async || {
            let next = api::status(&self.engine).await.unwrap().next_check_at;
            next.is_none_or(|at| at > soon()).then_some(())
        })
        .await;
        let polled = self.engine.poll(typed(json!({"runtime": "worker:w", "max": 1}))).await.unwrap();
        assert_eq!(polled.commands.iter().map(|command| command.input.as_str()).collect::<Vec<_>>(), [""; 0]);
    }

    pub async fn report(&self, job: &Job, mut report: Value) {
        report["attempt"] = plain(&job.delivery.attempt);
        let results = self.engine.report(typed(json!({"reports": [report]}))).await.unwrap().results;
        assert!(results[0].accepted, "{results:?}");
    }

    pub async fn settle(&self, job: &Job, text: &str) {
        self.report(job, json!({"state": "settled", "result": {"text": text}})).await;
    }

    pub async fn ask(&self, job: &Job) {
        self.report(job, json!({"state": "awaiting_user", "questions": [{"id": "q", "prompt": "May I?"}]})).await;
    }

    pub async fn answer(&self, job: &Job) {
        let answer = typed(json!({"commandId": job.delivery.command_id, "questionId": "q", "value": "yes"}));
        self.engine.send(NewCommand::answer(job.delivery.task_id.clone(), "answer", answer)).await.unwrap();
    }

    pub async fn receipt(&self, command: CommandRef) -> Receipt {
        self.engine.receipt(command).await.unwrap()
    }

    pub async fn abandon(&self, receipt: &Receipt) {
        let ruling = json!({"taskId": receipt.task_id, "commandId": receipt.command_id, "decision": "abandon", "requestId": "r",
                            "expectedFingerprint": receipt.command_fingerprint, "expectedNative": receipt.native});
        self.engine.resolve(typed(ruling)).await.unwrap();
    }

    pub async fn tools(&self, job: &Job) -> Result<Vec<String>> {
        let list = self.engine.tools(typed(json!({"attempt": job.delivery.attempt}))).await?;
        Ok(list.items.into_iter().map(|tool| tool.name.into()).collect())
    }

    pub async fn try_call(&self, job: &Job, name: &str, arguments: Value) -> Result<Value> {
        let call = json!({"attempt": job.delivery.attempt, "name": name, "arguments": arguments});
        self.engine.call_tool(typed(call)).await.map(plain)
    }

    pub async fn call(&self, job: &Job, name: &str, arguments: Value) -> Value {
        self.try_call(job, name, arguments).await.unwrap()
    }

    /// Pushes these events, and takes the batch that a check makes of them.
    pub async fn batch(&self, events: &[Value]) -> Job {
        self.push(events).await;
        self.check().await;
        self.take().await
    }
}

impl Job {
    pub fn purpose(&self) -> &str {
        self.input["context"]["purpose"].as_str().unwrap()
    }

    pub fn prompt(&self) -> &str {
        self.input["prompt"].as_str().unwrap()
    }

    pub fn ids(&self) -> Vec<&str> {
        self.input["context"]["events"].as_array().unwrap().iter().map(|event| event["id"].as_str().unwrap()).collect()
    }

    pub fn task(&self) -> &str {
        self.delivery.task_id.as_str()
    }

    pub fn command(&self) -> CommandRef {
        CommandRef::new(self.delivery.task_id.clone(), self.delivery.command_id.clone())
    }
}
