//! `quittance mcp`, spoken to in the protocol's own lines.

use std::{
    io::{BufRead, BufReader, Write},
    process::{Child, ChildStdout, Command, Stdio},
};

use quittance::{
    CommandState,
    workers::{AttemptSecret, ReportedState},
};
use serde_json::{Value, json};

use super::Office;
use crate::support::{QUITTANCE, Scratch, assert_has, wait_until};

fn request(id: &str, method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params })
}

fn greeting() -> [Value; 2] {
    let client = json!({ "name": "test", "version": "1" });
    let hello = json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client });
    [request("hello", "initialize", hello), json!({ "jsonrpc": "2.0", "method": "notifications/initialized" })]
}

fn list() -> Value {
    request("list", "tools/list", json!({}))
}

fn note(text: &str) -> Value {
    request(text, "tools/call", json!({ "name": "note", "arguments": { "text": text } }))
}

#[track_caller]
fn assert_result(reply: &Value, is_error: bool, part: &str) {
    assert_eq!(reply["result"]["isError"], is_error, "{reply}");
    assert_has(reply["result"]["content"][0]["text"].as_str().unwrap(), part);
}

/// The client of a `quittance mcp` whose environment has nothing but the two variables. Killed when dropped.
struct Agent {
    child: Child,
    replies: BufReader<ChildStdout>,
}

impl Agent {
    fn start(scratch: &Scratch, office: &Office, attempt: &AttemptSecret) -> Self {
        let mut command = Command::new(QUITTANCE);
        command.arg("mcp").current_dir(scratch.root()).env_clear().stdin(Stdio::piped()).stdout(Stdio::piped());
        command.env("QUITTANCE_URL", &office.server.endpoint().url).env("QUITTANCE_ATTEMPT", attempt.expose());
        let mut child = command.spawn().unwrap();
        let mut agent = Self { replies: BufReader::new(child.stdout.take().unwrap()), child };
        let [hello, ready] = greeting();
        assert_eq!(agent.ask(&hello)["result"]["serverInfo"]["name"], "quittance");
        agent.send(&ready);
        agent
    }

    fn send(&self, message: &Value) {
        writeln!(self.child.stdin.as_ref().unwrap(), "{message}").unwrap();
    }

    fn reply_to(&mut self, request: &Value) -> Value {
        let mut replies =
            (&mut self.replies).lines().map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
        replies.find(|reply| reply["id"] == request["id"]).unwrap()
    }

    fn ask(&mut self, request: &Value) -> Value {
        self.send(request);
        self.reply_to(request)
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

#[test]
fn an_agent_lists_and_calls_tools_and_is_told_of_errors_in_results() {
    let scratch = Scratch::new();
    let office = Office::open(&scratch);
    let attempt = office.start("a");
    let mut agent = Agent::start(&scratch, &office, &attempt);
    let tool = agent.ask(&list())["result"]["tools"][0].take();
    assert_eq!((&tool["name"], &tool["description"]), (&json!("note"), &json!("Leaves a note.")));
    assert_eq!(tool["inputSchema"]["properties"]["text"]["type"], "string");
    assert_result(&agent.ask(&note("hello")), false, r#"{"noted":"hello"}"#);
    assert_result(&agent.ask(&request("bare", "tools/call", json!({ "name": "note" }))), true, "missing field `text`");

    office.report(&attempt, ReportedState::Settled);
    assert_result(&agent.ask(&note("late")), true, "only while their attempt is started");
    assert_has(&agent.ask(&list())["error"].to_string(), "only while their attempt is started");
    let mut forger = Agent::start(&scratch, &office, &"forged".to_owned().into());
    assert_result(&forger.ask(&note("forged")), true, "does not accept the token");
    assert_eq!(office.notes(), ["a: hello"]);

    drop(agent.child.stdin.take());
    assert!(agent.child.wait().unwrap().success());
}

#[test]
fn a_call_waits_out_a_restart_unless_it_was_cut_off_or_cancelled() {
    let scratch = Scratch::new();
    let office = Office::open(&scratch);
    let mut agent = Agent::start(&scratch, &office, &office.start("a"));
    agent.send(&note("hang"));
    wait_until("the tool to be called", || !office.notes().is_empty());
    drop(office);
    assert_result(&agent.reply_to(&note("hang")), true, "may or may not have taken effect");

    let cancel =
        json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": "unwanted" } });
    [note("unwanted"), cancel, note("patient")].iter().for_each(|message| agent.send(message));
    agent.ask(&request("ping", "ping", json!({})));
    let office = Office::open(&scratch);
    assert_result(&agent.reply_to(&note("patient")), false, "noted");
    drop(agent.child.stdin.take());
    agent.child.wait().unwrap();
    assert_eq!(office.notes(), ["a: hang", "a: patient"]);
}

#[test]
fn a_program_reaches_its_tools_with_what_it_is_given_and_makes_no_data_folder() {
    let scratch = Scratch::new();
    let office = Office::open(&scratch);
    let lines = greeting().into_iter().chain([note("from inside")]).map(|message| format!("{message}\n"));
    scratch.write("requests", lines.collect::<String>());
    let script = format!(
        "(cat requests; until grep -qs isError replies || [ ! -e hold ]; do sleep 0.05; done) \
         | HOME=$PWD/home QUITTANCE_DATA_DIR=$PWD/home '{QUITTANCE}' mcp > replies"
    );
    office.submit(scratch.command("job", &script));
    assert_eq!(office.wait("job").state, CommandState::Settled);
    assert_eq!(office.notes(), ["job: from inside"]);
    assert!(!scratch.path("home").exists());
}

#[test]
fn without_its_variables_it_says_which_is_missing_or_wrong() {
    let scratch = Scratch::new();
    let with_secret = || scratch.cli(&["mcp"]).env("QUITTANCE_ATTEMPT", "secret");
    scratch.cli(&["mcp"]).exits(1).says("QUITTANCE_ATTEMPT is not set").prints("");
    with_secret().exits(1).says("QUITTANCE_URL is not set");
    with_secret().env("QUITTANCE_URL", "nonsense").exits(1).says("QUITTANCE_URL must be on loopback");
    assert!(!scratch.data().exists());
}
