//! Workers and questions, over HTTP as a program in any language would speak it.

use quittance::{CommandState, WaitingOn, request::TaskRef};
use serde_json::{Value, json};

use crate::support::{Scratch, Server};

fn submit(server: &Server, task: &str, id: &str, more: Value) -> Value {
    let mut params = json!({ "taskId": task, "commandId": id, "runtime": "worker:w", "input": {} });
    params.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap_or_default());
    server.result("runtime.tasks.create", params)
}

fn poll(server: &Server, max: usize, wait_ms: u64) -> Vec<Value> {
    let polled = server.result("runtime.workers.poll", json!({ "runtime": "worker:w", "max": max, "waitMs": wait_ms }));
    polled["commands"].as_array().unwrap().clone()
}

fn report(server: &Server, delivery: &Value, state: &str, more: Value) -> Value {
    let mut report = json!({ "attempt": delivery["attempt"], "state": state });
    report.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap_or_default());
    server.result("runtime.workers.report", json!({ "reports": [report] }))["results"][0].clone()
}

fn take(server: &Server) -> Value {
    let delivery = poll(server, 1, 60_000).remove(0);
    assert_eq!(report(server, &delivery, "started", Value::Null), json!({ "accepted": true }));
    delivery
}

fn ask(server: &Server, questions: Value) {
    assert_eq!(report(server, &take(server), "awaiting_user", json!({ "questions": questions }))["accepted"], true);
}

fn answer(id: &str, asker: &str, question: &str, value: Value) -> Value {
    json!({ "taskId": "t", "commandId": id, "answer": { "commandId": asker, "questionId": question, "value": value } })
}

fn open_questions(server: &Server) -> Vec<String> {
    let page = server.result("runtime.questions.list", json!({}));
    page["items"]
        .as_array()
        .unwrap()
        .iter()
        .map(|item| format!("{}/{}", item["commandId"], item["id"]).replace('"', ""))
        .collect()
}

fn says(text: &str) -> Value {
    json!({ "items": [{ "id": "m", "kind": "agent", "text": text }] })
}

fn transcript(server: &Server) -> Vec<String> {
    let page = server.result("runtime.tasks.transcript", json!({ "taskId": "t" }));
    let line = |item: &Value| format!("{}: {}", item["commandId"], item["text"]).replace('"', "");
    page["items"].as_array().unwrap().iter().map(line).collect()
}

/// Reports `started` and an end in one call.
fn start_and_end(server: &Server, delivery: &Value, end: &str) -> Value {
    let reports = ["started", end].map(|state| json!({ "attempt": delivery["attempt"], "state": state }));
    server.result("runtime.workers.report", json!({ "reports": reports }))["results"].take()
}

fn cancel(server: &Server, id: &str) {
    server.result("runtime.tasks.commands.cancel", json!({ "taskId": "t", "commandId": id }));
}

#[test]
fn a_worker_carries_on_across_a_restart_and_may_repeat_its_reports() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    assert_eq!(submit(&server, "t", "c", json!({ "secrets": { "KEY": "pear" } }))["waitingOn"], "worker");
    let delivery = take(&server);
    assert_eq!(delivery["secrets"]["KEY"], "pear");
    server.kill();
    let server = scratch.serve();
    assert!(poll(&server, 1, 0).is_empty());
    for _ in 0..2 {
        assert_eq!(report(&server, &delivery, "settled", json!({ "result": "a\0b" }))["accepted"], true);
    }
    assert_eq!(report(&server, &delivery, "failed", Value::Null)["code"], "stale_attempt");
    assert_eq!(server.rpc.get("t", "c").result.unwrap().decode::<String>().unwrap(), "a\0b");
    let everything = server.result("runtime.changes.list", json!({ "after": "start" })).to_string()
        + &server.result("runtime.tasks.commands.list", json!({})).to_string()
        + &server.stop().err();
    assert!(!everything.contains(delivery["attempt"].as_str().unwrap()));
}

#[test]
fn one_poll_takes_many_and_one_call_reports_them_in_order() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    (0..5).for_each(|number| drop(submit(&server, &format!("t{number}"), "c", json!({ "userId": number % 2 }))));
    let deliveries = poll(&server, 4, 60_000);
    assert_eq!((deliveries.len(), poll(&server, 4, 0).len()), (4, 1));
    let [first, second] = [0, 1].map(|index| &deliveries[index]["attempt"]);
    let reports = [(first, "started"), (second, "settled"), (&json!("forged"), "started"), (first, "settled")];
    let reports = reports.map(|(attempt, state)| json!({ "attempt": attempt, "state": state }));
    let results = server.result("runtime.workers.report", json!({ "reports": reports }));
    let codes: Vec<_> = results["results"].as_array().unwrap().iter().map(|result| result["code"].as_str()).collect();
    assert_eq!(codes, [None, Some("not_started"), Some("stale_attempt"), None]);
}

