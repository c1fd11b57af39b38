//! Workflows of workflows.

use quittance_workflows::protocol::WorkflowState::*;

use crate::{host::*, world::World};

#[tokio::test]
async fn a_child_is_a_workflow_with_a_derived_id_and_runs_once() {
    let mut host = Host::run(|flow| async move {
        if flow.input > 0 {
            flow.act(flow.id()).await?;
            return flow.signal("word").await;
        }
        let words = tokio::try_join!(flow.again("part", 1).key("x"), flow.again("part", 2).key("y"))?;
        Ok(format!("{words:?}"))
    })
    .await;
    for id in ["w/part#y", "w/part#x"] {
        host.until_is(id, Waiting).await;
    }
    for id in ["w/part#y", "w/part#x"] {
        host.restart().await;
        host.handle(id).signal("word", "r", id).await.unwrap();
    }
    assert_eq!(host.result().await, r#"("w/part#x", "w/part#y")"#);
    assert_eq!(host.world.effects().len(), 2);
}

#[tokio::test]
async fn recursion_goes_deeper_than_an_id_is_long() {
    let host = Host::run(|flow| async move {
        Ok(if flow.input == 200 { String::new() } else { flow.again("deeper", flow.input + 1).await? + "." })
    })
    .await;
    assert_eq!(host.result().await.len(), 200);
}

#[tokio::test]
async fn a_cancel_goes_down_every_generation_and_the_deepest_undoes_first() {
    let host = Host::holding(&["leaf"], |flow| async move {
        flow.undoable(&flow.input.to_string()).await?;
        Ok(if flow.input == 49 { flow.act("leaf").await? } else { flow.again("deeper", flow.input + 1).await? })
    })
    .await;
    host.world.began("leaf").await;
    host.cancel().await;
    host.ends(Cancelled).await;
    assert_eq!(host.world.effects()[51..], (0..50).rev().map(|depth| format!("undo {depth}")).collect::<Vec<_>>());
}

#[tokio::test]
async fn a_child_that_fails_undoes_its_own_steps_and_one_that_settled_is_undone_by_its_parent() {
    let host = Host::run(|flow| async move {
        match flow.input {
            0 => {
                flow.again("good", 1).undo(&flow.undo).await?;
                Ok(flow.again("failing", 2).undo(&flow.undo).await?)
            }
            1 => Ok(flow.act("booked").await?),
            _ => Ok(flow.undoable("half").await? + &flow.act("bad").await?),
        }
    })
    .await;
    assert_eq!(host.ends(Failed).await.error.unwrap().message, "failing: bad: bad went wrong");
    assert_eq!(host.world.effects(), ["booked", "half", "bad", "undo half", "undo booked"]);
}

#[tokio::test]
async fn a_parent_names_a_stalled_child_and_hears_when_it_is_cancelled() {
    let host = Host::run(|flow| async move {
        assert_eq!(flow.input, 0);
        Ok(flow.again("child", 1).await.unwrap_err().to_string())
    })
    .await;
    host.until_is("w/child", Stalled).await;
    assert_eq!(host.until(Waiting).await.waiting_on, ["child child"]);
    host.handle("w/child").cancel().await.unwrap();
    assert_eq!(host.result().await, "child: it was cancelled");
}

#[tokio::test]
async fn a_workflow_that_someone_else_started_is_never_taken_for_a_child() {
    for input in [1, 2] {
        let host = Host::idle(
            World::default(),
            |_| {},
            |flow| async move { Ok(if flow.input == 0 { flow.again("child", 1).await? } else { String::new() }) },
        )
        .await;
        host.start("w/child", input).await;
        host.start("w", 0).await;
        host.stalls(&["\"child\""]).await;
    }
}
