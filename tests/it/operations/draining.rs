//! A graceful stop. A reply that is being sent is the work inside the server, and it is held up by writing to a pipe.

use quittance::{
    CommandState, ErrorCode, WaitingOn,
    rpc::{ClientError, methods},
};
use serde_json::{Value, json};

use super::{get, job, report, take};
use crate::support::{BEGIN, Cli, Scratch, Server, Signal, wait_for, wait_until};

const LOGBOOK: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/connectors/examples/logbook/logbook.py");

/// A server that is in the middle of sending, the attempt that asked for that, and the command that sends.
fn sending(scratch: &Scratch, grace: &str) -> (Server, Value, Value) {
    let provider = format!("[providers.logbook]\ncommand = ['python3', {LOGBOOK:?}]");
    scratch.configure(format!("close_grace = '{grace}'\ncollect_every = '20ms'\n{provider}"));
    scratch.write("logs/pump", "");
    Cli::new(scratch, "mkfifo").arg("logs/pump.notes").exits(0);
    let server = scratch.serve();
    let account = json!({ "providerId": "logbook", "profile": "me", "config": { "folder": scratch.path("logs") } });
    server.result("runtime.connections.accounts.save", account);
    let policy = json!({ "automatic": true, "immediate": true, "autoReply": true });
    let connection = json!({ "providerId": "logbook", "profile": "me", "kind": "log", "id": "pump", "policy": policy });
    let execution = json!({ "runtime": "worker:w" });
    let primary = json!({ "id": "primary", "enabled": true, "execution": execution, "connections": [connection] });
    let settings = json!({ "version": 0, "primary": primary, "roles": [] });
    server.result("runtime.stand_in.personal.save", json!({ "settings": settings }));
    scratch.write("logs/pump", "2999-01-01T00:00:00Z It leaks\n");

    let agent = take(&server);
    let reply =
        json!({ "attempt": agent["attempt"], "name": "reply", "arguments": { "messageId": "1", "text": "Coming" } });
    // The tool waits for the outcome, so it is not waited for.
    let (client, reply) = (server.rpc.client.clone(), serde_json::from_value(reply).unwrap());
    server.rpc.block_on(async { drop(tokio::spawn(async move { client.call::<methods::CallTool>(&reply).await })) });
    let sender = wait_for("the reply to be on its way", || {
        let started = server.result("runtime.tasks.commands.list", json!({ "state": "started" }))["items"].take();
        started.as_array().unwrap().iter().find(|receipt| receipt["runtime"] != "worker:w").cloned()
    });
    (server, agent, sender)
}

fn drain(server: &Server) {
    server.running.signal(Signal::TERM);
    wait_until("the health check to fail", || get(&server.endpoint, "/health", None) == (503, "unavailable\n".into()));
}

fn state_of(server: &Server, command: &Value) -> CommandState {
    server.rpc.get(command["taskId"].as_str().unwrap(), command["commandId"].as_str().unwrap()).state
}

#[test]
fn a_drain_launches_nothing_takes_requests_and_reports_and_lets_a_delivery_end() {
    let scratch = Scratch::new();
    let (server, agent, sender) = sending(&scratch, "1h");
    server.result("runtime.tasks.create", job("waited-for"));
    std::thread::scope(|scope| {
        let request = json!({ "taskId": "waited-for", "commandId": "waited-for", "waitMs": 3_600_000 });
        let waiting = server.rpc.client.clone();
        let request = serde_json::from_value(request).unwrap();
        let rpc = &server.rpc;
        let waiting = scope.spawn(move || rpc.block_on(waiting.call::<methods::GetCommand>(&request)));
        drain(&server);

        assert_eq!(server.rpc.create(&scratch.command("late", BEGIN)).waiting_on, Some(WaitingOn::Paused));
        assert_eq!(server.result("runtime.workers.poll", json!({ "runtime": "worker:w" }))["commands"], json!([]));
        report(&server, &agent, json!({ "state": "settled", "result": "done" }));
        scratch.cli(&["show", "late"]).exits(0);
        assert_eq!(scratch.read("logs/pump.notes"), "On line 1: Coming\n");
        let answer = waiting.join().unwrap();
        let is_told = matches!(&answer, Err(ClientError::Refused(error)) if error.code == ErrorCode::Unavailable);
        assert!(is_told, "{answer:?}");
    });
    server.running.exits(0);
    assert_eq!(scratch.executions(), 0);

    let server = scratch.serve();
    assert_eq!([&agent, &sender].map(|command| state_of(&server, command)), [CommandState::Settled; 2]);
    server.rpc.wait_for_state("late", "late", CommandState::Settled);
}

#[test]
fn a_second_signal_or_the_end_of_the_grace_cuts_a_delivery_off_and_it_is_then_unknown() {
    for (grace, second) in [("1h", Some(Signal::TERM)), ("1h", Some(Signal::INT)), ("50ms", None)] {
        let scratch = Scratch::new();
        let (server, _, sender) = sending(&scratch, grace);
        match second {
            Some(second) => {
                drain(&server);
                server.running.signal(second);
                server.running.exits(0)
            }
            None => server.stop(),
        };
        let server = scratch.serve();
        wait_until("the outcome to be unknown", || state_of(&server, &sender) == CommandState::RecoveryRequired);
    }
}
