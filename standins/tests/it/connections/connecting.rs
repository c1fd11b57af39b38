//! Where a connection begins and ends.

use quittance_engine::{ErrorCode, request::ListMachines};
use quittance_standins::{
    api,
    provider::{Problem, ProviderError},
};

use super::*;

async fn add_role(rig: &Rig, feeds: &[Value]) {
    rig.edit(|settings| settings["roles"] = json!([stand_in("sales", feeds)])).await;
}

/// Newest first.
async fn subscriptions(rig: &Rig) -> Vec<String> {
    let request = ListMachines { kind: Some("subscription".into()), ..ListMachines::default() };
    rig.engine.machines(request).await.unwrap().items.into_iter().map(|machine| machine.state.into()).collect()
}

/// Has the primary propose a role with these connections, and confirms that.
async fn confirm_role(rig: &Rig, feeds: &[Value]) {
    rig.say("Make a role for sales.").await;
    let turn = rig.take().await;
    let proposed = rig.call(&turn, "propose_profile", json!({"roleId": "sales", "connections": feeds})).await;
    let word = typed(json!({"proposalId": proposed["proposalId"], "accept": true}));
    assert!(api::resolve_proposal(&rig.engine, word).await.unwrap().saved);
}

#[tokio::test]
async fn connecting_replays_no_history_and_misses_nothing_after_its_reply() {
    let (mut rig, board) = signed_in().await;
    board.post("news", "old");
    follow(&rig, &["news"]).await.unwrap();
    rig.engine.close().await.unwrap();
    ["one", "two", "three"].into_iter().for_each(|text| board.post("news", text));
    rig.restart().await;
    assert_stores(&rig, &["primary:one", "primary:two", "primary:three"]).await;
    assert_eq!(
        sources(&rig.engine).await,
        [json!({"source": source("news"), "state": "collecting", "standIns": ["primary"]})]
    );
}

#[tokio::test]
async fn a_second_role_has_its_own_boundary_and_the_shared_checkpoint_stays() {
    for is_proposed in [false, true] {
        let (rig, board) = following(&["news"]).await;
        board.hold_with("news", "before").await;
        match is_proposed {
            true => confirm_role(&rig, &[feed("news")]).await,
            false => add_role(&rig, &[feed("news")]).await,
        }
        board.post("news", "after");
        board.feed("news").is_held = false;
        assert_stores(&rig, &["primary:before", "primary:after", "sales:after"]).await;
        assert_eq!(subscriptions(&rig).await, ["collecting"]);
        assert_eq!(api::settings(&rig.engine).await.unwrap().version, 2);
    }
}

#[tokio::test]
async fn a_confirmed_proposal_has_its_boundary_by_its_reply_or_shows_why_not() {
    let (rig, board) = following(&[]).await;
    board.post("news", "old");
    board.feed("gone").fault = Some(ProviderError::new(Problem::NotFound, "no such feed"));
    confirm_role(&rig, &[feed("news"), feed("gone")]).await;
    board.post("news", "new");
    assert_stores(&rig, &["sales:new"]).await;

    let gone = becomes(&rig.engine, "gone", "paused").await;
    assert_eq!((&gone["starting"], &gone["error"]["message"]), (&json!(true), &json!("no such feed")));
    board.post("gone", "older");
    board.feed("gone").fault = None;
    retry(&rig.engine, "gone").await.unwrap();
    board.rounds("gone", 1).await;
    board.post("gone", "back");
    assert_stores(&rig, &["sales:new", "sales:back"]).await;
}

#[tokio::test]
async fn a_source_that_cannot_begin_fails_the_whole_save_and_is_named() {
    let (rig, board) = signed_in().await;
    board.feed("gone").fault = Some(ProviderError::new(Problem::NotFound, "no such feed"));
    board.feed("down").fault = Some(ProviderError::passing("the link is down", Duration::from_secs(1)));
    let with = |field: &str, value: Value| {
        let mut connection = feed("other");
        connection[field] = value;
        connection
    };
    for (connection, code, named) in [
        (feed("gone"), ErrorCode::NotFound, "board/me/feed/gone"),
        (feed("down"), ErrorCode::ProviderFailed, "the link is down"),
        (with("kind", "fed".into()), ErrorCode::BadRequest, "primary.connections[1]: board has no kind"),
        (with("providerId", "bored".into()), ErrorCode::BadRequest, "this host has: "),
        (with("profile", "you".into()), ErrorCode::SetupRequired, "\"you\""),
        (with("profile", Value::Null), ErrorCode::SetupRequired, "profile is missing"),
    ] {
        let primary = stand_in("primary", &[feed("news"), connection]);
        let error = rig.try_edit(|settings| settings["primary"] = primary).await.unwrap_err();
        assert!(error.code == code && error.message.contains(named), "{error:?}");
    }
    assert_eq!(api::settings(&rig.engine).await.unwrap().version, 0);
    assert!(subscriptions(&rig).await.is_empty());
}

