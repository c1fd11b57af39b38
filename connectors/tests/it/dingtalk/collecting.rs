use quittance_standins::provider::{Read, Trial};

use super::*;

#[tokio::test]
async fn groups_and_contacts_keep_the_contract() {
    for (source, search, chat, events) in
        [(group(), "Team", GROUP, 105), (contact("D-sender"), "Sen", "direct", 3), (contact("*"), "", "direct", 3)]
    {
        let rig = Rig::new();
        let trial = Trial {
            account: me(),
            source,
            events,
            search: search.into(),
            read: Some(empty()),
            wrong_source: contact("D-sender,D-other"),
            wrong_account: Some(account(json!({"profile": "corp:other"}), "")),
        };
        let say = async |text: &str| rig.say(chat, "D-sender", &format!("@Owner {text}"), Value::Null);
        trial.run(rig.provider.clone(), say).await.unwrap();
        assert!(rig.calls("").iter().filter_map(|call| call.get("limit")).all(|limit| limit == "100"));
    }
}

#[tokio::test]
async fn each_source_has_its_own_messages_and_none_of_the_owners() {
    let rig = Rig::new();
    rig.say(GROUP, "D-sender", "@Owner mention", Value::Null);
    rig.say(GROUP, "D-sender", "chatter", Value::Null);
    rig.say(GROUP, "D-owner", "@Owner own", Value::Null);
    rig.say("cid1==", "D-sender", "@Owner elsewhere", Value::Null);
    rig.say("direct1", "D-sender", "direct", json!({"ms": ago(5).unix_ms()}));
    rig.say("direct1", "D-owner", "own", Value::Null);
    rig.say("direct2", "D-namesake", "namesake", Value::Null);
    for (source, expected) in [
        (group(), vec!["@Owner mention"]),
        (contact("D-sender"), vec!["direct"]),
        (contact("*"), vec!["direct", "namesake"]),
    ] {
        assert_eq!(texts(&rig.collect(&source, &connected(60)).await.unwrap()), expected);
    }
    assert_eq!(rig.calls("profile list").len(), 1);

    let read = Read { source: group(), query: literal(json!({"words": "chat"})), cursor: None };
    let items = rig.provider.read(&me(), &read).await.unwrap().items;
    assert!(items.iter().map(|item| value(item)["text"].clone()).eq(["chatter"]));
}

#[tokio::test]
async fn a_message_keeps_its_time_quote_and_thread_and_an_odd_one_blocks_nothing() {
    let rig = Rig::new();
    let more =
        json!({"createTime": "2030-01-31 17:00:00", "quotedMessage": {"openMessageId": "q"}, "openConvThreadId": "t"});
    rig.say("direct", "D-sender", "quoting", more);
    let picture = json!({"createTime": 1_896_080_401_000_u64, "content": null, "openConvThreadId": ""});
    rig.say("direct", "D-sender", "", picture);
    let long = json!({"createTime": "2030-01-31T09:00:02Z", "sender": {"name": "名".repeat(100)}});
    rig.say("direct", "D-sender", &"长".repeat(100_000), long);

    let events = rig.collect(&contact("*"), &connected(60)).await.unwrap().events;
    let times: Vec<_> = events.iter().map(|event| event.at.to_string()).collect();
    assert_eq!(times, [0, 1, 2].map(|second| format!("2030-01-31T09:00:0{second}.999Z")));
    assert_eq!((events[0].quoted_message_id.as_deref(), events[0].topic_id.as_deref()), (Some("q"), Some("t")));
    assert_eq!(events.iter().map(|event| event.truncated).collect::<Vec<_>>(), [false, false, true]);
}

#[tokio::test]
async fn a_quiet_source_keeps_its_checkpoint_and_a_message_that_shows_up_late_is_not_lost() {
    let (rig, start) = (Rig::new(), connected(600));
    assert_eq!(rig.collect(&group(), &start).await.unwrap().next_checkpoint, start);

    rig.say(GROUP, "D-sender", "@Owner old", json!({"ms": ago(500).unix_ms()}));
    let page = rig.collect(&group(), &start).await.unwrap();
    assert_eq!(texts(&page), ["@Owner old"]);
    rig.say(GROUP, "D-sender", "@Owner late", json!({"ms": ago(30).unix_ms()}));
    assert_eq!(texts(&rig.collect(&group(), &page.next_checkpoint).await.unwrap()), ["@Owner late"]);
}

#[tokio::test]
async fn after_a_long_pause_it_catches_up_a_day_at_a_time_and_trusts_no_old_cursor() {
    let (rig, day) = (Rig::new(), 24 * 3600);
    rig.say(GROUP, "D-sender", "@Owner meanwhile", json!({"ms": ago(day / 4).unix_ms()}));
    let (after, end) = (ago(day * 3 / 2), ago(day));
    let unfinished = json!({"window": {"start": after, "end": end, "cursor": "expired"}, "askedAt": end});
    let first = rig.collect(&group(), &literal(json!({"after": after, "unfinished": unfinished}))).await.unwrap();
    let second = rig.collect(&group(), &first.next_checkpoint).await.unwrap();
    assert_eq!((texts(&first), first.has_more), (vec![], true));
    assert_eq!((texts(&second), second.has_more), (vec!["@Owner meanwhile"], false));
}

#[tokio::test]
async fn only_a_lost_login_asks_for_one_and_only_a_passing_fault_is_retried() {
    let rig = Rig::new();
    for (exit, output, code, hint) in [
        (2, json!({"error": {"category": "auth", "reason": "not_authenticated"}}), Problem::AuthRequired, None),
        (0, json!({"success": false, "code": "AUTH_TOKEN_EXPIRED"}), Problem::AuthRequired, None),
        (2, json!({"error": {"category": "auth", "reason": "http_403"}}), Problem::Denied, None),
        (4, json!({"code": "PAT_NO_PERMISSION"}), Problem::Denied, None),
        (1, json!({"error": {"retryable": true, "retry_after_seconds": 30}}), Problem::Unavailable, Some(30_000)),
        (5, Value::Null, Problem::Unavailable, Some(1000)),
        (0, json!({"success": true}), Problem::BadData, None),
        (0, json!({"result": {"hasMore": true, "nextCursor": "0"}}), Problem::BadData, None),
    ] {
        rig.fail("list-mentions", exit, output.clone());
        let error = rig.collect(&group(), &connected(60)).await.unwrap_err();
        assert_eq!((error.code, error.retry_after_ms), (code, hint), "{output}: {error}");
    }
}

#[tokio::test]
async fn a_message_sent_in_the_second_of_connecting_counts_as_after_it() {
    let (rig, second) = (Rig::new(), ago(5).unix_ms() / 1000 * 1000);
    let connected_at = Timestamp::from_unix_ms(second + 300);
    rig.say("direct", "D-sender", "rounded", json!({"ms": second + 600, "createTime": second}));
    rig.say("direct", "D-sender", "exact", json!({"ms": second + 700, "createTime": second + 700}));
    let events = rig.collect(&contact("*"), &literal(json!({"after": connected_at}))).await.unwrap().events;
    let times: Vec<_> = events.iter().map(|event| (event.text.as_str(), event.at.unix_ms() - second)).collect();
    assert_eq!(times, [("exact", 700), ("rounded", 999)]);
}
