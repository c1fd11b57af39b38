//! `quittance work`, `stand-in chat` and `stand-in proposal`

use serde_json::{Value, json};

use super::{apply, apply_agent, column, json, paste, push, wait_for_states};
use crate::support::{HOLD, Scratch, Server, Signal, assert_has, wait_until};

#[test]
fn events_are_merged_split_moved_and_put_back_and_nothing_runs_again() {
    let scratch = Scratch::new();
    apply_agent(&scratch, "", "immediate = true");
    let _server = scratch.serve();
    ["a", "b", "c"].into_iter().for_each(|id| drop(push(&scratch, id, "true")));
    wait_for_states(&scratch, "work", &["settled"; 3]);
    let owners = || column(&scratch, &["events", "list"], "workId");
    let (events, first) = (column(&scratch, &["events", "list"], "recordId"), owners());

    let merged = scratch.cli(&["work", "merge", &first[0], "--into", &first[1]]).exits(0).out();
    assert_eq!(owners(), [&*first[1], &first[1], &first[2]]);
    paste(&scratch, &merged, "work undo", "").exits(0);
    assert_eq!(owners(), first);

    scratch.cli(&["work", "move", &events[2], "--to", &first[0]]).exits(0);
    let split = json(&scratch, &["work", "split", &events[0]])["workId"].as_str().unwrap().to_owned();
    assert_eq!(owners(), [&*split, &first[1], &first[0]]);
    paste(&scratch, &merged, "work undo", "").exits(1).says("only the latest move").says(" work list");
    assert_eq!(column(&scratch, &["list"], "state").len(), 3);

    let new = scratch.cli(&["work", "show", &split]).exits(0).out();
    paste(&scratch, &new, "work run", "'echo again'").exits(0).prints("again\n");
}

#[test]
fn running_work_is_not_regrouped_until_it_is_cancelled() {
    let scratch = Scratch::new();
    apply_agent(&scratch, "", "immediate = true");
    scratch.write("work/hold", "");
    let _server = scratch.serve();
    push(&scratch, "a", HOLD);
    wait_for_states(&scratch, "work", &["started"]);
    let [event, work] = ["recordId", "workId"].map(|field| column(&scratch, &["events", "list"], field).remove(0));
    scratch.cli(&["work", "split", &event]).exits(1).says("cancel it");
    scratch.cli(&["work", "cancel", &work]).exits(0);
    wait_for_states(&scratch, "work", &["cancelled"]);
    scratch.cli(&["work", "split", &event]).exits(0);
    scratch.cli(&["work", "show", "999"]).exits(1).says(" work list");
}

#[test]
fn chat_needs_no_server_repeats_by_its_id_and_points_to_a_failures_output() {
    let scratch = Scratch::new();
    apply_agent(&scratch, "", "");
    for _ in 0..2 {
        scratch.cli(&["stand-in", "chat", "--request-id", "r", "echo once | tee -a said"]).exits(0).prints("once\n");
    }
    assert_eq!(scratch.read("work/said"), "once\n");
    assert_eq!(column(&scratch, &["stand-in", "messages"], "kind"), ["owner", "agent"]);
    let failed = scratch.cli(&["stand-in", "chat", "echo broken >&2; exit 4"]).exits(1).err();
    assert_has(&paste(&scratch, &failed, "show", "").exits(0).out(), "broken");
    scratch.cli(&["stand-in", "chat", "--role", "nobody", "hi"]).exits(1).says(" stand-in status");
}

/// Takes the next turn as the stand-in's worker, and gives its attempt.
pub fn take_turn(server: &Server) -> Value {
    let poll = json!({ "runtime": "worker:w", "waitMs": 60_000 });
    let attempt = server.result("runtime.workers.poll", poll)["commands"][0]["attempt"].take();
    report(server, json!({ "attempt": attempt, "state": "started" }));
    attempt
}

pub fn report(server: &Server, report: Value) {
    server.result("runtime.workers.report", json!({ "reports": [report] }));
}

#[test]
fn a_question_ends_the_chat_with_its_answers_command_line_and_holds_the_next_message() {
    let scratch = Scratch::new();
    apply(&scratch, "[primary]\nruntime = 'worker:w'").exits(0);
    let server = scratch.serve();
    let chat = scratch.cli(&["stand-in", "chat", "Book a table"]).spawn();
    chat.wait_for_stderr("waits for a worker");
    let questions = json!([{ "id": "q", "prompt": "For how many?" }]);
    report(&server, json!({ "attempt": take_turn(&server), "state": "awaiting_user", "questions": questions }));
    chat.exits(3).says("For how many?");

    let held = scratch.cli(&["stand-in", "chat", "Hello?"]).exits(3).says("it is stored").err();
    assert_has(&scratch.cli(&["stand-in", "status"]).exits(0).out(), "For how many?");
    paste(&scratch, &held, "answer", "--no-wait two").exits(0);
    assert_eq!(json(&scratch, &["questions"])["items"], json!([]));
}

#[test]
fn ctrl_c_cancels_the_turn_that_chat_waits_for() {
    let scratch = Scratch::new();
    apply(&scratch, "[primary]\nruntime = 'worker:w'").exits(0);
    let chat = scratch.cli(&["stand-in", "chat", "Hello"]).spawn();
    chat.wait_for_stderr("waits for a worker");
    chat.signal(Signal::INT);
    chat.exits(130);
    assert_eq!(column(&scratch, &["list"], "state"), ["cancelled"]);
}

#[test]
fn a_proposal_is_saved_only_if_it_is_accepted_while_it_is_open() {
    let scratch = Scratch::new();
    apply(&scratch, "[primary]\nruntime = 'worker:w'").exits(0);
    let server = scratch.serve();
    let propose = |name: &str| {
        let chat = scratch.cli(&["stand-in", "chat", "Choose a name"]).spawn();
        let (attempt, arguments) = (take_turn(&server), json!({ "name": name, "continueCurrentRequest": true }));
        server.result(
            "runtime.tools.call",
            json!({ "attempt": attempt, "name": "propose_profile", "arguments": arguments }),
        );
        report(&server, json!({ "attempt": attempt, "state": "settled", "result": "May I?" }));
        chat.exits(3).prints("May I?\n").says(name).err()
    };
    let name = || json(&scratch, &["stand-in", "show"])["primary"]["name"].take();

    let declined = propose("Alfred");
    paste(&scratch, &declined, "stand-in proposal decline", "").exits(0).prints("Declined.\n");
    let replaced = propose("Bertie");
    propose("Clara");
    for closed in [declined, replaced] {
        paste(&scratch, &closed, "stand-in proposal accept", "").exits(1).says("not an open proposal");
    }
    assert_eq!(name(), "primary");

    server.stop();
    let open = scratch.cli(&["stand-in", "proposal"]).exits(0).out();
    paste(&scratch, &open, "stand-in proposal accept", "").exits(0).prints("Saved.\n").says("no server is up");
    assert_eq!(name(), "Clara");
    let server = scratch.serve();
    report(&server, json!({ "attempt": take_turn(&server), "state": "settled", "result": { "text": "I am Clara." } }));
    wait_until("the reply", || scratch.cli(&["stand-in", "messages"]).exits(0).out().ends_with("| I am Clara.\n"));
}
