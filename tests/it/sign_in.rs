//! `quittance open`, the inspector's files, and what its pass is good for. `tests/inspector` drives the page itself.

use std::{
    fs,
    io::{Read, Write},
    net::TcpStream,
    os::unix::fs::PermissionsExt,
    path::Path,
    time::Duration,
};

use quittance::{
    Engine, NewToken,
    rpc::{Client, Endpoint},
};
use serde_json::{Value, json};

use crate::support::{Scratch, Server, assert_has, files_under, refusal_of};

/// The status, and the whole reply.
fn request(server: &Server, line: &str, host: Option<&str>, headers: &str, body: &str) -> (u16, String) {
    let address = server.endpoint.url.strip_prefix("http://").unwrap();
    let (mut socket, mut reply) = (TcpStream::connect(address).unwrap(), String::new());
    let head = format!("{line} HTTP/1.1\r\nHost: {}\r\nConnection: close\r\n{headers}", host.unwrap_or(address));
    write!(socket, "{head}Content-Type: application/json\r\nContent-Length: {}\r\n\r\n{body}", body.len()).unwrap();
    socket.read_to_string(&mut reply).unwrap();
    (reply.split(' ').nth(1).unwrap().parse().unwrap(), reply)
}

fn post_as(server: &Server, secret: &str, path: &str, body: &str) -> (u16, Value) {
    let authorization = format!("Authorization: Bearer {secret}\r\n");
    let (status, reply) = request(server, &format!("POST {path}"), None, &authorization, body);
    (status, serde_json::from_str(reply.split_once("\r\n\r\n").unwrap().1).unwrap())
}

fn call(server: &Server, pass: &str, method: &str, params: Value) -> (u16, Value) {
    post_as(server, pass, "/", &json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }).to_string())
}

fn code_in(link: &str) -> String {
    link.trim().split_once("/#code=").unwrap().1.into()
}

fn pass_for(server: &Server, secret: &str) -> String {
    post_as(server, secret, "/sign-in", "").1["pass"].as_str().unwrap().into()
}

#[test]
fn every_file_of_the_page_is_served_under_the_policy_and_only_to_its_own_site() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("rpc/inspector");
    let files = files_under(&folder);
    assert!(files.len() > 10);
    for file in files {
        let line = format!("GET /{}", file.strip_prefix(&folder).unwrap().display());
        let (status, reply) = request(&server, &line, None, "", "");
        assert_eq!(status, 200, "{line} is not in rpc/src/page.rs");
        assert!(reply.ends_with(&fs::read_to_string(file).unwrap()));
        assert_has(&reply, "content-security-policy: default-src 'none'; script-src 'self';");
    }
    assert_has(&request(&server, "GET /", None, "", "").1, "text/html");
    assert_eq!(request(&server, "GET /../Cargo.toml", None, "", "").0, 401);
    let token = format!("Authorization: Bearer {}\r\n", server.endpoint.token);
    for line in ["GET /", "POST /sign-in"] {
        assert_eq!(request(&server, line, Some("other.example"), &token, "").0, 403);
        assert_eq!(request(&server, line, None, &format!("{token}Origin: http://other.example\r\n"), "").0, 403);
    }
}

#[test]
fn open_says_how_to_start_a_server_when_none_is_up() {
    let scratch = Scratch::new();
    scratch.cli(&["open"]).exits(1).says("serve --data-dir=");
    assert!(!scratch.data().exists());
}

#[test]
fn open_gives_the_browser_a_code_that_works_once_and_prints_the_link_when_there_is_none() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    scratch.write("browser", "#!/bin/sh\necho \"$1\" > link\n");
    fs::set_permissions(scratch.path("browser"), fs::Permissions::from_mode(0o700)).unwrap();
    let opened = scratch.cli(&["open"]).env("BROWSER", scratch.path("browser")).exits(0).out();
    assert_eq!(opened, format!("Opened {} in your browser.\n", server.endpoint.url));
    let printed =
        ["", "false", "no-such-browser"].map(|name| scratch.cli(&["open"]).env("BROWSER", name).exits(0).out());
    for link in printed.into_iter().chain([scratch.read("link")]) {
        let code = code_in(&link);
        assert_eq!(call(&server, &code, "runtime.tasks.list", json!({})).0, 401);
        assert_eq!(post_as(&server, &code, "/sign-in", "").1["caller"], json!({ "role": "device" }));
        assert_eq!(post_as(&server, &code, "/sign-in", "").0, 401);
    }
}

