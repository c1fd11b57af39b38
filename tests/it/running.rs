//! `quittance run`, when nothing crashes.

use quittance::{CommandState, Receipt, WaitingOn, request::ListCommands, rpc::methods};
use serde_json::Value;

use crate::support::{BEGIN, Cli, HOLD, QUITTANCE, Scratch, Server, assert_has, mode_of, wait_until};

#[test]
fn a_repeat_gives_the_recorded_output_and_code_without_running() {
    let scratch = Scratch::new();
    let script = format!("{BEGIN}; date +%s%N; echo trouble >&2; exit 3");
    let first = scratch.run("hello", &script).exits(3).says("created a new store").says("trouble\n");
    assert!(!first.stdout.is_empty() && !first.err().contains("already run"));

    let repeat = scratch.run("hello", &script).exits(3).prints(&first.out()).says("already run").says("trouble\n");
    assert!(!repeat.err().contains("new store"));
    assert_eq!(scratch.executions(), 1);
}

#[test]
fn another_program_or_folder_under_a_spent_id_is_a_conflict() {
    let scratch = Scratch::new();
    scratch.run("once", BEGIN).exits(0);
    scratch.run("once", &format!("{BEGIN}; true")).exits(125).says("use a new id");
    scratch.write("elsewhere/file", "");
    scratch.run("once", BEGIN).current_dir(scratch.path("elsewhere")).exits(125).says("current directory");
    assert_eq!((scratch.executions(), scratch.read("elsewhere/began").as_str()), (1, ""));
}

#[test]
fn the_program_gets_the_callers_folder_and_environment_and_not_the_servers() {
    let scratch = Scratch::new();
    let _server = Server::start(&scratch, scratch.cli(&["serve"]).env("SERVERS_OWN", "leaked"));
    let script = r#"echo "$(pwd) $GREETING ${SERVERS_OWN-unset}""#;
    let expected = format!("{} hello there unset\n", scratch.root().display());
    scratch.run("env", script).env("GREETING", "hello there").exits(0).prints(&expected);
    // The environment is outside the fingerprint.
    scratch.run("env", script).env("GREETING", "changed").exits(0).prints(&expected);
}

#[test]
fn arguments_reach_the_program_without_a_shell() {
    let scratch = Scratch::new();
    let run = scratch.cli(&["run", "--id", "args", "--", "printf", "[%s]", "a b", "", "$HOME", "--json", "é"]);
    run.exits(0).prints("[a b][][$HOME][--json][é]");
}

#[test]
fn standard_input_is_passed_on_request_and_counts_as_input() {
    let scratch = Scratch::new();
    let cat = |id| scratch.run_with(&["--id", id, "--stdin"], "cat");
    let text = "a line\n".repeat(50_000);
    cat("text").finish_with_input(text.as_bytes()).exits(0).prints(&text);
    cat("text").finish_with_input(b"other").exits(125).says("use a new id");
    cat("binary").finish_with_input(b"\xff").exits(125).says("not UTF-8");
    scratch.run_with(&["--id", "unread", "--stdin"], "true").finish_with_input(text.as_bytes()).exits(0);
}

#[test]
fn a_program_that_cannot_start_is_a_failed_command_with_the_reason() {
    let scratch = Scratch::new();
    scratch.write("not-executable", "");
    for (program, reason) in [("no-such-program", "not found on PATH"), ("./not-executable", "Permission denied")] {
        for _first_and_repeat in 0..2 {
            scratch.cli(&["run", "--id", program, "--", program]).exits(127).says(program).says(reason);
        }
        let receipt: Value = scratch.cli(&["show", program, "--json"]).exits(0).json();
        assert_eq!([&receipt["state"], &receipt["error"]["code"]], ["failed", "not_started"]);
    }
}

#[test]
fn a_program_ended_by_a_signal_exits_as_a_shell_would_report_it() {
    Scratch::new().run("killed", "echo so far; kill -9 $$").exits(137).prints("so far\n").says("signal 9");
}

#[test]
fn its_own_mistakes_exit_125_and_store_nothing() {
    let scratch = Scratch::new();
    scratch.cli(&["run", "--", "true"]).exits(125).says("--id");
    scratch.run(&"x".repeat(257), BEGIN).exits(125).says("257 bytes").says("256");
    scratch.run("", BEGIN).exits(125).says("empty");
    scratch.run_with(&["--id", "a", "--timeout", "0s"], BEGIN).exits(125).says("--timeout");
    scratch.cli(&["list"]).exits(0).prints("");
    assert_eq!(scratch.executions(), 0);
}

#[test]
fn with_json_it_prints_the_receipt_or_the_error_and_keeps_the_exit_code() {
    let scratch = Scratch::new();
    let receipt: Value = scratch.run_with(&["--json", "--id", "a"], "echo out; exit 2").exits(2).json();
    assert_eq!([&receipt["state"], &receipt["result"]["stdout"]], ["failed", "out\n"]);
    let failure: Value = scratch.run_with(&["--json", "--id", "a"], "true").exits(125).json();
    assert_eq!(failure["error"]["code"], "command_conflict");
}

