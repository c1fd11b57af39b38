//! Running a server: pauses, metrics, logs, traces, and stopping it.

mod draining;
#[cfg(feature = "otel")]
mod exporting;
mod logs;
mod metrics;
mod pauses;
mod service;
mod traces;

use std::{
    io::{Read, Write},
    net::TcpStream,
};

use quittance::rpc::Endpoint;
use serde_json::{Value, json};

use crate::support::{DEADLINE, Server};

const MANUAL: &str = include_str!("../../../docs/operations.md");
const TRACEPARENT: &str = "00-0123456789abcdef0123456789abcdef-00000000000000a1-01";

/// The status and body of a GET.
fn get(endpoint: &Endpoint, path: &str, token: Option<&str>) -> (u16, String) {
    let address = endpoint.url.strip_prefix("http://").unwrap();
    let mut socket = TcpStream::connect(address).unwrap();
    socket.set_read_timeout(Some(DEADLINE)).unwrap();
    let token = token.map_or(String::new(), |token| format!("Authorization: Bearer {token}\r\n"));
    write!(socket, "GET {path} HTTP/1.1\r\nHost: {address}\r\nConnection: close\r\n{token}\r\n").unwrap();
    let mut reply = String::new();
    socket.read_to_string(&mut reply).unwrap();
    let (head, body) = reply.split_once("\r\n\r\n").unwrap();
    (head.split(' ').nth(1).unwrap().parse().unwrap(), body.into())
}

/// A command for `worker:w`, in a task of the same id.
fn job(id: &str) -> Value {
    json!({ "taskId": id, "commandId": id, "runtime": "worker:w", "input": 1 })
}

fn traced(mut command: Value, traceparent: &str) -> Value {
    command["traceparent"] = traceparent.into();
    command
}

/// Takes and starts the next command of `worker:w`, and gives its delivery.
fn take(server: &Server) -> Value {
    let poll = json!({ "runtime": "worker:w", "waitMs": 60_000 });
    let delivery = server.result("runtime.workers.poll", poll)["commands"][0].take();
    report(server, &delivery, json!({ "state": "started" }));
    delivery
}

#[track_caller]
fn report(server: &Server, delivery: &Value, mut report: Value) {
    report["attempt"] = delivery["attempt"].clone();
    let reply = server.result("runtime.workers.report", json!({ "reports": [report] }));
    assert_eq!(reply["results"][0]["accepted"], true, "{reply}");
}
