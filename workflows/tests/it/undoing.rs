//! Compensation.

use quittance_engine::{Decision, Retry};
use quittance_workflows::protocol::{Undo, WorkflowState::*};

use crate::host::*;

#[tokio::test]
async fn a_failure_undoes_what_settled_last_first_and_one_at_a_time() {
    let host = Host::holding(&["undo c"], |flow| async move {
        flow.undoable("a").await?;
        flow.act("b").await?;
        flow.undoable("c").await?;
        Ok(flow.undoable("bad").await?)
    })
    .await;
    host.world.began("undo c").await;
    host.cancel().await;
    assert_eq!(host.until(Undoing).await.waiting_on, ["the undo of c"]);
    assert_eq!(host.world.effects().len(), 5);
    host.world.release("undo c");
    assert_eq!(host.ends(Failed).await.undo_errors, []);
    assert_eq!(host.world.effects(), ["a", "b", "c", "bad", "undo c", "undo a"]);
}

#[tokio::test]
async fn a_workflow_that_settles_undoes_nothing() {
    let host = Host::run(|flow| async move {
        flow.undoable("bad").await.unwrap_err();
        Ok(flow.undoable("a").await?)
    })
    .await;
    host.ends(Settled).await;
    assert_eq!(host.world.effects(), ["bad", "a"]);
}

#[tokio::test]
async fn an_undo_that_fails_is_retried_as_asked_then_reported_and_the_rest_still_run() {
    let host = Host::run(|flow| async move {
        flow.undoable("a").await?;
        let retry = Some(Retry { initial_delay_ms: 0, ..Retry::attempts(2) });
        flow.act("stuck").key(1).undo_with(Undo { runtime: "function:undo".into(), retry, idempotent: false }).await?;
        Err("changed its mind".into())
    })
    .await;
    host.ends(Failed).await;
    assert_eq!(
        host.handle("w").result().await.unwrap_err().to_string(),
        "workflow \"w\" is failed: changed its mind; stuck#1 was not undone: undo stuck went wrong"
    );
    assert_eq!(host.world.effects()[2..], ["undo stuck", "undo stuck", "undo a"]);
}

#[tokio::test]
async fn an_undo_with_an_unknown_outcome_holds_the_rest_until_evidence_or_the_owner() {
    for is_proven in [true, false] {
        let mut host = Host::holding(&["undo b"], |flow| async move {
            flow.undoable("a").await?;
            flow.undoable("b").await?;
            Err("no".into())
        })
        .await;
        host.world.began("undo b").await;
        host.restart().await;
        assert_eq!(
            host.until(RecoveryRequired).await.waiting_on[0],
            "the unknown outcome of command undo in task step:w/b"
        );
        assert_eq!(host.world.effects().len(), 3);
        if is_proven {
            host.world.prove("undo b");
            host.restart().await;
        } else {
            host.resolve("step:w/b", "undo", Decision::Abandon).await;
        }
        assert_eq!(host.ends(Failed).await.undo_errors.len(), usize::from(!is_proven));
        assert_eq!(host.world.effects(), ["a", "b", "undo b", "undo a"]);
    }
}

#[tokio::test]
async fn a_step_that_new_code_no_longer_has_is_still_undone() {
    let mut host = Host::run(|flow| async move {
        flow.undoable("a").await?;
        flow.signal("go").await
    })
    .await;
    host.until(Waiting).await;
    host.deploy(|_| async move { Err("retired".into()) }).await;
    host.go().await;
    host.ends(Failed).await;
    assert_eq!(host.world.effects(), ["a", "undo a"]);
}

#[tokio::test]
async fn a_result_too_large_to_be_an_undos_input_is_reported_as_not_undone() {
    let host = Host::run(|flow| async move {
        if flow.input == 1 {
            return Ok("x".repeat(2 << 20));
        }
        flow.again("large", 1).undo(&flow.undo).await?;
        Err("no".into())
    })
    .await;
    let failed = host.ends(Failed).await.undo_errors.remove(0);
    assert_eq!((failed.step.as_str(), failed.error.code.as_deref()), ("large", Some("too_large")));
}

#[tokio::test]
async fn a_cancel_lets_a_running_step_that_has_an_undo_end_and_then_undoes_it() {
    let host = Host::holding(&["charge", "look"], |flow| async move {
        let (charged, _) = tokio::join!(flow.undoable("charge").into_future(), flow.act("look").into_future());
        Ok(charged?)
    })
    .await;
    host.world.began("charge").await;
    host.world.began("look").await;
    host.cancel().await;
    let looking = quittance_engine::request::CommandRef::new("step:w/look", "step");
    assert_eq!(host.engine.wait(looking).await.unwrap().state, quittance_engine::CommandState::Cancelled);
    host.world.release("charge");
    assert_eq!(host.ends(Cancelled).await.undo_errors, []);
    assert_eq!(host.world.effects()[2..], ["undo charge"]);
}
