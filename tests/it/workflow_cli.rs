//! `quittance workflow`, with the test as the worker that has the body.

use serde_json::{Value, json};

use crate::{
    examples::example,
    support::{Cli, Scratch, Server, assert_has, wait_until},
};

const NO_SERVER: &str = "no server is up";

fn workflow(scratch: &Scratch, args: &[&str]) -> Cli {
    scratch.cli(&["workflow"]).args(args)
}

fn start(scratch: &Scratch, id: &str) -> Cli {
    workflow(scratch, &["start", "--runtime", "worker:body", "--", id, r#"{"n": 1}"#])
}

/// Runs one pass that is over after one round, and gives its context.
fn pass(server: &Server, mut round: Value) -> Value {
    let poll = json!({ "runtime": "worker:body", "waitMs": 60_000 });
    let mut delivery = server.result("runtime.workers.poll", poll)["commands"][0].take();
    let attempt = delivery["attempt"].take();
    let report =
        |state| server.result("runtime.workers.report", json!({ "reports": [{ "attempt": attempt, "state": state }] }));
    report("started");
    (round["attempt"], round["round"]) = (attempt.clone(), 0.into());
    server.result("runtime.workflows.advance", round);
    report("settled");
    delivery["context"].take()
}

/// The suggested command line that holds `part`, with `more` after it, as a shell would run it.
fn paste(scratch: &Scratch, shown: &str, part: &str, more: &str) -> Cli {
    let line = shown.lines().find(|line| line.starts_with("  ") && line.contains(part));
    let line = line.unwrap_or_else(|| panic!("no line with {part:?} in:\n{shown}")).trim_end_matches(" ANSWER");
    Cli::new(scratch, "bash").args(["-c", &format!("{line} {more}")])
}

#[test]
fn with_no_server_a_start_is_stored_and_launches_nothing() {
    let scratch = Scratch::new();
    for _ in 0..2 {
        start(&scratch, "w").exits(0).prints("The workflow is stored. It is running.\n").says(NO_SERVER);
    }
    workflow(&scratch, &["start", "w", "--runtime", "worker:body"]).exits(1).says("other input");
    workflow(&scratch, &["start", "v", "--runtime", "worker:body", "text"]).exits(1).says("not JSON");
    workflow(&scratch, &["start", "v", "--runtime", "workflow:x"])
        .exits(1)
        .says("only the program that has workflow:x");
    workflow(&scratch, &["resume", "w"]).exits(1).says("only a stalled one");
    workflow(&scratch, &["show", "v"]).exits(1).says("workflow list");

    let server = scratch.serve();
    assert_eq!(pass(&server, json!({ "end": { "returned": "done" } }))["input"], json!({ "n": 1 }));
    assert_has(&workflow(&scratch, &["show", "w"]).exits(0).out(), "result\n  \"done\"\n");
    workflow(&scratch, &["cancel", "w"]).exits(0).prints("It had already finished. It is settled.\n");
}

#[test]
fn show_gives_lines_that_signal_answer_and_find_a_child_whatever_their_names_hold() {
    let (scratch, id) = (Scratch::new(), "-it's \u{202e}w");
    let server = scratch.serve();
    assert!(!start(&scratch, id).exits(0).err().contains(NO_SERVER));
    let operations = json!([
        { "name": "sure", "action": { "ask": { "prompt": "Sure?\u{1b}[2J" } } },
        { "name": "job", "key": "1", "action": { "step": { "runtime": "worker:job", "input": 1 } } },
        { "name": "kid", "action": { "child": { "runtime": "worker:kid", "input": 1 } } },
    ]);
    pass(&server, json!({ "operations": operations, "signals": ["go on"] }));

    let shown = workflow(&scratch, &["show", "--", id]).exits(0).out();
    let listed = workflow(&scratch, &["list", "--state", "waiting"]).exits(0).out();
    assert!(!format!("{shown}{listed}").contains(['\u{1b}', '\u{202e}']), "{shown}{listed}");
    assert_has(&listed, "signal go on, and more");
    assert_has(&shown, "job#1  step   queued");
    assert_has(&paste(&scratch, &shown, "workflow show", "").exits(0).out(), "worker:kid");
    paste(&scratch, &shown, " answer ", "yes").exits(0);
    assert_has(&paste(&scratch, &shown, "workflow signal", "7").exits(0).out(), "The signal is stored");

    let json: Value = workflow(&scratch, &["show", "--json", "--", id]).exits(0).json();
    assert_eq!((&json["workflowId"], &json["steps"][0]["state"]), (&json!(id), &json!("ended")));
    let page: Value = workflow(&scratch, &["list", "--json", "--limit", "1"]).exits(0).json();
    assert!(page["items"].as_array().unwrap().len() == 1 && page["nextCursor"].is_string(), "{page}");
}

#[test]
fn a_stalled_workflow_shows_its_error_and_is_resumed_or_cancelled() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    let stall = json!({ "end": { "stalled": { "message": "a bug\n\u{1b}[2J" } } });
    start(&scratch, "w").exits(0);
    pass(&server, stall.clone());
    let shown = workflow(&scratch, &["show", "w"]).exits(0).out();
    assert_has(&shown, r"a bug\n\u{1b}[2J");
    paste(&scratch, &shown, "workflow resume", "").exits(0).prints("Resumed. It is running.\n");
    pass(&server, stall);

    let signal = |value| workflow(&scratch, &["signal", "w", "go", value, "--request-id", "once"]);
    signal("-1").exits(0);
    signal("2").exits(1).says("other content");
    paste(&scratch, &shown, "workflow cancel", "").exits(0).prints("The cancel is stored. It is cancelled.\n");
}

#[test]
fn an_embedders_order_that_is_cancelled_while_its_program_is_down_is_refunded_once_that_is_up() {
    let scratch = Scratch::new();
    std::os::unix::fs::symlink("quittance-data", scratch.data()).unwrap();
    let order = || example(&scratch, "order").args(["order-17", "home"]);
    let show = || workflow(&scratch, &["show", "order-17"]).exits(0).says(NO_SERVER).out();
    let shipping = order().env("HANG", "after-ship").spawn();
    shipping.wait_for_stderr("hanging");
    shipping.kill();
    order().exits(0);

    let shown = show();
    assert_has(&shown, "charge  step  settled");
    workflow(&scratch, &["cancel", "order-17"]).exits(0).says(NO_SERVER);
    paste(&scratch, &shown, " resolve ", "--abandon").exits(0);
    wait_until("the undo to be queued", || show().contains("the undo of charge"));
    assert!(!scratch.read("outside.log").contains("refunded"));

    assert_has(&order().exits(0).out(), "is cancelled");
    assert_eq!(scratch.read("outside.log").matches("refunded").count(), 1);
}
