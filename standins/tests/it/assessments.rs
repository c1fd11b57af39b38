//! Batches: when they are made, and what each way of ending does to their events.

use std::time::Duration;

use quittance_engine::{CommandState, Engine, ErrorCode};
use quittance_standins::StandIns;
use serde_json::json;

use crate::rig::*;

#[tokio::test]
async fn a_window_ends_by_itself_and_what_a_settled_batch_left_alone_is_ignored() {
    let rig = Rig::new(Duration::from_millis(50)).await;
    rig.edit(|settings| settings["primary"] = stand_in("primary", &[channel("inbox", false)])).await;
    rig.push(&[event("e1"), event("e2")]).await;
    let batch = rig.take().await;
    assert_eq!((batch.purpose(), batch.ids()), ("assessment", vec!["e1", "e2"]));
    rig.call(&batch, "create_task", json!({"instructions": "Do it.", "recordIds": ["e2"]})).await;
    rig.settle(&batch, "").await;
    assert_eq!(rig.states().await, ["e1:ignored", "e2:handled"]);
    assert_eq!(rig.take().await.ids(), ["e2"]);
    rig.check().await;
    rig.assert_idle().await;
}

#[tokio::test]
async fn urgent_words_wait_for_the_window_and_a_backlog_is_one_batch() {
    let mut rig = Rig::connected(false).await;
    rig.push(&[event_with("first", json!({"text": "URGENT: act now"}))]).await;
    rig.assert_idle().await;
    assert_eq!(rig.record("first").await["waitingOn"], "window");
    rig.push(
        &(0..999).map(|n| event_with(&format!("e{n}"), json!({"text": "long ".repeat(1000)}))).collect::<Vec<_>>(),
    )
    .await;
    rig.restart().await;
    rig.check().await;
    assert_eq!(rig.take().await.ids().len(), 1000);
}

#[tokio::test]
async fn an_active_or_waiting_batch_is_never_rotated_and_holds_up_no_other_role() {
    let rig = Rig::connected(false).await;
    rig.edit(|settings| settings["roles"] = json!([stand_in("sales", &[channel("leads", false)])])).await;
    let first = rig.batch(&[event("e1")]).await;
    rig.push(&[event("e2")]).await;
    rig.ask(&first).await;
    rig.try_push("leads", &[event("lead")]).await.unwrap();
    rig.check().await;
    assert_eq!(rig.take().await.ids(), ["lead"]);
    rig.assert_idle().await;
    assert_eq!(
        (&rig.status().await["awaitingUser"], &rig.record("e2").await["waitingOn"]),
        (&json!(true), &json!("batch"))
    );

    rig.answer(&first).await;
    let answered = rig.take().await;
    rig.call(&answered, "create_task", json!({"instructions": "Do it.", "recordIds": ["e1"]})).await;
    rig.settle(&answered, "").await;
    assert_eq!(rig.take().await.ids(), ["e1"]);
    rig.check().await;
    assert_eq!(rig.take().await.ids(), ["e2"]);
}

#[tokio::test]
async fn a_failed_or_cancelled_batch_keeps_its_untouched_events_for_a_check() {
    for (state, code) in [("failed", "coordination_failed"), ("cancelled", "coordination_stopped")] {
        let mut rig = Rig::connected(false).await;
        let batch = rig.batch(&[event("taken"), event("left")]).await;
        rig.call(&batch, "create_task", json!({"instructions": "Do it.", "recordIds": ["taken"]})).await;
        rig.take().await;
        if state == "cancelled" {
            rig.engine.cancel(batch.command()).await.unwrap();
        }
        rig.report(&batch, json!({"state": state})).await;
        rig.restart().await;
        rig.edit(|settings| settings["primary"]["name"] = "Renamed".into()).await;
        rig.assert_idle().await;
        let error = rig.status().await["error"].clone();
        assert_eq!((&error["code"], &error["commandId"]), (&json!(code), &plain(&batch.delivery.command_id)));

        rig.check().await;
        assert_eq!(rig.take().await.ids(), ["left"]);
        assert_eq!(rig.status().await["error"], json!(null));
    }
}

#[tokio::test]
async fn an_unconfirmed_batch_blocks_even_a_check_until_it_is_abandoned() {
    let short_lease = || Engine::builder().settings(|settings| settings.worker_lease = Duration::from_millis(300));
    let mut rig = Rig::with(move || short_lease().with(&StandIns::default())).await;
    rig.edit(|settings| settings["primary"] = stand_in("primary", &[channel("inbox", false)])).await;
    let lost = rig.batch(&[event("e1")]).await;
    let is_unknown = |receipt: &quittance_engine::Receipt| receipt.state == CommandState::RecoveryRequired;
    let receipt = until("the lapse", async || Some(rig.receipt(lost.command()).await).filter(is_unknown)).await;
    rig.push(&[event("e2")]).await;
    rig.check().await;
    rig.assert_idle().await;
    assert_eq!(rig.status().await["error"]["code"], "coordination_recovery_required");

    rig.abandon(&receipt).await;
    rig.restart().await;
    assert_eq!(rig.states().await, ["e1:pending", "e2:pending"]);
    rig.check().await;
    let next = rig.take().await;
    assert_eq!((next.ids(), next.command() == lost.command()), (vec!["e1", "e2"], false));
}

