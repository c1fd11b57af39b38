//! Proposals, and the continuations that follow them.

use quittance_engine::{CommandState, ErrorCode, NewCommand, Result, request::ListQuestions};
use quittance_standins::api;
use serde_json::{Value, json};

use crate::rig::*;

/// The conversation's turn, still running, and its proposal's id.
async fn proposing() -> (Rig, Job, Value) {
    let rig = Rig::connected(true).await;
    rig.say("Watch the leads for me.").await;
    let turn = rig.take().await;
    let role = json!({"roleId": "sales", "connections": [channel("leads", true)], "continueCurrentRequest": true});
    let proposed = rig.call(&turn, "propose_profile", role).await;
    assert_eq!(proposed["willContinueCurrentRequest"], true);
    (rig, turn, proposed["proposalId"].clone())
}

async fn resolve(rig: &Rig, id: &Value, accept: bool) -> Result<Value> {
    api::resolve_proposal(&rig.engine, typed(json!({"proposalId": id, "accept": accept}))).await.map(plain)
}

async fn roles(rig: &Rig) -> usize {
    api::settings(&rig.engine).await.unwrap().roles.len()
}

#[tokio::test]
async fn confirming_saves_and_wakes_the_conversation_exactly_once() {
    let (mut rig, turn, id) = proposing().await;
    rig.settle(&turn, "Please confirm.").await;
    let question = rig.engine.questions(ListQuestions::default()).await.unwrap().items.remove(0);
    assert!(plain(question).to_string().contains("it acts without asking"));
    assert_eq!(roles(&rig).await, 0);

    assert_eq!(resolve(&rig, &id, true).await.unwrap()["state"], "queued");
    rig.restart().await;
    resolve(&rig, &id, true).await.unwrap();
    assert_eq!(refusal(resolve(&rig, &id, false).await), ErrorCode::QuestionClosed);
    let woken = rig.take().await;
    assert_eq!((woken.purpose(), &woken.delivery.task_id), ("continuation", &turn.delivery.task_id));
    assert!(woken.prompt().contains("Watch the leads for me."));
    rig.settle(&woken, "Watching.").await;
    rig.assert_idle().await;
    assert_eq!((roles(&rig).await, &resolve(&rig, &id, true).await.unwrap()["state"]), (1, &json!("settled")));
}

#[tokio::test]
async fn a_declined_or_outdated_proposal_saves_nothing() {
    let (rig, turn, id) = proposing().await;
    assert_eq!(resolve(&rig, &id, false).await.unwrap()["state"], "declined");
    let second = rig.call(&turn, "propose_profile", json!({"instructions": "Be bold."})).await;
    rig.edit(|settings| settings["primary"]["name"] = "Mine".into()).await;
    assert_eq!(refusal(resolve(&rig, &second["proposalId"], true).await), ErrorCode::QuestionClosed);
    let settings = api::settings(&rig.engine).await.unwrap();
    assert_eq!((settings.roles.len(), settings.primary.instructions.as_str()), (0, "Be primary."));
    assert!(rig.engine.questions(ListQuestions::default()).await.unwrap().items.is_empty());
}

#[tokio::test]
async fn a_newer_message_or_a_cancellation_invalidates_it_before_confirmation_and_while_it_is_queued() {
    for is_confirmed_first in [false, true] {
        for way in ["message", "command", "cancel turn", "cancel conversation"] {
            let (rig, turn, id) = proposing().await;
            if is_confirmed_first {
                assert_eq!(resolve(&rig, &id, true).await.unwrap()["state"], "queued");
            }
            let own = NewCommand::new(
                turn.delivery.task_id.clone(),
                "mine",
                "worker:w",
                typed(json!({"prompt": "Never mind."})),
            );
            let conversation = api::conversation(&rig.engine, Default::default()).await.unwrap().unwrap().work_id;
            match way {
                "message" => drop(rig.say("Never mind.").await),
                "command" => drop(rig.engine.send(own).await.unwrap()),
                "cancel turn" => drop(rig.engine.cancel(turn.command()).await.unwrap()),
                _ => drop(api::cancel_work(&rig.engine, typed(json!({"workId": conversation}))).await.unwrap()),
            }
            rig.settle(&turn, "").await;
            let proposal = resolve(&rig, &id, true).await.unwrap();
            assert_eq!((&proposal["state"], &proposal["saved"]), (&json!("cancelled"), &json!(true)), "{way}");
            if !way.starts_with("cancel") {
                let newer = rig.take().await;
                assert!(newer.prompt().ends_with("Never mind."));
                rig.settle(&newer, "").await;
            }
            rig.assert_idle().await;
        }
    }
}

#[tokio::test]
async fn a_background_result_does_not_replace_the_owners_request() {
    let (rig, turn, id) = proposing().await;
    rig.call(&turn, "create_task", json!({"instructions": "Look."})).await;
    rig.settle(&turn, "").await;
    rig.settle(&rig.take().await, "found").await;
    rig.settle(&rig.take().await, "It is found.").await;
    resolve(&rig, &id, true).await.unwrap();
    assert_eq!(rig.take().await.purpose(), "continuation");
}

#[tokio::test]
async fn a_proposal_with_no_request_to_go_on_with_wakes_nobody() {
    let (rig, turn, _) = proposing().await;
    let plain_edit = rig.call(&turn, "propose_profile", json!({"name": "Aide"})).await;
    rig.settle(&turn, "").await;
    assert_eq!(resolve(&rig, &plain_edit["proposalId"], true).await.unwrap()["state"], "saved");
    rig.assert_idle().await;
    assert_eq!((rig.receipt(turn.command()).await.state, roles(&rig).await), (CommandState::Settled, 0));
}

#[tokio::test]
async fn no_proposal_reaches_the_runner_the_confinement_or_another_role() {
    let rig = Rig::connected(true).await;
    rig.edit(|settings| settings["roles"] = json!([stand_in("sales", &[])])).await;
    api::converse(&rig.engine, typed(json!({"message": "Hi", "roleId": "sales"}))).await.unwrap();
    let turn = rig.take().await;
    for (arguments, code) in [
        (json!({"unconfined": true}), ErrorCode::BadRequest),
        (json!({"execution": {"runtime": "process"}}), ErrorCode::BadRequest),
        (json!({"connections": [{"providerId": "fax", "kind": "line", "id": "1"}]}), ErrorCode::BadRequest),
        (json!({"roleId": "primary", "name": "Mine"}), ErrorCode::PermissionDenied),
    ] {
        assert_eq!(refusal(rig.try_call(&turn, "propose_profile", arguments).await), code);
    }
}
