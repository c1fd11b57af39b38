//! What each sort of token reaches, and what never gets through the door.

use std::process::Command;

use quittance::{
    ErrorCode, NewToken,
    request::{ListCommands, TaskRef},
    rpc::{Endpoint, methods},
};
use serde_json::{Value, json};

use crate::support::{Rpc, Scratch, Server, files_under, post};

fn token(scratch: &Scratch, options: &[&str]) -> NewToken {
    scratch.cli(&["token", "create", "--json"]).args(options).exits(0).json()
}

fn call(server: &Server, token: &NewToken, method: &str, params: &Value) -> Value {
    let body = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }).to_string();
    let headers = format!("Authorization: Bearer {}\r\nContent-Length: {}\r\n", token.token, body.len());
    serde_json::from_str(&post(&server.endpoint, &headers, &body).1).unwrap()
}

fn code(response: &Value) -> Option<&str> {
    response["error"]["data"]["code"].as_str()
}

fn connect(server: &Server, token: &NewToken) -> Rpc {
    Rpc::connect(&Endpoint { token: token.token.clone(), ..server.endpoint.clone() })
}

/// Gives user 8 a command with an open question, and gives every method with parameters that aim at it.
fn every_method_aimed_at_user_8(scratch: &Scratch, server: &Server) -> Vec<(String, Value)> {
    let new =
        json!({ "userId": 8, "taskId": "t", "commandId": "c", "runtime": "worker:w", "input": 1, "title": "theirs" });
    let receipt = server.result("runtime.tasks.create", new);
    let attempt =
        server.result("runtime.workers.poll", json!({ "runtime": "worker:w" }))["commands"][0]["attempt"].clone();
    let asks =
        json!({ "attempt": attempt, "state": "awaiting_user", "questions": [{ "id": "q", "prompt": "theirs" }] });
    server.result("runtime.workers.report", json!({ "reports": [{ "attempt": attempt, "state": "started" }, asks] }));
    let values = json!({
        "taskId": "t", "commandId": "c", "runtime": "worker:w", "title": "mine", "kind": "command",
        "id": receipt["machineId"], "expectedFingerprint": receipt["commandFingerprint"], "decision": "abandon",
        "requestId": "r", "reports": [], "caller": { "role": "user", "userId": 8 }, "olderThanMs": 0,
        "path": scratch.path("backup"),
    });
    let document = server.result("rpc.discover", json!({}));
    let aim = |method: &Value| {
        let required = method["params"].as_array().unwrap().iter().filter(|param| param["required"] == true);
        let pair = |param: &Value| {
            let name = param["name"].as_str().unwrap();
            (name.to_owned(), values.get(name).unwrap_or_else(|| panic!("no value for {name}")).clone())
        };
        (method["name"].as_str().unwrap().to_owned(), Value::Object(required.map(pair).collect()))
    };
    // Subscriptions need a WebSocket, and have a test of their own.
    let methods = document["methods"].as_array().unwrap().iter();
    methods.filter(|method| !method["name"].as_str().unwrap().ends_with("subscribe")).map(aim).collect()
}

#[test]
fn no_method_lets_any_token_see_or_change_another_users_records() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    let methods = every_method_aimed_at_user_8(&scratch, &server);
    assert!(methods.len() > 25);
    let theirs = || server.result("runtime.changes.list", json!({ "userId": 8, "after": "start" }));
    let before = theirs();
    for options in [&["--user", "7"][..], &["--user", "7", "--read-only"], &["--user", "7", "--worker", "w"]] {
        let token = token(&scratch, options);
        for (method, mut params) in methods.clone() {
            assert!(!call(&server, &token, &method, &params).to_string().contains("theirs"), "{method} {options:?}");
            params["userId"] = 8.into();
            assert_eq!(
                code(&call(&server, &token, &method, &params)),
                Some("permission_denied"),
                "{method} {options:?}"
            );
        }
    }
    assert_eq!(
        (theirs(), server.result("runtime.tasks.get", json!({ "userId": 8, "taskId": "t" }))["title"].as_str()),
        (before, Some("theirs"))
    );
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
            && reads.iter().all(|verb| ["describe", "discover", "get", "list", "output", "transcript"].contains(verb)),
        "{reads:?}"
    );
    assert_eq!(allowed(&["--user", "8", "--worker", "w"]), ["describe", "poll", "report", "discover"]);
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
fn a_token_is_not_stored_and_does_not_outlive_a_restore() {
    let scratch = Scratch::new();
    let token = token(&scratch, &["--user", "7"]);
    let holds_token = |bytes: Vec<u8>| bytes.windows(token.token.len()).any(|window| window == token.token.as_bytes());
    let small = files_under(&scratch.data()).into_iter().filter(|file| file.metadata().unwrap().len() < 1 << 20);
    assert!(!small.into_iter().any(|file| holds_token(std::fs::read(file).unwrap())));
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
