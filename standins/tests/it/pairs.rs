//! Every sample event on every sample state of the machines of stand-ins.

use std::collections::BTreeSet;

use quittance_engine::machines::{Explorable, Machine, Moment, Step, reachable};
use quittance_standins::{
    Desk,
    assessment::{self, Assessment},
    continuation::{self, Continuation},
    delivery::{self, DeliveryMachine},
    event::EventMachine,
    work::Work,
};

const RECEIPTS: &str = "abandoned awaiting_user cancelled dispatching failed queued recovery_required settled started";

/// One event that moved a machine.
struct Move<M: Machine> {
    from: M,
    cause: &'static str,
    to: M,
    effects: Vec<M::Effect>,
}

fn moves<M: Explorable>() -> Vec<Move<M>> {
    let try_all = |from: M| {
        from.sample_events().into_iter().filter_map(move |event| match from.step(&event, Moment::default()) {
            Ok(Step::Moved { next, effects }) => {
                Some(Move { from: from.clone(), cause: M::cause(&event), to: next, effects })
            }
            _ => None,
        })
    };
    reachable::<M>().into_iter().flat_map(try_all).collect()
}

fn assert_states<M: Explorable>(expected: &[&str]) {
    let machines = reachable::<M>();
    let states: BTreeSet<_> = machines.iter().map(Machine::state_name).collect();
    assert_eq!(states, expected.iter().flat_map(|words| words.split(' ')).collect());
}

#[test]
fn the_samples_reach_every_state() {
    assert_states::<Desk>(&["idle waiting"]);
    assert_states::<EventMachine>(&["pending assessing handled ignored cancelled"]);
    assert_states::<Assessment>(&[RECEIPTS, "stale"]);
    assert_states::<Work>(&[RECEIPTS, "new"]);
    assert_states::<Continuation>(&[RECEIPTS, "proposed declined outdated saved"]);
    assert_states::<DeliveryMachine>(&[&RECEIPTS.replace(" failed", ""), "drafted declined lapsed"]);
}

#[test]
fn an_event_takes_only_the_fates_of_its_state() {
    let fates: BTreeSet<_> = moves::<EventMachine>()
        .iter()
        .map(|it| format!("{} {} {}", it.from.state_name(), it.cause, it.to.state_name()))
        .collect();
    let expected = [
        "assessing cancel cancelled",
        "assessing handle handled",
        "assessing ignore ignored",
        "assessing return pending",
        "cancelled handle handled",
        "cancelled move cancelled",
        "handled cancel cancelled",
        "handled move handled",
        "ignored handle handled",
        "pending assess assessing",
        "pending cancel cancelled",
        "pending handle handled",
        "pending ignore ignored",
        "pending reroute pending",
    ];
    assert_eq!(Vec::from_iter(fates), expected);
}

#[test]
fn only_a_desks_timer_routes_and_nothing_else_but_a_refusal_puts_that_off() {
    for Move { from, cause, to, effects } in moves::<Desk>() {
        assert_eq!(!effects.is_empty(), cause == "timer", "{from:?} took {cause}");
        let is_kept = from.wake_at().is_none_or(|before| to.wake_at().is_some_and(|after| after <= before));
        assert!(is_kept || matches!(cause, "timer" | "refusal"), "{from:?} took {cause}");
    }
}

#[test]
fn a_batch_lets_go_of_its_events_once_and_ignores_them_only_if_it_settled() {
    use assessment::Effect::{IgnoreTheRest, Release};
    for Move { from, cause, to, effects } in moves::<Assessment>() {
        let state = to.state_name();
        assert!(!from.is_finished(), "{from:?} took {cause}");
        assert_eq!(effects.contains(&IgnoreTheRest), state == "settled", "{from:?} took {cause}");
        assert_eq!(effects.contains(&Release), cause == "check" || state == "abandoned", "{from:?} took {cause}");
        assert_eq!(to.is_finished(), effects == [IgnoreTheRest] || effects == [Release], "{from:?} took {cause}");
        let is_over = matches!(from.state_name(), "failed" | "cancelled" | "stale");
        assert!(cause != "check" || is_over, "{from:?} took a check");
        let needs_owner = matches!(state, "failed" | "cancelled" | "stale" | "recovery_required") && !to.is_finished();
        assert_eq!(to.problem().is_some(), needs_owner, "{to:?}");
    }
}

#[test]
fn only_turns_and_their_receipts_change_the_state_of_work() {
    for Move { from, cause, to, .. } in moves::<Work>() {
        let may_change = matches!(cause, "turn" | "receipt" | "refuse");
        assert!(may_change || from.state_name() == to.state_name(), "{from:?} took {cause}");
        let is_over = matches!(to.state_name(), "new" | "settled" | "failed" | "cancelled" | "abandoned");
        assert_eq!(to.is_finished(), is_over, "{to:?}");
    }
}

#[test]
fn only_confirming_an_open_proposal_saves_or_wakes() {
    for Move { from, cause, to, effects } in moves::<Continuation>() {
        let was_open = from.state_name() == "proposed";
        assert_ne!(to.state_name(), "proposed");
        assert_eq!(effects.first() == Some(&continuation::Effect::Close), was_open, "{from:?} took {cause}");
        assert_eq!(effects.contains(&continuation::Effect::Save), cause == "confirm", "{from:?} took {cause}");
        assert!(effects.len() <= 1 || was_open && cause == "confirm", "{from:?} took {cause}");
        assert!(!from.is_finished() || from.state_name() == "saved", "{from:?} took {cause}");
    }
}

#[test]
fn only_a_grant_or_a_yes_sends_a_delivery_and_only_a_certain_failure_asks_again() {
    use delivery::{DeliveryEvent, Effect};
    let deliveries = reachable::<DeliveryMachine>();
    // Each gets the others' events too, as a late or stray receipt would be.
    let events: Vec<_> = deliveries.iter().flat_map(Explorable::sample_events).collect();
    for (from, event) in deliveries.iter().flat_map(|from| events.iter().map(move |event| (from, event))) {
        let Ok(Step::Moved { effects, .. }) = from.step(event, Moment::default()) else { continue };
        let pair = (from.state_name(), DeliveryMachine::cause(event));
        let has_failed = matches!(event, DeliveryEvent::Receipt { progress, .. } if progress.state.name() == "failed");
        assert!(!from.is_finished(), "{pair:?}");
        let may_send = [("drafted", "grant"), ("awaiting_user", "approve")].contains(&pair);
        assert_eq!(effects.contains(&Effect::Send), may_send, "{pair:?}");
        assert_eq!(effects.contains(&Effect::Ask), pair == ("drafted", "ask") || has_failed, "{pair:?}");
    }
}
