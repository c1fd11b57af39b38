//! The simulator, on the product as it is.

use std::{process::Command, thread};

use quittance_fuzz::sim::{Scenario, Tally};

const QUICK_SEEDS: u64 = 1500;

#[test]
fn the_quick_seeds_break_no_invariant_and_reach_every_transition() {
    let sweep_half = |first| {
        let mut tally = Tally::default();
        for seed in (first..QUICK_SEEDS).step_by(2) {
            let scenario = Scenario::from_seed(seed);
            assert!(scenario.run(&mut tally).is_ok(), "seed {seed}:\n{}", scenario.shrunk().story());
        }
        tally
    };
    let odd = thread::spawn(move || sweep_half(1));
    let mut tally = sweep_half(0);
    tally.merge(odd.join().unwrap());
    assert_eq!((tally.unreached(), tally.unlisted()), (Vec::new(), Vec::new()));
    assert!(tally.forced() > 20, "{}", tally.forced());
}

#[test]
fn a_seed_tells_the_same_story_in_another_process() {
    for seed in 0..9 {
        let story = Scenario::from_seed(seed).story();
        assert_ne!(story, Scenario::from_seed(seed + 1).story());
        assert_eq!(simulate(&["--seed", &seed.to_string()]), (true, format!("{story}\n")));
    }
}

#[test]
fn a_run_that_leaves_transitions_unreached_fails() {
    let (has_passed, report) = simulate(&["--seeds", "1"]);
    assert!(!has_passed && report.contains("were never reached"), "{report}");
}

#[test]
fn every_sort_of_step_makes_sense_with_nothing_to_act_on() {
    assert_eq!(Scenario::from_bytes(&[]).run(&mut Tally::default()), Ok(()));
    for (theme, byte) in (0..8).flat_map(|theme| (0..=u8::MAX).map(move |byte| (theme, byte))) {
        let bytes = [[theme].as_slice(), &[byte; 7]].concat();
        assert_eq!(Scenario::from_bytes(&bytes).run(&mut Tally::default()), Ok(()));
    }
}

fn simulate(arguments: &[&str]) -> (bool, String) {
    let output = Command::new(env!("CARGO_BIN_EXE_quittance-fuzz")).args(arguments).output().unwrap();
    (output.status.success(), String::from_utf8(output.stdout).unwrap())
}
