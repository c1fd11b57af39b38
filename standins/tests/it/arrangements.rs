//! A stand-in's scheduled commands.

use quittance_engine::{
    Caller, CommandState, Engine, ErrorCode, Json, NewCommand, OwnerId, Result, request::CommandRef,
};
use quittance_standins::{StandIns, api};
use quittance_workflows::arrangement::{Arrangements, api as automations};
use serde_json::{Value, json};

use crate::{
    rig::{Rig, channel, event, plain, refusal, stand_in, typed, until},
    settings::on_a_bare_host,
};

/// One that only `run_now` sets off within a test.
pub fn automation(id: &str, more: Value) -> Value {
    let mut automation =
        json!({"id": id, "roleId": "primary", "schedule": {"type": "interval", "value": 1, "unit": "days"}});
    automation.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    automation
}

fn request(id: &str, task: Option<&str>) -> Value {
    automation(id, json!({"command": {"taskId": task, "runtime": "worker:w", "input": {"prompt": "Sum up the day."}}}))
}

impl Rig {
    pub async fn try_create(&self, automation: Value) -> Result<Value> {
        automations::create(&self.engine, typed(automation)).await.map(plain)
    }

    pub async fn create(&self, automation: Value) {
        self.try_create(automation).await.unwrap();
    }

    pub async fn run_now(&self, id: &str, request: &str) {
        automations::run_now(&self.engine, typed(json!({"automationId": id, "requestId": request}))).await.unwrap();
    }

    pub async fn toggle(&self, id: &str, enabled: bool) {
        automations::toggle(&self.engine, typed(json!({"automationId": id, "enabled": enabled}))).await.unwrap();
    }

    /// Newest first.
    pub async fn runs(&self, id: &str) -> Vec<Value> {
        let page = automations::runs(&self.engine, typed(json!({"automationId": id}))).await.unwrap();
        page.items.into_iter().map(plain).collect()
    }

    /// Waits until its newest run is in this state.
    pub async fn run_in(&self, id: &str, state: &str) -> Value {
        until(state, async || self.runs(id).await.into_iter().next().filter(|run| run["state"] == state)).await
    }

    async fn snapshot_of_runs(&self) -> Value {
        plain(api::snapshot(&self.engine, typed(json!({"contextId": "arrangements:0"}))).await.unwrap())
    }

    async fn commit_runs(&self, snapshot: &Value, kind: &str) -> Result<Value> {
        let action = |fact: &Value| json!({"kind": kind, "eventIds": [fact["id"]]});
        let actions: Vec<_> = snapshot["events"].as_array().unwrap().iter().map(action).collect();
        let plan = json!({"contextId": "arrangements:0", "snapshotId": snapshot["id"], "actions": actions});
        api::commit(&self.engine, typed(plan)).await.map(plain)
    }
}

async fn routed_from_outside() -> Rig {
    let rig = Rig::connected(false).await;
    rig.edit(|settings| settings["router"] = json!("outside")).await;
    rig
}

fn command_of(run: &Value) -> CommandRef {
    CommandRef::new(run["taskId"].as_str().unwrap(), run["commandId"].as_str().unwrap())
}

#[tokio::test]
async fn a_slot_becomes_work_beside_a_busy_batch_and_its_result_returns_to_the_conversation() {
    let rig = Rig::connected(false).await;
    rig.edit(|settings| settings["primary"]["execution"]["input"] = json!({"model": "small"})).await;
    let _batch = rig.batch(&[event("e")]).await;
    let mut once = request("digest", None);
    once["schedule"] = json!({"type": "one_time", "executeAt": quittance_engine::wall_clock().plus_ms(1000)});
    rig.create(once).await;

    let job = rig.take().await;
    let run = rig.run_in("digest", "started").await;
    assert_eq!(job.delivery.command_id.as_str(), format!("arrangement-run:{}", run["id"].as_str().unwrap()));
    assert_eq!(job.input["context"], json!({"purpose": "work", "roleId": "primary", "events": []}));
    assert!(job.prompt().contains("Be primary.") && job.prompt().ends_with("Sum up the day."), "{}", job.prompt());
    assert_eq!(job.input["model"], "small");
    assert_eq!(
        rig.tools(&job).await.unwrap(),
        ["read_work", "notify", "list_sources", "read_source", "search_memories"]
    );

    rig.settle(&job, "A quiet day.").await;
    assert_eq!(rig.runs("digest").await[0]["status"], "succeeded");
    let result = rig.messages().await.pop().unwrap();
    assert_eq!((&result["kind"], &result["text"]), (&json!("result"), &json!("A quiet day.")));
    let work = plain(api::work(&rig.engine, typed(json!({"workId": result["from"]}))).await.unwrap());
    assert_eq!((&work["kind"], &work["title"]), (&json!("scheduled"), &json!("digest")));
    rig.assert_idle().await;
}

