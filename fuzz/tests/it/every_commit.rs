//! `EveryCommit`, on applications that do and do not repeat work.

use std::sync::{
    Arc,
    atomic::{AtomicU32, Ordering::SeqCst},
};

use quittance_engine::{Engine, Function};
use quittance_fuzz::kit::EveryCommit;
use quittance_store::Store;

/// Each trial, and how many charges it came to.
async fn charges_by_trial(application: impl AsyncFn(&Engine, &Function<(), (), String>)) -> Vec<(String, u32)> {
    let (mut crashes, mut found) = (EveryCommit::default(), Vec::new());
    while let Some(mut trial) = crashes.next_trial() {
        let charges = Arc::new(AtomicU32::new(0));
        let bank = Arc::clone(&charges);
        let charge = Function::new("charge", move |(), _| {
            bank.fetch_add(1, SeqCst);
            async { Ok(()) }
        });
        let start = async |store: Store| {
            if let Ok(engine) = Engine::builder().function(&charge).start(store).await {
                application(&engine, &charge).await;
            }
        };
        trial.run(start).await.unwrap();
        found.push((trial.to_string(), charges.load(SeqCst)));
    }
    found
}

#[tokio::test(flavor = "multi_thread")]
async fn an_application_that_keeps_its_id_is_crashed_at_each_commit_and_never_charges_twice() {
    let found = charges_by_trial(async |engine, charge| drop(engine.call(charge, "order", &()).await)).await;
    let expected = [
        ("a crash where commit 1 is lost", 1),
        ("a crash where commit 1 lands, but seems to fail", 0),
        ("a crash where commit 2 is lost", 1),
        ("a crash where commit 2 lands, but seems to fail", 1),
        ("no crash", 1),
    ];
    assert_eq!(found, expected.map(|(trial, charges)| (trial.to_owned(), charges)));
}

#[tokio::test]
async fn an_application_that_answers_an_unknown_outcome_with_a_new_id_is_exposed() {
    let found = charges_by_trial(async |engine, charge| {
        if engine.call(charge, "order", &()).await.is_err() {
            engine.call(charge, "order-again", &()).await.ok();
        }
    });
    let repeated: Vec<_> = found.await.into_iter().filter(|(_, charges)| *charges > 1).collect();
    assert_eq!(repeated, [("a crash where commit 2 is lost".to_owned(), 2)]);
}

#[test]
fn a_trial_that_is_not_run_ends_the_series() {
    let mut crashes = EveryCommit::default();
    assert!(crashes.next_trial().is_some());
    assert!(crashes.next_trial().is_none());
}
