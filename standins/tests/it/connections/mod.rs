//! Providers, accounts and collecting, with a provider that each test scripts.

mod accounts;
mod board;
mod collecting;
mod connecting;
mod failures;

use std::time::Duration;

use quittance_engine::{Builder, Engine, Result};
use quittance_standins::{StandIns, connections};
use serde_json::{Value, json};

use self::board::{Board, PASSWORD};
use crate::rig::*;

fn stand_ins() -> StandIns {
    let mut stand_ins = StandIns::default();
    stand_ins.collect_every = Duration::from_millis(5);
    stand_ins
}

fn host(board: &Board) -> Builder {
    Engine::builder().with(&stand_ins().provider(board.clone()))
}

/// An engine with the board, and the account `me` with it.
async fn signed_in() -> (Rig, Board) {
    let board = Board::default();
    let provider = board.clone();
    let rig = Rig::with(move || host(&provider)).await;
    sign_in(&rig.engine, "me", PASSWORD).await.unwrap();
    (rig, board)
}

/// The same, with the primary connected to these feeds.
async fn following(feeds: &[&str]) -> (Rig, Board) {
    let (rig, board) = signed_in().await;
    follow(&rig, feeds).await.unwrap();
    (rig, board)
}

async fn follow(rig: &Rig, feeds: &[&str]) -> Result<()> {
    let feeds: Vec<_> = feeds.iter().map(|id| feed(id)).collect();
    rig.try_edit(|settings| settings["primary"] = stand_in("primary", &feeds)).await.map(drop)
}

async fn sign_in(engine: &Engine, profile: &str, secret: &str) -> Result<Value> {
    let account = json!({"providerId": "board", "profile": profile, "config": {"site": "a"}, "secret": secret});
    connections::save_account(engine, typed(account)).await.map(plain)
}

fn source(id: &str) -> Value {
    json!({"providerId": "board", "profile": "me", "kind": "feed", "id": id})
}

/// A connection whose events stay pending.
fn feed(id: &str) -> Value {
    let mut connection = source(id);
    connection["policy"] = json!({"automatic": false});
    connection
}

async fn sources(engine: &Engine) -> Vec<Value> {
    connections::status(engine, Default::default()).await.unwrap().items.into_iter().map(plain).collect()
}

/// Waits for a feed to be in that state, and gives its status.
async fn becomes(engine: &Engine, id: &str, state: &str) -> Value {
    let is_it = |status: &Value| status["source"]["id"] == id && status["state"] == state;
    until(&format!("{id} being {state}"), async || sources(engine).await.into_iter().find(is_it)).await
}

async fn retry(engine: &Engine, id: &str) -> Result<Value> {
    connections::retry(engine, typed(json!({"source": source(id)}))).await.map(plain)
}

/// `role:text` for each event, oldest first.
async fn stored(rig: &Rig) -> Vec<String> {
    let show = |event: &Value| format!("{}:{}", event["roleId"].as_str().unwrap(), event["text"].as_str().unwrap());
    rig.events().await.iter().map(show).collect()
}

/// Waits for the last of these, and then they must be all.
async fn assert_stores(rig: &Rig, expected: &[&str]) {
    let has_last = |stored: &Vec<String>| stored.iter().any(|one| Some(&one.as_str()) == expected.last());
    assert_eq!(until("the last event", async || Some(stored(rig).await).filter(has_last)).await, expected);
}

async fn commits(engine: &Engine) -> u64 {
    engine.read(|reader, _| Ok(reader.store().commits())).await.unwrap()
}
