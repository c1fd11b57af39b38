//! Prompts, their settings, and how their turns end.

use std::collections::{BTreeMap, BTreeSet};

use quittance::request::TaskRef;
use serde_json::json;

use super::{
    mock::{Step, say, shell},
    rig::{Rig, assert_fails, assert_says, assert_state, text},
};
use crate::support::{assert_has, wait_until};

#[test]
#[ignore = "needs Codex"]
fn a_command_sent_during_a_turn_gets_the_next_turn_of_the_same_thread() {
    let rig = Rig::new();
    let task = rig.serve();
    rig.hold_a_turn(&task);
    task.submit("b", json!({ "input": { "prompt": "and then?" } }));
    wait_until("the streamed text", || task.transcript() == ["user: take your time", "agent: at "]);
    rig.model.release();

    let (first, second) = (task.wait("a"), task.wait("b"));
    assert_says(&first, "at last");
    assert_says(&second, "done");
    assert_eq!(first["native"]["threadId"], second["native"]["threadId"]);
    assert_ne!(first["native"]["turnId"], second["native"]["turnId"]);
    assert_eq!(task.transcript(), ["user: take your time", "agent: at last", "user: and then?", "agent: done"]);

    assert_says(&task.prompt("b", "and then?"), "done");
    assert_eq!(rig.model.calls(), 2);
}

#[test]
#[ignore = "needs Codex"]
fn a_turn_longer_than_a_timeline_page_is_read_whole() {
    let rig = Rig::new();
    let task = rig.serve();
    rig.model.will([Step::Hold].into_iter().chain((0..130).map(|number| say(number.to_string()))));
    task.submit("a", json!({ "input": { "prompt": "count" } }));
    rig.model.wait_for_calls(1);
    task.0.kill();
    rig.model.release();

    let task = rig.serve();
    assert_says(&task.wait("a"), "129");
    let expected: Vec<_> = ["user: count".into()].into_iter().chain((0..130).map(|n| format!("agent: {n}"))).collect();
    assert_eq!(task.transcript(), expected);
}

#[test]
#[ignore = "needs Codex"]
fn a_turn_that_the_model_breaks_off_fails_and_the_thread_goes_on() {
    let rig = Rig::new();
    let task = rig.serve();
    rig.model.will([Step::HangUp]);
    let failed = task.prompt("a", "hello");
    assert_fails(&failed, "turn_failed");
    let next = task.prompt("b", "again");
    assert_says(&next, "done");
    assert_eq!(next["native"]["threadId"], failed["native"]["threadId"]);
}

#[test]
#[ignore = "needs Codex"]
fn a_cancel_and_a_timeout_each_interrupt_their_turn() {
    let rig = Rig::new();
    let task = rig.serve();
    rig.hold_a_turn(&task);
    task.cancel("a");
    assert_state(&task.wait("a"), "cancelled");

    rig.model.will([Step::Hold]);
    assert_fails(&task.run("b", json!({ "input": { "prompt": "hurry" }, "timeoutMs": 500 })), "timed_out");
}

#[test]
#[ignore = "needs Codex"]
fn a_cancel_that_comes_as_the_turn_begins_still_stops_it() {
    let rig = Rig::new();
    let task = rig.serve();
    for id in ["a", "b", "c", "d"] {
        rig.model.will([Step::Hold]);
        task.submit(id, json!({ "input": { "prompt": "hello" } }));
        while ["queued", "dispatching"].contains(&text(&task.get(id)["state"])) {}
        task.cancel(id);
        assert_state(&task.wait(id), "cancelled");
    }
}

#[test]
#[ignore = "needs Codex"]
fn each_turn_has_the_sandbox_that_its_own_command_names() {
    let rig = Rig::new();
    let task = rig.serve();
    let writes = |id: &str, sandbox: Option<&str>| {
        rig.model.will([shell(&format!("echo x > {id}"))]);
        assert_says(&task.run(id, json!({ "input": { "prompt": "write", "sandbox": sandbox } })), "done");
        rig.scratch.path("work").join(id).exists()
    };
    assert!(!writes("by-default", None));
    assert!(writes("when-allowed", Some("workspace-write")), "{}", rig.model.last_output());
    assert!(!writes("afterwards", None));
    rig.codex().kill();
    assert!(writes("after-a-cold-resume", Some("workspace-write")));
}

#[test]
#[ignore = "needs Codex"]
fn a_later_commands_instructions_reach_the_model_and_its_context_does_not() {
    let rig = Rig::new();
    let task = rig.serve();
    task.run("a", json!({ "input": { "prompt": "hello", "instructions": "Answer in Dutch." } }));
    assert_has(&rig.model.last_input(), "Answer in Dutch.");
    task.run(
        "b",
        json!({ "input": { "prompt": "hello", "instructions": "Answer in Welsh.", "context": "ours alone" } }),
    );
    assert_has(&rig.model.last_input(), "Answer in Welsh.");
    assert!(!rig.model.last_input().contains("ours alone"));
}

