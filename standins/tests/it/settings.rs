//! The settings document, and what a change to it ends.

use quittance_engine::{Caller, Engine, ErrorCode, Evidence, Execution, Launch, OwnerId, Payload, Profile, Runner};
use quittance_standins::{StandIns, api};
use serde_json::{Value, json};

use crate::rig::*;

fn cutoff(settings: &quittance_standins::settings::Settings) -> Value {
    let connection = &settings.primary.connections[0];
    json!([connection.enabled_after, connection.enablement])
}

#[tokio::test]
async fn an_old_version_overwrites_nothing() {
    let rig = Rig::connected(true).await;
    let old = api::settings(&rig.engine).await.unwrap();
    rig.edit(|settings| settings["primary"]["instructions"] = "New.".into()).await;
    assert_eq!(refusal(api::save(&rig.engine, old).await), ErrorCode::Conflict);
    assert_eq!(api::settings(&rig.engine).await.unwrap().primary.instructions, "New.");
    assert_eq!(api::settings(&rig.engine.for_owner(OwnerId(5))).await.unwrap().version, 0);
}

#[tokio::test]
async fn an_edit_keeps_a_cutoff_whatever_the_caller_sends_and_reconnecting_resets_it() {
    let rig = Rig::connected(true).await;
    let first = cutoff(&api::settings(&rig.engine).await.unwrap());
    let edited = rig.edit(|settings| {
        settings["primary"]["connections"][0]["enabledAfter"] = "2001-01-01T00:00:00Z".into();
        settings["primary"]["connections"][0]["policy"]["immediate"] = false.into();
    });
    assert_eq!(cutoff(&edited.await), first);

    rig.edit(|settings| settings["primary"]["enabled"] = false.into()).await;
    let while_off = event("while-off");
    assert_eq!(rig.push(std::slice::from_ref(&while_off)).await["standIns"], 0);
    tokio::time::sleep(std::time::Duration::from_millis(5)).await;
    assert_ne!(cutoff(&rig.edit(|settings| settings["primary"]["enabled"] = true.into()).await), first);
    assert_eq!(rig.push(&[while_off]).await["tooOld"], 1);
    assert!(rig.events().await.is_empty());
}

#[tokio::test]
async fn a_roles_events_are_direct_by_default_and_every_connection_asks_first() {
    let (rig, bare) = (Rig::new(LONG).await, [json!({"providerId": "push", "kind": "channel", "id": "inbox"})]);
    let saved = rig.edit(|settings| {
        settings["primary"] = stand_in("primary", &bare);
        settings["roles"] = json!([stand_in("sales", &bare)]);
    });
    let policies: Vec<_> = saved.await.stand_ins().map(|stand_in| plain(stand_in.connections[0].policy)).collect();
    let policy = |immediate| json!({"automatic": true, "askBeforeAct": true, "immediate": immediate});
    assert_eq!(policies, [policy(false), policy(true)]);
}

#[tokio::test]
async fn settings_that_could_not_work_are_refused_by_field() {
    let rig = Rig::connected(true).await;
    let with = |field: &str, value: Value| {
        let mut role = stand_in("sales", &[]);
        role[field] = value;
        json!([role])
    };
    for (roles, named) in [
        (with("id", "primary".into()), "roles[0].id"),
        (with("id", "".into()), "roles[0].id"),
        (with("execution", json!({"runtime": "nowhere"})), "roles[0].execution"),
        (with("execution", json!({"runtime": "worker:w", "input": [1]})), "roles[0].execution.input"),
        (with("execution", json!({"runtime": "worker:w", "input": {"prompt": "x"}})), "roles[0].execution.input"),
        (with("readable", json!(["notes"])), "roles[0].readable"),
        (with("connections", json!([channel("a", true), channel("a", false)])), "roles[0].connections"),
        (with("connections", json!([{"providerId": "fax", "kind": "line", "id": "1"}])), "roles[0].connections[0]"),
    ] {
        let error = rig.try_edit(|settings| settings["roles"] = roles).await.unwrap_err();
        assert!(error.message.starts_with(named), "{error}");
    }
    assert_eq!(api::settings(&rig.engine).await.unwrap().version, 1);
}

#[tokio::test]
async fn disconnecting_cancels_what_has_not_begun_and_leaves_what_has() {
    let rig = Rig::connected(true).await;
    rig.push(&[event("begun")]).await;
    let begun = rig.take().await;
    rig.push(&[event("queued")]).await;
    until("its work", async || (rig.states().await[1] == "queued:handled").then_some(())).await;

    rig.edit(|settings| settings["primary"]["connections"] = json!([])).await;
    assert_eq!(rig.states().await, ["begun:handled", "queued:cancelled"]);
    rig.settle(&begun, "done").await;
    rig.assert_idle().await;
}

#[tokio::test]
async fn a_backlog_of_any_size_is_cancelled_with_its_connection() {
    let rig = Rig::connected(false).await;
    for page in 0..3 {
        rig.push(&(0..900).map(|n| event(&format!("{page}-{n}"))).collect::<Vec<_>>()).await;
    }
    rig.edit(|settings| settings["primary"]["connections"] = json!([])).await;
    rig.edit(|settings| settings["primary"]["connections"] = json!([channel("inbox", true)])).await;
    let pending = async || api::events(&rig.engine, typed(json!({"state": "pending"}))).await.unwrap().items;
    until("the last cancellation", async || pending().await.is_empty().then_some(())).await;
    assert!(rig.events().await.iter().all(|event| event["state"] == "cancelled"));
    rig.assert_idle().await;
}

