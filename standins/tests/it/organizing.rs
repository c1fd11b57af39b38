//! Merge, split, move and undo.

use quittance_engine::{ErrorCode, Result};
use quittance_standins::api;
use serde_json::{Value, json};

use crate::rig::*;

/// Two pieces of finished work, with one event each.
async fn two_works() -> (Rig, Value, Value) {
    let rig = Rig::connected(true).await;
    rig.push(&[event("a"), event("b")]).await;
    for _ in 0..2 {
        rig.settle(&rig.take().await, "done").await;
    }
    let (a, b) = (rig.record("a").await, rig.record("b").await);
    (rig, a, b)
}

async fn organize(rig: &Rig, request: Value) -> Result<Value> {
    api::organize(&rig.engine, typed(request)).await.map(plain)
}

async fn sizes(rig: &Rig) -> Vec<usize> {
    api::works(&rig.engine, Default::default()).await.unwrap().items.iter().map(|work| work.event_count).collect()
}

#[tokio::test]
async fn merging_splitting_and_undoing_run_nothing() {
    let (mut rig, a, b) = two_works().await;
    let merged = organize(&rig, json!({"workId": a["workId"], "targetWorkId": b["workId"]})).await.unwrap();
    assert_eq!(sizes(&rig).await, [2]);
    assert!(api::work(&rig.engine, typed(json!({"workId": a["workId"]}))).await.unwrap().task_id.is_some());
    rig.restart().await;
    for _ in 0..2 {
        api::undo(&rig.engine, typed(json!({"undoId": merged["undoId"]}))).await.unwrap();
        assert_eq!((sizes(&rig).await, rig.record("a").await), (vec![1, 1], a.clone()));
    }

    organize(&rig, json!({"workId": a["workId"], "targetWorkId": b["workId"]})).await.unwrap();
    let split = organize(&rig, json!({"workId": b["workId"], "messageIds": [b["recordId"]]})).await.unwrap();
    assert_eq!((sizes(&rig).await, &rig.record("b").await["workId"]), (vec![1, 1], &split["workId"]));
    assert_eq!(refusal(api::undo(&rig.engine, typed(json!({"undoId": merged["undoId"]}))).await), ErrorCode::Conflict);
    assert_eq!(rig.states().await, ["a:handled", "b:handled"]);
    rig.assert_idle().await;
}

#[tokio::test]
async fn a_reply_follows_its_event_to_the_work_that_has_it_now() {
    let (rig, a, b) = two_works().await;
    organize(&rig, json!({"workId": a["workId"], "messageIds": [a["recordId"]], "targetWorkId": b["workId"]}))
        .await
        .unwrap();
    rig.push(&[event_with("reply", json!({"quotedMessageId": "a"}))]).await;
    let job = rig.take().await;
    assert_eq!(rig.record("reply").await["workId"], b["workId"]);
    assert_eq!(rig.call(&job, "read_work", json!({"messageId": "a"})).await["untrusted"]["payload"], "text of a");
}

#[tokio::test]
async fn any_flaw_refuses_the_whole_move() {
    let (rig, a, b) = two_works().await;
    rig.edit(|settings| settings["roles"] = json!([stand_in("sales", &[channel("leads", true)])])).await;
    rig.try_push("leads", &[event("lead")]).await.unwrap();
    rig.settle(&rig.take().await, "done").await;
    rig.push(&[event("busy")]).await;
    rig.take().await;
    let conversation = plain(api::conversation(&rig.engine, Default::default()).await.unwrap());
    let (own, before) = (&a["recordId"], rig.events().await);
    for (events, target, code) in [
        (json!([own, own]), &b, ErrorCode::BadRequest),
        (json!([]), &b, ErrorCode::BadRequest),
        (json!([own, "event:99999"]), &b, ErrorCode::NotFound),
        (json!([own, b["recordId"]]), &b, ErrorCode::NotFound),
        (json!([own]), &a, ErrorCode::BadRequest),
        (json!([own]), &rig.record("lead").await, ErrorCode::BadRequest),
        (json!([own]), &conversation, ErrorCode::BadRequest),
        (json!([own]), &rig.record("busy").await, ErrorCode::WorkBusy),
    ] {
        let request = json!({"workId": a["workId"], "messageIds": events, "targetWorkId": target["workId"]});
        assert_eq!(refusal(organize(&rig, request.clone()).await), code, "{request}");
    }
    assert_eq!(rig.events().await, before);
}
