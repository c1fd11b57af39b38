//! Deciding a batch while the one before it is still being committed.

use std::{
    sync::{Arc, mpsc},
    thread,
    time::Duration,
};

use quittance_engine::{
    AttemptId, NewCommand, Result,
    decide::{Action, Effect, Held, Input, Output, PrunePass, Reply, TaskEdit},
};
use quittance_store::Batch;
use rand::{RngExt, SeedableRng, rngs::StdRng};

use crate::rig::*;

/// Decides `inputs` before `earlier` is committed, unless the core waits for that.
fn decide_ahead(rig: &mut Rig, earlier: (Batch, Held), inputs: Vec<Input>) -> (Result<Output>, Result<Batch>) {
    let (store, (decided, has_decided)) = (Arc::clone(&rig.store), mpsc::channel::<()>());
    let committer = thread::spawn(move || {
        has_decided.recv_timeout(Duration::from_millis(5)).ok();
        earlier.1.committed(&store, store.commit(earlier.0))
    });
    let batch = rig.decide(inputs);
    drop(decided);
    (committer.join().unwrap(), batch)
}

fn random_input(rig: &mut Rig, rng: &mut StdRng, launched: &[AttemptId], round: usize) -> Input {
    let task = format!("t{}", round / 4 + rng.random_range(0..3));
    let name = format!("{task}/c{}", rng.random_range(0..3));
    match rng.random_range(0..40) {
        0..10 => rig.submission(job(&name)),
        10..12 => rig.submission(NewCommand { not_before: Some(rig.in_ms(15)), ..on("function", &name) }),
        12..14 => rig.submission(NewCommand { input: Some(json(&format!("{:?}", "x".repeat(2000)))), ..job(&name) }),
        14..17 => rig.request(Action::Cancel(named(&name))),
        17 => rig.request(Action::EditTask(task.into(), TaskEdit::Delete)),
        18 => rig.request(Action::Prune(PrunePass::new(rig.now.wall, Duration::from_millis(20), None))),
        _ => match launched.iter().rev().nth(rng.random_range(0..4)) {
            Some(&attempt) => {
                Input::Report { attempt, evidence: [running, succeeded, failed][rng.random_range(0..3)]() }
            }
            None => Input::Wake,
        },
    }
}

/// Every reply and effect of a seeded run. Its runners hear of a launch two batches on, as they would with overlap.
fn story(seed: u64, overlaps: bool) -> Vec<String> {
    let (mut rig, mut rng) = (Rig::new(), StdRng::seed_from_u64(seed));
    let (mut lines, mut launched) = (Vec::new(), Vec::new());
    let mut earlier = (rig.decide(Vec::new()).unwrap(), rig.core.hand_over().unwrap());
    for round in 0..60 {
        rig.wind_to(rig.now.monotonic + Duration::from_millis(10));
        let inputs = (0..5).map(|_| random_input(&mut rig, &mut rng, &launched, round)).collect();
        let (output, batch) = match overlaps {
            true => decide_ahead(&mut rig, earlier, inputs),
            false => (earlier.1.committed(&rig.store, rig.store.commit(earlier.0)), rig.decide(inputs)),
        };
        earlier = (batch.unwrap(), rig.core.hand_over().unwrap());
        let output = output.unwrap();
        lines.extend(output.replies.iter().map(|reply| match reply {
            Ok(Reply::Pruned(pass)) => format!("{:?}", pass.outcome()),
            other => format!("{other:?}"),
        }));
        for effect in output.effects {
            if let Effect::Run(attempt, launch) = effect {
                lines.push(format!("{:?} {} {:?}", attempt.id.command, attempt.id.generation, launch.payload));
                launched.push(attempt.id);
            }
        }
    }
    rig.store.commit(earlier.0).unwrap();
    lines.push(format!("{:?}", rig.reader().audit().unwrap()));
    assert!(launched.len() > 10);
    lines
}

#[test]
fn overlap_changes_no_reply_launch_or_row_count() {
    (0..8).for_each(|seed| assert_eq!(story(seed, true), story(seed, false), "seed {seed}"));
}

#[test]
fn what_was_decided_on_top_of_a_failed_commit_is_never_revealed() {
    let mut rig = Rig::new();
    let (first, repeat) = (rig.submission(job("a")), rig.submission(job("a")));
    let first = (rig.decide(vec![first]).unwrap(), rig.core.hand_over().unwrap());
    let repeat = rig.decide(vec![repeat]).unwrap();
    rig.disk.set_full(true);
    assert!(first.1.committed(&rig.store, rig.store.commit(first.0)).is_err());
    rig.disk.set_full(false);
    assert!(repeat.writes.is_empty() && rig.commit(repeat).is_err());
}
