use quittance_engine::Timestamp;
use quittance_standins::provider::{Event, Problem};

use super::*;
use crate::programs::{assert_says, delivery, empty};

#[track_caller]
fn assert_refused<T>(result: ProviderResult<T>, code: Problem, said: &str) {
    let error = result.err().unwrap();
    assert_says(&error, said);
    assert_eq!((error.code, error.retry_after_ms), (code, None));
}

#[tokio::test]
async fn a_request_that_does_not_fit_never_reaches_the_provider() {
    use Problem::{BadRequest, SetupRequired, Unsupported};
    let inner = scripted(manifest(), Value::Null);
    let (checked, me) = (Checked::new(inner.clone()).unwrap(), account());

    // Neither is "1" made into 1, nor is the default filled in.
    for (config, said) in [(json!({"port": "1"}), "config/port"), (json!({}), "port"), (json!([]), "not a JSON object")]
    {
        assert_refused(checked.check(&programs::account(config, "")).await, SetupRequired, said);
    }
    for (source, said) in [
        (Source { kind: "hall".into(), ..room() }, "its kinds are room, desk"),
        (Source { provider_id: "email".into(), ..room() }, "not one of chat"),
        (Source { profile: Some("other".into()), ..room() }, "not one of account"),
    ] {
        assert_refused(checked.validate(&me, &source).await, BadRequest, said);
    }
    assert_refused(checked.collect(&me, &room(), &Json::null()).await, BadRequest, "checkpoint");

    for query in ["", "lobby", "{}", "[]"] {
        assert_refused(checked.list_resources(&me, &search(query)).await, SetupRequired, "lacks site");
        assert_eq!(checked.missing_fields(&search(query)), ["site"]);
    }
    assert_refused(checked.list_resources(&me, &search(r#"{"site": "a"}"#)).await, BadRequest, "query/site");

    let large = literal(json!({"n": 1, "more": "x".repeat(1 << 20)}));
    assert_refused(checked.read(&me, &Read { query: large, ..read(None) }).await, BadRequest, "limit is 1048576");
    assert_refused(checked.read(&me, &Read { query: empty(), ..read(None) }).await, BadRequest, "query");
    assert_refused(checked.read(&me, &read(Some(&"x".repeat(8193)))).await, BadRequest, "limit is 8192");

    let (desk, all) = (Source { kind: "desk".into(), ..room() }, Source { id: "*".into(), ..room() });
    for (action, code, said) in [
        (Action { action: "merge".into(), ..post() }, Unsupported, "no action \"merge\""),
        (Action { source: desk, ..post() }, Unsupported, "for a desk"),
        (Action { source: all, ..post() }, BadRequest, "not all of them"),
    ] {
        assert_refused(checked.draft(&me, &action).await, code, said);
        let sent = checked.execute(&me, &delivery(action.source, &action.action, empty())).await;
        assert!(matches!(sent, Err(DeliveryError::NotBegun(error)) if error.code == code));
    }
    assert_refused(checked.draft(&me, &Action { input: empty(), ..post() }).await, BadRequest, "input");
    assert_refused(
        checked.draft(&me, &Action { action: "reply".into(), ..post() }).await,
        BadRequest,
        "needs the event",
    );

    assert_eq!(inner.calls.load(Ordering::SeqCst), 0);
}

#[tokio::test]
async fn a_reply_from_a_wildcard_source_goes_to_its_sender_alone() {
    let original = Some(Event::new("1", "hello", Timestamp::default()));
    let reply = Action { source: Source { id: "*".into(), ..room() }, action: "reply".into(), original, ..post() };
    let drafting = |only| answering(json!({"recipients": ["a"], "content": "", "onlyToSender": only, "payload": {}}));
    assert!(drafting(true).draft(&account(), &reply).await.unwrap().only_to_sender);
    assert_refused(drafting(false).draft(&account(), &reply).await, Problem::BadData, "only to the original's sender");
    assert!(!drafting(true).draft(&account(), &post()).await.unwrap().only_to_sender, "it answers nothing");
}
