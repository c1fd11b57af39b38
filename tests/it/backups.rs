//! `backup`, `restore` and `verify`, and resolving what a restore leaves unknown.

use std::{
    fs,
    sync::atomic::{AtomicUsize, Ordering},
};

use quittance::{
    CommandState, Decision, ErrorCode, NewCommand, NewToken, Timestamp, WaitingOn,
    request::{ListChanges, ListCommands, Resolve},
    rpc::{Endpoint, methods},
};
use serde_json::{Value, json};

use crate::support::{BEGIN, Cli, HOLD, Rpc, Scratch, Server, assert_has, mode_of, wait_until};

/// Another host's data folder, with the same key file.
fn restored_from(original: &Scratch, backup: &str) -> (Scratch, String) {
    let scratch = Scratch::new();
    scratch.configure(format!("key_file = {:?}", original.path("data/key")));
    let said = scratch.cli(&["restore"]).arg(original.path(backup)).exits(0).out();
    (scratch, said)
}

/// In the backup `done` has settled, and in task `line` `a` runs with `b` and `c` behind it. All of them then end.
fn backed_up_midway() -> Scratch {
    let scratch = Scratch::new();
    let server = scratch.serve();
    server.rpc.run(&scratch.command("done", "echo result"));
    for id in ["a", "b", "c"] {
        let command = scratch.command(id, &format!("{BEGIN}; {HOLD}; echo {id} >> ran"));
        server.rpc.create(&NewCommand { task_id: "line".into(), idempotent: true, ..command });
    }
    scratch.began(1);
    scratch.cli(&["backup", "saved"]).exits(0);
    scratch.release();
    server.rpc.wait_for_state("line", "c", CommandState::Settled);
    fs::remove_file(scratch.path("ran")).unwrap();
    scratch
}

fn states(server: &Server) -> [CommandState; 3] {
    ["a", "b", "c"].map(|id| server.rpc.get("line", id).state)
}

#[test]
fn a_backup_under_load_is_whole_and_has_all_that_was_acknowledged_before_it() {
    let scratch = Scratch::new();
    let (server, acknowledged) = (scratch.serve(), AtomicUsize::new(0));
    let mut floors = Vec::new();
    std::thread::scope(|scope| {
        let backing_up = scope.spawn(|| {
            for number in 0..3 {
                wait_until("more work", || acknowledged.load(Ordering::SeqCst) > 10 * (number + 1));
                floors.push(acknowledged.load(Ordering::SeqCst));
                scratch.cli(&["backup", &format!("saved-{number}")]).exits(0);
                scratch.cli(&["verify"]).exits(0);
            }
        });
        while !backing_up.is_finished() {
            let number = acknowledged.load(Ordering::SeqCst);
            let command = scratch.command(&format!("job-{number}"), "echo result");
            server.rpc.create(&NewCommand { wait_ms: (number % 4 == 0).then_some(u64::MAX), ..command });
            acknowledged.fetch_add(1, Ordering::SeqCst);
        }
    });
    for (number, floor) in floors.into_iter().enumerate() {
        let (copy, _) = restored_from(&scratch, &format!("saved-{number}"));
        let audit: Value = copy.cli(&["verify", "--json"]).exits(0).json();
        assert!(audit["commands"].as_u64().unwrap() >= floor as u64);
    }
}

#[test]
fn a_backup_holds_neither_the_key_nor_anything_readable() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    server.rpc.run(&scratch.command("private-id", "echo private-result"));
    let mut waiting = NewCommand { not_before: Some(Timestamp::MAX), ..scratch.command("later", "# private-input") };
    waiting.secrets.0.insert("NAME".into(), "private-secret".into());
    server.rpc.create(&waiting);
    assert_has(&scratch.cli(&["backup", "saved"]).exits(0).out(), "data/key");

    let (file, key) = (fs::read(scratch.path("saved")).unwrap(), scratch.read("data/key"));
    let raw_key: Vec<_> = (0..32).map(|at| u8::from_str_radix(&key[2 * at..][..2], 16).unwrap()).collect();
    for secret in [b"private", key.trim().as_bytes(), &raw_key, server.endpoint.token.as_bytes()] {
        assert!(!file.windows(secret.len()).any(|bytes| bytes == secret));
    }
    assert_eq!(mode_of(&scratch.path("saved")), 0o600);
}

