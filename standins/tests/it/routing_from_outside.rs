//! Snapshots and commits, as an outside Router makes them.

use quittance_engine::{Caller, ErrorCode, OwnerId, Result};
use quittance_standins::api;
use serde_json::{Value, json};

use crate::rig::*;

const CONTEXT: &str = "personal:0";

async fn outside(immediate: bool) -> Rig {
    let rig = Rig::connected(immediate).await;
    rig.edit(|settings| settings["router"] = "outside".into()).await;
    rig
}

async fn snapshot(rig: &Rig) -> Value {
    let revision = api::contexts(&rig.engine).await.unwrap().contexts.remove(0).revision;
    plain(api::snapshot(&rig.engine, typed(json!({"contextId": CONTEXT, "revision": revision}))).await.unwrap())
}

async fn commit(rig: &Rig, snapshot: &Value, actions: Value) -> Result<Value> {
    let plan = json!({"contextId": CONTEXT, "snapshotId": snapshot["id"], "actions": actions});
    api::commit(&rig.engine, typed(plan)).await.map(plain)
}

fn assess(ids: &[&Value]) -> Value {
    json!({"kind": "assess", "eventIds": ids})
}

#[tokio::test]
async fn a_replay_gets_the_first_receipt_and_another_plan_does_not() {
    let mut rig = outside(true).await;
    rig.push(&[event("e1")]).await;
    rig.assert_idle().await;
    assert_eq!(rig.record("e1").await["waitingOn"], "router");
    let taken = snapshot(&rig).await;
    assert!(!taken.to_string().contains("text of e1"));
    let plan = json!([{"kind": "dispatch_work", "roleId": "primary", "eventIds": [taken["events"][0]["id"]]}]);
    let receipt = commit(&rig, &taken, plan.clone()).await.unwrap();
    rig.restart().await;
    snapshot(&rig).await;
    assert_eq!(commit(&rig, &taken, plan).await.unwrap(), receipt);
    assert_eq!(refusal(commit(&rig, &taken, json!([])).await), ErrorCode::StaleContext);
    assert_eq!(rig.take().await.ids(), ["e1"]);
    rig.assert_idle().await;
}

#[tokio::test]
async fn a_plan_uses_only_its_snapshots_facts_and_each_once_or_does_nothing() {
    let rig = outside(false).await;
    rig.push(&[event("e1"), event("e2")]).await;
    let taken = snapshot(&rig).await;
    rig.push(&[event("late")]).await;
    let (e1, e2, late) = (&taken["events"][0]["id"], &taken["events"][1]["id"], &rig.record("late").await["recordId"]);
    let (bad, denied) = (ErrorCode::BadRequest, ErrorCode::PermissionDenied);
    for (actions, code) in [
        (json!([assess(&[e1, late])]), denied),
        (json!([assess(&[e1]), {"kind": "dispatch_work", "roleId": "primary", "eventIds": [e2]}]), denied),
        (json!([assess(&[e1]), {"kind": "wait_for_work", "workId": "work:1", "eventIds": [e2]}]), denied),
        (json!([assess(&[e1, e1])]), bad),
        (json!([assess(&[e1]), assess(&[e2])]), bad),
        (json!([assess(&[])]), bad),
    ] {
        assert_eq!(refusal(commit(&rig, &taken, actions.clone()).await), code, "{actions}");
    }
    assert_eq!(rig.states().await, ["e1:pending", "e2:pending", "late:pending"]);
    commit(&rig, &taken, json!([assess(&[e2])])).await.unwrap();
    assert_eq!(rig.states().await, ["e1:pending", "e2:assessing", "late:pending"]);
    assert_eq!(snapshot(&rig).await["events"], json!([]), "an active batch is never rotated");
}

#[tokio::test]
async fn a_newer_snapshot_a_save_a_wake_and_the_owners_own_hand_each_make_a_snapshot_stale() {
    let rig = outside(false).await;
    rig.push(&[event("e1")]).await;
    for change in 0..4 {
        let taken = snapshot(&rig).await;
        let id = &taken["events"][0]["id"];
        match change {
            0 => drop(snapshot(&rig).await),
            1 => drop(rig.edit(|_| {}).await),
            2 => drop(api::wake(&rig.engine, typed(json!({"contextId": CONTEXT}))).await.unwrap()),
            _ => drop(api::ignore_events(&rig.engine, typed(json!({"recordIds": [id]}))).await.unwrap()),
        }
        assert_eq!(refusal(commit(&rig, &taken, json!([assess(&[id])])).await), ErrorCode::StaleContext, "{change}");
    }
    assert_eq!(snapshot(&rig).await["force"], true);
    let old = api::snapshot(&rig.engine, typed(json!({"contextId": CONTEXT, "revision": "old"}))).await.unwrap();
    assert_eq!(plain(old), json!({"skip": true}));
}

#[tokio::test]
async fn the_built_in_router_leaves_an_open_snapshot_alone_while_it_has_nothing_to_do() {
    let rig = Rig::connected(false).await;
    rig.edit(|settings| settings["primary"]["connections"] = json!([channel("inbox", false), channel("other", false)]))
        .await;
    rig.push(&[event("e1")]).await;
    let taken = snapshot(&rig).await;
    rig.try_push("other", &[event("e2")]).await.unwrap();
    rig.assert_idle().await;
    let plan = json!({"contextId": CONTEXT, "snapshotId": taken["id"], "actions": [assess(&[&taken["events"][0]["id"]])],
                      "assessmentInstructions": "Look for invoices."});
    api::commit(&rig.engine, typed(plan)).await.unwrap();
    assert!(rig.take().await.prompt().contains("Look for invoices."));
}

#[tokio::test]
async fn a_reply_cannot_be_pushed_past_a_question() {
    let rig = Rig::connected(true).await;
    rig.push(&[event("e1")]).await;
    let job = rig.take().await;
    rig.edit(|settings| settings["router"] = "outside".into()).await;
    rig.push(&[event_with("r1", json!({"quotedMessageId": "e1"}))]).await;
    let taken = snapshot(&rig).await;
    rig.ask(&job).await;
    let (id, binding) = (&taken["events"][0]["id"], &taken["events"][0]["binding"]);
    let plan = json!([{"kind": "continue_work", "eventIds": [id], "workId": binding["workId"], "workRevision": binding["revision"]}]);
    assert_eq!(refusal(commit(&rig, &taken, plan).await), ErrorCode::WorkAwaitingUser);
}

#[tokio::test]
async fn a_context_id_selects_a_user_and_never_grants() {
    let rig = outside(false).await;
    let other = rig.engine.as_caller(Caller::User { owner: OwnerId(7), host_grant: false });
    assert_eq!(refusal(api::snapshot(&other, typed(json!({"contextId": CONTEXT}))).await), ErrorCode::PermissionDenied);
    assert_eq!(refusal(api::wake(&other, typed(json!({"contextId": CONTEXT}))).await), ErrorCode::PermissionDenied);
}