#[tokio::test]
async fn a_command_that_is_no_request_to_the_stand_in_runs_as_it_was_given() {
    let rig = Rig::connected(false).await;
    rig.create(automation("plain", json!({"command": {"runtime": "worker:w", "input": {"n": 1}}}))).await;
    rig.run_now("plain", "1").await;
    assert_eq!(rig.take().await.input, json!({"n": 1}));

    // Nor do instructions reach a runtime that their writer may have no grant for.
    rig.create(request("digest", None)).await;
    rig.edit(|settings| settings["primary"]["execution"]["runtime"] = json!("worker:other")).await;
    rig.run_now("digest", "1").await;
    assert_eq!(rig.take().await.input, json!({"prompt": "Sum up the day."}));
}

#[tokio::test]
async fn a_run_that_meets_a_busy_task_needs_attention_and_a_later_one_goes_ahead() {
    let rig = Rig::connected(false).await;
    rig.create(request("digest", Some("shared"))).await;
    for id in ["mine", "dropped"] {
        rig.engine.create(NewCommand::new("shared", id, "worker:w", Json::null())).await.unwrap();
    }
    rig.engine.cancel(CommandRef::new("shared", "dropped")).await.unwrap();
    let mine = rig.take().await;
    rig.run_now("digest", "while it runs").await;
    rig.run_in("digest", "blocked").await;
    rig.ask(&mine).await;
    rig.run_now("digest", "while it asks").await;
    let run = rig.run_in("digest", "blocked").await;
    assert_eq!((&run["status"], &run["reason"]["code"]), (&json!("needs_attention"), &json!("work_busy")));
    assert_eq!(refusal(rig.engine.receipt(command_of(&run)).await), ErrorCode::NotFound);
    let notices = rig.messages().await;
    assert!(notices.len() == 1 && notices[0]["text"].as_str().unwrap().contains("while it runs"), "{notices:?}");

    rig.answer(&mine).await;
    rig.settle(&rig.take().await, "").await;
    rig.assert_idle().await;
    rig.run_now("digest", "afterwards").await;
    assert_eq!(rig.take().await.delivery.command_id.as_str(), "arrangement-run:digest/now#afterwards");
}

#[tokio::test]
async fn of_runs_that_fall_due_together_one_gets_the_task_and_only_as_many_as_fit_get_slots() {
    let rig = Rig::with(|| Engine::builder().settings(|it| it.max_running = 2).with(&StandIns::default())).await;
    rig.edit(|settings| (settings["primary"], settings["router"]) = (stand_in("primary", &[]), json!("outside"))).await;
    let all = [("a", Some("shared")), ("b", Some("shared")), ("c", None), ("d", None)];
    for (id, task) in all {
        rig.create(request(id, task)).await;
        rig.run_now(id, "1").await;
    }
    rig.commit_runs(&rig.snapshot_of_runs().await, "dispatch_arrangement").await.unwrap();
    let mut reasons = Vec::new();
    for (id, _) in all {
        reasons.push(rig.runs(id).await[0]["reason"]["code"].take());
    }
    assert_eq!(json!(reasons), json!([null, "work_busy", null, "no_capacity"]));
}

#[tokio::test]
async fn with_every_slot_taken_a_run_needs_attention_and_a_backfill_makes_up_for_it() {
    let rig = Rig::with(|| Engine::builder().settings(|it| it.max_running = 1).with(&StandIns::default())).await;
    rig.edit(|settings| settings["primary"] = stand_in("primary", &[])).await;
    rig.say("Hello.").await;
    let talk = rig.take().await;
    let at = quittance_engine::wall_clock().plus_ms(1000);
    let mut once = request("digest", None);
    once["schedule"] = json!({"type": "one_time", "executeAt": at});
    rig.create(once).await;
    assert_eq!(rig.run_in("digest", "blocked").await["reason"]["code"], "no_capacity");

    rig.settle(&talk, "Hello.").await;
    rig.assert_idle().await;
    automations::backfill(&rig.engine, typed(json!({"automationId": "digest", "from": at, "to": at}))).await.unwrap();
    assert!(rig.take().await.delivery.command_id.as_str().ends_with("#2"));
}

