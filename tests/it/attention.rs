//! What needs a person: the list, `status`, `why`, `doctor` and `on_attention`.

use serde_json::{Value, json};

use crate::support::{Scratch, Server, assert_has, wait_until};

/// Each alert becomes two files, named after its process.
const RECORDER: &str = r#"on_attention = ["sh", "-c", "cat > ../text.$$ && echo \"$QUITTANCE_USER $QUITTANCE_ATTENTION\" >> ../alerts; exit 1"]"#;

fn create(server: &Server, task: &str, id: &str) {
    server
        .result("runtime.tasks.create", json!({ "taskId": task, "commandId": id, "runtime": "worker:w", "input": 1 }));
}

/// Takes the next command, starts it, and sends these further reports.
fn work(server: &Server, further: &[Value]) -> Value {
    let attempt = server.result("runtime.workers.poll", json!({ "runtime": "worker:w", "waitMs": 60_000 }))["commands"]
        [0]["attempt"]
        .take();
    for mut report in [json!({ "state": "started" })].into_iter().chain(further.iter().cloned()) {
        report["attempt"] = attempt.clone();
        server.result("runtime.workers.report", json!({ "reports": [report] }));
    }
    attempt
}

fn asking() -> Value {
    json!({ "state": "awaiting_user", "questions": [{ "id": "q", "prompt": "Go on?\u{1b}[2J" }] })
}

fn concerns(server: &Server) -> Vec<Value> {
    let items = server.result("runtime.attention.list", json!({}))["items"].take();
    items.as_array().unwrap().iter().map(|item| item["concern"].clone()).collect()
}

fn alerts(scratch: &Scratch) -> Vec<Value> {
    let lines = std::fs::read_to_string(scratch.path("alerts")).unwrap_or_default();
    lines.lines().map(|line| serde_json::from_str(line.strip_prefix("0 ").unwrap()).unwrap()).collect()
}

#[test]
fn status_leads_to_why_and_why_to_the_way_out() {
    let scratch = Scratch::new();
    scratch.configure("worker_lease = \"1s\"");
    let server = scratch.serve();
    create(&server, "deploy", "migrate");
    create(&server, "deploy", "restart");
    work(&server, &[]);
    create(&server, "review", "ask");
    create(&server, "review", "after");
    work(&server, &[asking()]);
    wait_until("the lease to lapse", || concerns(&server).len() == 2);
    server.kill();

    let status = scratch.cli(&["status"]).exits(0).out();
    assert_has(&status, "No server is running");
    assert_has(&status, "0 running, 2 queued");
    assert_has(&status, "why --id=migrate --task=deploy");
    assert!(!status.contains('\u{1b}'));

    let why = scratch.cli(&["why", "restart", "--task", "deploy"]).exits(0).out();
    assert_has(&why, "\n  \"migrate\" of task \"deploy\" is recovery_required");
    assert_has(&why, "resolve --id=migrate --task=deploy");
    assert_has(&scratch.cli(&["show", "migrate", "--task", "deploy"]).exits(0).out(), "\ninput\n  1\n");
    let why: Value = scratch.cli(&["why", "after", "--task", "review", "--json"]).exits(0).json();
    assert_eq!((&why["chain"][1]["receipt"]["commandId"], &why["remedy"]), (&json!("ask"), &json!("answer")));

    scratch.cli(&["resolve", "migrate", "--task", "deploy", "--abandon", "--keep-held"]).exits(0);
    scratch.cli(&["cancel", "ask", "--task", "review"]).exits(0);
    let server = scratch.serve();
    assert_has(&scratch.cli(&["status"]).exits(0).out(), "Nothing needs you.");
    let why = server.result("runtime.tasks.commands.why", json!({ "taskId": "deploy", "commandId": "restart" }));
    assert_eq!(why["remedy"], "start_worker");
}

