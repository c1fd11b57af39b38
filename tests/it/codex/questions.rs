//! Approvals and questions.

use serde_json::{Value, json};

use super::{
    mock::{Step, escalate, say, shell},
    rig::{Rig, Task, answer, assert_fails, assert_says, assert_state, only_question, text},
};
use crate::support::{Signal, assert_has, wait_until};

/// The receipt of a command that has two approvals open.
fn two_approvals(rig: &Rig, task: &Task) -> Value {
    // The second request can come too late for the receipt.
    let attempt = |number| {
        let id = format!("a{number}");
        rig.model.will([escalate("echo first >> effects"), escalate("echo second >> effects")]);
        let asked = task.prompt(&id, "do both");
        let has_both = asked["questions"].as_array().unwrap().len() == 2;
        if !has_both {
            task.cancel(&id);
        }
        has_both.then_some(asked)
    };
    (0..20).find_map(attempt).unwrap()
}

fn open_questions(task: &Task) -> usize {
    task.0.result("runtime.questions.list", json!({ "taskId": "t" }))["items"].as_array().unwrap().len()
}

fn assert_is_closed(task: &Task, asker: &Value, question: &Value) {
    let mut late = answer(asker, question, json!("accept"));
    late["taskId"] = json!("t");
    task.0.refusal("runtime.tasks.send", late, "question_closed");
}

#[test]
#[ignore = "needs Codex"]
fn an_approval_outlives_a_crash_of_the_runtime_and_its_command_runs_once() {
    let rig = Rig::new();
    let task = rig.serve();
    rig.model.will([escalate("echo x >> effects")]);
    let asked = task.prompt("a", "do it");
    let question = only_question(&asked);
    assert_has(text(&question["prompt"]), "echo x >> effects");
    assert_eq!(question["options"], json!(["accept", "decline", "cancel"]));
    assert_eq!(rig.scratch.read("work/effects"), "");
    task.0.kill();

    let task = rig.serve();
    let answered = task.answer("b", &asked, question, json!("accept"));
    assert_says(&answered, "done");
    assert_eq!(answered["native"]["turnId"], asked["native"]["turnId"]);
    assert_eq!(rig.scratch.read("work/effects"), "x\n");
    assert_state(&task.get("a"), "awaiting_user");
    let kinds: Vec<_> = task.transcript().iter().map(|line| line.split(':').next().unwrap().to_owned()).collect();
    assert_eq!(kinds, ["user", "tool", "agent"]);
}

#[test]
#[ignore = "needs Codex"]
fn an_answer_carries_on_with_its_turn_after_a_crash_of_the_runtime() {
    let rig = Rig::new();
    let task = rig.serve();
    rig.model.will([escalate("echo 1 >> effects")]).will([Step::Hold, escalate("echo 2 >> effects")]);
    let asked = task.prompt("a", "do it");
    task.submit("b", answer(&asked, only_question(&asked), json!("accept")));
    rig.model.wait_for_calls(2);
    task.0.kill();
    rig.model.release();

    let task = rig.serve();
    let asked_again = task.wait("b");
    assert_has(text(&only_question(&asked_again)["prompt"]), "echo 2");
    assert_says(&task.answer("c", &asked_again, only_question(&asked_again), json!("decline")), "done");
    assert_eq!(rig.scratch.read("work/effects"), "1\n");
}

#[test]
#[ignore = "needs Codex"]
fn of_two_tools_that_ask_at_once_only_the_approved_one_runs() {
    let rig = Rig::new();
    let task = rig.serve();
    rig.model.will([escalate("echo first >> effects"), escalate("echo second >> effects")]);
    // The second request can come so late that it is only reported to the first answer.
    let mut latest = task.prompt("a", "do both");
    let mut answered: Vec<Value> = Vec::new();
    for id in ["b", "c"] {
        assert_state(&latest, "awaiting_user");
        let open = task.0.result("runtime.questions.list", json!({ "taskId": "t" }));
        let question = open["items"].as_array().unwrap().last().unwrap();
        assert!(!answered.contains(&question["id"]));
        answered.push(question["id"].clone());
        let value = if text(&question["prompt"]).contains("second") { "accept" } else { "decline" };
        latest = task.answer(id, question, question, json!(value));
    }
    assert_says(&latest, "done");
    assert_eq!(rig.scratch.read("work/effects"), "second\n");
}

#[test]
#[ignore = "needs Codex"]
fn the_answer_cancel_ends_the_turn_without_running_the_command() {
    let rig = Rig::new();
    let task = rig.serve();
    rig.model.will([escalate("echo x >> effects")]);
    let asked = task.prompt("a", "do it");
    assert_fails(&task.answer("b", &asked, only_question(&asked), json!("cancel")), "interrupted");
    assert_eq!((rig.scratch.read("work/effects").as_str(), rig.model.calls()), ("", 1));
}

