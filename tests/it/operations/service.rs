//! The systemd unit. The test plays the service manager's part, as the unit sets it.

use std::{fs, os::unix::net::UnixDatagram};

use quittance::CommandState;

use super::get;
use crate::support::{BEGIN, Cli, DEADLINE, HOLD, QUITTANCE, Scratch, Server};

const UNIT: &str = include_str!("../../../packaging/quittance.service");

#[test]
#[ignore = "needs systemd-analyze, which scripts/test installs"]
fn systemd_finds_nothing_wrong_with_the_unit() {
    let scratch = Scratch::new();
    fs::create_dir_all(scratch.path(".cargo/bin")).unwrap();
    std::os::unix::fs::symlink(QUITTANCE, scratch.path(".cargo/bin/quittance")).unwrap();
    scratch.write("quittance.service", UNIT);
    let verify = Cli::new(&scratch, "systemd-analyze").env("XDG_RUNTIME_DIR", scratch.root());
    let verified = verify.args(["--user", "--man=no", "verify", "./quittance.service"]).exits(0);
    assert!(!verified.err().contains("quittance.service"), "{}", verified.err());
}

#[test]
fn it_tells_when_it_is_ready_and_stopping_and_a_program_outlives_the_restart() {
    let setting = |key: &str| UNIT.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix('=')).unwrap();
    assert_eq!(["Type", "KillMode"].map(setting), ["notify", "process"]);
    let scratch = Scratch::new();
    let manager = UnixDatagram::bind(scratch.path("notify")).unwrap();
    manager.set_read_timeout(Some(DEADLINE)).unwrap();
    let hear = || {
        let mut message = [0; 64];
        let length = manager.recv(&mut message).unwrap();
        String::from_utf8_lossy(&message[..length]).trim().to_owned()
    };
    let start = || {
        let arguments: Vec<_> = setting("ExecStart").split(' ').skip(1).collect();
        let server = Server::start(&scratch, scratch.cli(&arguments).env("NOTIFY_SOCKET", scratch.path("notify")));
        assert_eq!((hear().as_str(), get(&server.endpoint, "/health", None).0), ("READY=1", 200));
        server
    };
    let server = start();
    server.rpc.create(&scratch.command("job", &format!("{BEGIN}; {HOLD}; test -z \"$NOTIFY_SOCKET\"")));
    let began = scratch.began(1);
    server.stop();
    assert_eq!(hear(), "STOPPING=1");

    let server = start();
    assert!(began.program.is_alive());
    scratch.release();
    server.rpc.wait_for_state("job", "job", CommandState::Settled);
    assert_eq!(scratch.executions(), 1);
}
