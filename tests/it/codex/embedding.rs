//! The runner inside another program: its tools, and crashes at moments that cannot be hit from outside.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use quittance::{
    Binding, CodexInput, CodexRunner, CodexTool, Engine, Evidence, Execution, Json, Launch, NewCommand, Payload,
    Profile, Runner, Supervisor, request::CommandRef,
};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use super::{
    mock::{Model, Step, escalate, say},
    rig::{Rig, assert_says, assert_state, program},
};
use crate::{
    examples::example,
    support::{DEADLINE, QUITTANCE, assert_has, files_under, wait_for, wait_until},
    tools::desk::DeskTools,
};

/// Dropping it is a crash: the engine stops, and so does every task.
pub struct Embedder {
    pub engine: Engine,
    pub tokio: Runtime,
}

impl Embedder {
    pub fn start<R: Runner>(rig: &Rig, wrap: impl Fn(CodexRunner) -> R) -> Self {
        let tokio = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap();
        // An engine that was dropped frees its folder a moment later.
        let engine = wait_for("the folder", || {
            let runner = CodexRunner::new(rig.scratch.data(), Supervisor::at(QUITTANCE));
            let builder =
                Engine::builder().with(&DeskTools).runner("codex", wrap(runner.program(program()).home(rig.home())));
            tokio.block_on(builder.open(rig.scratch.data().as_path())).ok()
        });
        Self { engine, tokio }
    }

    pub fn submit(&self, rig: &Rig, id: &str) {
        let input = CodexInput { cwd: rig.scratch.path("work").to_str().map(String::from), ..CodexInput::new("hello") };
        self.tokio
            .block_on(self.engine.create(NewCommand::new("t", id, "codex", Json::encode(&input).unwrap())))
            .unwrap();
    }

    pub fn wait(&self, id: &str) -> Value {
        let waited = async { tokio::time::timeout(DEADLINE, self.engine.wait(CommandRef::new("t", id))).await };
        json!(self.tokio.block_on(waited).unwrap().unwrap())
    }
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Letter {
    to: String,
}

/// Counts its calls. It never returns for `nobody`, and panics for `trouble`.
pub fn post(calls: &Arc<AtomicUsize>) -> CodexTool {
    let calls = Arc::clone(calls);
    CodexTool::new("post", "Posts a letter.", move |letter: Letter, attempt| {
        calls.fetch_add(1, SeqCst);
        async move {
            match letter.to.as_str() {
                "nobody" => std::future::pending().await,
                "trouble" => panic!("the tool has a bug"),
                to => Ok::<_, String>(format!("posted to {to} for {}", attempt.command_id)),
            }
        }
    })
}

#[test]
#[ignore = "needs Codex"]
fn a_tool_call_that_codex_sends_again_after_a_crash_does_not_run_again() {
    let (rig, calls) = (Rig::new(), Arc::default());
    rig.model.will([Step::Call("post", json!({ "to": "nobody" }))]);
    let embedder = Embedder::start(&rig, |runner| runner.tool(post(&calls)));
    embedder.submit(&rig, "a");
    wait_until("the tool to be called", || calls.load(SeqCst) == 1);
    drop(embedder);

    assert_says(&Embedder::start(&rig, |runner| runner.tool(post(&calls))).wait("a"), "done");
    assert_has(&rig.model.last_output(), "may or may not have taken effect");
    assert_eq!(calls.load(SeqCst), 1);
}

#[test]
#[ignore = "needs Codex"]
fn tools_and_instructions_outlive_codex_and_a_tools_mistakes_go_to_the_model() {
    let (rig, calls) = (Rig::new(), Arc::default());
    let embedder = Embedder::start(&rig, |runner| runner.instructions("You are a postman.").tool(post(&calls)));
    for (id, arguments, output) in [
        ("a", json!({ "to": 7 }), "The arguments do not fit"),
        ("b", json!({ "to": "trouble" }), "may or may not have taken effect"),
        ("c", json!({ "to": "Ada" }), "posted to Ada for c"),
    ] {
        if id == "c" {
            rig.codex().kill();
        }
        rig.model.will([Step::Call("post", arguments)]);
        embedder.submit(&rig, id);
        assert_says(&embedder.wait(id), "done");
        assert_has(&rig.model.last_output(), output);
    }
    assert_has(&rig.model.last_input(), "You are a postman.");
    assert_eq!(files_under(&rig.scratch.path("data/codex/calls")).len(), 0);
}

#[derive(Clone, Copy)]
enum Moment {
    StoringThread,
    SendingTurn,
    StoringTurn,
}

/// Leaves the first attempt of the command `b` as a crash just before that step would.
struct Crashing(CodexRunner, Moment, Model);

impl Runner for Crashing {
    fn profile(&self) -> Profile {
        self.0.profile()
    }

