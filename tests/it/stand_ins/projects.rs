//! Projects from the command line, with programs as the stand-in, the leader and the publisher.

use serde_json::{Value, json};

use super::{apply, column, json, wait_for_states};
use crate::support::{Finished, Scratch, assert_has};

const DEVELOPER: &str = "[roles.dev]\nruntime = 'process'\nunconfined = true\ninput = { argv = ['echo', 'Fixed.'] }\n";

fn push(scratch: &Scratch, issues: Value) -> Finished {
    let program =
        |script: &str| json!({"runtime": "process", "input": {"argv": ["sh", "-c", script], "cwd": scratch.root()}});
    let project = json!({
        "id": "shop", "name": "Shop\u{1b}[2J", "permissions": {"read": true, "execute": true, "comment": true},
        "groups": [{"id": "web", "leader": {"name": "Lead", "execution": program("echo Ship it."), "unconfined": true}}],
        "publisher": program("cat >> comments"),
    });
    scratch.write("shop.json", json!({"project": project, "issues": issues}).to_string());
    scratch.cli(&["project", "push", "shop.json"]).finish()
}

fn assigned(id: &str, at: &str) -> Value {
    json!({"id": id, "title": "The cart is empty", "assignment": {"id": "a", "at": at}})
}

#[test]
fn a_new_assignment_is_handled_once_and_an_old_one_when_it_is_delegated() {
    let scratch = &Scratch::new();
    let server = scratch.serve();
    apply(scratch, DEVELOPER).exits(0);
    push(scratch, json!([])).exits(0);
    let enabled = scratch.cli(&["project", "enable", "shop"]).exits(0).out();
    assert!(enabled.contains("dev") && !enabled.contains('\u{1b}'), "{enabled}");
    let issues = json!([assigned("new", "2999-01-01T00:00:00Z"), assigned("old", "2001-01-01T00:00:00Z")]);
    push(scratch, issues.clone()).exits(0).prints("Stored 2 Issues, with 1 new assignment.\n");
    wait_for_states(scratch, "work", &["settled"]);
    server.kill();

    push(scratch, issues).exits(0).prints("Stored 2 Issues, with 0 new assignments.\n");
    assert_has(&scratch.cli(&["project", "delegate", "shop", "new"]).exits(0).err(), "has it already");
    scratch.cli(&["project", "delegate", "shop", "old"]).exits(0).prints("Fixed.\n");
    assert_eq!(column(scratch, &["project", "tasks", "shop", "old", "a"], "state"), ["settled"]);
    scratch.cli(&["project", "disable", "shop"]).exits(0);
    assert_eq!(json(scratch, &["project", "list"])["items"][0]["standIns"], json!([]));
    assert_has(&scratch.cli(&["project", "enable", "nowhere"]).exits(1).err(), "project list");
    assert_has(&push(scratch, json!([{"id": "x"}])).exits(1).err(), "missing field `title`");
}

#[test]
fn a_leader_answers_in_private_and_only_the_users_text_is_published() {
    let scratch = &Scratch::new();
    push(scratch, json!([{"id": "7", "title": "Launch"}])).exits(0);
    scratch.cli(&["project", "chat", "shop", "web", "Are we ready?"]).exits(0).prints("Ship it.\n");
    for _ in 0..2 {
        scratch.cli(&["project", "publish", "shop", "7", "We ship $(today).", "--request-id", "c1"]).exits(0);
    }
    assert_eq!(scratch.read("comments"), "We ship $(today).");
}

#[test]
fn the_keys_for_projects_and_reviews_come_back_from_show_as_they_were_applied() {
    let scratch = &Scratch::new();
    let more = "tags = ['bug']\nmcp_servers = ['files']\nreviewer = { runtime = 'process', input = { argv = ['false'] } }\n\
        connections = [{ provider = 'project', id = '*', except = ['secret'] }]";
    apply(scratch, &format!("{DEVELOPER}{more}")).exits(0);
    let role = json(scratch, &["stand-in", "show"])["roles"][0].take();
    let stored =
        [&role["tags"], &role["mcpServers"], &role["reviewer"]["input"]["argv"], &role["connections"][0]["except"]];
    assert_eq!(stored.map(|list| list[0].as_str().unwrap()), ["bug", "files", "false", "secret"]);
    apply(scratch, &scratch.cli(&["stand-in", "show"]).exits(0).out()).exits(0).prints("Nothing has changed.\n");
}
