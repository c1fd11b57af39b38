//! The log as JSON.

use quittance::{CommandState, NewCommand, Secrets};
use serde_json::Value;

use super::TRACEPARENT;
use crate::support::{BEGIN, HOLD, Scratch, Server, assert_has};

fn events(log: &str) -> Vec<Value> {
    log.lines().map(|line| serde_json::from_str(line).unwrap_or_else(|_| panic!("{line:?} is not JSON"))).collect()
}

#[test]
fn every_line_is_json_with_ids_and_without_payloads_or_secrets() {
    let scratch = Scratch::new();
    let serve = scratch.cli(&["serve", "--log-format", "json"]).env("QUITTANCE_LOG", "debug");
    let server = Server::start(&scratch, serve);
    let id = "two\nlines \"quoted\"";
    server.rpc.create(&NewCommand {
        secrets: Secrets([("KEY".into(), "private".into())].into()),
        traceparent: TRACEPARENT.parse().ok(),
        ..scratch.command(id, &format!("echo private; {BEGIN}; {HOLD}"))
    });
    scratch.began(1).kill();
    server.rpc.wait_for_state(id, id, CommandState::RecoveryRequired);
    let (token, log) = (server.endpoint.token.clone(), server.stop().err());
    assert!(!log.contains("private") && !log.contains(&token), "{log}");

    let events = events(&log);
    assert!(events.iter().all(|event| ["timestamp", "level", "message"].iter().all(|key| event[key].is_string())));
    assert_has(events[0]["message"].as_str().unwrap(), "created a new store");
    assert!(events.iter().any(|event| event["level"] == "WARN" && event["command"] == id), "{log}");
    assert!(
        events.iter().any(|event| event["span"]["trace_id"] == TRACEPARENT[3..35] && event["span"]["task"] == id),
        "{log}"
    );
}

#[test]
fn why_it_cannot_start_is_json_too_at_any_level() {
    let scratch = Scratch::new();
    scratch.configure("max_runing = 1");
    let serve = scratch.cli(&["serve"]).env("QUITTANCE_LOG_FORMAT", "json").env("QUITTANCE_LOG", "off");
    let [event] = &events(&serve.exits(1).err())[..] else { panic!("there is not one event") };
    assert!(event["level"] == "ERROR" && event["message"].as_str().unwrap().contains("max_runing"), "{event}");
}
