//! Cancelling, timeouts, retries and repeats, a story at a time.

use std::num::NonZeroU64;

use proptest::prelude::*;
use quittance_machines::{
    ErrorCode, Generation, Machine,
    command::{Binding, Command, CommandState::*, Event, Evidence, Liveness, Policy, Retry, StopReason},
};

use crate::support::*;

fn retrying(attempts: u32) -> Policy {
    Policy { retry: Some(Retry::attempts(attempts)), ..Policy::default() }
}

fn idempotent() -> Policy {
    Policy { idempotent: true, ..Policy::default() }
}

fn timed(policy: Policy) -> Policy {
    Policy { timeout_ms: NonZeroU64::new(500), ..policy }
}

/// Ends every attempt the same way, until the command is not queued again.
fn exhaust(mut command: Command, evidence: &Evidence) -> Command {
    for _ in 0..20 {
        command = command.hears(evidence.clone());
        if command.state != Queued {
            return command;
        }
        command = command.relaunched();
    }
    panic!("the attempts never end");
}

#[test]
fn the_execution_is_named_from_started_on() {
    let queued = Command::new(acceptance(Policy::default()), None);
    let dispatching = queued.on(Event::Dispatch);
    assert_eq!((queued.native(), dispatching.native(), queued.on(Event::Cancel).native()), (None, None, None));

    let binding = Binding { thread_id: Some("thread".into()), turn_id: Some("turn".into()) };
    let settled = dispatching.hears(Evidence::Running(binding.clone())).hears(succeeded());
    let native = settled.native().unwrap();
    assert_eq!((native.generation.0, native.thread_id, native.turn_id), (1, binding.thread_id, binding.turn_id));
    assert_eq!(settled.result, Some(json("42")));
}

#[test]
fn not_before_holds_a_command_only_if_it_is_in_the_future() {
    let new = |ms| Command::new(acceptance(Policy::default()), Some(at(ms)));
    assert_eq!(new(NOW_MS).wake_at(), None);
    assert_eq!(new(NOW_MS + 1).wake_at(), Some(at(NOW_MS + 1)));
    assert_eq!(new(NOW_MS + 1).refuses(Event::Dispatch), Some(ErrorCode::Conflict));
}

#[test]
fn a_late_success_of_the_first_attempt_cannot_settle_the_second() {
    let second = started(idempotent()).hears(unknown(Liveness::Gone)).relaunched();
    assert_eq!(second.refuses(Event::Report(Generation(1), succeeded())), Some(ErrorCode::StaleAttempt));
    assert_eq!(second.on(Event::Report(Generation(2), succeeded())).state, Settled);
}

#[test]
fn a_second_boundary_does_not_rewrite_the_first() {
    let settled = started(retrying(3)).hears(succeeded());
    assert_eq!(settled.hears(failed()), settled);
}

#[test]
fn a_cancel_is_a_wish_and_the_runner_says_how_it_ended() {
    let asked = started(Policy::default()).on(Event::Cancel);
    assert_eq!((asked.state, asked.stop), (Started, Some(StopReason::Cancel)));
    assert_eq!(asked.hears(stopped()).state, Cancelled);
    assert_eq!(asked.hears(succeeded()).state, Settled);
}

#[test]
fn a_cancel_stops_every_requeue_and_leaves_the_unknown_unknown() {
    let asked = started(Policy { idempotent: true, ..retrying(5) }).on(Event::Cancel);
    assert_eq!(asked.hears(failed()).state, Failed);
    assert_eq!(asked.hears(killed()).state, Failed);
    assert_eq!(asked.hears(never_began()).state, Cancelled);
    assert_eq!(asked.hears(unknown(Liveness::Gone)).state, RecoveryRequired);
}

#[test]
fn a_cancel_outranks_a_timeout_in_either_order() {
    let running = started(timed(idempotent()));
    assert_eq!(running.on(Event::Due).on(Event::Cancel).hears(stopped()).state, Cancelled);
    assert_eq!(running.on(Event::Cancel).on(Event::Due).hears(stopped()).state, Cancelled);
}

#[test]
fn a_timeout_asks_for_a_stop_and_proves_nothing() {
    let running = started(timed(Policy::default()));
    assert_eq!(running.wake_at(), Some(at(NOW_MS + 500)));
    let overdue = running.on(Event::Due);
    assert_eq!((overdue.state, overdue.stop), (Started, Some(StopReason::Timeout)));
    assert_eq!(overdue.hears(succeeded()).state, Settled);
    assert_eq!(overdue.hears(unknown(Liveness::Gone)).state, RecoveryRequired);
    assert_eq!(overdue.hears(stopped()).error_code(), Some("timed_out"));
}

