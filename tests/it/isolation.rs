//! A program is bounded by its own session and its own caller, whatever else happens on the host.

use std::fs;

use crate::support::{BEGIN, Cli, HOLD, QUITTANCE, Scratch, mode_of};

#[test]
fn a_program_whose_files_vanish_under_a_live_host_is_unknown_and_not_run_again() {
    let scratch = Scratch::new();
    let run = scratch.run("job", &format!("{BEGIN}; {HOLD}")).spawn();
    scratch.began(1);
    fs::rename(scratch.data().join("processes"), scratch.path("elsewhere")).unwrap();
    scratch.release();
    run.exits(125).says("recovery_required");
    assert_eq!(scratch.executions(), 1);
}

#[test]
fn cancelling_ends_children_in_other_process_groups() {
    let scratch = Scratch::new();
    let run = scratch.run("job", &format!("timeout 600 sh -c 'echo $$ > inner; {HOLD}'; echo after")).spawn();
    let inner = scratch.noted_process("inner");
    scratch.cli(&["cancel", "job"]).exits(0).prints("cancelled\n");
    assert!(!inner.is_alive());
    run.exits(130);
}

#[test]
fn output_that_a_filter_writes_after_the_exit_is_passed_on_or_owned_up_to() {
    let scratch = Scratch::new();
    let filtered = scratch.run("filter", "bash -c 'exec > >(sort -n); seq 50000'").exits(0);
    assert!(filtered.out().lines().count() == 50_000 || filtered.err().contains("not kept"));
    scratch.run("daemon", &format!("({HOLD}) & echo up")).exits(0).prints("up\n").says("not kept");
}

#[test]
fn a_program_gets_its_callers_umask_and_none_of_the_hosts_open_files() {
    let scratch = Scratch::new();
    let shell = |set_up: &str, id: &str, script: &str| {
        let line = format!("{set_up}; exec \"$0\" run --data-dir \"$1\" --id {id} -- sh -c \"$2\"");
        Cli::new(&scratch, "sh").args(["-c", &line, QUITTANCE]).arg(scratch.data()).arg(script)
    };
    let host = shell("umask 000; exec 9> lock", "first", &format!("{BEGIN}; {HOLD}")).spawn();
    scratch.began(1);
    shell("umask 077", "second", "touch made; test ! -e /proc/$$/fd/9 && test ! -e /proc/$PPID/fd/9 -o \"$(readlink /proc/$PPID/fd/9)\" != \"$PWD/lock\"").exits(0);
    assert_eq!(mode_of(&scratch.path("made")), 0o600);
    scratch.release();
    host.exits(0);
}
