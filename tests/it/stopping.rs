//! Cancels, signals and timeouts.

use std::{num::NonZeroU64, os::unix::process::ExitStatusExt};

use quittance::{CommandState, NewCommand, Receipt, Retry, StopReason, request::CommandRef, rpc::methods};

use crate::support::{BEGIN, Cli, HOLD, QUITTANCE, Scratch, Signal, assert_has, process_result, wait_until};

#[test]
fn cancel_ends_the_whole_group_even_a_child_that_ignores_sigterm() {
    let scratch = Scratch::new();
    let child = |name, trap| format!("sh -c '{trap} echo $$ > {name}; {HOLD}' > /dev/null 2>&1 &");
    let script = format!("{BEGIN}; {} {} wait", child("meek", ""), child("stubborn", r#"trap "" TERM;"#));
    let run = scratch.run("job", &script).spawn();
    let processes = [scratch.began(1).program, scratch.noted_process("meek"), scratch.noted_process("stubborn")];

    scratch.cli(&["cancel", "job"]).exits(0).prints("cancelled\n");
    assert_eq!(processes.map(|process| process.is_alive()), [false; 3]);
    run.exits(130).says("cancelled");
    scratch.run("job", &script).exits(130).says("cancelled");
    assert_eq!(scratch.executions(), 1);
}

#[test]
fn a_cancel_is_only_a_wish_until_the_program_ends_and_it_survives_a_crash() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    server.rpc.create(&scratch.command("job", &format!("{BEGIN}; echo so far; echo $$ > ready; {HOLD}")));
    let (began, _) = (scratch.began(1), scratch.noted_process("ready"));
    began.supervisor.signal(Signal::STOP);
    wait_until("the supervisor to stand still", || began.supervisor.is_suspended());
    let receipt = server.rpc.call::<methods::Cancel>(&CommandRef::new("job", "job"));
    server.kill();
    began.supervisor.signal(Signal::CONT);
    assert_eq!((receipt.state, receipt.stop_requested), (CommandState::Started, Some(StopReason::Cancel)));

    let receipt = scratch.serve().rpc.wait_for_state("job", "job", CommandState::Cancelled);
    assert_eq!(process_result(&receipt).stdout, "so far\n");
    assert!(!began.program.is_alive());
}

#[test]
fn a_queued_command_that_is_cancelled_never_runs() {
    let scratch = Scratch::new();
    let first = scratch.run_with(&["--task", "t", "--id", "first"], &format!("{BEGIN}; {HOLD}")).spawn();
    scratch.began(1);
    let second = scratch.run_with(&["--task", "t", "--id", "second"], BEGIN).spawn();
    second.wait_for_stderr("waits for");
    let receipt: Receipt = scratch.cli(&["cancel", "second", "--task", "t", "--json"]).exits(0).json();
    assert_eq!((receipt.state, receipt.native), (CommandState::Cancelled, None));
    second.exits(130);
    scratch.release();
    first.exits(0);
    assert_eq!(scratch.executions(), 1);
}

#[test]
fn cancelling_a_finished_command_says_so_and_changes_nothing() {
    let scratch = Scratch::new();
    scratch.run("job", "echo done").exits(0);
    assert_has(&scratch.cli(&["cancel", "job"]).exits(0).out(), "is settled");
    scratch.run("job", "echo done").exits(0).prints("done\n");
}

#[test]
fn ctrl_c_cancels_and_still_shows_the_programs_last_words() {
    let scratch = Scratch::new();
    let run = scratch.run("job", &format!("trap 'echo tidied; exit 1' TERM; {BEGIN}; {HOLD}")).spawn();
    let began = scratch.began(1);
    run.signal(Signal::INT);
    run.exits(130).prints("tidied\n").says("was cancelled");
    assert!(!began.program.is_alive());
}

#[test]
fn a_second_ctrl_c_leaves_and_the_cancel_goes_on() {
    let scratch = Scratch::new();
    let run = scratch.run("job", &format!("trap 'echo asked' TERM; {BEGIN}; {HOLD}; exit 1")).spawn();
    let began = scratch.began(1);
    run.signal(Signal::INT);
    run.wait_for_stdout("asked");
    // Held still, so that its SIGKILL cannot end the run first.
    began.supervisor.signal(Signal::STOP);
    run.signal(Signal::INT);
    let left = run.finish();
    began.supervisor.signal(Signal::CONT);
    let show = left.exits(130).hint("show");
    scratch.release();
    began.supervisor.wait();
    assert_has(&Cli::new(&scratch, "sh").args(["-c", &show]).exits(0).out(), "cancelled");
}

#[test]
fn a_hang_up_or_sigterm_detaches_and_the_program_goes_on() {
    for signal in [Signal::HUP, Signal::TERM] {
        let scratch = Scratch::new();
        let script = format!("{BEGIN}; {HOLD}; echo finished");
        // Under `nohup`, the tests would pass on an ignored SIGHUP.
        let run = Cli::new(&scratch, "env").args(["--default-signal", QUITTANCE, "--data-dir", "data"]);
        let run = run.args(["run", "--id", "job", "--", "sh", "-c", &script]).spawn();
        let began = scratch.began(1);
        run.signal(signal);
        assert_eq!(run.finish().status.signal(), Some(signal.as_raw()));
        assert!(began.program.is_alive());
        scratch.release();
        scratch.run("job", &script).exits(0).prints("finished\n");
        assert_eq!(scratch.executions(), 1);
    }
}

#[test]
fn a_run_past_its_timeout_is_stopped_and_exits_124() {
    let scratch = Scratch::new();
    scratch.run_with(&["--id", "job", "--timeout", "200ms"], HOLD).exits(124).says("timeout");
    let receipt: Receipt = scratch.cli(&["show", "job", "--json"]).exits(0).json();
    assert_eq!((receipt.state, receipt.error.unwrap().code.as_deref()), (CommandState::Failed, Some("timed_out")));
}

#[test]
fn a_timeout_is_not_an_outcome_so_a_program_that_then_exits_0_is_settled() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    // On a busy machine the timeout may come before the trap, which is another scenario. It gets longer then.
    for timeout_ms in [500, 4_000, 30_000] {
        let script = format!("trap 'echo saved; exit 0' TERM; {BEGIN}; {HOLD}");
        let command = scratch.command(&format!("job-{timeout_ms}"), &script);
        let receipt = server.rpc.run(&NewCommand { timeout_ms: NonZeroU64::new(timeout_ms), ..command });
        if scratch.executions() > 0 {
            assert_eq!((receipt.state, process_result(&receipt).stdout.as_str()), (CommandState::Settled, "saved\n"));
            return;
        }
    }
    panic!("the program never began");
}

#[test]
fn a_timed_out_program_is_retried_only_if_idempotent() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    for (idempotent, attempts) in [(false, 1), (true, 2)] {
        let receipt = server.rpc.run(&NewCommand {
            timeout_ms: NonZeroU64::new(200),
            retry: Some(Retry { initial_delay_ms: 1, ..Retry::attempts(2) }),
            idempotent,
            ..scratch.command(&format!("job-{idempotent}"), HOLD)
        });
        assert_eq!(receipt.error.unwrap().code.as_deref(), Some("timed_out"));
        assert_eq!(receipt.native.unwrap().generation.0, attempts);
    }
}
