//! Whose turn it is, and why the others wait.

use std::{
    num::{NonZeroU32, NonZeroUsize},
    time::Duration,
};

use quittance_engine::{
    CommandState::*, Liveness, NewCommand, OwnerId, Profile, Rate, RunnerLimits, Settings, WaitingOn, decide::Input,
};

use crate::rig::*;

fn one_at_a_time() -> Rig {
    Rig::with_settings(|settings| settings.max_running = 1)
}

fn limit(settings: &mut Settings, runtime: &str, max_running: usize) {
    settings.runners.insert(runtime.into(), RunnerLimits { max_running: NonZeroUsize::new(max_running), rate: None });
}

fn paced(burst: u32) -> Rig {
    let rate = Some(Rate { interval: Duration::from_millis(100), burst: NonZeroU32::new(burst).unwrap() });
    Rig::with_settings(move |settings| {
        settings.runners.insert("job".into(), RunnerLimits { max_running: None, rate });
    })
}

#[test]
fn a_task_runs_one_command_at_a_time_in_order_whatever_their_runner_or_priority() {
    let mut rig = Rig::new();
    rig.submit_all([job("t/1"), on("function", "t/2"), NewCommand { priority: 9, ..job("t/3") }, job("free")]);
    assert_eq!(rig.launched(), ["t/1", "free"]);
    assert_eq!(
        ["t/1", "t/2", "t/3"].map(|name| rig.waits_on(name)),
        [None, Some(WaitingOn::Task), Some(WaitingOn::Task)]
    );
    rig.report("t/1", failed());
    assert_eq!(rig.launched(), ["t/2"]);
    rig.restart();
    assert_eq!(rig.launched(), NONE);
    rig.finish("t/2");
    assert_eq!(rig.launched(), ["t/3"]);
}

#[test]
fn a_cancelled_command_is_skipped_wherever_it_stands() {
    let mut rig = one_at_a_time();
    rig.jobs("busy t/1 t/2 t/3 t/4");
    assert_eq!(["t/3", "t/1"].map(|name| rig.cancel(name).unwrap().state), [Cancelled; 2]);
    assert_eq!(rig.run_all(), "busy t/2 t/4");
}

#[test]
fn a_long_task_takes_turns_with_short_ones() {
    let mut rig = one_at_a_time();
    rig.jobs("a/1 a/2 a/3 a/4 b/1 b/2 c/1");
    assert_eq!(rig.run_all(), "a/1 b/1 c/1 a/2 b/2 a/3 a/4");
}

#[test]
fn an_owner_with_many_urgent_tasks_takes_turns_with_other_owners() {
    let mut rig = one_at_a_time();
    let mut inputs = Vec::new();
    for (owner, priority, names) in [(0, 9, "a1 a2 a3 a4"), (1, 0, "b1 b2"), (2, -9, "c1")] {
        rig.owner = OwnerId(owner);
        inputs.extend(names.split(' ').map(|name| rig.submission(NewCommand { priority, ..job(name) })));
    }
    rig.batch(inputs);
    assert_eq!(rig.run_all(), "a1 b1 c1 a2 b2 a3 a4");
}

#[test]
fn an_owner_who_is_busy_on_one_runner_still_gets_turns_on_another() {
    let mut rig = Rig::with_settings(|settings| limit(settings, "job", 1));
    rig.submit_all((0..20).map(|n| job(&format!("rival{n}"))));
    rig.owner = OwnerId(1);
    rig.jobs("patient");
    for n in 0..10 {
        if rig.state("patient") != Queued {
            return;
        }
        rig.submit(on("function", &format!("quick{n}"))).unwrap();
        rig.finish(&format!("quick{n}"));
        rig.finish(&format!("rival{n}"));
    }
    panic!("the rival had the slot ten times in a row");
}

#[test]
fn higher_priority_goes_first_across_runners_and_ties_go_by_age() {
    let mut rig = one_at_a_time();
    rig.jobs("busy");
    for (runtime, name, priority) in [("job", "low", -1), ("other", "old", 0), ("job", "new", 0), ("other", "high", 5)]
    {
        rig.submit(NewCommand { priority, ..on(runtime, name) }).unwrap();
    }
    assert_eq!(rig.run_all(), "busy high old new low");
}

#[test]
fn max_running_spans_all_runners_and_counts_attempts_from_before_a_restart() {
    let mut rig = Rig::with_settings(|settings| settings.max_running = 2);
    rig.submit_all([job("a"), on("other", "b"), on("function", "c"), job("d")]);
    assert_eq!(rig.launched(), ["a", "b"]);
    rig.restart();
    assert_eq!((rig.launched().len(), rig.waits_on("c")), (0, Some(WaitingOn::Capacity)));
    rig.finish("b");
    assert_eq!(rig.launched(), ["c"]);
}

