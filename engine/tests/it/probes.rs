//! A function that a crash cut off, with and without a probe.

use std::sync::Arc;

use parking_lot::Mutex;
use quittance_engine::{
    CallError, CommandState::*, Engine, ErrorCode, Liveness, NewCommand, Probe, Retry, request::Resolve,
};

use crate::{
    disk::Disk,
    live::*,
    rig::{code, json, named},
};

/// A disk on which the call `a`, with the input 21, was running when its engine ended.
async fn cut_off(idempotent: bool) -> Disk {
    let (disk, calls) = (Disk::new(), Calls::default());
    let (work, retry) = (calls.hanging(), idempotent.then_some(Retry { initial_delay_ms: 0, ..Retry::default() }));
    let engine = start(&disk, &work).await;
    engine.create(NewCommand { idempotent, retry, ..work.command("a", "a", &21).unwrap() }).await.unwrap();
    calls.next().await;
    engine.close().await.unwrap();
    disk
}

struct Recovered {
    engine: Engine,
    work: Work,
    calls: Calls,
    answer: Arc<Mutex<Probe<u32, String>>>,
}

async fn recover(answer: Probe<u32, String>) -> Recovered {
    let (calls, answer) = (Calls::default(), Arc::new(Mutex::new(answer)));
    let found = Arc::clone(&answer);
    let work = calls.doubling().probe(move |input, _| {
        assert_eq!(input, 21);
        std::future::ready(found.lock().clone())
    });
    let builder = abrupt().settings(|settings| settings.evidence_grace = Default::default());
    let engine = builder.function(&work).start(cut_off(false).await.open()).await.unwrap();
    Recovered { engine, work, calls, answer }
}

impl Recovered {
    async fn call(&self) -> Result<u32, CallError<String>> {
        soon(self.engine.call(&self.work, "a", &21)).await
    }
}

#[tokio::test]
async fn without_a_probe_the_outcome_is_unknown_until_the_owner_abandons_it() {
    let calls = Calls::default();
    let work = calls.doubling();
    let engine = start(&cut_off(false).await, &work).await;
    let Err(CallError::RecoveryRequired(receipt)) = soon(engine.call(&work, "a", &21)).await else { panic!() };
    assert_eq!(engine.resolve(Resolve::abandon(&receipt, "r1")).await.unwrap().state, Abandoned);
    assert!(matches!(engine.call(&work, "a", &21).await, Err(CallError::Abandoned(_))));
    assert_eq!(calls.count(), 0);
}

#[tokio::test]
async fn an_idempotent_call_needs_no_probe_to_run_again() {
    let work = Calls::default().doubling();
    let engine = start(&cut_off(true).await, &work).await;
    assert_eq!(soon(engine.wait(named("a"))).await.unwrap().result, Some(json("42")));
}

#[tokio::test]
async fn a_probe_that_finds_the_end_settles_the_call_without_running_it() {
    let (good, bad) = (recover(Probe::Succeeded(7)).await, recover(Probe::Failed("declined".into())).await);
    assert_eq!(good.call().await.unwrap(), 7);
    assert!(matches!(bad.call().await, Err(CallError::Failed(error)) if error == "declined"));
    assert_eq!(good.calls.count() + bad.calls.count(), 0);
}

#[tokio::test]
async fn a_probe_that_voids_the_attempt_lets_it_run_again() {
    let recovered = recover(Probe::Voided).await;
    assert_eq!((recovered.call().await.unwrap(), recovered.calls.count()), (42, 1));
}

#[tokio::test]
async fn a_probe_that_finds_nothing_or_cannot_look_proves_nothing() {
    for (answer, liveness) in [(Probe::NotFound, Liveness::Gone), (Probe::Unavailable("down".into()), Liveness::Unsure)]
    {
        let recovered = recover(answer).await;
        let Err(CallError::RecoveryRequired(receipt)) = recovered.call().await else { panic!() };
        assert_eq!((receipt.evidence.unwrap().liveness, recovered.calls.count()), (liveness, 0));
    }
}

#[tokio::test]
async fn a_call_still_in_progress_elsewhere_cannot_be_abandoned_and_is_followed_to_its_end() {
    let recovered = recover(Probe::NotFound).await;
    let receipt = until(&recovered.engine, "a", RecoveryRequired).await;
    *recovered.answer.lock() = Probe::InProgress;
    let refused = code(recovered.engine.resolve(Resolve::abandon(&receipt, "r1")).await);
    // The engine's own next question may find it running first.
    assert!(matches!(refused, ErrorCode::CommandResolutionActive | ErrorCode::CommandResolutionConflict));
    assert_eq!(recovered.engine.receipt(named("a")).await.unwrap().state, Started);
    *recovered.answer.lock() = Probe::Succeeded(7);
    assert_eq!((recovered.call().await.unwrap(), recovered.calls.count()), (7, 0));
}

#[tokio::test]
async fn evidence_found_while_resolving_wins_over_the_abandonment() {
    let recovered = recover(Probe::NotFound).await;
    let receipt = until(&recovered.engine, "a", RecoveryRequired).await;
    *recovered.answer.lock() = Probe::Succeeded(7);
    let refused = code(recovered.engine.resolve(Resolve::abandon(&receipt, "r1")).await);
    assert_eq!((refused, recovered.call().await.unwrap()), (ErrorCode::CommandResolutionConflict, 7));
}

#[tokio::test]
async fn a_probe_that_panics_or_a_function_that_is_gone_leaves_the_owner_a_way_out() {
    let panicking = Calls::default().doubling().probe(|_, _| async { panic!("the probe is broken") });
    for builder in [abrupt().function(&panicking), abrupt()] {
        let builder = builder.settings(|settings| settings.evidence_grace = Default::default());
        let engine = builder.start(cut_off(true).await.open()).await.unwrap();
        let receipt = until(&engine, "a", RecoveryRequired).await;
        assert_eq!(engine.resolve(Resolve::abandon(&receipt, "r1")).await.unwrap().state, Abandoned);
    }
}

#[tokio::test]
async fn a_function_that_is_dropped_after_a_cancel_has_the_outcome_that_its_probe_finds() {
    for (found, state) in [(Probe::Succeeded(42), Settled), (Probe::Voided, Cancelled)] {
        let calls = Calls::default();
        let work = calls.hanging().stop_grace(Default::default()).probe(move |_, _| std::future::ready(found.clone()));
        let engine = start(&Disk::new(), &work).await;
        engine.create(work.command("a", "a", &21).unwrap()).await.unwrap();
        calls.next().await;
        engine.cancel(named("a")).await.unwrap();
        assert_eq!(soon(engine.wait(named("a"))).await.unwrap().state, state);
    }
}
