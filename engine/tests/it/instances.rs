//! An embedder's own machines: starting, messages, timers, and what one does to another.

use quittance_engine::{Caller, ErrorCode::*, OwnerId, limits, wall_clock};

use crate::{
    instances_puppet::*,
    live::{count_commands, soon},
    rig::{NONE, code},
};

#[tokio::test]
async fn starting_again_changes_nothing_and_another_state_is_a_conflict() {
    let (engine, disk) = stage().await;
    tell(&engine, "a", deeds![Note("one")]).await;
    let engine = reopen::<Puppet>(engine, &disk).await;
    engine.instance("a").start(<Puppet>::default()).await.unwrap();
    let mut other = <Puppet>::default();
    other.heard.push("other".into());
    assert_says(&engine.instance("a").start(other).await.unwrap_err(), Conflict, "use a new id");
    assert_eq!(heard(&engine, "a", 0).await, ["one"]);
}

#[tokio::test]
async fn a_key_delivers_one_message_once_and_only_to_its_own_instance() {
    let (mut engine, disk) = stage().await;
    for _ in 0..2 {
        for id in ["a", "b"] {
            engine.instance::<Puppet>(id).send("key", deeds![Note(id)]).await.unwrap();
        }
        engine = reopen::<Puppet>(engine, &disk).await;
    }
    let conflict = engine.instance::<Puppet>("a").send("key", deeds![Note("other")]).await.unwrap_err();
    assert_says(&conflict, Conflict, "other content");
    assert_eq!([heard(&engine, "a", 0).await, heard(&engine, "b", 0).await], [["a"], ["b"]]);
}

#[tokio::test]
async fn a_message_that_is_refused_or_panics_changes_nothing_and_leaves_its_key_unspent() {
    let (engine, disk) = stage().await;
    let (puppet, before) = (engine.instance::<Puppet>("a"), disk.rows());
    for (last, code, text) in [(Deed::Refuse, BadRequest, "it will not"), (Deed::Trip, Conflict, "it tripped")] {
        let deeds = [deeds![Note("no"), Submit("job"), Timer("t", 1u64)], vec![last]].concat();
        assert_says(&puppet.send("key", deeds).await.unwrap_err(), code, text);
    }
    assert!(disk.rows() == before);
    puppet.send("key", deeds![Note("yes")]).await.unwrap();
    assert_eq!(heard(&engine, "a", 0).await, ["yes"]);
}

#[tokio::test]
async fn a_finished_machine_withdraws_its_questions_and_takes_only_repeats() {
    let (engine, _) = stage().await;
    tell(&engine, "a", deeds![Ask("early"), Timer("t", HOUR_MS)]).await;
    for _ in 0..2 {
        tell(&engine, "a", deeds![Ask("late"), Finish]).await;
    }
    assert_says(&try_tell(&engine, "a", deeds![Note("more")]).await.unwrap_err(), Conflict, "has finished");
    assert_says(&soon(engine.instance::<Puppet>("a").until(|_| false)).await.unwrap_err(), Conflict, "as done");
    assert_eq!(open_questions(&engine).await, NONE);
    assert_eq!(engine.verify().await.unwrap().unfinished, 0);
}

#[tokio::test]
async fn bad_ids_keys_and_sizes_are_refused() {
    let (engine, _) = stage().await;
    let long = "x".repeat(limits::ID_BYTES + 1);
    for (id, expected) in [("", BadRequest), (&long, TooLarge)] {
        assert_eq!(code(engine.instance(id).start(<Puppet>::default()).await), expected);
        assert_eq!(code(engine.instance::<Puppet>("a").send(id, deeds![]).await), expected);
        for deeds in [deeds![Timer(id.to_owned(), 1u64)], deeds![Submit(id.to_owned())], deeds![Ask(id.to_owned())]] {
            assert_eq!(code(try_tell(&engine, "a", deeds).await), expected);
        }
    }
    assert_eq!(code(try_tell(&engine, "nobody", deeds![]).await), NotFound);
    let note = |letter: &str, bytes| deeds![Note(letter.repeat(bytes))];
    assert_says(&try_tell(&engine, "a", note("x", 1 << 20)).await.unwrap_err(), TooLarge, "the message");
    tell(&engine, "a", note("y", 1 << 19)).await;
    assert_says(&try_tell(&engine, "a", note("z", 1 << 19)).await.unwrap_err(), TooLarge, "the state");
    let timers = (0..1001).map(|number| Deed::Timer(number.to_string().into(), HOUR_MS)).collect();
    assert_says(&try_tell(&engine, "b", timers).await.unwrap_err(), TooLarge, "timers");
}

