//! `notBefore`, timeouts and retries.

use std::{collections::BTreeSet, num::NonZeroU64};

use quittance_engine::{
    CommandState::*, ErrorCode, NewCommand, Permission, Retry, StopReason, Timestamp, WaitingOn, decide::Input,
};

use crate::rig::*;

const HOUR_MS: u64 = 3_600_000;

fn later(rig: &Rig, name: &str, ms: u64) -> NewCommand {
    NewCommand { not_before: Some(rig.in_ms(ms)), ..job(name) }
}

fn timed(name: &str) -> NewCommand {
    NewCommand { timeout_ms: NonZeroU64::new(500), ..job(name) }
}

fn retrying(name: &str, attempts: u32) -> NewCommand {
    NewCommand { retry: Some(Retry::attempts(attempts)), ..job(name) }
}

#[test]
fn not_before_holds_a_task_to_the_millisecond_and_across_a_restart() {
    let mut rig = Rig::new();
    let receipt = rig.submit(later(&rig, "t/1", 5_000)).unwrap();
    assert_eq!((receipt.waiting_on, receipt.not_before), (Some(WaitingOn::Time), Some(rig.in_ms(5_000))));
    assert_eq!(rig.submit(job("t/2")).unwrap().waiting_on, Some(WaitingOn::Task));
    rig.advance(2_000);
    rig.restart();
    rig.advance(2_999);
    assert_eq!(rig.launched(), NONE);
    rig.advance(1);
    assert_eq!(rig.run_all(), "t/1 t/2");
}

#[test]
fn an_earlier_timer_set_later_fires_first() {
    let mut rig = Rig::new();
    rig.submit(later(&rig, "late", 900)).unwrap();
    rig.submit(later(&rig, "soon", 100)).unwrap();
    rig.advance(100);
    assert_eq!(rig.launched(), ["soon"]);
    rig.advance(800);
    assert_eq!(rig.launched(), ["late"]);
}

#[test]
fn what_fell_due_while_the_laptop_slept_runs_within_a_second_of_waking() {
    let mut rig = Rig::new();
    rig.submit(later(&rig, "a", 5 * HOUR_MS)).unwrap();
    rig.now.wall = rig.in_ms(11 * HOUR_MS);
    rig.advance(1_000);
    assert_eq!(rig.launched(), ["a"]);
}

#[test]
fn a_clock_set_back_makes_nothing_early_and_loses_no_timer() {
    let mut rig = Rig::new();
    rig.submit(later(&rig, "before", 1_000)).unwrap();
    rig.now.wall = Timestamp::from_unix_ms(rig.now.wall.unix_ms() - 10_000);
    rig.submit(later(&rig, "after", 1_000)).unwrap();
    rig.advance(10_999);
    assert_eq!(rig.launched(), ["after"]);
    rig.advance(1);
    assert_eq!(rig.launched(), ["before"]);
}

#[test]
fn more_timers_than_one_batch_fires_all_fire() {
    let mut rig = Rig::with_settings(|settings| settings.max_running = usize::MAX);
    let commands: Vec<_> = (0..2_100).map(|n| later(&rig, &n.to_string(), 10)).collect();
    rig.submit_all(commands);
    rig.advance(10);
    assert_eq!((rig.launched().len(), rig.deadline), (2_100, None));
}

#[test]
fn a_core_whose_only_timer_was_cleared_goes_back_to_sleep() {
    let mut rig = Rig::new();
    rig.submit(NewCommand { timeout_ms: NonZeroU64::new(24 * HOUR_MS), ..job("a") }).unwrap();
    rig.finish("a");
    rig.advance(120_000);
    assert_eq!(rig.deadline, None);
}