    fn check(&self, payload: &Payload) -> quittance::Result<()> {
        self.0.check(payload)
    }

    async fn run(&self, execution: &Execution, launch: Launch) -> Evidence {
        if execution.command_id.as_str() != "b" || execution.id.generation.0 > 1 {
            return self.0.run(execution, launch).await;
        }
        let thread_alone = Binding { turn_id: None, ..launch.earlier.clone() };
        if let Moment::StoringTurn = self.1 {
            let model = self.2.clone();
            tokio::select! {
                evidence = self.0.run(execution, launch) => return evidence,
                _ = tokio::task::spawn_blocking(move || model.wait_for_calls(2)) => {}
            }
        }
        if !matches!(self.1, Moment::StoringThread) {
            execution.started(thread_alone).await;
        }
        Evidence::Unavailable { reason: "it crashed".into() }
    }

    async fn evidence(&self, execution: &Execution) -> Evidence {
        self.0.evidence(execution).await
    }

    async fn follow(&self, execution: &Execution) -> Evidence {
        self.2.release();
        self.0.follow(execution).await
    }
}

/// The second command's receipt, and how often the model was called for it.
fn crash_before(moment: Moment) -> (Value, usize) {
    let rig = Rig::new();
    rig.model.will([say("first")]);
    if let Moment::StoringTurn = moment {
        rig.model.will([Step::Hold, say("done")]);
    }
    let embedder = Embedder::start(&rig, |runner| Crashing(runner, moment, rig.model.clone()));
    ["a", "b"].iter().for_each(|id| embedder.submit(&rig, id));
    (embedder.wait("b"), rig.model.calls() - 1)
}

#[test]
#[ignore = "needs Codex"]
fn an_attempt_whose_thread_was_never_stored_never_began_and_runs_again() {
    let (receipt, calls) = crash_before(Moment::StoringThread);
    assert_says(&receipt, "done");
    assert_eq!((&receipt["native"]["generation"], calls), (&json!(2), 1));
}

#[test]
#[ignore = "needs Codex"]
fn a_turn_that_may_have_been_sent_is_unknown_and_the_one_before_it_proves_nothing() {
    let (receipt, calls) = crash_before(Moment::SendingTurn);
    assert_state(&receipt, "recovery_required");
    assert_eq!(calls, 0);
}

#[test]
#[ignore = "needs Codex"]
fn a_turn_whose_id_was_never_stored_is_found_by_its_message() {
    let (receipt, calls) = crash_before(Moment::StoringTurn);
    assert_says(&receipt, "done");
    assert!(receipt["native"]["turnId"].is_string());
    assert_eq!((&receipt["native"]["generation"], calls), (&json!(1), 1));
}

#[test]
#[ignore = "needs Codex"]
fn the_approval_example_comes_back_to_its_question_and_reserves_once() {
    let rig = Rig::new();
    rig.model.will([Step::Call("reserve", json!({ "article": "kettle", "count": 2 }))]);
    rig.model.will([escalate("echo kettles >> orders.txt")]).will([say("Reserved and noted.")]);
    let path = format!("{}:{}", program().parent().unwrap().display(), std::env::var("PATH").unwrap());
    let approval = || example(&rig.scratch, "approval").env("PATH", &path).args(["monday", "Reserve two kettles"]);

    let unanswered = approval().exits(1).says("no answer was given").out();
    assert_has(&unanswered, "reserving 2 of kettle\nRun this command");
    assert_has(&rig.model.last_input(), "You run a small shop.");

    let answered = approval().finish_with_input(b"accept\n").exits(0).out();
    assert!(answered.starts_with("Run this command") && answered.ends_with("Reserved and noted.\n"), "{answered}");
    assert_eq!(rig.scratch.read("orders.txt"), "kettles\n");
}
