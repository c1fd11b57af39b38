//! The manual's examples do what it says. Its Rust examples run as doctests.

use crate::support::Scratch;

/// The fenced blocks of one language.
fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    let fenced = page.split("```").skip(1).step_by(2);
    let found: Vec<_> = fenced.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect();
    assert!(!found.is_empty(), "there is no {language} block");
    found
}

#[test]
fn the_readmes_program_is_the_example_that_is_run() {
    assert!(include_str!("../../examples/charge.rs").ends_with(blocks(include_str!("../../README.md"), "rust")[0]));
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