#[test]
fn a_pass_outlasts_a_restart_but_runs_no_program_and_makes_no_other_secret() {
    let scratch = Scratch::new();
    let first = scratch.serve();
    let pass = pass_for(&first, &code_in(&scratch.cli(&["open", "--print"]).exits(0).out()));
    first.kill();
    let server = scratch.serve();
    server.rpc.run(&scratch.command("job", "true"));
    assert_eq!(call(&server, &pass, "runtime.tasks.list", json!({})).1["result"]["items"][0]["taskId"], "job");

    let program = json!({ "taskId": "job", "commandId": "more", "runtime": "process", "input": { "argv": ["true"] } });
    let mut with_answer = program.clone();
    with_answer["answer"] = json!({ "commandId": "job", "questionId": "q", "value": 1 });
    for (method, params) in [
        ("runtime.tasks.create", program.clone()),
        ("runtime.tasks.send", program),
        ("runtime.tasks.send", with_answer),
        ("runtime.tokens.create", json!({ "caller": { "role": "user", "userId": 0 } })),
        ("runtime.tokens.sign_in", json!({})),
        ("runtime.store.prune", json!({ "olderThanMs": 0 })),
    ] {
        assert_has(&refusal_of(&call(&server, &pass, method, params).1, "permission_denied"), "inspector's pass");
    }
    assert_eq!(post_as(&server, &pass, "/sign-in", "").0, 401);
    let socket = Endpoint { token: pass, ..server.endpoint.clone() };
    assert_has(&server.rpc.block_on(Client::connect(&socket)).err().unwrap().to_string(), "401");
}

#[test]
fn a_pass_has_the_rights_of_its_token_and_ends_with_it() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    let token = |options: &[&str]| -> NewToken {
        scratch.cli(&["token", "create", "--json", "--user", "7"]).args(options).exits(0).json()
    };
    assert_eq!(post_as(&server, &token(&["--worker", "w"]).token, "/sign-in", "").0, 403);
    let command = json!({ "userId": 7, "taskId": "t", "commandId": "c", "runtime": "worker:w", "input": 1 });
    server.result("runtime.tasks.create", command);
    let reader = token(&["--read-only"]);
    let link = scratch.cli(&["open", "--print", "--read-only", "--user", "7"]).exits(0).out();
    let passes = [pass_for(&server, &reader.token), pass_for(&server, &code_in(&link))];
    for pass in &passes {
        assert_eq!(call(&server, pass, "runtime.tasks.list", json!({})).1["result"]["items"][0]["taskId"], "t");
        refusal_of(&call(&server, pass, "runtime.tasks.list", json!({ "userId": 0 })).1, "permission_denied");
        let cancel = call(&server, pass, "runtime.tasks.commands.cancel", json!({ "taskId": "t", "commandId": "c" }));
        assert_has(&refusal_of(&cancel.1, "permission_denied"), "read-only");
    }
    scratch.cli(&["token", "revoke", &reader.details.id]).exits(0);
    assert_eq!(passes.map(|pass| call(&server, &pass, "runtime.tasks.list", json!({})).0), [401, 200]);
}

#[tokio::test]
async fn a_pass_that_has_expired_or_is_altered_or_of_another_store_is_none() {
    let scratch = Scratch::new();
    let open = async |name| Engine::builder().open(scratch.path(name)).await.unwrap();
    let (engine, other) = (open("one").await, open("other").await);
    let issue = async |engine: &Engine, seconds| engine.issue_pass(Duration::from_secs(seconds)).await.unwrap();
    let pass = issue(&engine, 3600).await;
    assert!(engine.with_pass(&pass).await.unwrap().is_some());
    let altered = (0..pass.len())
        .map(|at| format!("{}{}{}", &pass[..at], if &pass[at..=at] == "A" { "B" } else { "A" }, &pass[at + 1..]));
    for wrong in altered.chain([issue(&engine, 0).await, issue(&other, 3600).await]) {
        assert!(engine.with_pass(&wrong).await.unwrap().is_none(), "{wrong}");
    }
}
