//! Durable before visible, and what a commit costs.

use quittance_engine::{
    CommandState::*,
    ErrorCode::*,
    decide::Effect,
    request::{ListChanges, ListCommands},
};
use quittance_store::StoreError;

use crate::rig::*;

#[test]
fn nothing_can_be_read_before_its_commit() {
    let mut rig = Rig::new();
    rig.jobs("t/1 t/2");
    let feed = |rig: &Rig| rig.reader().changes(rig.owner, &ListChanges::default()).unwrap().next_cursor;
    let seen = |rig: &Rig| (rig.receipt("t/1"), rig.receipt("t/2"), rig.list(ListCommands::default()), feed(rig));
    let before = seen(&rig);
    let inputs = vec![rig.word("t/1", succeeded()), rig.submission(job("new"))];
    let batch = rig.decide(inputs).unwrap();
    assert_eq!(seen(&rig), before);
    assert_eq!(code(rig.find("new")), NotFound);
    rig.commit(batch).unwrap();
    assert_eq!(["t/1", "t/2", "new"].map(|name| rig.state(name)), [Settled, Dispatching, Dispatching]);
}

#[test]
fn a_failed_commit_reveals_nothing_and_stops_the_core_for_good() {
    let mut rig = Rig::new();
    rig.jobs("acknowledged");
    rig.disk.set_full(true);
    let input = rig.submission(job("lost"));
    let batch = rig.decide(vec![input]).unwrap();
    let error = rig.commit(batch).unwrap_err();
    assert!(error.code == Unavailable && matches!(error.store_error(), Some(StoreError::DiskFull)));

    rig.disk.set_full(false);
    assert_eq!(rig.decide(Vec::new()).unwrap_err().message, error.message);
    assert!(rig.core.committed(Ok(())).is_err());
    assert_eq!(code(rig.find("acknowledged")), Unavailable);
    rig.restart();
    assert_eq!(rig.list(ListCommands::default()), ["acknowledged"]);
}

#[test]
fn a_second_batch_cannot_be_decided_over_one_that_is_not_committed() {
    let mut rig = Rig::new();
    let input = rig.submission(job("a"));
    let batch = rig.decide(vec![input]).unwrap();
    assert_eq!(code(rig.decide(Vec::new())), Conflict);
    rig.commit(batch).unwrap();
    assert_eq!(rig.launched(), ["a"]);
}

#[test]
fn any_number_of_function_commands_share_two_commits() {
    for count in [1, 200] {
        let mut rig = Rig::new();
        let before = rig.store.commits();
        rig.submit_all((0..count).map(|n| on("function", &n.to_string())));
        assert_eq!(rig.state("0"), Started);
        let ends = rig.launched().iter().map(|name| rig.word(name, succeeded())).collect();
        rig.batch(ends);
        rig.advance(60_000);
        assert_eq!((rig.store.commits() - before, rig.state(&(count - 1).to_string())), (2, Settled));
        assert!(rig.effects.is_empty() && rig.deadline.is_none());
    }
}

#[test]
fn a_repeated_report_costs_no_commit() {
    let mut rig = Rig::new();
    rig.jobs("a");
    for evidence in [running(), succeeded()] {
        let before = rig.store.commits();
        rig.report("a", evidence.clone());
        rig.report("a", evidence);
        assert_eq!(rig.store.commits(), before + 1);
    }
}

#[test]
fn a_runner_may_drop_its_evidence_only_once_the_end_is_committed() {
    let mut rig = Rig::new();
    rig.jobs("a");
    rig.launched();
    rig.report("a", running());
    rig.report("a", unknown(quittance_engine::Liveness::Gone));
    assert!(rig.effects.is_empty());
    rig.finish("a");
    assert!(matches!(rig.effects[..], [Effect::Release(_, attempt)] if attempt == rig.launches["a"].0.id));
}