#[test]
fn the_data_folder_comes_from_the_environment_or_else_the_platform() {
    let scratch = Scratch::new();
    let list = || Cli::new(&scratch, QUITTANCE).arg("list");
    list().env("QUITTANCE_DATA_DIR", "chosen").exits(0);
    list().exits(0);
    for folder in ["chosen", ".local/share/quittance"].map(|name| scratch.path(name)) {
        assert_eq!((mode_of(&folder), mode_of(&folder.join("key"))), (0o700, 0o600));
    }
}

#[test]
fn runs_of_one_task_go_one_at_a_time_in_order() {
    let scratch = Scratch::new();
    let step = |id: &str, script: &str| {
        scratch.run_with(&["--task", "deploy", "--id", id], &format!("{script}; echo {id} >> order")).spawn()
    };
    let mut runs = vec![step("first", &format!("{BEGIN}; {HOLD}"))];
    scratch.began(1);
    for id in ["second", "third"] {
        runs.push(step(id, "true"));
        runs.last().unwrap().wait_for_stderr("waits for the commands before it");
    }
    assert_eq!(scratch.read("order"), "");
    scratch.release();
    runs.into_iter().for_each(|run| drop(run.exits(0)));
    assert_eq!(scratch.read("order"), "first\nsecond\nthird\n");
}

#[test]
fn many_runs_at_once_on_a_new_folder_each_run_once() {
    let scratch = Scratch::new();
    let start = |number: i32| scratch.run(&format!("job-{number}"), &format!("{BEGIN}; echo {number}; exit {number}"));
    // Every id is started twice.
    let runs: Vec<_> = (0..24).map(|index| index % 12).map(|number| (number, start(number).spawn())).collect();
    let finished = runs.into_iter().map(|(number, run)| run.exits(number).prints(&format!("{number}\n")));
    assert_eq!(finished.filter(|run| run.err().contains("created a new store")).count(), 1);
    assert_eq!(scratch.executions(), 12);
}

#[test]
fn by_default_64_programs_are_alive_at_once_and_the_rest_wait_on_capacity() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    let script = format!("{BEGIN}; while [ -e hold ]; do sleep 1; done");
    let ids: Vec<_> = (0..70).map(|number| format!("job-{number}")).collect();
    ids.iter().for_each(|id| drop(server.rpc.create(&scratch.command(id, &script))));
    wait_until("64 programs", || scratch.executions() >= 64);

    let queued = ListCommands { state: Some(CommandState::Queued), ..Default::default() };
    let queued: Vec<Receipt> = server.rpc.call::<methods::ListCommands>(&queued).items;
    assert_eq!(queued.iter().map(|receipt| receipt.waiting_on).collect::<Vec<_>>(), [Some(WaitingOn::Capacity); 6]);
    assert_has(&scratch.cli(&["list"]).exits(0).out(), "queued (capacity)");

    scratch.release();
    ids.iter().for_each(|id| drop(server.rpc.wait_for_state(id, id, CommandState::Settled)));
    assert_eq!(scratch.executions(), 70);
}

#[test]
fn a_daemon_that_keeps_stdout_open_neither_holds_the_command_nor_dies() {
    let scratch = Scratch::new();
    let script =
        format!("{BEGIN}; ({HOLD}; echo late; echo late >&2; echo yes > survived) & echo $! > daemon; echo up");
    scratch.run("daemon", &script).exits(0).prints("up\n");
    assert!(scratch.noted_process("daemon").is_alive());
    scratch.release();
    wait_until("the daemon to write and go on", || scratch.read("survived") == "yes\n");
    scratch.run("daemon", &script).exits(0).prints("up\n");
}

#[test]
fn a_server_removes_an_attempts_files_once_it_has_settled() {
    let scratch = Scratch::new();
    let _server = scratch.serve();
    let run = scratch.run("small", &format!("{BEGIN}; {HOLD}")).spawn();
    let began = scratch.began(1);
    assert_eq!(scratch.attempt_folders().len(), 1);
    scratch.release();
    run.exits(0);
    scratch.run("large", "head -c 2000000 /dev/zero").exits(0);
    wait_until("the files to go", || scratch.attempt_folders().is_empty());
    began.supervisor.wait();
}

#[test]
fn files_that_one_host_had_no_time_to_remove_go_with_the_next() {
    let scratch = Scratch::new();
    let run = scratch.run("job", &format!("{BEGIN}; {HOLD}")).spawn();
    scratch.began(1);
    let folder = scratch.attempt_folder();
    scratch.release();
    run.exits(0);
    std::fs::create_dir_all(&folder).unwrap();
    scratch.cli(&["list"]).exits(0);
    assert!(scratch.attempt_folders().is_empty());
}
