//! Instances whose code has changed or is at fault.

use quittance_engine::{Context, ErrorCode::*, Event, PARKED, Refusal, StateMachine};
use serde::{Deserialize, Serialize};

use crate::instances_puppet::*;

/// A release that changed the stored form and forgot to raise the version.
#[derive(Debug, Serialize, Deserialize)]
struct Forgetful {
    volume: u32,
}

impl StateMachine for Forgetful {
    const KIND: &'static str = "puppet";

    type Message = Vec<Deed>;

    fn on(&mut self, _: &Event<Vec<Deed>>, _: &mut Context) -> Result<(), Refusal> {
        Ok(())
    }

    fn is_finished(&self) -> bool {
        false
    }
}

#[tokio::test]
async fn an_older_state_is_upgraded_once() {
    let (engine, disk) = stage().await;
    let engine = reopen::<Puppet<2>>(engine, &disk).await;
    for key in ["1", "2"] {
        engine.instance::<Puppet<2>>("a").send(key, deeds![Note(key)]).await.unwrap();
    }
    assert_eq!(heard_by::<2, false>(&engine, "a", 0).await, ["upgraded", "1", "2"]);
}

async fn parks_and_resumes<T: StateMachine<Message = Vec<Deed>>>(fresh: T, reason: &str) {
    let (engine, disk) = stage().await;
    tell(&engine, "a", deeds![Submit("job"), Ask("go")]).await;
    let engine = reopen::<T>(engine, &disk).await;
    assert_says(&engine.instance::<T>("a").send("key", deeds![Note("sent")]).await.unwrap_err(), Conflict, reason);
    settle_next(&engine, "1").await;
    answer(&engine, "1", "yes").await.unwrap();
    let summary = listed(&engine, "puppet", Some(PARKED)).await.remove(0);
    assert!(summary.subject["name"] == "a" && summary.problem.unwrap().contains(reason));
    engine.instance("fresh").start(fresh).await.unwrap();

    let engine = reopen::<T>(engine, &disk).await;
    let engine = reopen::<Puppet>(engine, &disk).await;
    engine.instance::<Puppet>("a").send("key", deeds![Note("sent")]).await.unwrap();
    assert_eq!(heard(&engine, "a", 0).await, ["job settled 1", r#"go answered "yes""#, "sent"]);
}

#[tokio::test]
async fn a_state_that_cannot_be_read_is_parked_with_the_reason_and_loses_nothing() {
    parks_and_resumes(Forgetful { volume: 1 }, "missing field `volume`").await;
    parks_and_resumes(Puppet::<3>::default(), "nobody remembers version 1").await;
    parks_and_resumes(Puppet::<0>::default(), "it is of version 1, and this code of version 0").await;
}

#[tokio::test]
async fn a_panic_on_an_outcome_parks_one_instance_which_resumes_in_order_with_fixed_code() {
    let (engine, disk) = stage().await;
    tell(&engine, "a", deeds![On("1 settled 1", deeds![Trip]), Submit("1"), Submit("2")]).await;
    settle_next(&engine, "1").await;
    assert_says(&parked(&engine, "a").await, Conflict, "it tripped");
    tell(&engine, "b", deeds![Note("unharmed"), Tell("a", deeds![Note("told")])]).await;
    settle_next(&engine, "2").await;

    let engine = reopen::<Puppet>(engine, &disk).await;
    assert_says(&parked(&engine, "a").await, Conflict, "it tripped");
    let engine = reopen::<Fixed>(engine, &disk).await;
    assert_eq!(heard_by::<1, true>(&engine, "a", 3).await, ["1 settled 1", "told", "2 settled 2"]);
    assert_eq!(heard_by::<1, true>(&engine, "b", 0).await, ["unharmed"]);
    assert_eq!(listed(&engine, "puppet", Some(PARKED)).await, []);
}

#[tokio::test]
async fn a_timer_that_fell_due_before_an_outcome_still_comes_first_after_parking() {
    let (engine, disk) = stage().await;
    let plan = deeds![On("deadline rang", deeds![Trip]), Timer("deadline", 1u64), Timer("far", HOUR_MS), Submit("job")];
    tell(&engine, "a", plan).await;
    parked(&engine, "a").await;
    settle_next(&engine, "1").await;
    let engine = reopen::<Fixed>(engine, &disk).await;
    assert_eq!(heard_by::<1, true>(&engine, "a", 2).await, ["deadline rang", "job settled 1"]);
}

#[tokio::test]
async fn what_a_resuming_machine_tells_itself_comes_before_the_next_kept_event() {
    let (engine, disk) = stage().await;
    let plan = deeds![On("1 settled 1", deeds![Trip, Tell("a", deeds![Note("told")])]), Submit("1"), Submit("2")];
    tell(&engine, "a", plan).await;
    for result in ["1", "2"] {
        settle_next(&engine, result).await;
    }
    let engine = reopen::<Fixed>(engine, &disk).await;
    assert_eq!(heard_by::<1, true>(&engine, "a", 3).await, ["1 settled 1", "told", "2 settled 2"]);
}

#[tokio::test]
async fn machines_that_feed_each_other_for_ever_are_parked_and_do_not_hold_up_a_restart() {
    for deeds in [deeds![Echo("a")], deeds![Echo("b")], deeds![Nag(0u32)]] {
        let (engine, disk) = stage().await;
        tell(&engine, "a", deeds![On("job settled 1", deeds), Submit("job")]).await;
        settle_next(&engine, "1").await;
        assert_says(&parked(&engine, "a").await, Conflict, "one event may lead to");
        let engine = reopen::<Puppet>(engine, &disk).await;
        assert_says(&parked(&engine, "a").await, Conflict, "one event may lead to");
        tell(&engine, "b", deeds![Note("unharmed")]).await;
    }
}

#[tokio::test]
async fn a_machine_that_finishes_while_it_resumes_drops_the_rest() {
    let (engine, disk) = stage().await;
    tell(&engine, "a", deeds![On("job settled 1", deeds![Trip, Finish]), Submit("job"), Ask("go")]).await;
    settle_next(&engine, "1").await;
    tell(&engine, "b", deeds![Tell("a", deeds![Note("late")])]).await;
    let engine = reopen::<Fixed>(engine, &disk).await;
    assert_eq!(heard_by::<1, true>(&engine, "a", 1).await, ["job settled 1"]);
    assert_eq!((listed(&engine, "puppet", Some("done")).await.len(), open_questions(&engine).await.len()), (1, 0));
    engine.verify().await.unwrap();
}

#[tokio::test]
async fn a_kept_outcome_is_the_same_as_a_live_one_when_its_result_is_null() {
    let (engine, disk) = stage().await;
    tell(&engine, "a", deeds![On("job settled null", deeds![Trip]), Submit("job")]).await;
    settle_next(&engine, "null").await;
    let engine = reopen::<Fixed>(engine, &disk).await;
    assert_eq!(heard_by::<1, true>(&engine, "a", 1).await, ["job settled null"]);
}
