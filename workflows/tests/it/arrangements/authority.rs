//! Who may make an arrangement run programs on the host.

use quittance_engine::{Caller, ErrorCode, OwnerId};
use quittance_workflows::arrangement::protocol::{Automation, CommandTemplate};

use super::rig::{Rig, every, refused};

const USER: Caller = Caller::User { owner: OwnerId(0), host_grant: false };

fn on_host(input: &str) -> Automation {
    Automation { command: Some(CommandTemplate::new("host", input.parse().unwrap())), ..every(10) }
}

#[test]
fn without_the_host_grant_a_user_can_stop_a_host_program_and_never_start_one() {
    let mut rig = Rig::new(on_host("1"));
    rig.caller = USER;
    rig.create(on_host("1")).unwrap();
    assert_eq!(rig.succeed_until(10), [10]);
    rig.toggle(false).unwrap();
    let resumed = Automation { enabled: Some(true), ..rig.get() };
    let tries = [rig.update(on_host("2")), rig.update(resumed), rig.toggle(true), rig.run_now("r"), rig.backfill(0, 0)];
    tries.into_iter().for_each(|reply| refused(reply, ErrorCode::PermissionDenied, "host grant"));
    rig.delete(None).unwrap();
    refused(rig.create(on_host("1")), ErrorCode::PermissionDenied, "host grant");
    assert_eq!(rig.history(), "10 settled");
}

#[test]
fn the_grant_comes_from_whoever_set_the_command_last() {
    let mut rig = Rig::new(on_host("1"));
    rig.caller = USER;
    rig.update(every(10)).unwrap();
    assert_eq!(rig.succeed_until(10), [10]);
    rig.caller = Caller::Device;
    rig.update(on_host("2")).unwrap();
    assert_eq!(rig.succeed_until(20), [20]);
}
