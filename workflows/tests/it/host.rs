//! An engine with one body, `workflow:main`, that can be crashed and given new code.

use std::time::Duration;

use quittance_engine::{
    Answer, Decision, Engine, Failure, Json, NewCommand, Receipt, Result, Settings,
    request::{CommandRef, ListQuestions, Resolve},
    wall_clock,
};
use quittance_store::{Incarnation, SecretKey, Store, backend::Memory};
use quittance_workflows::{
    Handle, Workflow, WorkflowError,
    protocol::{WorkflowReceipt, WorkflowState},
};

use crate::world::{Body, World, soon, until};

pub const HOUR: Duration = Duration::from_secs(3600);
pub const NONE: [&str; 0] = [];

pub trait Code<F>: FnOnce(Body) -> F + Clone + Send + Sync + 'static {}

impl<F, T: FnOnce(Body) -> F + Clone + Send + Sync + 'static> Code<F> for T {}

pub trait Run: Future<Output = std::result::Result<String, Failure>> + Send + 'static {}

impl<F: Future<Output = std::result::Result<String, Failure>> + Send + 'static> Run for F {}

/// Its methods without an id are about the workflow `w`.
pub struct Host {
    pub engine: Engine,
    pub world: World,
    pub main: Workflow<u32, String>,
    disk: Memory,
    settings: fn(&mut Settings),
}

impl Host {
    /// Starts the workflow `w`, with the input 0.
    pub async fn run<F: Run>(body: impl Code<F>) -> Self {
        Self::holding(&[], body).await
    }

    pub async fn holding<F: Run>(held: &[&str], body: impl Code<F>) -> Self {
        let host = Self::idle(World::holding(held), |_| {}, body).await;
        host.start("w", 0).await;
        host
    }

    pub async fn idle<F: Run>(world: World, settings: fn(&mut Settings), body: impl Code<F>) -> Self {
        let (disk, main) = (Memory::default(), workflow(&world, body));
        Store::create(Box::new(disk.clone()), secret(), Incarnation(1)).unwrap();
        Self { engine: open(&disk, &world, &main, settings).await, world, main, disk, settings }
    }

    pub async fn start(&self, id: &str, input: u32) -> Handle<String> {
        self.main.start(&self.engine, id, &input).await.unwrap()
    }

    /// Cuts off whatever runs, and starts again.
    pub async fn restart(&mut self) {
        soon("the engine to close", self.engine.close()).await.unwrap();
        self.engine = open(&self.disk, &self.world, &self.main, self.settings).await;
    }

    pub async fn deploy<F: Run>(&mut self, body: impl Code<F>) {
        self.main = workflow(&self.world, body);
        self.restart().await;
    }

    pub async fn back_up(&self) -> Vec<u8> {
        let back_up = |reader: &quittance_engine::read::Reader, _| {
            let mut backup = Vec::new();
            reader.store().back_up(&mut backup, wall_clock().unix_ms())?;
            Ok(backup)
        };
        self.engine.read(back_up).await.unwrap()
    }

    pub async fn restore(&mut self, backup: &[u8]) {
        self.disk = Memory::default();
        Store::restore(
            backup,
            Box::new(self.disk.clone()),
            secret(),
            Incarnation(2),
            wall_clock().unix_ms(),
            &Default::default(),
        )
        .unwrap();
        self.restart().await;
    }

    pub fn handle(&self, id: &str) -> Handle<String> {
        Handle::new(&self.engine, id)
    }

    /// Waits until `id` is in `state`, and fails at once if it ends in another.
    pub async fn until_is(&self, id: &str, state: WorkflowState) -> WorkflowReceipt {
        use WorkflowState::*;
        let receipt = until(&format!("{id} to be {}", state.name()), async || {
            let receipt = self.handle(id).receipt().await.ok()?;
            (receipt.state == state || matches!(receipt.state, Settled | Failed | Cancelled | Abandoned))
                .then_some(receipt)
        })
        .await;
        assert_eq!(receipt.state, state, "{receipt:?}");
        receipt
    }

    pub async fn until(&self, state: WorkflowState) -> WorkflowReceipt {
        self.until_is("w", state).await
    }

    /// Its result, after which the store must be whole.
    pub async fn result(&self) -> String {
        let result = soon("the result", self.handle("w").result()).await.unwrap();
        self.engine.verify().await.unwrap();
        result
    }

    /// Waits until it has stalled, and checks why.
    pub async fn stalls(&self, parts: &[&str]) {
        match soon("a stall", self.handle("w").result()).await {
            Err(WorkflowError::Held(receipt)) if receipt.state == WorkflowState::Stalled => {
                let message = receipt.error.unwrap().message;
                assert!(parts.iter().all(|part| message.contains(part)), "{message}");
            }
            other => panic!("it did not stall: {other:?}"),
        }
    }

    /// Waits until it ends so, with the store whole and nothing left to run.
    pub async fn ends(&self, state: WorkflowState) -> WorkflowReceipt {
        let receipt = self.until(state).await;
        until("all to end", async || (self.engine.verify().await.unwrap().unfinished == 0).then_some(())).await;
        receipt
    }

    pub async fn signal(&self, name: &str, value: impl serde::Serialize) {
        let request_id = format!("{name} {}", Json::encode(&value).unwrap().as_str());
        self.handle("w").signal(name, &request_id, &value).await.unwrap();
    }

    pub async fn go(&self) {
        self.signal("go", ()).await;
    }

    pub async fn cancel(&self) {
        self.handle("w").cancel().await.unwrap();
    }

    pub async fn resume(&self) {
        self.handle("w").resume().await.unwrap();
    }

    pub async fn prompts(&self) -> Vec<String> {
        let questions = self.engine.questions(ListQuestions::default()).await.unwrap();
        questions.items.into_iter().map(|question| question.prompt).collect()
    }

    /// Waits for a question with that prompt, and answers it.
    pub async fn answer(&self, prompt: &str, value: impl serde::Serialize) -> Result<Receipt> {
        let question = until(prompt, async || {
            let questions = self.engine.questions(ListQuestions::default()).await.unwrap();
            questions.items.into_iter().find(|question| question.prompt == prompt)
        })
        .await;
        let answer =
            Answer { command_id: question.command_id, question_id: question.id, value: Json::encode(&value).unwrap() };
        self.engine.send(NewCommand::answer(question.task_id, "answer", answer)).await
    }

    /// Waits until that command's outcome is unknown, and rules on it.
    pub async fn resolve(&self, task: &str, command: &str, decision: Decision) {
        let receipt = until("an unknown outcome", async || {
            let receipt = self.engine.receipt(CommandRef::new(task, command)).await.ok()?;
            (receipt.state == quittance_engine::CommandState::RecoveryRequired).then_some(receipt)
        })
        .await;
        self.engine.resolve(Resolve { decision, ..Resolve::abandon(&receipt, "ruling") }).await.unwrap();
    }
}

fn workflow<F: Run>(world: &World, body: impl Code<F>) -> Workflow<u32, String> {
    let world = world.clone();
    Workflow::new("main", move |flow, input| body(world.begin_pass(flow, input)))
}

async fn open(disk: &Memory, world: &World, main: &Workflow<u32, String>, settings: fn(&mut Settings)) -> Engine {
    let abrupt = Engine::builder().settings(|settings| settings.close_grace = Duration::ZERO);
    let builder = abrupt.settings(settings).function(&world.act()).function(&world.undo()).with(main);
    builder.start(Store::open(Box::new(disk.clone()), secret()).unwrap()).await.unwrap()
}

fn secret() -> SecretKey {
    SecretKey::from_bytes([1; 32])
}
