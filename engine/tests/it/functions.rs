//! Typed async functions, from the call to its outcome.

use std::{num::NonZeroU64, time::Duration};

use futures_util::future::join_all;
use quittance_engine::{
    CallError, CommandState::*, Engine, ErrorCode, Function, NewCommand, Retry, Secrets, WaitingOn, limits,
};
use serde::{Deserialize, Serialize};

use crate::{
    disk::Disk,
    live::*,
    rig::{code, json, named},
};

fn at_once(attempts: u32) -> Option<Retry> {
    Some(Retry { initial_delay_ms: 0, ..Retry::attempts(attempts) })
}

#[tokio::test]
async fn a_call_runs_once_and_its_output_outlives_the_engine() {
    let (folder, calls) = (tempfile::tempdir().unwrap(), Calls::default());
    let work = calls.doubling();
    // The closed handles are kept, to show that they do not hold the folder.
    let mut closed = Vec::new();
    for _ in 0..2 {
        let engine = Engine::builder().function(&work).open(folder.path()).await.unwrap();
        assert_eq!(engine.call(&work, "a", &21).await.unwrap(), 42);
        let conflict = engine.call(&work, "a", &22).await;
        assert!(matches!(conflict, Err(CallError::Engine(error)) if error.code == ErrorCode::CommandConflict));
        engine.close().await.unwrap();
        closed.push(engine);
    }
    assert_eq!(calls.count(), 1);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_crowd_calling_the_same_ids_shares_one_execution_of_each() {
    let calls = Calls::default();
    let work = calls.doubling();
    let engine = start(&Disk::new(), &work).await;
    let outputs = soon(join_all((0..300).map(|n| engine.call(&work, &(n % 10).to_string(), &(n % 10))))).await;
    assert!(outputs.into_iter().map(Result::unwrap).eq((0..300).map(|n| n % 10 * 2)));
    assert_eq!(calls.count(), 10);
}

#[tokio::test]
async fn a_call_costs_two_commits() {
    let (disk, work) = (Disk::new(), Calls::default().doubling());
    let before = disk.open().commits();
    let engine = start(&disk, &work).await;
    for id in ["a", "b", "c", "a"] {
        engine.call(&work, id, &1).await.unwrap();
    }
    engine.close().await.unwrap();
    assert_eq!(disk.open().commits() - before, 6);
}

#[derive(Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("short by {cents} cents")]
struct Declined {
    cents: u32,
}

#[derive(Serialize, Deserialize)]
struct Charge {
    cents: u32,
}

fn declining() -> Function<Charge, (), Declined> {
    Function::new("charge", |Charge { cents }, _| async move { Err(Declined { cents }) })
}

#[tokio::test]
async fn an_error_comes_back_as_its_own_type_every_time() {
    let charge = declining();
    let engine = abrupt().function(&charge).start(Disk::new().open()).await.unwrap();
    for _ in 0..2 {
        let outcome = engine.call(&charge, "a", &Charge { cents: 5 }).await;
        assert!(matches!(outcome, Err(CallError::Failed(Declined { cents: 5 }))), "{outcome:?}");
    }
    assert_eq!(engine.receipt(named("a")).await.unwrap().error.unwrap().message, "short by 5 cents");
}

#[tokio::test]
async fn input_of_the_wrong_shape_is_refused_by_its_path() {
    let engine = abrupt().function(&declining()).start(Disk::new().open()).await.unwrap();
    let error =
        engine.create(NewCommand::new("a", "a", "function:charge", json(r#"{"cents":"5"}"#))).await.unwrap_err();
    assert!(error.code == ErrorCode::BadRequest && error.message.starts_with("input.cents"), "{error}");
    assert_eq!(count_commands(&engine).await, 0);
}

#[tokio::test]
async fn a_returned_error_is_retried_with_the_same_secrets_and_a_new_attempt_key() {
    let keys = std::sync::Arc::new(parking_lot::Mutex::new(std::collections::BTreeSet::new()));
    let seen = keys.clone();
    let work = Calls::default().of(move |_, call, count| {
        seen.lock().insert(call.attempt_key());
        async move { if count < 3 { Err("busy".into()) } else { Ok(call.secret("PIN").unwrap().parse().unwrap()) } }
    });
    let engine = start(&Disk::new(), &work).await;
    let secrets = Secrets([("PIN".into(), "1234".into())].into());
    let receipt = engine.run(NewCommand { retry: at_once(3), secrets, ..work.command("a", "a", &0).unwrap() }).await;
    assert_eq!((work.outcome(receipt.unwrap()).unwrap(), keys.lock().len()), (1234, 3));
}

#[tokio::test]
async fn a_panic_fails_its_call_is_not_retried_and_leaves_the_engine_running() {
    let calls = Calls::default();
    let work = calls.of(|input, _, _| {
        assert_ne!(input, 0, "before the future");
        async move { if input == 1 { panic!("within the future") } else { Ok(input) } }
    });
    let engine = start(&Disk::new(), &work).await;
    for (input, text) in [(0, "before the future"), (1, "within the future")] {
        let command = NewCommand { retry: at_once(3), ..work.command("t", text, &input).unwrap() };
        let outcome = work.outcome(soon(engine.run(command)).await.unwrap());
        assert!(
            matches!(&outcome, Err(CallError::Interrupted(failure)) if failure.message.contains(text)),
            "{outcome:?}"
        );
    }
    assert_eq!((engine.call(&work, "fine", &2).await.unwrap(), calls.count()), (2, 3));
}

#[tokio::test]
async fn a_function_hears_a_cancel_and_says_whether_it_stopped() {
    let calls = Calls::default();
    let work = calls.of(|input, call, _| async move {
        call.stop_requested().await;
        if input == 0 { Err("stopped".into()) } else { Ok(input) }
    });
    let engine = start(&Disk::new(), &work).await;
    for (id, input, end) in [("heeds", 0, Cancelled), ("finishes", 1, Settled)] {
        engine.create(work.command(id, id, &input).unwrap()).await.unwrap();
        calls.next().await;
        assert_eq!(engine.cancel(named(id)).await.unwrap().state, Started);
        assert_eq!(soon(engine.wait(named(id))).await.unwrap().state, end);
    }
    assert!(matches!(engine.call(&work, "heeds", &0).await, Err(CallError::Cancelled)));
}

#[tokio::test]
async fn a_function_that_ignores_its_timeout_is_dropped_after_its_grace() {
    let work = Calls::default().hanging().stop_grace(Duration::from_millis(1));
    let engine = start(&Disk::new(), &work).await;
    let command = NewCommand { timeout_ms: NonZeroU64::new(5), ..work.command("a", "a", &0).unwrap() };
    let outcome = work.outcome(soon(engine.run(command)).await.unwrap());
    assert!(matches!(outcome, Err(CallError::Interrupted(failure)) if failure.code.as_deref() == Some("timed_out")));
}

#[tokio::test]
async fn a_result_holding_nul_round_trips() {
    let echo = Function::new("echo", |text: String, _| async move { Ok::<_, String>(text) });
    let (disk, text) = (Disk::new(), "a\0b\u{2028}😀".to_owned());
    for _ in 0..2 {
        let engine = abrupt().function(&echo).start(disk.open()).await.unwrap();
        assert_eq!(engine.call(&echo, "id\0", &text).await.unwrap(), text);
        engine.close().await.unwrap();
    }
}

#[tokio::test]
async fn an_oversized_result_fails_naming_the_limit_and_the_work_is_not_retried() {
    let big = Function::new("big", |bytes: usize, _| async move { Ok::<_, String>("x".repeat(bytes - 2)) });
    let engine = abrupt().function(&big).start(Disk::new().open()).await.unwrap();
    let run = |id, bytes| engine.run(NewCommand { retry: at_once(3), ..big.command("t", id, &bytes).unwrap() });
    assert_eq!(run("fits", 8 << 20).await.unwrap().state, Settled);
    let receipt = run("over", (8 << 20) + 1).await.unwrap();
    let failure = receipt.error.unwrap();
    assert_eq!(
        (receipt.state, receipt.native.unwrap().generation.0, failure.code.unwrap()),
        (Failed, 1, "too_large".into())
    );
    assert!(failure.message.contains("8388608"), "{}", failure.message);
}

#[tokio::test]
async fn a_long_message_is_clipped_between_letters_and_the_error_itself_is_kept() {
    let work = Calls::default().of(|letters, _, _| async move { Err("é".repeat(letters as usize)) });
    let engine = start(&Disk::new(), &work).await;
    assert!(matches!(engine.call(&work, "a", &5_000).await, Err(CallError::Failed(error)) if error.len() == 10_000));
    let message = engine.receipt(named("a")).await.unwrap().error.unwrap().message;
    assert!(message.len() <= limits::TEXT_BYTES && message.ends_with("é…"));
}

#[tokio::test]
async fn closing_lets_running_functions_end_and_keeps_queued_ones_for_the_next_start() {
    let (disk, calls, gate) = (Disk::new(), Calls::default(), Calls::default());
    let opened = gate.clone();
    let work = calls.of(move |input, _, _| {
        let gate = opened.clone();
        async move {
            gate.next().await;
            Ok(input)
        }
    });
    let engine = Engine::builder().function(&work).start(disk.open()).await.unwrap();
    engine.create(work.command("t", "1", &1).unwrap()).await.unwrap();
    let meanwhile = async {
        let late = engine.create(work.command("late", "late", &2).unwrap()).await.unwrap();
        assert_eq!(late.waiting_on, Some(WaitingOn::Paused));
        gate.note();
    };
    soon(futures_util::future::join(engine.close(), meanwhile)).await.0.unwrap();
    assert_eq!((code(engine.receipt(named("t/1")).await), calls.count()), (ErrorCode::Unavailable, 1));

    let engine = start(&disk, &calls.doubling()).await;
    assert_eq!(engine.receipt(named("t/1")).await.unwrap().result, Some(json("1")));
    assert_eq!(soon(engine.wait(named("late"))).await.unwrap().result, Some(json("4")));
}

#[tokio::test]
async fn a_call_whose_task_was_deleted_has_no_result_and_does_not_run_again() {
    let calls = Calls::default();
    let work = calls.doubling();
    let engine = start(&Disk::new(), &work).await;
    engine.call(&work, "a", &1).await.unwrap();
    engine.delete_task("a").await.unwrap();
    let outcome = engine.call(&work, "a", &1).await;
    assert!(matches!(outcome, Err(CallError::Engine(error)) if error.code == ErrorCode::NotFound));
    assert_eq!(calls.count(), 1);
}
