//! Who may do what.

use quittance_engine::{
    Caller, CommandState, ErrorCode::*, NewCommand, OwnerId, decide::TaskEdit, request::ListCommands,
};

use crate::{errand::*, rig::*};

fn become_user(rig: &mut Rig, owner: u64, host_grant: bool) {
    (rig.caller, rig.owner) = (Caller::User { owner: OwnerId(owner), host_grant }, OwnerId(owner));
}

#[test]
fn each_owner_has_their_own_ids() {
    let mut rig = Rig::new();
    rig.jobs("shared mine");
    become_user(&mut rig, 7, false);
    rig.submit(NewCommand { input: Some(json("2")), ..job("shared") }).unwrap();
    rig.finish("shared");
    assert_eq!(rig.list(ListCommands::default()), ["shared"]);
    assert_eq!([code(rig.find("mine")), code(rig.cancel("mine"))], [NotFound; 2]);
    rig.owner = OwnerId(0);
    assert_eq!(rig.state("shared"), CommandState::Dispatching);
}

#[test]
fn a_user_who_selects_another_owner_changes_nothing() {
    let mut rig = Rig::with(errands);
    rig.jobs("a");
    become_user(&mut rig, 7, true);
    rig.owner = OwnerId(0);
    assert_eq!(rig.refusal(|rig| rig.submit(job("b"))).code, PermissionDenied);
    assert_eq!(rig.refusal(|rig| rig.cancel("a")).code, PermissionDenied);
    assert_eq!(rig.refusal(|rig| rig.edit("a", TaskEdit::Archive)).code, PermissionDenied);
    assert_eq!(rig.refusal(|rig| rig.start(Errand::default(), Order::Nothing)).code, PermissionDenied);
}

#[test]
fn programs_on_this_host_need_the_host_grant() {
    let mut rig = Rig::new();
    rig.submit(on("host", "device")).unwrap();
    become_user(&mut rig, 7, false);
    assert_eq!(rig.refusal(|rig| rig.submit(on("host", "user"))).code, PermissionDenied);
    become_user(&mut rig, 7, true);
    rig.submit(on("host", "user")).unwrap();
    assert_eq!(rig.launched(), ["device", "user"]);
}

#[test]
fn a_machine_has_only_the_grant_of_whoever_started_it() {
    let mut rig = Rig::with(errands);
    become_user(&mut rig, 7, false);
    let without = rig.start(Errand::default(), Order::Nothing).unwrap();
    become_user(&mut rig, 7, true);
    let with = rig.start(Errand::default(), Order::Nothing).unwrap();
    rig.restart();
    become_user(&mut rig, 7, true);
    assert_eq!(rig.refusal(|rig| rig.signal(without, submit(on("host", "a")))).code, PermissionDenied);
    rig.signal(with, submit(on("host", "a"))).unwrap();
    assert_eq!(rig.launched(), ["a"]);
}
