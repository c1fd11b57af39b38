//! Every (state, event) pair of the command machine, against a table that shares no code with it.

use std::collections::BTreeSet;

use quittance_machines::{
    ErrorCode::{self, CommandResolutionActive, CommandResolutionConflict, Conflict, QuestionClosed, StaleAttempt},
    Explorable, Generation, Machine, Moment, Step,
    command::{
        Command, Decision,
        Effect::{self, DropInput, Release, Stop, Withdraw},
        Event, Evidence, Liveness, StopReason,
    },
    reachable,
};

use self::Expect::{Ignored, Refused, Stays, To};
use crate::support::{Drive, unknown};

const OPEN: &str = "dispatching started recovery_required";
const FINISHED: &str = "settled awaiting_user failed cancelled abandoned";
const ENDS: &str = "succeeded asked failed stopped interrupted";
const OTHER_REPORTS: &str = "never_began running unknown unavailable";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Expect<'a> {
    To(&'a str, &'a [Effect]),
    /// It is stored, in the same state.
    Stays(&'a [Effect]),
    Ignored,
    Refused(ErrorCode),
}

type Guard = fn(&Command, &Event) -> bool;

/// States, events, a condition and what follows. The first row that fits counts.
const TABLE: &[(&str, &str, Guard, Expect<'static>)] = &[
    ("awaiting_user", "answered restore", is_asking, Stays(&[])),
    ("awaiting_user", "cancel", is_asking, Stays(&[Withdraw])),
    ("awaiting_user", "erase", is_asking, Refused(Conflict)),
    (FINISHED, "answered", always, Refused(QuestionClosed)),
    (OPEN, "answered", always, Refused(QuestionClosed)),
    ("queued", "answered", always, Refused(QuestionClosed)),
    ("recovery_required", ENDS, is_restored, Refused(StaleAttempt)),
    ("recovery_required", OTHER_REPORTS, is_restored, Refused(StaleAttempt)),
    ("recovery_required", "cancel", |command, event| command.restored && !cancel_asked(command, event), Stays(&[])),
    (
        "recovery_required",
        "release",
        |command, event| command.restored && cancel_asked(command, event),
        To("cancelled", &[DropInput]),
    ),
    ("recovery_required", "release", is_restored, To("queued", &[])),
    (OPEN, "release", was_released, Ignored),
    ("queued settled awaiting_user failed cancelled", "release", was_released, Ignored),
    (OPEN, "release", always, Refused(CommandResolutionConflict)),
    ("queued settled awaiting_user failed cancelled abandoned", "release", always, Refused(CommandResolutionConflict)),
    ("queued dispatching started", "restore", always, To("recovery_required", &[])),
    ("recovery_required", "restore", always, Stays(&[])),
    (FINISHED, "restore", always, Refused(Conflict)),
    ("queued", "dispatch", has_timer, Refused(Conflict)),
    ("queued", "dispatch", always, To("dispatching", &[])),
    ("queued", "timer", has_timer, Stays(&[])),
    ("queued", "timer", always, Ignored),
    ("queued", "cancel revoke", always, To("cancelled", &[DropInput])),
    ("queued", ENDS, always, Refused(StaleAttempt)),
    ("queued", OTHER_REPORTS, always, Refused(StaleAttempt)),
    ("queued", "erase", always, Refused(Conflict)),
    (OPEN, "dispatch revoke erase", always, Refused(Conflict)),
    (OPEN, "timer", has_timer, Stays(&[Stop])),
    (OPEN, "timer", always, Ignored),
    (OPEN, "cancel", cancel_asked, Ignored),
    (OPEN, "cancel", always, Stays(&[Stop])),
    ("dispatching recovery_required", "running", always, To("started", &[])),
    ("started", "running", always, Ignored),
    (OPEN, "unavailable", always, Ignored),
    (OPEN, "asked", cancel_asked, To("awaiting_user", &[Release, Withdraw, DropInput])),
    (OPEN, "asked", always, To("awaiting_user", &[Release, DropInput])),
    (OPEN, "succeeded", always, To("settled", &[Release, DropInput])),
    (OPEN, "never_began stopped", cancel_asked, To("cancelled", &[Release, DropInput])),
    (OPEN, "never_began", always, To("queued", &[Release])),
    (OPEN, "failed", may_retry, To("queued", &[Release])),
    (OPEN, "stopped interrupted", may_repeat, To("queued", &[Release])),
    (OPEN, "failed stopped interrupted", always, To("failed", &[Release, DropInput])),
    (OPEN, "unknown", may_repeat_and_is_gone, To("queued", &[Release])),
    ("dispatching started", "unknown", always, To("recovery_required", &[])),
    ("recovery_required", "unknown", is_no_news, Ignored),
    ("recovery_required", "unknown", always, Stays(&[])),
    ("recovery_required", "abandon", known_alive, Refused(CommandResolutionActive)),
    ("recovery_required", "abandon", always, To("abandoned", &[Release, DropInput])),
    (
        "queued dispatching started settled awaiting_user failed cancelled",
        "abandon",
        always,
        Refused(CommandResolutionConflict),
    ),
    ("abandoned", "abandon", always, Ignored),
    ("abandoned", ENDS, |command, _| !command.ended_late, Stays(&[])),
    (FINISHED, ENDS, always, Ignored),
    (FINISHED, OTHER_REPORTS, always, Refused(StaleAttempt)),
    (FINISHED, "cancel timer", always, Ignored),
    (FINISHED, "dispatch revoke", always, Refused(Conflict)),
    (FINISHED, "erase", |command, _| command.erased, Ignored),
    (FINISHED, "erase", always, Stays(&[])),
];

fn always(_: &Command, _: &Event) -> bool {
    true
}

fn is_restored(command: &Command, _: &Event) -> bool {
    command.restored
}

fn was_released(command: &Command, _: &Event) -> bool {
    command.resolution.as_ref().is_some_and(|decided| decided.decision == Decision::Release)
}

fn is_asking(command: &Command, _: &Event) -> bool {
    !command.open_questions.is_empty()
}

fn has_timer(command: &Command, _: &Event) -> bool {
    command.wake_at.is_some()
}

fn cancel_asked(command: &Command, _: &Event) -> bool {
    command.stop == Some(StopReason::Cancel)
}

fn has_attempts_left(command: &Command, event: &Event) -> bool {
    let allowed = command.accepted.policy.retry.map_or(3, |retry| retry.max_attempts.get());
    !cancel_asked(command, event) && command.generation.0 - command.false_starts < allowed
}

fn may_retry(command: &Command, event: &Event) -> bool {
    command.accepted.policy.retry.is_some() && has_attempts_left(command, event)
}

fn may_repeat(command: &Command, event: &Event) -> bool {
    command.accepted.policy.idempotent && has_attempts_left(command, event)
}

fn may_repeat_and_is_gone(command: &Command, event: &Event) -> bool {
    may_repeat(command, event) && reported_liveness(event) == Some(Liveness::Gone)
}

fn is_no_news(command: &Command, event: &Event) -> bool {
    known_liveness(command) == reported_liveness(event)
}

fn known_alive(command: &Command, _: &Event) -> bool {
    known_liveness(command) == Some(Liveness::Alive)
}

fn known_liveness(command: &Command) -> Option<Liveness> {
    command.uncertainty.as_ref().map(|known| known.liveness)
}

fn reported_liveness(event: &Event) -> Option<Liveness> {
    match event {
        Event::Report(_, Evidence::Unknown(uncertainty)) => Some(uncertainty.liveness),
        _ => None,
    }
}

#[test]
fn every_pair_of_state_and_event_does_what_the_table_says() {
    let cells = |row: usize| {
        let (states, events, ..) = TABLE[row];
        states.split(' ').flat_map(move |state| events.split(' ').map(move |event| (row, state, event)))
    };
    let mut untried: BTreeSet<_> = (0..TABLE.len()).flat_map(cells).collect();
    let all = untried.clone();
    for command in reachable::<Command>() {
        let unsure = Event::Report(command.generation, unknown(Liveness::Unsure));
        for event in command.sample_events().into_iter().chain([unsure]) {
            let (state, cause) = (command.state.name(), Command::cause(&event));
            let row =
                (0..TABLE.len()).find(|&row| all.contains(&(row, state, cause)) && TABLE[row].2(&command, &event));
            let row = row.unwrap_or_else(|| panic!("the table has no row for {cause} in {state}"));
            untried.remove(&(row, state, cause));

            let step = command.step(&event, Moment::default());
            let actual = match &step {
                Ok(Step::Moved { next, effects }) if next.state == command.state => Stays(effects),
                Ok(Step::Moved { next, effects }) => To(next.state.name(), effects),
                Ok(Step::Ignored) => Ignored,
                Err(refusal) => Refused(refusal.code),
            };
            assert_eq!(actual, TABLE[row].3, "{event:?} on {command:?}");
        }
    }
    assert!(untried.is_empty(), "no sample reaches {untried:?}");
}

#[test]
fn a_report_about_any_other_generation_is_stale_in_every_state() {
    for command in reachable::<Command>() {
        for event in command.sample_events() {
            let Event::Report(Generation(current), evidence) = event else { continue };
            for other in (0..=current + 1).filter(|&other| other != current) {
                let report = Event::Report(Generation(other), evidence.clone());
                assert_eq!(command.refuses(report), Some(StaleAttempt), "{other}: {evidence:?} on {command:?}");
            }
        }
    }
}

#[test]
fn only_a_dispatch_makes_a_new_generation() {
    for command in reachable::<Command>() {
        for event in command.sample_events() {
            let Ok(Step::Moved { next, .. }) = command.step(&event, Moment::default()) else { continue };
            let expected = command.generation.0 + u32::from(matches!(event, Event::Dispatch));
            assert_eq!(next.generation.0, expected, "{event:?} on {command:?}");
        }
    }
}

#[test]
fn a_finished_command_keeps_no_timer_wish_or_doubt() {
    for command in reachable::<Command>() {
        assert_eq!(command.state.is_finished(), FINISHED.split(' ').any(|state| state == command.state_name()));
        assert_eq!(command.is_finished(), command.state.is_finished() && command.open_questions.is_empty());
        if command.state.is_finished() {
            assert_eq!((command.wake_at(), command.stop, command.uncertainty), (None, None, None));
        }
    }
}