#[test]
fn on_attention_runs_once_for_each_matter_and_never_for_itself() {
    let scratch = Scratch::new();
    scratch.configure(format!("{RECORDER}\nworker_lease = \"1s\""));
    let server = scratch.serve();
    let retried = json!({ "taskId": "retried", "runtime": "worker:w", "input": 1, "retry": { "maxAttempts": 2, "initialDelayMs": 0 } });
    server.result("runtime.tasks.create", retried);
    for _ in 0..2 {
        work(&server, &[json!({ "state": "failed", "error": { "message": "the disk is full" } })]);
    }
    create(&server, "asks", "c");
    work(&server, &[asking()]);
    create(&server, "lost", "c");
    let attempt = work(&server, &[]);
    wait_until("the lease to lapse", || concerns(&server).len() == 2);
    server.result("runtime.workers.report", json!({ "reports": [{ "attempt": attempt, "state": "started" }] }));
    wait_until("it to lapse again", || concerns(&server).len() == 2);
    server.kill();

    let server = scratch.serve();
    let count = |state| {
        server.result("runtime.tasks.commands.list", json!({ "state": state }))["items"].as_array().unwrap().len()
    };
    wait_until("the alerts to fail", || count("failed") == 4);
    assert_eq!(server.result("runtime.tasks.commands.list", json!({}))["items"].as_array().unwrap().len(), 6);
    let mut told: Vec<_> =
        alerts(&scratch).iter().map(|alert| format!("{} {}", alert["concern"], alert["subject"]["taskId"])).collect();
    told.sort();
    assert_eq!(told, [r#""failure" "retried""#, r#""question" "asks""#, r#""unknown_outcome" "lost""#]);
}

#[test]
fn a_failed_run_with_no_server_is_told_with_its_output() {
    let scratch = Scratch::new();
    scratch.configure(r#"on_attention = ["sh", "-c", "cat > ../part && mv ../part ../text"]"#);
    scratch.run("nightly", "echo '~!reboot' >&2; exit 3").exits(3);
    assert_has(&scratch.read("text"), "\n  ~!reboot\n");
    assert_has(&scratch.read("text"), "show --id=nightly");
}

#[test]
fn a_pause_holds_no_alert_and_status_names_the_pause_and_the_user() {
    let scratch = Scratch::new();
    scratch.configure("on_attention = ['sh', '-c', 'cat > ../part && mv ../part ../text']");
    let server = scratch.serve();
    scratch.cli(&["pause", "--runner", "process"]).exits(0);
    let theirs = |task| json!({ "userId": 7, "taskId": task, "runtime": "worker:w", "input": 1 });
    server.result("runtime.tasks.create", theirs("asks"));
    let attempt = work(&server, &[]);
    server.rpc.create(&scratch.command("held", "true"));
    let mut report = asking();
    report["attempt"] = attempt;
    server.result("runtime.workers.report", json!({ "reports": [report] }));
    wait_until("the alert", || scratch.path("text").exists());

    let status = scratch.cli(&["status"]).exits(0).out();
    for part in ["0 running, 1 queued", "resume --runner=process", "User 7 has something"] {
        assert_has(&status, part);
    }
}

#[test]
fn a_failed_assessment_is_one_matter_and_links_lead_from_its_event_to_its_command() {
    let scratch = Scratch::new();
    scratch.configure(format!("{RECORDER}\nbatch_window = \"0s\""));
    let server = scratch.serve();
    let connections = json!([{ "providerId": "push", "kind": "channel", "id": "in" }]);
    let primary =
        json!({ "id": "primary", "enabled": true, "execution": { "runtime": "worker:w" }, "connections": connections });
    server.result("runtime.stand_in.personal.save", json!({ "settings": { "version": 0, "primary": primary } }));
    let event = json!({ "id": "e1", "text": "Hello", "at": "2999-01-01T00:00:00Z" });
    server.result("runtime.events.push", json!({ "source": { "id": "in" }, "events": [event] }));
    work(&server, &[json!({ "state": "failed" })]);
    assert_eq!(concerns(&server), ["failed_assessment"]);
    let commands = server.result("runtime.tasks.commands.list", json!({}))["items"].take();
    assert_eq!(commands.as_array().unwrap().len(), 2, "the assessment's, and one alert");

    let mut machine = server.result("runtime.machines.list", json!({ "kind": "event" }))["items"][0].take();
    for relation in ["assessment", "command", "origin", "event"] {
        let links =
            server.result("runtime.machines.get", json!({ "kind": machine["kind"], "id": machine["id"] }))["links"]
                .take();
        machine = links.as_array().unwrap().iter().find(|link| link["relation"] == relation).unwrap().clone();
    }
    server.result("runtime.stand_in.processing.check", json!({}));
    assert!(concerns(&server).is_empty());
}

#[test]
fn doctor_makes_no_store_and_names_what_is_wrong() {
    let scratch = Scratch::new();
    let verdicts = |exit_code| {
        let report: Value = scratch.cli(&["doctor", "--json"]).exits(exit_code).json();
        let verdict = |check: &Value| (check["name"].as_str().unwrap().to_owned(), check["verdict"].clone());
        Value::Object(report["checks"].as_array().unwrap().iter().map(verdict).collect())
    };
    assert_eq!(verdicts(0)["store"], "warning");
    scratch.cli(&["status"]).exits(1);

    scratch.run("first", "true").exits(0);
    let healthy = verdicts(0);
    assert_eq!([&healthy["store"], &healthy["privacy"], &healthy["server"]], ["ok", "ok", "warning"]);

    scratch.configure("[runners.codex]\nprogram = \"bin/none\"");
    assert_eq!(verdicts(1)["codex"], "failed");
    scratch.configure("key_file = \"lost.key\"");
    assert_eq!(verdicts(1)["store"], "failed");
    scratch.configure("on_attention = ['false']");
    scratch.run("second", "false").exits(1);
    assert_eq!(verdicts(1)["alerts"], "failed");
    scratch.configure("on_attention = ['no-such-mailer']");
    assert_eq!(verdicts(1)["configuration"], "failed");
    scratch.configure("on_attention = []");
    assert_eq!(verdicts(1)["configuration"], "failed");
}