#[test]
#[ignore = "needs Codex"]
fn a_file_change_that_is_asked_while_the_runtime_is_down_still_shows_its_patch() {
    let rig = Rig::new();
    let task = rig.serve();
    let patch = "apply_patch <<'END'\n*** Begin Patch\n*** Add File: note\n+remember\n*** End Patch\nEND";
    rig.model.will([Step::Hold, shell(patch)]);
    task.submit("a", json!({ "input": { "prompt": "note it" } }));
    rig.model.wait_for_calls(1);
    task.0.kill();
    rig.model.release();

    let task = rig.serve();
    let asked = task.wait("a");
    assert_has(text(&only_question(&asked)["prompt"]), "work/note\nremember");
    assert_says(&task.answer("b", &asked, only_question(&asked), json!("accept")), "done");
    assert_eq!(rig.scratch.read("work/note"), "remember\n");
}

#[test]
#[ignore = "needs Codex"]
fn permissions_are_granted_only_when_accepted() {
    let rig = Rig::new();
    let task = rig.serve();
    let wish = || Step::Call("request_permissions", json!({ "permissions": { "network": { "enabled": true } } }));
    rig.model.will([wish()]).will([wish()]);
    let asked = task.prompt("a", "go online");
    assert_has(text(&only_question(&asked)["prompt"]), "network");
    let asked = task.answer("b", &asked, only_question(&asked), json!("decline"));
    assert!(!rig.model.last_output().contains("true"));
    assert_says(&task.answer("c", &asked, only_question(&asked), json!("accept")), "done");
    assert_has(&rig.model.last_output(), r#""enabled":true"#);
}

#[test]
#[ignore = "needs Codex"]
fn one_question_has_options_and_several_have_a_schema() {
    let rig = Rig::new();
    let task = rig.serve();
    let choice = |id: &str, labels: [&str; 2]| {
        let options = labels.map(|label| json!({ "label": label, "description": "fine" }));
        json!({ "id": id, "header": id, "question": format!("Which {id}?"), "options": options })
    };
    let ask = |questions: Value| Step::Call("request_user_input", json!({ "questions": questions }));
    rig.model.will([ask(json!([choice("drink", ["tea", "coffee"])]))]);
    rig.model.will([ask(json!([choice("size", ["small", "large"]), choice("milk", ["oat", "none"])]))]);

    let asked = task.prompt("a", "order");
    assert_eq!(only_question(&asked)["options"], json!(["tea", "coffee"]));
    let asked = task.answer("b", &asked, only_question(&asked), json!("tea"));
    assert_has(&rig.model.last_output(), r#""drink":{"answers":["tea"]}"#);

    let mut half = answer(&asked, only_question(&asked), json!({ "size": "large" }));
    half["taskId"] = json!("t");
    task.0.refusal("runtime.tasks.send", half, "invalid_answer");
    assert_says(&task.answer("c", &asked, only_question(&asked), json!({ "size": "large", "milk": "oat" })), "done");
    assert_has(&rig.model.last_output(), r#""size":{"answers":["large"]}"#);
    assert_has(&rig.model.last_output(), r#""milk":{"answers":["oat"]}"#);
}

#[test]
#[ignore = "needs Codex"]
fn an_answer_to_a_turn_that_died_with_codex_fails_as_closed() {
    let rig = Rig::new();
    let task = rig.serve();
    rig.model.will([escalate("echo x >> effects")]);
    let asked = task.prompt("a", "do it");
    rig.codex().kill();
    assert_fails(&task.answer("b", &asked, only_question(&asked), json!("accept")), "question_closed");

    // The new server counts its requests from 0 again.
    rig.model.will([escalate("echo y >> effects")]);
    assert_ne!(only_question(&task.prompt("c", "again"))["id"], only_question(&asked)["id"]);
    assert_eq!(rig.scratch.read("work/effects"), "");
}

#[test]
#[ignore = "needs Codex"]
fn cancelling_the_command_that_asked_interrupts_its_turn() {
    let rig = Rig::new();
    rig.configure("idle_timeout = '1ms'");
    let task = rig.serve();
    rig.model.will([escalate("echo x >> effects")]);
    only_question(&task.prompt("a", "do it"));
    task.cancel("a");
    wait_until("Codex to have no turn left", || rig.codexes().is_empty());
    assert_eq!((rig.scratch.read("work/effects").as_str(), rig.model.calls()), ("", 1));
}

#[test]
#[ignore = "needs Codex"]
fn a_turn_whose_withdrawal_was_lost_is_interrupted_before_the_next_begins() {
    let rig = Rig::new();
    let task = rig.serve();
    rig.model.will([escalate("echo x >> effects")]);
    let asked = task.prompt("a", "do it");
    only_question(&asked);
    let codex = rig.codex();
    codex.signal(Signal::STOP);
    wait_until("Codex to be suspended", || codex.is_suspended());
    task.cancel("a");
    task.0.kill();
    codex.signal(Signal::CONT);

    let next = rig.serve().prompt("b", "something else");
    assert_says(&next, "done");
    assert_ne!(next["native"]["turnId"], asked["native"]["turnId"]);
    assert_eq!(rig.scratch.read("work/effects"), "");
}

#[test]
#[ignore = "needs Codex"]
fn two_answers_sent_together_are_each_used_once() {
    let rig = Rig::new();
    let task = rig.serve();
    let asked = two_approvals(&rig, &task);
    let [one, other] = [0, 1].map(|index| &asked["questions"][index]);
    // The first answer cannot end before the second is stored.
    let codex = rig.codex();
    codex.signal(Signal::STOP);
    task.submit("b", answer(&asked, one, json!("decline")));
    task.submit("c", answer(&asked, other, json!("accept")));
    codex.signal(Signal::CONT);

    assert_says(&task.wait("c"), "done");
    let repeated = task.get("b");
    assert_eq!((&only_question(&repeated)["askedBy"], open_questions(&task)), (&asked["commandId"], 0));
    assert_is_closed(&task, &repeated, other);
    assert_eq!(rig.scratch.read("work/effects").lines().count(), 1);
    assert_says(&task.prompt("d", "next"), "done");
}

#[test]
#[ignore = "needs Codex"]
fn cancelling_a_command_that_only_repeats_an_approval_ends_the_turn() {
    let rig = Rig::new();
    rig.configure("idle_timeout = '1ms'");
    let task = rig.serve();
    let asked = two_approvals(&rig, &task);
    let repeated = task.answer("b", &asked, &asked["questions"][0], json!("decline"));
    task.cancel("b");
    assert_eq!(open_questions(&task), 0);
    assert_is_closed(&task, &repeated, only_question(&repeated));
    wait_until("Codex to have no turn left", || rig.codexes().is_empty());
    assert_eq!(rig.scratch.read("work/effects"), "");
}

#[test]
#[ignore = "needs Codex"]
fn an_answer_that_ends_the_turn_or_finds_it_dead_withdraws_its_other_questions() {
    for (value, code) in [("cancel", "interrupted"), ("accept", "question_closed")] {
        let rig = Rig::new();
        let task = rig.serve();
        let asked = two_approvals(&rig, &task);
        if code == "question_closed" {
            rig.codex().kill();
        }
        assert_fails(&task.answer("b", &asked, &asked["questions"][0], json!(value)), code);
        assert_eq!(open_questions(&task), 0);
        assert_says(&task.prompt("c", "next"), "done");
        assert_eq!(rig.scratch.read("work/effects"), "");
    }
}

#[test]
#[ignore = "needs Codex"]
fn an_answer_that_never_reaches_the_turn_leaves_its_other_questions_open() {
    let rig = Rig::new();
    let task = rig.serve();
    let asked = two_approvals(&rig, &task);
    let codex = rig.codex();
    codex.signal(Signal::STOP);
    task.submit("b", answer(&asked, &asked["questions"][0], json!("accept")));
    task.cancel("b");
    codex.signal(Signal::CONT);
    assert_state(&task.wait("b"), "cancelled");
    assert_eq!(open_questions(&task), 1);
}

#[test]
#[ignore = "needs Codex"]
fn an_approval_too_large_for_a_question_is_cut_and_is_whole_in_the_transcript() {
    let rig = Rig::new();
    let task = rig.serve();
    let lines: String = (0..4000).map(|number| format!("{number:040}\n")).collect();
    let added: String = lines.lines().map(|line| format!("+{line}\n")).collect();
    rig.model
        .will([shell(&format!("apply_patch <<'END'\n*** Begin Patch\n*** Add File: note\n{added}*** End Patch\nEND"))]);
    let asked = task.run("a", json!({ "input": { "prompt": "note it" }, "idempotent": true }));
    assert_has(text(&only_question(&asked)["prompt"]), "bytes are left out here");
    assert!(task.transcript().iter().any(|item| item.starts_with("question: ") && item.ends_with(lines.trim_end())));
    assert_says(&task.answer("b", &asked, only_question(&asked), json!("accept")), "done");
    assert_eq!((rig.scratch.read("work/note") == lines, rig.model.calls()), (true, 2));
}

#[test]
#[ignore = "needs Codex"]
fn the_answer_command_prints_what_the_turn_says_next() {
    let rig = Rig::new();
    let task = rig.serve();
    rig.model.will([say("May I?"), escalate("true")]).will([Step::Stream("at "), Step::Hold, say("at last")]);
    only_question(&task.prompt("a", "do it"));
    let answering = rig.scratch.cli(&["answer", "--task", "t", "--id", "a", "accept"]).spawn();
    answering.wait_for_stdout("at ");
    rig.model.release();
    answering.exits(0).prints("at last\n");
}
