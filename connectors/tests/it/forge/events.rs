//! What is an event, and what is not.

use std::{collections::HashSet, time::Duration};

use quittance_engine::Timestamp;
use quittance_standins::provider::{Event, Problem};

use super::{
    fake::{
        Response,
        world::{ANN, Deed, OWNER, World, sha},
    },
    rig::{Rig, types},
};

on_both![
    each_change_to_a_change_request_is_one_event_of_one_topic,
    connecting_replays_nothing_and_loses_nothing_of_its_own_second,
    an_idle_source_keeps_its_checkpoint,
    each_new_failure_is_an_event_though_the_thread_did_not_change,
    labels_and_the_owners_comments_on_an_old_thread_are_no_events,
    a_comment_that_leaves_updated_at_as_it_was_arrives,
    both_kinds_of_source_give_the_same_versions,
    a_late_notification_that_is_already_read_brings_its_comment,
    a_personal_source_watches_the_checks_of_what_was_in_its_inbox,
    a_renamed_repository_goes_on_and_another_under_its_name_does_not,
    a_thread_that_is_gone_or_closed_to_the_token_blocks_no_other,
    a_long_comment_is_cut_and_marked,
    comments_that_swell_in_json_do_not_overfill_a_page,
    a_thread_too_old_to_be_remembered_still_shows_edits_and_pushes,
];

async fn each_change_to_a_change_request_is_one_event_of_one_topic(rig: Rig) {
    let mut connection = rig.connect().await;
    let mut all = connection.after(World::change).await;
    assert_eq!(types(&all), ["opened"]);
    assert!(
        all[0].text.starts_with("acme/app change_request 1: Thread 1\n") && all[0].text.ends_with("As first written")
    );
    assert_eq!(all[0].sender_name.as_deref(), Some("ann"));
    for (deed, expected) in [
        (Deed::Comment("Why?".into()), "commented"),
        (Deed::Comment("Why?".into()), "commented"),
        (Deed::LineComment("Here".into()), "commented"),
        (Deed::Describe("Better".into()), "edited"),
        (Deed::Retitle("Clearer".into()), "edited"),
        (Deed::Push(sha(50)), "pushed"),
        (Deed::Approve, "reviewed"),
        (Deed::Close, "closed"),
        (Deed::Reopen, "reopened"),
        (Deed::Close, "closed"),
        (Deed::Reopen, "reopened"),
        (Deed::Merge, "merged"),
    ] {
        let events = connection.after(|world| world.act(1, ANN, deed)).await;
        assert_eq!(types(&events), [expected]);
        all.extend(events);
    }
    let reworded = connection.after(|world| world.reword(1, 1, "Why not?")).await;
    assert!(reworded.len() == 1 && reworded[0].object_id == all[1].object_id && reworded[0].text.ends_with("Why not?"));
    assert!(all.iter().all(|event| event.topic_id == all[0].topic_id));
    assert_ne!(connection.after(World::issue).await[0].topic_id, all[0].topic_id);
    assert_eq!(connection.repeats, 0);
}

async fn connecting_replays_nothing_and_loses_nothing_of_its_own_second(rig: Rig) {
    rig.with(|world| (world.change(), world.say(1, "Long ago"), world.check(1, true).id, world.pass(30)));
    rig.with(|world| (world.say(1, "Just before"), world.check(1, true).id, world.issue(), world.now += 100));
    let mut connection = rig.connect_now(rig.source.clone()).await;
    let connected = Timestamp::from_unix_ms(rig.with(|world| world.now));
    assert_eq!(connection.poll().await, []);

    rig.with(|world| (world.now += 100, world.say(1, "Just after")));
    let events = connection.poll().await;
    assert!(events.len() == 1 && events[0].text.ends_with("Just after") && events[0].at > connected);
}

async fn an_idle_source_keeps_its_checkpoint(rig: Rig) {
    rig.with(World::change);
    for source in [rig.source.clone(), rig.personal()] {
        rig.with(|world| world.pass(600));
        let mut connection = rig.connect_now(source).await;
        assert_eq!(connection.after(|world| (world.say(1, "Hello"), world.notify(1))).await.len(), 1);
        let before = connection.checkpoint.clone();
        assert_eq!(connection.after(|_| ()).await, []);
        assert_eq!(connection.checkpoint, before);

        // It moves once more, when the comment leaves the overlap.
        assert_eq!(connection.after(|world| world.pass(600)).await, []);
        let settled = connection.checkpoint.clone();
        for _ in 0..3 {
            rig.requests();
            assert_eq!(connection.after(|world| world.pass(7200)).await, []);
            assert_eq!(connection.checkpoint, settled);
        }
        let requests = rig.requests();
        assert!(requests.len() <= 5);
        assert!(!rig.is_github() || requests.iter().all(|(_, status)| *status == 304));
        assert_eq!(connection.repeats, 0);
    }
}

