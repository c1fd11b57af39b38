//! The registry, accounts, and who may set them up.

use std::num::NonZeroU32;

use futures_util::FutureExt;
use quittance_engine::{Caller, ErrorCode, OwnerId};
use quittance_standins::{
    api,
    connections::{Access, access},
};

use super::*;

fn user(engine: &Engine, host_grant: bool) -> Engine {
    engine.as_caller(Caller::User { owner: OwnerId(0), host_grant })
}

async fn accounts(engine: &Engine, request: Value) -> Value {
    plain(connections::accounts(engine, typed(request)).await.unwrap())
}

async fn delete(engine: &Engine, force: bool) -> Result<Value> {
    let request = json!({"providerId": "board", "profile": "me", "force": force});
    connections::delete_account(engine, typed(request)).await.map(plain)
}

async fn resources(engine: &Engine, query: &str) -> Result<Value> {
    let request = json!({"providerId": "board", "profile": "me", "kind": "feed", "query": query});
    connections::resources(engine, typed(request)).await.map(plain)
}

#[tokio::test]
async fn a_mistake_in_the_providers_refuses_the_start() {
    for (stand_ins, cause) in [
        (stand_ins().provider(Board::default()).provider(Board::default()), "two providers"),
        (stand_ins().disabled_provider("push", "off"), "two providers"),
        (stand_ins().provider(Board::default()).for_every_user("bored"), "\"bored\""),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let error = Engine::builder().with(&stand_ins).open(folder.path()).await.err().unwrap();
        assert!(error.message.contains(cause), "{error}");
    }
}

#[tokio::test]
async fn the_catalog_pages_through_built_in_added_and_disabled_providers() {
    let all = stand_ins().provider(Board::default()).disabled_provider("fax", "no paper");
    let rig = Rig::with(move || Engine::builder().with(&all)).await;
    let page = async |request| plain(connections::catalog(&rig.engine, typed(request)).await.unwrap());
    let first = page(json!({"limit": 1})).await;
    let board = &first["items"][0];
    assert_eq!((&board["needsAccount"], &board["manifest"]["secretName"]), (&json!(true), &json!("password")));
    let rest = page(json!({"cursor": first["nextCursor"]})).await;
    let entry = |id: &str| rest["items"].as_array().unwrap().iter().find(|entry| entry["id"] == id);
    assert!(entry("fax").unwrap()["disabled"].as_str().unwrap().contains("no paper"));
    assert_eq!(entry("push").unwrap()["resourceKinds"], json!(["channel"]));
    assert!(entry("board").is_none() && rest["nextCursor"].is_null());
}

#[tokio::test]
async fn only_a_login_that_works_is_stored_and_no_reply_has_its_secret() {
    let (mut rig, board) = following(&["news"]).await;
    let wrong = sign_in(&rig.engine, "me", "guess-work").await.unwrap_err();
    assert!(wrong.code == ErrorCode::AuthRequired && !format!("{wrong:?}").contains("guess-work"), "{wrong}");
    let unfit = json!({"providerId": "board", "profile": "me", "secret": PASSWORD});
    assert_eq!(refusal(connections::save_account(&rig.engine, typed(unfit)).await), ErrorCode::BadRequest);
    assert_eq!(board.shared.lock().logins, 2);

    let saved = sign_in(&rig.engine, "a/b", PASSWORD).await.unwrap();
    rig.restart().await;
    let first = accounts(&rig.engine, json!({"limit": 1})).await;
    assert_eq!(first["items"], json!([saved]));
    let me = json!({"providerId": "board", "profile": "me", "config": {"site": "a"}, "standIns": ["primary"]});
    let rest = accounts(&rig.engine, json!({"cursor": first["nextCursor"]})).await;
    assert_eq!(rest, json!({"items": [me], "nextCursor": null}));
    assert_eq!(resources(&rig.engine, "ew").await.unwrap()["items"][0]["id"], "news");

    let Access { account, .. } = access(&rig.engine, &typed(source("news"))).await.unwrap();
    assert!(account.secret.0 == PASSWORD && !format!("{account:?}").contains(PASSWORD));
    assert!(!plain(api::settings(&rig.engine).await.unwrap()).to_string().contains(PASSWORD));
    let other = rig.engine.for_owner(OwnerId(1));
    assert_eq!(refusal(access(&other, &typed(source("news"))).await), ErrorCode::SetupRequired);
}