#[tokio::test]
async fn a_change_of_settings_ends_a_running_batchs_authority_and_loses_none_of_its_events() {
    let rig = Rig::connected(false).await;
    let batch = rig.batch(&[event("e1")]).await;
    rig.edit(|settings| settings["primary"]["instructions"] = "Be newer.".into()).await;
    let create = json!({"instructions": "Do it.", "recordIds": ["e1"]});
    assert_eq!(refusal(rig.try_call(&batch, "create_task", create).await), ErrorCode::PermissionDenied);
    rig.settle(&batch, "").await;
    assert_eq!(rig.receipt(batch.command()).await.state, CommandState::Settled);
    rig.assert_idle().await;
    assert_eq!(
        (rig.states().await, &rig.status().await["error"]["code"]),
        (vec!["e1:assessing".into()], &json!("stale_context"))
    );
    rig.check().await;
    assert!(rig.take().await.prompt().contains("Be newer."));
}

#[tokio::test]
async fn a_queued_batch_is_withdrawn_by_a_change_and_keeps_only_what_is_still_connected() {
    let rig = Rig::connected(false).await;
    rig.edit(|settings| settings["primary"]["connections"] = json!([channel("inbox", false), channel("other", false)]))
        .await;
    rig.try_push("other", &[event("gone")]).await.unwrap();
    rig.push(&[event("kept")]).await;
    rig.check().await;
    until("the batch", async || (rig.status().await["running"] == true).then_some(())).await;
    rig.edit(|settings| settings["primary"]["connections"] = json!([channel("inbox", false)])).await;
    assert_eq!(rig.states().await, ["gone:cancelled", "kept:pending"]);
    rig.check().await;
    assert_eq!(rig.take().await.ids(), ["kept"]);
}

#[tokio::test]
async fn deleting_the_task_of_the_assessments_stops_no_later_one() {
    let rig = Rig::connected(false).await;
    let first = rig.batch(&[event("e1")]).await;
    rig.settle(&first, "").await;
    rig.engine.delete_task(first.delivery.task_id).await.unwrap();
    assert_eq!(rig.batch(&[event("e2")]).await.ids(), ["e2"]);
}

#[tokio::test]
async fn an_event_that_a_batch_gave_back_before_a_backup_waits_for_its_owner_after_the_restore() {
    let mut rig = Rig::connected(false).await;
    let batch = rig.batch(&[event("e1")]).await;
    rig.edit(|settings| settings["router"] = json!("outside")).await;
    rig.settle(&batch, "").await;
    rig.check().await;
    assert_eq!(rig.states().await, ["e1:pending"]);

    rig.restore().await;
    rig.edit(|settings| settings["router"] = json!("built_in")).await;
    rig.check().await;
    rig.assert_idle().await;
    assert_eq!(rig.status().await["error"]["code"], "coordination_recovery_required");
}

#[tokio::test]
async fn a_batch_that_cannot_hold_a_whole_flood_still_has_the_quiet_sources_event() {
    let rig = Rig::connected(false).await;
    rig.edit(|settings| settings["primary"]["connections"] = json!([channel("inbox", false), channel("quiet", false)]))
        .await;
    let bulky = |n| event_with(&format!("e{n}"), json!({"senderName": "n".repeat(250), "text": "t".repeat(500)}));
    rig.push(&(0..1000).map(bulky).collect::<Vec<_>>()).await;
    rig.try_push("quiet", &[event("quiet")]).await.unwrap();
    rig.check().await;
    let batch = rig.take().await;
    assert!(batch.ids().len() < 900 && batch.ids().last() == Some(&"quiet"));
}

#[tokio::test]
async fn a_reply_to_an_event_in_a_failed_batch_waits_for_that_event() {
    let rig = Rig::connected(false).await;
    let batch = rig.batch(&[event("e1")]).await;
    rig.push(&[event_with("reply", json!({"quotedMessageId": "e1"}))]).await;
    quittance_standins::api::wake(&rig.engine, typed(json!({"contextId": "personal:0"}))).await.unwrap();
    rig.report(&batch, json!({"state": "failed"})).await;
    rig.assert_idle().await;
    assert_eq!(rig.record("reply").await["waitingOn"], "batch");
    rig.check().await;
    assert_eq!(rig.take().await.ids(), ["e1", "reply"]);
}