#[tokio::test]
async fn a_timer_can_be_moved_either_way_or_cancelled_and_outlives_a_restart() {
    let (engine, disk) = stage().await;
    let set = deeds![Timer("sooner", HOUR_MS), Timer("later", 1u64), Timer("gone", 1u64), Timer("never", u64::MAX)];
    tell(&engine, "a", [set, deeds![Timer("later", HOUR_MS), CancelTimer("gone"), CancelTimer("none")]].concat()).await;
    tell(&engine, "a", deeds![Timer("sooner", 50u64)]).await;
    let engine = reopen::<Puppet>(engine, &disk).await;
    assert_eq!(heard(&engine, "a", 1).await, ["sooner rang"]);
}

#[tokio::test]
async fn timers_that_are_due_together_ring_in_order_and_one_can_cancel_the_next() {
    let (engine, _) = stage().await;
    let past = wall_clock();
    let plan = deeds![On("1 rang", deeds![CancelTimer("2"), Timer("1", 0u64)])];
    tell(&engine, "a", [plan, deeds![TimerAt("3", past), TimerAt("2", past), TimerAt("1", past)]].concat()).await;
    assert_eq!(heard(&engine, "a", 3).await, ["1 rang", "3 rang", "1 rang"]);
}

#[tokio::test]
async fn one_transition_starts_and_tells_others_or_does_none_of_it() {
    let (engine, disk) = stage().await;
    let all = deeds![Note("a"), Submit("job"), Start("c"), Tell("c", deeds![Note("c")]), Tell("b", deeds![Note("b")])];
    let before = disk.rows();
    for (last, expected) in [
        (deeds![Tell("b", deeds![Refuse])], BadRequest),
        (deeds![Tell("c", deeds![Trip])], Conflict),
        (deeds![Tell("nobody", deeds![])], NotFound),
        (deeds![SubmitTo("lost", "nowhere")], UnknownRuntime),
    ] {
        assert_eq!(code(try_tell(&engine, "a", [all.clone(), last].concat()).await), expected);
        assert!(disk.rows() == before);
    }
    tell(&engine, "a", all).await;
    for id in ["a", "b", "c"] {
        assert_eq!(heard(&engine, id, 0).await, [id]);
    }
    assert_eq!(count_commands(&engine).await, 1);
}

#[tokio::test]
async fn a_waiter_sees_each_state_in_order_when_a_machine_tells_itself() {
    let (engine, _) = stage().await;
    let plan = deeds![On("t rang", deeds![Tell("a", deeds![Note("told"), Finish])]), Timer("t", 100u64)];
    let puppet = engine.instance::<Puppet>("a");
    let has_begun = tokio::sync::Notify::new();
    let waiter = puppet.until(|puppet| {
        has_begun.notify_one();
        puppet.heard == ["t rang"]
    });
    let (seen, ()) = futures_util::future::join(soon(waiter), async {
        has_begun.notified().await;
        tell(&engine, "a", plan).await;
    })
    .await;
    assert_eq!(seen.unwrap().heard, ["t rang"]);
}

#[tokio::test]
async fn a_message_that_would_echo_for_ever_is_refused() {
    let (engine, _) = stage().await;
    for other in ["a", "b"] {
        assert_says(&try_tell(&engine, "a", deeds![Echo(other)]).await.unwrap_err(), TooLarge, "deep");
    }
}

#[tokio::test]
async fn users_have_their_own_instances_under_the_same_ids() {
    let (engine, _) = stage().await;
    let user = engine.as_caller(Caller::User { owner: OwnerId(7), host_grant: false });
    assert_eq!(code(user.instance::<Puppet>("a").state().await), NotFound);
    assert_eq!(code(try_tell(&user, "a", deeds![Note("theirs")]).await), NotFound);
    user.instance("a").start(<Puppet>::default()).await.unwrap();
    assert_eq!(code(try_tell(&user, "a", deeds![Tell("b", deeds![])]).await), NotFound);
    tell(&user, "a", deeds![Note("mine")]).await;
    assert_eq!(listed(&user, "puppet", None).await.len(), 1);

    let (selecting, reader) = (user.for_owner(OwnerId(0)), engine.as_caller(Caller::Reader { owner: OwnerId(0) }));
    assert_eq!(code(selecting.instance::<Puppet>("a").state().await), PermissionDenied);
    for denied in [&selecting, &reader] {
        assert_eq!(code(try_tell(denied, "a", deeds![Note("theirs")]).await), PermissionDenied);
        assert_eq!(code(denied.instance("new").start(<Puppet>::default()).await), PermissionDenied);
    }
    assert_eq!(heard(&reader, "a", 0).await, NONE);
}
