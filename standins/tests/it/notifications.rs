//! The markers of turns that have ended or wait.

use std::time::Duration;

use quittance_engine::{wall_clock, workers::Delivery};
use quittance_standins::{api, notifications::ListNotifications};
use serde_json::{Value, json};

use crate::rig::*;

async fn unread(rig: &Rig) -> Value {
    plain(api::notifications(&rig.engine, typed(json!({"unread": true, "limit": 1000}))).await.unwrap().items)
}

async fn read_all(rig: &Rig) -> usize {
    let ids: Vec<_> = unread(rig).await.as_array().unwrap().iter().map(|it| it["id"].clone()).collect();
    api::mark_read(&rig.engine, typed(json!({"ids": ids}))).await.unwrap().marked
}

#[tokio::test]
async fn each_turn_becomes_unread_once_and_no_restart_replays_it() {
    let mut rig = Rig::connected(true).await;
    rig.push(&[event("done"), event("broken"), event("stopped"), event("asking")]).await;
    rig.settle(&rig.take().await, "Done.").await;
    rig.report(&rig.take().await, json!({"state": "failed", "error": {"code": "broke", "message": "It broke."}})).await;
    let stopped = rig.take().await;
    rig.engine.cancel(stopped.command()).await.unwrap();
    rig.report(&stopped, json!({"state": "cancelled"})).await;
    let asking = rig.take().await;
    for _ in 0..2 {
        rig.ask(&asking).await;
    }
    assert_eq!(each(&unread(&rig).await, "state"), ["awaiting_user", "failed", "settled"]);
    assert_eq!(read_all(&rig).await, 3);
    rig.restart().await;
    assert_eq!(unread(&rig).await, json!([]));

    let work = json!({"workId": rig.record("done").await["workId"]});
    api::run_work(&rig.engine, typed(work.clone())).await.unwrap();
    rig.settle(&rig.take().await, "Done again.").await;
    let again = unread(&rig).await;
    assert_eq!((again.as_array().unwrap().len(), &again[0]["work"]["workId"]), (1, &work["workId"]));
    let later = typed(json!({"afterId": again[0]["id"]}));
    assert_eq!(api::notifications(&rig.engine, later).await.unwrap().items.len(), 0);
}

#[tokio::test]
async fn a_turn_that_has_waited_and_then_ends_has_one_marker_and_a_batch_has_none() {
    let rig = Rig::connected(false).await;
    let batch = rig.batch(&[event("e1")]).await;
    rig.call(&batch, "create_task", json!({"instructions": "Do it."})).await;
    rig.settle(&batch, "").await;
    let job = rig.take().await;
    rig.ask(&job).await;
    assert_eq!(each(&unread(&rig).await, "state"), ["awaiting_user"]);
    rig.answer(&job).await;
    rig.settle(&rig.take().await, "Done.").await;
    assert_eq!(each(&unread(&rig).await, "state"), ["settled"]);
}

#[tokio::test]
async fn only_the_latest_thousand_of_ninety_days_are_kept_and_nothing_else_goes_with_them() {
    let rig = Rig::connected(true).await;
    for page in 0..11 {
        rig.push(&(0..92).map(|n| event(&format!("e{page}-{n}"))).collect::<Vec<_>>()).await;
    }
    let first = rig.take().await;
    rig.settle(&first, "The first.").await;
    let mut left = 11 * 92 - 1;
    while left > 0 {
        let polled =
            rig.engine.poll(typed(json!({"runtime": "worker:w", "max": 200, "waitMs": 20_000}))).await.unwrap();
        let both = |it: &Delivery| ["started", "settled"].map(|state| json!({"attempt": it.attempt, "state": state}));
        let reports: Vec<_> = polled.commands.iter().flat_map(both).collect();
        left -= polled.commands.len();
        rig.engine.report(typed(json!({"reports": reports}))).await.unwrap();
    }
    let kept = unread(&rig).await;
    assert_eq!([&kept[0]["id"], &kept[999]["id"], &kept[1000]], [&json!(1012), &json!(13), &Value::Null]);
    assert_eq!(plain(rig.receipt(first.command()).await.result), json!({"text": "The first."}));
    assert_eq!(rig.events().await[0]["state"], "handled");

    for (days, count) in [(89, 100), (90, 0)] {
        let then = wall_clock().plus(Duration::from_secs(days * 24 * 3600));
        let read = move |reader: &quittance_engine::read::Reader, owner| {
            ListNotifications::default().read(&reader.records(owner)?, then)
        };
        assert_eq!(rig.engine.read(read).await.unwrap().items.len(), count);
    }
}
