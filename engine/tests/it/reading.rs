//! Receipts, history, lists and the change feed.

use quittance_engine::{
    CommandState::*,
    ErrorCode::*,
    NewCommand, OwnerId, Result,
    read::{Changes, Page},
    request::{GetMachine, ListChanges, ListCommands, ListMachines, ListTasks},
};
use serde_json::json;

use crate::rig::*;

fn feed(rig: &Rig, after: &str, limit: usize) -> Result<Changes> {
    rig.reader().changes(rig.owner, &ListChanges { after: Some(after.into()), limit: Some(limit), wait_ms: None })
}

fn lines(changes: &Changes) -> Vec<String> {
    changes.items.iter().map(|change| format!("{} {}", change.subject["commandId"], change.step.to)).collect()
}

pub fn all_pages<T>(mut page: impl FnMut(Option<String>) -> Result<Page<T>>) -> Vec<T> {
    let Page { mut items, mut next_cursor } = page(None).unwrap();
    while next_cursor.is_some() {
        let next = page(next_cursor).unwrap();
        assert!(!next.items.is_empty() && items.len() < 10_000);
        items.extend(next.items);
        next_cursor = next.next_cursor;
    }
    items
}

#[test]
fn a_receipt_has_the_fields_of_the_contract() {
    let mut rig = Rig::new();
    rig.submit_all([NewCommand { title: Some("Deploy".into()), ..job("t/1") }, job("t/2")]);
    let shown = |rig: &Rig, name| serde_json::to_value(rig.receipt(name)).unwrap();
    let queued = shown(&rig, "t/2");
    assert_eq!((queued.get("native"), &queued["waitingOn"]), (Some(&json!(null)), &json!("task")));
    rig.finish("t/1");
    let receipt = rig.receipt("t/1");
    let expected = json!({
        "accepted": true, "taskId": "t", "commandId": "1", "machineId": receipt.machine_id, "runtime": "job",
        "title": "Deploy", "state": "settled", "acceptedAt": "2023-11-14T22:13:20.000Z",
        "commandFingerprint": receipt.command_fingerprint.to_string(), "native": { "generation": 1 }, "result": 42,
    });
    assert_eq!(shown(&rig, "t/1"), expected);
}

#[test]
fn history_tells_each_step_with_its_time_and_cause_amid_other_work() {
    let mut rig = Rig::new();
    let id = rig.submit(job("a")).unwrap().machine_id;
    let began = rig.now.wall;
    for evidence in [running(), succeeded()] {
        rig.submit_all((0..70).map(|_| NewCommand { command_id: None, ..job("noise") }));
        rig.advance(10);
        rig.report("a", evidence);
    }
    rig.restart();
    let detail = rig.reader().machine(rig.owner, &GetMachine::new("command", id)).unwrap();
    let steps = detail.history.iter().map(|step| (step.from.as_deref(), &*step.to, &*step.cause, step.at));
    let expected = [
        (None, "queued", "accepted", began),
        (Some("queued"), "dispatching", "dispatch", began),
        (Some("dispatching"), "started", "running", began.plus_ms(10)),
        (Some("started"), "settled", "succeeded", began.plus_ms(20)),
    ];
    assert_eq!(steps.collect::<Vec<_>>(), expected);
    assert_eq!(detail.summary.state, "settled");
}

#[test]
fn an_unknown_machine_or_kind_is_refused() {
    let mut rig = Rig::new();
    let id = rig.submit(job("a")).unwrap().machine_id;
    let get = |owner, kind: &str, id: &str| code(rig.reader().machine(OwnerId(owner), &GetMachine::new(kind, id)));
    assert_eq!([get(0, "command", "99"), get(0, "command", "x"), get(1, "command", &id)], [NotFound; 3]);
    assert_eq!(get(0, "comet", &id), BadRequest);
}

#[test]
fn the_feed_gives_one_owners_transitions_in_order() {
    let mut rig = Rig::new();
    let mut inputs = Vec::new();
    for (owner, name) in [(0, "t/1"), (1, "theirs"), (0, "t/2")] {
        rig.owner = OwnerId(owner);
        inputs.push(rig.submission(job(name)));
    }
    rig.batch(inputs);
    rig.finish("t/1");
    let expected = ["1 queued", "2 queued", "1 dispatching", "1 settled", "2 dispatching"];
    assert_eq!(lines(&feed(&rig, "start", 100).unwrap()), expected);
}

#[test]
fn the_feed_resumes_from_any_change_after_a_restart() {
    let mut rig = Rig::new();
    rig.submit_all((0..50).map(|n| job(&n.to_string())));
    rig.run_all();
    let whole = feed(&rig, "start", 1_000).unwrap().items;
    assert_eq!(whole.len(), 150);
    rig.restart();
    for (index, change) in whole.iter().enumerate() {
        let page = feed(&rig, &change.cursor, 3).unwrap();
        assert_eq!(page.items, whole[index + 1..whole.len().min(index + 4)]);
        assert_eq!(page.next_cursor, page.items.last().unwrap_or(change).cursor);
    }
}

