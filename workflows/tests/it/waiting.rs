//! Sleeps, signals and questions.

use std::time::Duration;

use quittance_engine::{ErrorCode, RunnerLimits, request::CommandRef, wall_clock};
use quittance_workflows::protocol::WorkflowState::*;

use crate::{
    host::*,
    world::{World, soon, until},
};

#[tokio::test]
async fn a_sleep_ends_when_it_was_first_set_to_whatever_restarts_and_new_code_say() {
    let began = wall_clock();
    let mut host = Host::run(|flow| async move {
        flow.sleep("nap", Duration::from_millis(300)).await;
        flow.pause().await;
        Ok("old".into())
    })
    .await;
    host.until(Waiting).await;
    host.deploy(|flow| async move {
        flow.sleep("nap", HOUR).await;
        Ok("rested".into())
    })
    .await;
    host.go().await;
    assert_eq!(host.result().await, "rested");
    assert!(wall_clock() >= began.plus_ms(300));
}

#[tokio::test]
async fn a_cancel_ends_the_longest_sleep_and_withdraws_a_question() {
    let host = Host::run(|flow| async move {
        Ok(tokio::join!(flow.sleep("ever", Duration::MAX), flow.ask::<String>("name", "Who?")).1?)
    })
    .await;
    assert_eq!(host.until(Waiting).await.waiting_on, ["question name", "sleep ever"]);
    host.cancel().await;
    host.ends(Cancelled).await;
    assert_eq!(host.prompts().await, NONE);
}

#[tokio::test]
async fn a_signal_that_arrives_before_the_workflow_waits_for_it_is_delivered() {
    let mut host = Host::run(|flow| async move {
        flow.pause().await;
        flow.signal("early").await
    })
    .await;
    host.signal("early", "bird").await;
    host.restart().await;
    host.go().await;
    assert_eq!(host.result().await, "bird");
}

#[tokio::test]
async fn signals_of_one_name_are_taken_once_each_and_in_order() {
    let mut host = Host::run(|flow| async move {
        for expected in 0..300 {
            assert_eq!(flow.signal::<u32>("n").await?, expected);
        }
        Ok(format!("{:?}", tokio::try_join!(flow.signal::<u32>("n"), flow.signal::<u32>("n"))?))
    })
    .await;
    for number in 0..302 {
        host.signal("n", number).await;
        host.signal("n", number).await;
        if number % 100 == 0 {
            host.restart().await;
        }
    }
    assert_eq!(host.result().await, "(300, 301)");
}

#[tokio::test]
async fn a_request_id_carries_one_signal_and_only_a_repeat_is_taken_after_the_end() {
    let host = Host::run(|flow| async move { flow.signal("word").await }).await;
    let workflow = host.handle("w");
    workflow.signal("word", "r", "hello").await.unwrap();
    assert_eq!(host.result().await, "hello");
    workflow.signal("word", "r", "hello").await.unwrap();
    for (name, request_id, value, why) in [
        ("word", "r", "other", "other content"),
        ("other", "r", "hello", "other content"),
        ("word", "new", "hello", "takes no more signals"),
    ] {
        let error = workflow.signal(name, request_id, value).await.unwrap_err();
        assert!(error.code == ErrorCode::Conflict && error.message.contains(why), "{error}");
    }
}

#[tokio::test]
async fn a_signal_of_the_wrong_type_is_an_error_that_the_body_may_pass_over() {
    let host = Host::run(|flow| async move {
        let error = flow.signal::<String>("word").await.unwrap_err();
        Ok(format!("{} {}", error.code.unwrap(), flow.signal::<String>("word").await?))
    })
    .await;
    host.signal("word", 1).await;
    host.signal("word", "hello").await;
    assert_eq!(host.result().await, "bad_signal hello");
}

#[tokio::test]
async fn a_wait_that_timed_out_stays_so_and_leaves_the_late_signal_to_the_next() {
    let mut host = Host::run(|flow| async move {
        let first = flow.signal::<u32>("n").unless(flow.sleep("short", Duration::from_millis(1))).await?;
        flow.act("between").await?;
        flow.pause().await;
        let second = flow.signal::<u32>("n").unless(flow.sleep("long", HOUR)).await?;
        Ok(format!("{first:?} {second:?}"))
    })
    .await;
    host.world.began("between").await;
    host.until(Waiting).await;
    host.signal("n", 7).await;
    host.restart().await;
    host.go().await;
    assert_eq!(host.result().await, "None Some(7)");
    host.ends(Settled).await;
}

#[tokio::test]
async fn send_ask_revise_ask_restart_yes_sends_once_and_uses_each_answer_once() {
    let mut host = Host::run(|flow| async move {
        flow.act("send").await?;
        let mut answers = Vec::new();
        while answers.last().is_none_or(|answer| answer != "yes") {
            let round = answers.len();
            let ask = flow.ask::<String>("approve", format!("Draft {round}?")).key(round).options(["yes", "revise"]);
            answers.push(ask.await?);
        }
        Ok(answers.join(" "))
    })
    .await;
    host.answer("Draft 0?", "revise").await.unwrap();
    until("the second question", async || host.prompts().await.pop()).await;
    host.restart().await;
    assert_eq!(host.prompts().await, ["Draft 1?"]);
    host.answer("Draft 1?", "yes").await.unwrap();
    assert_eq!(host.result().await, "revise yes");
    assert_eq!(host.world.effects(), ["send"]);
}

#[tokio::test]
async fn an_answer_that_is_not_of_the_type_is_refused_and_the_question_stays_open() {
    let host = Host::run(|flow| async move { Ok(flow.ask::<u32>("count", "How many?").await?.to_string()) }).await;
    for wrong in ["\"7\"", "-1", "1.5", "null", "4294967296"] {
        let refused = host.answer("How many?", wrong.parse::<quittance_engine::Json>().unwrap()).await;
        assert_eq!(refused.map(drop).map_err(|error| error.code), Err(ErrorCode::InvalidAnswer), "{wrong}");
    }
    host.answer("How many?", u32::MAX).await.unwrap();
    assert_eq!(host.result().await, "4294967295");
}

#[tokio::test]
async fn a_question_that_the_owner_withdraws_is_an_error_to_the_body() {
    let host = Host::run(|flow| async move { Ok(flow.ask("name", "Who?").await?) }).await;
    host.until(Waiting).await;
    host.engine.cancel(CommandRef::new("step:w/name", "ask")).await.unwrap();
    assert_eq!(host.ends(Failed).await.error.unwrap().message, "name: it was cancelled");
}

#[tokio::test]
async fn with_one_slot_waiting_workflows_and_their_children_leave_it_to_the_steps() {
    let one_slot: fn(&mut quittance_engine::Settings) = |settings| settings.max_running = 1;
    let one_body = |settings: &mut quittance_engine::Settings| {
        settings.runners.insert(
            "workflow:main".into(),
            RunnerLimits { max_running: std::num::NonZeroUsize::new(1), ..Default::default() },
        );
    };
    for (settings, count) in [(one_slot, 8), (one_body, 1)] {
        let host = Host::idle(World::default(), settings, |flow| async move {
            match flow.input {
                0 => flow.signal("never").await,
                1 => Ok(flow.act("leaf").await?),
                depth => Ok(flow.again("child", depth - 1).await?),
            }
        })
        .await;
        let mut busy = Vec::new();
        for number in 0..count {
            host.start(&format!("idle-{number}"), 0).await;
            busy.push(host.start(&format!("busy-{number}"), 2).await);
        }
        for workflow in busy {
            assert_eq!(soon("a result", workflow.result()).await.unwrap(), "leaf");
        }
    }
}
