//! What each sort of token reaches, and what never gets through the door.

use std::process::Command;

use quittance::{
    CommandState, ErrorCode, NewCommand, NewToken,
    request::{ListCommands, TaskRef},
    rpc::{Endpoint, methods},
};
use serde_json::{Value, json};

use crate::support::{BEGIN, HOLD, Rpc, Scratch, Server, post};

fn token(scratch: &Scratch, options: &[&str]) -> NewToken {
    scratch.cli(&["token", "create", "--json"]).args(options).exits(0).json()
}

fn call(server: &Server, token: &NewToken, method: &str, params: &Value) -> Value {
    call_with(server, &token.token, method, params)
}

fn call_with(server: &Server, token: &str, method: &str, params: &Value) -> Value {
    let body = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }).to_string();
    let headers = format!("Authorization: Bearer {token}\r\nContent-Length: {}\r\n", body.len());
    serde_json::from_str(&post(&server.endpoint, &headers, &body).1).unwrap()
}

fn code(response: &Value) -> Option<&str> {
    response["error"]["data"]["code"].as_str()
}

fn connect(server: &Server, token: &NewToken) -> Rpc {
    Rpc::connect(&Endpoint { token: token.token.clone(), ..server.endpoint.clone() })
}

/// The methods that make a record of the caller's own, under whatever id they are given.
const MAKERS: [&str; 3] = ["runtime.tasks.create", "runtime.workflows.start", "runtime.automations.create"];

/// Gives user 8 an open question, a running workflow, a queued command and an automation, with `theirs` in every id
/// and text. It gives every method with parameters that aim at them.
fn every_method_aimed_at_user_8(scratch: &Scratch, server: &Server) -> Vec<(String, Value)> {
    let create = |task: &str| {
        let new = json!({
            "userId": 8, "taskId": task, "commandId": "theirs", "runtime": "worker:w", "input": "theirs", "title": "theirs",
        });
        server.result("runtime.tasks.create", new)
    };
    let receipt = create("theirs");
    let poll =
        || server.result("runtime.workers.poll", json!({ "runtime": "worker:w" }))["commands"][0]["attempt"].take();
    let attempt = poll();
    let asks =
        json!({ "attempt": attempt, "state": "awaiting_user", "questions": [{ "id": "theirs", "prompt": "theirs" }] });
    let reports = json!([{ "attempt": attempt, "state": "started" }, asks]);
    server.result("runtime.workers.report", json!({ "reports": reports }));
    let workflow = json!({ "userId": 8, "workflowId": "theirs", "runtime": "worker:w", "input": "theirs" });
    server.result("runtime.workflows.start", workflow);
    let pass = poll();
    server.result("runtime.workers.report", json!({ "reports": [{ "attempt": pass, "state": "started" }] }));
    create("theirs-too");
    let schedule = json!({ "type": "one_time", "executeAt": "2999-01-01T00:00:00Z" });
    let automation = |input| json!({ "id": "theirs", "schedule": schedule, "command": { "runtime": "worker:other", "input": input } });
    server.result("runtime.automations.create", json!({ "userId": 8, "automation": automation("theirs") }));
    let values = json!({
        "taskId": "theirs", "commandId": "theirs", "runtime": "worker:w", "input": 1, "title": "mine",
        "kind": "command", "id": receipt["machineId"], "expectedFingerprint": receipt["commandFingerprint"],
        "decision": "abandon", "requestId": "r", "reports": reports, "caller": { "role": "user", "userId": 8 },
        "olderThanMs": 0, "path": scratch.path("backup"), "after": "start",
        "workflowId": "theirs", "name": "go", "attempt": pass, "round": 0,
        "automation": automation("mine"), "automationId": "theirs", "enabled": false, "schedule": schedule,
        "from": "2000-01-01T00:00:00Z", "to": "2000-01-02T00:00:00Z",
    });
    let document = server.result("rpc.discover", json!({}));
    let aim = |method: &Value| {
        // Without these a feed would begin at its end, and a command would be refused for its form alone.
        let is_needed =
            |param: &&Value| param["required"] == true || param["name"] == "after" || param["name"] == "input";
        let pair = |param: &Value| {
            let name = param["name"].as_str().unwrap();
            (name.to_owned(), values.get(name).unwrap_or_else(|| panic!("no value for {name}")).clone())
        };
        let name = method["name"].as_str().unwrap();
        let mut params =
            Value::Object(method["params"].as_array().unwrap().iter().filter(is_needed).map(pair).collect());
        match name {
            "runtime.tasks.create" => params["runtime"] = values["runtime"].clone(),
            "runtime.automations.preview" => params["after"] = values["from"].clone(),
            _ => {}
        }
        (name.to_owned(), params)
    };
    // Subscriptions need a WebSocket, and have a test of their own.
    let methods = document["methods"].as_array().unwrap().iter();
    methods.filter(|method| !method["name"].as_str().unwrap().ends_with("subscribe")).map(aim).collect()
}