#[test]
fn a_feed_without_a_cursor_begins_now() {
    let mut rig = Rig::new();
    rig.jobs("old");
    let now = rig.reader().changes(rig.owner, &ListChanges::default()).unwrap();
    rig.jobs("new");
    assert!(now.items.is_empty());
    assert_eq!(lines(&feed(&rig, &now.next_cursor, 100).unwrap()), ["new queued", "new dispatching"]);
}

#[test]
fn a_cursor_from_the_future_another_owner_or_another_store_is_expired() {
    let (mut rig, mut ahead) = (Rig::new(), Rig::new());
    rig.jobs("a");
    ahead.jobs("a b");
    let own = feed(&rig, "start", 1).unwrap().next_cursor;
    let foreign = own.replace(&rig.store.incarnation().to_string(), "00000000000000ff");
    let future = feed(&ahead, "start", 100).unwrap().next_cursor;
    assert_eq!([code(feed(&rig, &future, 1)), code(feed(&rig, &foreign, 1))], [CursorExpired; 2]);
    assert_eq!(code(feed(&rig, "nonsense", 1)), BadRequest);
    rig.owner = OwnerId(1);
    rig.jobs("a");
    assert_eq!(code(feed(&rig, &own, 1)), CursorExpired);
}

#[test]
fn commands_are_listed_newest_first_by_task_and_state() {
    let mut rig = Rig::new();
    rig.jobs("a/1 b/1 a/2 b/2 a/3 b/3 a/4");
    ["a/1", "b/1"].into_iter().for_each(|name| rig.finish(name));
    let list = |task: Option<&str>, state| {
        rig.list(ListCommands { task_id: task.map(Into::into), state, ..Default::default() }).join(" ")
    };
    assert_eq!(list(None, None), "a/4 b/3 a/3 b/2 a/2 b/1 a/1");
    assert_eq!(list(Some("b"), None), "b/3 b/2 b/1");
    assert_eq!(list(None, Some(Settled)), "b/1 a/1");
    assert_eq!(list(Some("a"), Some(Queued)), "a/4 a/3");
    assert_eq!(list(Some("a"), Some(Settled)), "a/1");
    assert_eq!(list(None, Some(Failed)), "");
}

#[test]
fn pages_of_any_size_give_each_item_once() {
    let mut rig = Rig::new();
    rig.submit_all((0..260).map(|n| job(&n.to_string())));
    let newest_first: Vec<_> = (0..260).rev().map(|n| n.to_string()).collect();
    let (reader, owner) = (rig.reader(), rig.owner);
    for limit in [1, 127, 128, 130, 260, 1_000].map(Some) {
        let commands =
            all_pages(|cursor| reader.commands(owner, &ListCommands { cursor, limit, ..Default::default() }));
        let tasks = all_pages(|cursor| reader.tasks(owner, &ListTasks { cursor, limit, ..Default::default() }));
        let state = || Some("dispatching".into());
        let machines = all_pages(|cursor| {
            reader.machines(owner, &ListMachines { cursor, limit, state: state(), ..Default::default() })
        });
        assert_eq!(commands.iter().map(|receipt| receipt.task_id.as_str()).collect::<Vec<_>>(), newest_first);
        assert_eq!(tasks.iter().map(|task| task.task_id.as_str()).collect::<Vec<_>>(), newest_first);
        assert_eq!(machines.iter().map(|machine| &*machine.subject["taskId"]).collect::<Vec<_>>(), newest_first);
    }
    assert_eq!(rig.list(ListCommands::default()).len(), 100);
}

#[test]
fn new_commands_do_not_shift_the_next_page() {
    let mut rig = Rig::new();
    rig.jobs("a b c");
    let first = rig.reader().commands(rig.owner, &ListCommands { limit: Some(2), ..Default::default() }).unwrap();
    rig.jobs("d e");
    assert_eq!(rig.list(ListCommands { cursor: first.next_cursor, ..Default::default() }), ["a"]);
}

#[test]
fn a_bad_page_request_names_its_field() {
    let rig = Rig::new();
    for (request, expected, mention) in [
        (ListCommands { limit: Some(0), ..Default::default() }, BadRequest, "limit"),
        (ListCommands { limit: Some(1_001), ..Default::default() }, TooLarge, "1000"),
        (ListCommands { cursor: Some("x".into()), ..Default::default() }, BadRequest, "cursor"),
        (ListCommands { task_id: Some("nowhere".into()), ..Default::default() }, NotFound, "nowhere"),
    ] {
        let error = rig.reader().commands(rig.owner, &request).unwrap_err();
        assert!(error.code == expected && error.message.contains(mention), "{error:?}");
    }
}
