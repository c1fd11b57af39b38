//! Steps: once each, across passes, crashes and new code.

use std::time::Duration;

use quittance_engine::{Decision, ErrorCode, Retry, request::CommandRef};
use quittance_workflows::{
    StepErrorKind, WorkflowError, api,
    protocol::{ListSteps, Sort, StepState, WorkflowState::*},
};

use crate::{
    host::*,
    world::{World, soon},
};

fn at_once(attempts: u32) -> Retry {
    Retry { initial_delay_ms: 0, ..Retry::attempts(attempts) }
}

#[tokio::test]
async fn finished_steps_return_their_receipts_after_an_eviction_and_a_restart() {
    let mut host = Host::run(|flow| async move {
        let first = flow.act("a").await?;
        let error = flow.act("bad").await.unwrap_err();
        flow.signal::<()>("evicted").await?;
        let second = flow.act("b").await?;
        flow.pause().await;
        Ok(format!("{first}, {error}, {second}"))
    })
    .await;
    assert_eq!(host.until(Waiting).await.waiting_on, ["signal evicted"]);
    host.signal("evicted", ()).await;
    host.world.began("b").await;
    host.until(Waiting).await;
    host.restart().await;
    host.go().await;
    assert_eq!(host.result().await, "a, bad: bad went wrong, b");
    assert_eq!(host.world.effects(), ["a", "bad", "b"]);
    assert!(host.world.passes() >= 3);
}

#[tokio::test]
async fn an_id_runs_once_and_other_input_under_it_is_a_conflict() {
    let mut host = Host::run(|flow| async move { Ok(flow.act("a").await?) }).await;
    host.ends(Settled).await;
    host.restart().await;
    assert_eq!(host.main.run(&host.engine, "w", &0).await.unwrap(), "a");
    let conflict = host.main.run(&host.engine, "w", &1).await;
    assert!(matches!(conflict, Err(WorkflowError::Engine(error)) if error.code == ErrorCode::Conflict));
    host.cancel().await;
    host.resume().await;
    assert_eq!(host.result().await, "a");
    assert_eq!(host.world.effects(), ["a"]);
}

#[tokio::test]
async fn new_code_may_add_drop_and_reorder_steps() {
    let mut host = Host::run(|flow| async move {
        for name in ["a", "dropped", "b"] {
            flow.act(name).await?;
        }
        flow.pause().await;
        Ok("old".into())
    })
    .await;
    host.until(Waiting).await;
    host.deploy(|flow| async move {
        let results = [flow.act("added").await?, flow.act("b").await?, flow.act("a").await?];
        flow.pause().await;
        Ok(results.join(" "))
    })
    .await;
    host.go().await;
    assert_eq!(host.result().await, "added b a");
    assert_eq!(host.world.effects(), ["a", "dropped", "b", "added"]);
}

#[tokio::test]
async fn after_a_crash_an_idempotent_step_runs_again() {
    let mut host =
        Host::holding(&["a"], |flow| async move { Ok(flow.act("a").idempotent().retry(at_once(2)).await?) }).await;
    host.world.began("a").await;
    host.restart().await;
    host.world.release("a");
    host.ends(Settled).await;
    assert_eq!(host.world.effects(), ["a", "a"]);
}

/// A workflow whose step `a` was cut off.
async fn cut_off() -> Host {
    let mut host = Host::holding(&["a"], |flow| async move {
        let outcome = flow.undoable("a").retry(at_once(3)).await;
        flow.act("next").await?;
        Ok(outcome?)
    })
    .await;
    host.world.began("a").await;
    host.restart().await;
    assert_eq!(
        host.until(RecoveryRequired).await.waiting_on[0],
        "the unknown outcome of command step in task step:w/a"
    );
    host
}

#[tokio::test]
async fn an_unknown_step_holds_its_workflow_until_evidence_arrives() {
    let mut host = cut_off().await;
    host.resume().await;
    let held = host.handle("w").result().await.unwrap_err();
    assert!(matches!(held, WorkflowError::Held(_)) && held.to_string().contains("step:w/a"), "{held}");
    host.world.prove("a");
    host.restart().await;
    host.ends(Settled).await;
    assert_eq!(host.world.effects(), ["a", "next"]);
}

