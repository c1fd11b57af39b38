//! The owner's way out of an unknown outcome.

use quittance_machines::{
    ErrorCode::{CommandResolutionActive, CommandResolutionConflict},
    Generation, Seq,
    command::{Command, CommandState, Event, Liveness, Native, Policy, Progress, Ruling},
};

use crate::support::*;

fn lost(liveness: Liveness) -> Command {
    started(Policy::default()).hears(unknown(liveness))
}

fn abandon(command: &Command, change: impl FnOnce(&mut Ruling)) -> Event {
    let mut request = abandonment(command);
    change(&mut request);
    Event::Abandon(Box::new(request))
}

fn abandoned() -> Command {
    let command = lost(Liveness::Gone);
    command.on(abandon(&command, |_| {}))
}

#[test]
fn an_abandonment_is_recorded_and_claims_no_outcome() {
    let command = abandoned();
    let decided = command.resolution.unwrap();
    assert_eq!((command.state, command.result, command.error), (CommandState::Abandoned, None, None));
    assert_eq!((decided.request_id.as_str(), decided.resolved_at), ("r1", at(NOW_MS)));
    assert_eq!(decided.note.as_deref(), Some("checked by hand"));
}

#[test]
fn the_owner_must_have_seen_this_input_and_this_execution() {
    let mistakes: [fn(&mut Ruling); 4] = [
        |request| request.fingerprint = fingerprint("2"),
        |request| request.native = None,
        |request| request.native = Some(Native { generation: Generation(2), thread_id: None, turn_id: None }),
        |request| request.native.as_mut().unwrap().turn_id = Some("another".into()),
    ];
    for command in [lost(Liveness::Gone), abandoned()] {
        for mistake in mistakes {
            assert_eq!(command.refuses(abandon(&command, mistake)), Some(CommandResolutionConflict));
        }
    }
}

#[test]
fn only_proof_of_life_refuses_and_the_freshest_proof_counts() {
    use Liveness::{Alive, Gone, Unsure};
    for (stored, fresh, is_refused) in [
        (Gone, None, false),
        (Unsure, None, false),
        (Unsure, Some(Unsure), false),
        (Alive, Some(Gone), false),
        (Alive, None, true),
        (Alive, Some(Unsure), false),
        (Gone, Some(Alive), true),
    ] {
        let command = lost(stored);
        let refusal = command.refuses(abandon(&command, |request| request.liveness = fresh));
        assert_eq!(refusal, is_refused.then_some(CommandResolutionActive), "{stored:?}, then {fresh:?}");
    }
}

#[test]
fn the_same_request_rereads_the_decision_and_another_conflicts() {
    let command = abandoned();
    assert_eq!(command.on(abandon(&command, |request| request.note = None)), command);
    let other = abandon(&command, |request| request.request_id = "r2".into());
    assert_eq!(command.refuses(other), Some(CommandResolutionConflict));
}

#[test]
fn an_end_that_comes_after_the_abandonment_is_only_noted() {
    assert_eq!(abandoned().hears(succeeded()), Command { ended_late: true, ..abandoned() });
}

#[test]
fn erasing_drops_the_owners_note_and_keeps_the_decision() {
    let decided = abandoned().on(Event::Erase).resolution.unwrap();
    assert_eq!((decided.request_id.as_str(), decided.note), ("r1", None));
}

#[test]
fn a_command_that_was_queued_in_a_backup_may_still_have_begun_once_it_is_abandoned() {
    let restored = Command::new(acceptance(Policy::default()), None).on(Event::Restore);
    let abandoned = restored.on(abandon(&restored, |_| {}));
    assert!(Progress::QUEUED.after(Seq(1), &restored).after(Seq(1), &abandoned).may_have_begun);
}
