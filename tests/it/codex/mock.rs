//! A model on loopback that speaks just enough of the Responses API, and follows a script.

use std::{
    collections::VecDeque,
    io::{self, BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Condvar, Mutex},
};

use serde_json::{Value, json};

use crate::support::{DEADLINE, wait_until};

pub enum Step {
    /// Begins a message with this text, which the next [`Step::Say`] finishes.
    Stream(&'static str),
    Say(String),
    Call(&'static str, Value),
    /// Calls a tool of one of Codex's own MCP servers.
    CallServer(&'static str, &'static str, Value),
    /// Waits for [`Model::release`].
    Hold,
    /// Ends the response before it is complete.
    HangUp,
}

pub fn say(text: impl Into<String>) -> Step {
    Step::Say(text.into())
}

/// A shell command in the sandbox.
pub fn shell(script: &str) -> Step {
    Step::Call("exec_command", json!({ "cmd": script, "login": false }))
}

/// A shell command that asks to leave the sandbox.
pub fn escalate(script: &str) -> Step {
    let arguments =
        json!({ "cmd": script, "login": false, "sandbox_permissions": "require_escalated", "justification": "a test" });
    Step::Call("exec_command", arguments)
}

#[derive(Clone)]
pub struct Model {
    pub port: u16,
    shared: Arc<(Mutex<State>, Condvar)>,
}

#[derive(Default)]
struct State {
    script: VecDeque<Vec<Step>>,
    /// Each body, with its request line under `line`.
    requests: Vec<Value>,
    is_released: bool,
}

impl Model {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let model = Self { port: listener.local_addr().unwrap().port(), shared: Arc::default() };
        let serving = model.clone();
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let model = serving.clone();
                std::thread::spawn(move || model.serve(socket));
            }
        });
        model
    }

    /// Scripts the next response. Once the script has run out, the model says `done`.
    pub fn will(&self, steps: impl IntoIterator<Item = Step>) -> &Self {
        self.shared.0.lock().unwrap().script.push_back(steps.into_iter().collect());
        self
    }

    pub fn release(&self) {
        self.shared.0.lock().unwrap().is_released = true;
        self.shared.1.notify_all();
    }

    pub fn calls(&self) -> usize {
        self.shared.0.lock().unwrap().requests.len()
    }

    #[track_caller]
    pub fn wait_for_calls(&self, count: usize) {
        wait_until("the model to be called", || self.calls() >= count);
    }

    pub fn last_request(&self) -> Value {
        self.shared.0.lock().unwrap().requests.last().unwrap().clone()
    }

    /// All that the model was last shown.
    pub fn last_input(&self) -> String {
        self.last_request()["input"].to_string()
    }

    /// What the model was last told of a tool's outcome.
    pub fn last_output(&self) -> String {
        let request = self.last_request();
        let mut input = request["input"].as_array().unwrap().iter();
        let output = &input.rfind(|item| item["type"] == "function_call_output").unwrap()["output"];
        output.as_str().map_or_else(|| output.to_string(), String::from)
    }

    fn serve(&self, mut socket: TcpStream) -> io::Result<()> {
        let Some(request) = read_request(&socket)? else { return socket.write_all(b"HTTP/1.1 404 Not Found\r\n\r\n") };
        let (number, steps) = {
            let mut state = self.shared.0.lock().unwrap();
            state.requests.push(request);
            (state.requests.len(), state.script.pop_front().unwrap_or_else(|| vec![say("done")]))
        };
        socket.write_all(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nConnection: close\r\n\r\n")?;
        let mut send = |event: Value| socket.write_all(format!("data: {event}\n\n").as_bytes());
        let mut finished = 0;
        for step in steps {
            let id = format!("item_{number}_{finished}");
            let message = |text: &str| json!({ "type": "message", "id": id, "role": "assistant", "content": [{ "type": "output_text", "text": text }] });
            let item = match step {
                Step::Say(text) => message(&text),
                Step::Call(name, arguments) => {
                    json!({ "type": "function_call", "call_id": id, "name": name, "arguments": arguments.to_string() })
                }
                Step::CallServer(server, name, arguments) => json!({
                    "type": "function_call", "call_id": id, "namespace": format!("mcp__{server}"), "name": name,
                    "arguments": arguments.to_string(),
                }),
                Step::Stream(text) => {
                    send(json!({ "type": "response.output_item.added", "item": message("") }))?;
                    send(json!({ "type": "response.output_text.delta", "delta": text }))?;
                    continue;
                }
                Step::Hold => {
                    let state = self.shared.0.lock().unwrap();
                    drop(self.shared.1.wait_timeout_while(state, DEADLINE * 2, |state| !state.is_released));
                    continue;
                }
                Step::HangUp => return Ok(()),
            };
            send(json!({ "type": "response.output_item.done", "item": item }))?;
            finished += 1;
        }
        send(json!({ "type": "response.completed", "response": { "id": format!("response_{number}") } }))
    }
}

/// `None` for a request without a JSON body.
fn read_request(socket: &TcpStream) -> io::Result<Option<Value>> {
    let mut reader = BufReader::new(socket);
    let head: Vec<_> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body)?;
    Ok(serde_json::from_slice(&body).ok().map(|mut body: Value| {
        body["line"] = json!(head[0]);
        body
    }))
}
