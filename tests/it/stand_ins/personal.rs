//! Memories, notifications, onboarding, the weekly review, policies and moving, from the command line.

use serde_json::json;

use super::{INBOX, apply, column, json, push, wait_for_states};
use crate::support::{Scratch, assert_has, wait_until};

/// It answers with its own prompt.
const ECHO: &str = "runtime = 'process'\nunconfined = true\ninput = { argv = ['cat'] }";

#[test]
fn a_memory_is_added_found_changed_and_forgotten() {
    let scratch = &Scratch::new();
    apply(scratch, &format!("[primary]\n{ECHO}\n{INBOX}")).exits(0);
    let prompt = || scratch.cli(&["stand-in", "chat", "Hello"]).exits(0).out();
    scratch.cli(&["memory", "add", "周报用中文\u{1b}[2J"]).exits(0);
    scratch.cli(&["memory", "add", "--source", "push/channel/inbox", "Sign as the shop."]).exits(0);
    assert_has(
        &scratch.cli(&["memory", "add", "--source", "push/other", "x"]).exits(1).err(),
        "no stand-in is connected",
    );
    let found = scratch.cli(&["memory", "list", "--search", "写周报"]).exits(0).out();
    assert!(found.contains("memory:1") && !found.contains("memory:2") && !found.contains('\u{1b}'), "{found}");

    scratch.cli(&["memory", "edit", "1", "--role", "primary", "I take tea."]).exits(0);
    assert_has(&scratch.cli(&["memory", "forget", "1", "--if-version", "1"]).exits(1).err(), "is at version 2");
    assert_eq!(column(scratch, &["memory", "list", "--role", "primary"], "text"), ["I take tea."]);
    let given = prompt();
    assert!(given.contains("I take tea.") && !given.contains("the shop"), "{given}");
    scratch.cli(&["memory", "forget", "memory:1"]).exits(0);
    assert!(!prompt().contains("# Memories\nThese"));
    assert_has(&scratch.cli(&["memory", "forget", "1"]).exits(1).err(), "memory list");
}

#[test]
fn finished_work_stays_unread_through_a_kill_and_names_its_policy() {
    let scratch = &Scratch::new();
    let server = scratch.serve();
    apply(scratch, &format!("[primary]\n{ECHO}\ninstructions = 'Be brief.'\n{INBOX}immediate = true")).exits(0);
    push(scratch, "a", "When are you open?");
    wait_for_states(scratch, "work", &["settled"]);
    server.kill();
    assert_has(&scratch.cli(&["notifications", "list"]).exits(0).out(), "When are you open?");
    scratch.cli(&["notifications", "read", "--all"]).exits(0).prints("Marked 1 notification as read.\n");
    assert_has(&scratch.cli(&["notifications", "list"]).exits(0).err(), "nothing is unread");
    assert_eq!(column(scratch, &["notifications", "list", "--all"], "state"), ["settled"]);

    let [task, id] = ["taskId", "commandId"].map(|field| column(scratch, &["list"], field).remove(0));
    assert_has(&scratch.cli(&["stand-in", "policy", &id, "--task", &task]).exits(0).out(), "Be brief.");
}

#[test]
fn onboarding_makes_no_schedule_and_a_review_reports_to_the_conversation() {
    let scratch = &Scratch::new();
    let _server = scratch.serve();
    apply(scratch, &format!("[primary]\nenabled = false\n{ECHO}")).exits(0);
    let done = json(scratch, &["stand-in", "onboard", "--choice", "weekly_review"]);
    assert_eq!(json(scratch, &["stand-in", "onboard"]), done);
    assert_eq!(json(scratch, &["schedule", "list", "--calendar"])["items"], json!([]));

    scratch.cli(&["schedule", "add", "review", "--weekly-review", "--cron", "0 9 * * 1", "--tz", "UTC"]).exits(0);
    scratch.cli(&["schedule", "run", "review"]).exits(0);
    wait_until("the report", || column(scratch, &["stand-in", "messages"], "kind") == ["result"]);
    assert_has(&column(scratch, &["stand-in", "messages"], "text")[0], "Review the seven days before");
}

#[test]
fn a_move_pauses_its_source_only_after_the_role_has_arrived_and_is_safe_to_repeat() {
    let (here, there) = (&Scratch::new(), &Scratch::new());
    apply(here, &format!("[roles.clerk]\n{ECHO}\ninstructions = 'File things.'\ntags = ['post']")).exits(0);
    here.cli(&["memory", "add", "--role", "clerk", "Blue folders."]).exits(0);
    let destination = there.path("data");
    let move_there = || here.cli(&["stand-in", "move", "clerk", "--to", destination.to_str().unwrap()]);
    move_there().exits(1);
    apply(there, &format!("[primary]\n{ECHO}")).exits(0);
    assert_has(&move_there().exits(1).err(), "--run-like");
    assert_eq!(json(here, &["stand-in", "show"])["roles"][0]["enabled"], true);

    for _ in 0..2 {
        move_there().args(["--run-like", "primary"]).exits(0);
    }
    here.write("clerk.json", format!("\u{feff}{}", here.cli(&["stand-in", "export", "clerk"]).exits(0).out()));
    let again = json(there, &["stand-in", "import", here.path("clerk.json").to_str().unwrap()]);
    here.cli(&["stand-in", "pause-exported", "clerk", again["receipt"].as_str().unwrap()]).exits(0);
    for scratch in [here, there] {
        let roles = json(scratch, &["stand-in", "show"])["roles"].take();
        assert_eq!(
            [&roles[0]["enabled"], &roles[0]["tags"], &roles[1]],
            [&json!(false), &json!(["post"]), &json!(null)]
        );
        assert_eq!(column(scratch, &["memory", "list"], "text"), ["Blue folders."]);
    }
}
