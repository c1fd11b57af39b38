//! Guidance to a running turn.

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
