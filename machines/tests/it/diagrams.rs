//! The documentation shows the machines as the code has them.

use quittance_machines::{command::Command, diagram};

#[test]
fn the_architecture_page_shows_the_command_machine() {
    let page = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/architecture.md"));
    let block = format!("```mermaid\n{}```\n", diagram::<Command>());
    assert!(page.is_ok_and(|page| page.contains(&block)), "docs/architecture.md must contain:\n\n{block}");
}
