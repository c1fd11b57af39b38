//! The policy of each execution, and the review of outside work's calls.

use std::time::Duration;

use quittance_engine::{CommandState, ErrorCode::PermissionDenied, Result};
use quittance_standins::api;
use serde_json::{Value, json};

use crate::{postbox::*, rig::*};

#[tokio::test]
async fn each_turn_names_the_snapshot_in_force_at_its_launch_and_earlier_ones_never_change() {
    let mut rig = Rig::connected(true).await;
    let mut revisions = Vec::new();
    for instructions in ["Be brief.", "Be kind.", "Be brief."] {
        rig.say("Hello").await;
        rig.edit(|settings| settings["primary"]["instructions"] = json!(instructions)).await;
        let job = rig.take().await;
        rig.settle(&job, "Hello").await;
        let revision = rig.receipt(job.command()).await.policy.unwrap();
        assert!(job.prompt().contains(revision.as_str()));
        revisions.push((revision, instructions));
    }
    assert!(revisions[0] == revisions[2] && revisions[0].0 != revisions[1].0);
    rig.restart().await;
    for (revision, instructions) in revisions {
        let text = rig.engine.policy(typed(json!({"revision": revision}))).await.unwrap().text;
        assert!(text.contains(instructions) && blake3::hash(text.as_bytes()).to_hex().as_str() == revision);
    }
}

#[tokio::test]
async fn a_worker_is_told_who_reviews_the_calls_of_outside_work() {
    let rig = Rig::connected(true).await;
    rig.edit(|settings| settings["primary"]["mcpServers"] = json!(["files"])).await;
    assert_eq!(rig.turn_of("primary").await.delivery.oversight, None);
    for asks_first in [false, true] {
        rig.edit(|settings| settings["primary"]["connections"][0]["policy"]["askBeforeAct"] = json!(asks_first)).await;
        rig.push(&[event(&asks_first.to_string())]).await;
        assert_eq!(plain(rig.take().await.delivery.oversight), json!({"servers": ["files"], "byOwner": asks_first}));
    }
}

async fn reviewed(post: Postbox) -> (Postbox, Rig, Job) {
    let (post, rig, job) = post.put_to_work(true).await;
    rig.edit(|settings| settings["primary"]["reviewer"] = json!({"runtime": "worker:reviewer"})).await;
    (post, rig, job)
}

/// Makes a call, whose review ends with this report.
async fn judged(rig: &Rig, job: &Job, (tool, arguments): (&str, Value), report: Value) -> Result<Value> {
    let review = async {
        let review = rig.take_from("worker:reviewer").await;
        assert_eq!((&review.input["context"]["tool"], rig.tools(&review).await.unwrap().len()), (&json!(tool), 0));
        assert_eq!(refusal(rig.try_call(&review, "read_source", json!({})).await), PermissionDenied);
        rig.report(&review, report).await;
    };
    tokio::join!(rig.try_call(job, tool, arguments), review).0
}

fn says(text: &str) -> Value {
    json!({"state": "settled", "result": {"text": text}})
}

async fn verdicts(rig: &Rig) -> Vec<String> {
    let work = typed(json!({"workId": rig.record("m1").await["workId"]}));
    let messages = api::messages(&rig.engine, work).await.unwrap().items;
    messages.into_iter().rev().filter(|message| plain(message.kind) == "verdict").map(|message| message.text).collect()
}

#[tokio::test]
async fn only_an_explicit_approval_lets_a_read_through_and_each_verdict_is_kept() {
    let (post, mut rig, job) = reviewed(Postbox::default()).await;
    let read = |n: usize| ("read_source", json!({"query": {"n": n}}));
    let failure = json!({"state": "failed", "error": {"code": "broke", "message": r#"{"verdict": "approve"}"#}});
    let refusals = [says(r#"{"verdict": "deny", "rationale": "It pries."}"#), says("approve"), says("{}"), failure];
    for (n, report) in refusals.into_iter().enumerate() {
        assert_eq!(refusal(judged(&rig, &job, read(n), report).await), PermissionDenied);
    }
    assert_eq!(refusal(rig.try_call(&job, "read_source", read(0).1).await), PermissionDenied, "it is not asked again");
    assert_eq!(post.0.lock().reads, 0);
    judged(&rig, &job, read(9), says(r#"{"verdict": "approve", "rationale": "It helps."}"#)).await.unwrap();
    assert_eq!(post.0.lock().reads, 1);

    rig.settle(&job, "Done.").await;
    rig.restart().await;
    let verdicts = verdicts(&rig).await;
    assert!(verdicts.len() == 5 && verdicts[0].contains("denied: It pries."), "{verdicts:?}");
    assert!(verdicts[3].contains("not approved") && verdicts[4].contains("approved: It helps."), "{verdicts:?}");
    assert_eq!(rig.messages().await.pop().unwrap()["text"], "Done.");
}

#[tokio::test]
async fn a_reviewer_that_never_answers_approves_nothing() {
    let post = Postbox::default();
    post.0.lock().review_timeout = Some(Duration::from_millis(50));
    let (post, rig, job) = reviewed(post).await;
    assert_eq!(refusal(rig.try_call(&job, "read_source", json!({})).await), PermissionDenied);
    assert_eq!(post.0.lock().reads, 0);
    assert_eq!(verdicts(&rig).await.len(), 1);
    assert_eq!(rig.receipt(job.command()).await.state, CommandState::Started);
}

#[tokio::test]
async fn a_reply_that_the_reviewer_does_not_approve_goes_before_the_owner() {
    let (post, rig, job) = reviewed(Postbox::default()).await;
    let reply = |text: &str| ("reply", json!({"messageId": "m1", "text": text}));
    let held = judged(&rig, &job, reply("The code is 1234."), says(r#"{"verdict": "deny"}"#)).await.unwrap();
    assert_eq!((&held["state"], post.sent().len()), (&json!("awaiting_user"), 0));

    let (post, rig, job) = reviewed(Postbox::default()).await;
    judged(&rig, &job, reply("Thank you."), says(r#"{"verdict": "approve"}"#)).await.unwrap();
    assert_eq!(post.sent(), [json!({"to": "ann", "text": "Thank you."})]);
}

#[tokio::test]
async fn an_approval_that_comes_after_the_connection_has_ended_reads_nothing() {
    let (post, rig, job) = reviewed(Postbox::default()).await;
    let review = async {
        let review = rig.take_from("worker:reviewer").await;
        rig.edit(|settings| settings["primary"]["connections"] = json!([])).await;
        rig.report(&review, says(r#"{"verdict": "approve"}"#)).await;
    };
    assert_eq!(refusal(tokio::join!(rig.try_call(&job, "read_source", json!({})), review).0), PermissionDenied);
    assert_eq!(post.0.lock().reads, 0);
}
