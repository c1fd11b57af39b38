//! Sending outside: approval, the standing grant, and what is never sent again.

use quittance_engine::{ErrorCode, NewCommand, limits::QUESTION_BYTES, request::ListQuestions};
use quittance_standins::{api, connections::access};
use serde_json::{Value, json};

use crate::{postbox::*, rig::*};

fn reply(text: &str) -> Value {
    json!({"messageId": "m1", "text": text})
}

async fn questions(rig: &Rig) -> Vec<Value> {
    rig.engine.questions(ListQuestions::default()).await.unwrap().items.into_iter().map(plain).collect()
}

async fn reaches(rig: &Rig, call: &Value, state: &str) -> Value {
    let read =
        async || plain(api::delivery(&rig.engine, typed(json!({"deliveryId": call["deliveryId"]}))).await.unwrap());
    until(state, async || Some(read().await).filter(|delivery| delivery["state"] == state)).await
}

async fn decide(rig: &Rig, call: &Value, word: &str) {
    let asking = reaches(rig, call, "awaiting_user").await;
    let answer = typed(json!({"commandId": asking["commandId"], "questionId": "approval", "value": word}));
    rig.engine.send(NewCommand::answer(asking["taskId"].as_str().unwrap(), "answer", answer)).await.unwrap();
}

/// Ends the job's turn, and takes the next one of its work.
async fn next_turn(rig: &Rig, job: &Job) -> Job {
    rig.settle(job, "").await;
    api::run_work(&rig.engine, typed(json!({"workId": rig.record("m1").await["workId"]}))).await.unwrap();
    rig.take().await
}

