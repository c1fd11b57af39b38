use quittance_standins::provider::{Action, Delivered, DeliveryError, Draft};

use super::*;

async fn reply_to(rig: &Rig, source: Source, chat: &str, text: &str) -> Action {
    rig.say(chat, "D-sender", "@Owner well?", Value::Null);
    let original = rig.collect(&source, &connected(60)).await.unwrap().events.pop();
    Action { source, action: "reply".into(), input: literal(json!({"text": text})), original }
}

async fn send(rig: &Rig, action: &Action) -> (Draft, Result<Delivered, DeliveryError>) {
    let draft = rig.provider.draft(&me(), action).await.unwrap();
    let sent = rig.provider.execute(&me(), &delivery(action.source.clone(), "reply", draft.payload.clone())).await;
    (draft, sent)
}

#[tokio::test]
async fn a_reply_that_looks_like_an_option_is_sent_as_text_to_its_own_chat_with_its_key() {
    let text = "--at-all\n- 好的 $(id)";
    for (source, chat, recipient) in [
        (group(), GROUP, "everyone in the group \"Team\" (cid120==)"),
        (contact("*"), "direct", "\"发送者\" (D-sender)"),
    ] {
        let rig = Rig::new();
        let (draft, sent) = send(&rig, &reply_to(&rig, source, chat, text).await).await;
        assert_eq!((draft.recipients, draft.content.as_str()), (vec![recipient.to_owned()], text));
        assert_eq!(sent.unwrap().message_id.as_deref(), Some("sent"));
        let expected = json!({
            "command": "chat message reply", "profile": "corp:owner", "format": "json", "yes": "", "group": chat,
            "ref-msg-id": "m0", "ref-sender": "D-sender", "uuid": "0123456789abcdef".repeat(2), "content": text,
        });
        assert_eq!(rig.calls("reply"), [expected]);
    }
}

#[tokio::test]
async fn a_message_of_another_source_cannot_be_answered() {
    let rig = Rig::new();
    let action = reply_to(&rig, group(), GROUP, "yes").await;
    for source in [source("dingtalk", "group", "cid1=="), contact("D-sender"), contact("*")] {
        let refused = rig.provider.draft(&me(), &Action { source, ..action.clone() }).await;
        assert_says(&refused.unwrap_err(), "not a message of this source");
    }
}

#[tokio::test]
async fn a_failed_reply_is_unknown_unless_dws_says_that_it_never_began() {
    let rig = Rig::new();
    let action = reply_to(&rig, group(), GROUP, "yes").await;
    let faults = [
        (2, json!({"error": {"reason": "not_authenticated"}}), true),
        (1, json!({"error": {"execution_started": false}}), true),
        (2, json!({"error": {"reason": "not_authenticated", "execution_started": true}}), false),
        (1, json!({"error": {"retryable": true}}), false),
        (5, Value::Null, false),
        (0, json!({"unexpected": 1}), false),
    ];
    for (exit, output, never_began) in faults.clone() {
        rig.fail("reply", exit, output.clone());
        let error = send(&rig, &action).await.1.unwrap_err();
        assert_eq!(matches!(error, DeliveryError::NotBegun(_)), never_began, "{output}");
    }
    assert_eq!(rig.calls("reply").len(), faults.len());
}

#[tokio::test]
async fn a_reply_that_was_taken_is_delivered_unless_its_sending_is_reported_to_have_failed() {
    let rig = Rig::new();
    let action = reply_to(&rig, group(), GROUP, "yes").await;
    rig.fail("query-send-status", 5, Value::Null);
    assert_eq!(send(&rig, &action).await.1.unwrap().message_id, None);
    rig.fail("query-send-status", 0, json!({"result": {"sendStatus": "FAILED"}}));
    assert!(matches!(send(&rig, &action).await.1, Err(DeliveryError::Unknown(_))));
}
