//! The manual's examples do what it says. Its Rust examples run as doctests.

use quittance::{
    arrangement::{ArrangementMachine, RunMachine},
    machines::diagram,
    standins::{
        Desk, assessment::Assessment, connections::Subscription, continuation::Continuation, delivery::DeliveryMachine,
        event::EventMachine, work::Work,
    },
    workflows::WorkflowMachine,
};

use crate::support::{Scratch, assert_has};

/// The fenced blocks of one language.
pub fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    let fenced = page.split("```").skip(1).step_by(2);
    let found: Vec<_> = fenced.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect();
    assert!(!found.is_empty(), "there is no {language} block");
    found
}

#[test]
fn the_comparison_shows_the_example_that_is_run_and_counts_its_lines() {
    let page = include_str!("../../docs/comparison.md");
    let (rust, python) = (blocks(page, "rust"), blocks(page, "python"));
    let example = include_str!("../../examples/order/checkout.rs");
    assert_eq!(example.split_once("\n\n").unwrap().1, rust[0]);
    assert_has(include_str!("../../clients/python/examples/order.py"), python[0]);

    let lines = |block: &str| block.lines().filter(|line| !line.is_empty()).count();
    for pair in [rust, python] {
        assert_has(page, &format!("| lines that are not blank | {} | {} |", lines(pair[0]), lines(pair[1])));
    }
}

#[test]
fn the_architecture_page_shows_the_machines_of_workflows_schedules_and_stand_ins() {
    let diagrams = [
        diagram::<WorkflowMachine>(),
        diagram::<ArrangementMachine>(),
        diagram::<RunMachine>(),
        diagram::<Desk>(),
        diagram::<Subscription>(),
        diagram::<EventMachine>(),
        diagram::<Assessment>(),
        diagram::<Work>(),
        diagram::<Continuation>(),
        diagram::<DeliveryMachine>(),
    ];
    let page = include_str!("../../docs/architecture.md");
    let missing: String =
        diagrams.iter().map(|it| format!("```mermaid\n{it}```\n")).filter(|block| !page.contains(block)).collect();
    assert!(missing.is_empty(), "docs/architecture.md must contain:\n\n{missing}");
}

#[test]
fn the_command_lines_print_what_is_shown() {
    let scratch = Scratch::new();
    for example in blocks(include_str!("../../docs/cli.md"), "console").concat().split("$ quittance ").skip(1) {
        let (line, shown) = example.split_once('\n').unwrap();
        let printed = scratch.cli(&line.split(' ').collect::<Vec<_>>()).exits(0).out();
        assert!(printed == shown || shown == "...\n" && !printed.is_empty(), "{line} printed {printed}");
    }
}

#[test]
fn the_configuration_is_accepted_and_the_request_settles() {
    let scratch = Scratch::new();
    scratch.configure(blocks(include_str!("../../docs/cli.md"), "toml")[0]);
    let response = scratch.serve().post(blocks(include_str!("../../docs/rpc.md"), "json")[0]);
    assert_eq!(serde_json::from_str::<serde_json::Value>(&response).unwrap()["result"]["result"]["stdout"], "hello\n");
}
