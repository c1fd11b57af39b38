//! A scratch folder with a Codex home and a mock model, and the commands of its task `t`.

use std::{
    fs,
    io::{BufRead, BufReader, Read, Write},
    os::unix::net::UnixStream,
    path::PathBuf,
    process::{Child, ChildStdout, Command, Stdio},
};

use serde_json::{Value, json};

use super::mock::{Model, Step, say};
use crate::support::{DEADLINE, Process, Scratch, Server, wait_for};

pub fn program() -> PathBuf {
    let program = std::env::var_os("QUITTANCE_TEST_CODEX");
    program.expect("set QUITTANCE_TEST_CODEX to what scripts/install-codex prints").into()
}

/// Its Codex is killed when it is dropped.
pub struct Rig {
    pub scratch: Scratch,
    pub model: Model,
}

impl Rig {
    pub fn new() -> Self {
        let rig = Self { scratch: Scratch::new(), model: Model::start() };
        let provider = |name: &str| {
            let url = format!("http://127.0.0.1:{}/{name}", rig.model.port);
            format!(
                "model_providers.{name} = {{ name = {name:?}, base_url = {url:?}, wire_api = 'responses', \
                 request_max_retries = 0, stream_max_retries = 0 }}"
            )
        };
        let config = [
            "model = 'usual-model'",
            "model_provider = 'usual'",
            &provider("usual"),
            &provider("other"),
            "cli_auth_credentials_store = 'ephemeral'",
            "check_for_update_on_startup = false",
            "analytics.enabled = false",
            "feedback.enabled = false",
            "web_search = 'disabled'",
            "[features]",
        ];
        let off =
            "apps plugins remote_plugin daemon_auto_start daemon_updates shell_snapshot unbounded_connection_retries";
        let off: String = off.split(' ').map(|feature| format!("\n{feature} = false")).collect();
        rig.scratch.write(".codex/config.toml", config.join("\n") + &off);
        rig.scratch.write("work/.keep", "");
        rig.configure("");
        rig
    }

    pub fn home(&self) -> PathBuf {
        self.scratch.path(".codex")
    }

    /// `more` continues `[runners.codex]`.
    pub fn configure(&self, more: &str) {
        self.scratch.configure(format!("[runners.codex]\nprogram = {:?}\nhome = {:?}\n{more}", program(), self.home()));
    }

    pub fn serve(&self) -> Task {
        Task(self.scratch.serve())
    }

    /// Starts the command `a`, whose turn the model holds until it is released, and gives its receipt.
    pub fn hold_a_turn(&self, task: &Task) -> Value {
        let calls = self.model.calls();
        self.model.will([Step::Stream("at "), Step::Hold, say("at last")]);
        task.submit("a", json!({ "input": { "prompt": "take your time" } }));
        self.model.wait_for_calls(calls + 1);
        wait_for("a turn id", || Some(task.get("a")).filter(|receipt| receipt["native"]["turnId"].is_string()))
    }

    /// Calls the server as another of its clients would. The calls stand for as long as the socket is open.
    pub fn call_from_outside(&self, calls: &[(&str, Value)]) -> UnixStream {
        let mut socket = UnixStream::connect(self.scratch.path("data/codex/socket")).unwrap();
        let upgrade = "GET / HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\
            Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n";
        socket.write_all(upgrade.as_bytes()).unwrap();
        BufReader::new(&socket).lines().map(Result::unwrap).find(String::is_empty).unwrap();
        let hello = json!({ "clientInfo": { "name": "outsider", "version": "1" } });
        for (id, (method, params)) in [("initialize", hello)].iter().chain(calls).enumerate() {
            // A text frame with a 16-bit length, and a mask of zeros.
            let text = format!("{:126}", json!({ "id": id, "method": method, "params": params }).to_string());
            let length = u16::try_from(text.len()).unwrap().to_be_bytes();
            let error = wait_for("a thread to finish closing", || {
                socket.write_all(&[&[0x81, 0xFE], &length[..], &[0; 4], text.as_bytes()].concat()).unwrap();
                let reply = std::iter::repeat_with(|| read_frame(&socket)).find(|message| message["method"].is_null());
                Some(reply?["error"].take()).filter(|error| !error.to_string().contains("is closing"))
            });
            assert_eq!(error, Value::Null);
        }
        socket
    }

    /// The servers that were started for this folder.
    pub fn codexes(&self) -> Vec<Process> {
        self.processes_with(&format!("app-server\0--listen\0unix://{}/", self.scratch.root().display()))
    }

    pub fn keepers(&self) -> Vec<Process> {
        self.processes_with(&format!("--quittance-keep-codex\0{}/", self.scratch.root().display()))
    }

    #[track_caller]
    pub fn codex(&self) -> Process {
        // For a moment after a fork, a child looks like its parent.
        wait_for("one Codex", || <[Process; 1]>::try_from(self.codexes()).ok().map(|[codex]| codex))
    }

    fn processes_with(&self, arguments: &str) -> Vec<Process> {
        let ids = fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        let has_them =
            |id: &u32| fs::read_to_string(format!("/proc/{id}/cmdline")).is_ok_and(|all| all.contains(arguments));
        ids.filter(has_them).filter_map(Process::find).collect()
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        self.model.release();
        self.codexes().iter().for_each(Process::kill);
        for folder in ["data", "quittance-data"] {
            self.scratch.path(folder).join("codex/socket").read_link().and_then(fs::remove_file).ok();
        }
    }
}

