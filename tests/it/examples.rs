//! The programs in `examples/`.

use std::path::Path;

use crate::support::{Cli, QUITTANCE, Scratch};

pub fn example(scratch: &Scratch, name: &str) -> Cli {
    let program = Path::new(QUITTANCE).with_file_name("examples").join(name);
    assert!(program.exists(), "`cargo test --test it` alone builds no examples; run `cargo build --examples` first");
    Cli::new(scratch, program)
}

#[test]
fn the_charge_example_charges_only_the_first_time() {
    let scratch = Scratch::new();
    example(&scratch, "charge").exits(0).prints("charging 4200 cents\npaid 4200\n");
    example(&scratch, "charge").exits(0).prints("paid 4200\n");
}

#[test]
fn the_program_example_supervises_itself_and_reads_the_clock_once() {
    let scratch = Scratch::new();
    let first = example(&scratch, "program").exits(0).out();
    assert!(first.trim().parse::<u128>().is_ok(), "{first}");
    example(&scratch, "program").exits(0).prints(&first);
}
