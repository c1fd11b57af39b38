//! A settings file's connection to a provider, and what comes to need the owner there.

use serde_json::json;

use super::{
    apply, column, paste, wait_for_states,
    work::{report, take_turn},
};
use crate::support::{Scratch, assert_has, wait_for, wait_until};

const FILE: &str = "[primary]\nruntime = 'worker:w'\n\
    connections = [{ provider = 'logbook', profile = 'plant', kind = 'log', id = 'pump', automatic = false }]";

#[test]
fn a_draft_and_a_paused_source_are_shown_with_the_command_lines_that_see_to_them() {
    let scratch = Scratch::new();
    let logbook = concat!(env!("CARGO_MANIFEST_DIR"), "/connectors/examples/logbook/logbook.py");
    scratch.configure(format!("collect_every = '20ms'\n[providers.logbook]\ncommand = ['python3', {logbook:?}]"));
    scratch.write("logs/pump", "");
    let server = scratch.serve();
    apply(&scratch, FILE).exits(1).says("plant");
    let account = json!({ "providerId": "logbook", "profile": "plant", "config": { "folder": scratch.path("logs") } });
    server.result("runtime.connections.accounts.save", account);
    apply(&scratch, FILE).exits(0);
    apply(&scratch, &scratch.cli(&["stand-in", "show"]).exits(0).out()).exits(0).prints("Nothing has changed.\n");
    scratch.write("logs/pump", "2999-01-01T00:00:00Z It leaks\n");
    wait_for_states(&scratch, "events", &["pending"]);

    let event = column(&scratch, &["events", "list"], "recordId").remove(0);
    let handling = scratch.cli(&["events", "handle", &event]).spawn();
    let (attempt, arguments) = (take_turn(&server), json!({ "messageId": event, "text": "On my way" }));
    server.result("runtime.tools.call", json!({ "attempt": attempt, "name": "reply", "arguments": arguments }));
    report(&server, json!({ "attempt": attempt, "state": "settled", "result": "Drafted." }));
    handling.exits(3).says("On my way");
    let work = column(&scratch, &["work", "list"], "workId").remove(0);
    assert_has(&scratch.cli(&["work", "show", &work]).exits(0).out(), "On my way");
    let status = || scratch.cli(&["stand-in", "status"]).exits(0).out();
    paste(&scratch, &status(), "answer", "accept").exits(0);
    wait_until("the reply", || scratch.read("logs/pump.notes").contains("On my way"));

    std::fs::rename(scratch.path("logs"), scratch.path("moved")).unwrap();
    let paused = wait_for("a pause", || Some(status()).filter(|status| status.contains("log/pump is paused: ")));
    std::fs::rename(scratch.path("moved"), scratch.path("logs")).unwrap();
    paste(&scratch, &paused, "connect retry", "").exits(0);
    assert!(!status().contains("paused"));
}
