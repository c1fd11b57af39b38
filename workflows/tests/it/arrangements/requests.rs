//! Runs that are asked for.

use quittance_engine::ErrorCode;
use quittance_workflows::arrangement::protocol::{Automation, Trigger};

use super::rig::{NONE, Rig, every, refused, succeeded};

#[test]
fn run_now_runs_once_for_each_request_also_while_paused() {
    let mut rig = Rig::new(Automation { enabled: Some(false), ..every(10) });
    rig.run_until(3);
    rig.run_now("first").unwrap();
    assert_eq!(rig.succeed_until(4), [3]);
    rig.restart_at(5);
    rig.run_now("first").unwrap();
    assert_eq!(rig.launched(), NONE);
    rig.run_now("second").unwrap();
    rig.run_now(&"long".repeat(64)).unwrap();
    assert_eq!(rig.history(), "3 settled, 5 dispatching, 5 skipped");
    assert_eq!(rig.view(|view| view.manual_run("a", "first")).unwrap().trigger, Trigger::Manual);
}

#[test]
fn a_backfill_runs_the_past_slots_that_have_not_run_one_at_a_time() {
    let mut rig = Rig::new(every(10));
    rig.run_until(20);
    rig.report(10, succeeded());
    rig.launched();
    rig.backfill(-10, 500).unwrap();
    rig.backfill(-10, 500).unwrap();
    assert_eq!(rig.history(), "10 settled, 20 skipped, -10 dispatching, 0 waiting, 20 waiting");
    assert_eq!(rig.succeed_until(30), [-10, 0, 20, 30]);
    assert_eq!(rig.run(20).id, "a/2030-01-01T00:00:20Z#2");
}

#[test]
fn a_backfill_that_does_not_fit_is_refused_whole() {
    let mut rig = Rig::new(every(1));
    refused(rig.backfill(-1_000_000_000, 0), ErrorCode::TooLarge, "more than 100 slots");
    refused(rig.backfill(0, -1), ErrorCode::BadRequest, "after");
    rig.backfill(-59, 0).unwrap();
    refused(rig.backfill(-119, -60), ErrorCode::Overloaded, "100 unfinished");
    assert_eq!(rig.runs().len(), 60);
}
