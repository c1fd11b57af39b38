//! `/metrics` and `/health`.

use std::collections::BTreeMap;

use quittance::{CommandState, NewToken};
use serde_json::json;

use super::{MANUAL, get, job, report, take};
use crate::support::{BEGIN, Cli, HOLD, Scratch, Server, assert_has, post, refusal_of};

/// Prints each sample under its name and its labels' values. The parser is Prometheus's own, and is strict.
const PARSE: &str = "
import json, sys
from prometheus_client.openmetrics.parser import text_string_to_metric_families as parse
samples = [sample for family in parse(sys.stdin.read()) for sample in family.samples]
print(json.dumps({' '.join([sample.name, *sample.labels.values()]): sample.value for sample in samples}))
";

fn scrape(scratch: &Scratch, server: &Server) -> BTreeMap<String, f64> {
    let (status, body) = get(&server.endpoint, "/metrics", Some(&server.endpoint.token));
    assert!(status == 200 && !body.contains("private"), "{body}");
    Cli::new(scratch, "/usr/bin/python3").args(["-c", PARSE]).finish_with_input(body.as_bytes()).exits(0).json()
}

#[test]
#[ignore = "needs python3-prometheus-client, which scripts/test installs"]
fn metrics_count_what_happened_and_what_is_open_and_hold_none_of_the_users_text() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    assert_eq!(scrape(&scratch, &server)["quittance_command_outcomes_total process failed"], 0.0);
    scratch.run("private-ok", "true").exits(0);
    scratch.run("private-ok", "true").exits(0);
    scratch.run("private-bad", "exit 3").exits(3);
    server.rpc.create(&scratch.command("private-lost", &format!("{BEGIN}; {HOLD}")));
    scratch.began(1).kill();
    server.rpc.wait_for_state("private-lost", "private-lost", CommandState::RecoveryRequired);
    let create = |command| server.result("runtime.tasks.create", command);
    create(json!({ "taskId": "private-lost", "runtime": "worker:private", "input": 1 }));
    create(job("private-asking"));
    let questions = json!([{ "id": "a", "prompt": "private" }, { "id": "b", "prompt": "private" }]);
    report(&server, &take(&server), json!({ "state": "awaiting_user", "questions": questions }));
    create(job("private-running"));
    take(&server);
    create(job("private-waiting"));
    create(json!({ "userId": 7, "taskId": "private", "runtime": "worker:private", "input": 1 }));
    server.result("runtime.runners.pause", json!({ "runtime": "worker:private" }));
    server.result("runtime.tasks.pause", json!({ "taskId": "private-ok" }));
    scratch.cli(&["schedule", "add", "private", "--cron", "0 2 29 2 *", "--tz", "UTC", "--", "true"]).exits(0);

    let (now, open) = (
        scrape(&scratch, &server),
        [
            ("commands_queued worker recovery", 1.0),
            ("commands_queued worker worker", 1.0),
            ("commands_queued worker paused", 1.0),
            ("commands_queued process capacity", 0.0),
            ("commands_running worker", 1.0),
            ("unknown_outcomes process", 1.0),
            ("open_questions worker", 2.0),
            ("paused_runners worker", 1.0),
            ("paused_tasks", 1.0),
            ("needs_attention unknown_outcome", 1.0),
            ("open_machines arrangement active", 1.0),
        ],
    );
    let happened = [
        ("commands_accepted_total process", 3.0),
        ("commands_accepted_total worker", 5.0),
        ("attempts_total worker", 2.0),
        ("command_outcomes_total process settled", 1.0),
        ("command_outcomes_total process failed", 1.0),
        ("command_outcomes_total process recovery_required", 1.0),
        ("command_outcomes_total worker awaiting_user", 1.0),
    ];
    for (name, value) in happened.iter().chain(&open) {
        assert_eq!(now[&format!("quittance_{name}")], *value, "{name}");
    }
    let commits = now["quittance_commit_seconds_count"];
    assert!(
        commits >= 15.0 && commits == now["quittance_batch_inputs_count"] && now["quittance_commit_seconds_sum"] > 0.0
    );
    assert!(now["quittance_oldest_queued_seconds worker"] > 0.0);
    for name in now.keys().filter_map(|sample| sample.split(' ').next()) {
        let family = ["_bucket", "_sum", "_count"].iter().find_map(|part| name.strip_suffix(part)).unwrap_or(name);
        assert_has(MANUAL, &format!("`{}`", family.strip_prefix("quittance_").unwrap()));
    }

    server.kill();
    let later = scrape(&scratch, &scratch.serve());
    open.into_iter().for_each(|(name, value)| assert_eq!(later[&format!("quittance_{name}")], value, "{name}"));
}

#[test]
fn metrics_need_their_own_token_which_outlives_a_restart_and_opens_nothing_else() {
    let scratch = Scratch::new();
    let token =
        |options: &[&str]| scratch.cli(&["token", "create", "--json"]).args(options).exits(0).json::<NewToken>();
    let (monitor, user) = (token(&["--metrics"]), token(&["--user", "0"]));
    let server = scratch.serve();
    let status = |token| get(&server.endpoint, "/metrics", token).0;
    assert_eq!([None, Some("wrong"), Some(&*user.token), Some(&*monitor.token)].map(status), [401, 401, 403, 200]);

    let body = r#"{"jsonrpc":"2.0","id":1,"method":"runtime.tasks.list"}"#;
    let headers = format!("Authorization: Bearer {}\r\nContent-Length: {}\r\n", monitor.token, body.len());
    let response = serde_json::from_str(&post(&server.endpoint, &headers, body).1).unwrap();
    assert_has(&refusal_of(&response, "permission_denied"), "/metrics");
    scratch.cli(&["token", "revoke", &monitor.details.id]).exits(0);
    assert_eq!(status(Some(&monitor.token)), 401);
}

#[test]
fn the_health_check_needs_no_token_and_says_one_word() {
    let scratch = Scratch::new();
    assert_eq!(get(&scratch.serve().endpoint, "/health", None), (200, "ok\n".into()));
}