#[test]
fn the_attempt_after_a_timeout_starts_with_no_wish_and_a_new_timer() {
    let second = started(timed(idempotent())).on(Event::Due).hears(stopped()).relaunched();
    assert_eq!((second.stop, second.wake_at(), second.error), (None, Some(at(NOW_MS + 500)), None));
}

#[test]
fn retry_counts_the_first_attempt_and_keeps_the_last_error() {
    for attempts in [1, 2, 5] {
        let last = exhaust(started(retrying(attempts)), &failed());
        assert_eq!((last.state, last.generation.0, last.error_code()), (Failed, attempts, Some("exit")));
    }
}

#[test]
fn retry_never_repeats_work_that_was_cut_off_or_lost() {
    let running = started(timed(retrying(5)));
    let ends = [running.hears(killed()), running.hears(stopped()), running.on(Event::Due).hears(stopped())];
    assert_eq!(ends.each_ref().map(|end| end.state), [Failed; 3]);
    assert_eq!(ends.each_ref().map(|end| end.error_code().unwrap()), ["killed", "interrupted", "timed_out"]);
    assert_eq!(running.hears(unknown(Liveness::Gone)).state, RecoveryRequired);
}

#[test]
fn idempotent_allows_three_attempts_unless_retry_says_otherwise() {
    let end = |policy, evidence| {
        let last = exhaust(started(policy), &evidence);
        (last.state, last.generation.0)
    };
    assert_eq!(end(idempotent(), killed()), (Failed, 3));
    assert_eq!(end(idempotent(), unknown(Liveness::Gone)), (RecoveryRequired, 3));
    assert_eq!(end(Policy { idempotent: true, ..retrying(5) }, killed()), (Failed, 5));
    assert_eq!(end(idempotent(), failed()), (Failed, 1));
}

#[test]
fn idempotent_work_is_not_repeated_while_something_may_be_alive() {
    for liveness in [Liveness::Alive, Liveness::Unsure] {
        let held = started(idempotent()).hears(unknown(liveness));
        assert_eq!(held.state, RecoveryRequired);
        assert_eq!(held.hears(unknown(Liveness::Gone)).state, Queued);
    }
}

#[test]
fn false_starts_cost_no_attempt_and_back_off_from_the_second() {
    let once = started(retrying(2)).hears(never_began());
    let twice = once.relaunched().hears(never_began());
    assert_eq!((once.state, once.wake_at()), (Queued, None));
    assert!(twice.wake_at() > Some(at(NOW_MS)));
    assert_eq!(exhaust(twice.relaunched(), &failed()).generation.0, 4);
}

#[test]
fn the_default_backoff_doubles_from_a_second_to_a_minute_and_is_drawn_from_its_upper_half() {
    for (failures, longest) in [(1, 1_000), (2, 2_000), (6, 32_000), (7, 60_000), (u32::MAX, 60_000)] {
        let delays = (0..=longest).map(|random| Retry::default().delay_ms(failures, random));
        assert_eq!((delays.clone().min(), delays.max()), (Some(longest / 2), Some(longest)));
    }
}

#[test]
fn no_backoff_overflows_or_leaves_its_bounds() {
    let ms = || prop_oneof![0..5u64, 0..100_000u64, any::<u64>(), Just(u64::MAX)];
    for_all((ms(), ms(), 0..200u32, any::<u64>()), |(initial_delay_ms, max_delay_ms, failures, random)| {
        let delay = Retry { initial_delay_ms, max_delay_ms, ..Retry::default() }.delay_ms(failures, random);
        prop_assert!(delay <= max_delay_ms);
        prop_assert!(delay >= max_delay_ms.min(initial_delay_ms) / 2);
        Ok(())
    });
}

#[test]
fn erasing_drops_the_users_words_and_keeps_the_identity() {
    let mut accepted = acceptance(Policy::default());
    (accepted.title, accepted.labels) = (Some("title".into()), [("a".into(), "b".into())].into());
    let erased = Command::new(accepted, None).relaunched().hears(succeeded()).on(Event::Erase);
    assert_eq!(*erased.accepted, acceptance(Policy::default()));
    assert_eq!(erased.index_entries(), []);
    assert_eq!((erased.state, erased.result), (Settled, None));
}
