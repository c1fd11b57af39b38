//! Downtime, sleep and clocks that jump.

use quittance_workflows::arrangement::protocol::{Automation, CatchUp, HoldReason, Schedule, Trigger};

use super::rig::{NONE, Rig, Setup, at, every, ms, on, once, succeeded};

const HOUR: i64 = 3600;
const YEAR: i64 = 365 * 24 * HOUR;

#[test]
fn a_slot_that_has_run_does_not_run_again_after_a_restart() {
    let mut rig = Rig::new(on(Schedule::cron("@hourly")));
    assert_eq!(rig.succeed_until(HOUR), [HOUR]);
    rig.restart_at(HOUR + 1800);
    assert_eq!((rig.launched(), rig.get().next_run_at), (vec![], Some(at(2 * HOUR))));
    assert_eq!(rig.run(HOUR).command_id.as_str(), "arrangement-run:a/2030-01-01T01:00:00Z");
}

#[test]
fn twelve_hours_down_give_one_run_and_then_one_a_minute() {
    let mut rig = Rig::new(on(Schedule::cron("* * * * *")));
    rig.restart_at(12 * HOUR + 30);
    assert_eq!(rig.succeed_until(12 * HOUR + 120), [12 * HOUR, 12 * HOUR + 60, 12 * HOUR + 120]);
    let (late, next) = (rig.run(12 * HOUR), rig.run(12 * HOUR + 60));
    assert_eq!((late.trigger, late.missed_since), (Trigger::CatchUp, Some(at(60))));
    assert_eq!((next.trigger, next.missed_since), (Trigger::Schedule, None));
}

#[test]
fn a_year_of_missed_seconds_costs_one_commit() {
    for schedule in [Schedule::cron("* * * * * *"), Schedule::every_seconds(1)] {
        let mut rig = Rig::new(on(schedule));
        let commits = rig.commits();
        rig.restart_at(YEAR);
        assert_eq!((rig.launched(), rig.commits()), (vec![YEAR], commits + 1));
    }
}

#[test]
fn what_fell_due_while_the_laptop_slept_fires_once_on_waking() {
    let mut rig = Rig::new(on(Schedule::cron("0 2,4 * * *")));
    let before = rig.now.monotonic;
    rig.jump_to(11 * HOUR);
    assert_eq!(rig.succeed_until(11 * HOUR + 5), [4 * HOUR]);
    assert!((rig.now.monotonic - before).as_secs() <= 6);
}

#[test]
fn a_clock_that_is_set_back_repeats_no_slot_and_the_stall_is_reported() {
    let mut rig = Rig::new(every(20));
    assert_eq!(rig.succeed_until(45), [20, 40]);
    rig.jump_to(-4 * YEAR);
    assert_eq!(rig.succeed_until(-4 * YEAR + 60), NONE);
    assert_eq!(rig.get().held.unwrap().reason, HoldReason::ClockBehind);
    rig.jump_to(0);
    rig.toggle(false).unwrap();
    rig.toggle(true).unwrap();
    assert_eq!(rig.succeed_until(65), [60]);
    assert!(rig.get().held.is_none());
}

#[test]
fn one_that_is_made_again_goes_by_the_new_clock_and_still_repeats_no_slot() {
    let mut rig = Rig::new(every(20));
    assert_eq!(rig.succeed_until(45), [20, 40]);
    rig.jump_to(-20);
    rig.delete(None).unwrap();
    rig.create(every(20)).unwrap();
    assert_eq!(rig.succeed_until(60), [0, 60]);
}

#[test]
fn an_interval_does_not_drift_however_late_its_timer_is() {
    let mut rig = Rig::new(every(7));
    for wake in [9, 15, 27] {
        rig.jump_to(wake);
        assert_eq!(rig.succeed_until(wake), [wake / 7 * 7]);
    }
    assert_eq!(rig.get().next_run_at, Some(at(28)));
}

#[test]
fn catching_up_none_puts_the_miss_on_the_record_but_a_quick_restart_costs_nothing() {
    let mut rig = Rig::new(Automation { catch_up: CatchUp::None, ..every(600) });
    rig.restart_at(1900);
    assert_eq!((rig.history(), rig.run(1800).missed_since), ("1800 skipped".into(), Some(at(600))));
    rig.restart_at(2430);
    assert_eq!(rig.launched(), [2400]);
}

#[test]
fn catching_up_all_runs_each_slot_of_the_window_in_turn() {
    let mut rig = Rig::new(Automation { catch_up: CatchUp::All, catch_up_window_ms: ms(200), ..every(60) });
    rig.restart_at(630);
    assert_eq!(rig.history(), "480 dispatching, 540 waiting, 600 waiting");
    assert_eq!(rig.run(480).missed_since, Some(at(60)));
    assert_eq!(rig.succeed_until(660), [480, 540, 600, 660]);
}

#[test]
fn a_slot_outside_the_window_is_skipped() {
    for catch_up in [CatchUp::One, CatchUp::All] {
        let mut rig = Rig::new(Automation { catch_up, catch_up_window_ms: ms(100), ..every(600) });
        rig.restart_at(1400);
        assert_eq!(rig.history(), "1200 skipped");
    }
}

#[test]
fn a_late_slot_waits_for_evidence_about_the_run_before_it() {
    let mut rig = Rig::new(every(600));
    rig.run_until(600);
    rig.restart_at(1500);
    assert_eq!(rig.launched(), [600]);
    rig.report(600, succeeded());
    assert_eq!(rig.launched(), [1200]);
}

#[test]
fn jitter_delays_each_run_and_loses_none() {
    let mut rig = Rig::new(Automation { jitter_ms: ms(3600), ..every(10) });
    assert_eq!(rig.succeed_until(309), (1..=30).map(|slot| slot * 10).collect::<Vec<_>>());
    let delay = |slot: i64| at(slot * 10).until(rig.receipt(slot * 10).accepted_at).as_secs();
    assert!((1..=30).any(|slot| delay(slot) < 3) && (1..=30).any(|slot| delay(slot) > 6));
    assert!(rig.runs().iter().all(|run| run.trigger == Trigger::Schedule));
}

#[test]
fn a_one_time_slot_that_was_missed_runs_once() {
    let mut rig = Rig::new(once(10));
    rig.restart_at(YEAR);
    assert_eq!(rig.succeed_until(YEAR), [10]);
    rig.restart_at(0);
    assert_eq!((rig.succeed_until(20), rig.get().next_run_at), (vec![], None));
}

#[test]
fn a_passing_host_leaves_the_slots_to_a_server_and_launches_what_it_is_asked_for() {
    let mut rig = Rig::with(Setup { is_stand_in: true, ..Setup::default() }, every(600));
    rig.restart_at(700);
    assert_eq!(rig.history(), "");
    rig.run_now("r").unwrap();
    assert_eq!(rig.succeed_until(701), [700]);
    rig.setup = Setup::default();
    rig.restart_at(800);
    assert_eq!(rig.succeed_until(801), [600]);
}