#[test]
fn mistakes_in_backing_up_and_restoring_are_refused_and_change_nothing() {
    let scratch = Scratch::new();
    scratch.cli(&["backup", "saved"]).exits(1).says("there is no store");
    assert!(!scratch.data().exists());
    scratch.run("job", "true").exits(0);
    scratch.write("thesis", "years of work");
    scratch.cli(&["backup", "thesis"]).exits(1).says("is not a backup");
    assert_eq!(scratch.read("thesis"), "years of work");
    scratch.cli(&["backup", "nowhere/saved"]).exits(1).says("nowhere/saved");

    scratch.cli(&["backup", "saved"]).exits(0);
    scratch.cli(&["verify", "saved"]).exits(0);
    scratch.cli(&["restore", "saved"]).exits(1).says("already has a store");
    let whole = fs::read(scratch.path("saved")).unwrap();
    scratch.write("cut", &whole[..whole.len() - 1]);
    scratch.cli(&["verify", "cut"]).exits(1).says("cut short");
    fs::remove_dir_all(scratch.path("data/store")).unwrap();
    scratch.cli(&["restore", "cut"]).exits(1).says("cut short");
    scratch.cli(&["list"]).exits(1).says("the store is gone");
    scratch.cli(&["restore", "saved"]).exits(0);
    scratch.cli(&["show", "job"]).exits(0);
}

#[test]
fn a_restore_says_what_it_forgot_holds_what_was_unfinished_and_its_hint_abandons_that() {
    let original = backed_up_midway();
    let (scratch, said) = restored_from(&original, "saved");
    for part in ["Ids accepted after the backup are forgotten", "tokens are void", "3 unfinished commands"] {
        assert_has(&said, part);
    }
    let server = scratch.serve();
    assert_eq!(states(&server), [CommandState::RecoveryRequired; 3]);
    assert_eq!(server.rpc.get("done", "done").state, CommandState::Settled);

    let hint = said.lines().find(|line| line.ends_with("--abandon")).unwrap();
    assert_has(&Cli::new(&scratch, "sh").args(["-c", hint]).exits(0).out(), "Abandoned 3");
    assert_eq!(states(&server), [CommandState::Abandoned; 3]);
    assert_eq!(original.read("ran"), "");
    scratch.cli(&["verify"]).exits(0);
    // The key file is shared, and neither store's mark refuses the other.
    original.cli(&["verify"]).exits(0);
}

#[test]
fn commands_released_together_leave_out_those_that_had_begun_and_run_in_their_order() {
    let original = backed_up_midway();
    let (scratch, _) = restored_from(&original, "saved");
    scratch.cli(&["resolve", "--all"]).exits(1).says("nothing was changed");
    assert_has(&scratch.cli(&["resolve", "--all", "--release"]).exits(0).says("had begun").out(), "Released 2");
    scratch.cli(&["resolve", "a", "--task", "line", "--release"]).exits(0);
    scratch.serve().rpc.wait_for_state("line", "c", CommandState::Settled);
    assert_eq!(original.read("ran"), "a\nb\nc\n");
}

#[test]
fn a_command_released_alone_waits_for_the_decision_on_those_before_it() {
    let original = backed_up_midway();
    let (scratch, _) = restored_from(&original, "saved");
    let server = scratch.serve();
    let resolve = |id, decision| scratch.cli(&["resolve", id, "--task", "line", decision]);
    resolve("c", "--release").exits(0);
    assert_eq!(server.rpc.get("line", "c").waiting_on, Some(WaitingOn::Recovery));
    resolve("a", "--release").exits(0);
    server.rpc.wait_for_state("line", "a", CommandState::Settled);
    // A release lasts, and what is undecided stays held.
    server.stop();
    let server = scratch.serve();
    assert_eq!(states(&server), [CommandState::Settled, CommandState::RecoveryRequired, CommandState::Queued]);
    resolve("b", "--abandon").arg("--keep-held").exits(0);
    server.rpc.wait_for_state("line", "c", CommandState::Settled);
    resolve("b", "--release").exits(1);
    assert_eq!(original.read("ran"), "a\nc\n");
}

