//! Commands and tasks over RPC.

use quittance::{
    CommandState, ErrorCode, NewCommand, OwnerId, TaskStatus, Timestamp, WaitingOn,
    request::{CommandRef, ListTasks, RenameTask, TaskRef},
    rpc::methods,
};
use serde_json::{Value, json};

use crate::support::{BEGIN, HOLD, Scratch, Server, assert_has, process_result};

const CREATE: &str = "runtime.tasks.create";

/// Parameters whose input holds `context` exactly as it is written.
fn with_context(id: &str, context: &str) -> String {
    let input = format!(r#"{{"argv":["sh","-c","{BEGIN}"],"context":{context}}}"#);
    format!(r#"{{"taskId":"t","commandId":"{id}","runtime":"process","waitMs":60000,"input":{input}}}"#)
}

fn run_input(server: &Server, id: &str, input: Value) -> Value {
    let secrets = json!({ "SECRET": "hush" });
    let command = json!({ "taskId": id, "runtime": "process", "input": input, "secrets": secrets, "waitMs": 60_000 });
    server.result(CREATE, command)
}

#[test]
fn a_receipt_has_the_documented_shape() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    let input = json!({ "argv": ["sh", "-c", "cat; pwd; echo $PLAIN $SECRET >&2"], "prompt": "in ", "env": { "PLAIN": "seen" } });
    let receipt = run_input(&server, "shape", input);
    let stdout = format!("in {}\n", scratch.root().display());
    for (field, expected) in [
        ("accepted", json!(true)),
        ("taskId", json!("shape")),
        ("runtime", json!("process")),
        ("title", json!("shape")),
        ("state", json!("settled")),
        ("native", json!({ "generation": 1 })),
        ("result", json!({ "exitCode": 0, "stdout": stdout, "stderr": "seen hush\n" })),
    ] {
        assert_eq!(receipt[field], expected, "{field}");
    }
    assert!(["commandId", "commandFingerprint", "acceptedAt"].iter().all(|field| receipt[field].is_string()));
}

#[test]
fn a_cwd_that_is_no_folder_fails_the_command_and_is_named() {
    let scratch = Scratch::new();
    let receipt = run_input(&scratch.serve(), "cwd", json!({ "argv": ["true"], "cwd": scratch.path("nowhere") }));
    assert_eq!([&receipt["state"], &receipt["error"]["code"]], ["failed", "not_started"]);
    assert_has(receipt["error"]["message"].as_str().unwrap(), "nowhere\" is not a folder");
}

#[test]
fn the_same_input_in_another_key_order_gets_the_first_receipt() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    let first = server.result(CREATE, with_context("c", r#"{"a":1,"b":{"x":1,"y":2}}"#));
    assert_eq!(server.result(CREATE, with_context("c", r#"{ "b": {"y":2, "x":1}, "a": 1 }"#)), first);
    assert_eq!(scratch.executions(), 1);
}

#[test]
fn numbers_that_a_double_cannot_tell_apart_conflict() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    for (first, second) in [
        ("9007199254740992", "9007199254740993"),
        ("123456789012345678901234567890", "123456789012345678901234567891"),
        ("0.10000000000000000001", "0.10000000000000000002"),
    ] {
        server.result(CREATE, with_context(first, first));
        server.refusal(CREATE, with_context(first, second), "command_conflict");
    }
}

#[test]
fn a_slash_in_a_task_id_or_in_a_command_id_makes_two_receipts() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    for (task, id) in [("a/b", "c"), ("a", "b/c")] {
        let receipt = server.rpc.run(&NewCommand { task_id: task.into(), ..scratch.command(id, BEGIN) });
        assert_eq!(receipt.command().task_id.as_str(), task);
    }
    assert_eq!(scratch.executions(), 2);
}

#[test]
fn without_a_command_id_a_repeat_runs_again() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    let command = NewCommand { command_id: None, ..scratch.command("t", BEGIN) };
    assert_ne!(server.rpc.run(&command).command_id, server.rpc.run(&command).command_id);
    assert_eq!(scratch.executions(), 2);
}

#[test]
fn each_user_has_their_own_ids_even_past_the_range_of_a_double() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    let get = |user: u64| json!({ "taskId": "job", "commandId": "job", "userId": user, "waitMs": 60_000 });
    for user in [0, 1 << 53, (1 << 53) + 1, u64::MAX] {
        server.refusal("runtime.tasks.commands.get", get(user), "not_found");
        let (client, command) =
            (server.rpc.client.for_owner(OwnerId(user)), scratch.command("job", &format!("echo {user}")));
        server.rpc.block_on(client.call::<methods::Create>(&command)).unwrap();
        assert_eq!(server.result("runtime.tasks.commands.get", get(user))["result"]["stdout"], format!("{user}\n"));
    }
    assert_eq!(process_result(&server.rpc.get("job", "job")).stdout, "0\n");
}

#[test]
fn wait_ms_gives_up_on_a_running_command_and_returns_when_it_ends() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    let command = scratch.command("job", &format!("{BEGIN}; {HOLD}"));
    assert!(server.rpc.create(&NewCommand { wait_ms: Some(50), ..command }).state.is_pending());
    scratch.began(1);
    let get = |wait_ms: u64| json!({ "taskId": "job", "commandId": "job", "waitMs": wait_ms });
    assert_eq!(server.result("runtime.tasks.commands.get", get(50))["state"], "started");
    std::thread::scope(|threads| {
        let waiting = threads.spawn(|| server.result("runtime.tasks.commands.get", get(u64::MAX)));
        // A wait holds up no other call.
        server.rpc.run(&scratch.command("other", "true"));
        scratch.release();
        assert_eq!(waiting.join().unwrap()["state"], "settled");
    });
}

