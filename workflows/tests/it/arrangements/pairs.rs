//! Every sample event on every sample state of the two machines.

use std::collections::BTreeSet;

use quittance_engine::machines::{Explorable, Machine, Moment, Step, reachable, transitions};
use quittance_workflows::arrangement::{ArrangementMachine, RunMachine};

fn states<M: Explorable>() -> String {
    let states: BTreeSet<_> = reachable::<M>().iter().map(|machine| machine.state_name().to_owned()).collect();
    Vec::from_iter(states).join(" ")
}

#[test]
fn the_samples_reach_every_state() {
    assert_eq!(states::<ArrangementMachine>(), "active deleted held new paused spent");
    let first = "abandoned awaiting_user blocked cancelled dispatching due failed queued recovery_required settled";
    assert_eq!(states::<RunMachine>(), format!("{first} skipped started waiting"));
}

#[test]
fn a_finished_run_never_moves_and_only_a_waiting_one_is_launched() {
    for run in reachable::<RunMachine>() {
        for event in run.sample_events() {
            let has_moved = matches!(run.step(&event, Moment::default()), Ok(Step::Moved { .. }));
            let may_move =
                if RunMachine::cause(&event) == "launch" { run.state_name() == "waiting" } else { !run.is_finished() };
            assert!(may_move || !has_moved, "{run:?} took {event:?}");
        }
    }
}

#[test]
fn only_an_active_or_held_arrangement_has_a_timer_and_firing_always_moves_it() {
    for arrangement in reachable::<ArrangementMachine>() {
        assert_eq!(arrangement.wake_at().is_some(), matches!(arrangement.state_name(), "active" | "held"));
        let Some(now) = arrangement.wake_at() else { continue };
        let fired = arrangement.step(&ArrangementMachine::TIMER.unwrap(), Moment { now, random: 0 });
        assert!(matches!(fired, Ok(Step::Moved { next, .. }) if next.wake_at().is_none_or(|at| at > now)));
    }
    let revivals =
        transitions::<ArrangementMachine>().into_iter().filter(|it| it.from == "deleted" && it.to != "deleted");
    assert_eq!(revivals.map(|it| it.cause).collect::<BTreeSet<_>>(), ["create".into()].into());
}
