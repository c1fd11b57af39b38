//! A stand-in's calendar, and the tools with which the primary keeps its own.

use quittance_engine::{Caller, ErrorCode, OwnerId, wall_clock};
use quittance_standins::api;
use quittance_workflows::arrangement::api as automations;
use serde_json::{Value, json};

use crate::{
    arrangements::automation,
    rig::{Rig, event, plain, refusal, stand_in, typed, until},
    settings::on_a_bare_host,
};

fn entry(id: &str) -> Value {
    automation(id, json!({"calendar": {"text": "Water the plants."}}))
}

async fn set_policy(rig: &Rig, policy: Value) {
    let calendar = json!({"providerId": "calendar", "kind": "calendar", "policy": policy});
    rig.edit(|settings| settings["primary"] = stand_in("primary", &[calendar])).await;
}

async fn listed(rig: &Rig, request: Value) -> Vec<String> {
    automations::list(&rig.engine, typed(request)).await.unwrap().items.into_iter().map(|it| it.id.into()).collect()
}

#[tokio::test]
async fn with_no_connection_listed_an_entry_becomes_work_that_asks_first_and_only_once() {
    let mut rig = Rig::connected(false).await;
    let mut once = entry("plants");
    once["schedule"] = json!({"type": "one_time", "executeAt": wall_clock().plus_ms(1000)});
    rig.create(once).await;
    rig.edit(|settings| settings["primary"]["instructions"] = json!("Be brief.")).await;
    rig.restart().await;

    let job = rig.take().await;
    let run = rig.run_in("plants", "settled").await;
    assert_eq!((job.purpose(), job.ids()), ("work", vec![run["id"].as_str().unwrap()]));
    for words in ["Be brief.", "wants to be asked", "Water the plants."] {
        assert!(job.prompt().contains(words), "{}", job.prompt());
    }
    let read = rig.call(&job, "read_work", json!({"recordId": job.input["context"]["events"][0]["recordId"]})).await;
    assert!(read.to_string().contains("Water the plants."), "{read}");
    rig.settle(&job, "Watered.").await;
    rig.restart().await;
    let again = json!({"automationId": "plants", "from": run["scheduledFor"], "to": run["scheduledFor"]});
    automations::backfill(&rig.engine, typed(again)).await.unwrap();
    rig.assert_idle().await;
    assert_eq!(rig.events().await.len(), 1);
}

#[tokio::test]
async fn a_listed_connection_sets_the_policy_and_a_run_lasts_until_its_event_is_decided() {
    let rig = Rig::connected(false).await;
    set_policy(&rig, json!({"immediate": false})).await;
    rig.create(entry("plants")).await;
    rig.run_now("plants", "1").await;
    rig.run_now("plants", "2").await;
    rig.assert_idle().await;
    rig.check().await;
    let batch = rig.take().await;
    assert_eq!((batch.purpose(), batch.ids()), ("assessment", vec!["plants/now#1", "plants/now#2"]));
    assert_eq!(rig.runs("plants").await[0]["status"], "pending");
    rig.settle(&batch, "Nothing to do.").await;
    assert!(rig.runs("plants").await.iter().all(|run| run["status"] == "succeeded"));
}

#[tokio::test]
async fn unlisting_the_connection_keeps_its_events_and_a_pause_or_disabling_cancels_them() {
    let rig = Rig::connected(false).await;
    set_policy(&rig, json!({"automatic": false})).await;
    for id in ["paused", "kept", "deserted"] {
        rig.create(entry(id)).await;
    }
    rig.run_now("paused", "1").await;
    rig.run_now("kept", "1").await;
    rig.toggle("paused", false).await;
    rig.edit(|settings| settings["primary"]["connections"] = json!([])).await;
    assert_eq!(rig.take().await.ids(), ["kept/now#1"]);

    set_policy(&rig, json!({"automatic": false})).await;
    rig.run_now("deserted", "1").await;
    rig.edit(|settings| settings["primary"]["enabled"] = json!(false)).await;
    rig.run_now("deserted", "2").await;
    assert_eq!(rig.states().await, ["paused/now#1:cancelled", "kept/now#1:handled", "deserted/now#1:cancelled"]);
    for run in [rig.runs("paused").await, rig.runs("deserted").await].concat() {
        assert_eq!(run["status"], "cancelled");
    }
}

