//! Which failures are retried, and which pause a source.

use quittance_engine::{
    Timestamp,
    machines::{Explorable, Machine, Moment, Step},
    wall_clock,
};
use quittance_standins::{
    api,
    connections::{Subscription, SubscriptionEvent},
    provider::{Problem, ProviderError},
};

use super::*;

#[tokio::test]
async fn a_passing_fault_is_retried_from_the_same_checkpoint_until_it_has_passed() {
    let (rig, board) = following(&["news"]).await;
    board.feed("news").fault = Some(ProviderError::passing("the link is down", Duration::from_millis(1)));
    board.post("news", "one");
    let is_third = |status: &Value| status["failures"].as_u64() >= Some(3);
    let status =
        until("three failures", async || Some(becomes(&rig.engine, "news", "retrying").await).filter(is_third)).await;
    assert_eq!(status["error"]["message"], "the link is down");
    assert!(board.feed("news").asked.iter().all(|&checkpoint| checkpoint == 0));
    board.feed("news").fault = None;
    assert_stores(&rig, &["primary:one"]).await;
    assert!(becomes(&rig.engine, "news", "collecting").await.get("error").is_none());
}

#[tokio::test]
async fn a_backoff_outlasts_a_restart_and_a_retry_cuts_it_short() {
    let (mut rig, board) = following(&["news", "clock"]).await;
    board.feed("news").fault = Some(ProviderError::passing("slow down", Duration::from_secs(1800)));
    let status = becomes(&rig.engine, "news", "retrying").await;
    assert!(typed::<Timestamp>(status["retryAt"].clone()) > wall_clock().plus(Duration::from_secs(1700)));
    board.feed("news").fault = None;
    board.post("news", "one");
    rig.restart().await;
    board.rounds("clock", 5).await;
    assert_eq!((becomes(&rig.engine, "news", "retrying").await, stored(&rig).await.len()), (status, 0));
    retry(&rig.engine, "news").await.unwrap();
    assert_stores(&rig, &["primary:one"]).await;
}

#[test]
fn the_wait_doubles_from_the_hint_to_five_minutes_and_is_never_under_the_hint_or_over_an_hour() {
    let waits = |hint: u64, random| {
        let failure = SubscriptionEvent::Failed(ProviderError::passing("down", Duration::from_secs(hint)));
        let mut machine = Subscription::samples().remove(0);
        let wait = move || {
            let Ok(Step::Moved { next, .. }) = machine.step(&failure, Moment { random, ..Moment::default() }) else {
                panic!("a failure was not taken")
            };
            machine = next;
            typed::<Timestamp>(plain(&machine)["trouble"]["retry_at"].clone()).unix_ms() / 1000
        };
        std::iter::repeat_with(wait).take(100).collect::<Vec<_>>()
    };
    assert_eq!(waits(60, 0)[..5], [60, 120, 240, 300, 300]);
    assert_eq!([waits(60, 0)[99], waits(60, u64::MAX)[99]], [300, 374]);
    assert_eq!([waits(1000, 0)[99], waits(3600, u64::MAX)[99]], [1000, 3600]);
}

#[tokio::test]
async fn any_other_error_pauses_that_source_alone_until_its_owner_retries() {
    let (mut rig, board) = following(&["news", "clock"]).await;
    // A hint counts only with `unavailable`.
    let hinted = ProviderError { retry_after_ms: Some(1), ..ProviderError::new(Problem::BadData, "it is garbled") };
    board.feed("news").fault = Some(hinted);
    let status = becomes(&rig.engine, "news", "paused").await;
    assert_eq!(status["error"], json!({"code": "bad_data", "message": "it is garbled"}));
    board.feed("news").fault = None;
    board.post("news", "waited");

    rig.restart().await;
    sign_in(&rig.engine, "me", PASSWORD).await.unwrap();
    let version = rig.edit(|settings| settings["primary"]["name"] = "Mine".into()).await.version;
    board.rounds("clock", 5).await;
    board.post("clock", "tick");
    assert_stores(&rig, &["primary:tick"]).await;

    assert_eq!(retry(&rig.engine, "news").await.unwrap()["state"], "collecting");
    assert_stores(&rig, &["primary:tick", "primary:waited"]).await;
    assert_eq!(api::settings(&rig.engine).await.unwrap().version, version);
}

#[tokio::test]
async fn a_new_password_resumes_what_the_old_one_paused_from_where_it_was() {
    let (rig, board) = following(&["news"]).await;
    board.shared.lock().password = Some("another-one".into());
    let status = becomes(&rig.engine, "news", "paused").await;
    assert!(status["error"]["code"] == "auth_required" && !status.to_string().contains(PASSWORD), "{status}");
    board.post("news", "waited");
    sign_in(&rig.engine, "me", "another-one").await.unwrap();
    assert_stores(&rig, &["primary:waited"]).await;
}
