//! The programs in `examples/`.

use std::path::{Path, PathBuf};

use serde_json::json;

use crate::support::{BEGIN, Cli, HOLD, QUITTANCE, Scratch, Server, assert_has};

pub fn example(scratch: &Scratch, name: &str) -> Cli {
    Cli::new(scratch, program(name))
}

fn program(name: &str) -> PathBuf {
    let program = Path::new(QUITTANCE).with_file_name("examples").join(name);
    assert!(program.exists(), "`cargo test --test it` alone builds no examples; run `cargo build --examples` first");
    program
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

const SHIPPED: &str = "a parcel is on its way to home\n";
const TICKET: [&str; 2] = ["ticket-5", "Ada asks where her order is"];
const QUESTION: &str = "Send \"Sorry, order 17 is a week late.\" to ada@example.org? [yes, no]\n";

/// The first word of each thing that the examples' fakes really did.
fn effects(scratch: &Scratch) -> Vec<String> {
    scratch.read("outside.log").lines().map(|line| line.split(' ').next().unwrap().into()).collect()
}

/// `quittance` on the examples' data folder.
fn cli(scratch: &Scratch, args: &[&str]) -> Cli {
    Cli::new(scratch, QUITTANCE).args(["--data-dir", "quittance-data"]).args(args)
}

fn order(scratch: &Scratch, address: &str) -> Cli {
    example(scratch, "order").args(["order-17", address])
}

fn order_killed(point: &str, address: &str) -> Scratch {
    let scratch = Scratch::new();
    let running = order(&scratch, address).env("HANG", point).spawn();
    running.wait_for_stderr("hanging");
    running.kill();
    scratch
}

#[test]
fn an_order_killed_after_the_charge_finds_the_payment_and_ships() {
    let scratch = order_killed("after-charge", "home");
    for _ in 0..2 {
        order(&scratch, "home").exits(0).prints(SHIPPED);
        assert_eq!(effects(&scratch), ["charged", "shipped"]);
    }
}

#[test]
fn an_order_killed_before_the_charge_voids_that_key_and_charges_under_another() {
    let scratch = order_killed("before-charge", "home");
    order(&scratch, "home").exits(0).prints(SHIPPED);
    assert_eq!(effects(&scratch), ["voided", "charged", "shipped"]);
}

#[test]
fn an_order_that_cannot_ship_refunds_the_payment_that_its_probe_found() {
    let scratch = order_killed("after-charge", "nowhere");
    let payment = scratch.read("outside.log").rsplit(' ').next().unwrap().to_owned();
    for _ in 0..2 {
        order(&scratch, "nowhere").exits(0).prints("workflow \"order-17\" is failed: ship: there is no such address\n");
        assert_eq!(scratch.read("outside.log"), format!("charged 4200 cents as {payment}refunded {payment}"));
    }
}

#[test]
fn an_order_killed_while_shipping_waits_for_its_owner_and_never_ships_again() {
    let scratch = order_killed("after-ship", "home");
    let held = order(&scratch, "home").exits(0).out();
    assert_has(
        &held,
        "is recovery_required; it waits on the unknown outcome of command step in task step:order-17/ship",
    );
    assert_eq!(effects(&scratch), ["charged", "shipped"]);

    cli(&scratch, &["resolve", "step", "--task", "step:order-17/ship", "--abandon"]).exits(0);
    assert_has(&order(&scratch, "home").exits(0).out(), "is failed: ship: it was abandoned");
    assert_eq!(effects(&scratch), ["charged", "shipped", "refunded"]);
}

fn agent(scratch: &Scratch) -> Cli {
    example(scratch, "agent").args(TICKET)
}

fn agent_killed_at_its_question() -> Scratch {
    let scratch = Scratch::new();
    // Its input stays open and silent, as a terminal's would.
    let script = ["-c", r#"mkfifo keys; exec "$0" "$@" <> keys"#];
    let running = Cli::new(&scratch, "sh").args(script).arg(program("agent")).args(TICKET).spawn();
    running.wait_for_stdout(QUESTION);
    running.kill();
    assert_eq!(effects(&scratch), ["asked", "found", "asked"]);
    scratch
}

#[test]
fn an_agent_killed_at_its_question_asks_again_and_sends_one_email() {
    let scratch = agent_killed_at_its_question();
    let said = agent(&scratch).finish_with_input(b"perhaps\nyes\n").exits(0).out();
    assert!(said.starts_with(QUESTION) && said.contains("is not one of"), "{said}");
    assert!(said.ends_with(&format!("{QUESTION}Finished: the email was sent.\n")), "{said}");
    agent(&scratch).exits(0).prints("Finished: the email was sent.\n");
    assert_eq!(effects(&scratch), ["asked", "found", "asked", "emailed", "asked"]);
}

#[test]
fn an_agent_that_is_told_no_while_it_is_down_sends_nothing() {
    let scratch = agent_killed_at_its_question();
    cli(&scratch, &["answer", "--id", "ask", "--task", "step:ticket-5/approve#1", "no"]).exits(0);
    agent(&scratch).exits(0).prints("Finished: the email was declined.\n");
    assert_eq!(effects(&scratch), ["asked", "found", "asked", "asked"]);
}

#[test]
fn the_executor_outlives_two_kills_and_takes_its_answer_from_the_command_line() {
    let scratch = Scratch::new();
    // The helpers look for `endpoint.json` under this name.
    std::os::unix::fs::symlink("quittance-data", scratch.data()).unwrap();
    let start = || {
        let scripts = [format!("{BEGIN}; {HOLD}"), "echo deployed >> outside.log".into()];
        Server::start(&scratch, example(&scratch, "executor").arg("v2").args(scripts))
    };
    let release =
        |server: &Server| server.result("runtime.machines.list", json!({"kind": "release"}))["items"][0].take();

    let building = start();
    scratch.began(1);
    building.kill();

    let asking = start();
    scratch.release();
    asking.running.wait_for("the question", || (release(&asking)["state"] == "awaiting_approval").then_some(()));
    asking.kill();
    let approve = || cli(&scratch, &["answer", "--id", "approve", "--task", "release:v2/approve", "yes"]);
    approve().exits(1).says("use the program that has that kind");

    let deploying = start();
    assert_has(&cli(&scratch, &["questions"]).exits(0).out(), "Deploy v2?");
    approve().exits(0);
    deploying.running.wait_for_stdout("v2 is deployed");
    assert_eq!((scratch.executions(), effects(&scratch)), (1, vec!["deployed".into()]));

    let id = release(&deploying)["id"].take();
    let detail = deploying.result("runtime.machines.get", json!({"kind": "release", "id": id}));
    assert_has(detail["diagram"].as_str().unwrap(), "awaiting_approval --> deploying: answered");
}