#[test]
#[ignore = "needs Codex"]
fn a_replaced_turn_leaves_the_transcript_and_the_models_memory() {
    let rig = Rig::new();
    let task = rig.serve();
    let send = |id: &str, prompt: &str, replaced: Option<&str>| {
        let input = json!({ "prompt": prompt, "instructions": "Be brief." });
        assert_says(&task.run(id, json!({ "input": input, "supersedes": replaced })), "done");
    };
    send("a", "frist", None);
    send("b", "opening", Some("a"));
    send("c", "secnod", None);
    rig.codex().kill();
    send("d", "sequel", Some("c"));

    assert_eq!(task.transcript(), ["user: opening", "agent: done", "user: sequel", "agent: done"]);
    let seen = rig.model.last_input();
    ["opening", "sequel", "Be brief."].iter().for_each(|part| assert_has(&seen, part));
    assert!(!seen.contains("frist") && !seen.contains("secnod"));
}

#[test]
#[ignore = "needs Codex"]
fn an_interrupt_from_outside_is_neither_a_cancellation_nor_retried() {
    let rig = Rig::new();
    let task = rig.serve();
    rig.model.will([Step::Hold]);
    task.submit("a", json!({ "input": { "prompt": "hello" }, "retry": { "maxAttempts": 3 } }));
    rig.model.wait_for_calls(1);
    wait_until("a turn id", || task.get("a")["native"]["turnId"].is_string());
    let _client = rig.call_from_outside(&[("turn/interrupt", task.get("a")["native"].take())]);
    assert_fails(&task.wait("a"), "interrupted");
    assert_eq!(rig.model.calls(), 1);
}

#[test]
#[ignore = "needs Codex"]
fn send_prints_the_answer_while_it_is_written() {
    let rig = Rig::new();
    rig.model.will([Step::Stream("at "), Step::Hold, say("at last")]);
    let send = rig.scratch.cli(&["send", "--runtime", "codex", "take your time"]).spawn();
    send.wait_for_stdout("at ");
    rig.model.release();
    send.exits(0).prints("at last\n");
}

#[test]
#[ignore = "needs Codex"]
fn a_replacement_that_fails_before_it_begins_leaves_the_turn_and_can_be_sent_again() {
    let rig = Rig::new();
    let task = rig.serve();
    task.prompt("a", "frist");
    let mistaken =
        json!({ "input": { "prompt": "first", "model": "typo" }, "supersedes": "a", "retry": { "maxAttempts": 2 } });
    assert_fails(&task.run("b", mistaken), "model_unavailable");
    assert_eq!(task.transcript(), ["user: frist", "agent: done"]);

    assert_says(&task.run("c", json!({ "input": { "prompt": "first" }, "supersedes": "a" })), "done");
    assert_eq!(task.transcript(), ["user: first", "agent: done"]);
    assert!(!rig.model.last_input().contains("frist"));
    let too_late = json!({ "taskId": "t", "input": { "prompt": "again" }, "supersedes": "a" });
    task.0.refusal("runtime.tasks.send", too_late, "conflict");
}

#[test]
#[ignore = "needs Codex"]
fn a_subscriber_is_told_of_each_item_that_a_replacement_removes() {
    let rig = Rig::new();
    let task = rig.serve();
    task.prompt("kept", "hello");
    let rpc = &task.0.rpc;
    let mut feed = rpc.block_on(rpc.client.follow_transcript(&TaskRef { task_id: "t".into() })).unwrap();
    let mut shown = BTreeMap::new();
    let mut follow_until = |last: &str| {
        while !shown.values().any(|text| text == last) {
            let item = rpc.block_on(feed.next()).unwrap().unwrap();
            match item.removed {
                true => assert!(shown.remove(&item.id).is_some()),
                false => drop(shown.insert(item.id, item.text.unwrap())),
            }
        }
        shown.values().cloned().collect::<BTreeSet<_>>()
    };
    // More than a page of them.
    rig.model.will((0..130).map(|number| say(number.to_string()))).will([say("better")]);
    task.prompt("a", "count");
    assert_eq!(follow_until("129").len(), 133);
    task.run("b", json!({ "input": { "prompt": "do better" }, "supersedes": "a" }));
    assert_eq!(Vec::from_iter(follow_until("better")), ["better", "do better", "done", "hello"]);
}

#[test]
#[ignore = "needs Codex"]
fn a_retry_streams_into_a_turn_of_its_own() {
    let rig = Rig::new();
    let task = rig.serve();
    rig.model.will([Step::HangUp]).will([Step::Stream("at "), Step::Hold, say("at last")]);
    task.submit("a", json!({ "input": { "prompt": "hello" }, "retry": { "maxAttempts": 2 } }));
    wait_until("the streamed text", || task.transcript() == ["user: hello", "user: hello", "agent: at "]);
    let page = task.0.result("runtime.tasks.transcript", json!({ "taskId": "t" }));
    rig.model.release();
    let turn_id = &task.wait("a")["native"]["turnId"];
    let marks = [0, 1, 2]
        .map(|index| &page["items"][index])
        .map(|item| (item["turnId"] == *turn_id, item["provisional"] == true));
    assert_eq!(marks, [(false, false), (true, true), (true, true)]);
    assert_eq!(task.transcript(), ["user: hello", "user: hello", "agent: at last"]);
}

#[test]
#[ignore = "needs Codex"]
fn send_behind_a_running_turn_prints_only_its_own_answer() {
    let rig = Rig::new();
    let task = rig.serve();
    rig.hold_a_turn(&task);
    let send = rig.scratch.cli(&["send", "--task", "t", "--id", "b", "and then?"]).spawn();
    let stored = || task.0.http("runtime.tasks.commands.get", json!({ "taskId": "t", "commandId": "b" }));
    send.wait_for("its command", || stored().get("result").map(drop));
    rig.model.release();
    send.exits(0).prints("done\n");
}
