//! The tools of a command's origin.

use quittance::{CodexInput, CodexTool, Json, NewCommand};
use serde_json::{Value, json};

use super::{
    embedding::{Embedder, post},
    mock::{Step, escalate},
    rig::{Rig, answer, assert_says, only_question},
};
use crate::{
    support::{assert_has, wait_until},
    tools::desk::Desk,
};

fn submit_for_the_desk(embedder: &Embedder, rig: &Rig, id: &str) {
    let input = CodexInput { cwd: rig.scratch.path("work").to_str().map(String::from), ..CodexInput::new("hello") };
    let command = NewCommand::new("t", id, "codex", Json::encode(&input).unwrap());
    embedder.tokio.block_on(Desk::submit(&embedder.engine, command));
}

fn notes(embedder: &Embedder) -> Vec<String> {
    embedder.tokio.block_on(Desk::notes(&embedder.engine))
}

fn note(text: &str) -> Step {
    Step::Call("note", json!({ "text": text }))
}

/// The descriptions of the tools of that name that the model was last offered.
fn offered(rig: &Rig, name: &str) -> Vec<Value> {
    let request = rig.model.last_request();
    let named = request["tools"].as_array().unwrap().iter().filter(|tool| tool["name"] == name);
    named.map(|tool| tool["description"].clone()).collect()
}

#[test]
#[ignore = "needs Codex"]
fn each_command_of_a_thread_calls_its_origins_tools_as_itself() {
    let rig = Rig::new();
    let embedder = Embedder::start(&rig, |runner| runner.tool(post(&Default::default())));
    for (id, step, output) in [
        ("a", note("first"), r#"{"noted":"first"}"#),
        ("b", Step::Call("note", json!({})), "missing field `text`"),
        ("c", note("second"), r#"{"noted":"second"}"#),
        ("d", Step::Call("post", json!({ "to": "Ada" })), "posted to Ada for d"),
    ] {
        if id == "c" {
            rig.codex().kill();
        }
        rig.model.will([step]);
        submit_for_the_desk(&embedder, &rig, id);
        assert_says(&embedder.wait(id), "done");
        assert_has(&rig.model.last_output(), output);
    }

    rig.model.will([note("from a command without an origin")]);
    embedder.submit(&rig, "e");
    assert_says(&embedder.wait("e"), "done");
    assert_has(&rig.model.last_output(), "no tool");
    assert_eq!(notes(&embedder), ["a: first", "c: second"]);
}

#[test]
#[ignore = "needs Codex"]
fn an_answer_inherits_the_turns_tools() {
    let rig = Rig::new();
    rig.model.will([note("before")]).will([escalate("true")]).will([note("after")]);
    let embedder = Embedder::start(&rig, |runner| runner);
    submit_for_the_desk(&embedder, &rig, "a");
    let asker = embedder.wait("a");
    let accept = answer(&asker, only_question(&asker), json!("accept"))["answer"].take();
    let command = NewCommand::answer("t", "b", serde_json::from_str(&accept.to_string()).unwrap());
    embedder.tokio.block_on(embedder.engine.send(command)).unwrap();
    assert_says(&embedder.wait("b"), "done");
    assert_eq!(notes(&embedder), ["a: before", "b: after"]);
}

#[test]
#[ignore = "needs Codex"]
fn a_call_of_an_origins_tool_that_a_crash_cut_off_does_not_run_again() {
    let rig = Rig::new();
    rig.model.will([note("hang")]).will([note("after the restart")]);
    let embedder = Embedder::start(&rig, |runner| runner);
    submit_for_the_desk(&embedder, &rig, "a");
    wait_until("the tool to be called", || !notes(&embedder).is_empty());
    drop(embedder);

    let embedder = Embedder::start(&rig, |runner| runner);
    assert_says(&embedder.wait("a"), "done");
    assert_has(&rig.model.last_input(), "may or may not have taken effect");
    assert_eq!(notes(&embedder), ["a: hang", "a: after the restart"]);
}

#[test]
#[ignore = "needs Codex"]
fn a_thread_keeps_its_first_list_in_which_the_embedders_tool_hides_the_origins() {
    let rig = Rig::new();
    let own =
        CodexTool::new("note", "The embedder's.", async |_: serde_json::Map<_, _>, _| Ok::<_, String>("own".into()));
    let embedder = Embedder::start(&rig, |runner| runner.tool(own.clone()));
    for id in ["a", "echo"] {
        rig.model.will([note("hello")]);
        submit_for_the_desk(&embedder, &rig, id);
        assert_says(&embedder.wait(id), "done");
        assert_eq!((offered(&rig, "note"), offered(&rig, "echo")), (vec![json!("The embedder's.")], vec![]));
        assert_has(&rig.model.last_output(), "own");
    }
    assert!(notes(&embedder).is_empty());
}
