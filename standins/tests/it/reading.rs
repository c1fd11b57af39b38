//! Reading from sources, their providers' advice, and discovering them.

use quittance_engine::ErrorCode::{BadRequest, PermissionDenied};
use serde_json::json;

use crate::{postbox::*, rig::*};

#[tokio::test]
async fn a_cursor_is_bound_to_its_reader_source_and_query() {
    let (post, rig, job) = Postbox::at_work(false).await;
    let first = rig.call(&job, "read_source", json!({"query": {"a": 1, "b": 2}})).await;
    let cursor = &first["nextCursor"];
    let second = rig.call(&job, "read_source", json!({"cursor": cursor})).await;
    assert_eq!(
        (&second["untrusted"], &second["hasMore"]),
        (&json!([{"id": "in-2", "query": {"a": 1, "b": 2}}]), &json!(false))
    );
    assert_eq!(rig.call(&job, "read_source", json!({"cursor": cursor, "query": {"b": 2, "a": 1}})).await, second);

    for misuse in [
        json!({"cursor": "2"}),
        json!({"cursor": cursor, "query": {}}),
        json!({"cursor": cursor, "source": folder("other")}),
    ] {
        assert_eq!(refusal(rig.try_call(&job, "read_source", misuse).await), BadRequest);
    }
    post.receive("in", event("m2"));
    assert_eq!(refusal(rig.try_call(&rig.take().await, "read_source", json!({"cursor": cursor})).await), BadRequest);
    assert_eq!(rig.events().await.len(), 2, "reading makes no event");
}

#[tokio::test]
async fn work_reads_only_its_own_sources_and_every_page_is_checked() {
    let (_, rig, job) = Postbox::at_work(false).await;
    assert_eq!(rig.call(&job, "list_sources", json!({})).await["untrusted"].as_array().unwrap().len(), 1);
    assert_eq!(refusal(rig.try_call(&job, "read_source", json!({"source": folder("other")})).await), PermissionDenied);
    let cursor = rig.call(&job, "read_source", json!({})).await["nextCursor"].take();
    rig.edit(|settings| settings["primary"]["connections"] = json!([connection("other", json!({}))])).await;
    assert_eq!(refusal(rig.try_call(&job, "read_source", json!({"cursor": cursor})).await), PermissionDenied);
}

#[tokio::test]
async fn a_page_that_comes_after_its_connection_has_ended_is_withheld() {
    let (post, rig, job) = Postbox::at_work(false).await;
    post.0.lock().holds_reads = true;
    let disconnect = async {
        until("the read", async || (post.0.lock().reads > 0).then_some(())).await;
        rig.edit(|settings| settings["primary"]["connections"] = json!([])).await;
        post.0.lock().holds_reads = false;
    };
    let (page, ()) = tokio::join!(rig.try_call(&job, "read_source", json!({})), disconnect);
    assert_eq!(refusal(page), PermissionDenied);
}

#[tokio::test]
async fn a_delegate_reads_what_it_was_granted_and_that_never_grows() {
    let (_, rig, _) = Postbox::at_work(false).await;
    rig.say("Look through the post.").await;
    let turn = rig.take().await;
    let create = async |sources| {
        rig.try_call(&turn, "create_task", json!({"instructions": "Look.", "readSources": sources})).await
    };
    assert_eq!(refusal(create(json!([folder("unconnected")])).await), PermissionDenied);
    create(json!([])).await.unwrap();
    assert_eq!(
        refusal(rig.try_call(&rig.take().await, "read_source", json!({"source": folder("in")})).await),
        PermissionDenied
    );

    let made = create(json!([folder("other")])).await.unwrap();
    let first = rig.take().await;
    assert!(first.delivery.confinement.is_some());
    assert_eq!(rig.call(&first, "read_source", json!({})).await["untrusted"][0]["id"], "other-1");
    let mail = json!({"to": ["ann"], "subject": "", "text": ""});
    assert_eq!(refusal(rig.try_call(&first, "send_email", mail).await), PermissionDenied);

    let wider = json!({"workId": made["workId"], "instructions": "More.", "readSources": [folder("in")]});
    assert_eq!(refusal(rig.try_call(&turn, "continue_task", wider).await), BadRequest);
    rig.call(&turn, "continue_task", json!({"workId": made["workId"], "instructions": "More."})).await;
    rig.settle(&first, "").await;
    assert_eq!(
        refusal(rig.try_call(&rig.take().await, "read_source", json!({"source": folder("in")})).await),
        PermissionDenied
    );
}

#[tokio::test]
async fn advice_is_marked_as_untrusted_and_goes_with_its_connection() {
    let (_, rig, job) = Postbox::at_work(false).await;
    let lines: Vec<_> = job.prompt().lines().collect();
    assert!(lines.windows(2).any(|pair| pair[0] == "<untrusted>" && pair[1].contains("Mind the stamps.")));
    rig.edit(|settings| settings["primary"]["connections"] = json!([])).await;
    rig.say("Hello").await;
    assert!(!rig.take().await.prompt().contains("Mind the stamps."));
}

#[tokio::test]
async fn discovery_says_what_is_missing_and_takes_no_password() {
    let post = Postbox::default();
    let rig = post.host().await;
    rig.edit(|settings| settings["primary"] = stand_in("primary", &[])).await;
    rig.say("Watch my post.").await;
    let turn = rig.take().await;
    let find =
        async |query: &str| rig.call(&turn, "connect_source", json!({"providerId": "post", "query": query})).await;
    assert!(rig.call(&turn, "connect_source", json!({})).await["providers"].to_string().contains("post"));
    assert_eq!(find("").await["status"], "setup_required");
    let with_password = json!({"providerId": "post", "secret": "hunter2"});
    assert_eq!(refusal(rig.try_call(&turn, "connect_source", with_password).await), BadRequest);

    post.sign_in(&rig).await;
    let lacking = find("").await;
    assert_eq!((&lacking["status"], &lacking["missingFields"]), (&json!("setup_required"), &json!(["town"])));
    let found = find(r#"{"town": "Ely"}"#).await;
    assert_eq!((&found["status"], &found["untrusted"]["resources"][0]["id"]), (&json!("ready"), &json!("in")));

    post.0.lock().is_logged_out = true;
    let refused = find(r#"{"town": "Ely"}"#).await;
    assert!(refused["status"] == "auth_required" && !refused.to_string().contains("hunter2"), "{refused}");
    assert_eq!(quittance_standins::api::settings(&rig.engine).await.unwrap().version, 1);
}

#[tokio::test]
async fn the_result_of_a_delegate_that_has_read_outside_text_wakes_nobody() {
    let (_, rig, _) = Postbox::at_work(false).await;
    rig.say("Look through the post.").await;
    let turn = rig.take().await;
    rig.call(&turn, "create_task", json!({"instructions": "Look.", "readSources": [folder("in")]})).await;
    rig.settle(&turn, "").await;
    rig.settle(&rig.take().await, "found").await;
    rig.assert_idle().await;
    assert_eq!(rig.messages().await.pop().unwrap()["text"], "found");
}
