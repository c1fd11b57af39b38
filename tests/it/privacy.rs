//! Inputs, secrets and output are never in the clear, on disk or in a log.

use std::{fs, io::Read};

use serde_json::json;

use crate::support::{BEGIN, HOLD, Scratch, Server, assert_has, files_under};

/// In every payload of these tests.
const MARKER: &str = "zq7confidential";

fn assert_disk_is_clean(scratch: &Scratch, when: &str) {
    let files = files_under(&scratch.data());
    assert!(files.len() > 3);
    for path in files {
        // The journal is mostly a hole, and all that is written lies at its start.
        let mut bytes = Vec::new();
        fs::File::open(&path).and_then(|file| file.take(1 << 20).read_to_end(&mut bytes)).ok();
        let is_clear = String::from_utf8_lossy(&bytes).contains(MARKER) || path.to_string_lossy().contains(MARKER);
        assert!(!is_clear, "{} is in the clear {when}", path.display());
    }
}

#[test]
fn nothing_of_a_command_is_readable_on_disk_at_any_stage() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    let script = format!("{BEGIN}; cat; echo $TOKEN {MARKER}-argument; echo $TOKEN >&2; {HOLD}");
    let command = |id: &str| {
        json!({
            "taskId": format!("{MARKER}-task"), "commandId": format!("{MARKER}-{id}"), "runtime": "process",
            "title": MARKER, "labels": { MARKER: MARKER }, "secrets": { "TOKEN": MARKER },
            "input": { "argv": ["sh", "-c", script], "cwd": scratch.root(), "prompt": MARKER },
        })
    };
    server.result("runtime.tasks.create", command("running"));
    server.result("runtime.tasks.create", command("queued"));
    let began = scratch.began(1);
    let output =
        json!({ "taskId": format!("{MARKER}-task"), "commandId": format!("{MARKER}-running"), "waitMs": 60_000 });
    assert_ne!(server.result("runtime.tasks.commands.output", output)["items"], json!([]));
    assert_disk_is_clean(&scratch, "while it runs");

    server.kill();
    scratch.release();
    began.supervisor.wait();
    assert!(scratch.attempt_folder().join("exit").exists());
    assert_disk_is_clean(&scratch, "in the exit record");

    let server = scratch.serve();
    let mut last = command("queued");
    last["waitMs"] = 60_000.into();
    assert_has(server.result("runtime.tasks.create", last)["result"]["stdout"].as_str().unwrap(), MARKER);
    server.stop();
    assert_disk_is_clean(&scratch, "once it has settled");
}

#[test]
fn the_debug_log_has_ids_but_no_payloads_and_no_token() {
    let scratch = Scratch::new();
    let server = Server::start(&scratch, scratch.cli(&["serve"]).env("QUITTANCE_LOG", "debug"));
    let run = scratch.run("job-17", &format!("echo $TOKEN {MARKER}; exit 1")).env("TOKEN", MARKER);
    let client_log = run.env("QUITTANCE_LOG", "debug").exits(1).err();
    scratch.cli(&["run", "--id", "missing", "--", MARKER]).exits(127);
    let malformed = json!({ "taskId": "t", "runtime": "process", "input": { "argv": MARKER }, "secrets": MARKER });
    server.refusal("runtime.tasks.create", malformed, "bad_request");

    let token = server.endpoint.token.clone();
    let log = server.stop().err() + &client_log;
    assert_has(&log, "job-17");
    assert!(!log.contains(MARKER) && !log.contains(&token), "{log}");
}

#[test]
fn no_method_returns_a_secret_or_an_input() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    let run = scratch.run("job", &format!("{BEGIN}; {HOLD} # {MARKER}")).env("TOKEN", MARKER).spawn();
    scratch.began(1);
    let id = server.rpc.get("job", "job").machine_id;
    for (method, params) in [
        ("runtime.tasks.commands.list", json!({})),
        ("runtime.tasks.list", json!({})),
        ("runtime.machines.get", json!({ "kind": "command", "id": id })),
        ("runtime.changes.list", json!({ "after": "start" })),
    ] {
        let result = server.result(method, params).to_string();
        assert!(result.contains("job") && !result.contains(MARKER), "{method}: {result}");
    }
    scratch.release();
    run.exits(0);
}