#[tokio::test]
async fn with_a_hundred_runs_active_the_next_time_stays_until_one_ends() {
    let rig = Rig::connected(false).await;
    set_policy(&rig, json!({"automatic": false})).await;
    let mut often = entry("plants");
    (often["schedule"], often["enabled"]) = (json!({"type": "interval", "value": 1, "unit": "seconds"}), json!(false));
    rig.create(often).await;
    futures_util::future::join_all((0..100).map(async |n| rig.run_now("plants", &n.to_string()).await)).await;
    rig.toggle("plants", true).await;
    let get = async || automations::get(&rig.engine, typed(json!({"automationId": "plants"}))).await.unwrap();
    let next = get().await.next_run_at.unwrap();
    until("the slot", async || (wall_clock() > next.plus_ms(50)).then_some(())).await;
    let full = get().await;
    assert_eq!((full.next_run_at, &plain(full.held)["reason"]), (Some(next), &json!("full")));
    assert_eq!(rig.events().await.len(), 100);

    let first = rig.events().await[0]["recordId"].take();
    api::ignore_events(&rig.engine, typed(json!({"recordIds": [first]}))).await.unwrap();
    until("the next event", async || (rig.events().await.len() == 101).then_some(())).await;
}

#[tokio::test]
async fn a_calendar_that_fails_needs_attention_and_holds_up_no_other() {
    let rig = Rig::connected(false).await;
    rig.edit(|settings| settings["roles"] = json!([stand_in("clerk", &[])])).await;
    let schedule = json!({"type": "one_time", "executeAt": wall_clock().plus_ms(1500)});
    for role in ["clerk", "primary"] {
        rig.create(automation(role, json!({"roleId": role, "schedule": schedule, "calendar": {"text": "Now."}}))).await;
    }
    rig.edit(|settings| settings["roles"] = json!([])).await;
    assert_eq!(rig.take().await.input["context"]["roleId"], "primary");
    assert_eq!(rig.run_in("clerk", "blocked").await["status"], "needs_attention");
    assert_eq!(rig.events().await.len(), 1);
}

#[tokio::test]
async fn entries_are_listed_apart_and_one_that_could_not_work_is_refused_by_name() {
    let rig = Rig::connected(false).await;
    let command = json!({"runtime": "worker:w", "input": {}});
    rig.create(entry("plants")).await;
    rig.create(automation("job", json!({"command": command}))).await;
    assert_eq!(listed(&rig, json!({})).await, ["job"]);
    assert_eq!(listed(&rig, json!({"calendar": true})).await, ["plants"]);
    assert_eq!(listed(&rig, json!({"calendar": true, "roleId": "clerk"})).await, [""; 0]);

    for (more, words) in [
        (json!({}), "needs command"),
        (json!({"calendar": {"text": "x"}, "command": command}), "not both"),
        (json!({"calendar": {"text": "x"}, "roleId": null}), "needs roleId"),
        (json!({"calendar": {"text": " "}}), "text is empty"),
        (json!({"calendar": {"text": "x"}, "overlap": "queue_one"}), "overlap"),
        (json!({"calendar": {"text": "x", "template": "weekly_review"}}), "text or template, not both"),
    ] {
        let error = rig.try_create(automation("bad", more)).await.unwrap_err();
        assert!(error.code == ErrorCode::BadRequest && error.message.contains(words), "{error}");
    }
    let changed = automation("plants", json!({"calendar": {"text": "Feed the cat."}}));
    assert_eq!(refusal(rig.try_create(changed).await), ErrorCode::Conflict);
    let named = json!({"providerId": "calendar", "kind": "calendar", "id": "second"});
    assert_eq!(refusal(rig.try_edit(|it| it["primary"]["connections"] = json!([named])).await), ErrorCode::BadRequest);
}

