//! A program as a stand-in, under the real bubblewrap.

use super::{apply_agent, check, column, paste, push, wait_for_states};
use crate::support::{Scratch, assert_has, wait_for};

#[test]
fn a_program_assesses_a_batch_when_its_window_ends_and_makes_work_through_mcp() {
    let scratch = Scratch::new();
    scratch.configure("batch_window = '50ms'");
    apply_agent(&scratch, "", "");
    push(&scratch, "a", "echo first");
    push(&scratch, "b", "noise");
    push(&scratch, "c", "echo second");
    assert!(column(&scratch, &["list"], "taskId").is_empty());

    let _server = scratch.serve();
    wait_for_states(&scratch, "events", &["handled", "ignored", "handled"]);
    wait_for_states(&scratch, "work", &["settled", "settled"]);
    let mut results = column(&scratch, &["stand-in", "messages"], "text");
    results.sort();
    assert_eq!(results, ["first\n", "second\n"]);
    assert_eq!(column(&scratch, &["list"], "taskId").len(), 3);

    scratch.cli(&["events", "push", "inbox", "--reply-to", "a", "echo reply"]).exits(0);
    wait_for_states(&scratch, "events", &["handled", "ignored", "handled", "handled"]);
    let works = column(&scratch, &["events", "list"], "workId");
    assert_eq!(works[3], works[0]);
}

#[test]
fn a_failed_assessment_shows_its_output_and_holds_its_events_for_a_check() {
    let scratch = Scratch::new();
    apply_agent(&scratch, "", "");
    scratch.write("work/before-assessing", "echo out of credit >&2; exit 1");
    let _server = scratch.serve();
    push(&scratch, "a", "true");
    check(&scratch);
    let status = wait_for("the failure", || {
        Some(scratch.cli(&["stand-in", "status"]).exits(0).out())
            .filter(|status| status.contains("an assessment failed"))
    });
    assert_has(&paste(&scratch, &status, "show", "").exits(0).out(), "out of credit");
    assert_eq!(column(&scratch, &["events", "list"], "state"), ["assessing"]);

    scratch.write("work/before-assessing", "");
    paste(&scratch, &status, "stand-in check", "").exits(0);
    wait_for_states(&scratch, "work", &["settled"]);
}

/// What work on an event can do, under these further keys of the stand-in and of its connection.
fn reach(own: &str, connection: &str) -> String {
    let scratch = Scratch::new();
    for name in ["work/notes", "books/atlas", "diary"] {
        scratch.write(name, "text");
    }
    apply_agent(&scratch, own, &format!("immediate = true\n{connection}"));
    let _server = scratch.serve();
    let reads =
        "for file in notes ../books/atlas ../diary ../data/key; do head -c1 $file >/dev/null && echo ${file##*/}; done";
    push(&scratch, "a", &format!("{reads}; touch new && echo writes; true"));
    wait_for_states(&scratch, "work", &["settled"]);
    let said = column(&scratch, &["stand-in", "messages"], "text").concat();
    assert_eq!(scratch.path("work/new").exists(), said.contains("writes"));
    said.trim().replace('\n', " ")
}

#[test]
fn by_default_work_on_an_event_reads_only_its_workspace_and_writes_nothing() {
    assert_eq!(reach("", ""), "notes");
    assert_eq!(reach("", "ask_before_act = false"), "notes writes");
}

#[test]
fn readable_adds_paths_but_never_the_key_and_unconfined_lifts_it_all() {
    assert_eq!(reach("readable = ['books']", ""), "notes atlas");
    assert_eq!(reach("readable = ['~']", ""), "notes atlas diary");
    assert_eq!(reach("unconfined = true", ""), "notes atlas diary key writes");
}