#[test]
fn a_timeout_counts_from_the_launch_and_only_asks_for_a_stop() {
    let mut rig = Rig::new();
    rig.submit_all([job("t/0"), timed("t/1"), job("t/2")]);
    rig.advance(10_000);
    rig.finish("t/0");
    rig.report("t/1", running());
    rig.advance(499);
    assert_eq!(rig.asked_to_stop(), NONE);
    rig.advance(1);
    assert_eq!(rig.asked_to_stop(), ["t/1"]);
    rig.advance(HOUR_MS);
    let overdue = rig.receipt("t/1");
    assert_eq!((overdue.state, overdue.stop_requested, rig.state("t/2")), (Started, Some(StopReason::Timeout), Queued));
    rig.finish("t/1");
    assert_eq!(rig.state("t/1"), Settled);
}

#[test]
fn work_stopped_at_its_timeout_is_repeated_only_if_idempotent() {
    let mut rig = Rig::new();
    let retry = Some(Retry::attempts(3));
    rig.submit_all([NewCommand { retry, ..timed("once") }, NewCommand { idempotent: true, ..timed("safe") }]);
    rig.launched();
    rig.advance(500);
    rig.batch(vec![rig.word("once", stopped()), rig.word("safe", stopped())]);
    assert_eq!(rig.receipt("once").error.unwrap().code.unwrap(), "timed_out");
    rig.advance(2_000);
    assert_eq!(rig.launched(), ["safe"]);
}

#[test]
fn a_runner_that_starts_after_a_cancel_or_a_timeout_is_told_not_to() {
    let mut rig = Rig::new();
    rig.submit_all([job("wanted"), job("cancelled"), timed("overdue")]);
    assert_eq!(rig.cancel("cancelled").unwrap().state, Dispatching);
    rig.advance(500);
    let answers = ["wanted", "cancelled", "overdue"].map(|name| rig.report(name, running()));
    assert_eq!(answers, [Permission::Proceed, Permission::Stop, Permission::Stop]);
}

#[test]
fn a_retry_keeps_its_place_in_the_task_and_ends_at_its_limit() {
    let mut rig = Rig::new();
    rig.submit_all([retrying("t/1", 3), job("t/2")]);
    for longest_ms in [1_000, 2_000] {
        assert_eq!(rig.launched(), ["t/1"]);
        rig.report("t/1", failed());
        let waiting = rig.receipt("t/1");
        assert_eq!(
            (waiting.waiting_on, waiting.error.unwrap().message.as_str()),
            (Some(WaitingOn::Time), "it said no")
        );
        rig.advance(longest_ms / 2 - 1);
        assert_eq!(rig.launched(), NONE);
        rig.advance(longest_ms / 2 + 1);
    }
    rig.report("t/1", failed());
    assert_eq!(rig.launched(), ["t/1", "t/2"]);
    assert_eq!((rig.state("t/1"), rig.receipt("t/1").native.unwrap().generation.0), (Failed, 3));
}

#[test]
fn commands_that_fail_together_do_not_come_back_together() {
    let mut rig = Rig::new();
    rig.submit_all((0..40).map(|n| retrying(&n.to_string(), 2)));
    let names = rig.launched();
    rig.batch(names.iter().map(|name| rig.word(name, failed())).collect());
    let instants: BTreeSet<_> = names.iter().map(|name| rig.receipt(name).not_before.unwrap()).collect();
    assert!(instants.len() > 30, "{instants:?}");
}

#[test]
fn a_late_report_of_an_earlier_attempt_does_not_touch_the_retry() {
    let mut rig = Rig::new();
    rig.submit(retrying("a", 2)).unwrap();
    let first = rig.launches["a"].0.clone();
    rig.report("a", failed());
    rig.advance(1_000);
    let late = Input::Report { attempt: first.id, evidence: succeeded() };
    assert_eq!(rig.refusal(|rig| rig.batch(vec![late]).remove(0)).code, ErrorCode::StaleAttempt);
    assert_ne!(rig.launches["a"].0.key().to_hex(), first.key().to_hex());
}

#[test]
fn a_cancel_between_attempts_ends_the_retries() {
    let mut rig = Rig::new();
    rig.submit(retrying("a", 5)).unwrap();
    rig.report("a", failed());
    assert_eq!(rig.cancel("a").unwrap().state, Cancelled);
    rig.advance(60_000);
    assert_eq!(rig.launched(), ["a"]);
}