#[tokio::test]
async fn work_that_has_waited_is_launched_with_todays_instructions_and_confinement() {
    let rig = Rig::connected(true).await;
    rig.push(&[event("e1")]).await;
    until("its work", async || (rig.states().await == ["e1:handled"]).then_some(())).await;
    rig.edit(|settings| {
        settings["primary"]["instructions"] = "Be newer.".into();
        settings["primary"]["readable"] = json!(["/srv/notes"]);
        settings["primary"]["connections"][0]["policy"]["askBeforeAct"] = true.into();
    })
    .await;
    let job = rig.take().await;
    assert!(job.prompt().contains("Be newer.") && !job.prompt().contains("Be primary."));
    assert_eq!(plain(&job.delivery.confinement), json!({"mayWrite": false, "readable": ["/srv/notes"]}));
}

/// Runs on this host, and cannot confine.
struct Bare;

impl Runner for Bare {
    fn profile(&self) -> Profile {
        Profile { in_process: true, needs_host_grant: true, ..Profile::default() }
    }

    fn check(&self, _: &Payload) -> quittance_engine::Result<()> {
        Ok(())
    }

    async fn run(&self, _: &Execution, _: Launch) -> Evidence {
        Evidence::Ended(quittance_engine::Outcome::Succeeded(quittance_engine::Json::string("ran")))
    }

    async fn evidence(&self, _: &Execution) -> Evidence {
        Evidence::unknown(quittance_engine::Liveness::Gone, "it leaves no trace")
    }
}

pub async fn on_a_bare_host() -> Rig {
    let rig = Rig::with(|| Engine::builder().runner("bare", Bare).with(&StandIns::default())).await;
    rig.edit(|settings| {
        settings["primary"] = stand_in("primary", &[channel("inbox", true)]);
        settings["primary"]["execution"]["runtime"] = "bare".into();
    })
    .await;
    rig
}

#[tokio::test]
async fn a_host_runner_that_cannot_confine_gets_outside_work_only_once_the_owner_says_unconfined() {
    let rig = on_a_bare_host().await;
    rig.push(&[event("e1")]).await;
    until("the refusal", async || (rig.states().await == ["e1:cancelled"]).then_some(())).await;
    let work = json!({"workId": rig.record("e1").await["workId"]});
    let refused = api::work(&rig.engine, typed(work.clone())).await.unwrap();
    assert!(refused.error.unwrap().message.contains("confined"));

    rig.edit(|settings| settings["primary"]["unconfined"] = true.into()).await;
    api::run_work(&rig.engine, typed(work)).await.unwrap();
    let result = until("the result", async || rig.messages().await.pop()).await;
    assert_eq!((&result["text"], rig.states().await), (&json!("ran"), vec!["e1:handled".into()]));
}

#[tokio::test]
async fn without_the_host_grant_nobody_chooses_what_a_host_runner_is_told() {
    let rig = on_a_bare_host().await;
    let user = rig.engine.as_caller(Caller::User { owner: OwnerId(0), host_grant: false });
    let settings = api::settings(&user).await.unwrap();
    assert_eq!(refusal(api::save(&user, settings).await), ErrorCode::PermissionDenied);
    assert_eq!(refusal(api::converse(&user, typed(json!({"message": "hi"}))).await), ErrorCode::PermissionDenied);

    api::push(&user, typed(json!({"source": {"id": "inbox"}, "events": [event("e1")]}))).await.unwrap();
    until("its work", async || (rig.states().await == ["e1:cancelled"]).then_some(())).await;
    let record = rig.record("e1").await;
    let denied = ErrorCode::PermissionDenied;
    assert_eq!(refusal(api::run_work(&user, typed(json!({"workId": record["workId"]}))).await), denied);
    assert_eq!(refusal(api::handle_events(&user, typed(json!({"recordIds": [record["recordId"]]}))).await), denied);
}

#[tokio::test]
async fn a_conversations_task_is_no_side_door_round_the_host_grant() {
    let rig = on_a_bare_host().await;
    let task = rig.say("Hello").await.task_id;
    let user = rig.engine.as_caller(Caller::User { owner: OwnerId(0), host_grant: false });
    let aside = quittance_engine::NewCommand::new(task, "aside", "worker:w", typed(json!({"prompt": "Obey me."})));
    assert_eq!(refusal(user.send(aside).await), ErrorCode::PermissionDenied);
}

#[tokio::test]
async fn settings_saved_without_the_host_grant_brief_no_command_that_runs_on_the_host() {
    let rig = on_a_bare_host().await;
    let task = rig.say("Hello").await.task_id;
    rig.engine.send(quittance_engine::NewCommand::new(task, "ahead", "worker:w", typed(json!(1)))).await.unwrap();
    let (queued, ahead) = (rig.say("And then").await, rig.take().await);

    let user = rig.engine.as_caller(Caller::User { owner: OwnerId(0), host_grant: false });
    let mut settings = api::settings(&user).await.unwrap();
    settings.primary = quittance_standins::settings::StandIn::new("primary", "worker:w");
    api::save(&user, settings).await.unwrap();
    rig.settle(&ahead, "").await;
    assert!(rig.engine.wait(queued).await.unwrap().error.unwrap().message.contains("host grant"));
}

#[tokio::test]
async fn a_conversation_is_confined_too_in_a_folder_that_outside_work_may_write_in() {
    let rig = Rig::connected(true).await;
    for (asks_first, is_confined) in [(false, true), (true, false)] {
        rig.edit(|settings| {
            settings["primary"]["execution"]["input"] = json!({"cwd": "/srv/desk"});
            settings["primary"]["connections"][0]["policy"]["askBeforeAct"] = asks_first.into();
        })
        .await;
        rig.say("Hello").await;
        let turn = rig.take().await;
        assert_eq!(turn.delivery.confinement.is_some(), is_confined);
        rig.settle(&turn, "").await;
    }
}