#[test]
fn a_full_runner_holds_up_no_other() {
    let mut rig = Rig::with_settings(|settings| limit(settings, "job", 2));
    rig.submit_all([job("a"), job("b"), job("c"), job("d"), on("other", "e")]);
    assert_eq!(rig.launched(), ["a", "b", "e"]);
    rig.finish("e");
    assert_eq!((rig.launched().len(), rig.waits_on("c")), (0, Some(WaitingOn::Capacity)));
    rig.finish("a");
    assert_eq!(rig.launched(), ["c"]);
}

#[test]
fn the_configuration_replaces_a_runners_own_limit() {
    for (configured, launches) in [(0, 1), (3, 3)] {
        let mut rig = Rig::with(move |catalog| {
            let profile = Profile { max_running: Some(1), ..Profile::default() };
            catalog.add_runtime("small".into(), profile, |_| Ok(())).unwrap();
            limit(&mut catalog.settings, "small", configured);
        });
        rig.submit_all(["a", "b", "c", "d"].map(|name| on("small", name)));
        assert_eq!(rig.launched().len(), launches);
    }
}

#[test]
fn a_rate_spaces_one_runners_launches() {
    let mut rig = paced(1);
    rig.submit_all([job("a"), job("b"), job("c"), on("other", "d")]);
    assert_eq!(rig.launched(), ["a", "d"]);
    for next in ["b", "c"] {
        rig.advance(99);
        assert_eq!((rig.launched().len(), rig.waits_on(next)), (0, Some(WaitingOn::Rate)));
        rig.advance(1);
        assert_eq!(rig.launched(), [next]);
    }
    assert_eq!(rig.deadline, None);
}

#[test]
fn a_quiet_spell_saves_up_no_more_than_the_burst() {
    let mut rig = paced(2);
    rig.advance(60_000);
    rig.jobs("a b c d");
    assert_eq!(rig.launched(), ["a", "b"]);
}

#[test]
fn an_unknown_outcome_holds_its_task_and_frees_its_slot() {
    let mut rig = one_at_a_time();
    rig.jobs("t/1 t/2 free");
    rig.launched();
    rig.report("t/1", unknown(Liveness::Gone));
    assert_eq!(rig.run_all(), "free");
    assert_eq!(rig.waits_on("t/2"), Some(WaitingOn::Recovery));
    rig.restart();
    assert_eq!(rig.waits_on("t/2"), Some(WaitingOn::Recovery));
    rig.report("t/1", running());
    assert_eq!(rig.waits_on("t/2"), Some(WaitingOn::Task));
}

#[test]
fn a_command_whose_runner_this_host_lacks_waits_for_a_host_that_has_it() {
    let rare = |catalog: &mut quittance_engine::Catalog| {
        catalog.add_runtime("rare".into(), Profile::default(), |_| Ok(())).unwrap();
    };
    let mut rig = Rig::with(rare);
    rig.submit_all([job("t/1"), on("rare", "t/2")]);
    rig.restart_with(|_| {});
    rig.finish("t/1");
    assert_eq!((rig.launched().len(), rig.waits_on("t/2")), (0, Some(WaitingOn::Worker)));
    rig.restart_with(rare);
    assert_eq!(rig.launched(), ["t/2"]);
}

#[test]
fn a_draining_core_accepts_and_settles_but_launches_nothing() {
    let mut rig = Rig::new();
    rig.jobs("t/1 t/2");
    rig.launched();
    rig.batch(vec![Input::Drain]);
    assert_eq!(rig.submit(job("late")).unwrap().waiting_on, Some(WaitingOn::Paused));
    rig.finish("t/1");
    assert_eq!((rig.launched().len(), rig.waits_on("t/2")), (0, Some(WaitingOn::Paused)));
    rig.restart();
    assert_eq!(rig.launched(), ["t/2", "late"]);
}

#[test]
fn a_passing_host_launches_only_the_tasks_that_it_is_asked_about() {
    let mut rig = Rig::new();
    rig.batch(vec![Input::Drain]);
    rig.jobs("theirs ours");
    rig.restart_with(|catalog| catalog.settings.only_submitted_tasks = true);
    rig.jobs("ours new");
    assert_eq!(rig.launched(), ["ours", "new"]);
    assert_eq!(rig.waits_on("theirs"), Some(WaitingOn::Paused));
}
