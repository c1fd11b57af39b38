//! `quittance events`

use serde_json::json;

use super::{INBOX, apply, apply_agent, column, json, paste, push, wait_for_states};
use crate::support::{Cli, Finished, HOLD, QUITTANCE, Scratch, assert_has};

fn connected() -> Scratch {
    let scratch = Scratch::new();
    apply(&scratch, &format!("[primary]\nruntime = 'worker:w'\n{INBOX}")).exits(0);
    scratch
}

fn push_lines(scratch: &Scratch, lines: &str) -> Finished {
    scratch.cli(&["events", "push", "inbox"]).finish_with_input(lines.as_bytes())
}

#[test]
fn more_lines_than_a_page_holds_are_stored_once_however_they_were_saved() {
    let scratch = connected();
    let lines: String = (0..1200).map(|id| json!({ "id": id.to_string(), "text": "hi" }).to_string() + "\n").collect();
    push_lines(&scratch, &lines).exits(0).prints("1200 stored, 0 known already.\n").says("no server is up");
    let untidy = format!("\u{feff}{}", lines.replace('\n', " \r\n\r\n").trim_end());
    push_lines(&scratch, &untidy).exits(0).prints("0 stored, 1200 known already.\n");
    let ids = column(&scratch, &["events", "list", "--limit", "5000"], "id");
    assert!(ids.iter().map(|id| id.parse::<u32>().unwrap()).eq(0..1200));
    scratch.cli(&["events", "list"]).exits(0).says("there are more; add --cursor");
}

#[test]
fn a_line_is_stored_while_its_pipe_stays_open() {
    let scratch = connected();
    let _server = scratch.serve();
    let script =
        format!(r#"{{ echo '{{"id": "a", "text": "hi"}}'; {HOLD}; }} | "$0" --data-dir data events push inbox"#);
    let pushing = Cli::new(&scratch, "sh").args(["-c", &script, QUITTANCE]).spawn();
    wait_for_states(&scratch, "events", &["pending"]);
    scratch.release();
    pushing.exits(0).prints("1 stored, 0 known already.\n");
}

#[test]
fn a_wrong_line_is_named_and_what_is_not_kept_is_owned_up_to() {
    let scratch = connected();
    for (line, cause) in [
        ("hello", "expected one object"),
        (r#"{"text": "x"}"#, "missing field `id`"),
        (r#"{"id": 7, "text": "x"}"#, "id: invalid type"),
        (r#"{"id": "b", "text": "x", "at": "today"}"#, "at: expected an RFC 3339"),
        (r#"{"id": "b", "text": "x", "sender": "x"}"#, "sender: unknown field"),
        (r#"{"id": "b", "text": "x", "version": "1"}"#, "objectId and version"),
    ] {
        push_lines(&scratch, &format!("{{\"id\": \"a\", \"text\": \"x\"}}\n{line}\n"))
            .exits(1)
            .says(&format!("line 2: {cause}"));
    }
    push_lines(&scratch, r#"{"id": "c", "text": "x", "at": "2001-01-01T00:00:00Z"}"#).exits(0).says("1 dropped");
    let refusal = scratch.cli(&["events", "push", "inbx", "hello"]).exits(1).says("keeps nothing").err();
    assert_has(&paste(&scratch, &refusal, "stand-in status", "").exits(0).out(), "push/channel/inbox");
    assert_eq!(column(&scratch, &["events", "list"], "id"), ["a"]);
}

#[test]
fn events_that_wait_for_their_owner_are_handled_or_ignored_with_no_server_up() {
    let scratch = Scratch::new();
    apply_agent(&scratch, "", "automatic = false");
    push(&scratch, "a", "echo done");
    push(&scratch, "b", "noise");
    assert_has(&scratch.cli(&["stand-in", "status"]).exits(0).out(), "2 events for you");
    let [a, b] = column(&scratch, &["events", "list"], "recordId").try_into().unwrap();
    let show = |event: &str| scratch.cli(&["events", "show", event]).exits(0).out();
    paste(&scratch, &show(&a), "events handle", "").exits(0).prints("done\n");
    paste(&scratch, &show(b.trim_start_matches("event:")), "events ignore", "").exits(0).prints("Ignored 1 event.\n");
    assert_eq!(column(&scratch, &["events", "list"], "state"), ["handled", "ignored"]);
    assert_eq!(column(&scratch, &["events", "list", "--state", "ignored"], "id"), ["b"]);

    scratch.cli(&["events", "handle", &a]).exits(1).says("handled already").says(" events list");
    scratch.cli(&["events", "show", "999"]).exits(1).says(" events list");
    scratch.cli(&["events", "show", "a"]).exits(2).says("such as event:7");
}

#[test]
fn no_text_of_an_event_or_of_its_work_drives_the_terminal() {
    let scratch = Scratch::new();
    apply_agent(&scratch, "", "automatic = false");
    let text = "echo '\x1b[2J\u{9b}\u{202e}\r'";
    scratch.cli(&["events", "push", "inbox", "--id", "\u{202e}", "--sender", "\u{202e}", text]).exits(0);
    let event = column(&scratch, &["events", "list"], "recordId").remove(0);
    let handled = scratch.cli(&["events", "handle", &event]).exits(0).out();
    let work = json(&scratch, &["events", "show", &event])["workId"].as_str().unwrap().to_owned();
    let looks = [
        &["events", "list"][..],
        &["events", "show", &event],
        &["work", "list"],
        &["work", "show", &work],
        &["stand-in", "messages"],
    ];
    for shown in looks.map(|args| scratch.cli(args).exits(0).out()).into_iter().chain([handled]) {
        assert!(shown.contains("[2J") && !shown.contains(['\x1b', '\u{9b}', '\u{202e}', '\r']), "{shown:?}");
    }
}
