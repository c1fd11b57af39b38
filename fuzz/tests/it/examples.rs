//! The programs in `examples/`.

use std::{path::Path, process::Command};

fn output_of(name: &str) -> String {
    let program = Path::new(env!("CARGO_BIN_EXE_quittance-fuzz")).with_file_name("examples").join(name);
    assert!(program.exists(), "`cargo test --test it` alone builds no examples; run `cargo build --examples` first");
    let output = Command::new(program).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn the_mail_runner_keeps_the_contract() {
    assert!(output_of("mail_runner").starts_with("the runner kept the contract"));
}

#[test]
fn the_real_process_runner_keeps_the_contract() {
    assert!(output_of("process_runner").starts_with("the runner kept the contract"));
}

#[test]
fn the_shop_is_paid_or_says_that_it_cannot_know() {
    let output = output_of("shop");
    assert!(output.starts_with("a crash where commit 1 is lost: paid\n"), "{output}");
    assert!(output.lines().any(|line| !line.ends_with(": paid")), "{output}");
    assert!(output.ends_with("no crash: paid\n"), "{output}");
}

#[test]
fn the_order_is_charged_once_wherever_it_crashes() {
    let output = output_of("order_crashes");
    assert!(output.contains("no crash: a parcel is on its way"), "{output}");
    assert!(output.contains("is recovery_required"), "{output}");
    assert!(output.ends_with("is failed: ship: there is no such address\n"), "{output}");
}
