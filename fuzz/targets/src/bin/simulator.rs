//! The simulator, with the fuzzer's bytes for its steps.

#![no_main]

use quittance_fuzz::sim::{Scenario, Tally};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let scenario = Scenario::from_bytes(bytes);
    if scenario.run(&mut Tally::default()).is_err() {
        panic!("\n{}", scenario.shrunk().story());
    }
});