#[tokio::test]
async fn an_abandoned_step_is_an_error_to_the_body_and_is_not_undone() {
    let host = cut_off().await;
    host.resolve("step:w/a", "step", Decision::Abandon).await;
    assert!(host.ends(Failed).await.error.unwrap().message.contains("abandoned"));
    assert_eq!(host.world.effects(), ["a", "next"]);
}

#[tokio::test]
async fn a_cancel_waits_for_an_unknown_step_and_undoes_it_if_it_happened() {
    let mut host = cut_off().await;
    assert_eq!(host.handle("w").cancel().await.unwrap().state, RecoveryRequired);
    host.world.prove("a");
    host.restart().await;
    host.ends(Cancelled).await;
    assert_eq!(host.world.effects(), ["a", "undo a"]);
}

#[tokio::test]
async fn a_body_can_tell_a_failure_from_a_timeout_and_a_cancel() {
    let host = Host::holding(&["slow", "unwanted"], |flow| async move {
        let failed = flow.act("bad").retry(at_once(2)).await.unwrap_err().kind;
        assert!(matches!(&failed, StepErrorKind::Failed(error) if error == "bad went wrong"), "{failed:?}");
        let late = flow.act("slow").timeout(Duration::from_millis(5)).await.unwrap_err().kind;
        let StepErrorKind::Interrupted(failure) = late else { panic!("{late:?}") };
        assert!(matches!(flow.act("unwanted").await.unwrap_err().kind, StepErrorKind::Cancelled));
        Ok(failure.code.unwrap().into())
    })
    .await;
    host.world.began("unwanted").await;
    host.engine.cancel(CommandRef::new("step:w/unwanted", "step")).await.unwrap();
    assert_eq!(host.result().await, "timed_out");
    assert_eq!(host.world.effects()[..2], ["bad", "bad"]);
}

#[tokio::test]
async fn what_a_workflow_has_begun_is_listed_in_pages_with_the_way_to_each() {
    let host = Host::run(|flow| async move {
        if flow.input == 0 {
            flow.act("a").key(7).await?;
            flow.again("child", 1).await?;
            flow.sleep("nap", Duration::ZERO).await;
            flow.ask::<bool>("sure", "Sure?").await?;
        }
        Ok(String::new())
    })
    .await;
    crate::world::until("the question", async || host.prompts().await.pop()).await;
    let page = async |cursor| {
        api::steps(&host.engine, ListSteps { workflow_id: "w".into(), cursor, limit: Some(2) }).await.unwrap()
    };
    let first = page(None).await;
    let second = page(first.next_cursor).await;
    assert_eq!(second.next_cursor, None);
    let steps = [first.items, second.items].concat();
    let (ended, open) = (StepState::Ended, StepState::Open);
    let expected = [(Sort::Step, ended), (Sort::Child, ended), (Sort::Sleep, ended), (Sort::Ask, open)];
    assert_eq!(steps.iter().map(|step| (step.sort, step.state)).collect::<Vec<_>>(), expected);
    assert_eq!(steps[0].task_id, Some("step:w/a#7".into()));
    assert_eq!(steps[1].workflow_id.as_deref(), Some("w/child"));
}

#[tokio::test]
async fn closing_does_not_wait_for_a_blocked_body() {
    let world = World::default();
    let mut host = Host::idle(
        world,
        |settings| settings.close_grace = HOUR,
        |flow| async move { Ok(flow.command::<String>("far", "worker:absent", &1).await?) },
    )
    .await;
    host.start("w", 0).await;
    crate::world::until("the step", async || host.engine.task("step:w/far").await.ok()).await;
    soon("a restart", host.restart()).await;
    assert_eq!(host.handle("w").receipt().await.unwrap().waiting_on, ["step far"]);
}