#[tokio::test]
async fn an_account_in_use_is_deleted_only_by_force_and_its_source_waits_for_its_return() {
    let (rig, board) = following(&["news"]).await;
    assert_eq!(refusal(delete(&rig.engine, false).await), ErrorCode::Conflict);
    board.hold_with("news", "meanwhile").await;
    delete(&rig.engine, true).await.unwrap();
    board.feed("news").is_held = false;
    assert_eq!(becomes(&rig.engine, "news", "paused").await["error"]["code"], "setup_required");
    assert_eq!(retry(&rig.engine, "news").await.unwrap()["state"], "paused");
    assert_eq!(refusal(resources(&rig.engine, "").await), ErrorCode::SetupRequired);
    assert_eq!(refusal(delete(&rig.engine, true).await), ErrorCode::NotFound);
    assert!(stored(&rig).await.is_empty());

    sign_in(&rig.engine, "me", PASSWORD).await.unwrap();
    assert_stores(&rig, &["primary:meanwhile"]).await;
}

#[tokio::test]
async fn saving_an_account_takes_the_host_grant_and_using_it_does_not() {
    let (mut rig, board) = signed_in().await;
    let reader = rig.engine.as_caller(Caller::Reader { owner: OwnerId(0) });
    for engine in [&reader, &user(&rig.engine, false)] {
        assert_eq!(refusal(sign_in(engine, "mine", PASSWORD).await), ErrorCode::PermissionDenied);
    }
    assert_eq!(board.shared.lock().logins, 1, "the host must not connect for them");
    assert_eq!(refusal(resources(&reader, "").await), ErrorCode::PermissionDenied);
    sign_in(&user(&rig.engine, true), "mine", PASSWORD).await.unwrap();

    rig.engine = user(&rig.engine, false);
    follow(&rig, &["news"]).await.unwrap();
    board.post("news", "one");
    assert_stores(&rig, &["primary:one"]).await;

    let open =
        Rig::with(|| Engine::builder().with(&stand_ins().provider(Board::default()).for_every_user("board"))).await;
    sign_in(&user(&open.engine, false), "mine", PASSWORD).await.unwrap();
}

#[tokio::test]
async fn a_provider_with_no_accounts_takes_the_host_grant_to_connect_even_by_proposal() {
    let mut rig = Rig::with(|| host(&Board { needs_no_account: true, ..Board::default() })).await;
    assert_eq!(refusal(sign_in(&rig.engine, "me", "").await), ErrorCode::BadRequest);
    follow(&rig, &["granted"]).await.unwrap();

    let message = typed(json!({"message": "Follow more."}));
    api::converse(&user(&rig.engine, false), message).await.unwrap();
    let proposal = rig.try_call(&rig.take().await, "propose_profile", json!({"connections": [feed("more")]})).await;
    assert_eq!(refusal(proposal), ErrorCode::PermissionDenied);
    rig.engine = user(&rig.engine, false);
    assert_eq!(refusal(follow(&rig, &["granted", "more"]).await), ErrorCode::PermissionDenied);
    assert_eq!(refusal(resources(&rig.engine, "").await), ErrorCode::PermissionDenied);
    rig.edit(|settings| settings["primary"]["name"] = "Mine".into()).await;
}

#[tokio::test]
async fn an_accounts_calls_wait_for_its_rate_limit_and_no_others() {
    let rig = Rig::with(|| host(&Board { calls_per_minute: NonZeroU32::new(1), ..Board::default() })).await;
    let other = rig.engine.for_owner(OwnerId(1));
    for engine in [&rig.engine, &other] {
        sign_in(engine, "me", PASSWORD).await.unwrap();
    }
    resources(&rig.engine, "").await.unwrap();
    let engine = rig.engine.clone();
    let second = tokio::spawn(async move { resources(&engine, "").await });
    resources(&other, "").await.unwrap();
    // Time enough for it to end, were it not waiting.
    tokio::time::sleep(Duration::from_millis(100)).await;
    assert!(second.now_or_never().is_none());
}
