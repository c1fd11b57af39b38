//! Runs that fail, or whose outcome nobody knows.

use quittance_engine::{
    Decision, Evidence, Liveness,
    decide::{Action, TaskEdit},
};
use quittance_workflows::arrangement::protocol::{Automation, HoldReason, Overlap, RunStatus};

use super::rig::{NONE, Rig, every, failed, succeeded};

fn after_a_reboot(automation: Automation, liveness: Liveness) -> Rig {
    let mut rig = Rig::new(automation);
    rig.run_until(10);
    rig.begin(10);
    rig.restart_at(12);
    rig.report(10, Evidence::unknown(liveness, "no record"));
    assert_eq!((rig.launched(), rig.run(10).status), (vec![10], RunStatus::NeedsAttention));
    rig
}

#[test]
fn an_unknown_run_with_nothing_alive_is_not_resent_and_stops_no_other() {
    let mut rig = after_a_reboot(every(10), Liveness::Gone);
    assert_eq!(rig.succeed_until(30), [20, 30]);
    assert!(rig.get().held.is_none());
    rig.report(10, succeeded());
    assert_eq!(rig.history(), "10 settled, 20 settled, 30 settled");
}

#[test]
fn one_that_is_held_names_the_run_and_goes_on_once_that_is_resolved() {
    let holding = Automation { hold_on_unknown: true, overlap: Overlap::Allow, ..every(10) };
    for (automation, liveness) in [(holding, Liveness::Gone), (every(10), Liveness::Unsure)] {
        let mut rig = after_a_reboot(automation, liveness);
        assert_eq!(rig.succeed_until(25), NONE);
        let hold = rig.get().held.unwrap();
        assert_eq!((hold.reason, hold.run), (HoldReason::UnknownOutcome, Some(rig.run(10))));
        assert!(hold.message.contains(rig.run(10).id.as_str()));
        rig.resolve(10, Decision::Abandon);
        assert_eq!((rig.succeed_until(30), rig.run(10).status), (vec![30], RunStatus::Failed));
    }
}

#[test]
fn a_shared_task_is_held_by_its_unknown_command_and_says_so() {
    let mut automation = every(10);
    automation.command.as_mut().unwrap().task_id = Some("shared".into());
    let mut rig = after_a_reboot(automation, Liveness::Gone);
    assert_eq!((rig.succeed_until(25), rig.get().held.unwrap().reason), (vec![], HoldReason::UnknownOutcome));
    rig.resolve(10, Decision::Abandon);
    assert_eq!(rig.launched(), [20]);
}

#[test]
fn a_failure_pauses_only_the_arrangement_that_asks_for_that() {
    for (pause_on_failure, later) in [(false, &[20, 30][..]), (true, &[])] {
        let mut rig = Rig::new(Automation { pause_on_failure, overlap: Overlap::QueueAll, ..every(10) });
        rig.run_until(20);
        rig.launched();
        rig.report(10, failed());
        assert_eq!(rig.succeed_until(30), later);
        assert_eq!(rig.get().held.and_then(|hold| hold.run), pause_on_failure.then(|| rig.run(10)));
        rig.toggle(true).unwrap();
        assert_eq!(rig.succeed_until(40), [40]);
    }
}

#[test]
fn a_command_that_cannot_be_submitted_fails_its_run_and_the_schedule_goes_on() {
    let mut automation = every(10);
    automation.command.as_mut().unwrap().task_id = Some("shared".into());
    let mut rig = Rig::new(automation);
    assert_eq!(rig.succeed_until(10), [10]);
    rig.act(Action::EditTask("shared".into(), TaskEdit::Delete)).unwrap();
    rig.run_until(30);
    assert_eq!(rig.history(), "10 settled, 20 failed, 30 failed");
    assert!(rig.run(30).reason.unwrap().message.contains("was deleted"));
    rig.backfill(-900, 0).unwrap();
    assert!(rig.runs().iter().all(|run| run.status != RunStatus::Pending));
}