#[test]
fn releasing_what_runs_on_the_host_needs_the_host_grant() {
    let original = Scratch::new();
    let server = original.serve();
    let commands =
        [("process", json!({ "argv": ["true"] })), ("codex", json!({ "prompt": "hi" })), ("worker:w", json!(1))];
    for (runtime, input) in commands {
        let new = json!({
            "userId": 7, "taskId": runtime, "commandId": "c", "runtime": runtime, "input": input,
            "notBefore": "2999-01-01T00:00:00Z",
        });
        server.result("runtime.tasks.create", new);
    }
    original.cli(&["backup", "saved"]).exits(0);
    let (scratch, _) = restored_from(&original, "saved");
    let server = scratch.serve();
    let [plain, granted] = [&[][..], &["--host-grant"]].map(|grant| {
        let made: NewToken = scratch.cli(&["token", "create", "--json", "--user", "7"]).args(grant).exits(0).json();
        Rpc::connect(&Endpoint { token: made.token, ..server.endpoint.clone() })
    });
    let release = |task| Resolve { decision: Decision::Release, ..Resolve::abandon(&plain.get(task, "c"), "r") };
    for task in ["process", "codex"] {
        assert_eq!(plain.refusal::<methods::Resolve>(&release(task)).code, ErrorCode::PermissionDenied);
        assert_eq!(plain.get(task, "c").state, CommandState::RecoveryRequired);
        assert_eq!(granted.call::<methods::Resolve>(&release(task)).state, CommandState::Queued);
    }
    assert_eq!(plain.call::<methods::Resolve>(&release("worker:w")).state, CommandState::Queued);
}

#[test]
fn an_outcome_that_a_crash_made_unknown_is_neither_released_nor_swept_up() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    server.rpc.create(&scratch.command("job", &format!("{BEGIN}; {HOLD}")));
    scratch.began(1).kill();
    server.rpc.wait_for_state("job", "job", CommandState::RecoveryRequired);
    scratch.cli(&["resolve", "job", "--release"]).exits(1).says("only a command that a restore made unknown");
    scratch.cli(&["resolve", "--all", "--abandon"]).exits(0);
    let unknown = ListCommands { state: Some(CommandState::RecoveryRequired), ..Default::default() };
    assert_eq!(server.rpc.call::<methods::ListCommands>(&unknown).items.len(), 1);
}

#[test]
fn a_feed_cursor_from_before_a_restore_has_expired() {
    let original = Scratch::new();
    let server = original.serve();
    let after = Some(server.rpc.call::<methods::ListChanges>(&ListChanges::default()).next_cursor);
    server.rpc.run(&original.command("job", "true"));
    original.cli(&["backup", "saved"]).exits(0);
    let (scratch, _) = restored_from(&original, "saved");
    let refusal = scratch.serve().rpc.refusal::<methods::ListChanges>(&ListChanges { after, ..Default::default() });
    assert_eq!(refusal.code, ErrorCode::CursorExpired);
}

#[test]
fn a_backup_is_not_replaced_by_that_of_another_store() {
    let (scratch, other) = (Scratch::new(), Scratch::new());
    scratch.run("job", "true").exits(0);
    scratch.cli(&["backup", "saved"]).exits(0);
    other.cli(&["list"]).exits(0);
    other.cli(&["backup"]).arg(scratch.path("saved")).exits(1).says("another store");
    scratch.cli(&["verify", "saved"]).exits(0);
}

#[test]
fn a_store_that_a_restore_replaced_does_not_open_when_it_is_put_back() {
    let scratch = Scratch::new();
    let store = scratch.data().join("store");
    scratch.run("job", "true").exits(0);
    scratch.cli(&["backup", "saved"]).exits(0);
    std::fs::rename(&store, scratch.path("old")).unwrap();
    scratch.cli(&["restore", "saved"]).exits(0);
    std::fs::remove_dir_all(&store).unwrap();
    std::fs::rename(scratch.path("old"), &store).unwrap();
    scratch.cli(&["list"]).exits(1).says("replaced by a restore");
}

#[test]
fn a_copied_folder_neither_takes_over_a_shared_mark_nor_opens_empty() {
    for (config, loses_its_store, cause) in [("key_file = \"~/key\"", false, "is a copy"), ("", true, "is gone")] {
        let scratch = Scratch::new();
        scratch.configure(config);
        scratch.run("job", "true").exits(0);
        Cli::new(&scratch, "cp").arg("-a").arg(scratch.data()).arg("copy").exits(0);
        if loses_its_store {
            std::fs::remove_dir_all(scratch.path("copy/store")).unwrap();
        }
        Cli::new(&scratch, crate::support::QUITTANCE).args(["list", "--data-dir", "copy"]).exits(1).says(cause);
        scratch.cli(&["verify"]).exits(0);
    }
}
