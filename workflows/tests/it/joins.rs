//! Fan-out, joins and races.

use futures_util::{StreamExt, future::try_join_all, stream::FuturesUnordered};
use quittance_workflows::{
    api,
    protocol::{ListSteps, StepState, WorkflowState::*},
};

use crate::{host::*, world::until};

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn thousands_of_steps_fan_out_join_and_replay() {
    let mut host = Host::run(|flow| async move {
        let steps = (0..2000).map(|number| flow.step("part", &flow.act, &number.to_string()).key(number));
        let parts = try_join_all(steps).await?;
        flow.ask::<()>("joined", "Go on?").await?;
        Ok(parts.join(" "))
    })
    .await;
    until("the join", async || host.prompts().await.pop()).await;
    host.restart().await;
    host.answer("Go on?", ()).await.unwrap();
    assert_eq!(host.result().await, (0..2000).map(|number| number.to_string()).collect::<Vec<_>>().join(" "));
    assert_eq!(host.world.effects().len(), 2000);
}

#[tokio::test]
async fn a_failed_join_lets_its_sibling_finish_and_then_undoes_it() {
    let host =
        Host::holding(
            &["slow"],
            |flow| async move { Ok(tokio::try_join!(flow.undoable("slow"), flow.undoable("bad"))?.0) },
        )
        .await;
    assert_eq!(host.until(Ending).await.waiting_on, ["1 of its steps to end"]);
    host.world.release("slow");
    assert_eq!(host.ends(Failed).await.error.unwrap().message, "bad: bad went wrong");
    assert_eq!(host.world.effects()[2..], ["undo slow"]);
}

#[tokio::test]
async fn a_cancel_stops_the_sibling_of_a_failed_join_and_keeps_the_failure() {
    let host =
        Host::holding(&["slow"], |flow| async move { Ok(tokio::try_join!(flow.act("slow"), flow.undoable("bad"))?.0) })
            .await;
    host.until(Ending).await;
    host.cancel().await;
    assert_eq!(host.ends(Failed).await.error.unwrap().message, "bad: bad went wrong");
}

#[tokio::test]
async fn a_race_has_the_same_winner_in_every_pass() {
    for (winner, loser) in [("a", "b"), ("b", "a")] {
        let mut host = Host::holding(&[loser], |flow| async move {
            let won = tokio::select! {
                a = flow.act("a") => a?,
                b = flow.act("b") => b?,
                word = flow.signal("word") => word?,
            };
            flow.step("announce", &flow.act, &format!("{won} won")).await?;
            for _ in 0..8 {
                flow.signal::<u32>("again").await?;
            }
            Ok(won)
        })
        .await;
        host.world.began(&format!("{winner} won")).await;
        host.world.release(loser);
        host.signal("word", "late").await;
        for round in 0..8 {
            until("the steps to end", async || (host.engine.verify().await.unwrap().unfinished == 0).then_some(()))
                .await;
            host.restart().await;
            host.signal("again", round).await;
        }
        assert_eq!(host.result().await, winner);
    }
}

#[tokio::test]
async fn a_signal_that_overtakes_a_lone_step_is_not_taken_for_its_end() {
    let mut host = Host::holding(&["slow"], |flow| async move {
        flow.act("quick").await?;
        let won = tokio::select! {
            biased;
            slow = flow.act("slow") => slow?,
            word = flow.signal("word") => word?,
        };
        flow.pause().await;
        Ok(won)
    })
    .await;
    let states = async |host: &Host| {
        let steps = api::steps(&host.engine, ListSteps { workflow_id: "w".into(), cursor: None, limit: None });
        steps.await.unwrap().items.into_iter().map(|step| step.state).collect::<Vec<_>>()
    };
    host.world.began("slow").await;
    assert_eq!(states(&host).await, [StepState::Ended, StepState::Open]);
    host.signal("word", "first").await;
    assert_eq!(states(&host).await, [StepState::Ended, StepState::Open]);
    host.world.release("slow");
    until("its end", async || (states(&host).await == [StepState::Ended; 2]).then_some(())).await;
    host.restart().await;
    host.go().await;
    assert_eq!(host.result().await, "first");
}

#[tokio::test]
async fn outcomes_replay_in_the_order_that_they_came() {
    let mut host = Host::holding(&["a", "b", "c"], |flow| async move {
        let mut steps: FuturesUnordered<_> = ["a", "b", "c"].into_iter().map(|name| flow.act(name)).collect();
        let mut order = String::new();
        while let Some(result) = steps.next().await {
            order += &result?;
            flow.act(&format!("after {order}")).await?;
        }
        flow.pause().await;
        Ok(order)
    })
    .await;
    for (next, order) in [("c", "c"), ("a", "ca"), ("b", "cab")] {
        host.world.release(next);
        host.world.began(&format!("after {order}")).await;
    }
    until("the pause", async || (host.until(Waiting).await.waiting_on == ["signal go"]).then_some(())).await;
    host.restart().await;
    host.go().await;
    assert_eq!(host.result().await, "cab");
    assert_eq!(host.world.effects().len(), 6);
}

#[tokio::test]
async fn a_body_that_returns_withdraws_the_waits_that_lost() {
    let host = Host::run(|flow| async move {
        tokio::select! {
            name = flow.ask("name", "Who?") => Ok(name?),
            () = flow.sleep("patience", HOUR) => Ok("nobody".into()),
            word = flow.signal("word") => word,
        }
    })
    .await;
    host.until(Waiting).await;
    host.signal("word", "hello").await;
    assert_eq!(host.result().await, "hello");
    assert_eq!(host.prompts().await, NONE);
}

#[tokio::test]
async fn a_cancel_reaches_every_one_of_a_thousand_waits() {
    let host = Host::run(|flow| async move {
        flow.undoable("first").await?;
        futures_util::future::join_all((0..1000).map(|number| flow.sleep("nap", HOUR).key(number))).await;
        Ok(String::new())
    })
    .await;
    until("the naps", async || host.until(Waiting).await.waiting_on.first()?.starts_with("sleep").then_some(())).await;
    host.cancel().await;
    host.ends(Cancelled).await;
    assert_eq!(host.world.effects(), ["first", "undo first"]);
}
