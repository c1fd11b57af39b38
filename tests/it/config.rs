//! `quittance.toml`, and the key that it may name.

use std::fs;

use quittance::{CommandState, WaitingOn};

use crate::support::{BEGIN, HOLD, Scratch, mode_of};

/// What the second of two programs waits on under a configuration.
fn second_waits_on(toml: &str) -> Option<WaitingOn> {
    let scratch = Scratch::new();
    scratch.configure(toml);
    let server = scratch.serve();
    server.rpc.create(&scratch.command("first", &format!("{BEGIN}; {HOLD}")));
    scratch.began(1);
    server.rpc.create(&scratch.command("second", "true"));
    server.rpc.get("second", "second").waiting_on
}

#[test]
fn a_mistake_is_named_and_no_store_is_made() {
    let scratch = Scratch::new();
    for (toml, named) in [
        ("max_runing = 4", "max_runing"),
        ("[runners.process]\nrat = \"1/s\"", "`rat`"),
        ("[runners.proces]", "`proces`"),
        ("max_running = 0", "max_running"),
        ("max_running = \"many\"", "max_running"),
        ("[runners.process]\nrate = \"fast\"", "10/s"),
        ("[runners.process]\nrate = \"0/s\"", "10/s"),
    ] {
        scratch.configure(toml);
        scratch.run("job", BEGIN).exits(125).says("quittance.toml").says(named);
        scratch.cli(&["serve"]).exits(1).says(named);
    }
    assert!(!scratch.path("data/store").exists());
}

#[test]
fn a_file_saved_on_windows_is_read() {
    assert_eq!(second_waits_on("\u{feff}# limits\r\nmax_running = 1\r\n"), Some(WaitingOn::Capacity));
}

#[test]
fn a_file_saved_as_utf_16_is_refused_with_the_cure() {
    let scratch = Scratch::new();
    scratch.configure("\u{feff}max_running = 1".encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    scratch.cli(&["list"]).exits(1).says("save it as UTF-8");
}

#[test]
fn the_process_runner_has_limits_of_its_own() {
    assert_eq!(second_waits_on("[runners.process]\nmax_running = 1"), Some(WaitingOn::Capacity));
    assert_eq!(second_waits_on("[runners.process]\nrate = \"1/h\""), Some(WaitingOn::Rate));
    assert_eq!(second_waits_on("[runners.process]\nrate = \"1/h\"\nburst = 2"), None);
}

#[test]
fn past_max_queued_a_run_is_refused_and_can_be_made_later() {
    let scratch = Scratch::new();
    scratch.configure("max_queued = 1");
    let server = scratch.serve();
    server.rpc.create(&scratch.command("first", HOLD));
    scratch.run("second", "echo ran").exits(125).says("max_queued");
    scratch.release();
    server.rpc.wait_for_state("first", "first", CommandState::Settled);
    scratch.run("second", "echo ran").exits(0).prints("ran\n");
}

#[test]
fn key_file_keeps_the_key_elsewhere_and_is_never_made_again() {
    let scratch = Scratch::new();
    scratch.configure(r#"key_file = "~/keys/quittance.key""#);
    let key = scratch.path("keys/quittance.key");
    scratch.run("job", BEGIN).exits(0);
    assert!(mode_of(&key) == 0o600 && !scratch.path("data/key").exists());

    fs::rename(&key, scratch.path("moved.key")).unwrap();
    scratch.run("job", BEGIN).exits(125).says(key.to_str().unwrap()).says("missing");
    assert!(!key.exists());
    fs::write(&key, "0".repeat(64)).unwrap();
    scratch.run("job", BEGIN).exits(125).says("not the one");

    scratch.configure(r#"key_file = "../moved.key""#);
    scratch.run("job", BEGIN).exits(0).says("already run");
    assert_eq!(scratch.executions(), 1);
}
