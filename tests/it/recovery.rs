//! Killing Quittance, the supervisor or the program, and what is known afterwards.

use std::{fs, path::Path};

use quittance::{CommandState, Engine, Liveness, NewCommand, ProcessRunner, Receipt, Retry, Supervisor};

use crate::support::{
    BEGIN, Began, Cli, HOLD, QUITTANCE, Scratch, Signal, history, process_result, wait_for, wait_until,
};

fn slow_script() -> String {
    format!("{BEGIN}; echo before; {HOLD}; echo after; exit 7")
}

/// Starts the slow script as `job`, and kills Quittance once it is under way.
fn crash_during_job(scratch: &Scratch) -> Began {
    let run = scratch.run("job", &slow_script()).spawn();
    run.wait_for_stdout("before");
    run.kill();
    scratch.began(1)
}

fn liveness(receipt: &Receipt) -> Option<Liveness> {
    receipt.evidence.as_ref().map(|evidence| evidence.liveness)
}

#[test]
fn after_kill_9_a_second_run_reattaches_to_the_same_process() {
    let scratch = Scratch::new();
    let began = crash_during_job(&scratch);
    let again = scratch.run("job", &slow_script()).spawn();
    again.wait_for_stderr("reattaching");
    again.wait_for_stdout("before");
    assert!(began.program.is_alive());
    scratch.release();
    again.exits(7).prints("before\nafter\n");
    assert_eq!(scratch.executions(), 1);
}

#[test]
fn a_program_that_ends_while_quittance_is_dead_settles_on_its_record() {
    let scratch = Scratch::new();
    let began = crash_during_job(&scratch);
    scratch.release();
    began.supervisor.wait();
    scratch.run("job", &slow_script()).exits(7).prints("before\nafter\n");
    assert_eq!(scratch.executions(), 1);
}

#[test]
fn with_everything_killed_it_says_recovery_required_and_its_hint_works_when_pasted() {
    let scratch = Scratch::new();
    let options = ["--task", "it's a task", "--id=-odd $id", "--user", "4"];
    let run = || scratch.run_with(&options, &slow_script());
    let (first, began) = (run().spawn(), scratch.began(1));
    first.kill();
    began.kill();

    let hint = run().exits(125).says("recovery_required").prints("").hint("resolve");
    run().exits(125).says("recovery_required");
    // `script` gives it a terminal to ask at. Quittance is not on PATH, as under `cargo run`.
    let paste = Cli::new(&scratch, "script").args(["--quiet", "--return", "--command", &hint, "/dev/null"]);
    paste.finish_with_input(b"y\n").exits(0);
    run().exits(125).says("abandoned").says("new id");
    assert_eq!(scratch.executions(), 1);
}

#[test]
fn a_program_that_outlives_its_supervisor_cannot_be_abandoned_until_it_is_cancelled() {
    let scratch = Scratch::new();
    let (run, began) = (scratch.run("job", &slow_script()).spawn(), scratch.began(1));
    run.wait_for_stdout("before");
    began.supervisor.kill();
    let cancel = run.exits(125).says("recovery_required").says("still running").hint("cancel");

    let refused: serde_json::Value = scratch.cli(&["resolve", "job", "--abandon", "--json"]).exits(1).json();
    assert_eq!(refused["error"]["code"], "command_resolution_active");
    assert!(began.program.is_alive());

    Cli::new(&scratch, "sh").args(["-c", &cancel]).exits(0);
    assert!(!began.program.is_alive());
    let receipt: Receipt = scratch.cli(&["show", "job", "--json"]).exits(0).json();
    assert_eq!((receipt.state, liveness(&receipt)), (CommandState::RecoveryRequired, Some(Liveness::Gone)));
    scratch.cli(&["resolve", "job", "--abandon"]).exits(0);
}

#[test]
fn a_child_that_outlives_both_program_and_supervisor_counts_as_alive() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    server.rpc.create(&scratch.command("job", &format!("{BEGIN}; ({HOLD}) & echo $! > child; wait")));
    let (began, child) = (scratch.began(1), scratch.noted_process("child"));
    began.supervisor.kill();
    began.program.kill();
    server.kill();

    let server = scratch.serve();
    let receipt = server.rpc.wait_for_state("job", "job", CommandState::RecoveryRequired);
    assert_eq!(liveness(&receipt), Some(Liveness::Alive));
    child.kill();
    wait_until("it to be seen gone", || liveness(&server.rpc.get("job", "job")) == Some(Liveness::Gone));
}

#[test]
fn an_attempt_whose_supervisor_was_too_slow_is_fenced_and_the_command_runs_once() {
    let scratch = Scratch::new();
    // A shell writes it, because a file that this process had open for writing may be too busy to execute.
    let late = format!("#!/bin/sh\ncd \"$2/../../..\"; echo $$ > late; {HOLD}; exec '{QUITTANCE}' \"$@\"");
    let write = r#"printf '%s\n' "$0" > supervisor; chmod +x supervisor"#;
    Cli::new(&scratch, "sh").args(["-c", write, &late]).exits(0);

    let runtime = tokio::runtime::Runtime::new().unwrap();
    let runner = ProcessRunner::new(scratch.data(), Supervisor::at(scratch.path("supervisor")));
    let engine = runtime.block_on(Engine::builder().runner(ProcessRunner::RUNTIME, runner).open(scratch.data()));
    let engine = engine.unwrap();
    runtime.block_on(engine.create(scratch.command("job", BEGIN))).unwrap();
    let late = scratch.noted_process("late");
    runtime.block_on(engine.close()).unwrap();

    let server = scratch.serve();
    let receipt = server.rpc.wait_for_state("job", "job", CommandState::Settled);
    let attempt = ["queued", "dispatching", "started"];
    assert_eq!(history(&server.rpc, &receipt), [&attempt[..], &attempt, &["settled"]].concat());
    scratch.release();
    late.wait();
    assert_eq!(scratch.executions(), 1);
}

