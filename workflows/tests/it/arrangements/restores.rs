//! A restored backup, in which any slot since it was taken may have run.

use quittance_engine::Decision;
use quittance_workflows::arrangement::protocol::{Automation, CatchUp, Overlap};

use super::rig::{NONE, Rig, every, ms};

fn restored_at(seconds: i64, mut rig: Rig) -> Rig {
    let backup = rig.back_up();
    rig.restore(&backup, seconds);
    rig.launched();
    rig
}

#[test]
fn a_slot_since_the_backup_needs_attention_and_later_ones_run() {
    let mut rig = restored_at(25, Rig::new(every(10)));
    rig.restart_at(26);
    assert_eq!(rig.succeed_until(41), [30, 40]);
    assert_eq!(rig.history(), "20 recovery_required, 30 settled, 40 settled");
    rig.resolve(20, Decision::Release);
    assert_eq!(rig.launched(), [20]);
}

#[test]
fn a_slot_after_the_restore_runs_though_its_timer_was_due_before() {
    let mut rig = restored_at(25, Rig::new(every(10)));
    rig.restart_at(35);
    assert_eq!(rig.launched(), [30]);
}

#[test]
fn catching_up_all_holds_each_slot_up_to_the_restore() {
    let mut rig =
        restored_at(25, Rig::new(Automation { catch_up: CatchUp::All, catch_up_window_ms: ms(600), ..every(10) }));
    rig.restart_at(35);
    assert_eq!(rig.history(), "10 recovery_required, 20 recovery_required, 30 dispatching");
}

#[test]
fn runs_that_were_waiting_in_the_backup_are_not_launched() {
    let mut rig = Rig::new(Automation { overlap: Overlap::QueueAll, ..every(10) });
    rig.run_until(30);
    let mut rig = restored_at(35, rig);
    rig.restart_at(36);
    assert_eq!(rig.launched(), NONE);
    assert_eq!(rig.history(), "10 recovery_required, 20 recovery_required, 30 recovery_required");
    assert_eq!(rig.succeed_until(40), [40]);
}
