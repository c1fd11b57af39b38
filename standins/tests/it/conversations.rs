//! A stand-in's conversation, and the results that return to it.

use quittance_engine::{ErrorCode, NewCommand};
use quittance_standins::api;
use serde_json::json;

use crate::rig::*;

#[tokio::test]
async fn a_conversation_persists_and_each_turn_sees_only_those_before_it() {
    let mut rig = Rig::connected(true).await;
    for message in ["first words", "second words", "third words"] {
        rig.say(message).await;
    }
    let first = rig.take().await;
    assert!(first.purpose() == "conversation" && !first.prompt().contains("second words"));
    rig.settle(&first, "first answer").await;
    rig.restart().await;
    let second = rig.take().await;
    let places = ["first words", "first answer", "second words", "third words"].map(|text| second.prompt().find(text));
    assert!(places[0].is_some() && places[..3].is_sorted() && places[3].is_none(), "{}", second.prompt());
    assert_eq!(second.delivery.task_id.as_str(), "stand-in-chat-0-primary");
}

#[tokio::test]
async fn a_repeated_message_is_said_once() {
    let rig = Rig::connected(true).await;
    let say = async |text| api::converse(&rig.engine, typed(json!({"message": text, "requestId": "r"}))).await;
    assert_eq!(say("Hello").await.unwrap(), say("Hello").await.unwrap());
    assert_eq!(refusal(say("Goodbye").await), ErrorCode::Conflict);
    assert_eq!(rig.messages().await.len(), 1);
}

#[tokio::test]
async fn outside_results_are_shown_and_wake_nobody_and_no_number_of_them_crowds_out_the_owner() {
    let rig = Rig::connected(true).await;
    rig.say("Remember the word quince.").await;
    rig.settle(&rig.take().await, "I will.").await;
    rig.push(&(0..50).map(|n| event(&format!("e{n}"))).collect::<Vec<_>>()).await;
    for n in 0..50 {
        rig.settle(&rig.take().await, &format!("result {n}")).await;
    }
    rig.assert_idle().await;
    let last = rig.messages().await.pop().unwrap();
    assert_eq!([&last["kind"], &last["state"], &last["text"]], ["result", "settled", "result 49"]);
    rig.say("And?").await;
    let job = rig.take().await;
    assert!(job.prompt().contains("quince") && job.prompt().contains("result 49"));
}

#[tokio::test]
async fn a_delegates_result_wakes_the_conversation_but_not_for_ever() {
    let rig = Rig::connected(true).await;
    rig.say("Keep at it.").await;
    for round in 0..33 {
        let turn = rig.take().await;
        assert_eq!(turn.purpose(), "conversation");
        assert_eq!(turn.prompt().contains(&format!("found {}", round - 1)), round > 0);
        rig.call(&turn, "create_task", json!({"instructions": "Look again."})).await;
        rig.settle(&turn, "").await;
        rig.settle(&rig.take().await, &format!("found {round}")).await;
    }
    rig.assert_idle().await;
    assert_eq!(rig.messages().await.pop().unwrap()["text"], "found 32");
}

#[tokio::test]
async fn a_command_sent_straight_to_outside_works_task_is_confined_and_followed_too() {
    let rig = Rig::connected(true).await;
    rig.push(&[event("e1")]).await;
    let first = rig.take().await;
    rig.settle(&first, "done").await;
    let follow_up =
        NewCommand::new(first.delivery.task_id, "mine", "worker:w", typed(json!({"prompt": "And the rest?"})));
    rig.engine.send(follow_up).await.unwrap();
    let second = rig.take().await;
    assert!(second.delivery.confinement.is_some() && second.prompt().contains("text of e1"));
    rig.call(&second, "read_work", json!({"messageId": "e1"})).await;
    rig.settle(&second, "the rest").await;
    assert_eq!(rig.messages().await.pop().unwrap()["text"], "the rest");
}

#[tokio::test]
async fn a_conversation_outlives_its_task_and_never_joins_someone_elses() {
    let rig = Rig::connected(true).await;
    rig.engine.create(NewCommand::new("stand-in-chat-0-primary", "c", "worker:other", typed(json!(1)))).await.unwrap();
    let first = rig.say("first words").await;
    rig.settle(&rig.take().await, "").await;
    rig.engine.delete_task(first.task_id.clone()).await.unwrap();
    let second = rig.say("second words").await;
    assert!(first.task_id.as_str() != "stand-in-chat-0-primary" && first.task_id != second.task_id);
    let job = rig.take().await;
    assert!(job.prompt().contains("second words") && !job.prompt().contains("first words"), "deleting forgets");
}

#[tokio::test]
async fn a_plain_schedule_cannot_run_in_confined_works_task() {
    use quittance_workflows::arrangement::api as schedules;

    let rig = Rig::with(|| {
        let builder = quittance_engine::Engine::builder().with(&quittance_workflows::arrangement::Arrangements);
        builder.with(&quittance_standins::StandIns::default())
    })
    .await;
    rig.edit(|settings| settings["primary"] = stand_in("primary", &[channel("inbox", true)])).await;
    rig.push(&[event("e1")]).await;
    let work = rig.take().await;
    rig.settle(&work, "").await;
    let command = json!({"taskId": work.delivery.task_id, "runtime": "worker:w", "input": 1});
    let schedule = json!({"type": "one_time", "executeAt": "2999-01-01T00:00:00Z"});
    schedules::create(&rig.engine, typed(json!({"id": "a", "schedule": schedule, "command": command}))).await.unwrap();
    let run = schedules::run_now(&rig.engine, typed(json!({"automationId": "a", "requestId": "r"}))).await.unwrap();
    assert!(run.reason.unwrap().message.contains("kept by a work"));
}

#[tokio::test]
async fn cancelling_work_cancels_what_the_owner_had_queued_in_its_task_and_nothing_later() {
    let rig = Rig::connected(true).await;
    rig.push(&[event("e1")]).await;
    let job = rig.take().await;
    let send = async |id: &str| {
        let command = json!({"taskId": job.delivery.task_id, "commandId": id, "input": {"prompt": id}});
        rig.engine.send(typed(command)).await.unwrap().command()
    };
    let queued = [send("first").await, send("second").await];
    api::cancel_work(&rig.engine, typed(json!({"workId": rig.record("e1").await["workId"]}))).await.unwrap();
    send("later").await;
    rig.report(&job, json!({"state": "cancelled"})).await;

    assert_eq!(rig.take().await.delivery.command_id.as_str(), "later");
    for command in queued {
        assert_eq!(plain(rig.receipt(command).await)["state"], "cancelled");
    }
}
