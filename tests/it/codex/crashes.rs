//! What is left of a turn when the runtime or Codex dies.

use std::fs;

use serde_json::json;

use super::{
    mock::{Step, escalate, shell},
    rig::{Outsider, Rig, answer, assert_fails, assert_says, assert_state, only_question, text},
};
use crate::support::{Signal, assert_has, files_under, wait_until};

#[test]
#[ignore = "needs Codex"]
fn a_turn_outlives_both_a_crash_and_a_clean_stop_of_the_runtime() {
    let rig = Rig::new();
    let task = rig.serve();
    let started = rig.hold_a_turn(&task);
    task.0.kill();
    rig.serve().0.stop();

    let task = rig.serve();
    assert_state(&task.get("a"), "started");
    rig.model.release();
    let settled = task.wait("a");
    assert_says(&settled, "at last");
    assert_eq!((&settled["native"], rig.model.calls()), (&started["native"], 1));
    assert_eq!(task.transcript(), ["user: take your time", "agent: at last"]);
}

#[test]
#[ignore = "needs Codex"]
fn a_turn_that_ended_unseen_settles_even_from_a_stale_index() {
    let rig = Rig::new();
    let task = rig.serve();
    rig.hold_a_turn(&task);
    task.0.kill();
    let codex = rig.codex();
    let index = || files_under(&rig.home()).into_iter().filter(|file| file.to_string_lossy().contains(".sqlite"));
    codex.signal(Signal::STOP);
    wait_until("Codex to be suspended", || codex.is_suspended());
    let stale: Vec<_> = index().map(|file| (fs::read(&file).unwrap(), file)).collect();
    codex.signal(Signal::CONT);
    rig.model.release();
    // It leaves once the turn has ended.
    codex.signal(Signal::TERM);
    codex.wait();
    index().for_each(|file| fs::remove_file(file).unwrap());
    stale.iter().for_each(|(bytes, file)| fs::write(file, bytes).unwrap());

    assert_says(&rig.serve().wait("a"), "at last");
    assert_eq!(rig.model.calls(), 1);
}

#[test]
#[ignore = "needs Codex"]
fn a_turn_that_died_with_codex_is_unknown_even_if_it_was_cancelled() {
    let rig = Rig::new();
    let task = rig.serve();
    rig.hold_a_turn(&task);
    rig.codex().kill();
    task.cancel("a");
    let unknown = task.wait("a");
    assert_state(&unknown, "recovery_required");
    assert_eq!(rig.model.calls(), 1);

    task.abandon(&unknown);
    let next = task.prompt("b", "go on");
    assert_says(&next, "done");
    assert_eq!((&next["native"]["threadId"], rig.model.calls()), (&unknown["native"]["threadId"], 2));
}

#[test]
#[ignore = "needs Codex"]
fn an_approved_command_that_codex_has_no_trace_of_is_unknown_and_not_closed() {
    let rig = Rig::new();
    let task = rig.serve();
    rig.model.will([escalate("echo x >> effects; while [ -e ../hold ]; do sleep 0.05; done")]).will([Step::Hold]);
    let asked = task.prompt("a", "do it");
    task.submit("b", answer(&asked, only_question(&asked), json!("accept")));
    wait_until("the command to begin", || rig.scratch.read("work/effects") == "x\n");
    rig.codex().kill();
    assert_state(&task.wait("b"), "recovery_required");
}

#[test]
#[ignore = "needs Codex"]
fn looking_for_evidence_starts_no_turn_for_a_goal_or_for_queued_input() {
    let rig = Rig::new();
    let task = rig.serve();
    let thread = rig.hold_a_turn(&task)["native"]["threadId"].take();
    task.0.kill();
    rig.codex().kill();
    Outsider::start(&rig).call("thread/goal/set", json!({ "threadId": thread, "objective": "keep going" }));

    let task = rig.serve();
    assert_state(&task.wait("a"), "recovery_required");
    task.0.kill();
    rig.codex().kill();
    let input = json!([{ "type": "text", "text": "queued" }]);
    Outsider::start(&rig)
        .call("thread/queue/add", json!({ "threadId": thread, "input": input, "clientUserMessageId": "q" }));

    let task = rig.serve();
    task.abandon(&task.get("a"));
    assert_fails(&task.prompt("b", "go on"), "thread_in_use");
    assert_eq!(rig.model.calls(), 1);
}

