//! The commands and questions of an embedder's own machines.

use quittance_engine::{
    CommandState, Decision, Engine,
    ErrorCode::*,
    Question, Receipt,
    request::{CommandRef, ListCommands, Prune, Report, Resolve},
    wall_clock,
    workers::ReportedState,
};

use crate::{
    disk::Disk,
    instances_puppet::*,
    live::{Calls, abrupt},
    rig::{NONE, code},
};

fn command(name: &str) -> CommandRef {
    CommandRef::new(format!("puppet:a/{name}"), name)
}

async fn receipt(engine: &Engine, name: &str) -> Receipt {
    engine.receipt(command(name)).await.unwrap()
}

#[tokio::test]
async fn each_end_of_a_command_comes_back_under_its_name() {
    let (engine, _) = stage().await;
    tell(&engine, "a", deeds![Submit("good"), Submit("bad"), Submit("unwanted")]).await;
    settle_next(&engine, "42").await;
    report(&engine, Report::new(take(&engine).await.attempt, ReportedState::Failed)).await;
    tell(&engine, "a", deeds![Cancel("unwanted"), Cancel("good")]).await;
    assert_eq!(heard(&engine, "a", 3).await, ["good settled 42", "bad failed", "unwanted cancelled"]);
}

#[tokio::test]
async fn a_name_serves_once_whatever_it_holds() {
    let (engine, _) = stage().await;
    let names = ["x", "x/y", "x%2Fy", "x#y", "\0"];
    tell(&engine, "a", names.map(|name| Deed::Submit(name.into())).into()).await;
    tell(&engine, "a", deeds![Start("a/x"), Tell("a/x", deeds![Submit("y")])]).await;
    assert_eq!(engine.commands(ListCommands::default()).await.unwrap().items.len(), names.len() + 1);
    for deeds in [deeds![Submit("x")], deeds![Ask("x")], deeds![Ask("q"), Ask("q")]] {
        assert_eq!(code(try_tell(&engine, "a", deeds).await), CommandConflict);
    }
}

#[tokio::test]
async fn a_call_cut_off_by_a_crash_comes_back_as_recovery_required_and_then_abandoned() {
    let (disk, calls) = (Disk::new(), Calls::default());
    let start = async || abrupt().machine::<Puppet>().function(&calls.hanging()).start(disk.open()).await.unwrap();
    let engine = start().await;
    engine.instance("a").start(<Puppet>::default()).await.unwrap();
    tell(&engine, "a", deeds![SubmitTo("call", "function:work")]).await;
    calls.next().await;
    engine.close().await.unwrap();

    let engine = start().await;
    assert_eq!(heard(&engine, "a", 1).await, ["call recovery_required"]);
    engine.resolve(Resolve::abandon(&receipt(&engine, "call").await, "r")).await.unwrap();
    assert_eq!(heard(&engine, "a", 2).await, ["call recovery_required", "call abandoned"]);
    assert_eq!(calls.count(), 1);
}

