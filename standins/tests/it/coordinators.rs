//! Private conversations with groups' leaders, and publishing.

use quittance_engine::{
    CommandState,
    ErrorCode::{BadRequest, CommandConflict, NotFound, PermissionDenied, SetupRequired},
    OwnerId, Result,
};
use quittance_standins::api;
use serde_json::{Value, json};

use crate::{memory::person, projects::*, rig::*};

#[tokio::test]
async fn each_user_project_and_group_has_a_conversation_and_memories_of_its_own() {
    let mut rig = Rig::connected(true).await;
    rig.remember(person(), "my medicine").await;
    rig.settle(&rig.turn_of("primary").await, "a private answer").await;
    rig.save_project(led("p")).await;
    rig.save_project(led("q")).await;
    rig.tell_leader("p", "about quinces").await.unwrap();
    let first = rig.take().await;
    assert!(first.prompt().contains("Lead well."));
    for private in ["my medicine", "a private answer", "Be primary."] {
        assert!(!first.prompt().contains(private), "{}", first.prompt());
    }
    rig.call(&first, "remember", json!({"text": "ship on Friday"})).await;
    rig.settle(&first, "Noted.").await;
    rig.restart().await;

    rig.tell_leader("p", "And?").await.unwrap();
    let again = rig.take().await;
    assert!(again.task() == first.task() && again.prompt().contains("quinces") && again.prompt().contains("Friday"));
    rig.tell_leader("q", "And?").await.unwrap();
    let other_project = rig.take().await;
    let colleague = rig.engine.for_owner(OwnerId(7));
    let tell = || typed(json!({"projectId": "p", "groupId": "g", "message": "And?"}));
    assert_eq!(refusal(api::tell_leader(&colleague, tell()).await), NotFound);
    api::save_project(&colleague, typed(json!({"project": led("p")}))).await.unwrap();
    api::tell_leader(&colleague, tell()).await.unwrap();
    for job in [other_project, rig.take().await, rig.turn_of("primary").await] {
        assert!(!job.prompt().contains("quinces") && !job.prompt().contains("Friday"), "{}", job.prompt());
    }
}

#[tokio::test]
async fn access_and_the_leaders_configuration_are_checked_again_at_launch() {
    let rig = Rig::new(LONG).await;
    let mut changed = led("p");
    changed["groups"][0]["leader"]["instructions"] = json!("Lead otherwise.");
    rig.save_project(led("p")).await;
    rig.tell_leader("p", "Hello").await.unwrap();
    rig.save_project(with(led("p"), json!({"name": "Renamed"}))).await;
    rig.settle(&rig.take().await, "Hello").await;

    let mut moved = led("p");
    moved["groups"][0]["leader"]["execution"]["runtime"] = json!("worker:other");
    for lost in
        [with(led("p"), json!({"permissions": {}})), with(led("p"), json!({"groups": [{"id": "g"}]})), moved, changed]
    {
        rig.save_project(led("p")).await;
        let told = rig.tell_leader("p", "Still there?").await.unwrap();
        rig.save_project(lost).await;
        rig.assert_idle().await;
        let command = typed(json!({"taskId": told["taskId"], "commandId": told["commandId"]}));
        assert_eq!(rig.receipt(command).await.state, CommandState::Cancelled);
    }
    rig.tell_leader("p", "And now?").await.unwrap();
    assert!(rig.take().await.prompt().contains("Lead otherwise."));
    let to_people = typed(json!({"projectId": "p", "groupId": "people", "message": "Hello"}));
    assert_eq!(refusal(api::tell_leader(&rig.engine, to_people).await), BadRequest);
}

#[tokio::test]
async fn a_leader_reads_the_issues_of_its_own_project_while_the_user_may() {
    let rig = Rig::new(LONG).await;
    for id in ["p", "q"] {
        rig.save_project(led(id)).await;
        rig.push_issues(id, &[json!({"id": id, "title": "", "text": "x".repeat(1000)})]).await;
    }
    rig.push_issues("p", &[json!({"id": "gone", "title": "", "deleted": true})]).await;
    rig.tell_leader("p", "What is open?").await.unwrap();
    let job = rig.take().await;
    assert_eq!(each(&rig.call(&job, "read_project", json!({})).await["untrusted"], "id"), ["p"]);
    assert_eq!(rig.call(&job, "read_project", json!({"issueId": "p"})).await["untrusted"][0]["text"], "x".repeat(1000));
    assert_eq!(refusal(rig.try_call(&job, "read_project", json!({"issueId": "q"})).await), NotFound);
    rig.save_project(with(led("p"), json!({"permissions": {}}))).await;
    assert_eq!(refusal(rig.try_call(&job, "read_project", json!({})).await), PermissionDenied);
}

#[tokio::test]
async fn publishing_writes_only_the_users_text_once_and_only_while_they_may_comment() {
    let rig = Rig::new(LONG).await;
    let publish = async |text: &str, id: &str| -> Result<_> {
        api::publish(&rig.engine, typed(json!({"projectId": "p", "issueId": "1", "text": text, "requestId": id}))).await
    };
    rig.save_project(led("p")).await;
    rig.push_issues("p", &[assigned("1", "a")]).await;
    assert_eq!(refusal(publish("Agreed.", "r").await), SetupRequired);
    let published: Value = with(led("p"), json!({"publisher": {"runtime": "worker:w"}}));
    rig.save_project(published.clone()).await;
    rig.tell_leader("p", "In confidence.").await.unwrap();
    rig.settle(&rig.take().await, "Between us.").await;

    publish("Agreed.", "r").await.unwrap();
    let job = rig.take().await;
    assert_eq!(job.input, json!({"prompt": "Agreed.", "context": {"projectId": "p", "issueId": "1"}}));
    rig.settle(&job, "").await;
    assert_eq!(publish("Agreed.", "r").await.unwrap().state, CommandState::Settled);
    assert_eq!(refusal(publish("Not agreed.", "r").await), CommandConflict);

    let waiting = publish("One more thing.", "s").await.unwrap();
    rig.save_project(with(published, json!({"permissions": {"read": true}}))).await;
    rig.assert_idle().await;
    assert_eq!(rig.receipt(waiting.command()).await.state, CommandState::Cancelled);
    assert_eq!(refusal(publish("Again.", "t").await), PermissionDenied);
}
