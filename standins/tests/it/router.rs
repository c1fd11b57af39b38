//! The built-in Router, as a pure function.

use std::time::Duration;

use quittance_engine::Timestamp;
use quittance_standins::coordination::router::plan;
use serde_json::{Value, json};

use crate::rig::{plain, typed};

fn at(seconds: u64) -> Timestamp {
    Timestamp::from_unix_ms(seconds * 1000)
}

fn silent(id: &str, source: &str, received: u64) -> Value {
    json!({"id": id, "kind": "connection", "sourceKey": source, "receivedAt": at(received), "notBefore": at(0),
           "processingMode": "silent", "requiresAction": true, "binding": null, "dispatch": null})
}

fn direct(id: &str, source: &str) -> Value {
    let mut fact = silent(id, source, 0);
    (fact["processingMode"], fact["dispatch"]) = ("immediate".into(), json!({"roleId": "sales"}));
    fact
}

fn reply(id: &str, work: &str, is_asking: bool) -> Value {
    let mut fact = silent(id, "a", 0);
    fact["binding"] = json!({"workId": work, "revision": "7", "awaitingUser": is_asking});
    fact
}

fn planned(now: u64, force: bool, events: &[Value]) -> (Value, Option<Timestamp>) {
    let context = json!({"id": "personal:0", "revision": "1", "enabled": true});
    let snapshot = typed(json!({"id": "s", "context": context, "now": at(now), "force": force, "events": events}));
    let plan = plan(&snapshot, Duration::from_secs(300));
    (plain(plan.actions), plan.next_wake_at)
}

#[test]
fn each_source_has_a_fixed_window_from_its_first_event() {
    let events = [silent("a1", "a", 100), silent("b1", "b", 200), silent("a2", "a", 399)];
    assert_eq!(planned(399, false, &events), (json!([]), Some(at(400))));
    assert_eq!(planned(400, false, &events), (json!([{"kind": "assess", "eventIds": ["a1", "a2"]}]), Some(at(500))));
}

#[test]
fn downtime_a_check_and_a_clock_set_back_each_give_one_batch() {
    let events = [silent("a1", "a", 100), silent("b1", "b", 200)];
    for (now, force) in [(90_000, false), (200, true), (50, false)] {
        assert_eq!(planned(now, force, &events), (json!([{"kind": "assess", "eventIds": ["a1", "b1"]}]), None));
    }
}

#[test]
fn nothing_pending_plans_nothing_and_no_check_passes_not_before() {
    assert_eq!(planned(1000, true, &[]), (json!([]), None));
    let mut later = direct("a1", "a");
    later["notBefore"] = plain(at(2000));
    assert_eq!(planned(1000, true, &[later]), (json!([]), Some(at(2000))));
}

#[test]
fn replies_go_to_their_work_together_and_wait_behind_its_question() {
    let (actions, _) =
        planned(300, false, &[reply("r1", "w1", false), reply("r2", "w2", true), reply("r3", "w1", false)]);
    let expected = json!([
        {"kind": "continue_work", "eventIds": ["r1", "r3"], "workId": "w1", "workRevision": "7"},
        {"kind": "wait_for_work", "eventIds": ["r2"], "workId": "w2"},
    ]);
    assert_eq!(actions, expected);
}

#[test]
fn a_flood_leaves_room_in_the_plan_for_another_source() {
    let mut events: Vec<_> = (0..500).map(|n| direct(&format!("a{n}"), "a")).collect();
    events.push(direct("b1", "b"));
    let (actions, _) = planned(0, false, &events);
    assert_eq!((actions.as_array().unwrap().len(), &actions[1]["eventIds"]), (100, &json!(["b1"])));
}
