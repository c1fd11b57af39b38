//! Pausing a task or a runner, and forcing a command past capacity.

use std::{num::NonZeroU32, time::Duration};

use quittance_engine::{
    Caller,
    CommandState::*,
    ErrorCode, Evidence, Liveness, NewCommand, Outcome, OwnerId, Question, Rate, Receipt, Result, RunnerLimits,
    WaitingOn,
    decide::{Action, Effect, Input, PollId, PollOffer, TaskEdit},
    request::ListPauses,
};

use crate::rig::*;

fn pause_runner(rig: &mut Rig, runtime: &str, pause: bool) -> Result<()> {
    rig.act(Action::PauseRunner(runtime.into(), pause)).map(drop)
}

fn force(rig: &mut Rig, name: &str) -> Result<Receipt> {
    rig.act(Action::ForceStart(named(name))).map(receipt_of)
}

#[track_caller]
fn assert_not_forced(rig: &mut Rig, name: &str, obstacle: &str) {
    let error = rig.refusal(|rig| force(rig, name));
    assert!(error.code == ErrorCode::Conflict && error.message.contains(obstacle), "{name}: {error}");
}

/// Its one slot is taken by `busy`.
fn full() -> Rig {
    let mut rig = Rig::with_settings(|settings| {
        settings.max_running = 1;
        let rate = Some(Rate::new(NonZeroU32::MIN, Duration::from_secs(1)));
        settings.runners.insert("other".into(), RunnerLimits { max_running: None, rate });
    });
    rig.jobs("busy");
    assert_eq!(rig.launched(), ["busy"]);
    rig
}

fn poll(rig: &mut Rig, runtime: &str) {
    let poll = PollOffer { id: PollId(1), runtime: runtime.into(), max: 1, owners: None };
    rig.batch(vec![Input::Poll { caller: Caller::Device, poll }]).remove(0).unwrap();
}

fn deliveries(rig: &Rig) -> usize {
    rig.effects.iter().filter(|effect| matches!(effect, Effect::Deliver(..))).count()
}

#[test]
fn a_paused_task_lets_what_runs_end_and_holds_the_rest_across_a_restart() {
    let mut rig = Rig::new();
    rig.jobs("t/1 t/2");
    assert!(rig.edit("t", TaskEdit::Pause).unwrap().paused);
    assert_eq!(rig.waits_on("t/2"), Some(WaitingOn::Paused));
    rig.jobs("t/3 free");
    assert_eq!(rig.run_all(), "t/1 free");
    rig.restart();
    assert_eq!(rig.launched(), NONE);
    assert_eq!(["t/2", "t/3"].map(|name| rig.waits_on(name)), [Some(WaitingOn::Paused); 2]);
    assert!(!rig.edit("t", TaskEdit::Resume).unwrap().paused);
    assert_eq!(rig.waits_on("t/3"), Some(WaitingOn::Task));
    assert_eq!(rig.run_all(), "t/2 t/3");
}

#[test]
fn a_task_that_is_paused_while_it_waits_for_a_slot_gives_up_its_place_and_can_still_be_cancelled() {
    let mut rig = full();
    rig.jobs("first second");
    rig.edit("first", TaskEdit::Pause).unwrap();
    rig.edit("first", TaskEdit::Pause).unwrap();
    rig.finish("busy");
    assert_eq!(rig.run_all(), "second");
    assert_eq!(rig.cancel("first").unwrap().state, Cancelled);
    rig.jobs("first/later");
    assert_eq!(rig.waits_on("first/later"), Some(WaitingOn::Paused));
}

#[test]
fn a_paused_runner_holds_every_owners_commands_and_no_other_runners() {
    let mut rig = Rig::new();
    rig.jobs("t/1 t/2");
    pause_runner(&mut rig, "job", true).unwrap();
    assert_eq!(rig.waits_on("t/2"), Some(WaitingOn::Paused));
    rig.owner = OwnerId(7);
    rig.submit_all([job("theirs"), on("other", "elsewhere")]);
    assert_eq!(rig.run_all(), "t/1 elsewhere");
    rig.restart();
    rig.owner = OwnerId(7);
    assert_eq!((rig.launched().len(), rig.waits_on("theirs")), (0, Some(WaitingOn::Paused)));
    pause_runner(&mut rig, "job", false).unwrap();
    assert_eq!(rig.run_all(), "t/2 theirs");
}

#[test]
fn a_workers_runtime_can_be_paused_before_it_is_first_used_and_passes_that_to_no_other() {
    let mut rig = Rig::new();
    pause_runner(&mut rig, "worker:a", true).unwrap();
    rig.submit(on("worker:a", "gone")).unwrap();
    rig.cancel("gone").unwrap();
    rig.submit_all([on("worker:b", "b"), on("worker:a", "a")]);
    poll(&mut rig, "worker:a");
    assert_eq!(["a", "b"].map(|name| rig.waits_on(name)), [Some(WaitingOn::Paused), Some(WaitingOn::Worker)]);
    poll(&mut rig, "worker:b");
    assert_eq!(deliveries(&rig), 1);
    pause_runner(&mut rig, "worker:a", false).unwrap();
    assert_eq!(deliveries(&rig), 2);
}