#[tokio::test]
async fn a_question_outlives_a_restart_and_a_wrong_answer() {
    let (engine, disk) = stage().await;
    tell(&engine, "a", deeds![Ask("go")]).await;
    let engine = reopen::<Puppet>(engine, &disk).await;
    assert_eq!(code(answer(&engine, "1", "maybe").await), InvalidAnswer);
    assert_eq!(answer(&engine, "1", "yes").await.unwrap().state, CommandState::Settled);
    assert_eq!(heard(&engine, "a", 1).await, [r#"go answered "yes""#]);
    assert_eq!(open_questions(&engine).await, NONE);
}

#[tokio::test]
async fn a_question_is_withdrawn_once_by_the_machine_or_its_owner() {
    let (engine, _) = stage().await;
    tell(&engine, "a", deeds![Ask("mine"), Ask("theirs"), Cancel("mine")]).await;
    for name in ["theirs", "theirs", "mine"] {
        engine.cancel(command(name)).await.unwrap();
    }
    assert_eq!(heard(&engine, "a", 2).await, ["mine withdrawn", "theirs withdrawn"]);
    assert_eq!(open_questions(&engine).await, NONE);
}

#[tokio::test]
async fn a_command_that_asks_is_followed_through_its_answer_or_its_withdrawal() {
    let (engine, _) = stage().await;
    let ask = async |name: &'static str| {
        tell(&engine, "a", deeds![Submit(name)]).await;
        let asks = Report::new(take(&engine).await.attempt, ReportedState::AwaitingUser);
        report(&engine, Report { questions: vec![Question::new("q", "Sure?")], ..asks }).await;
    };
    ask("job").await;
    answer(&engine, "answer", "sure").await.unwrap();
    settle_next(&engine, "1").await;
    ask("other").await;
    tell(&engine, "a", deeds![Cancel("other")]).await;
    let expected = ["job awaiting_user", "job settled 1", "other awaiting_user", "other withdrawn"];
    assert_eq!(heard(&engine, "a", 4).await, expected);
}

#[tokio::test]
async fn cancelling_a_name_stops_the_answer_that_carries_its_command_on() {
    let (engine, _) = stage().await;
    tell(&engine, "a", deeds![Submit("job")]).await;
    let asks = Report::new(take(&engine).await.attempt, ReportedState::AwaitingUser);
    report(&engine, Report { questions: vec![Question::new("q", "Sure?")], ..asks }).await;
    answer(&engine, "answer", "sure").await.unwrap();
    tell(&engine, "a", deeds![Cancel("job")]).await;
    assert_eq!(heard(&engine, "a", 0).await, ["job awaiting_user", "job cancelled"]);
}

#[tokio::test]
async fn a_command_goes_on_after_its_machine_has_finished_and_been_pruned_around() {
    let (engine, _) = stage().await;
    tell(&engine, "a", deeds![Submit("job"), Finish]).await;
    let prune = async || engine.prune(Prune { older_than_ms: 0, all_users: true }).await.unwrap().pruned;
    assert_eq!(prune().await, 0);
    settle_next(&engine, "1").await;
    assert_eq!(prune().await, 2);
    engine.instance("a").start(<Puppet>::default()).await.unwrap();
    assert_says(&try_tell(&engine, "a", deeds![Submit("job")]).await.unwrap_err(), Conflict, "has finished");
    engine.verify().await.unwrap();
}

#[tokio::test]
async fn an_open_machine_keeps_its_results_keys_and_tasks() {
    let (engine, _) = stage().await;
    tell(&engine, "a", deeds![Submit("job")]).await;
    settle_next(&engine, "1").await;
    assert_eq!(engine.prune(Prune { older_than_ms: 0, all_users: true }).await.unwrap().pruned, 0);
    assert_says(&engine.delete_task("puppet:a/job").await.unwrap_err(), Conflict, "a puppet that needs it");
    tell(&engine, "a", deeds![Submit("job")]).await;
    tell(&engine, "a", deeds![Finish]).await;
    engine.delete_task("puppet:a/job").await.unwrap();
    engine.verify().await.unwrap();
}

#[tokio::test]
async fn after_a_restore_new_commands_are_held_until_the_owner_releases_one() {
    let (engine, disk) = stage().await;
    engine.close().await.unwrap();
    let (store, mut backup, now_ms) = (disk.open(), Vec::new(), wall_clock().unix_ms());
    store.back_up(&mut backup, now_ms).unwrap();
    let engine = open::<Puppet>(&Disk::restored(&backup, store.incarnation(), now_ms)).await;

    tell(&engine, "a", deeds![Submit("held"), Start("c"), Tell("c", deeds![Submit("offspring")])]).await;
    assert_eq!(heard(&engine, "a", 1).await, ["held recovery_required"]);
    assert_eq!(heard(&engine, "c", 1).await, ["offspring recovery_required"]);
    let release = Resolve { decision: Decision::Release, ..Resolve::abandon(&receipt(&engine, "held").await, "r") };
    engine.resolve(release).await.unwrap();
    tell(&engine, "a", deeds![Submit("free")]).await;
    for result in ["1", "2"] {
        settle_next(&engine, result).await;
    }
    assert_eq!(heard(&engine, "a", 3).await[1..], ["held settled 1", "free settled 2"]);
    engine.verify().await.unwrap();
}
