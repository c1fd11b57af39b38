//! The views of a thread.

use quittance_standins::provider::{Problem, Provider, ProviderResult, Read, Source};
use serde_json::{Value, json};

use super::{
    fake::{
        Response,
        world::{ANN, Deed, sha},
    },
    rig::{Rig, encode},
};

on_both![
    each_view_gives_its_own_items,
    later_pages_keep_the_commit_of_the_first,
    a_page_of_another_repository_under_the_same_name_is_refused,
    a_query_that_does_not_fit_is_refused_before_any_request,
    a_source_reads_nothing_outside_itself,
];

type Page = (Vec<Value>, Option<String>);

async fn read_from(rig: &Rig, source: Source, query: Value, cursor: Option<String>) -> ProviderResult<Page> {
    let read = Read { source, query: encode(query), cursor };
    let page = rig.provider.read(&rig.account, &read).await?;
    Ok((page.items.iter().map(|item| item.decode().unwrap()).collect(), page.next_cursor))
}

async fn read(rig: &Rig, query: Value, cursor: Option<String>) -> ProviderResult<Page> {
    read_from(rig, rig.source.clone(), query, cursor).await
}

fn view(view: &str) -> Value {
    json!({"entityKind": "change_request", "number": 1, "view": view})
}

fn with(mut query: Value, name: &str, value: impl Into<Value>) -> Value {
    query[name] = value.into();
    query
}

async fn each_view_gives_its_own_items(rig: Rig) {
    rig.with(|world| {
        world.change();
        world.say(1, &"x".repeat(70_000));
        world.act(1, ANN, Deed::Approve);
        world.act(1, ANN, Deed::LineComment("Here".into()));
        world.check(1, true);
        world.check(1, false).status = true;
    });
    let first = async |name| read(&rig, view(name), None).await.unwrap().0.remove(0);
    let details = first("details").await;
    assert_eq!([&details["state"], &details["labels"][0], &details["change"]["head"]], ["open", "bug", &sha(1)]);
    let comment = first("comments").await;
    assert!(comment["author"] == "ann" && comment["truncated"] == true);
    assert_eq!(first("review_comments").await["title"], "src/lib.rs");
    assert_eq!(first("checks").await["state"], if rig.is_github() { "failure" } else { "failed" });
    assert_eq!(first("statuses").await["title"], "tests");
    assert_eq!(first("reviews").await["state"], "approved");
    assert_eq!(first("approvals").await, first("reviews").await);
}

async fn later_pages_keep_the_commit_of_the_first(rig: Rig) {
    rig.with(|world| (world.change(), (0..50).for_each(|n| world.check(1, false).status = n % 2 == 0)));
    for name in ["checks", "statuses"] {
        rig.with(|world| world.act(1, ANN, Deed::Push(sha(1))));
        let (mut items, mut cursor) = read(&rig, view(name), None).await.unwrap();
        assert!(cursor.is_some());
        rig.with(|world| world.act(1, ANN, Deed::Push(sha(2))));
        while cursor.is_some() {
            let (more, next) = read(&rig, view(name), cursor).await.unwrap();
            items.extend(more);
            cursor = next;
        }
        assert_eq!(items.len(), if rig.is_github() { 25 } else { 50 });
        assert!(items.iter().all(|item| item["sha"] == sha(1)));
        assert!(read(&rig, view(name), None).await.unwrap().0.is_empty());
        assert_eq!(read(&rig, with(view(name), "sha", sha(1)), None).await.unwrap().0, items[..20]);
    }
}

async fn a_page_of_another_repository_under_the_same_name_is_refused(rig: Rig) {
    rig.with(|world| (world.change(), (0..21).for_each(|_| _ = world.say(1, "More"))));
    let (_, cursor) = read(&rig, view("comments"), None).await.unwrap();
    rig.with(|world| world.rename("moved/app"));
    assert_eq!(read(&rig, view("comments"), cursor.clone()).await.unwrap().0.len(), 1);
    rig.with(|world| (world.name, world.id) = ("acme/app".into(), 78));
    assert!(read(&rig, view("comments"), cursor).await.unwrap_err().message.contains("another repository"));
}

async fn a_query_that_does_not_fit_is_refused_before_any_request(rig: Rig) {
    for (query, cursor, cause) in [
        (with(view("checks"), "entityKind", "issue"), None, "an issue has only"),
        (with(view("checks"), "sha", "../main"), None, "whole SHA"),
        (with(view("details"), "sha", sha(1)), None, "sha goes only with"),
        (with(view("details"), "number", 0), None, "number"),
        (view("files"), None, "view"),
        (view("comments"), Some("2".into()), "cursor"),
    ] {
        let error = read(&rig, query, cursor).await.unwrap_err();
        assert!(error.code == Problem::BadRequest && error.message.contains(cause), "{error}");
    }
    assert!(rig.requests().is_empty());
}

async fn a_source_reads_nothing_outside_itself(rig: Rig) {
    rig.with(|world| (world.change(), world.change(), world.notify(1)));
    let named = |name| with(view("details"), "repository", name);
    assert_eq!(read(&rig, named("acme/secret"), None).await.unwrap_err().code, Problem::Denied);
    let personal = async |query| read_from(&rig, rig.personal(), query, None).await.map_err(|error| error.code);
    assert_eq!(personal(named("acme/app")).await.unwrap().0[0]["title"], "Thread 1");
    assert_eq!(personal(with(named("acme/app"), "number", 2)).await, Err(Problem::Denied));
    assert_eq!(personal(view("details")).await, Err(Problem::BadRequest));
}

#[tokio::test]
async fn an_issue_that_was_transferred_is_not_read_in_its_new_repository() {
    let rig = Rig::github().await;
    let issue = rig.with(|world| world.issue());
    let mut transferred = None;
    rig.hook(move |_, request, response| {
        if request.ends("app/issues/1") {
            let moved = Response::error(301, "Moved Permanently").with("location", "/repositories/78/issues/1");
            transferred = Some(std::mem::replace(response, moved));
        } else if request.ends("78/issues/1") {
            *response = transferred.take().unwrap();
        }
    });
    let error = read(&rig, json!({"entityKind": "issue", "number": issue, "view": "details"}), None).await.unwrap_err();
    assert!(error.message.contains("moved to another repository"));
}