/// What a user who has no records must get, whatever other users have.
#[track_caller]
fn assert_finds_nothing(method: &str, response: &Value) {
    let result = &response["result"];
    let is_refused = |code: Option<&str>| matches!(code, Some("not_found" | "permission_denied"));
    let finds_nothing = match method {
        _ if result.is_null() => is_refused(code(response)),
        "rpc.discover" | "executor.protocol.describe" | "runtime.automations.preview" => return,
        "runtime.workers.poll" => result["commands"] == json!([]),
        "runtime.workers.report" => {
            result["results"].as_array().unwrap().iter().all(|one| is_refused(one["code"].as_str()))
        }
        "runtime.store.prune" => result["pruned"] == 0,
        _ => result["items"] == json!([]),
    };
    assert!(finds_nothing && !result.to_string().contains("theirs"), "{method}: {response}");
}

#[test]
fn no_method_lets_any_token_see_or_change_another_users_records() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    let methods = every_method_aimed_at_user_8(&scratch, &server);
    assert!(methods.len() > 25);
    let theirs = || {
        let changes = server.result("runtime.changes.list", json!({ "userId": 8, "after": "start" }));
        (changes, server.result("runtime.tasks.list", json!({ "userId": 8 })))
    };
    let before = theirs();
    for options in [&["--user", "7"][..], &["--user", "7", "--read-only"], &["--user", "7", "--worker", "w"]] {
        let token = token(&scratch, options);
        for (method, mut params) in methods.clone() {
            if !MAKERS.contains(&method.as_str()) {
                assert_finds_nothing(&method, &call(&server, &token, &method, &params));
            }
            params["userId"] = 8.into();
            assert_eq!(
                code(&call(&server, &token, &method, &params)),
                Some("permission_denied"),
                "{method} {options:?}"
            );
        }
    }
    // The same ids, with other input, are no conflict: each user has their own.
    let user = token(&scratch, &["--user", "7"]);
    for (method, params) in methods.iter().filter(|(method, _)| MAKERS.contains(&method.as_str())) {
        assert_eq!(code(&call(&server, &user, method, params)), None, "{method}");
    }
    assert_eq!(theirs(), before);
    assert!(!scratch.path("backup").exists());
}

#[test]
fn a_read_only_token_reads_and_changes_nothing_and_a_workers_only_works() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    let methods = every_method_aimed_at_user_8(&scratch, &server);
    let allowed = |options: &[&str]| {
        let token = token(&scratch, options);
        let is_allowed =
            |(method, params): &&(String, Value)| call(&server, &token, method, params).get("result").is_some();
        methods.iter().filter(is_allowed).map(|(method, _)| method.rsplit('.').next().unwrap()).collect::<Vec<_>>()
    };
    let reads = allowed(&["--user", "8", "--read-only"]);
    assert!(
        reads.len() > 10
            && reads.iter().all(|verb| [
                "describe",
                "discover",
                "get",
                "list",
                "output",
                "preview",
                "steps",
                "transcript"
            ]
            .contains(verb)),
        "{reads:?}"
    );
    assert_eq!(
        allowed(&["--user", "8", "--worker", "w"]),
        ["describe", "poll", "report", "list", "advance", "discover"]
    );
}

#[test]
fn an_attempts_secret_is_a_token_for_its_own_tools_and_nothing_else() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    let methods = every_method_aimed_at_user_8(&scratch, &server);
    let (_, list) = methods.iter().find(|(method, _)| method == "runtime.tools.list").unwrap();
    let own = list["attempt"].as_str().unwrap();
    let other =
        server.result("runtime.workers.poll", json!({ "runtime": "worker:w" }))["commands"][0]["attempt"].take();
    server.result("runtime.workers.report", json!({ "reports": [{ "attempt": other, "state": "started" }] }));
    for (method, params) in &methods {
        let expected = match method.as_str() {
            "runtime.tools.list" => None,
            "runtime.tools.call" => Some("not_found"),
            _ => Some("permission_denied"),
        };
        assert_eq!(code(&call_with(&server, own, method, params)), expected, "{method}");
        assert_eq!(
            code(&call_with(&server, other.as_str().unwrap(), method, params)),
            Some("permission_denied"),
            "{method}"
        );
    }
    let rpc = Rpc::connect(&Endpoint { token: own.into(), ..server.endpoint.clone() });
    assert!(rpc.block_on(rpc.client.subscribe(&Default::default())).is_err());
    assert!(rpc.block_on(rpc.client.follow_transcript(&TaskRef { task_id: "theirs".into() })).is_err());

    let batch = r#"[{"jsonrpc":"2.0","id":1,"method":"rpc.discover"}]"#;
    let headers = format!("Authorization: Bearer {own}\r\nContent-Length: {}\r\n", batch.len());
    let replies: Value = serde_json::from_str(&post(&server.endpoint, &headers, batch).1).unwrap();
    assert_eq!(code(&replies[0]), Some("permission_denied"));

    for options in
        [&["--user", "8", "--host-grant"][..], &["--user", "8", "--read-only"], &["--user", "8", "--worker", "x"]]
    {
        let response = call(&server, &token(&scratch, options), "runtime.tools.list", list);
        assert_eq!(code(&response), Some("permission_denied"), "{options:?}");
    }
}

