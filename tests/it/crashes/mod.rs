//! Real crashes under load. `QUITTANCE_KILLS` and `QUITTANCE_CUTS` say how many; `--nocapture` shows the tally.

mod disk;
mod load;

use std::time::Duration;

use quittance::{CommandState, NewCommand, Retry};

use self::{
    disk::Disk,
    load::{Breach, Load, Tally},
};
use crate::support::{BEGIN, HOLD, Scratch, Server, Signal, assert_has, wait_until};

fn rounds(variable: &str, default: u64) -> u64 {
    std::env::var(variable).map_or(default, |count| count.parse().unwrap())
}

/// What a host does as it shuts down.
fn terminate_all(scratch: &Scratch) {
    scratch.processes().iter().for_each(|process| process.signal(Signal::TERM));
    wait_until("every process to end", || scratch.processes().is_empty());
}

/// Starts a server, and leaves it somewhere in its recovery.
fn during_start(scratch: &Scratch, round: u64, crash: impl FnOnce()) {
    let _starting = scratch.cli(&["serve"]).spawn();
    std::thread::sleep(Duration::from_millis(round * 37 % 150));
    crash();
}

fn cut_power(cuts: u64, preload: &str) -> Result<Tally, Breach> {
    let scratch = Scratch::new();
    let disk = Disk::new(&scratch);
    // The store itself is made with syncs, so that only commits are at stake.
    scratch.serve().stop();
    let start = || Server::try_start(&scratch, scratch.cli(&["serve"]).env("LD_PRELOAD", preload));
    let mut load = Load::new(&scratch);
    for round in 0..cuts {
        let server = start()?;
        assert!(!server.running.stderr().contains("LD_PRELOAD"), "{preload} is missing; scripts/test installs it");
        load.round(&server, || disk.cut_power())?;
        if round % 5 == 4 {
            during_start(&scratch, round, || disk.cut_power());
        }
    }
    load.finish(start()?)
}

#[test]
fn killing_the_server_again_and_again_loses_nothing_and_leaves_nothing_unknown() {
    let scratch = Scratch::new();
    let mut load = Load::new(&scratch);
    for round in 0..rounds("QUITTANCE_KILLS", 10) {
        let server = scratch.serve();
        load.round(&server, || server.running.process.kill()).unwrap();
        if round % 5 == 4 {
            during_start(&scratch, round, || {});
        }
    }
    let tally = load.finish(scratch.serve()).unwrap();
    println!("kill -9: {tally}");
    assert_eq!(tally.settled, tally.acknowledged);
}

#[test]
fn orderly_shutdowns_under_load_leave_nothing_unknown_and_repeat_nothing() {
    let scratch = Scratch::new();
    let mut load = Load::new(&scratch);
    for _ in 0..rounds("QUITTANCE_KILLS", 5) {
        let server = scratch.serve();
        load.round(&server, || terminate_all(&scratch)).unwrap();
        server.running.exits(0);
    }
    let tally = load.finish(scratch.serve()).unwrap();
    println!("SIGTERM: {tally}");
    assert_eq!(tally.unknown, 0);
}

#[test]
fn after_an_orderly_shutdown_only_idempotent_work_runs_again() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    let command = |id: &str, script: &str| scratch.command(id, &format!("{script} echo {id} >> ran; {BEGIN}; {HOLD}"));
    let retry = Some(Retry { initial_delay_ms: 1, ..Retry::attempts(3) });
    server.rpc.create(&command("plain", ""));
    server.rpc.create(&NewCommand { retry, ..command("retried", "") });
    // It answers the signal with a failure of its own, which is no reason to retry either.
    server.rpc.create(&NewCommand { retry, ..command("polite", "trap 'sleep 0.2; exit 1' TERM;") });
    server.rpc.create(&NewCommand { retry, idempotent: true, ..command("idempotent", "") });
    scratch.began(4);
    terminate_all(&scratch);
    server.running.exits(0);

    scratch.release();
    let server = scratch.serve();
    server.rpc.wait_for_state("idempotent", "idempotent", CommandState::Settled);
    for id in ["plain", "retried", "polite"] {
        let code = server.rpc.wait_for_state(id, id, CommandState::Failed).error.unwrap().code.unwrap();
        assert!(code == "killed" || code == "interrupted", "{id} is {code}");
    }
    let ran = scratch.read("ran");
    assert_eq!((ran.lines().count(), ran.matches("idempotent").count()), (5, 2), "{ran}");
}

#[test]
#[ignore = "needs root"]
fn power_cuts_lose_nothing_acknowledged_and_repeat_nothing() {
    let tally = cut_power(rounds("QUITTANCE_CUTS", 5), "").unwrap();
    println!("power cuts: {tally}");
    assert!(tally.settled > 0);
}

#[test]
#[ignore = "needs root"]
fn power_cuts_do_lose_work_when_syncs_are_skipped() {
    let breach = cut_power(4, "libeatmydata.so").err().expect("the cuts are too gentle to show a missing sync");
    println!("without syncs: {breach}");
    assert_has(&breach.replace("damaged", "lost"), "lost");
}