fn read_frame(mut socket: &UnixStream) -> Value {
    let mut read = |count: usize| {
        let mut bytes = vec![0; count];
        socket.read_exact(&mut bytes).map(|()| bytes).unwrap()
    };
    let length = match read(2)[1] {
        126 => read(2),
        127 => read(8),
        short => vec![short],
    };
    serde_json::from_slice(&read(length.iter().fold(0, |length, byte| length << 8 | usize::from(*byte)))).unwrap()
}

pub struct Task(pub Server);

impl Task {
    /// Submits a command with these further parameters. It works in `work`.
    #[track_caller]
    pub fn submit(&self, id: &str, mut params: Value) -> Value {
        (params["taskId"], params["commandId"], params["runtime"]) = (json!("t"), json!(id), json!("codex"));
        if let Some(input) = params.get_mut("input").and_then(Value::as_object_mut) {
            input.entry("cwd").or_insert(json!("work"));
        }
        self.0.result("runtime.tasks.create", params)
    }

    #[track_caller]
    pub fn run(&self, id: &str, params: Value) -> Value {
        self.submit(id, params);
        self.wait(id)
    }

    #[track_caller]
    pub fn prompt(&self, id: &str, prompt: &str) -> Value {
        self.run(id, json!({ "input": { "prompt": prompt } }))
    }

    #[track_caller]
    pub fn answer(&self, id: &str, asker: &Value, question: &Value, value: Value) -> Value {
        self.run(id, answer(asker, question, value))
    }

    #[track_caller]
    pub fn get(&self, id: &str) -> Value {
        self.0.result("runtime.tasks.commands.get", json!({ "taskId": "t", "commandId": id }))
    }

    /// Waits until the command is no longer pending.
    #[track_caller]
    pub fn wait(&self, id: &str) -> Value {
        let wait_ms = DEADLINE.as_millis() / 2;
        self.0.result("runtime.tasks.commands.get", json!({ "taskId": "t", "commandId": id, "waitMs": wait_ms }))
    }

    #[track_caller]
    pub fn cancel(&self, id: &str) {
        self.0.result("runtime.tasks.commands.cancel", json!({ "taskId": "t", "commandId": id }));
    }

    #[track_caller]
    pub fn abandon(&self, receipt: &Value) {
        let params = json!({
            "taskId": "t", "commandId": receipt["commandId"], "decision": "abandon", "requestId": "r",
            "expectedFingerprint": receipt["commandFingerprint"], "expectedNative": receipt["native"],
        });
        self.0.result("runtime.tasks.commands.resolve", params);
    }

    /// Each item as `kind: text`.
    pub fn transcript(&self) -> Vec<String> {
        let page = self.0.result("runtime.tasks.transcript", json!({ "taskId": "t", "limit": 1000 }));
        let line = |item: &Value| format!("{}: {}", text(&item["kind"]), text(&item["text"]));
        page["items"].as_array().unwrap().iter().map(line).collect()
    }
}

pub fn answer(asker: &Value, question: &Value, value: Value) -> Value {
    json!({ "answer": { "commandId": asker["commandId"], "questionId": question["id"], "value": value } })
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is no text"))
}

#[track_caller]
pub fn assert_state(receipt: &Value, state: &str) {
    assert_eq!(receipt["state"], state, "{receipt}");
}

#[track_caller]
pub fn assert_says(receipt: &Value, text: &str) {
    assert_state(receipt, "settled");
    assert_eq!(receipt["result"], json!({ "text": text }));
}

#[track_caller]
pub fn assert_fails(receipt: &Value, code: &str) {
    assert_state(receipt, "failed");
    assert_eq!(receipt["error"]["code"], code, "{receipt}");
}

#[track_caller]
pub fn only_question(receipt: &Value) -> &Value {
    assert_state(receipt, "awaiting_user");
    assert_eq!(receipt["questions"].as_array().unwrap().len(), 1, "{receipt}");
    &receipt["questions"][0]
}

/// Another Codex on the same home, as when its owner opens a thread in a terminal. Killed when dropped.
pub struct Outsider {
    child: Child,
    replies: BufReader<ChildStdout>,
}

impl Outsider {
    pub fn start(rig: &Rig) -> Self {
        let mut command = Command::new(program());
        command.arg("app-server").env_clear().env("HOME", rig.scratch.root()).env("CODEX_HOME", rig.home());
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut outsider = Self { replies: BufReader::new(child.stdout.take().unwrap()), child };
        let client = json!({ "name": "outsider", "version": "1" });
        outsider.call("initialize", json!({ "clientInfo": client, "capabilities": { "experimentalApi": true } }));
        outsider
    }

    #[track_caller]
    pub fn call(&mut self, method: &str, params: Value) -> Value {
        writeln!(self.child.stdin.as_ref().unwrap(), "{}", json!({ "id": 1, "method": method, "params": params }))
            .unwrap();
        let mut messages =
            (&mut self.replies).lines().map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
        let mut reply = messages.find(|message| message["method"].is_null()).unwrap();
        assert_eq!(reply["error"], Value::Null);
        reply["result"].take()
    }
}

impl Drop for Outsider {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}
