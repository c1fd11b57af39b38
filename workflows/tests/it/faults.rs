//! Faults in a body's code stall its workflow, with the reason and a way out.

use std::time::Duration;

use quittance_engine::{Json, NewCommand};
use quittance_workflows::protocol::{Undo, WorkflowState::*};

use crate::{host::*, world::Body};

async fn sound(flow: Body) -> Result<String, quittance_engine::Failure> {
    let result = flow.undoable("a").await?;
    flow.pause().await;
    Ok(result)
}

/// Deploys `faulty` under a workflow that has done the step `a`. Sound code and a resume get it out, and so does a cancel.
async fn stalls_with<F: Run>(parts: &[&str], faulty: impl Code<F>) {
    for is_cancelled in [false, true] {
        let mut host = Host::run(sound).await;
        host.until(Waiting).await;
        host.deploy(faulty.clone()).await;
        host.go().await;
        host.stalls(parts).await;
        host.resume().await;
        host.stalls(parts).await;
        if is_cancelled {
            host.cancel().await;
            host.ends(Cancelled).await;
            assert_eq!(host.world.effects(), ["a", "undo a"]);
        } else {
            host.deploy(sound).await;
            host.resume().await;
            assert_eq!(host.result().await, "a");
            assert_eq!(host.world.effects(), ["a"]);
        }
    }
}

#[tokio::test]
async fn a_step_with_changed_input_runtime_or_sort_is_a_conflict() {
    let why = ["\"a\" was begun with another runtime or input"];
    stalls_with(&why, |flow| async move { Ok(flow.step("a", &flow.act, &"other".into()).await?) }).await;
    stalls_with(&why, |flow| async move { Ok(flow.step("a", &flow.undo, &"a".into()).await?) }).await;
    stalls_with(&why, |flow| async move { Ok(flow.ask("a", "Well?").await?) }).await;
}

#[tokio::test]
async fn the_same_name_twice_in_one_pass_is_an_error() {
    stalls_with(&["\"a\" is used twice"], |flow| async move { Ok(flow.act("a").await? + &flow.act("a").await?) }).await;
    stalls_with(&["\"b#1\" is used twice"], |flow| async move {
        Ok(tokio::try_join!(flow.act("b").key(1), flow.act("b").key(1))?.0)
    })
    .await;
}

#[tokio::test]
async fn an_unknown_runtime_is_named_before_anything_runs() {
    let why = ["\"b\"", "nowhere"];
    stalls_with(&why, |flow| async move { Ok(flow.command("b", "nowhere", &1).await?) }).await;
    stalls_with(&why, |flow| async move { Ok(flow.child_at("b", "workflow:nowhere", &1).await?) }).await;
    stalls_with(&why, |flow| async move {
        Ok(flow.act("b").undo_with(Undo { runtime: "nowhere".into(), retry: None, idempotent: false }).await?)
    })
    .await;
}

#[tokio::test]
async fn a_panic_undoes_nothing() {
    stalls_with(&["panicked", "out of cheese"], |flow| async move {
        flow.undoable("a").await?;
        panic!("out of cheese")
    })
    .await;
}

#[tokio::test]
async fn a_result_that_no_longer_fits_the_bodys_type_is_named() {
    stalls_with(&["\"a\"", "does not fit"], |flow| async move {
        Ok(flow.command::<u32>("a", "function:act", &"a").await?.to_string())
    })
    .await;
}

#[tokio::test]
async fn awaiting_a_foreign_future_is_an_error() {
    stalls_with(&["do such work in a step"], |flow| async move {
        flow.act("a").await?;
        tokio::time::sleep(Duration::from_millis(1)).await;
        Ok(String::new())
    })
    .await;
}

#[tokio::test]
async fn a_sleep_that_lost_a_race_does_not_hide_a_foreign_future() {
    stalls_with(&["do such work in a step"], |flow| async move {
        flow.signal::<()>("go").unless(flow.sleep("patience", HOUR)).await?;
        std::future::pending().await
    })
    .await;
}

#[tokio::test]
async fn sizes_past_the_limits_are_named() {
    stalls_with(
        &["\"b\"", "1048576"],
        |flow| async move { Ok(flow.step("b", &flow.act, &"x".repeat(1 << 20)).await?) },
    )
    .await;
    stalls_with(&["result", "8388608"], |_| async move { Ok("x".repeat(8 << 20)) }).await;
    stalls_with(&["name", "256"], |flow| async move { Ok(flow.act(&"x".repeat(257)).await?) }).await;
    stalls_with(&["key is empty"], |flow| async move { Ok(flow.act("b").key("").await?) }).await;
    stalls_with(&["signal's name is empty"], |flow| async move { flow.signal("").await }).await;
}

#[tokio::test]
async fn a_workflows_body_cannot_be_run_as_a_plain_command() {
    let host = Host::run(|flow| async move { Ok(flow.command("inner", "workflow:main", &1).await?) }).await;
    assert!(host.ends(Failed).await.error.unwrap().message.contains("runtime.workflows.start"));
    let receipt = host.engine.run(NewCommand::new("t", "c", "workflow:main", Json::null())).await.unwrap();
    assert!(receipt.error.unwrap().message.contains("runtime.workflows.start"));
}
