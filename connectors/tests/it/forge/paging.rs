//! Nothing is lost between pages.

use super::{
    fake::{Fake, Response, github, world::World},
    rig::Rig,
};

on_both![
    threads_that_share_a_time_arrive_once_each_across_a_crash,
    a_backlog_arrives_whole_though_every_page_is_fetched_twice,
    a_thread_that_leaves_between_two_pages_hides_no_other,
    a_thread_with_more_events_than_a_page_holds_arrives_whole,
    a_rate_limit_in_the_middle_of_a_backlog_loses_nothing,
];

fn many(count: usize) -> impl FnOnce(&mut World) {
    move |world| (0..count).for_each(|_| _ = world.issue())
}

async fn threads_that_share_a_time_arrive_once_each_across_a_crash(rig: Rig) {
    let mut connection = rig.connect().await;
    rig.with(|world| (world.pass(10), world.change(), world.change()));
    let page = connection.page().await.unwrap();
    assert!(page.events[0].at == page.events[1].at && connection.store(&page.events[0]));
    assert_eq!(connection.poll().await, page.events[1..]);
    assert_eq!(connection.after(|world| world.pass(600)).await, []);
}

async fn a_backlog_arrives_whole_though_every_page_is_fetched_twice(rig: Rig) {
    let mut connection = rig.connect().await;
    rig.with(|world| (0..30).for_each(|_| _ = (world.pass(300), many(7)(world))));
    let mut stored = 0;
    loop {
        let page = connection.page().await.unwrap();
        assert_eq!(connection.page().await.unwrap(), page);
        if stored == 0 {
            // One that is collected already, and one that is not, move to the front.
            rig.with(|world| (world.pass(300), world.say(1, "Again"), world.say(205, "Again"), world.pass(300)));
        }
        stored += page.events.iter().filter(|event| connection.store(event)).count();
        connection.checkpoint = page.next_checkpoint;
        if !page.has_more {
            break;
        }
    }
    assert_eq!(stored + connection.poll().await.len(), 212);
}

async fn a_thread_that_leaves_between_two_pages_hides_no_other(rig: Rig) {
    let mut connection = rig.connect().await;
    rig.with(|world| (world.pass(10), many(102)(world), world.pass(600)));
    rig.hook(|world, request, _| {
        if request.ends("/issues") {
            world.threads.retain(|thread| thread.number != 1);
        }
    });
    assert_eq!(connection.poll().await.len(), 101);
}

async fn a_thread_with_more_events_than_a_page_holds_arrives_whole(rig: Rig) {
    rig.with(World::issue);
    let mut connection = rig.connect().await;
    let events = connection.after(|world| (0..1050).for_each(|n| _ = world.say(1, &n.to_string()))).await;
    assert_eq!((events.len(), connection.repeats), (1050, 0));
}

async fn a_rate_limit_in_the_middle_of_a_backlog_loses_nothing(rig: Rig) {
    let mut connection = rig.connect_now(rig.personal()).await;
    rig.with(|world| (many(5)(world), [1, 2, 3, 4, 5].map(|number| world.notify(number))));
    rig.hook(|_, request, response| {
        if request.ends("issues/3") {
            *response = Response::error(403, "You have exceeded a secondary rate limit");
        }
    });
    assert_eq!(connection.page().await.unwrap_err().retry_after_ms, Some(60_000));
    rig.hook(|_, _, _| ());
    assert_eq!(connection.after(|world| world.pass(7200)).await.len(), 5);
}

#[tokio::test]
async fn gitlabs_second_page_is_read_with_only_x_next_page_to_go_by() {
    let rig = Rig::gitlab().await;
    let mut connection = rig.connect().await;
    rig.hook(|_, _, response| assert!(response.headers.iter().all(|(name, _)| *name == "x-next-page")));
    assert_eq!(connection.after(many(101)).await.len(), 101);
    assert!(rig.requests().iter().any(|(request, _)| request.ends("/issues") && request.is("page", "2")));
}

#[tokio::test]
async fn a_full_last_page_that_is_not_modified_does_not_hide_the_next() {
    let rig = Rig::github().await;
    rig.with(|world| (world.issue(), (0..99).for_each(|_| _ = world.say(1, "Old"))));
    let mut connection = rig.connect().await;
    for text in ["The hundredth", "On a new page"] {
        assert!(connection.after(|world| world.say(1, text)).await[0].text.ends_with(text));
    }
}

#[tokio::test]
async fn a_link_to_another_origin_is_not_followed_there() {
    let (rig, other) = (Rig::github().await, Fake::start(github::answer).await);
    let mut connection = rig.connect().await;
    let (own, elsewhere) = (rig.fake.url.clone(), other.url.clone());
    rig.hook(move |_, _, response| {
        response.headers.iter_mut().for_each(|(_, value)| *value = value.replace(&own, &elsewhere));
    });
    assert_eq!(connection.after(many(101)).await.len(), 101);
    assert!(other.state().log.is_empty());
}
