//! Runs the simulator over many seeds, or tells the story of one.

use std::{num::NonZeroUsize, process::ExitCode, time::Instant};

use clap::Parser;
use quittance_fuzz::sim::{Scenario, Tally};

/// Crashes a simulated Quittance in every way, and checks its invariants after each step.
#[derive(Parser)]
struct Args {
    /// Run this many seeds, and fail unless they reach every transition
    #[arg(long, value_name = "N", default_value = "10000")]
    seeds: usize,
    /// The first of those seeds
    #[arg(long, value_name = "S", default_value = "0")]
    from: u64,
    /// Take only every Nth seed; with 10, they all have the theme of the first
    #[arg(long, value_name = "N", default_value = "1")]
    every: NonZeroUsize,
    /// Replay this one seed, and print its story, shrunk if it fails
    #[arg(long, value_name = "S", conflicts_with_all = ["seeds", "from", "every"])]
    seed: Option<u64>,
}

fn main() -> ExitCode {
    let args = Args::parse();
    let has_passed = args.seed.map_or_else(|| sweep(&args), replay);
    if has_passed { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn replay(seed: u64) -> bool {
    let story = Scenario::from_seed(seed).shrunk().story();
    println!("{story}");
    story.violation.is_none()
}

fn sweep(&Args { from, seeds, every, .. }: &Args) -> bool {
    let (began, mut tally) = (Instant::now(), Tally::default());
    for seed in (from..u64::MAX).step_by(every.get()).take(seeds) {
        if let Err(violation) = Scenario::from_seed(seed).run(&mut tally) {
            println!("seed {seed} fails after {:.2} s: {}", began.elapsed().as_secs_f64(), violation.invariant);
            println!("replay it with --seed {seed}\n");
            return replay(seed);
        }
    }
    let seconds = began.elapsed().as_secs_f64();
    for (arrow, count) in tally.coverage() {
        let excuse = arrow.excuse().filter(|_| count == 0).map(|reason| format!("  ({reason})"));
        println!("{count:>9}  {arrow}{}", excuse.unwrap_or_default());
    }
    let Tally { recoveries, commits, executions, .. } = tally;
    println!(
        "\n{seeds} seeds in {seconds:.1} s: {commits} commits, {executions} executions, {recoveries} crash recoveries"
    );
    println!("{:.0} crash recoveries a second, and no invariant broken", recoveries as f64 / seconds);
    let unreached = tally.unreached();
    if !unreached.is_empty() {
        println!(
            "{} transitions were never reached; run more seeds, or teach the simulator to reach them",
            unreached.len()
        );
    }
    let unlisted = tally.unlisted();
    for arrow in &unlisted {
        println!("{arrow} was committed, and that machine's samples do not lead to it");
    }
    unreached.is_empty() && unlisted.is_empty()
}
