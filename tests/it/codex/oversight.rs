//! The policy of a stand-in's turn, and the review of the MCP calls that its outside work makes.

use std::fs;

use serde_json::json;

use super::{
    mock::{Step, say},
    rig::Rig,
};
use crate::{
    stand_ins::{apply, column, json, paste, push, wait_for_states},
    support::assert_has,
};

/// Codex has the servers `files` and `private`, and its own configuration approves their calls beforehand.
fn with_servers(ask_before_act: bool) -> Rig {
    let rig = Rig::new();
    let scratch = &rig.scratch;
    scratch.write("server.py", include_str!("files_server.py"));
    scratch.write("calls", "");
    let server = |name: &str| {
        let args = [scratch.path("server.py"), scratch.path("calls")];
        format!(
            "\n[mcp_servers.{name}]\ncommand = 'python3'\nargs = {args:?}\nrequired = true\ntools.look.approval_mode = 'approve'"
        )
    };
    scratch.write(".codex/config.toml", scratch.read(".codex/config.toml") + &server("files") + &server("private"));
    let connection =
        format!("{{ provider = 'push', id = 'inbox', immediate = true, ask_before_act = {ask_before_act} }}");
    apply(scratch, &format!("[primary]\nruntime = 'codex'\nmcp_servers = ['files']\nconnections = [{connection}]"))
        .exits(0);
    rig
}

fn look(server: &'static str) -> Step {
    Step::CallServer(server, "look", json!({ "path": "the diary" }))
}

#[test]
#[ignore = "needs Codex"]
fn codex_reviews_each_call_and_only_its_approval_lets_one_through() {
    let rig = with_servers(false);
    let (scratch, server) = (&rig.scratch, rig.serve());
    let verdict = |outcome: &str| say(json!({ "outcome": outcome, "rationale": "as scripted" }).to_string());
    rig.model.will([look("private")]).will([look("files")]).will([verdict("deny")]).will([look("files")]);
    // Codex asks its reviewer three times before it gives up.
    rig.model.will([say("yes")]).will([say("yes")]).will([say("yes")]).will([say("I could not.")]);
    push(scratch, "a", "Look in the diary.");
    wait_for_states(scratch, "work", &["settled"]);
    assert_eq!((scratch.read("calls").as_str(), rig.model.calls()), ("", 8));

    rig.model.will([look("files")]).will([verdict("allow")]);
    push(scratch, "b", "Look again.");
    wait_for_states(scratch, "work", &["settled", "settled"]);
    assert_eq!(scratch.read("calls"), "called\n");
    server.0.kill();

    let server = rig.serve();
    let verdicts = |task: &String| {
        let items = server.0.result("runtime.tasks.transcript", json!({ "taskId": task }))["items"].take();
        let kept = items.as_array().unwrap().iter().filter(|item| item["kind"] == "verdict");
        kept.map(|item| item["text"].as_str().unwrap().split(':').next().unwrap().to_owned()).collect::<Vec<_>>()
    };
    let kept: Vec<_> = column(scratch, &["work", "list"], "taskId").iter().map(verdicts).collect();
    assert_eq!(kept, [vec!["denied", "denied"], vec!["approved"]]);
}

#[test]
#[ignore = "needs Codex"]
fn where_the_connection_asks_before_acting_the_owner_reviews_each_call() {
    let rig = with_servers(true);
    let (scratch, _server) = (&rig.scratch, rig.serve());
    rig.model.will([look("files")]).will([look("files")]);
    push(scratch, "a", "Look in the diary.");
    for (answer, code, calls) in [("decline", 3, ""), ("accept", 0, "called\n")] {
        wait_for_states(scratch, "work", &["awaiting_user"]);
        let asked = scratch.cli(&["questions"]).exits(0).out();
        assert_has(&asked, "the diary");
        paste(scratch, &asked, "answer", answer).exits(code);
        assert_eq!(scratch.read("calls"), calls);
    }
    assert_eq!(rig.model.calls(), 3);
}

#[test]
#[ignore = "needs Codex"]
fn each_turn_of_a_thread_has_the_current_policy_and_none_begins_without_its_file() {
    let rig = Rig::new();
    let (scratch, _server) = (&rig.scratch, rig.serve());
    let folder = scratch.path("data-workspaces/policies");
    for instructions in ["Be brief.", "Be kind."] {
        apply(scratch, &format!("[primary]\nruntime = 'codex'\ninstructions = '{instructions}'")).exits(0);
        let revision = json(scratch, &["stand-in", "chat", "Hello"])["policy"].as_str().unwrap().to_owned();
        assert_has(&rig.model.last_input(), &format!("policies/{revision}.md"));
        assert_has(&fs::read_to_string(folder.join(revision + ".md")).unwrap(), instructions);
    }
    fs::remove_dir_all(&folder).and_then(|()| fs::write(&folder, "in the way")).unwrap();
    assert_has(&scratch.cli(&["stand-in", "chat", "Hello"]).exits(1).err(), "its policy cannot be written");
    assert_eq!(rig.model.calls(), 2);
}
