//! One thread's or one commit's trouble is no other's, and a backlog or a quiet repository costs little.

use super::{
    fake::{Request, Response, world::World},
    rig::{Rig, types},
};

on_both![
    a_thread_whose_lists_are_missing_is_still_news,
    a_thread_that_keeps_failing_holds_up_no_other_and_arrives_when_it_mends,
    the_first_page_of_a_backlog_does_not_read_all_of_it,
    quiet_change_requests_are_asked_after_now_and_then,
];

fn is_a_threads_list(request: &Request) -> bool {
    ["/timeline", "/notes", "/resource_state_events"].iter().any(|list| request.ends(list))
}

async fn a_thread_whose_lists_are_missing_is_still_news(rig: Rig) {
    let mut connection = rig.connect().await;
    rig.hook(|_, request, response| {
        if is_a_threads_list(request) {
            *response = Response::error(404, "Not Found");
        }
    });
    assert_eq!(connection.after(World::issue).await.len(), 1);
    let commented = connection.after(|world| world.say(1, "Hello")).await;
    assert_eq!(commented.len(), usize::from(rig.is_github()), "only GitHub has another list of comments");
}

async fn a_thread_that_keeps_failing_holds_up_no_other_and_arrives_when_it_mends(rig: Rig) {
    let mut connection = rig.connect().await;
    rig.hook(|_, request, response| {
        if is_a_threads_list(request) && request.url.path().contains("/issues/2/") {
            *response = Response::error(502, "Bad Gateway");
        }
    });
    assert_eq!(connection.after(|world| [world.issue(), world.issue(), world.issue()]).await.len(), 2);
    for _ in 0..2 {
        assert_eq!(connection.after(|world| (world.pass(86_400), world.issue())).await.len(), 1);
    }
    rig.hook(|_, _, _| ());
    assert_eq!(connection.after(|world| world.pass(600)).await.len(), 1);
    assert!(!connection.checkpoint.as_str().contains("aside"));
}

#[tokio::test]
async fn a_commit_that_is_gone_stops_neither_connecting_nor_collecting() {
    let rig = Rig::github().await;
    rig.with(World::change);
    rig.hook(|_, request, response| {
        if request.ends("/check-runs") {
            *response = Response::error(422, "No commit found for SHA");
        }
    });
    let mut connection = rig.connect().await;
    assert_eq!(types(&connection.after(World::issue).await).len(), 1);
}

async fn the_first_page_of_a_backlog_does_not_read_all_of_it(rig: Rig) {
    let connection = rig.connect().await;
    rig.with(|world| (0..1000).for_each(|_| _ = (world.pass(1), world.issue())));
    rig.requests();
    assert!(connection.page().await.unwrap().has_more);
    assert!(!rig.requests().iter().any(|(request, _)| request.ends("/issues") && request.is("page", "4")));
}

async fn quiet_change_requests_are_asked_after_now_and_then(rig: Rig) {
    rig.with(|world| (0..40).for_each(|_| _ = (world.pass(1), world.change())));
    let mut connection = rig.connect().await;
    rig.requests();
    assert_eq!(connection.after(|world| _ = world.check(1, true)).await, []);
    assert!(rig.requests().len() < 30);
    assert_eq!(connection.after(|world| world.pass(300)).await.len(), 1);
}
