//! Guidance to a running turn.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use quittance::Timestamp;
use serde_json::{Value, json};

use super::{
    mock::{Step, escalate, say},
    rig::{Rig, Task, assert_fails, assert_says, assert_state, only_question},
};
use crate::support::{assert_has, wait_until};

fn guidance() -> Value {
    json!({ "input": { "prompt": "keep it short" }, "steer": true })
}

#[test]
#[ignore = "needs Codex"]
fn a_steer_joins_the_running_turn() {
    let rig = Rig::new();
    let task = rig.serve();
    let running = rig.hold_a_turn(&task);
    rig.model.will([Step::Hold, say("short")]);
    let steered = task.run("b", guidance());
    assert_says(&steered, "");
    assert_eq!(steered["native"]["turnId"], running["native"]["turnId"]);
    assert_state(&task.get("a"), "started");

    rig.model.release();
    assert_says(&task.wait("a"), "short");
    assert_has(&rig.model.last_input(), "keep it short");
    assert!(task.transcript().ends_with(&["user: keep it short".into(), "agent: short".into()]));
}

/// Has Codex acknowledge the steer `b`, which it then keeps until the model's response has ended.
fn steer_that_waits(rig: &Rig, response: impl IntoIterator<Item = Step>) -> Task {
    rig.scratch.write(".codex/config.toml", rig.scratch.read(".codex/config.toml") + "\ninstant_interrupt = false");
    let task = rig.serve();
    rig.model.will(response);
    task.submit("a", json!({ "input": { "prompt": "work" } }));
    rig.model.wait_for_calls(1);
    wait_until("a turn id", || task.get("a")["native"]["turnId"].is_string());
    task.submit("b", guidance());
    wait_until("the steer to start", || task.get("b")["state"] == "started");
    task
}

#[test]
#[ignore = "needs Codex"]
fn a_steer_that_an_interrupt_loses_fails_though_codex_acknowledged_it() {
    let rig = Rig::new();
    steer_that_waits(&rig, [Step::Hold]).0.kill();
    let task = rig.serve();
    assert_state(&task.get("b"), "started");
    task.cancel("a");
    assert_fails(&task.wait("b"), "steer_missed");
    assert_eq!(task.transcript(), ["user: work"]);
}

#[test]
#[ignore = "needs Codex"]
fn a_steer_that_waits_does_not_hold_up_the_answer_that_it_waits_for() {
    let rig = Rig::new();
    let task = steer_that_waits(&rig, [Step::Hold, escalate("true")]);
    rig.model.release();
    let asked = task.wait("a");
    assert_says(&task.answer("c", &asked, only_question(&asked), json!("accept")), "done");
    assert_says(&task.wait("b"), "");
}

fn guidance_after(delay: Duration) -> Value {
    let due_ms = (SystemTime::now() + delay).duration_since(UNIX_EPOCH).unwrap().as_millis();
    let mut params = guidance();
    params["notBefore"] = json!(Timestamp::from_unix_ms(due_ms.try_into().unwrap()));
    params
}

#[test]
#[ignore = "needs Codex"]
fn a_steer_that_comes_due_while_a_question_is_open_is_cancelled() {
    let rig = Rig::new();
    let task = rig.serve();
    rig.model.will([Step::Hold, escalate("true")]);
    task.submit("a", json!({ "input": { "prompt": "work" } }));
    wait_until("a turn id", || task.get("a")["native"]["turnId"].is_string());
    task.submit("b", guidance_after(Duration::from_secs(8)));
    rig.model.release();
    let asked = task.wait("a");
    assert_state(&task.wait("b"), "cancelled");
    assert_says(&task.answer("c", &asked, only_question(&asked), json!("decline")), "done");
    assert!(!rig.model.last_input().contains("keep it short"));
}

#[test]
#[ignore = "needs Codex"]
fn a_pending_steer_bars_deleting_its_task() {
    let rig = Rig::new();
    let task = rig.serve();
    rig.hold_a_turn(&task);
    task.submit("b", guidance_after(Duration::from_secs(3600)));
    rig.model.release();
    assert_says(&task.wait("a"), "at last");
    task.0.refusal("runtime.tasks.delete", json!({ "taskId": "t" }), "conflict");
    task.cancel("b");
    task.0.result("runtime.tasks.delete", json!({ "taskId": "t" }));
}

#[test]
#[ignore = "needs Codex"]
fn a_steer_needs_no_free_slot() {
    let rig = Rig::new();
    rig.configure("max_running = 1");
    rig.scratch.configure(format!("max_running = 1\n{}", rig.scratch.read("data/quittance.toml")));
    let task = rig.serve();
    rig.hold_a_turn(&task);
    rig.model.will([Step::Hold]);
    assert_says(&task.run("b", guidance()), "");
    assert_state(&task.get("a"), "started");
}