#[tokio::test]
async fn runs_in_one_task_are_one_work_that_remembers() {
    let rig = Rig::connected(false).await;
    rig.create(request("digest", Some("diary"))).await;
    rig.run_now("digest", "1").await;
    rig.settle(&rig.take().await, "Monday was quiet.").await;
    rig.run_now("digest", "2").await;
    assert!(rig.take().await.prompt().contains("Monday was quiet."));
    assert_eq!(api::works(&rig.engine, Default::default()).await.unwrap().items.len(), 1);
}

#[tokio::test]
async fn a_run_in_the_task_of_outside_work_is_a_turn_of_that_and_none_may_use_anothers_task() {
    let rig = Rig::connected(true).await;
    rig.edit(|settings| settings["roles"] = json!([stand_in("other", &[channel("elsewhere", true)])])).await;
    rig.push(&[event("e")]).await;
    let first = rig.take().await;
    rig.settle(&first, "Done.").await;
    let mut follow_up = request("follow-up", Some(first.delivery.task_id.as_str()));
    rig.create(follow_up.clone()).await;
    rig.run_now("follow-up", "1").await;
    assert!(rig.take().await.prompt().contains("text of e"));

    (follow_up["id"], follow_up["roleId"]) = (json!("theirs"), json!("other"));
    assert_eq!(refusal(rig.try_create(follow_up).await), ErrorCode::Conflict);
    assert_eq!(refusal(rig.try_create(request("chat", Some("stand-in-chat-0-primary"))).await), ErrorCode::Conflict);
}

#[tokio::test]
async fn an_outside_router_dispatches_a_run_once_through_restarts() {
    let mut rig = routed_from_outside().await;
    rig.create(request("digest", None)).await;
    rig.run_now("digest", "1").await;
    rig.assert_idle().await;
    rig.restart().await;
    let listed = plain(api::contexts(&rig.engine).await.unwrap())["contexts"][1].take();
    assert_eq!((&listed["id"], &listed["needsProcessing"]), (&json!("arrangements:0"), &json!(true)));

    let snapshot = rig.snapshot_of_runs().await;
    let fact = &snapshot["events"][0];
    assert_eq!((&fact["kind"], &fact["arrangement"]), (&json!("schedule_due"), &json!(true)));
    api::snapshot(&rig.engine, typed(json!({"contextId": "personal:0"}))).await.unwrap();
    assert_eq!(refusal(rig.commit_runs(&snapshot, "assess").await), ErrorCode::PermissionDenied);
    let receipt = rig.commit_runs(&snapshot, "dispatch_arrangement").await.unwrap();
    rig.restart().await;
    assert_eq!(rig.commit_runs(&snapshot, "dispatch_arrangement").await.unwrap(), receipt);
    assert_eq!(refusal(rig.commit_runs(&snapshot, "assess").await), ErrorCode::StaleContext);

    let job = rig.take().await;
    rig.restart().await;
    rig.settle(&job, "Done.").await;
    rig.assert_idle().await;
    assert_eq!(rig.runs("digest").await[0]["status"], "succeeded");
    assert_eq!(rig.snapshot_of_runs().await["events"], json!([]));
    assert_eq!(
        refusal(api::wake(&rig.engine, typed(json!({"contextId": "arrangements:0"}))).await),
        ErrorCode::BadRequest
    );
}

#[tokio::test]
async fn a_snapshot_has_a_hundred_runs_and_the_built_in_router_takes_up_all_that_are_left() {
    let rig = routed_from_outside().await;
    for id in ["a", "b", "c"] {
        let mut many = request(id, None);
        many["overlap"] = json!("allow");
        rig.create(many).await;
        futures_util::future::join_all((0..70).map(async |n| rig.run_now(id, &n.to_string()).await)).await;
    }
    assert_eq!(rig.snapshot_of_runs().await["events"].as_array().unwrap().len(), 100);
    rig.edit(|settings| settings["router"] = json!("built_in")).await;
    rig.run_in("c", "queued").await;
    for id in ["a", "b", "c"] {
        assert_eq!(rig.runs(id).await.iter().filter(|run| run["state"] == "queued").count(), 70);
    }
}