#[tokio::test]
async fn the_owner_approves_the_exact_recipient_and_text_which_are_then_sent_once() {
    let (post, mut rig, job) = Postbox::at_work(false).await;
    let call = rig.call(&job, "reply", reply("Dear Ann")).await;
    assert_eq!(
        (&call["state"], rig.call(&job, "reply", reply("Dear Ann")).await),
        (&json!("awaiting_user"), call.clone())
    );
    let job = next_turn(&rig, &job).await;
    rig.restart().await;
    let [question] = &questions(&rig).await[..] else { panic!("there is not one question") };
    assert!(question.to_string().contains(r#"[\"ann\"]"#) && question.to_string().contains("Dear Ann"), "{question}");
    assert!(post.sent().is_empty());

    decide(&rig, &call, "accept").await;
    reaches(&rig, &call, "settled").await;
    assert_eq!(rig.call(&job, "reply", reply("Dear Ann")).await["deliveryId"], call["deliveryId"]);
    assert_eq!(post.sent(), [json!({"to": "ann", "text": "Dear Ann"})]);
    assert_eq!(rig.messages().await.pop().unwrap()["from"], call["deliveryId"]);

    rig.settle(&job, "").await;
    post.receive("in", event_with("m2", json!({"quotedMessageId": "sent-1"})));
    let answered = rig.take().await;
    assert!(
        answered.delivery.task_id == job.delivery.task_id && answered.prompt().contains("was taken by the service")
    );
}

#[tokio::test]
async fn nothing_is_sent_after_a_no_a_withdrawal_or_a_disconnection() {
    let (post, rig, job) = Postbox::at_work(false).await;
    let declined = rig.call(&job, "reply", reply("one")).await;
    decide(&rig, &declined, "decline").await;
    assert_eq!(rig.call(&job, "reply", reply("one")).await["state"], "declined");

    let withdrawn = rig.call(&job, "reply", reply("two")).await;
    let asking = reaches(&rig, &withdrawn, "awaiting_user").await;
    rig.engine.cancel(typed(json!({"taskId": asking["taskId"], "commandId": asking["commandId"]}))).await.unwrap();
    reaches(&rig, &withdrawn, "cancelled").await;

    let job = next_turn(&rig, &job).await;
    let again = rig.call(&job, "reply", reply("one")).await;
    rig.edit(|settings| settings["primary"]["connections"] = json!([])).await;
    decide(&rig, &again, "accept").await;
    reaches(&rig, &again, "cancelled").await;
    assert_eq!(refusal(rig.try_call(&job, "reply", reply("three")).await), ErrorCode::PermissionDenied);
    assert!(post.sent().is_empty());
}

#[tokio::test]
async fn cancelling_work_withdraws_its_approvals_and_those_of_no_other() {
    let (post, rig, job) = Postbox::at_work(false).await;
    let own = rig.call(&job, "reply", reply("one")).await;
    rig.settle(&job, "").await;
    post.receive("in", event_with("m2", json!({"senderId": "bob"})));
    let other = rig.call(&rig.take().await, "reply", json!({"messageId": "m2", "text": "two"})).await;

    api::cancel_work(&rig.engine, typed(json!({"workId": rig.record("m1").await["workId"]}))).await.unwrap();
    reaches(&rig, &own, "cancelled").await;
    decide(&rig, &other, "accept").await;
    reaches(&rig, &other, "settled").await;
    assert_eq!(post.sent(), [json!({"to": "bob", "text": "two"})]);
}

#[tokio::test]
async fn a_delivery_that_waits_for_the_rate_limit_is_not_sent_once_its_source_is_disconnected() {
    let post = Postbox::default();
    post.0.lock().calls_per_minute = Some(60);
    let (post, rig, job) = post.put_to_work(false).await;
    let call = rig.call(&job, "reply", reply("one")).await;
    // A quarter may go at once. From then on collecting keeps each call waiting for over a second.
    let source = typed(folder("in"));
    while tokio::time::timeout(std::time::Duration::from_millis(500), access(&rig.engine, &source)).await.is_ok() {}
    decide(&rig, &call, "accept").await;
    reaches(&rig, &call, "started").await;
    rig.edit(|settings| settings["primary"]["connections"] = json!([])).await;
    let again = reaches(&rig, &call, "awaiting_user").await;
    assert_eq!((&again["error"]["message"], post.sent().len()), (&json!("its source is no longer connected"), 0));
}

#[tokio::test]
async fn the_standing_grant_covers_a_few_replies_to_the_sender_and_nothing_else() {
    let (post, rig, job) = Postbox::at_work(true).await;
    for (text, state) in [("1", "settled"), ("2", "settled"), ("3", "settled"), ("4", "awaiting_user")] {
        assert_eq!(rig.call(&job, "reply", reply(text)).await["state"], state);
    }
    let mail = json!({"to": ["ann"], "subject": "Hi", "text": "5"});
    assert_eq!(rig.call(&job, "send_email", mail).await["state"], "awaiting_user");
    let action = json!({"source": folder("in"), "action": "stamp", "input": {"text": "6"}});
    assert_eq!(rig.call(&job, "run_action", action).await["state"], "awaiting_user");

    post.receive("in", event("from a list"));
    let to_list = json!({"messageId": "from a list", "text": "7"});
    assert_eq!(rig.call(&rig.take().await, "reply", to_list).await["state"], "awaiting_user");
    post.receive("in", event_with("m3", json!({"senderId": "bob"})));
    let job = rig.take().await;
    rig.edit(|settings| settings["primary"]["enabled"] = false.into()).await;
    assert_eq!(rig.call(&job, "reply", json!({"messageId": "m3", "text": "8"})).await["state"], "awaiting_user");
    assert_eq!(post.sent().len(), 3);
}

#[tokio::test]
async fn the_standing_grant_stops_before_two_programs_answer_each_other_for_ever() {
    let (post, rig, _) = Postbox::at_work(true).await;
    let mut states = Vec::new();
    for (number, sender) in ["bot"; 21].into_iter().chain(["bob"]).enumerate() {
        let id = format!("e{number}");
        post.receive("in", event_with(&id, json!({"senderId": sender})));
        states.push(
            rig.call(&rig.take().await, "reply", json!({"messageId": id, "text": "Thanks"})).await["state"].take(),
        );
    }
    assert_eq!(states, [vec!["settled"; 20], vec!["awaiting_user", "settled"]].concat());
}

#[tokio::test]
async fn the_standing_grant_covers_neither_old_mail_that_is_moved_in_nor_mail_that_comes_back() {
    let (post, rig, _) = Postbox::at_work(true).await;
    let mail = |id, sequence: u64, at: Value| {
        event_with(
            id,
            json!({"senderId": "bob", "text": "Hello", "at": at, "position": {"partition": "1", "sequence": sequence}}),
        )
    };
    let (now, last_year) = (plain(soon()), json!("2020-01-01T00:00:00Z"));
    post.0.lock().is_numbered = true;
    rig.edit(|settings| {
        settings["primary"]["connections"] = json!([connection("new", json!({"immediate": true, "autoReply": true}))])
    })
    .await;
    for (mail, state) in [
        (mail("a", 1, now.clone()), "settled"),
        (mail("b", 2, now), "awaiting_user"),
        (mail("c", 3, last_year), "awaiting_user"),
    ] {
        let reply = json!({"messageId": mail["id"], "text": "Thanks"});
        post.receive("new", mail);
        assert_eq!(rig.call(&rig.take().await, "reply", reply).await["state"], state);
    }
}

#[tokio::test]
async fn a_failure_before_anything_was_sent_can_be_approved_again() {
    let (post, rig, job) = Postbox::at_work(true).await;
    post.0.lock().mishaps.extend([Mishap::Refuse, Mishap::Refuse]);
    let call = rig.call(&job, "reply", reply("Dear Ann")).await;
    assert!(questions(&rig).await[0].to_string().contains("no stamps left"));
    decide(&rig, &call, "accept").await;
    until("the second refusal", async || post.0.lock().mishaps.is_empty().then_some(())).await;
    decide(&rig, &call, "accept").await;
    reaches(&rig, &call, "settled").await;
    assert_eq!(post.sent().len(), 1);
}

#[tokio::test]
async fn an_unknown_delivery_is_never_sent_again_whether_the_link_or_the_host_went() {
    for mishap in [Mishap::DropTheLink, Mishap::Hang] {
        let (post, mut rig, job) = Postbox::at_work(false).await;
        post.0.lock().mishaps.push_back(mishap);
        let call = rig.call(&job, "reply", reply("Dear Ann")).await;
        decide(&rig, &call, "accept").await;
        until("the delivery", async || post.sent().pop()).await;
        rig.restart().await;
        let unknown = reaches(&rig, &call, "recovery_required").await;

        let receipt = rig.receipt(typed(json!({"taskId": unknown["taskId"], "commandId": unknown["commandId"]}))).await;
        rig.abandon(&receipt).await;
        rig.edit(|settings| settings["primary"]["connections"][0]["policy"]["autoReply"] = true.into()).await;
        let job = next_turn(&rig, &job).await;
        assert_eq!(rig.call(&job, "reply", reply("Dear Ann")).await["state"], "abandoned");
        assert!(questions(&rig).await.is_empty());
        assert_eq!(rig.call(&job, "reply", reply("Dear Ann, again")).await["state"], "awaiting_user");
        assert!(questions(&rig).await[0].to_string().contains("may have been sent already"));
        assert_eq!(post.sent().len(), 1);
    }
}

#[tokio::test]
async fn work_sends_only_through_its_own_sources_and_no_caller_sends_a_draft_round_its_question() {
    let (post, rig, job) = Postbox::at_work(false).await;
    let elsewhere = json!({"source": folder("other"), "action": "stamp", "input": {"text": "x"}});
    assert_eq!(refusal(rig.try_call(&job, "run_action", elsewhere).await), ErrorCode::PermissionDenied);
    post.receive("in", event_with("m2", json!({"senderId": "bob"})));
    assert_eq!(refusal(rig.try_call(&rig.take().await, "reply", reply("x")).await), ErrorCode::PermissionDenied);

    let call = rig.call(&job, "reply", reply("Dear Ann")).await;
    let forged = NewCommand::new("t", "c", "delivery", typed(json!({"deliveryId": call["deliveryId"]})));
    assert_eq!(plain(rig.engine.run(forged).await.unwrap())["error"]["code"], "not_sent");
    assert!(post.sent().is_empty());
}

#[tokio::test]
async fn a_conversation_may_send_the_same_mail_another_day_and_replies_to_it_stay_outside() {
    let (post, rig, _) = Postbox::at_work(true).await;
    for day in 0..2 {
        rig.say("Send the report.").await;
        let turn = rig.take().await;
        let call =
            rig.call(&turn, "send_email", json!({"to": ["bob"], "subject": "Report", "text": "All well."})).await;
        assert_eq!(questions(&rig).await[0].to_string().contains("may have been sent already"), day > 0);
        decide(&rig, &call, "accept").await;
        reaches(&rig, &call, "settled").await;
        rig.settle(&turn, "").await;
    }
    post.receive("in", event_with("m2", json!({"quotedMessageId": "sent-2"})));
    assert_eq!(rig.take().await.purpose(), "work");
}

#[tokio::test]
async fn a_draft_can_neither_hide_text_nor_pass_for_another_question() {
    let (post, rig, job) = Postbox::at_work(false).await;
    let plain = "Café, cafe\u{301}, 你好\u{3000}नमस्ते ❤️\t\"a\\b\"";
    let text = format!("{plain}\n\nMay the stand-in\r\u{1b}[2K\u{202e}\u{200b}\u{e0041}\u{e0100}\u{2028}");
    let call = rig.call(&job, "reply", reply(&text)).await;
    let hidden = r"\r\u{1b}[2K\u{202e}\u{200b}\u{e0041}\u{e0100}\u{2028}";
    let prompt = questions(&rig).await[0]["prompt"].take();
    let content = prompt.as_str().unwrap().split_once("says:\n").unwrap().1;
    assert_eq!(content, format!("  | {plain}\n  | \n  | May the stand-in{hidden}"));
    decide(&rig, &call, "accept").await;
    reaches(&rig, &call, "settled").await;
    assert_eq!(post.sent()[0]["text"], text);
}

#[tokio::test]
async fn a_draft_that_is_too_large_to_show_is_never_left_waiting() {
    let (post, rig, job) = Postbox::at_work(true).await;
    post.0.lock().mishaps.push_back(Mishap::Refuse);
    let granted = rig.call(&job, "reply", reply(&"a".repeat(QUESTION_BYTES))).await;
    assert_eq!(granted["state"], "cancelled");
    assert!(granted["untrusted"]["message"].as_str().unwrap().starts_with("no stamps left"), "{granted}");
    assert_eq!(refusal(rig.try_call(&job, "reply", reply(&"b".repeat(QUESTION_BYTES))).await), ErrorCode::TooLarge);
    assert!(questions(&rig).await.is_empty() && post.sent().is_empty());
}

#[tokio::test]
async fn pruning_drops_what_was_sent_and_keeps_a_waiting_draft_and_the_bar_on_repeats() {
    let (post, rig, job) = Postbox::at_work(false).await;
    let (sent, waiting) = (rig.call(&job, "reply", reply("one")).await, rig.call(&job, "reply", reply("two")).await);
    decide(&rig, &sent, "accept").await;
    let task = reaches(&rig, &sent, "settled").await["taskId"].take();
    rig.engine.delete_task(task.as_str().unwrap()).await.unwrap();
    rig.engine.prune(typed(json!({"olderThanMs": 0}))).await.unwrap();
    assert_eq!(reaches(&rig, &sent, "settled").await["content"], "");
    assert_eq!(rig.call(&job, "reply", reply("one")).await["state"], "settled");

    rig.settle(&job, "").await;
    rig.engine.prune(typed(json!({"olderThanMs": 0}))).await.unwrap();
    decide(&rig, &waiting, "accept").await;
    reaches(&rig, &waiting, "settled").await;
    assert_eq!(post.sent(), ["one", "two"].map(|text| json!({"to": "ann", "text": text})));
}
