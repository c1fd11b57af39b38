//! An owner's ways out for an instance that cannot go on, and what is left of one that has finished.

use quittance_engine::{
    Engine,
    ErrorCode::*,
    Event, Instance, PARKED, Timestamp,
    request::{GetMachine, Prune},
};

use crate::{instances_puppet::*, live::soon};

fn puppet(engine: &Engine, id: &str) -> Instance<Puppet> {
    engine.instance(id)
}

async fn causes(engine: &Engine, id: &str) -> Vec<String> {
    let summary = listed(engine, "puppet", None).await.into_iter().find(|found| found.subject["name"] == id).unwrap();
    let detail = engine.machine(GetMachine::new("puppet", summary.id)).await.unwrap();
    detail.history.iter().map(|step| step.cause.to_string()).collect()
}

#[tokio::test]
async fn a_retry_frees_an_instance_once_the_machine_that_it_tells_exists() {
    let (engine, _disk) = stage().await;
    tell(&engine, "a", deeds![On("job settled 1", deeds![Tell("c", deeds![Note("told")])]), Submit("job")]).await;
    assert!(puppet(&engine, "a").retry().await.unwrap().is_none());
    settle_next(&engine, "1").await;
    assert!(puppet(&engine, "a").retry().await.unwrap().unwrap().reason.contains("\"c\""));
    assert_eq!(puppet(&engine, "a").state_name().await.unwrap(), PARKED);

    puppet(&engine, "c").start(Puppet::default()).await.unwrap();
    assert!(puppet(&engine, "a").retry().await.unwrap().is_none());
    assert_eq!(heard(&engine, "c", 0).await, ["told"]);
}

#[tokio::test]
async fn each_skip_drops_the_one_event_that_was_seen_and_is_in_the_history() {
    let (engine, disk) = stage().await;
    puppet(&engine, "c").start(Puppet::default()).await.unwrap();
    tell(&engine, "c", deeds![Finish]).await;
    tell(&engine, "a", deeds![On("1 settled 1", deeds![Tell("c", Vec::new())]), Submit("1"), Submit("2")]).await;
    settle_next(&engine, "1").await;
    tell(&engine, "b", deeds![Tell("a", deeds![Refuse])]).await;
    settle_next(&engine, "2").await;

    let a = puppet(&engine, "a");
    let first = a.parking().await.unwrap().unwrap();
    assert!(matches!(first.event, Some(Event::Outcome(_))) && first.kept == 3 && first.reason.contains("has finished"));
    let second = a.skip(first.clone()).await.unwrap().unwrap();
    assert!(matches!(second.event, Some(Event::Message(_))) && second.kept == 2 && second.reason == "it will not");
    assert_says(&a.skip(first).await.unwrap_err(), Conflict, "nothing was skipped");
    assert!(a.skip(second.clone()).await.unwrap().is_none());
    assert_says(&a.skip(second).await.unwrap_err(), Conflict, "nothing was skipped");

    let engine = reopen::<Puppet>(engine, &disk).await;
    assert_eq!(heard(&engine, "a", 0).await, ["2 settled 2"]);
    let skips: Vec<_> = causes(&engine, "a").await.into_iter().filter(|cause| cause.starts_with("skip")).collect();
    assert_eq!(skips, ["skip_outcome", "skip_message"]);
}

#[tokio::test]
async fn of_timers_that_are_due_together_only_the_refused_one_is_skipped() {
    let (engine, _disk) = stage().await;
    let past = Timestamp::default();
    let plan = deeds![On("2 rang", deeds![Trip]), TimerAt("1", past), TimerAt("2", past), TimerAt("3", past)];
    tell(&engine, "a", plan).await;
    parked(&engine, "a").await;
    let a = puppet(&engine, "a");
    let parking = a.retry().await.unwrap().unwrap();
    assert!(matches!(&parking.event, Some(Event::Timer(name)) if name == "2"), "{parking:?}");
    assert!(a.skip(parking).await.unwrap().is_none());
    assert_eq!(heard(&engine, "a", 0).await, ["1 rang", "3 rang"]);

    tell(&engine, "a", deeds![On("5 rang", deeds![Trip]), TimerAt("4", past), TimerAt("5", past)]).await;
    parked(&engine, "a").await;
    tell(&engine, "b", deeds![Tell("a", deeds![Note("told"), Timer("6", 1u64)])]).await;
    assert!(a.skip(a.parking().await.unwrap().unwrap()).await.unwrap().is_none());
    assert_eq!(heard(&engine, "a", 5).await, ["1 rang", "3 rang", "4 rang", "told", "6 rang"]);
}

#[tokio::test]
async fn an_instance_that_cannot_be_read_skips_nothing_and_can_be_abandoned() {
    let (engine, disk) = stage().await;
    tell(&engine, "a", deeds![Submit("job"), Ask("open"), Ask("answered"), Timer("far", HOUR_MS)]).await;
    let engine = reopen::<Puppet<3>>(engine, &disk).await;
    answer(&engine, "1", "yes").await.unwrap();
    let a = engine.instance::<Puppet<3>>("a");
    assert_says(&a.skip(a.parking().await.unwrap().unwrap()).await.unwrap_err(), Conflict, "cannot be read");
    for _ in 0..2 {
        a.abandon().await.unwrap();
    }
    assert!(open_questions(&engine).await.is_empty());
    settle_next(&engine, "1").await;

    let engine = reopen::<Puppet>(engine, &disk).await;
    assert_says(&puppet(&engine, "a").state().await.unwrap_err(), Conflict, "was abandoned");
    assert_says(&try_tell(&engine, "a", Vec::new()).await.unwrap_err(), Conflict, "has finished");
    assert!(puppet(&engine, "a").retry().await.unwrap().is_none());
    assert_eq!(listed(&engine, "puppet", Some("abandoned")).await[0].problem, None);
    assert_eq!(causes(&engine, "a").await.last().unwrap(), "abandon");
}

#[tokio::test]
async fn abandoning_ends_a_wait_for_an_instance_and_is_refused_once_it_has_finished() {
    let (engine, _disk) = stage().await;
    let a = puppet(&engine, "a");
    let (waited, abandoned) = tokio::join!(soon(a.until(|_| false)), a.abandon());
    abandoned.unwrap();
    assert_says(&waited.unwrap_err(), Conflict, "was abandoned");
    tell(&engine, "b", deeds![Finish]).await;
    assert_says(&puppet(&engine, "b").abandon().await.unwrap_err(), Conflict, "has finished");
}

#[tokio::test]
async fn pruning_leaves_only_the_id_and_the_name_of_the_state() {
    let (engine, disk) = stage().await;
    tell(&engine, "a", deeds![Note("private"), Finish]).await;
    assert_eq!(engine.prune(Prune { older_than_ms: 0, all_users: true }).await.unwrap().pruned, 1);
    let engine = reopen::<Puppet>(engine, &disk).await;
    let a = puppet(&engine, "a");
    assert_says(&a.state().await.unwrap_err(), Conflict, "finished as done, and its state has been pruned");
    assert_says(&a.until(|_| true).await.unwrap_err(), Conflict, "pruned");
    assert_eq!(a.state_name().await.unwrap(), "done");
    assert_eq!(listed(&engine, "puppet", Some("done")).await[0].problem, None);
    a.start(Puppet::default()).await.unwrap();
    assert_says(&try_tell(&engine, "a", Vec::new()).await.unwrap_err(), Conflict, "has finished");
    puppet(&engine, "b").state().await.unwrap();
}