#[tokio::test]
async fn a_plan_for_an_arrangement_that_was_paused_or_deleted_since_is_refused_whole() {
    let rig = routed_from_outside().await;
    for id in ["kept", "paused", "deleted"] {
        rig.create(request(id, None)).await;
        rig.run_now(id, "1").await;
    }
    let snapshot = rig.snapshot_of_runs().await;
    rig.toggle("paused", false).await;
    assert_eq!(refusal(rig.commit_runs(&snapshot, "dispatch_arrangement").await), ErrorCode::ArrangementChanged);
    let snapshot = rig.snapshot_of_runs().await;
    automations::delete(&rig.engine, typed(json!({"automationId": "deleted"}))).await.unwrap();
    assert_eq!(refusal(rig.commit_runs(&snapshot, "dispatch_arrangement").await), ErrorCode::ArrangementMissing);
    rig.assert_idle().await;
    assert_eq!(rig.run_in("paused", "cancelled").await["reason"]["code"], "arrangement_changed");
    assert_eq!(rig.snapshot_of_runs().await["events"].as_array().unwrap().len(), 1);
}

#[tokio::test]
async fn a_queued_run_is_cancelled_by_a_pause_or_by_disabling_its_stand_in() {
    let rig = Rig::connected(false).await;
    for id in ["paused", "deserted"] {
        rig.create(request(id, None)).await;
        rig.run_now(id, "1").await;
        rig.run_in(id, "queued").await;
    }
    rig.toggle("paused", false).await;
    rig.run_in("paused", "cancelled").await;
    rig.edit(|settings| settings["primary"]["enabled"] = json!(false)).await;
    let run = rig.run_in("deserted", "cancelled").await;
    assert_eq!(rig.receipt(command_of(&run)).await.state, CommandState::Cancelled);

    rig.run_now("deserted", "2").await;
    assert_eq!(rig.run_in("deserted", "cancelled").await["reason"]["code"], "stand_in_disabled");
    rig.assert_idle().await;
}

#[tokio::test]
async fn a_retry_is_checked_again_at_its_launch() {
    for pauses in [true, false] {
        let rig = Rig::connected(false).await;
        let mut retried = request("digest", None);
        retried["command"]["retry"] = json!({"maxAttempts": 2, "initialDelayMs": 1});
        rig.create(retried).await;
        rig.run_now("digest", "1").await;
        let job = rig.take().await;
        match pauses {
            true => rig.toggle("digest", false).await,
            false => drop(rig.edit(|settings| settings["primary"]["enabled"] = json!(false)).await),
        }
        rig.report(&job, json!({"state": "failed", "error": {"message": "no"}})).await;
        until("the end", async || {
            rig.assert_idle().await;
            (rig.runs("digest").await[0]["status"] == "cancelled").then_some(())
        })
        .await;
    }
}

#[tokio::test]
async fn a_run_of_a_removed_stand_in_needs_attention_and_the_primary_is_told() {
    let rig = routed_from_outside().await;
    rig.edit(|settings| settings["roles"] = json!([stand_in("clerk", &[])])).await;
    let mut theirs = request("digest", None);
    theirs["roleId"] = json!("clerk");
    rig.create(theirs.clone()).await;
    rig.run_now("digest", "1").await;
    rig.edit(|settings| settings["roles"] = json!([])).await;
    assert_eq!(rig.run_in("digest", "blocked").await["reason"]["code"], "stand_in_missing");
    assert!(rig.messages().await[0]["text"].as_str().unwrap().contains("has been removed"));
    theirs["id"] = json!("another");
    assert_eq!(refusal(rig.try_create(theirs).await), ErrorCode::NotFound);
}

#[tokio::test]
async fn a_run_has_the_grant_of_whoever_set_the_arrangement_and_not_that_of_the_settings() {
    let rig = on_a_bare_host().await;
    let user = rig.engine.as_caller(Caller::User { owner: OwnerId(0), host_grant: false });
    let on_host = automation("job", json!({"command": {"runtime": "bare", "input": {"prompt": "Go."}}}));
    assert_eq!(refusal(automations::create(&user, typed(on_host.clone())).await), ErrorCode::PermissionDenied);

    rig.create(on_host).await;
    let by_hand = automations::run_now(&user, typed(json!({"automationId": "job", "requestId": "1"}))).await;
    assert_eq!(refusal(by_hand), ErrorCode::PermissionDenied);
    let mut settings = plain(api::settings(&user).await.unwrap());
    settings["primary"] = stand_in("primary", &[]);
    api::save(&user, typed(settings)).await.unwrap();
    rig.run_now("job", "2").await;
    rig.run_in("job", "settled").await;
}

#[tokio::test]
async fn a_host_without_stand_ins_refuses_their_arrangements() {
    let rig = Rig::with(|| Engine::builder().with(&Arrangements)).await;
    for theirs in [request("digest", None), automation("entry", json!({"calendar": {"text": "Lunch."}}))] {
        let error = rig.try_create(theirs).await.unwrap_err();
        assert!(error.code == ErrorCode::BadRequest && error.message.contains("this host has none"), "{error}");
    }
}
