//! Ids, names and keys that could be mistaken for each other.

use quittance_engine::{Caller, ErrorCode, OwnerId, limits::ID_BYTES};
use quittance_workflows::{
    Handle, api,
    protocol::{ListWorkflows, WorkflowState::*},
};

use crate::{
    host::*,
    world::{World, soon},
};

fn awkward() -> Vec<String> {
    let long = |last| "é".repeat(ID_BYTES / 2 - 1) + last;
    let short = ["a", "a/a", "a#a", "a%2Fa", "a%23a", "%", "/", "#", "\0", "a\0a"].map(String::from);
    [short.to_vec(), vec![long("1"), long("2"), "/".repeat(ID_BYTES)]].concat()
}

#[tokio::test]
async fn no_two_workflows_names_or_keys_share_a_step() {
    let host = Host::idle(
        World::default(),
        |_| {},
        |flow| async move {
            for name in awkward() {
                assert_eq!(flow.act(&name).await?, name);
                assert_eq!(flow.step("a", &flow.act, &name).key(&name).await?, name);
            }
            Ok(flow.id().into())
        },
    )
    .await;
    for id in awkward() {
        assert_eq!(soon(&id, host.main.run(&host.engine, &id, &0)).await.unwrap(), id);
    }
    assert_eq!(host.world.effects().len(), 2 * awkward().len().pow(2));
    host.engine.verify().await.unwrap();
}

#[tokio::test]
async fn children_questions_and_signals_take_any_name() {
    let host = Host::run(|flow| async move {
        if flow.input == 1 {
            return Ok(flow.id().into());
        }
        let mut ids = std::collections::BTreeSet::new();
        for name in awkward() {
            ids.insert(flow.again(&name, 1).await?);
            assert_eq!(flow.ask::<String>(&name, &name).key("question").await?, name);
            assert_eq!(flow.signal::<String>(&name).await?, name);
        }
        Ok(ids.len().to_string())
    })
    .await;
    for name in awkward() {
        host.answer(&name, &name).await.unwrap();
        host.handle("w").signal(&name, &name, &name).await.unwrap();
    }
    assert_eq!(host.result().await, awkward().len().to_string());
}

#[tokio::test]
async fn users_have_their_own_workflows_under_the_same_ids() {
    let host = Host::run(|flow| async move { Ok(flow.act("a").await? + &flow.signal::<String>("word").await?) }).await;
    let user = host.engine.as_caller(Caller::User { owner: OwnerId(7), host_grant: false });
    assert_eq!(Handle::<String>::new(&user, "w").cancel().await.unwrap_err().code, ErrorCode::NotFound);
    let theirs = host.main.start(&user, "w", &1).await.unwrap();
    theirs.signal("word", "r", "!").await.unwrap();
    assert_eq!(soon("their result", theirs.result()).await.unwrap(), "a!");
    assert_eq!(api::list(&user, ListWorkflows::default()).await.unwrap().items.len(), 1);
    assert_eq!(host.until(Waiting).await.waiting_on, ["signal word"]);
    assert_eq!(host.world.effects(), ["a", "a"]);
}