#[tokio::test]
async fn the_primary_adds_lists_and_cancels_its_own_entries_and_adds_none_twice() {
    let mut rig = Rig::connected(false).await;
    rig.edit(|settings| settings["roles"] = json!([stand_in("clerk", &[])])).await;
    rig.create(automation("job", json!({"command": {"runtime": "worker:w", "input": {}}}))).await;
    rig.create(automation("theirs", json!({"roleId": "clerk", "calendar": {"text": "File."}}))).await;
    let add = json!({"text": "Water the plants.", "schedule": {"type": "cron", "expression": "0 9 1 1 *"}});
    rig.say("Remind me.").await;
    let first = rig.take().await;
    let added = rig.call(&first, "add_calendar_entry", add.clone()).await;
    rig.restart().await;
    assert_eq!(rig.call(&first, "add_calendar_entry", add.clone()).await, added);
    rig.settle(&first, "I will.").await;

    rig.say("Remind me, I said.").await;
    let second = rig.take().await;
    assert_eq!(rig.call(&second, "add_calendar_entry", add).await, added);
    let entries = rig.call(&second, "list_calendar", json!({})).await["entries"].take();
    assert_eq!(entries.as_array().unwrap().len(), 1);
    assert_eq!((&entries[0]["entryId"], &entries[0]["text"]), (&added["entryId"], &json!("Water the plants.")));
    let never = json!({"text": "x", "schedule": {"type": "cron", "expression": "0 0 31 2 *"}});
    assert_eq!(refusal(rig.try_call(&second, "add_calendar_entry", never).await), ErrorCode::BadRequest);

    for id in ["job", "theirs", "nothing"] {
        assert_eq!(
            refusal(rig.try_call(&second, "cancel_calendar_entry", json!({"entryId": id})).await),
            ErrorCode::NotFound
        );
    }
    for _ in 0..2 {
        rig.call(&second, "cancel_calendar_entry", json!({"entryId": added["entryId"]})).await;
    }
    assert_eq!(listed(&rig, json!({"calendar": true})).await, ["theirs"]);
}

#[tokio::test]
async fn no_batch_work_or_other_conversation_has_the_calendars_tools() {
    let rig = Rig::connected(false).await;
    rig.edit(|settings| settings["roles"] = json!([stand_in("clerk", &[])])).await;
    let batch = rig.batch(&[event("e")]).await;
    rig.create(entry("plants")).await;
    rig.run_now("plants", "1").await;
    let work = rig.take().await;
    api::converse(&rig.engine, typed(json!({"roleId": "clerk", "message": "Hello."}))).await.unwrap();
    for job in [batch, work, rig.take().await] {
        assert!(!rig.tools(&job).await.unwrap().iter().any(|name| name.contains("calendar")));
        let cancel = rig.try_call(&job, "cancel_calendar_entry", json!({"entryId": "plants"})).await;
        assert_eq!(refusal(cancel), ErrorCode::PermissionDenied);
    }
}

#[tokio::test]
async fn without_the_host_grant_no_entry_sets_off_a_stand_in_that_runs_on_the_host() {
    let rig = on_a_bare_host().await;
    let user = rig.engine.as_caller(Caller::User { owner: OwnerId(0), host_grant: false });
    assert_eq!(refusal(automations::create(&user, typed(entry("theirs"))).await), ErrorCode::PermissionDenied);
    rig.create(entry("mine")).await;
    let by_hand = automations::run_now(&user, typed(json!({"automationId": "mine", "requestId": "1"}))).await;
    assert_eq!(refusal(by_hand), ErrorCode::PermissionDenied);

    rig.edit(|settings| settings["primary"]["execution"]["runtime"] = json!("worker:w")).await;
    let mut once = entry("theirs");
    once["schedule"] = json!({"type": "one_time", "executeAt": wall_clock().plus_ms(1500)});
    automations::create(&user, typed(once)).await.unwrap();
    rig.edit(|settings| settings["primary"]["execution"]["runtime"] = json!("bare")).await;

    assert_eq!(rig.run_in("theirs", "blocked").await["reason"]["code"], "permission_denied");
    assert_eq!(rig.states().await, [""; 0]);
}

#[tokio::test]
async fn an_entry_sets_off_nothing_on_the_host_once_its_token_is_revoked() {
    let rig = on_a_bare_host().await;
    let caller = plain(Caller::User { owner: OwnerId(0), host_grant: true });
    let made = rig.engine.create_token(typed(json!({"caller": caller}))).await.unwrap();
    let user = rig.engine.with_token(made.token).await.unwrap().unwrap();
    let mut once = entry("theirs");
    once["schedule"] = json!({"type": "one_time", "executeAt": wall_clock().plus_ms(1500)});
    automations::create(&user, typed(once)).await.unwrap();
    rig.engine.revoke_token(made.details.id).await.unwrap();

    assert_eq!(rig.run_in("theirs", "blocked").await["reason"]["code"], "permission_denied");
    assert_eq!(rig.states().await, [""; 0]);
}