#[tokio::test]
async fn the_last_disconnection_ends_it_and_connecting_again_starts_afresh() {
    let (rig, board) = following(&["news", "clock"]).await;
    add_role(&rig, &[feed("news")]).await;
    follow(&rig, &["clock"]).await.unwrap();
    board.post("news", "one");
    assert_stores(&rig, &["sales:one"]).await;

    board.hold_with("news", "late").await;
    rig.edit(|settings| settings["roles"][0]["enabled"] = false.into()).await;
    board.feed("news").is_held = false;
    let asked = board.feed("news").asked.len();
    board.rounds("clock", 3).await;
    assert_eq!(board.feed("news").asked.len(), asked);
    assert_eq!(subscriptions(&rig).await, ["ended", "collecting"]);
    assert_eq!(refusal(retry(&rig.engine, "news").await), ErrorCode::NotFound);

    rig.edit(|settings| settings["roles"][0]["enabled"] = true.into()).await;
    board.post("news", "again");
    assert_stores(&rig, &["sales:one", "sales:again"]).await;
    assert_eq!(board.feed("news").asked[asked], 2);
}

#[tokio::test]
async fn a_disabled_or_removed_providers_sources_wait_and_the_settings_can_be_edited() {
    for without in [stand_ins().disabled_provider("board", "it is off"), stand_ins()] {
        let (board, next) = (Board::default(), std::sync::Arc::new(parking_lot::Mutex::new(None)));
        let (provider, instead) = (board.clone(), next.clone());
        let mut rig = Rig::with(move || instead.lock().take().unwrap_or_else(|| host(&provider))).await;
        sign_in(&rig.engine, "me", PASSWORD).await.unwrap();
        follow(&rig, &["news"]).await.unwrap();

        *next.lock() = Some(Engine::builder().with(&without));
        rig.restart().await;
        board.post("news", "meanwhile");
        assert_eq!(becomes(&rig.engine, "news", "paused").await["error"]["code"], "setup_required");
        add_role(&rig, &[feed("news")]).await;
        assert!(follow(&rig, &["news", "more"]).await.is_err());

        rig.restart().await;
        assert_stores(&rig, &["primary:meanwhile"]).await;
        board.post("news", "back");
        assert_stores(&rig, &["primary:meanwhile", "primary:back", "sales:back"]).await;
    }
}

#[tokio::test]
async fn a_host_for_one_clients_tasks_connects_and_collects_nothing() {
    let board = Board::default();
    let provider = board.clone();
    let rig = Rig::with(move || host(&provider).settings(|settings| settings.only_submitted_tasks = true)).await;
    sign_in(&rig.engine, "me", PASSWORD).await.unwrap();
    board.post("news", "old");
    follow(&rig, &["news"]).await.unwrap();
    let (served, its_board) = following(&["clock"]).await;
    its_board.rounds("clock", 5).await;
    assert!(board.feed("news").asked.is_empty());
    assert_eq!(api::settings(&rig.engine).await.unwrap().primary.connections[0].boundary.as_ref().unwrap().sequence, 1);
    served.engine.close().await.unwrap();
}

#[tokio::test]
async fn a_restored_backup_collects_nothing_again_until_its_owner_says_so() {
    let (mut rig, board) = signed_in().await;
    let folder = tempfile::tempdir().unwrap();
    let (backup, key) = (folder.path().join("backup"), folder.path().join("key"));
    let at = |name| quittance_store::Folder {
        key_file: key.clone(),
        ..quittance_store::Folder::new(folder.path().join(name))
    };
    rig.engine.close().await.unwrap();
    rig.engine = host(&board).open(at("original")).await.unwrap();
    sign_in(&rig.engine, "me", PASSWORD).await.unwrap();
    follow(&rig, &["news"]).await.unwrap();
    rig.engine.backup(typed(json!({"path": backup}))).await.unwrap();
    board.post("news", "handled already");
    assert_stores(&rig, &["primary:handled already"]).await;
    rig.engine.close().await.unwrap();

    at("restored").restore(&backup, quittance_engine::wall_clock().unix_ms()).unwrap();
    rig.engine = host(&board).open(at("restored")).await.unwrap();
    sign_in(&rig.engine, "me", PASSWORD).await.unwrap();
    add_role(&rig, &[feed("news"), feed("clock")]).await;
    board.rounds("clock", 3).await;
    assert!(becomes(&rig.engine, "news", "paused").await["error"]["message"].as_str().unwrap().contains("backup"));
    assert!(stored(&rig).await.is_empty());
    assert_eq!(retry(&rig.engine, "news").await.unwrap()["state"], "collecting");
    assert_stores(&rig, &["primary:handled already"]).await;
}
