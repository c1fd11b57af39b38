//! Pages, checkpoints and late answers, and the collector's manners.

use std::sync::Arc;

use quittance_engine::{OwnerId, Timestamp};
use quittance_standins::{
    api,
    connections::{Job, Subscription, Verdict},
    provider::{Event, Provider},
};

use super::*;

#[tokio::test]
async fn each_event_is_stored_once_and_a_round_with_no_news_commits_nothing() {
    let (mut rig, board) = following(&["news"]).await;
    board.feed("news").repeats = true;
    ["a", "b", "c"].into_iter().for_each(|text| board.post("news", text));
    assert_stores(&rig, &["primary:a", "primary:b", "primary:c"]).await;
    rig.restart().await;
    board.rounds("news", 1).await;
    let before = commits(&rig.engine).await;
    board.rounds("news", 3).await;
    board.feed("news").repeats = false;
    board.rounds("news", 3).await;
    assert_eq!((commits(&rig.engine).await, stored(&rig).await.len()), (before, 3));
    assert_eq!(board.feed("news").asked.last(), Some(&3));
}

#[tokio::test]
async fn a_page_that_comes_after_a_change_of_settings_is_fetched_again_and_an_earlier_change_costs_nothing() {
    let (rig, board) = following(&["news"]).await;
    let rename = async |name: &str| rig.edit(|settings| settings["primary"]["name"] = name.into()).await;
    let asked_since_hold = |held: usize| board.feed("news").asked[held - 1..].to_vec();
    board.hold_with("news", "one").await;
    let held = board.feed("news").asked.len();
    rename("during").await;
    board.feed("news").is_held = false;
    assert_stores(&rig, &["primary:one"]).await;
    board.rounds("news", 1).await;
    assert_eq!(asked_since_hold(held)[..3], [0, 0, 1]);

    rename("before").await;
    board.rounds("news", 2).await;
    board.hold_with("news", "two").await;
    let held = board.feed("news").asked.len();
    board.feed("news").is_held = false;
    board.rounds("news", 2).await;
    assert_eq!(asked_since_hold(held)[..2], [1, 2]);
}

/// With no collector, so that the test alone hands in answers.
#[tokio::test]
async fn a_ticket_is_good_once_and_not_after_its_account_or_connection_changes() {
    let board = Board::default();
    let provider = board.clone();
    let rig = Rig::with(move || host(&provider).settings(|settings| settings.only_submitted_tasks = true)).await;
    sign_in(&rig.engine, "me", PASSWORD).await.unwrap();
    follow(&rig, &["news"]).await.unwrap();
    let fetch = async |text| {
        board.post("news", text);
        let job = rig
            .engine
            .read(|reader, owner| Job::read(&reader.records(owner)?, reader.unfinished::<Subscription>()?[0].1));
        let Job { ticket, source, access, .. } = job.await.unwrap().unwrap();
        let page = board.collect(&access.account, &source, ticket.checkpoint.as_ref().unwrap()).await;
        (ticket, page)
    };

    let ((first, page), (twin, longer)) = (fetch("one").await, fetch("two").await);
    assert!(matches!(rig.engine.transact(first.collected(page)).await.unwrap(), Verdict::Stored(_)));
    assert_eq!(rig.engine.transact(twin.collected(longer)).await.unwrap(), Verdict::Dropped);
    let (ticket, page) = fetch("three").await;
    sign_in(&rig.engine, "me", PASSWORD).await.unwrap();
    assert_eq!(rig.engine.transact(ticket.collected(page)).await.unwrap(), Verdict::Dropped);
    let (ticket, page) = fetch("four").await;
    follow(&rig, &[]).await.unwrap();
    follow(&rig, &["news"]).await.unwrap();
    assert_eq!(rig.engine.transact(ticket.collected(page)).await.unwrap(), Verdict::Dropped);
    assert_eq!(stored(&rig).await, ["primary:one"]);
}

#[tokio::test]
async fn a_page_with_one_unfit_event_stores_nothing_and_keeps_the_checkpoint() {
    let (mut rig, board) = following(&["news"]).await;
    rig.engine.close().await.unwrap();
    board.post("news", "good");
    board.post_as("news", Event { version: Some("1".into()), ..Event::new("bad", "bad", Timestamp::default()) });
    rig.restart().await;
    assert_eq!(becomes(&rig.engine, "news", "paused").await["error"]["code"], "bad_data");
    let asked = board.feed("news").asked.len();
    retry(&rig.engine, "news").await.unwrap();
    becomes(&rig.engine, "news", "paused").await;
    assert_eq!(board.feed("news").asked[asked..], [0]);
    assert!(stored(&rig).await.is_empty());
}

#[tokio::test]
async fn floods_and_hangs_hold_up_no_other_source() {
    let floods = ["flood-1", "flood-2", "flood-3", "flood-4", "flood-5"];
    let (rig, board) = following(&[&floods[..], &["hang", "news"]].concat()).await;
    board.hold_with("hang", "never").await;
    for id in floods {
        board.feed(id).is_endless = true;
        board.rounds(id, 5).await;
    }
    board.post("news", "one");
    assert_stores(&rig, &["primary:one"]).await;
}

#[tokio::test]
async fn an_account_that_hangs_has_four_calls_out_and_holds_up_no_other() {
    let ids: Vec<_> = (0..80).map(|number| format!("hang-{number}")).collect();
    let (rig, board) = signed_in().await;
    ids.iter().for_each(|id| board.feed(id).is_held = true);
    follow(&rig, &ids.iter().map(String::as_str).collect::<Vec<_>>()).await.unwrap();
    sign_in(&rig.engine, "you", PASSWORD).await.unwrap();
    let mut news = feed("news");
    news["profile"] = "you".into();
    rig.edit(|settings| settings["roles"] = json!([stand_in("sales", &[news])])).await;
    board.post("news", "one");
    assert_stores(&rig, &["sales:one"]).await;
    assert_eq!(ids.iter().map(|id| board.feed(id).asked.len()).sum::<usize>(), 4);
}

#[tokio::test]
async fn every_owners_sources_go_on_after_a_restart_and_each_gets_only_their_own() {
    let (mut rig, board) = following(&["mine"]).await;
    rig.engine = rig.engine.for_owner(OwnerId(7));
    sign_in(&rig.engine, "me", PASSWORD).await.unwrap();
    follow(&rig, &["theirs"]).await.unwrap();
    rig.restart().await;
    board.post("mine", "one");
    board.post("theirs", "two");
    assert_stores(&rig, &["primary:one"]).await;
    rig.engine = rig.engine.for_owner(OwnerId(7));
    assert_stores(&rig, &["primary:two"]).await;
    assert_eq!(sources(&rig.engine).await.len(), 1);
}

#[tokio::test]
async fn a_collected_event_becomes_work_like_a_pushed_one() {
    let (rig, board) = following(&["news"]).await;
    rig.edit(|settings| settings["primary"]["connections"][0]["policy"] = json!({"immediate": true})).await;
    board.post("news", "one");
    let job = rig.take().await;
    assert_eq!((job.purpose(), job.ids()), ("work", vec!["one"]));
    assert!(!job.input.to_string().contains(PASSWORD));
    assert_eq!(api::status(&rig.engine).await.unwrap().pending_count, 0);
}

#[tokio::test]
async fn dropping_the_last_handle_ends_the_collector_and_lets_go_of_the_provider() {
    let (rig, board) = following(&["news"]).await;
    board.hold_with("news", "never").await;
    drop(rig);
    until("the provider's release", async || (Arc::strong_count(&board.shared) == 1).then_some(())).await;
}