/// Lets the program end while Quittance is dead, damages its files, and expects an unknown outcome.
fn expect_unknown_after(damage: impl FnOnce(&Path), reason: &str) {
    let scratch = Scratch::new();
    let began = crash_during_job(&scratch);
    scratch.release();
    began.supervisor.wait();
    damage(&scratch.attempt_folder());
    scratch.run("job", &slow_script()).exits(125).says("recovery_required").says(reason);
    scratch.cli(&["resolve", "job", "--abandon"]).exits(0);
    assert_eq!(scratch.executions(), 1);
}

#[test]
fn a_missing_attempt_folder_proves_nothing() {
    expect_unknown_after(|folder| fs::remove_dir_all(folder).unwrap(), "are gone");
}

#[test]
fn a_missing_exit_record_proves_nothing() {
    expect_unknown_after(|folder| fs::remove_file(folder.join("exit")).unwrap(), "no exit record");
}

#[test]
fn an_exit_record_with_one_bit_changed_proves_nothing() {
    let flip = |folder: &Path| {
        let mut bytes = fs::read(folder.join("exit")).unwrap();
        let middle = bytes.len() / 2;
        bytes[middle] ^= 1;
        fs::write(folder.join("exit"), bytes).unwrap();
    };
    expect_unknown_after(flip, "damaged");
}

#[test]
fn an_empty_exit_record_proves_nothing() {
    expect_unknown_after(|folder| fs::write(folder.join("exit"), "").unwrap(), "damaged");
}

#[test]
fn a_damaged_ticket_proves_nothing() {
    expect_unknown_after(|folder| fs::write(folder.join("ticket.claimed"), "").unwrap(), "ticket");
}

fn quick_retry(command: NewCommand) -> NewCommand {
    NewCommand { retry: Some(Retry { initial_delay_ms: 1, ..Retry::attempts(3) }), ..command }
}

#[test]
fn retry_repeats_a_failure_that_the_program_reported() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    let receipt = server.rpc.run(&quick_retry(scratch.command("job", &format!("{BEGIN}; wc -l < began; exit 1"))));
    assert_eq!((receipt.state, process_result(&receipt).stdout.trim()), (CommandState::Failed, "3"));
}

#[test]
fn a_killed_or_interrupted_program_is_retried_only_if_idempotent() {
    let ends = [
        ("kill -9 $$".into(), "killed"),
        ("sh -c 'kill -TERM $$'; exit $?".into(), "interrupted"),
        // A reboot signals the supervisor too.
        (format!("trap 'exit 1' TERM; kill -TERM $PPID; {HOLD}"), "interrupted"),
    ];
    let scratch = Scratch::new();
    let server = scratch.serve();
    for (end, code) in &ends {
        for (idempotent, executions) in [(false, 1), (true, 3)] {
            let (before, id) = (scratch.executions(), format!("{end} {idempotent}"));
            let command = quick_retry(scratch.command(&id, &format!("{BEGIN}; {end}")));
            let receipt = server.rpc.run(&NewCommand { idempotent, ..command });
            assert_eq!(receipt.state, CommandState::Failed, "{id}");
            assert_eq!(receipt.error.unwrap().code.as_deref(), Some(*code), "{id}");
            assert_eq!(scratch.executions() - before, executions, "{id}");
        }
    }
}

#[test]
fn a_lost_idempotent_program_runs_again_but_not_while_it_is_alive() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    let command = quick_retry(scratch.command("job", &format!("{BEGIN}; {HOLD}")));
    server.rpc.create(&NewCommand { idempotent: true, ..command });
    let first = scratch.began(1);
    first.supervisor.kill();
    server.rpc.wait_for_state("job", "job", CommandState::RecoveryRequired);
    assert_eq!(scratch.executions(), 1);

    first.program.kill();
    scratch.began(2);
    scratch.release();
    let receipt = server.rpc.wait_for_state("job", "job", CommandState::Settled);
    assert_eq!(receipt.native.unwrap().generation.0, 2);
}

#[test]
fn a_server_killed_at_every_stage_of_a_launch_runs_each_command_exactly_once() {
    let scratch = Scratch::new();
    let mut ids = Vec::new();
    for round in 0..12 {
        let server = scratch.serve();
        for number in 0..3 {
            let id = format!("job-{round}-{number}");
            server.rpc.create(&scratch.command(&id, &format!("echo {id} >> effects")));
            ids.push(id);
        }
        std::thread::sleep(std::time::Duration::from_millis(round * 2));
        server.running.signal(Signal::KILL);
    }
    let server = scratch.serve();
    for id in &ids {
        let receipt = wait_for(id, || Some(server.rpc.get(id, id)).filter(|receipt| !receipt.state.is_pending()));
        assert_eq!(receipt.state, CommandState::Settled, "{receipt:?}");
    }
    let mut effects: Vec<_> = scratch.read("effects").lines().map(String::from).collect();
    effects.sort();
    ids.sort();
    assert_eq!(effects, ids);
}