#[test]
fn a_lapsed_lease_fences_what_never_started_and_leaves_the_rest_unknown() {
    let scratch = Scratch::new();
    scratch.configure("worker_lease = \"2s\"");
    let server = scratch.serve();
    submit(&server, "t", "c", Value::Null);
    let lost = poll(&server, 1, 60_000).remove(0);
    let silent = take(&server);
    assert_eq!(report(&server, &lost, "started", Value::Null)["code"], "stale_attempt");
    let receipt = server.rpc.wait_for_state("t", "c", CommandState::RecoveryRequired);
    server.rpc.call::<quittance::rpc::methods::Resolve>(&quittance::request::Resolve::abandon(&receipt, "r"));
    let late = report(&server, &silent, "settled", Value::Null);
    assert_eq!((&late["code"], &late["cancel"]), (&json!("stale_attempt"), &json!(true)));
    assert_eq!(crate::support::history(&server.rpc, &receipt).iter().filter(|state| *state == "abandoned").count(), 2);
}

#[test]
fn a_cancel_reaches_the_worker_in_the_reply_to_its_renewal() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    submit(&server, "t", "c", json!({ "retry": {} }));
    let delivery = take(&server);
    scratch.cli(&["show", "c", "--task", "t"]).exits(0);
    assert_eq!(
        server.result("runtime.tasks.commands.cancel", json!({ "taskId": "t", "commandId": "c" }))["state"],
        "started"
    );
    assert_eq!(report(&server, &delivery, "started", Value::Null), json!({ "accepted": true, "cancel": true }));
    report(&server, &delivery, "cancelled", Value::Null);
    assert_eq!(server.rpc.get("t", "c").state, CommandState::Cancelled);
}

#[test]
fn two_questions_are_answered_one_by_one_and_nothing_overtakes_them() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    submit(&server, "t", "c", Value::Null);
    let amount = json!({ "id": "b", "prompt": "How many?", "schema": { "type": "integer", "minimum": 1 } });
    ask(&server, json!([{ "id": "a", "prompt": "Send?", "options": ["yes", "no"] }, amount]));
    let asked = server.rpc.get("t", "c");
    submit(&server, "t", "later", json!({ "automatic": true }));
    server.kill();
    let server = scratch.serve();
    assert!(poll(&server, 1, 0).is_empty());
    assert_eq!(server.rpc.get("t", "later").waiting_on, Some(WaitingOn::Question));

    let send = "runtime.tasks.send";
    server.refusal(send, answer("x", "c", "a", json!("maybe")), "invalid_answer");
    server.refusal(send, answer("x", "c", "b", json!(0)), "invalid_answer");
    server.refusal(send, answer("x", "c", "z", json!("yes")), "not_found");
    let mut automatic = answer("x", "c", "a", json!("yes"));
    automatic["automatic"] = true.into();
    server.refusal(send, automatic, "bad_request");
    assert_eq!(open_questions(&server), ["c/a", "c/b"]);

    server.result(send, answer("first", "c", "a", json!("no")));
    server.result(send, answer("first", "c", "a", json!("no")));
    server.refusal(send, answer("first", "c", "a", json!("yes")), "command_conflict");
    server.refusal(send, answer("again", "c", "a", json!("yes")), "question_closed");
    ask(&server, json!([amount]));
    assert_eq!((open_questions(&server), poll(&server, 1, 0).len()), (vec!["c/b".to_owned()], 0));
    server.result(send, answer("second", "first", "b", json!(3)));
    server.refusal(send, answer("again", "c", "b", json!(4)), "question_closed");
    let delivery = take(&server);
    assert_eq!(delivery["answer"]["value"], 3);
    report(&server, &delivery, "settled", Value::Null);
    assert_eq!((&take(&server)["commandId"], server.rpc.get("t", "c")), (&json!("later"), asked));
}

#[test]
fn cancelling_the_asker_withdraws_its_questions_and_frees_the_task() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    submit(&server, "t", "c", Value::Null);
    ask(&server, json!([{ "id": "a", "prompt": "Send?" }]));
    server.refusal("runtime.tasks.delete", json!({ "taskId": "t" }), "conflict");
    submit(&server, "t", "later", Value::Null);
    assert!(scratch.cli(&["cancel", "c", "--task", "t"]).exits(0).out().contains("withdrawn"));
    server.refusal("runtime.tasks.send", answer("x", "c", "a", json!("yes")), "question_closed");
    assert_eq!(
        (&take(&server)["commandId"], server.rpc.get("t", "c").state),
        (&json!("later"), CommandState::AwaitingUser)
    );
    scratch.cli(&["verify"]).exits(0);
}