#[test]
fn send_needs_a_task_and_takes_its_runtime() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    let next = NewCommand { task_id: "t".into(), runtime: None, ..scratch.command("next", "true") };
    assert_eq!(server.rpc.refusal::<methods::SendCommand>(&next).code, ErrorCode::NotFound);
    let first = server.rpc.create(&NewCommand { not_before: Some(Timestamp::MAX), ..scratch.command("t", "true") });
    assert_eq!((first.waiting_on, first.native), (Some(WaitingOn::Time), None));
    let next = server.rpc.call::<methods::SendCommand>(&next);
    assert_eq!((next.runtime.as_str(), next.waiting_on), ("process", Some(WaitingOn::Task)));
    server.rpc.call::<methods::Cancel>(&CommandRef::new("t", "t"));
    server.rpc.wait_for_state("t", "next", CommandState::Settled);
}

#[test]
fn a_task_is_renamed_archived_restored_and_deleted_and_its_ids_stay_spent() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    let (rpc, task) = (&server.rpc, TaskRef { task_id: "job".into() });
    let titles = |archived| -> Vec<_> {
        let page = rpc.call::<methods::ListTasks>(&ListTasks { archived, ..Default::default() });
        page.items.into_iter().map(|task| task.title).collect()
    };
    let script = format!("{BEGIN}; {HOLD}; echo private");
    rpc.create(&scratch.command("job", &script));
    assert_eq!(rpc.refusal::<methods::DeleteTask>(&task).code, ErrorCode::Conflict);
    scratch.release();
    rpc.wait_for_state("job", "job", CommandState::Settled);

    rpc.call::<methods::RenameTask>(&RenameTask { task_id: "job".into(), title: "Nightly".into() });
    assert_eq!(rpc.call::<methods::ArchiveTask>(&task).status, TaskStatus::Archived);
    assert_eq!((titles(false), titles(true)), (vec![], vec!["Nightly".into()]));
    rpc.call::<methods::RestoreTask>(&task);
    assert_eq!((titles(false), titles(true)), (vec!["Nightly".into()], vec![]));

    rpc.call::<methods::DeleteTask>(&task);
    assert_eq!(rpc.refusal::<methods::GetTask>(&task).code, ErrorCode::NotFound);
    scratch.run("job", &script).exits(125).prints("").says("new id");
    assert_eq!(scratch.executions(), 1);
}
