//! Stand-ins from the outside: their command line, and programs as their agents.

mod crashes;
mod events;
mod manual;
mod personal;
mod programs;
mod projects;
mod settings;
mod sources;
mod work;

use serde_json::Value;

use crate::support::{Cli, Finished, QUITTANCE, Scratch, wait_for};

const INBOX: &str = "[[primary.connections]]\nprovider = 'push'\nid = 'inbox'\n";

#[track_caller]
pub fn apply(scratch: &Scratch, toml: &str) -> Finished {
    scratch.write("stand-ins.toml", toml);
    scratch.cli(&["stand-in", "apply", "stand-ins.toml", "--remove"]).finish()
}

/// Makes `agent.py` the primary, with these further keys of its own and of its connection to `inbox`.
fn apply_agent(scratch: &Scratch, own: &str, connection: &str) {
    scratch.write("agent.py", include_str!("agent.py"));
    scratch.write("work/.keep", "");
    let input = format!("input = {{ argv = ['python3', './agent.py', {QUITTANCE:?}], cwd = 'work' }}");
    apply(scratch, &format!("[primary]\nruntime = 'process'\n{input}\n{own}\n{INBOX}{connection}")).exits(0);
}

#[track_caller]
pub fn json(scratch: &Scratch, args: &[&str]) -> Value {
    scratch.cli(&["--json"]).args(args).exits(0).json()
}

/// Oldest first.
#[track_caller]
pub fn column(scratch: &Scratch, list: &[&str], field: &str) -> Vec<String> {
    let text = |item: &Value| item[field].as_str().unwrap_or("-").to_owned();
    json(scratch, list)["items"].as_array().unwrap().iter().rev().map(text).collect()
}

/// Waits until `events list` or `work list` has these states, oldest first.
#[track_caller]
pub fn wait_for_states(scratch: &Scratch, noun: &str, states: &[&str]) {
    wait_for(&format!("{noun} to be {states:?}"), || {
        let seen = column(scratch, &[noun, "list"], "state");
        assert!(states.contains(&"failed") || !seen.contains(&"failed".into()), "{}", json(scratch, &["list"]));
        (seen == states).then_some(())
    });
}

#[track_caller]
pub fn push(scratch: &Scratch, id: &str, text: &str) -> Finished {
    scratch.cli(&["events", "push", "inbox", "--id", id, "--", text]).exits(0)
}

#[track_caller]
pub fn check(scratch: &Scratch) {
    scratch.cli(&["stand-in", "check"]).exits(0);
}

/// Runs the suggested command line that has `words`, with `more` in place of its ANSWER or after its end.
#[track_caller]
pub fn paste(scratch: &Scratch, output: &str, words: &str, more: &str) -> Finished {
    let line = output.lines().find(|line| line.starts_with("  ") && line.contains(&format!(" {words}")));
    let line = line.unwrap_or_else(|| panic!("no hint to {words} in:\n{output}")).trim_end_matches("ANSWER");
    Cli::new(scratch, "sh").args(["-c", &format!("{line} {more}")]).finish()
}
