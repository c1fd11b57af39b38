//! Pausing and forcing, from the command line and with tokens.

use quittance::{
    CommandState, NewToken, WaitingOn,
    rpc::{Endpoint, methods},
};
use serde_json::{Value, json};

use super::MANUAL;
use crate::{
    manual::blocks,
    support::{BEGIN, Cli, HOLD, Rpc, Scratch, assert_has},
};

#[test]
fn a_run_on_a_paused_runner_says_so_and_waits_through_a_crash_until_it_is_resumed() {
    let scratch = Scratch::new();
    let paused = scratch.cli(&["pause", "--runner", "process"]).exits(0).out();
    let server = scratch.serve();
    let run = scratch.run("job", BEGIN).spawn();
    run.wait_for_stderr("is paused");
    server.kill();
    scratch.cli(&["pause", "--runner", "worker:mail"]).exits(0);
    let listed = json!({ "runtimes": ["process", "worker:mail"], "items": [], "nextCursor": null });
    assert_eq!((scratch.cli(&["paused", "--json"]).exits(0).json::<Value>(), scratch.executions()), (listed, 0));

    let _server = scratch.serve();
    Cli::new(&scratch, "sh").args(["-c", paused.lines().last().unwrap()]).exits(0).prints("Resumed.\n");
    run.exits(0);
    assert_eq!(scratch.executions(), 1);
}

#[test]
fn force_start_passes_max_running_but_neither_a_pause_nor_a_revoked_token() {
    let scratch = Scratch::new();
    scratch.configure("[runners.process]\nmax_running = 1");
    let server = scratch.serve();
    let token: NewToken = scratch.cli(&["token", "create", "--user", "0", "--host-grant", "--json"]).exits(0).json();
    let user = Rpc::connect(&Endpoint { token: token.token, ..server.endpoint.clone() });
    server.rpc.create(&scratch.command("busy", HOLD));
    user.create(&scratch.command("revoked", BEGIN));
    assert_eq!(server.rpc.create(&scratch.command("urgent", BEGIN)).waiting_on, Some(WaitingOn::Capacity));

    scratch.cli(&["pause", "--runner", "worker:someone-elses"]).exits(0);
    scratch.cli(&["pause", "--task", "urgent"]).exits(0);
    let seen = user.call::<methods::ListPauses>(&Default::default());
    assert_eq!((seen.runtimes.len(), seen.items.len()), (0, 1));
    assert_has(&scratch.cli(&["why", "urgent"]).exits(0).out(), "resume --task=urgent");
    scratch.cli(&["force-start", "urgent"]).exits(1).says("resume");
    scratch.cli(&["resume", "--task", "urgent"]).exits(0);
    scratch.cli(&["force-start", "urgent"]).exits(0).prints("Launched.\n");
    server.rpc.wait_for_state("urgent", "urgent", CommandState::Settled);
    assert_has(&scratch.cli(&["force-start", "urgent"]).exits(0).out(), "it is settled");

    scratch.cli(&["token", "revoke", &token.details.id]).exits(0);
    assert_has(&scratch.cli(&["force-start", "revoked"]).exits(0).out(), "it is cancelled");
    assert_eq!(scratch.executions(), 1);
}

#[test]
fn a_mistyped_pause_is_refused_and_says_what_there_is() {
    let scratch = Scratch::new();
    scratch.cli(&["pause", "--runner", "proces"]).exits(1).says("process");
    scratch.cli(&["pause", "--task", "none"]).exits(1).says("no task");
    scratch.cli(&["pause"]).exits(2).says("--task");
    scratch.cli(&["paused"]).exits(0).prints("Nothing is paused.\n");
}

#[test]
fn the_manuals_command_lines_print_what_is_shown() {
    let scratch = Scratch::new();
    for example in blocks(MANUAL, "console").concat().split("$ quittance ").skip(1) {
        let (line, shown) = example.split_once('\n').unwrap();
        let printed = scratch.cli(&line.split(' ').collect::<Vec<_>>()).exits(0).out();
        assert!(printed == shown || shown == "...\n" && !printed.is_empty(), "{line} printed {printed}");
    }
}