async fn each_new_failure_is_an_event_though_the_thread_did_not_change(rig: Rig) {
    rig.with(|world| (world.change(), world.check(1, true).id));
    let mut connection = rig.connect().await;
    assert_eq!(connection.after(|world| world.check(1, false).id).await, []);
    for status in [false, false, true] {
        let events = connection.after(|world| world.check(1, true).status = status).await;
        assert_eq!(types(&events), ["check_failed"]);
        assert!(events[0].text.contains(&sha(1)) && events[0].text.contains("tests"));
        assert_eq!(connection.after(|world| world.pass(600)).await, []);
    }
    let events =
        connection.after(|world| (world.act(1, ANN, Deed::Push(sha(9))), world.pass(1), world.check(1, true).id));
    assert_eq!(types(&events.await), ["pushed", "check_failed"]);
    assert_eq!(connection.repeats, 0);
}

async fn labels_and_the_owners_comments_on_an_old_thread_are_no_events(rig: Rig) {
    rig.with(|world| (world.change(), world.say(1, "Old")));
    let mut connection = rig.connect().await;
    for deed in [Deed::Comment("Mine".into()), Deed::LineComment("Mine".into()), Deed::Approve, Deed::Label] {
        assert_eq!(connection.after(|world| world.act(1, OWNER, deed)).await, []);
    }
    let hidden = |world: &mut World| {
        world.act(1, ANN, Deed::Describe("New".into()));
        world.act(1, OWNER, Deed::Comment("Mine".into()))
    };
    assert_eq!(types(&connection.after(hidden).await), ["edited"]);
}

async fn a_comment_that_leaves_updated_at_as_it_was_arrives(rig: Rig) {
    rig.with(World::issue);
    let mut connection = rig.connect().await;
    assert_eq!(connection.after(|world| world.say(1, "One")).await.len(), 1);
    rig.with(|world| world.say(1, "In the same instant"));
    assert_eq!(connection.poll().await.len(), 1);
    assert_eq!(connection.after(|world| world.pass(30)).await, []);
    assert_eq!(connection.after(|world| (world.say(1, "In the same minute"), world.pass(3600))).await.len(), 1);
}

async fn both_kinds_of_source_give_the_same_versions(rig: Rig) {
    rig.with(World::change);
    let (mut repository, mut personal) = (rig.connect().await, rig.connect_now(rig.personal()).await);
    let mut seen = Vec::new();
    for deed in [Deed::Comment("@owner".into()), Deed::Push(sha(8)), Deed::Approve] {
        seen.extend(repository.after(|world| (world.act(1, ANN, deed), world.notify(1))).await);
    }
    seen.extend(repository.after(|world| (world.check(1, true).id, world.notify(2), world.issue())).await);
    let identities = |events: Vec<Event>| -> HashSet<_> {
        events.into_iter().map(|event| (event.id, event.object_id, event.version, event.topic_id)).collect()
    };
    assert_eq!(seen.len(), 5);
    assert_eq!(identities(personal.poll().await), identities(seen));
    assert_eq!(personal.after(World::issue).await, []);
}

async fn a_late_notification_that_is_already_read_brings_its_comment(rig: Rig) {
    rig.with(|world| (world.issue(), world.issue(), world.pass(60)));
    let mut connection = rig.connect_now(rig.personal()).await;
    assert_eq!(connection.after(|world| (world.say(1, "@owner"), world.pass(600))).await, []);
    assert_eq!(connection.after(|world| (world.say(2, "@owner"), world.notify(2))).await.len(), 1);
    assert_eq!(connection.poll().await, []);
    // In the same second as the last one, so that `Last-Modified` is the same.
    rig.with(|world| (world.notify(1), world.inbox[1].done = true));
    assert_eq!(types(&connection.poll().await), ["commented"]);
}

