//! What each sort of token reaches, and what never gets through the door.

pub mod every_method;

use std::process::Command;

use quittance::{
    CommandState, ErrorCode, NewCommand, NewToken,
    request::{ListCommands, TaskRef},
    rpc::{Endpoint, methods},
};
use serde_json::{Value, json};

use self::every_method::{MAKERS, READING_VERBS, assert_finds_nothing, every_method_aimed_at_user_8, serve};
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

#[test]
fn no_method_lets_any_token_see_or_change_another_users_records() {
    let scratch = Scratch::new();
    let server = serve(&scratch);
    let methods = every_method_aimed_at_user_8(&scratch, &server);
    assert!(methods.len() > 25);
    let theirs = || {
        let changes = server.result("runtime.changes.list", json!({ "userId": 8, "after": "start" }));
        (changes, server.result("runtime.tasks.list", json!({ "userId": 8 })))
    };
    let before = theirs();
    // The last one's calls give user 7 a desk, which the others would list.
    for options in
        [&["--metrics"][..], &["--user", "7", "--read-only"], &["--user", "7", "--worker", "w"], &["--user", "7"]]
    {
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

/// Otherwise the other users would be refused for a wrong aim, and not for being others.
#[test]
fn the_device_finds_what_each_method_is_aimed_at() {
    let scratch = Scratch::new();
    let server = serve(&scratch);
    let mut methods = every_method_aimed_at_user_8(&scratch, &server);
    methods.retain(|(method, _)| !["runtime.tools.call", "runtime.tokens.revoke"].contains(&method.as_str()));
    methods.sort_by_key(|(method, _)| method.ends_with(".delete") || method.ends_with(".prune"));
    let mut missed = Vec::new();
    for (method, mut params) in methods {
        params["userId"] = 8.into();
        let response = server.http(&method, &params);
        if matches!(code(&response), Some("not_found" | "bad_request")) {
            missed.push(format!("{method} {params}: {}", response["error"]["message"]));
        }
    }
    assert!(missed.is_empty(), "{}", missed.join("\n"));
}

#[test]
fn a_read_only_token_reads_and_changes_nothing_and_a_workers_only_works() {
    let scratch = Scratch::new();
    let server = serve(&scratch);
    let methods = every_method_aimed_at_user_8(&scratch, &server);
    let allowed = |options: &[&str]| {
        let token = token(&scratch, options);
        let is_allowed =
            |(method, params): &&(String, Value)| call(&server, &token, method, params).get("result").is_some();
        methods.iter().filter(is_allowed).map(|(method, _)| method.rsplit('.').next().unwrap()).collect::<Vec<_>>()
    };
    let reads = allowed(&["--user", "8", "--read-only"]);
    assert!(reads.len() > 10 && reads.iter().all(|verb| READING_VERBS.contains(verb)), "{reads:?}");
    assert_eq!(
        allowed(&["--user", "8", "--worker", "w"]),
        ["describe", "poll", "report", "list", "advance", "discover"]
    );
}

#[test]
fn an_attempts_secret_is_a_token_for_its_own_tools_and_nothing_else() {
    let scratch = Scratch::new();
    let server = serve(&scratch);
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
    assert!(rpc.block_on(feed.next()).is_err());
    crate::support::wait_until("the connection to close", || {
        let listed = rpc.block_on(rpc.client.call::<methods::ListCommands>(&ListCommands::default()));
        matches!(listed.unwrap_err(), quittance::rpc::ClientError::Disconnected(_))
    });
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
