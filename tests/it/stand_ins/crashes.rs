//! `kill -9` on the way from an event to its work.

use std::fs;

use super::{INBOX, apply, apply_agent, check, column, paste, push, wait_for_states};
use crate::support::{BEGIN, HOLD, Scratch, wait_for, wait_until};

#[test]
fn a_kill_after_intake_in_the_assessment_and_in_the_work_loses_and_repeats_nothing() {
    let scratch = Scratch::new();
    apply_agent(&scratch, "", "ask_before_act = false");
    let stage = |name: &str| {
        scratch.write(&format!("work/hold-{name}"), "");
        format!("echo {name} >> log; while [ -e hold-{name} ]; do sleep 0.05; done; echo {name} is over")
    };
    let wait_for_log = |log: &str| wait_until(log, || scratch.read("work/log") == log);
    let release = |name: &str| fs::remove_file(scratch.path(&format!("work/hold-{name}"))).unwrap();
    scratch.write("work/before-assessing", stage("assessment"));
    let work = stage("work");

    let server = scratch.serve();
    push(&scratch, "a", &work);
    push(&scratch, "b", "noise");
    server.kill();

    // The check is stored with no server up, so the next one finds the events due and not yet routed.
    push(&scratch, "a", &work).prints("0 stored, 1 known already.\n");
    check(&scratch);
    assert_eq!(column(&scratch, &["events", "list"], "state"), ["pending", "pending"]);
    let server = scratch.serve();
    wait_for_log("assessment\n");
    server.kill();

    // Its calls wait for the next server.
    release("assessment");
    let server = scratch.serve();
    wait_for_log("assessment\nwork\n");
    server.kill();

    release("work");
    let _server = scratch.serve();
    wait_for_states(&scratch, "work", &["settled"]);
    wait_for_states(&scratch, "events", &["handled", "ignored"]);
    assert_eq!(column(&scratch, &["stand-in", "messages"], "text"), ["work is over\n"]);
    assert_eq!(scratch.read("work/log"), "assessment\nwork\n");
}

/// Kills the server, and with it the first command of a stand-in. It gives what `stand-in status` then says.
fn status_after_losing_a_command(scratch: &Scratch, connection: &str) -> String {
    let input = format!("input = {{ argv = ['sh', '-c', '{BEGIN}; {HOLD}'], cwd = '.' }}");
    apply(scratch, &format!("[primary]\nruntime = 'process'\nunconfined = true\n{input}\n{INBOX}{connection}"))
        .exits(0);
    let server = scratch.serve();
    push(scratch, "a", "hello");
    check(scratch);
    let began = scratch.began(1);
    server.kill();
    began.kill();
    scratch.release();
    let _server = scratch.serve();
    let status = || scratch.cli(&["stand-in", "status"]).exits(0).out();
    wait_for("the unknown outcome", || Some(status()).filter(|status| status.contains(" resolve --")))
}

#[test]
fn an_assessment_that_left_no_evidence_is_repeated_only_once_its_owner_abandons_it() {
    let scratch = Scratch::new();
    let status = status_after_losing_a_command(&scratch, "");
    let _server = scratch.serve();
    push(&scratch, "b", "hello");
    check(&scratch);
    assert_eq!(column(&scratch, &["events", "list"], "waitingOn"), ["-", "batch"]);

    paste(&scratch, &status, "resolve", "--abandon").exits(0);
    check(&scratch);
    wait_for_states(&scratch, "events", &["ignored", "ignored"]);
    assert_eq!(scratch.executions(), 2);
}

#[test]
fn work_that_left_no_evidence_runs_again_only_at_its_owners_word() {
    let scratch = Scratch::new();
    let status = status_after_losing_a_command(&scratch, "immediate = true");
    let work = column(&scratch, &["work", "list", "--state", "recovery_required"], "workId").remove(0);
    paste(&scratch, &status, "resolve", "--abandon").exits(0);
    let shown = scratch.cli(&["work", "show", &work]).exits(0).out();
    assert_eq!(scratch.executions(), 1);
    paste(&scratch, &shown, "work run", "").exits(0);
    assert_eq!(scratch.executions(), 2);
}