#[test]
#[ignore = "needs Codex"]
fn a_thread_that_another_process_holds_is_not_taken_for_dead() {
    let rig = Rig::new();
    let task = rig.serve();
    rig.model.will([Step::Hold]);
    task.submit("a", json!({ "input": { "prompt": "hello" }, "idempotent": true }));
    rig.model.wait_for_calls(1);
    let thread = task.get("a")["native"]["threadId"].take();
    task.0.kill();
    rig.codex().kill();
    let mut outsider = Outsider::start(&rig);
    outsider.call("thread/resume", json!({ "threadId": thread, "excludeTurns": true, "permissions": ":read-only" }));

    let task = rig.serve();
    let unsure = task.wait("a");
    assert_state(&unsure, "recovery_required");
    assert_has(&unsure.to_string(), "active writer");
    assert_eq!(rig.model.calls(), 1);

    drop(outsider);
    wait_until("a second attempt", || task.get("a")["state"] == "settled");
    assert_eq!(rig.model.calls(), 2);
}

#[test]
#[ignore = "needs Codex"]
fn a_task_whose_thread_is_gone_goes_on_in_a_new_one() {
    let rig = Rig::new();
    let task = rig.serve();
    let first = task.prompt("a", "hello");
    rig.codex().kill();
    let thread = text(&first["native"]["threadId"]);
    let rollouts = files_under(&rig.home()).into_iter().filter(|file| file.to_string_lossy().contains(thread));
    rollouts.for_each(|file| fs::write(file, "").unwrap());

    let second = task.prompt("b", "still there?");
    assert_says(&second, "done");
    assert_ne!(second["native"]["threadId"], thread);
    assert_eq!(task.transcript(), ["user: hello", "agent: done", "user: still there?", "agent: done"]);
}

#[test]
#[ignore = "needs Codex"]
fn a_crashed_turn_is_not_taken_for_alive_while_a_later_one_runs() {
    let rig = Rig::new();
    let task = rig.serve();
    rig.hold_a_turn(&task);
    rig.codex().kill();
    let unknown = task.wait("a");
    assert_state(&unknown, "recovery_required");

    rig.model.will([Step::Hold]);
    let later = json!({ "threadId": unknown["native"]["threadId"], "input": [{ "type": "text", "text": "later" }] });
    let resume = json!({ "threadId": later["threadId"], "sandbox": "read-only" });
    let _client = rig.call_from_outside(&[("thread/resume", resume), ("turn/start", later)]);
    rig.model.wait_for_calls(2);
    // An abandonment looks again, and proof of life would refuse it.
    task.abandon(&unknown);
    assert_state(&task.get("a"), "abandoned");
}

#[test]
#[ignore = "needs Codex"]
fn a_subshell_that_outlives_codex_acts_once_and_settles_nothing() {
    let rig = Rig::new();
    let task = rig.serve();
    let script = "(echo x > began; while [ -e ../hold ]; do sleep 0.05; done; echo x >> effects) & wait";
    rig.model.will([shell(script)]).will([Step::Hold]);
    // A sandbox would end with Codex.
    task.submit("b", json!({ "input": { "prompt": "do it", "sandbox": "danger-full-access" } }));
    wait_until("the subshell to begin", || rig.scratch.read("work/began") == "x\n");
    rig.codex().kill();
    assert_state(&task.wait("b"), "recovery_required");

    rig.scratch.release();
    wait_until("the subshell to act", || rig.scratch.read("work/effects") == "x\n");
    assert_state(&task.get("b"), "recovery_required");
}
