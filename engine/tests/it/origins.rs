//! A machine that submits commands follows their receipts, and is asked before each launch.

use quittance_engine::{
    CommandState::*, ErrorCode::*, NewCommand, Retry, Seq, WaitingOn, decide::Input, request::ListCommands,
};

use crate::{errand::*, rig::*};

fn behind(gate: Gate, command: NewCommand) -> (Rig, Seq) {
    let mut rig = Rig::with(errands);
    let errand = rig.start(Errand { gate, ..Errand::default() }, submit(command)).unwrap();
    (rig, errand)
}

#[test]
fn an_origin_hears_each_change_in_the_commit_that_makes_it() {
    let (mut rig, errand) = behind(Gate::Open, job("a"));
    assert_eq!(rig.errand(errand).heard, ["queued", "dispatching"]);
    for (evidence, state) in [(running(), "started"), (succeeded(), "settled")] {
        let batch = rig.decide(vec![rig.word("a", evidence)]).unwrap();
        rig.store.commit(batch).unwrap();
        rig.crash();
        assert_eq!((rig.state("a").name(), rig.errand(errand).heard.pop().unwrap().as_str()), (state, state));
    }
    assert_eq!(rig.errand(errand).heard.len(), 4);
}

#[test]
fn the_next_command_of_a_chain_launches_in_the_commit_that_ends_the_last() {
    let mut rig = Rig::with(errands);
    rig.start(Errand { sequels: 2, ..Errand::default() }, submit(job("first"))).unwrap();
    let before = rig.store.commits();
    assert_eq!(rig.run_all(), "first sequel/1 sequel/0");
    assert_eq!(rig.store.commits(), before + 3);
}

#[test]
fn every_attempt_gets_fresh_context_outside_the_fingerprint() {
    let command = || NewCommand { retry: Some(Retry::attempts(2)), ..job("a") };
    let (mut rig, errand) = behind(Gate::Open, command());
    assert_eq!(rig.launches["a"].1.context, None);
    rig.report("a", failed());
    rig.signal(errand, change(|errand| errand.tag = Some("fresh".into()))).unwrap();
    rig.advance(1_000);
    assert_eq!(rig.launches["a"].1.context, Some(json(r#""fresh""#)));
    assert_eq!(rig.submit(command()).unwrap().state, Dispatching);
}

#[test]
fn a_command_told_to_wait_says_why_takes_no_slot_and_goes_when_its_origin_relents() {
    let (mut rig, errand) = behind(Gate::Shut, job("t/1"));
    rig.restart_with(|catalog| {
        errands(catalog);
        catalog.settings.max_running = 1;
    });
    rig.jobs("t/2 free");
    assert_eq!(rig.run_all(), "free");
    rig.signal(errand, change(|_| {})).unwrap();
    assert_eq!(["t/1", "t/2"].map(|name| rig.waits_on(name)), [Some(WaitingOn::Question), Some(WaitingOn::Task)]);
    assert_eq!(rig.deadline, None);
    rig.signal(errand, change(|errand| errand.gate = Gate::Open)).unwrap();
    assert_eq!(rig.run_all(), "t/1 t/2");
}

#[test]
fn cancelling_a_command_that_was_told_to_wait_frees_its_task() {
    let (mut rig, _) = behind(Gate::Shut, job("t/1"));
    rig.jobs("t/2");
    rig.cancel("t/1").unwrap();
    assert_eq!(rig.run_all(), "t/2");
}

#[test]
fn authority_withdrawn_while_a_command_is_queued_cancels_it_at_launch() {
    let mut rig = Rig::with(errands);
    rig.jobs("t/1");
    let settings = rig.start(Errand::default(), Order::Nothing).unwrap();
    let errand = rig.start(Errand { gate: Gate::Like(settings), ..Errand::default() }, submit(job("t/2"))).unwrap();
    rig.jobs("t/3");
    rig.signal(settings, change(|settings| settings.gate = Gate::Revoked)).unwrap();
    assert_eq!(rig.run_all(), "t/1 t/3");
    assert_eq!(rig.receipt("t/2").error.unwrap().message, "the errand was called off");
    assert_eq!(rig.errand(errand).heard, ["queued", "cancelled"]);
}

#[test]
fn an_origin_can_ask_its_command_to_stop() {
    let (mut rig, errand) = behind(Gate::Open, job("a"));
    rig.signal(errand, Order::Do(vec![Deed::Cancel("a")])).unwrap();
    assert_eq!(rig.asked_to_stop(), ["a"]);
}

#[test]
fn an_origin_may_repeat_its_own_id_but_not_adopt_anothers() {
    let (mut rig, errand) = behind(Gate::Open, job("own"));
    rig.jobs("callers");
    rig.signal(errand, submit(job("own"))).unwrap();
    assert_eq!(rig.refusal(|rig| rig.signal(errand, submit(job("callers")))).code, CommandConflict);
    assert_eq!(rig.refusal(|rig| rig.start(Errand::default(), submit(job("own")))).code, CommandConflict);
    assert_eq!(rig.launched(), ["own", "callers"]);
}

#[test]
fn an_origin_that_refuses_a_receipt_does_not_undo_what_the_runner_saw() {
    let (mut rig, errand) = behind(Gate::Open, job("a"));
    rig.signal(errand, change(|errand| errand.deaf = true)).unwrap();
    rig.finish("a");
    assert_eq!(rig.state("a"), Settled);
    assert_eq!(rig.causes("errand", errand), "created order hear hear order refused_receipt");
}

#[test]
fn a_host_without_the_origins_code_leaves_its_commands_for_one_that_has_it() {
    let (mut rig, errand) = behind(Gate::Open, job("running"));
    rig.batch(vec![Input::Drain]);
    rig.signal(errand, submit(job("queued"))).unwrap();
    rig.restart_with(|_| {});
    assert_eq!((rig.launched().len(), rig.waits_on("queued")), (0, Some(WaitingOn::Paused)));
    assert_eq!(rig.refusal(|rig| rig.try_report("running", succeeded())).code, Conflict);
    assert!(rig.refusal(|rig| rig.cancel("queued")).message.contains("errand"));
    rig.restart_with(errands);
    assert_eq!([rig.asked(), rig.launched()], [["running"], ["queued"]]);
}

#[test]
fn an_origin_that_resubmits_whatever_it_revokes_cannot_hold_the_writer() {
    // It gives up by itself, so that the test ends if the engine sets no bound.
    let errand = Errand { gate: Gate::Revoked, sequels: 10_100, ..Errand::default() };
    let mut rig = Rig::with(errands);
    rig.start(errand, submit(job("first"))).unwrap();
    assert_ne!(rig.list(ListCommands { limit: Some(1), ..Default::default() }), ["sequel/0"], "one batch ran them all");
}