#[test]
fn a_pause_does_not_hide_an_unknown_outcome() {
    let mut rig = Rig::new();
    rig.jobs("t/1 t/2");
    rig.report("t/1", unknown(Liveness::Gone));
    rig.edit("t", TaskEdit::Pause).unwrap();
    assert_eq!(rig.waits_on("t/2"), Some(WaitingOn::Recovery));
}

#[test]
fn pauses_are_listed_in_pages_until_they_end_or_their_task_is_deleted() {
    let mut rig = Rig::new();
    rig.jobs("a b c d");
    rig.run_all();
    ["a", "b", "c", "d"].into_iter().for_each(|task| drop(rig.edit(task, TaskEdit::Pause).unwrap()));
    rig.edit("a", TaskEdit::Archive).unwrap();
    rig.edit("b", TaskEdit::Resume).unwrap();
    rig.edit("c", TaskEdit::Delete).unwrap();
    pause_runner(&mut rig, "job", true).unwrap();
    let page = |owner, cursor| rig.reader().pauses(OwnerId(owner), &ListPauses { cursor, limit: Some(1) }).unwrap();
    let first = page(0, None);
    let second = page(0, first.next_cursor);
    assert_eq!([&first.items, &second.items].map(|items| items[0].task_id.as_str()), ["d", "a"]);
    assert_eq!((first.runtimes, second.next_cursor, page(7, None).items), (vec!["job".into()], None, Vec::new()));
}

#[test]
fn a_user_pauses_their_own_task_and_only_the_device_pauses_a_runner_or_forces() {
    let mut rig = full();
    rig.jobs("a");
    assert_eq!(rig.refusal(|rig| pause_runner(rig, "jbo", true)).code, ErrorCode::UnknownRuntime);
    assert_eq!(rig.refusal(|rig| rig.edit("none", TaskEdit::Pause)).code, ErrorCode::NotFound);
    rig.caller = Caller::User { owner: OwnerId(0), host_grant: true };
    assert_eq!(rig.refusal(|rig| pause_runner(rig, "job", true)).code, ErrorCode::PermissionDenied);
    assert_eq!(rig.refusal(|rig| force(rig, "a")).code, ErrorCode::PermissionDenied);
    assert!(rig.edit("a", TaskEdit::Pause).unwrap().paused);
}

#[test]
fn a_forced_command_launches_once_past_capacity_and_then_takes_a_slot() {
    let mut rig = full();
    rig.jobs("waiting urgent");
    let forced = force(&mut rig, "urgent").unwrap();
    assert_eq!((forced.state, force(&mut rig, "urgent").unwrap().state), (Dispatching, Dispatching));
    assert_eq!(rig.launched(), ["urgent"]);
    assert_eq!(rig.causes("command", forced.machine_id), "accepted force_start dispatch");
    rig.finish("busy");
    assert_eq!(rig.launched(), NONE);
    rig.finish("urgent");
    assert_eq!(rig.launched(), ["waiting"]);
}

#[test]
fn forcing_passes_nothing_but_capacity() {
    let mut rig = full();
    rig.jobs("busy/next asking/1 lost/1 paused");
    rig.submit_all([
        NewCommand { not_before: Some(rig.in_ms(60_000)), ..job("later") },
        on("other", "paced"),
        on("other", "too-soon"),
        on("function", "idle"),
        on("worker:w", "unserved"),
    ]);
    ["asking/1", "lost/1", "paced"].into_iter().for_each(|name| drop(force(&mut rig, name).unwrap()));
    let question: Question = serde_json::from_str(r#"{"id": "q", "prompt": "Go on?"}"#).unwrap();
    rig.report("asking/1", Evidence::Ended(Outcome::AwaitingUser(vec![question])));
    rig.report("lost/1", unknown(Liveness::Gone));
    rig.jobs("asking/2 lost/2");
    rig.edit("paused", TaskEdit::Pause).unwrap();
    pause_runner(&mut rig, "function", true).unwrap();
    for (name, obstacle) in [
        ("busy/next", "earlier work"),
        ("asking/2", "question"),
        ("lost/2", "unknown outcome"),
        ("later", "its time"),
        ("too-soon", "rate"),
        ("paused", "pause"),
        ("idle", "pause"),
        ("unserved", "worker"),
    ] {
        assert_not_forced(&mut rig, name, obstacle);
    }
    assert_eq!(force(&mut rig, "lost/1").unwrap().state, RecoveryRequired);
    assert_eq!(rig.launched(), ["asking/1", "lost/1", "paced"]);

    poll(&mut rig, "worker:w");
    assert_eq!((force(&mut rig, "unserved").unwrap().state, deliveries(&rig)), (Dispatching, 1));
}

#[test]
fn a_pause_a_cancel_or_a_stop_later_in_the_same_batch_holds_against_a_force() {
    let mut rig = full();
    rig.jobs("a b c");
    let force = |rig: &Rig, name| rig.request(Action::ForceStart(named(name)));
    let pause = rig.request(Action::EditTask("a".into(), TaskEdit::Pause));
    rig.batch(vec![force(&rig, "a"), pause, force(&rig, "b"), rig.request(Action::Cancel(named("b")))]);
    rig.batch(vec![force(&rig, "c"), Input::Drain]);
    assert_eq!(rig.launched(), NONE);
}
