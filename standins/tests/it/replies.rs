//! Replies return to their work.

use quittance_engine::request::ListQuestions;
use serde_json::{Value, json};

use crate::rig::*;

fn quoting(id: &str, quoted: &str) -> Value {
    event_with(id, json!({"quotedMessageId": quoted}))
}

#[tokio::test]
async fn a_reply_joins_its_work_and_an_agent_with_no_memory_is_told_what_came_before() {
    let rig = Rig::connected(true).await;
    rig.push(&[event("e1"), quoting("r1", "e1"), quoting("r2", "r1")]).await;
    let first = rig.take().await;
    rig.settle(&first, "I sent the quote.").await;
    let second = rig.take().await;
    assert_eq!((first.ids(), second.ids()), (vec!["e1"], vec!["r1", "r2"]));
    assert_eq!(second.delivery.task_id, first.delivery.task_id);
    assert!(second.prompt().contains("text of e1") && second.prompt().contains("I sent the quote."));
}

#[tokio::test]
async fn a_reply_waits_behind_an_open_question_and_leaves_it_open() {
    let rig = Rig::connected(true).await;
    rig.push(&[event("e1")]).await;
    let first = rig.take().await;
    rig.ask(&first).await;
    rig.push(&[event_with("r1", json!({"quotedMessageId": "e1", "text": "yes"}))]).await;
    rig.assert_idle().await;
    assert_eq!(rig.engine.questions(ListQuestions::default()).await.unwrap().items.len(), 1);

    rig.answer(&first).await;
    let answered = rig.take().await;
    assert!(answered.delivery.answer.is_some() && answered.delivery.confinement.is_some());
    rig.settle(&answered, "done").await;
    assert_eq!(rig.take().await.ids(), ["r1"]);
}

#[tokio::test]
async fn quoting_what_another_source_or_nobody_sent_makes_new_work() {
    let rig = Rig::connected(true).await;
    rig.edit(|settings| settings["primary"]["connections"] = json!([channel("inbox", true), channel("other", true)]))
        .await;
    rig.push(&[event("e1")]).await;
    let first = rig.take().await;
    rig.try_push("other", &[quoting("r1", "e1"), quoting("r2", "nothing")]).await.unwrap();
    for _ in 0..2 {
        assert_ne!(rig.take().await.delivery.task_id, first.delivery.task_id);
    }
}

#[tokio::test]
async fn a_thread_returns_to_assessed_work_while_another_batch_is_active() {
    let rig = Rig::connected(false).await;
    let in_thread = |id| event_with(id, json!({"topicId": "t"}));
    let batch = rig.batch(&[in_thread("e1"), in_thread("ignored")]).await;
    let made = rig.call(&batch, "create_task", json!({"instructions": "Do it.", "recordIds": ["e1"]})).await;
    rig.settle(&rig.take().await, "done").await;
    rig.settle(&batch, "").await;
    assert_eq!(rig.batch(&[event("other")]).await.purpose(), "assessment");

    let reply = rig.batch(&[in_thread("e3")]).await;
    assert_eq!((reply.ids(), plain(&reply.delivery.task_id)), (vec!["e3"], made["taskId"].clone()));
}

#[tokio::test]
async fn a_flood_of_replies_to_busy_work_waits_and_then_shares_turns() {
    let rig = Rig::connected(true).await;
    rig.push(&[event("e0")]).await;
    let mut job = rig.take().await;
    for n in 1..=30 {
        rig.push(&[quoting(&format!("e{n}"), "e0")]).await;
        rig.assert_idle().await;
    }
    let (mut seen, mut turns) = (Vec::new(), 0);
    while seen.len() < 30 {
        rig.settle(&job, "").await;
        job = rig.take().await;
        seen.extend(job.ids().into_iter().map(str::to_owned));
        turns += 1;
    }
    assert_eq!((seen, turns), ((1..=30).map(|n| format!("e{n}")).collect(), 16));
}

#[tokio::test]
async fn no_number_of_replies_to_blocked_work_holds_up_another_thread_and_cancelling_it_cancels_them() {
    let rig = Rig::connected(true).await;
    rig.push(&[event("blocked"), event("idle")]).await;
    rig.ask(&rig.take().await).await;
    rig.settle(&rig.take().await, "").await;
    for page in 0..18 {
        let size = if page < 16 { 1 } else { 600 };
        rig.push(&(0..size).map(|n| quoting(&format!("{page}-{n}"), "blocked")).collect::<Vec<_>>()).await;
        rig.assert_idle().await;
    }
    rig.push(&[quoting("reply", "idle")]).await;
    assert_eq!(rig.take().await.ids(), ["reply"]);

    let work = json!({"workId": rig.record("17-0").await["workId"]});
    quittance_standins::api::cancel_work(&rig.engine, typed(work)).await.unwrap();
    rig.assert_idle().await;
    assert_eq!(rig.states().await.iter().filter(|state| state.ends_with(":cancelled")).count(), 999);
}

#[tokio::test]
async fn a_thread_of_versions_returns_to_its_work_through_any_source_of_the_account() {
    let rig = Rig::connected(true).await;
    rig.edit(|settings| settings["primary"] = stand_in("primary", &[channel("inbox", true), channel("repo", true)]))
        .await;
    let versioned = |id| event_with(id, json!({"objectId": id, "version": "1", "topicId": "pr-7"}));
    rig.push(&[versioned("opened")]).await;
    let first = rig.take().await;
    rig.settle(&first, "").await;
    rig.try_push("repo", &[versioned("commented")]).await.unwrap();
    assert_eq!(rig.take().await.delivery.task_id, first.delivery.task_id);
}
