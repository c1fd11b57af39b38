//! The change feed and machines' histories over RPC.

use quittance::{
    ErrorCode, OwnerId,
    read::Change,
    rpc::{
        ClientError,
        methods::{self, Subscribe},
    },
};
use serde_json::json;

use crate::support::{Scratch, Server};

/// Subscribes, does `work`, and takes so many changes.
fn changes(server: &Server, after: Option<&str>, count: usize, work: impl FnOnce()) -> Vec<Change> {
    let request = Subscribe { after: after.map(String::from) };
    let mut subscription = server.rpc.block_on(server.rpc.client.subscribe(&request)).unwrap();
    work();
    (0..count).map(|_| server.rpc.block_on(subscription.next()).unwrap()).collect()
}

fn steps(changes: &[Change]) -> String {
    let steps = changes.iter().map(|change| format!("{} {}", change.subject["commandId"], change.step.to));
    steps.collect::<Vec<_>>().join(", ")
}

#[test]
fn a_subscription_begins_now_and_has_only_its_owners_changes() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    server.rpc.run(&scratch.command("earlier", "true"));
    let seen = changes(&server, None, 4, || {
        scratch.run_with(&["--id", "theirs", "--user", "9"], "true").exits(0);
        server.rpc.run(&scratch.command("a", "true"));
    });
    assert_eq!(steps(&seen), "a queued, a dispatching, a started, a settled");
}

#[test]
fn a_subscription_resumes_without_a_gap_after_the_server_is_killed() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    let before = changes(&server, Some("start"), 2, || drop(server.rpc.run(&scratch.command("a", "true"))));
    server.kill();
    let server = scratch.serve();
    let after = changes(&server, Some(&before[1].cursor), 6, || drop(server.rpc.run(&scratch.command("b", "false"))));
    assert_eq!(steps(&before), "a queued, a dispatching");
    assert_eq!(steps(&after), "a started, a settled, b queued, b dispatching, b started, b failed");
}

#[test]
fn a_subscriber_far_behind_gets_all_of_a_long_history() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    const COMMANDS: usize = 3000;
    let create = |number| {
        let command = quittance::NewCommand {
            not_before: Some(quittance::Timestamp::MAX),
            ..scratch.command(&format!("job-{number}"), "true")
        };
        let client = server.rpc.client.clone();
        async move { client.call::<methods::Create>(&command).await.unwrap() }
    };
    server.rpc.block_on(async { (0..COMMANDS).map(create).collect::<tokio::task::JoinSet<_>>().join_all().await });
    // Meanwhile the subscriber reads nothing.
    let seen = changes(&server, Some("start"), COMMANDS, || drop(scratch.cli(&["list", "--limit", "3000"]).exits(0)));
    let ids: std::collections::BTreeSet<_> = seen.iter().map(|change| &change.id).collect();
    assert_eq!(ids.len(), COMMANDS);
}

#[test]
fn a_cursor_of_another_store_or_owner_is_expired_and_nonsense_is_a_bad_request() {
    let (scratch, elsewhere) = (Scratch::new(), Scratch::new());
    let (server, other) = (scratch.serve(), elsewhere.serve());
    let [own, foreign] = [(&server, &scratch), (&other, &elsewhere)].map(|(server, scratch)| {
        changes(server, None, 1, || drop(server.rpc.run(&scratch.command("a", "true")))).remove(0).cursor
    });
    for (owner, after, code) in [
        (0, foreign, ErrorCode::CursorExpired),
        (1, own, ErrorCode::CursorExpired),
        (0, "nonsense".into(), ErrorCode::BadRequest),
    ] {
        let client = server.rpc.client.for_owner(OwnerId(owner));
        let refusal = server.rpc.block_on(client.subscribe(&Subscribe { after: Some(after) })).err();
        assert!(matches!(&refusal, Some(ClientError::Refused(error)) if error.code == code), "{refusal:?}");
    }
}

#[test]
fn machines_are_listed_by_state_and_each_has_its_history_from_its_creation() {
    let scratch = Scratch::new();
    let server = scratch.serve();
    server.rpc.run(&scratch.command("good", "true"));
    let bad = server.rpc.run(&scratch.command("bad", "false"));
    let listed = server.result("runtime.machines.list", json!({ "kind": "command", "state": "failed" }));
    let ids: Vec<_> = listed["items"].as_array().unwrap().iter().map(|machine| &machine["id"]).collect();
    assert_eq!(ids, [&bad.machine_id]);
    let machine = server.result("runtime.machines.get", json!({ "kind": "command", "id": bad.machine_id }));
    let steps: Vec<_> =
        machine["history"].as_array().unwrap().iter().map(|step| [&step["from"], &step["to"]]).collect();
    let expected =
        json!([[null, "queued"], ["queued", "dispatching"], ["dispatching", "started"], ["started", "failed"]]);
    assert_eq!(json!(steps), expected);
}