#[test]
fn only_the_host_grant_runs_programs() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    let command = scratch.command("job", "true");
    let refusal = connect(&server, &token(&scratch, &["--user", "7"])).refusal::<methods::Create>(&command);
    assert_eq!(refusal.code, ErrorCode::PermissionDenied);
    assert!(connect(&server, &token(&scratch, &["--user", "7", "--host-grant"])).run(&command).result.is_some());
}

#[test]
fn without_the_host_grant_no_sort_of_command_joins_a_task_that_runs_on_the_host() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    let user = token(&scratch, &["--user", "7"]);
    let (program, prompt) = (json!({ "argv": ["true"] }), json!({ "prompt": "hello" }));
    // They never come due, so nothing is launched.
    let never = "2999-01-01T00:00:00Z";
    for (runtime, input) in [("process", &program), ("codex", &prompt), ("worker:w", &prompt)] {
        let new = json!({
            "userId": 7, "taskId": runtime, "commandId": "c", "runtime": runtime, "input": input, "notBefore": never,
        });
        server.result("runtime.tasks.create", new);
    }
    let answer = json!({ "commandId": "c", "questionId": "q", "value": "accept" });
    for (method, mut params) in [
        ("create", json!({ "taskId": "new", "runtime": "codex", "input": prompt })),
        ("send", json!({ "taskId": "process", "input": program })),
        ("send", json!({ "taskId": "codex", "input": prompt })),
        ("send", json!({ "taskId": "worker:w", "runtime": "process", "input": program })),
        ("send", json!({ "taskId": "worker:w", "runtime": "codex", "input": prompt })),
        ("send", json!({ "taskId": "codex", "answer": answer })),
        ("send", json!({ "taskId": "codex", "input": prompt, "steer": true })),
        ("send", json!({ "taskId": "codex", "input": prompt, "supersedes": "c" })),
    ] {
        params["notBefore"] = never.into();
        let response = call(&server, &user, &format!("runtime.tasks.{method}"), &params);
        assert_eq!(code(&response), Some("permission_denied"), "{params}: {response}");
    }
    let allowed = json!({ "taskId": "worker:w", "input": prompt });
    assert_eq!(code(&call(&server, &user, "runtime.tasks.send", &allowed)), None);
}

#[test]
fn what_was_queued_with_a_token_is_cancelled_at_launch_once_that_is_revoked() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    let [revoked, kept] = [(); 2].map(|()| token(&scratch, &["--user", "7", "--host-grant"]));
    let in_line = |id, script: &str| NewCommand { task_id: "t".into(), ..scratch.command(id, script) };
    let (leaving, staying) = (connect(&server, &revoked), connect(&server, &kept));
    leaving.create(&in_line("running", &format!("{BEGIN}; {HOLD}")));
    leaving.create(&in_line("queued", BEGIN));
    staying.create(&in_line("other", "true"));
    scratch.began(1);
    scratch.cli(&["token", "revoke", &revoked.details.id]).exits(0);
    scratch.release();

    staying.wait_for_state("t", "other", CommandState::Settled);
    let queued = staying.wait_for_state("t", "queued", CommandState::Cancelled);
    assert_eq!(queued.error.unwrap().code.unwrap(), "revoked");
    assert_eq!((staying.get("t", "running").state, scratch.executions()), (CommandState::Settled, 1));
}

#[test]
fn a_workers_token_gets_only_its_own_runtimes_and_users() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    for user in [6, 7, 8] {
        server.result(
            "runtime.tasks.create",
            json!({ "userId": user, "taskId": "t", "runtime": "worker:w", "input": user }),
        );
    }
    let worker = token(&scratch, &["--user", "7", "--also-users", "8", "--worker", "w"]);
    let polled = call(&server, &worker, "runtime.workers.poll", &json!({ "runtime": "worker:w", "max": 9 }));
    assert_eq!(
        polled["result"]["commands"].as_array().unwrap().iter().map(|one| &one["userId"]).collect::<Vec<_>>(),
        [7, 8]
    );
    assert_eq!(
        code(&call(&server, &worker, "runtime.workers.poll", &json!({ "runtime": "worker:x" }))),
        Some("permission_denied")
    );
    let other = &server.result("runtime.workers.poll", json!({ "runtime": "worker:w" }))["commands"][0]["attempt"];
    let reported = call(
        &server,
        &worker,
        "runtime.workers.report",
        &json!({ "reports": [{ "attempt": other, "state": "started" }] }),
    );
    assert_eq!(reported["result"]["results"][0]["code"], "permission_denied");
}

