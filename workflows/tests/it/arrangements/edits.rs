//! Changing, pausing and deleting an arrangement.

use quittance_engine::{CommandState, ErrorCode, Evidence, Json, Retry, Secrets};
use quittance_workflows::arrangement::protocol::{Automation, CatchUp, ListAutomations, Overlap};

use super::rig::{NONE, Rig, Setup, at, every, failed, once, refused, succeeded};

const EDITS: [fn(&mut Rig); 3] = [
    |rig| rig.toggle(false).unwrap(),
    |rig| rig.delete(None).unwrap(),
    |rig| rig.update(Automation { name: "renamed".into(), ..rig.get() }).unwrap(),
];

#[test]
fn each_edit_cancels_the_runs_that_have_not_begun() {
    for edit in EDITS {
        let no_slots = Setup { has_no_slots: true, ..Setup::default() };
        let mut rig = Rig::with(no_slots, Automation { overlap: Overlap::QueueAll, ..every(10) });
        rig.run_until(20);
        assert_eq!(rig.history(), "10 queued, 20 waiting");
        edit(&mut rig);
        rig.setup = Setup::default();
        rig.restart_at(21);
        assert_eq!((rig.launched(), rig.history()), (vec![], "10 cancelled, 20 cancelled".into()));
    }
}

#[test]
fn a_run_that_has_begun_keeps_its_receipt_but_gets_no_new_attempt() {
    let never_began = Evidence::NeverBegan { reason: "fenced".into() };
    let ends = [
        (succeeded(), CommandState::Settled),
        (failed(), CommandState::Cancelled),
        (never_began, CommandState::Cancelled),
    ];
    for (edit, (evidence, state)) in EDITS.into_iter().flat_map(|edit| ends.clone().map(|end| (edit, end))) {
        let mut automation = every(10);
        automation.command.as_mut().unwrap().retry = Some(Retry::default());
        let mut rig = Rig::new(automation);
        rig.run_until(10);
        edit(&mut rig);
        rig.report(10, evidence);
        rig.run_until(19);
        assert_eq!((rig.launched(), rig.receipt(10).state), (vec![10], state));
        assert_eq!(rig.run(10).state, state.name());
    }
}

#[test]
fn claiming_a_one_time_job_and_cancelling_it_cannot_both_win() {
    let mut early = Rig::new(once(10));
    early.run_until(9);
    early.delete(Some(1)).unwrap();
    assert_eq!(early.succeed_until(20), NONE);

    let mut late = Rig::new(once(10));
    late.now.wall = at(10);
    refused(late.delete(Some(1)), ErrorCode::Conflict, "has been claimed");
    assert_eq!(late.launched(), [10]);
}

#[test]
fn the_slots_of_a_pause_are_not_caught_up_but_a_one_time_slot_is_kept() {
    for (automation, runs) in [(every(10), [40]), (once(10), [10])] {
        let mut rig = Rig::new(Automation { enabled: Some(false), ..automation });
        assert_eq!((rig.succeed_until(35), rig.get().next_run_at), (vec![], None));
        rig.toggle(true).unwrap();
        assert_eq!(rig.succeed_until(45), runs);
    }
}

#[test]
fn an_update_keeps_the_rhythm_unless_it_changes_the_schedule() {
    let mut rig = Rig::new(every(10));
    rig.run_until(4);
    let mut changed = rig.get();
    changed.command.as_mut().unwrap().input = Json::string("new");
    rig.update(changed).unwrap();
    assert_eq!((rig.succeed_until(13), rig.run(10).version), (vec![10], 2));
    assert_eq!(rig.launches[&10].1.payload.input, Json::string("new"));
    rig.update(every(5)).unwrap();
    assert_eq!(rig.succeed_until(23), [18, 23]);
}

#[test]
fn a_repeated_request_changes_nothing_and_another_is_a_conflict() {
    let mut rig = Rig::new(once(10));
    rig.run_until(11);
    rig.create(once(10)).unwrap();
    refused(rig.create(every(5)), ErrorCode::Conflict, "another definition");
    let update = Automation { version: 2, ..every(5) };
    rig.update(update.clone()).unwrap();
    rig.update(update).unwrap();
    refused(rig.update(Automation { version: 2, ..every(6) }), ErrorCode::Conflict, "at version 3, not 2");
}

#[test]
fn a_deleted_id_is_gone_until_it_is_made_again_and_its_last_run_is_still_an_overlap() {
    let mut rig = Rig::new(every(10));
    rig.run_until(10);
    rig.delete(None).unwrap();
    assert!(rig.view(|view| view.automations(ListAutomations::default())).unwrap().items.is_empty());
    let asked =
        [rig.view(|view| view.automation("a")).map(drop), rig.toggle(true), rig.update(every(1)), rig.run_now("r")];
    asked.into_iter().for_each(|reply| refused(reply, ErrorCode::NotFound, "arrangement \"a\""));
    rig.create(every(5)).unwrap();
    rig.run_until(15);
    assert_eq!(rig.history(), "10 dispatching, 15 skipped");
}

#[test]
fn a_definition_that_could_never_run_is_refused_and_stores_nothing() {
    let mut rig = Rig::empty(Setup::default());
    let with_runtime = |runtime: &str| {
        let mut automation = every(10);
        automation.command.as_mut().unwrap().runtime = runtime.into();
        automation
    };
    refused(rig.create(once(-1)), ErrorCode::BadRequest, "has passed");
    refused(rig.create(every(u64::MAX)), ErrorCode::BadRequest, "can never fire");
    refused(rig.create(with_runtime("nobody")), ErrorCode::UnknownRuntime, "nobody");
    refused(rig.create(with_runtime("host")), ErrorCode::BadRequest, "command: input");
    refused(rig.create(Automation { catch_up: CatchUp::All, ..every(10) }), ErrorCode::BadRequest, "catchUpWindowMs");
    refused(rig.view(|view| view.automation("a")), ErrorCode::NotFound, "");
}

#[test]
fn secrets_are_never_returned_and_stay_only_with_the_command_that_they_came_with() {
    let (mut automation, secrets) = (every(10), Secrets([("KEY".into(), "hunter2".into())].into()));
    automation.command.as_mut().unwrap().secrets = Some(secrets.clone());
    let mut rig = Rig::new(automation);
    assert!(!Json::encode(&rig.get()).unwrap().as_str().contains("hunter2"));
    rig.update(Automation { name: "renamed".into(), ..rig.get() }).unwrap();
    rig.run_until(10);
    assert_eq!(rig.launches[&10].1.payload.secrets, secrets);
    let mut elsewhere = rig.get();
    elsewhere.command.as_mut().unwrap().runtime = "worker:mine".into();
    refused(rig.update(elsewhere), ErrorCode::BadRequest, "needs its secrets again");
}
