//! An engine in the test's own process, whose commands come from a machine that confines them.

use std::sync::{Arc, Mutex};

use quittance::{
    Briefing, Builder, Clearance, Confinement, Engine, Followed, Kind, Lookup, NewCommand, Scope, Ties,
    machines::{Machine, Moment, Refusal, Step},
    request::CommandRef,
    store::Folder,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use super::{DEADLINE, wait_for};

type Terms = Arc<Mutex<Option<Confinement>>>;

/// Keeps a task, and has each of its commands launched on the [`Terms`] of that moment.
#[derive(Clone, Serialize, Deserialize)]
struct Warden {}

impl Machine for Warden {
    const KIND: &'static str = "warden";
    const VERSION: u32 = 1;

    type Event = NewCommand;
    type Effect = NewCommand;

    fn step(&self, command: &NewCommand, _: Moment) -> Result<Step<Self>, Refusal> {
        Ok(Step::Moved { next: self.clone(), effects: vec![command.clone()] })
    }

    fn state_name(&self) -> &'static str {
        "watching"
    }

    fn cause(_: &NewCommand) -> &'static str {
        "command"
    }

    fn is_finished(&self) -> bool {
        false
    }
}

impl Kind for Warden {
    fn perform(command: NewCommand, scope: &mut Scope<'_, '_>) -> quittance::Result<()> {
        scope.submit_with(command, Ties { keeps_task: true, ..Ties::default() }).map(drop)
    }

    fn before_launch(&self, _: Followed<'_>, store: &mut Lookup<'_, '_>) -> quittance::Result<Clearance> {
        let confinement = store.provided::<Terms>().unwrap().lock().unwrap().clone();
        Ok(Clearance::Brief(Briefing { confinement, ..Briefing::default() }))
    }
}

/// Dropping it is a crash: the engine stops, and so does every task.
pub struct Confiner {
    engine: Engine,
    terms: Terms,
    tokio: Runtime,
}

impl Confiner {
    pub fn start(folder: &Folder, runners: impl Fn(Builder) -> Builder) -> Self {
        let tokio = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap();
        let terms = Terms::default();
        let builder = || runners(Engine::builder().kind::<Warden>().provide(Arc::clone(&terms)));
        // An engine that was dropped frees its folder a moment later.
        let open = || tokio.block_on(builder().open(folder.clone())).ok();
        Self { engine: wait_for("the folder", open), terms, tokio }
    }

    /// `command` is as over RPC. Its task is `t` unless it names another.
    pub fn submit(&self, terms: Option<Confinement>, mut command: Value) -> CommandRef {
        command.as_object_mut().unwrap().entry("taskId").or_insert(json!("t"));
        let command: NewCommand = serde_json::from_str(&command.to_string()).unwrap();
        let name = CommandRef::new(command.task_id.clone(), command.command_id.clone().unwrap());
        *self.terms.lock().unwrap() = terms;
        match self.tokio.block_on(self.engine.task(command.task_id.clone())) {
            Ok(_) => self.tokio.block_on(self.engine.create(command)).map(drop).unwrap(),
            Err(_) => self.tokio.block_on(self.engine.start_machine(Warden {}, command)).map(drop).unwrap(),
        }
        name
    }

    pub fn wait(&self, command: CommandRef) -> Value {
        let waited = async { tokio::time::timeout(DEADLINE, self.engine.wait(command)).await };
        json!(self.tokio.block_on(waited).unwrap().unwrap())
    }

    pub fn run(&self, terms: Option<Confinement>, command: Value) -> Value {
        self.wait(self.submit(terms, command))
    }

    pub fn cancel(&self, command: CommandRef) -> Value {
        self.tokio.block_on(self.engine.cancel(command.clone())).unwrap();
        self.wait(command)
    }
}

/// The work did not begin, for this cause.
#[track_caller]
pub fn assert_cannot_confine(receipt: &Value, cause: &str) {
    assert_eq!(receipt["error"]["code"], "cannot_confine", "{receipt}");
    let message = receipt["error"]["message"].as_str().unwrap();
    assert!(message.contains(cause) && message.contains("`unconfined`"), "{message}");
}