#[test]
fn subscriptions_show_only_the_tokens_user_and_end_when_it_is_revoked() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    let new = |user: u64, task: &str| {
        server.result(
            "runtime.tasks.create",
            json!({ "userId": user, "taskId": task, "runtime": "worker:w", "input": 1 }),
        )
    };
    let token = token(&scratch, &["--user", "7"]);
    let rpc = connect(&server, &token);
    let mut feed = rpc.block_on(rpc.client.subscribe(&Default::default())).unwrap();
    new(8, "theirs");
    new(7, "mine");
    assert_eq!(rpc.block_on(feed.next()).unwrap().subject["taskId"], "mine");
    let (theirs, other) = (TaskRef { task_id: "theirs".into() }, rpc.client.for_owner(quittance::OwnerId(8)));
    assert!(rpc.block_on(other.subscribe(&Default::default())).is_err());
    assert!(
        rpc.block_on(other.follow_transcript(&theirs)).is_err()
            && rpc.block_on(rpc.client.follow_transcript(&theirs)).is_err()
    );

    assert!(scratch.cli(&["token", "list"]).exits(0).out().contains(&token.details.id));
    scratch.cli(&["token", "revoke", &token.details.id]).exits(0);
    new(7, "after");
    assert_eq!(rpc.refusal::<methods::ListCommands>(&ListCommands::default()).code, ErrorCode::PermissionDenied);
    assert!(
        rpc.block_on(async { tokio::time::timeout(std::time::Duration::from_millis(500), feed.next()).await })
            .ok()
            .is_none_or(|next| next.is_err())
    );
    assert_eq!(code(&call(&server, &token, "rpc.discover", &json!({}))), Some("permission_denied"));
}

#[test]
fn a_token_does_not_outlive_a_restore() {
    let scratch = Scratch::new();
    let token = token(&scratch, &["--user", "7"]);
    let server = scratch.serve();
    assert_eq!(code(&call(&server, &token, "runtime.tasks.list", &json!({}))), None);
    scratch.cli(&["backup", "copy"]).exits(0);
    server.stop();
    std::fs::remove_dir_all(scratch.data().join("store")).unwrap();
    scratch.cli(&["restore", "copy"]).exits(0);
    assert_eq!(code(&call(&scratch.serve(), &token, "runtime.tasks.list", &json!({}))), Some("permission_denied"));
}

#[test]
fn tls_serves_the_same_methods_and_both_doors_refuse_foreign_origins_and_hosts() {
    let scratch = Scratch::new();
    scratch.configure(
        "[tls]\nlisten = \"127.0.0.1:0\"\ncertificate = \"../cert.pem\"\nkey = \"../key.pem\"\nhosts = [\"q.test\"]",
    );
    scratch.cli(&["serve"]).exits(1).says("cert.pem");
    let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem -subj /CN=test \
                   -addext subjectAltName=IP:127.0.0.1";
    assert!(
        Command::new("openssl")
            .args(request.split_whitespace())
            .current_dir(scratch.root())
            .output()
            .unwrap()
            .status
            .success()
    );
    let server = scratch.serve();
    let status = |url: &str, header: &str| {
        let bearer = format!("Authorization: Bearer {}", server.endpoint.token);
        let curl = Command::new("curl")
            .args(["-q", "-s", "--noproxy", "*", "--cacert", "cert.pem", "-o", "/dev/null", "-w", "%{http_code}", url])
            .args(["-H", &bearer, "-H", "Content-Type: application/json", "-H", header])
            .args(["-d", r#"{"jsonrpc":"2.0","id":1,"method":"runtime.tasks.list"}"#])
            .current_dir(scratch.root())
            .output();
        String::from_utf8(curl.unwrap().stdout).unwrap()
    };
    for url in [&server.endpoint.url, server.endpoint.tls_url.as_ref().unwrap()] {
        let own_page = format!("Origin: {url}");
        let headers = [
            "Host: q.test",
            "Host: localhost:1",
            &own_page,
            "Host: other.test",
            "Origin: https://other.test",
            "Origin: null",
        ];
        assert_eq!(headers.map(|header| status(url, header)), ["200", "200", "200", "403", "403", "403"]);
    }
}
