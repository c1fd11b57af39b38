use std::time::Duration;

use quittance_standins::provider::{Event, Problem};

use super::*;
use crate::programs::{assert_says, delivery, empty};

#[track_caller]
fn assert_bad_data<T>(result: ProviderResult<T>, said: &str) {
    let error = result.err().unwrap_or_else(|| panic!("accepted: {said}"));
    assert_says(&error, said);
    assert_eq!((error.code, error.retry_after_ms), (Problem::BadData, None));
}

fn event(more: Value) -> Value {
    let mut event = json!({"id": "1", "text": "", "at": "2030-01-31T09:00:00Z", "eventType": "said"});
    event.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    event
}

async fn collect(answer: Value) -> ProviderResult<Collected> {
    answering(answer).collect(&account(), &room(), &"{ }".parse().unwrap()).await
}

async fn execute(answer: Value) -> Result<Delivered, DeliveryError> {
    let checked = answering(answer).with_time_limit(Duration::from_secs(1));
    checked.execute(&account(), &delivery(room(), "post", empty())).await
}

#[tokio::test]
async fn one_bad_event_refuses_its_whole_page() {
    let deep = (0..65).fold(json!(1), |inner, _| json!([inner]));
    for (more, said) in [
        (json!({"id": ""}), "id is empty"),
        (json!({"senderName": "x".repeat(257)}), "senderName has 257 bytes"),
        (json!({"text": "x".repeat(Event::BYTES), "payload": 1}), "text with payload"),
        (json!({"payload": deep}), "payload nests deeper"),
        (json!({"eventType": "moved"}), "eventType \"moved\" is not among"),
        (json!({"eventType": "edited"}), "the type is versioned"),
        (json!({"eventType": "edited", "objectId": "a"}), "objectId and version go together"),
        (json!({"objectId": "a", "version": "1"}), "objectId and version are given"),
    ] {
        let page = json!({"events": [event(json!({})), event(more)], "nextCheckpoint": {}});
        assert_bad_data(collect(page).await, &format!("in events[1], {said}"));
    }
}

#[tokio::test]
async fn a_page_of_events_keeps_to_its_budgets_and_moves_on() {
    let edited = event(json!({"eventType": "edited", "objectId": "a", "version": "1"}));
    let page = |events: Vec<Value>| json!({"events": events, "nextCheckpoint": {"n": 1}, "hasMore": true});
    assert_eq!(collect(page(vec![edited.clone(); 1000])).await.unwrap().events.len(), 1000);
    assert_bad_data(collect(page(vec![edited; 1001])).await, "1001 entries");
    assert_bad_data(collect(page(vec![event(json!({"text": "x".repeat(Event::BYTES)})); 32])).await, "8388608");
    assert_bad_data(collect(json!({"events": [], "nextCheckpoint": {}, "hasMore": true})).await, "has not moved");
    assert_bad_data(collect(json!({"events": [], "nextCheckpoint": 1})).await, "not a JSON object");
    assert_bad_data(answering(json!({"checkpoint": []})).initialize(&account(), &room()).await, "not a JSON object");
}

#[tokio::test]
async fn items_fit_their_schema_and_cursors_advance() {
    let item = json!({"id": "a", "n": 1});
    let reading = async |answer| answering(answer).read(&account(), &read(Some("here"))).await;
    assert!(reading(json!({"items": [item], "nextCursor": "x".repeat(8192)})).await.is_ok());
    for (answer, said) in [
        (json!({"items": [item, {"n": 1}]}), "items[1] needs an id"),
        (json!({"items": [{"id": 7, "n": 1}]}), "items[0] needs an id"),
        (json!({"items": [{"id": "a", "n": "1"}]}), "items[0]/n does not fit"),
        (json!({"items": vec![item; 1001]}), "1001 entries"),
        (json!({"items": [], "nextCursor": "here"}), "would never end"),
        (json!({"items": [], "nextCursor": ""}), "nextCursor is empty"),
        (json!({"items": [], "nextCursor": "x".repeat(8193)}), "limit is 8192"),
    ] {
        assert_bad_data(reading(answer).await, said);
    }
    let desks = answering(json!({"items": [{"kind": "desk", "id": "a", "name": "A"}]}));
    assert_bad_data(desks.list_resources(&account(), &search(r#"{"site": 1}"#)).await, "is not a room");
    let nobody = answering(json!({"recipients": [], "content": "", "payload": {}}));
    assert_bad_data(nobody.draft(&account(), &post()).await, "name its recipients");
}

#[tokio::test]
async fn only_a_passing_fault_in_collecting_keeps_its_hint() {
    let failing = |code, ms: u64| json!({"error": {"code": code, "message": "no", "retryAfterMs": ms}});
    for (code, given, kept) in [
        ("unavailable", 5000, Some(5000)),
        ("unavailable", 0, Some(1)),
        ("unavailable", u64::MAX, Some(3_600_000)),
        ("auth_required", 5000, None),
    ] {
        assert_eq!(collect(failing(code, given)).await.unwrap_err().retry_after_ms, kept);
    }
    let busy = failing("unavailable", 5000);
    assert_eq!(answering(busy.clone()).read(&account(), &read(None)).await.unwrap_err().retry_after_ms, None);
    let sent = execute(json!({"error": {"unknown": busy["error"]}})).await;
    assert_eq!(sent, Err(DeliveryError::Unknown(ProviderError::new(Problem::Unavailable, "no"))));
}

#[tokio::test]
async fn no_error_shows_the_secret_however_it_is_quoted() {
    let message = format!("{SECRET} {SECRET:?} {} ?p=hunter%20%222%22%2F%C3%A9", json!(SECRET));
    let error = json!({"code": "denied", "message": message});
    let scrubbed = r#"••• "•••" "•••" ?p=•••"#;
    assert_eq!(collect(json!({"error": error})).await.unwrap_err().message, scrubbed);
    assert_eq!(execute(json!({"error": {"notBegun": error}})).await.unwrap_err().to_string(), scrubbed);
    assert_bad_data(collect(json!("panic")).await, r#"panicked: cannot log in with "•••""#);
}

#[tokio::test]
async fn a_late_collection_is_retried_and_a_late_or_panicking_delivery_is_unknown() {
    let late = answering(json!("hang")).with_time_limit(Duration::from_millis(1));
    assert!(late.collect(&account(), &room(), &empty()).await.unwrap_err().retry_after_ms.is_some());
    for answer in ["hang", "panic"] {
        let sent = execute(json!(answer)).await;
        assert!(matches!(sent, Err(DeliveryError::Unknown(error)) if error.retry_after_ms.is_none()), "{answer}");
    }
}

#[tokio::test]
async fn a_delivery_whose_result_does_not_fit_was_still_delivered() {
    let delivered = execute(json!({"result": {"n": "one"}, "messageId": "m"})).await.unwrap();
    assert_eq!(delivered, Delivered { result: Json::null(), message_id: Some("m".into()) });
    assert_eq!(execute(json!({"result": {"n": 1}})).await.unwrap().result.as_str(), r#"{"n":1}"#);
}

#[tokio::test]
async fn a_wait_that_panics_or_returns_at_once_makes_no_busy_loop() {
    for answer in [json!("panic"), Value::Null] {
        let (checked, usual, began) = (answering(answer), Duration::from_millis(20), std::time::Instant::now());
        checked.wait(&account(), &room(), &empty(), usual).await;
        assert!(began.elapsed() >= usual);
    }
}
