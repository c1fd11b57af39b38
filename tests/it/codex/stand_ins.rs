//! Codex as a stand-in.

use serde_json::json;

use super::{
    mock::{Step, say},
    rig::Rig,
};
use crate::{
    stand_ins::{apply, check, column, json, paste, push, wait_for_states},
    support::{assert_has, wait_until},
};

const SETTINGS: &str = "[primary]\nruntime = 'codex'\nconnections = [{ provider = 'push', id = 'inbox' }]";

fn create_task(event: &str) -> Step {
    Step::Call("create_task", json!({ "instructions": "Answer it.", "recordIds": [event] }))
}

#[test]
#[ignore = "needs Codex"]
fn two_batches_share_a_thread_and_each_has_authority_over_its_own_events_alone() {
    let rig = Rig::new();
    let (scratch, _server) = (&rig.scratch, rig.serve());
    apply(scratch, SETTINGS).exits(0);
    push(scratch, "a", "When are you open?");
    push(scratch, "b", "Win a prize");
    rig.model.will([create_task("a")]);
    check(scratch);
    wait_for_states(scratch, "events", &["handled", "ignored"]);
    wait_for_states(scratch, "work", &["settled"]);

    let (calls, ignored) = (rig.model.calls(), column(scratch, &["events", "list"], "recordId").remove(1));
    rig.model.will([create_task(&ignored)]).will([Step::Hold, create_task("c")]);
    push(scratch, "c", "Is there parking?");
    check(scratch);
    rig.model.wait_for_calls(calls + 2);
    assert_has(&rig.model.last_output(), "is not one of the events here");
    assert_has(&rig.model.last_input(), "Win a prize");
    rig.model.release();
    wait_for_states(scratch, "work", &["settled", "settled"]);
    wait_for_states(scratch, "events", &["handled", "ignored", "handled"]);

    let batches = json(scratch, &["list", "--task", "stand-in-coordinator-0"])["items"].take();
    let thread = |index: usize| batches[index]["native"]["threadId"].as_str().unwrap();
    assert_eq!((batches.as_array().unwrap().len(), thread(0)), (2, thread(1)));
}

#[test]
#[ignore = "needs Codex"]
fn a_proposal_that_is_accepted_after_a_kill_wakes_its_conversation_once() {
    let rig = Rig::new();
    let (scratch, server) = (&rig.scratch, rig.serve());
    apply(scratch, SETTINGS).exits(0);
    let proposal = json!({ "instructions": "Answer in Welsh.", "continueCurrentRequest": true });
    rig.model.will([Step::Call("propose_profile", proposal)]).will([say("May I?")]).will([say("Bore da")]);
    let asked = scratch.cli(&["stand-in", "chat", "Greet me in Welsh"]).exits(3).prints("May I?\n").err();
    assert_eq!(json(scratch, &["stand-in", "show"])["primary"]["instructions"], "");
    server.0.kill();

    let _server = rig.serve();
    paste(scratch, &asked, "stand-in proposal accept", "").exits(0).prints("Saved.\nBore da\n");
    for part in ["Greet me in Welsh", r"# Your instructions\nAnswer in Welsh."] {
        assert_has(&rig.model.last_input(), part);
    }
    paste(scratch, &asked, "stand-in proposal accept", "").exits(0).prints("Saved.\n");
    let kinds = ["owner", "agent", "request", "agent"];
    wait_until("the messages", || column(scratch, &["stand-in", "messages"], "kind") == kinds);
    assert_eq!(rig.model.calls(), 3);
}
