//! What a running command may do, and for how long.

use quittance_engine::ErrorCode::{self, PermissionDenied};
use quittance_standins::api;
use serde_json::{Value, json};

use crate::rig::*;

fn create(names: &[&Value]) -> Value {
    json!({"instructions": "Do it.", "recordIds": names})
}

#[tokio::test]
async fn a_repeated_call_makes_no_second_task_in_the_same_words_or_in_others() {
    let mut rig = Rig::connected(false).await;
    let batch = rig.batch(&[event("e1"), event("e2")]).await;
    let first = rig.call(&batch, "create_task", create(&[&json!("e1")])).await;
    rig.restart().await;
    assert_eq!(rig.call(&batch, "create_task", create(&[&json!("e1")])).await, first);
    let reworded = json!({"instructions": "Please do it.", "recordIds": [rig.record("e1").await["recordId"]]});
    let second = rig.call(&batch, "create_task", reworded).await;
    assert_eq!((&second["workId"], &second["alreadyHandedOff"]), (&first["workId"], &json!(true)));
    assert_eq!(
        refusal(rig.try_call(&batch, "create_task", create(&[&json!("e1"), &json!("e2")])).await),
        ErrorCode::Conflict
    );
    assert_eq!(api::works(&rig.engine, Default::default()).await.unwrap().items.len(), 1);

    for _ in 0..2 {
        rig.call(&batch, "notify", json!({"text": "Something came."})).await;
    }
    assert_eq!(rig.messages().await.len(), 1);
}

#[tokio::test]
async fn authority_ends_with_the_attempt_and_no_batch_has_anothers() {
    let rig = Rig::connected(false).await;
    rig.edit(|settings| settings["roles"] = json!([stand_in("sales", &[channel("leads", true)])])).await;
    rig.try_push("leads", &[event("lead")]).await.unwrap();
    rig.take().await;
    let old = rig.batch(&[event("old")]).await;
    rig.settle(&old, "").await;
    let new = rig.batch(&[event("new")]).await;

    assert_eq!(refusal(rig.try_call(&old, "create_task", create(&[&json!("new")])).await), PermissionDenied);
    let lead = rig.record("lead").await;
    for foreign in [&rig.record("old").await["recordId"], &lead["recordId"]] {
        assert_eq!(refusal(rig.try_call(&new, "create_task", create(&[foreign])).await), PermissionDenied);
        assert_eq!(refusal(rig.try_call(&new, "read_work", json!({"messageId": foreign})).await), PermissionDenied);
    }
    assert_eq!(refusal(rig.try_call(&new, "read_work", json!({"workId": lead["workId"]})).await), PermissionDenied);
    assert_eq!(rig.call(&new, "read_work", json!({})).await["untrusted"]["works"], json!([]));

    rig.engine.cancel(new.command()).await.unwrap();
    assert_eq!(refusal(rig.try_call(&new, "create_task", create(&[&json!("new")])).await), PermissionDenied);
}

#[tokio::test]
async fn an_assessment_continues_confined_work_and_never_what_the_owner_delegated() {
    let rig = Rig::connected(false).await;
    rig.say("Tidy up").await;
    let delegated = rig.call(&rig.take().await, "create_task", json!({"instructions": "Tidy."})).await;
    assert!(rig.take().await.delivery.confinement.is_none());
    let batch = rig.batch(&[event("e1"), event("e2")]).await;
    let go_on = |work: &Value| json!({"workId": work["workId"], "instructions": "More.", "recordIds": ["e2"]});
    assert_eq!(refusal(rig.try_call(&batch, "continue_task", go_on(&delegated)).await), PermissionDenied);

    let made = rig.call(&batch, "create_task", create(&[&json!("e1")])).await;
    assert_eq!(rig.call(&batch, "continue_task", go_on(&made)).await, made);
    rig.settle(&rig.take().await, "").await;
    assert_eq!(rig.take().await.ids(), ["e2"]);
}

