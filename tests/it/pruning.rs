//! `prune`, and `retention` in the configuration.

use quittance::CommandState;

use crate::support::{BEGIN, HOLD, Scratch, assert_has, history, wait_for};

#[test]
fn a_pruned_id_has_no_result_and_still_does_not_run_again() {
    let scratch = Scratch::new();
    let script = format!("{BEGIN}; echo result");
    let run = |user| scratch.run_with(&["--id", "job", "--user", user], &script);
    let prune = |args: &[&str]| scratch.cli(&["prune", "--older-than"]).args(args).exits(0).out();
    for user in ["0", "1", "2"] {
        run(user).exits(0);
    }
    assert_has(&prune(&["1h"]), "of 0 finished");
    assert_has(&prune(&["0s", "--user", "1"]), "of 1 finished");
    run("1").exits(125).says("no longer stored");
    run("2").exits(0).prints("result\n");
    assert_has(&prune(&["0s"]), "of 2 finished");
    run("0").exits(125).says("no longer stored");
    scratch.run("job", "another program").exits(125);
    assert_eq!(scratch.executions(), 3);
    scratch.cli(&["verify"]).exits(0);
}

#[test]
fn a_server_with_a_retention_age_prunes_what_has_finished_and_nothing_else() {
    let scratch = Scratch::new();
    scratch.configure("retention = '50ms'");
    let server = scratch.serve();
    server.rpc.create(&scratch.command("slow", HOLD));
    let slow = server.rpc.wait_for_state("slow", "slow", CommandState::Started);
    server.rpc.run(&scratch.command("quick", "echo result"));
    let quick = wait_for("pruning", || Some(server.rpc.get("quick", "quick")).filter(|receipt| receipt.erased));
    assert_eq!((quick.state, quick.result.is_none()), (CommandState::Settled, true));
    assert!(history(&server.rpc, &quick).is_empty());
    assert_eq!(history(&server.rpc, &slow), ["queued", "dispatching", "started"]);
    scratch.cli(&["verify"]).exits(0);
}

#[test]
fn a_retention_that_is_no_time_is_named() {
    let scratch = Scratch::new();
    scratch.configure("retention = 'a while'");
    scratch.cli(&["list"]).exits(1).says("retention").says("30d");
}