#[test]
fn questions_that_nobody_could_answer_are_refused() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    submit(&server, "t", "c", Value::Null);
    let delivery = take(&server);
    let question = json!({ "id": "a", "prompt": "?" });
    let with = |name: &str, value| json!([{ "id": "a", "prompt": "?", name: value }]);
    let unresolvable = json!({ "$ref": "urn:nowhere" });
    for questions in [
        json!([]),
        json!([question, question]),
        with("options", json!([])),
        with("schema", json!({ "type": 5 })),
        with("schema", unresolvable),
    ] {
        assert_eq!(
            report(&server, &delivery, "awaiting_user", json!({ "questions": questions }))["code"],
            "bad_request"
        );
    }
    assert_eq!(server.rpc.get("t", "c").state, CommandState::Started);
}

#[test]
fn send_streams_a_workers_words_and_answer_carries_the_conversation_on() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    let send = scratch.cli(&["send", "--runtime", "worker:w", "--task", "t", "--id", "c", "Draft it"]).spawn();
    let delivery = take(&server);
    assert_eq!(delivery["input"]["prompt"], "Draft it");
    report(&server, &delivery, "started", says("Dear\u{1b}"));
    send.wait_for_stdout("Dear");
    report(&server, &delivery, "started", says("Dear\u{1b} all"));
    report(
        &server,
        &delivery,
        "awaiting_user",
        json!({ "questions": [{ "id": "q", "prompt": "Send?", "options": ["yes"] }] }),
    );
    send.exits(3).prints("Dear\\u{1b} all\n").says("Send?");
    assert!(scratch.cli(&["questions"]).exits(0).out().contains("--question=q"));

    let answering = scratch.cli(&["answer", "--task", "t", "--id", "c", "yes"]).spawn();
    report(&server, &take(&server), "settled", json!({ "result": { "text": "Sent." } }));
    answering.exits(0).prints("Sent.\n");
}

#[test]
fn a_transcript_is_paged_backwards_and_followed_live() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    let items = |range: std::ops::Range<u64>| {
        let item =
            |position| json!({ "id": format!("m{position}"), "position": position, "kind": "agent", "text": "same" });
        json!({ "items": range.map(item).collect::<Vec<_>>() })
    };
    submit(&server, "t", "first", Value::Null);
    let delivery = take(&server);
    report(&server, &delivery, "started", items(0..5));
    let mut live = server.rpc.block_on(server.rpc.client.follow_transcript(&TaskRef { task_id: "t".into() })).unwrap();
    report(&server, &delivery, "started", items(3..250));
    report(&server, &delivery, "settled", json!({ "result": "done" }));
    submit(&server, "t", "second", Value::Null);
    report(&server, &take(&server), "failed", json!({ "error": { "message": "no" } }));

    let (mut paged, mut cursor) = (Vec::new(), Value::Null);
    while paged.is_empty() || !cursor.is_null() {
        let page = server.result("runtime.tasks.transcript", json!({ "taskId": "t", "limit": 7, "cursor": cursor }));
        paged.splice(..0, page["items"].as_array().unwrap().clone());
        cursor = page["nextCursor"].clone();
    }
    assert!(
        paged[..250].iter().enumerate().all(|(index, item)| item["position"] == index && item["turnId"] == "first")
    );
    assert_eq!(paged[250..].iter().map(|item| &item["text"]).collect::<Vec<_>>(), ["done", "no"]);
    for item in &paged {
        assert_eq!(item["id"], server.rpc.block_on(live.next()).unwrap().unwrap().id);
    }
}

#[test]
fn a_question_whose_answer_waits_is_not_reopened_by_the_answer_before_it() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    submit(&server, "t", "c", Value::Null);
    let [one, other] = ["a", "b"].map(|id| json!({ "id": id, "prompt": "?" }));
    ask(&server, json!([one, other]));
    server.result("runtime.tasks.send", answer("first", "c", "a", json!(1)));
    server.result("runtime.tasks.send", answer("second", "c", "b", json!(2)));
    ask(&server, json!([other]));
    assert!(open_questions(&server).is_empty());
    server.refusal("runtime.tasks.send", answer("again", "first", "b", json!(3)), "question_closed");
    assert_eq!(take(&server)["commandId"], "second");
}

