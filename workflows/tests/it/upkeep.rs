//! Workflows through backups, pruning and the deletion of tasks.

use std::time::Duration;

use quittance_engine::{
    Decision, ErrorCode, Failure,
    request::{ListCommands, Prune},
};
use quittance_workflows::{WorkflowError, protocol::WorkflowState::*};

use crate::{
    host::*,
    world::{Body, until},
};

async fn two_steps(flow: Body) -> Result<String, Failure> {
    flow.undoable("a").await?;
    flow.pause().await;
    Ok(flow.act("b").await?)
}

/// A workflow that was backed up between its steps, went on to its end, and was restored and signalled again.
async fn restored() -> (Host, String) {
    let mut host = Host::run(two_steps).await;
    until("a pause", async || (host.until(Waiting).await.waiting_on == ["signal go"]).then_some(())).await;
    until("the pass to end", async || (host.engine.verify().await.unwrap().unfinished == 0).then_some(())).await;
    let backup = host.back_up().await;
    host.go().await;
    host.ends(Settled).await;
    host.restore(&backup).await;
    host.go().await;
    assert_eq!(
        host.until(RecoveryRequired).await.waiting_on,
        ["the unknown outcome of command pass-2 in task workflow:w"]
    );
    let pass = host.engine.commands(ListCommands::default()).await.unwrap().items.remove(0).command_id;
    (host, pass.to_string())
}

#[tokio::test]
async fn a_restored_workflow_goes_on_only_once_its_owner_releases_it() {
    let (mut host, pass) = restored().await;
    host.restart().await;
    assert_eq!(host.world.effects(), ["a", "b"]);
    host.resolve("workflow:w", &pass, Decision::Release).await;
    host.ends(Settled).await;
    assert_eq!(host.world.effects(), ["a", "b", "b"]);
}

#[tokio::test]
async fn a_restored_workflow_that_is_abandoned_repeats_and_undoes_nothing() {
    let (host, pass) = restored().await;
    host.resolve("workflow:w", &pass, Decision::Abandon).await;
    host.ends(Abandoned).await;
    assert_eq!(host.world.effects(), ["a", "b"]);
}

#[tokio::test]
async fn the_undos_of_a_restored_workflow_are_held_too() {
    let (host, _) = restored().await;
    host.cancel().await;
    host.resolve("step:w/a", "undo", Decision::Abandon).await;
    assert_eq!(host.until(Cancelled).await.undo_errors.len(), 1);
    assert_eq!(host.world.effects(), ["a", "b"]);
}

#[tokio::test]
async fn a_step_that_was_running_in_the_backup_is_not_repeated_even_if_idempotent() {
    let mut host = Host::holding(&["a"], |flow| async move { Ok(flow.act("a").idempotent().await?) }).await;
    host.world.began("a").await;
    host.until(Waiting).await;
    let backup = host.back_up().await;
    host.restore(&backup).await;
    assert_eq!(
        host.until(RecoveryRequired).await.waiting_on[0],
        "the unknown outcome of command step in task step:w/a"
    );
    assert_eq!(host.world.effects(), ["a"]);
}

#[tokio::test]
async fn pruning_and_deleting_leave_an_unfinished_workflow_all_that_it_replays() {
    let mut host = Host::run(|flow| async move {
        if flow.input == 1 {
            return Ok(flow.act("inner").await?);
        }
        flow.sleep("nap", Duration::ZERO).await;
        let results = [
            flow.act("a").await?,
            flow.again("child", 1).await?,
            flow.signal("word").await?,
            flow.ask("name", "Who?").await?,
        ];
        flow.pause().await;
        Ok(results.join(" "))
    })
    .await;
    host.signal("word", "hello").await;
    host.answer("Who?", "me").await.unwrap();
    until("a pause", async || (host.until(Waiting).await.waiting_on == ["signal go"]).then_some(())).await;
    let all = Prune { older_than_ms: 0, all_users: true };
    assert!(host.engine.prune(all.clone()).await.unwrap().pruned > 0);
    for task in ["workflow:w", "step:w/a", "step:w/name"] {
        assert_eq!(host.engine.delete_task(task).await.unwrap_err().code, ErrorCode::Conflict);
    }
    host.restart().await;
    host.go().await;
    assert_eq!(host.result().await, "a inner hello me");

    host.ends(Settled).await;
    host.engine.prune(all).await.unwrap();
    assert!(host.ends(Settled).await.erased);
    let again = host.main.run(&host.engine, "w", &0).await;
    assert!(matches!(again, Err(WorkflowError::Engine(error)) if error.code == ErrorCode::NotFound));
    assert_eq!(host.world.effects(), ["a", "inner"]);
}

#[tokio::test]
async fn a_question_that_was_open_in_the_backup_is_withdrawn_since_it_may_have_been_answered() {
    let mut host = Host::run(|flow| async move { Ok(flow.ask("name", "Who?").await?) }).await;
    host.until(Waiting).await;
    until("the pass to end", async || {
        let newest = host.engine.commands(ListCommands { task_id: Some("workflow:w".into()), ..Default::default() });
        (!newest.await.unwrap().items[0].state.is_pending()).then_some(())
    })
    .await;
    let backup = host.back_up().await;
    host.restore(&backup).await;
    assert_eq!(host.prompts().await, NONE);
    host.resolve("workflow:w", "pass-2", Decision::Release).await;
    assert_eq!(host.ends(Failed).await.error.unwrap().message, "name: it was cancelled");
}
