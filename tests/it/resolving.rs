//! The owner's decision on an unknown outcome.

use quittance::{
    CommandState, ErrorCode, Generation, NativeOutcome, NewCommand, Receipt, WaitingOn, request::Resolve, rpc::methods,
};

use crate::support::{BEGIN, Cli, HOLD, QUITTANCE, Scratch, Server, assert_has};

fn lost_command(scratch: &Scratch) -> NewCommand {
    scratch.command("lost", &format!("{BEGIN}; {HOLD}"))
}

/// A server whose command `lost` is `recovery_required`, with nothing of it alive.
fn serve_a_lost_command(scratch: &Scratch) -> (Server, Receipt) {
    let server = scratch.serve();
    server.rpc.create(&lost_command(scratch));
    let began = scratch.began(1);
    server.kill();
    began.kill();
    let server = scratch.serve();
    let receipt = server.rpc.wait_for_state("lost", "lost", CommandState::RecoveryRequired);
    (server, receipt)
}

fn hold_one_behind(scratch: &Scratch, server: &Server) {
    let held = server.rpc.create(&NewCommand { task_id: "lost".into(), ..scratch.command("follow-up", BEGIN) });
    assert_eq!(held.waiting_on, Some(WaitingOn::Recovery));
}

#[test]
fn a_resolution_must_name_the_exact_execution_and_only_its_own_request_rereads_it() {
    let scratch = Scratch::new();
    let (server, lost) = serve_a_lost_command(&scratch);
    let (rpc, request) = (&server.rpc, Resolve::abandon(&lost, "request-1"));
    let repeat = rpc.refusal::<methods::Create>(&lost_command(&scratch));
    assert_eq!((repeat.code, repeat.receipt.as_deref()), (ErrorCode::CommandRecoveryRequired, Some(&lost)));

    let other = rpc.run(&scratch.command("other", "true"));
    let later = lost.native.clone().map(|native| quittance::Native { generation: Generation(2), ..native });
    for wrong in [
        Resolve { expected_fingerprint: other.command_fingerprint, ..request.clone() },
        Resolve { expected_native: later, ..request.clone() },
        Resolve { expected_native: None, ..request.clone() },
        Resolve::abandon(&other, "request-1"),
    ] {
        assert_eq!(rpc.refusal::<methods::Resolve>(&wrong).code, ErrorCode::CommandResolutionConflict);
    }

    let abandoned = rpc.call::<methods::Resolve>(&request);
    assert_eq!((abandoned.state, abandoned.native_outcome), (CommandState::Abandoned, Some(NativeOutcome::Unknown)));
    assert_eq!(rpc.call::<methods::Resolve>(&request), abandoned);
    let second = rpc.refusal::<methods::Resolve>(&Resolve::abandon(&lost, "request-2"));
    assert_eq!(second.code, ErrorCode::CommandResolutionConflict);
    assert_eq!(rpc.refusal::<methods::Create>(&lost_command(&scratch)).code, ErrorCode::CommandAbandoned);
    assert_eq!(scratch.executions(), 1);
}

#[test]
fn the_server_itself_refuses_to_abandon_a_program_that_is_alive() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    server.rpc.create(&lost_command(&scratch));
    scratch.began(1).supervisor.kill();
    let receipt = server.rpc.wait_for_state("lost", "lost", CommandState::RecoveryRequired);
    let refusal = server.rpc.refusal::<methods::Resolve>(&Resolve::abandon(&receipt, "request"));
    assert_eq!(refusal.code, ErrorCode::CommandResolutionActive);
}

#[test]
fn a_program_that_its_owner_has_just_killed_can_be_abandoned_at_once() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    server.rpc.create(&lost_command(&scratch));
    let began = scratch.began(1);
    began.supervisor.kill();
    server.rpc.wait_for_state("lost", "lost", CommandState::RecoveryRequired);
    began.program.kill_group();
    scratch.cli(&["resolve", "lost", "--abandon"]).exits(0);
}

#[test]
fn without_a_terminal_resolve_shows_the_held_commands_and_names_the_flags_it_needs() {
    let scratch = Scratch::new();
    let (server, lost) = serve_a_lost_command(&scratch);
    hold_one_behind(&scratch, &server);
    scratch.cli(&["resolve", "lost"]).exits(1).says("follow-up").says("--abandon");
    scratch.cli(&["resolve", "lost", "--abandon"]).exits(1).says("--cancel-held or --keep-held");
    assert_eq!(server.rpc.get("lost", "lost"), lost);
    assert_eq!(server.rpc.get("lost", "follow-up").state, CommandState::Queued);
}

#[test]
fn cancel_held_abandons_without_letting_the_next_command_start() {
    let scratch = Scratch::new();
    let (server, _) = serve_a_lost_command(&scratch);
    hold_one_behind(&scratch, &server);
    let resolve = ["resolve", "lost", "--abandon", "--cancel-held", "--note", "it had sent the mail", "--json"];
    let receipt: Receipt = scratch.cli(&resolve).exits(0).json();
    assert_eq!(receipt.owner_resolution.as_ref().unwrap().note.as_deref(), Some("it had sent the mail"));
    assert_eq!(scratch.cli(&resolve).exits(0).json::<Receipt>(), receipt);
    assert_has(&scratch.cli(&["show", "lost"]).exits(0).out(), "it had sent the mail");
    assert_eq!((server.rpc.get("lost", "follow-up").state, scratch.executions()), (CommandState::Cancelled, 1));
}

#[test]
fn a_run_held_behind_an_unknown_outcome_says_why_and_goes_on_once_it_is_abandoned() {
    let scratch = Scratch::new();
    serve_a_lost_command(&scratch).0.stop();
    let held = scratch.run_with(&["--task", "lost", "--id", "next"], "echo went on").spawn();
    held.wait_for_stderr(r#"waits for "lost", which is recovery_required"#);
    scratch.cli(&["resolve", "lost", "--abandon", "--keep-held"]).exits(0);
    held.exits(0).prints("went on\n");
}

#[test]
fn a_waiting_run_says_so_when_the_command_before_it_is_lost() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    server.rpc.create(&lost_command(&scratch));
    let began = scratch.began(1);
    let held = scratch.run_with(&["--task", "lost", "--id", "next"], "true").spawn();
    held.wait_for_stderr("waits for the commands before it");
    began.kill();
    held.wait_for_stderr("resolve --id=lost");
}

#[test]
fn at_a_terminal_resolve_asks_and_a_no_changes_nothing() {
    let scratch = Scratch::new();
    let (server, lost) = serve_a_lost_command(&scratch);
    hold_one_behind(&scratch, &server);
    let resolve = format!("'{QUITTANCE}' --data-dir data resolve lost");
    let answer = |keys: &[u8]| {
        Cli::new(&scratch, "script")
            .args(["--quiet", "--return", "--command", &resolve, "/dev/null"])
            .finish_with_input(keys)
    };
    assert_has(&answer(b"n\n").exits(1).out(), "nothing was changed");
    assert_eq!(server.rpc.get("lost", "lost"), lost);
    assert_has(&answer(b"y\nmaybe\ny\n").exits(0).out(), "Cancel the held commands?");
    assert_eq!(server.rpc.get("lost", "follow-up").state, CommandState::Cancelled);
}

#[test]
fn a_command_with_a_known_outcome_has_nothing_to_resolve() {
    let scratch = Scratch::new();
    scratch.run("job", "true").exits(0);
    scratch.cli(&["resolve", "job", "--abandon"]).exits(1).says("is settled");
}