#[test]
fn a_workers_other_question_outlives_an_answer_that_settles() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    submit(&server, "t", "c", Value::Null);
    ask(&server, json!([{ "id": "a", "prompt": "?" }, { "id": "b", "prompt": "?" }]));
    server.result("runtime.tasks.send", answer("first", "c", "a", json!(1)));
    report(&server, &take(&server), "settled", Value::Null);
    assert_eq!(open_questions(&server), ["c/b"]);
}

#[test]
fn cancelling_a_command_that_only_repeats_a_question_withdraws_the_original() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    submit(&server, "t", "c", Value::Null);
    let [one, other] = ["a", "b"].map(|id| json!({ "id": id, "prompt": "?" }));
    ask(&server, json!([one, other]));
    server.result("runtime.tasks.send", answer("first", "c", "a", json!(1)));
    ask(&server, json!([other]));
    cancel(&server, "first");
    assert!(open_questions(&server).is_empty());
    for asker in ["c", "first"] {
        server.refusal("runtime.tasks.send", answer("late", asker, "b", json!(2)), "question_closed");
    }
}

#[test]
fn each_attempt_and_each_answer_keeps_its_own_items_in_order() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    submit(&server, "t", "c", json!({ "retry": {} }));
    report(&server, &take(&server), "failed", says("I could not prepare the release"));
    let mut asks = says("It is prepared");
    asks["questions"] = json!([{ "id": "q", "prompt": "Ship it?" }]);
    report(&server, &take(&server), "awaiting_user", asks);
    server.result("runtime.tasks.send", answer("yes", "c", "q", json!("yes")));
    report(&server, &take(&server), "started", says("Shipped"));
    assert_eq!(
        transcript(&server),
        ["c: I could not prepare the release", "c: It is prepared", "c: Ship it?", "yes: Shipped"]
    );
    let page = server.result("runtime.tasks.transcript", json!({ "taskId": "t" }));
    assert_ne!(page["items"][0]["id"], page["items"][1]["id"]);
}

#[test]
fn a_repeated_batch_is_accepted_whole_though_its_attempt_was_retried_or_cancelled() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    submit(&server, "t", "c", json!({ "retry": {} }));
    let accepted_but_over = json!([{ "accepted": true, "cancel": true }, { "accepted": true }]);
    let first = poll(&server, 1, 60_000).remove(0);
    start_and_end(&server, &first, "failed");
    assert_eq!(start_and_end(&server, &first, "failed"), accepted_but_over);

    let second = poll(&server, 1, 60_000).remove(0);
    cancel(&server, "c");
    for _ in 0..2 {
        assert_eq!(start_and_end(&server, &second, "cancelled"), accepted_but_over);
    }
}

#[test]
fn a_cancelled_attempt_that_never_started_stays_stale() {
    let scratch = Scratch::new();
    scratch.configure("worker_lease = \"2s\"");
    let server = scratch.serve();
    submit(&server, "t", "c", Value::Null);
    let lost = poll(&server, 1, 60_000).remove(0);
    cancel(&server, "c");
    server.rpc.wait_for_state("t", "c", CommandState::Cancelled);
    let results = start_and_end(&server, &lost, "cancelled");
    assert_eq!([&results[0]["code"], &results[1]["code"]], ["stale_attempt"; 2]);
}

#[test]
fn a_result_or_schema_that_nests_past_the_limit_is_refused() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    submit(&server, "t", "c", Value::Null);
    let delivery = take(&server);
    let nested = |depth| (0..depth).fold(json!("\"[{\\"), |inner, _| json!([[], inner]));
    for state in ["settled", "failed", "cancelled"] {
        assert_eq!(report(&server, &delivery, state, json!({ "result": nested(64) }))["code"], "too_large");
    }
    let questions = json!([{ "id": "q", "prompt": "?", "schema": { "const": nested(63) } }]);
    assert_eq!(report(&server, &delivery, "awaiting_user", json!({ "questions": questions }))["code"], "too_large");
    assert_eq!(report(&server, &delivery, "settled", json!({ "result": nested(63) }))["accepted"], true);
}

#[test]
fn send_prints_nothing_of_the_commands_around_its_own() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    submit(&server, "t", "before", Value::Null);
    let before = take(&server);
    report(&server, &before, "started", says("Another's"));
    let send = scratch.cli(&["send", "--task", "t", "--id", "c", "Draft it"]).spawn();
    let stored = || server.http("runtime.tasks.commands.get", json!({ "taskId": "t", "commandId": "c" }));
    send.wait_for("its command", || stored().get("result").map(drop));
    report(&server, &before, "settled", says("Another's reply"));
    report(&server, &take(&server), "settled", says("Mine"));
    send.exits(0).prints("Mine\n");
}
