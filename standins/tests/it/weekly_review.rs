//! Onboarding, and the weekly review.

use quittance_engine::{
    ErrorCode::{BadRequest, PermissionDenied},
    Timestamp,
};
use quittance_standins::api;
use quittance_workflows::arrangement::api as automations;
use serde_json::{Value, json};

use crate::{arrangements::automation, projects::with, rig::*};

const WEEK_MS: u64 = 7 * 24 * 3600 * 1000;

async fn entries(rig: &Rig) -> Value {
    let mut all = automations::list(&rig.engine, typed(json!({"calendar": true}))).await.unwrap().items;
    all.extend(automations::list(&rig.engine, typed(json!({}))).await.unwrap().items);
    plain(all)
}

async fn reviewing() -> Rig {
    let rig = Rig::connected(true).await;
    rig.create(automation("review", json!({"calendar": {"template": "weekly_review"}}))).await;
    rig
}

#[tokio::test]
async fn onboarding_completes_once_makes_no_schedule_and_brings_back_no_deleted_review() {
    let mut rig = Rig::new(LONG).await;
    assert_eq!(api::onboarding(&rig.engine).await.unwrap().completed_at, None);
    let primary = with(stand_in("primary", &[]), json!({"enabled": false}));
    let request = || typed(json!({"settings": {"version": 0, "primary": primary}, "choices": ["weekly_review"]}));
    let (first, twin) = tokio::join!(
        api::complete_onboarding(&rig.engine, request()),
        api::complete_onboarding(&rig.engine, request())
    );
    let completed = first.unwrap();
    assert_eq!((twin.unwrap(), entries(&rig).await), (completed.clone(), json!([])));
    assert!(api::settings(&rig.engine).await.unwrap().primary.enabled);

    let turn = rig.turn_of("primary").await;
    rig.call(&turn, "add_weekly_review", json!({})).await;
    let entry = entries(&rig).await[0].take();
    assert_eq!([&entry["schedule"]["expression"], &entry["timezone"]], ["0 9 * * 1", "Asia/Shanghai"]);
    rig.call(&turn, "cancel_calendar_entry", json!({"entryId": entry["id"]})).await;
    rig.settle(&turn, "").await;
    let paused = rig.edit(|settings| settings["primary"]["enabled"] = json!(false)).await;
    rig.restart().await;
    assert_eq!(api::complete_onboarding(&rig.engine, request()).await.unwrap(), completed);
    assert_eq!((api::settings(&rig.engine).await.unwrap(), entries(&rig).await), (paused, json!([])));

    rig.call(&rig.turn_of("primary").await, "add_weekly_review", json!({})).await;
    assert_eq!(each(&entries(&rig).await, "id"), ["weekly-review"], "the owner can ask for it again");
}

#[tokio::test]
async fn a_review_reads_only_the_seven_days_before_its_run_and_reports_to_the_primary() {
    let mut rig = reviewing().await;
    rig.own_task("during").await;
    a_moment().await;
    rig.run_now("review", "1").await;
    rig.run_in("review", "queued").await;
    rig.restart().await;
    rig.run_in_task("during", "second", "Afterwards.").await;
    rig.own_task("after").await;
    let job = rig.take().await;
    assert_eq!(job.purpose(), "review");
    assert_eq!(rig.read_through(&job, "list_tasks", json!({}), "taskId").await.0, ["during"]);
    assert_eq!(rig.read_through(&job, "read_task", json!({"taskId": "during"}), "text").await.0, ["Done."]);
    let end = typed::<Timestamp>(rig.runs("review").await[0]["scheduledFor"].take()).unix_ms();
    let at = Timestamp::from_unix_ms;
    rig.call(&job, "list_tasks", json!({"since": at(end - WEEK_MS), "until": at(end)})).await;
    for beyond in [json!({"since": at(end - WEEK_MS - 1)}), json!({"until": at(end + 1)})] {
        assert_eq!(refusal(rig.try_call(&job, "list_tasks", beyond).await), PermissionDenied);
    }

    rig.settle(&job, "One thing was done.").await;
    rig.run_in("review", "settled").await;
    let report = rig.messages().await.pop().unwrap();
    assert_eq!([&report["kind"], &report["text"]], ["result", "One thing was done."]);
    assert_eq!(rig.events().await.len(), 0);
    rig.assert_idle().await;
}

#[tokio::test]
async fn a_review_that_is_run_late_still_has_its_own_week() {
    let rig = reviewing().await;
    rig.own_task("this week").await;
    let weekly = automation(
        "old",
        json!({"calendar": {"template": "weekly_review"}, "schedule": {"type": "cron", "expression": "0 0 1 1 *"}}),
    );
    rig.create(weekly).await;
    let slot = json!({"automationId": "old", "from": "2020-01-01T00:00:00Z", "to": "2020-01-01T00:00:00Z"});
    automations::backfill(&rig.engine, typed(slot)).await.unwrap();
    let job = rig.take().await;
    assert_eq!(rig.read_through(&job, "list_tasks", json!({}), "taskId").await.0, [""; 0]);
    assert_eq!(rig.read_through(&job, "read_task", json!({"taskId": "this week"}), "text").await.0, [""; 0]);
}

#[tokio::test]
async fn a_review_is_the_primarys_alone_and_loses_its_tools_when_it_is_deleted() {
    let rig = reviewing().await;
    rig.edit(|settings| settings["roles"] = json!([stand_in("clerk", &[])])).await;
    let clerks = automation("other", json!({"roleId": "clerk", "calendar": {"template": "weekly_review"}}));
    assert_eq!(refusal(rig.try_create(clerks).await), BadRequest);
    rig.run_now("review", "1").await;
    let job = rig.take().await;
    automations::delete(&rig.engine, typed(json!({"automationId": "review"}))).await.unwrap();
    assert_eq!(refusal(rig.try_call(&job, "list_tasks", json!({})).await), PermissionDenied);
}
