//! `quittance serve`, and plain HTTP to it.

use std::{
    io::{Read, Write},
    net::TcpStream,
};

use quittance::rpc::Endpoint;
use serde_json::{Value, json};

use super::{Cli, DEADLINE, Finished, Rpc, Running, Scratch, Signal, wait_for};

/// Killed when dropped.
pub struct Server {
    pub running: Running,
    pub endpoint: Endpoint,
    pub rpc: Rpc,
}

impl Server {
    /// Starts a `serve` command line, and waits until it is ready.
    pub fn start(scratch: &Scratch, serve: Cli) -> Self {
        Self::try_start(scratch, serve).unwrap_or_else(|stderr| panic!("it did not start:\n{stderr}"))
    }

    /// The error is what it said before it ended.
    pub fn try_start(scratch: &Scratch, serve: Cli) -> Result<Self, String> {
        let running = serve.spawn();
        let endpoint = wait_for("endpoint.json", || match running.process.is_alive() {
            true => Self::endpoint_in(scratch).filter(|endpoint| endpoint.pid == running.id()).map(Ok),
            false => Some(Err(running.stderr())),
        })?;
        Ok(Self { rpc: Rpc::connect(&endpoint), running, endpoint })
    }

    pub(super) fn endpoint_in(scratch: &Scratch) -> Option<Endpoint> {
        serde_json::from_str(&scratch.read("data/endpoint.json")).ok()
    }

    /// SIGTERM, which must stop it cleanly.
    #[track_caller]
    pub fn stop(self) -> Finished {
        self.running.signal(Signal::TERM);
        self.running.exits(0)
    }

    /// `kill -9`. It returns once the process is gone.
    pub fn kill(self) {
        self.running.kill();
    }

    /// Posts a body with the token, and gives the reply's text.
    pub fn post(&self, body: &str) -> String {
        let headers = format!("Authorization: Bearer {}\r\nContent-Length: {}\r\n", self.endpoint.token, body.len());
        let (status, reply) = post(&self.endpoint, &headers, body);
        assert_eq!(status, 200, "{reply}");
        reply
    }

    /// Calls a method over HTTP, and gives the whole response. `params` is JSON, as a value or as exact text.
    pub fn http(&self, method: &str, params: impl std::fmt::Display) -> Value {
        let body = format!(r#"{{"jsonrpc":"2.0","id":1,"method":{},"params":{params}}}"#, json!(method));
        serde_json::from_str(&self.post(&body)).unwrap()
    }

    /// The result of a call over HTTP that must succeed.
    #[track_caller]
    pub fn result(&self, method: &str, params: impl std::fmt::Display) -> Value {
        let mut response = self.http(method, params);
        assert_eq!(response["error"], Value::Null);
        response["result"].take()
    }

    /// The message of a call over HTTP that must be refused with `code`.
    #[track_caller]
    pub fn refusal(&self, method: &str, params: impl std::fmt::Display, code: &str) -> String {
        refusal_of(&self.http(method, params), code)
    }
}

#[track_caller]
pub fn refusal_of(response: &Value, code: &str) -> String {
    assert_eq!(response["error"]["data"]["code"], code, "{:.2000}", response.to_string());
    response["error"]["message"].as_str().unwrap().into()
}

/// One POST with exactly these further header lines. It gives the status and the body.
pub fn post(endpoint: &Endpoint, headers: &str, body: &str) -> (u16, String) {
    let address = endpoint.url.strip_prefix("http://").unwrap();
    let mut socket = TcpStream::connect(address).unwrap();
    socket.set_read_timeout(Some(DEADLINE)).unwrap();
    let head = format!("POST / HTTP/1.1\r\nHost: {address}\r\nConnection: close\r\nContent-Type: application/json\r\n");
    socket.write_all(format!("{head}{headers}\r\n{body}").as_bytes()).unwrap();
    let mut reply = String::new();
    socket.read_to_string(&mut reply).unwrap();
    let (head, body) = reply.split_once("\r\n\r\n").unwrap();
    (head.split(' ').nth(1).unwrap().parse().unwrap(), body.into())
}