#[tokio::test]
async fn work_from_a_batch_asks_first_if_any_of_the_batchs_sources_does() {
    let rig = Rig::connected(false).await;
    let strict = json!({"providerId": "push", "kind": "channel", "id": "strict"});
    rig.edit(|settings| settings["primary"]["connections"] = json!([channel("inbox", false), strict])).await;
    rig.try_push("strict", &[event("steers the model")]).await.unwrap();
    let batch = rig.batch(&[event("lax")]).await;
    rig.call(&batch, "create_task", create(&[&json!("lax")])).await;
    assert!(!rig.take().await.delivery.confinement.unwrap().may_write);
}

#[tokio::test]
async fn a_record_id_picks_one_version_and_a_shared_id_is_an_error() {
    let rig = Rig::connected(false).await;
    let long = "é漢 ".repeat(10_000);
    let version = |version, text: &str| event_with("pr", json!({"objectId": "pr-1", "version": version, "text": text}));
    let batch = rig.batch(&[version("v1", "old"), version("v2", &long)]).await;
    let error = rig.try_call(&batch, "read_work", json!({"messageId": "pr"})).await.unwrap_err();
    assert!(error.message.contains("ambiguous"), "{error}");

    let (record, mut text, mut offset) = (&batch.input["context"]["events"][1]["recordId"], String::new(), json!(0));
    while !offset.is_null() {
        let part = rig.call(&batch, "read_work", json!({"messageId": record, "payloadOffset": offset})).await;
        text += part["untrusted"]["payload"].as_str().unwrap();
        assert!(part["untrusted"]["payload"].as_str().unwrap().len() < long.len());
        offset = part["nextOffset"].clone();
    }
    assert_eq!(text, long);
    for offset in [1, usize::MAX] {
        let arguments = json!({"recordId": record, "payloadOffset": offset});
        assert_eq!(refusal(rig.try_call(&batch, "read_work", arguments).await), ErrorCode::BadRequest);
    }
}

#[tokio::test]
async fn work_reads_its_events_only_while_their_source_is_connected() {
    let rig = Rig::connected(true).await;
    rig.push(&[event("e1")]).await;
    let work = rig.take().await;
    rig.edit(|settings| settings["primary"]["enabled"] = false.into()).await;
    assert_eq!(rig.call(&work, "read_work", json!({"messageId": "e1"})).await["untrusted"]["payload"], "text of e1");
    rig.edit(|settings| settings["primary"]["connections"] = json!([])).await;
    assert_eq!(refusal(rig.try_call(&work, "read_work", json!({"messageId": "e1"})).await), PermissionDenied);
    assert_eq!(rig.call(&work, "read_work", json!({})).await["untrusted"]["events"], json!([]));
}

#[tokio::test]
async fn a_task_that_names_no_events_takes_those_that_are_left() {
    let rig = Rig::connected(false).await;
    let batch = rig.batch(&[event("e1"), event("e2"), event("e3")]).await;
    rig.call(&batch, "create_task", create(&[&json!("e2")])).await;
    rig.call(&batch, "create_task", json!({"instructions": "Do the rest."})).await;
    assert_eq!([rig.take().await.ids(), rig.take().await.ids()], [vec!["e2"], vec!["e1", "e3"]]);
}

#[tokio::test]
async fn the_primary_reads_a_roles_work_and_does_not_direct_it() {
    let rig = Rig::connected(true).await;
    rig.edit(|settings| settings["roles"] = json!([stand_in("sales", &[channel("leads", true)])])).await;
    rig.try_push("leads", &[event("lead")]).await.unwrap();
    rig.take().await;
    rig.say("Hello").await;
    let (turn, work) = (rig.take().await, &rig.record("lead").await["workId"]);
    rig.call(&turn, "read_work", json!({"workId": work})).await;
    let go_on = json!({"workId": work, "instructions": "More."});
    assert_eq!(refusal(rig.try_call(&turn, "continue_task", go_on).await), PermissionDenied);
}
