//! The pages on stand-ins, with the examples that they walk through.

use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use super::{INBOX, apply, column, json, push};
use crate::{
    manual::blocks,
    support::{Cli, DEADLINE, QUITTANCE, Scratch},
};

const PAGE: &str = include_str!("../../../docs/stand-ins.md");

/// Its words, without the numbers that ids and times differ by.
fn shape(text: &str) -> Vec<String> {
    let plain = |word: &str| {
        if word.contains(':') { word.replace(|letter: char| letter.is_ascii_digit(), "") } else { word.into() }
    };
    // A line about a message begins with its time.
    let untimed = text.lines().map(|line| line.split_once("  result from").map_or(line, |(_, rest)| rest));
    untimed
        .collect::<Vec<_>>()
        .join("\n")
        .replace(QUITTANCE, "quittance")
        .split_whitespace()
        .filter(|word| !word.starts_with("--data-dir="))
        .map(plain)
        .collect()
}

#[test]
fn the_walk_through_prints_what_is_shown() {
    let scratch = Scratch::new();
    symlink(concat!(env!("CARGO_MANIFEST_DIR"), "/examples"), scratch.path("examples")).unwrap();
    let (_server, mut printed) = (scratch.serve(), String::new());
    for example in blocks(PAGE, "console").concat().split("$ quittance ").skip(1) {
        let (line, shown) = example.split_once('\n').unwrap();
        let proposal =
            |text: &str| text.split_whitespace().find(|word| word.starts_with("continuation:")).map(String::from);
        let line = proposal(line).map_or(line.into(), |id| line.replace(&id, &proposal(&printed).unwrap()));
        // A reader who looks too early looks again.
        let (began, only_looks) = (std::time::Instant::now(), line.ends_with("list") || line.ends_with("messages"));
        loop {
            let script = format!("\"$0\" --data-dir data {line} 2>&1");
            printed = Cli::new(&scratch, "sh").args(["-c", &script, QUITTANCE]).finish().out();
            if shape(&printed) == shape(shown) {
                break;
            }
            assert!(
                only_looks && began.elapsed() < DEADLINE,
                "{line} printed\n{printed}\n{}",
                json(&scratch, &["list"])
            );
            std::thread::sleep(std::time::Duration::from_millis(100));
        }
    }
}

#[test]
fn the_settings_file_and_the_events_are_accepted() {
    let scratch = Scratch::new();
    apply(&scratch, blocks(PAGE, "toml")[0]).exits(0);
    let pushed = scratch.cli(&["events", "push", "inbox"]).finish_with_input(blocks(PAGE, "jsonl")[0].as_bytes());
    pushed.exits(0).prints("3 stored, 0 known already.\n");
}

#[test]
fn an_outside_routers_plan_begins_a_batch() {
    let scratch = Scratch::new();
    apply(&scratch, &format!("router = \"outside\"\n[primary]\nruntime = 'worker:w'\n{INBOX}")).exits(0);
    let server = scratch.serve();
    push(&scratch, "a", "hello");
    let snapshot = server.result("runtime.coordination.snapshot", json!({ "contextId": "personal:0" }));
    let [id, event] = [&snapshot["id"], &snapshot["events"][0]["id"]].map(|id| id.as_str().unwrap());
    let response = server.post(&blocks(PAGE, "json")[0].replace("SNAPSHOT", id).replace("event:5", event));
    assert_eq!(serde_json::from_str::<Value>(&response).unwrap()["result"]["accepted"], true, "{response}");
    assert_eq!(column(&scratch, &["events", "list"], "state"), ["assessing"]);
}

#[test]
fn the_examples_of_projects_and_memory_print_what_is_shown() {
    let [projects, memory] = [include_str!("../../../docs/projects.md"), include_str!("../../../docs/memory.md")];
    for page in [projects, memory] {
        let scratch = Scratch::new();
        scratch.write("shop.json", blocks(projects, "json")[0]);
        scratch.write("roles.toml", blocks(projects, "toml")[0]);
        if page == memory {
            apply(&scratch, "[primary]\nruntime = 'worker:w'").exits(0);
        }
        for example in blocks(page, "console").concat().split("$ quittance ").skip(1) {
            let (line, shown) = example.split_once('\n').unwrap();
            let script = format!("\"$0\" --data-dir data {line}");
            let printed = Cli::new(&scratch, "sh").args(["-c", &script, QUITTANCE]).exits(0).out();
            assert!(shown == "...\n" || printed == shown, "{line} printed\n{printed}");
        }
    }
}