async fn a_personal_source_watches_the_checks_of_what_was_in_its_inbox(rig: Rig) {
    rig.with(|world| (world.change(), world.change(), world.notify(1), world.pass(86_400)));
    rig.with(|world| world.inbox[0].done = true);
    let mut connection = rig.connect_now(rig.personal()).await;
    let events = connection.after(|world| (world.check(1, true).id, world.check(2, true).id)).await;
    assert!(events.len() == 1 && events[0].text.starts_with("acme/app change_request 1"));

    // The owner is not notified of their own push.
    let events = connection.after(|world| (world.act(1, OWNER, Deed::Push(sha(9))), world.check(1, true).id)).await;
    assert!(events.len() == 1 && events[0].text.contains(&sha(9)));
    assert_eq!(connection.after(|world| (world.act(1, OWNER, Deed::Close), world.check(1, true).id)).await, []);
}

async fn a_renamed_repository_goes_on_and_another_under_its_name_does_not(rig: Rig) {
    let mut connection = rig.connect().await;
    let opened = connection.after(World::change).await;
    let events = connection.after(|world| (world.rename("moved/app"), world.say(1, "Still here"))).await;
    assert!(events.len() == 1 && events[0].topic_id == opened[0].topic_id && events[0].text.starts_with("moved/app"));

    rig.with(|world| (world.name, world.id) = ("acme/app".into(), 78));
    assert_eq!(connection.page().await.unwrap_err().code, Problem::CheckpointLost);
}

async fn a_thread_that_is_gone_or_closed_to_the_token_blocks_no_other(rig: Rig) {
    let mut connection = rig.connect_now(rig.personal()).await;
    rig.hook(|_, request, response| {
        if request.ends("issues/1") {
            *response = Response::error(403, "Resource protected by organization SAML enforcement");
        }
    });
    let events = connection.after(|world| (world.issue(), world.issue(), [1, 99, 2].map(|it| world.notify(it)))).await;
    assert!(events.len() == 1 && events[0].text.starts_with("acme/app issue 2"));
}

async fn a_long_comment_is_cut_and_marked(rig: Rig) {
    rig.with(World::issue);
    let events = rig.connect().await.after(|world| world.say(1, &"語".repeat(300_000))).await;
    assert!(events[0].truncated && events[0].text.ends_with('語'));
}

async fn comments_that_swell_in_json_do_not_overfill_a_page(rig: Rig) {
    rig.with(World::issue);
    let (mut connection, text) = (rig.connect().await, "\u{1}".repeat(32 << 10));
    assert_eq!(connection.after(|world| (0..45).for_each(|_| _ = world.say(1, &text))).await.len(), 45);
}

async fn a_thread_too_old_to_be_remembered_still_shows_edits_and_pushes(rig: Rig) {
    rig.with(|world| {
        (world.issue(), world.issue(), world.change(), world.pass(60), [(); 110].map(|()| world.change()))
    });
    let mut connection = rig.connect().await;
    assert_eq!(connection.after(|world| world.act(1, OWNER, Deed::Comment("Mine".into()))).await, []);
    assert_eq!(types(&connection.after(|world| world.act(2, ANN, Deed::Describe("New".into()))).await), ["edited"]);
    assert_eq!(types(&connection.after(|world| world.act(3, ANN, Deed::Push(sha(500)))).await), ["pushed"]);
}

#[tokio::test]
async fn the_wait_is_longer_than_usual_where_github_asks_for_that() {
    let rig = Rig::github().await;
    for (source, asked) in [(rig.personal(), true), (rig.source.clone(), false)] {
        let checkpoint = rig.connect_now(source.clone()).await.checkpoint;
        let wait = rig.bare.wait(&rig.account, &source, &checkpoint, Duration::ZERO);
        assert_eq!(tokio::time::timeout(Duration::from_millis(50), wait).await.is_err(), asked);
    }
}

#[tokio::test]
async fn gitlab_follows_a_thread_for_as_long_as_its_to_do_item_is_pending() {
    let rig = Rig::gitlab().await;
    let number = rig.with(World::change);
    rig.with(|world| (world.notify(number), world.pass(86_400)));
    let mut connection = rig.connect_now(rig.personal()).await;
    assert_eq!(types(&connection.after(|world| world.say(number, "Ready again")).await), ["commented"]);
    rig.with(|world| (world.inbox[0].done = true, world.pass(600)));
    assert_eq!(connection.after(|world| world.say(number, "Thanks")).await, []);
}
