//! The programs that tests start, and what they leave in their folders.

use std::{fs, path::Path, time::Duration};

use quittance_connectors::Executable;
use quittance_engine::Json;
use quittance_standins::provider::{Account, Delivery, Secret, Source, literal};
use serde_json::{Value, json};
use tempfile::TempDir;

/// A Python script of this crate's, and the folder that it runs in.
pub fn python(script: &str) -> (Executable, TempDir) {
    let (script, folder) = (format!("{}/{script}", env!("CARGO_MANIFEST_DIR")), tempfile::tempdir().unwrap());
    (Executable { folder: Some(folder.path().into()), ..Executable::new(["python3", "-S", &script]) }, folder)
}

pub fn account(config: Value, secret: &str) -> Account {
    Account { profile: "me".into(), config: literal(config), secret: Secret(secret.into()) }
}

pub fn source(provider: &str, kind: &str, id: &str) -> Source {
    Source { provider_id: provider.into(), profile: Some("me".into()), kind: kind.into(), id: id.into() }
}

pub fn delivery(source: Source, action: &str, payload: Json) -> Delivery {
    Delivery { source, action: action.into(), payload, key: "0123456789abcdef".repeat(2).into() }
}

pub fn empty() -> Json {
    literal(json!({}))
}

pub fn value(json: &Json) -> Value {
    json.decode().unwrap()
}

pub fn lines(folder: &TempDir, file: &str) -> Vec<String> {
    fs::read_to_string(folder.path().join(file)).unwrap_or_default().lines().map(String::from).collect()
}

pub async fn until(what: &str, holds: impl Fn() -> bool) {
    for _ in 0..3000 {
        if holds() {
            return;
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    panic!("gave up waiting until {what}");
}

/// For the process whose id is in the file `helper`.
pub async fn assert_helper_is_killed(folder: &TempDir) {
    let stat = Path::new("/proc").join(&lines(folder, "helper")[0]).join("stat");
    until("the helper is dead", || fs::read_to_string(&stat).ok().is_none_or(|stat| stat.contains(") Z "))).await;
}

/// Gives up a call once its program has noted its helper, as a time limit would.
pub async fn assert_dropping_kills<T: std::fmt::Debug>(call: impl Future<Output = T>, folder: &TempDir) {
    fs::write(folder.path().join("helper"), "").unwrap();
    tokio::select! {
        ended = call => panic!("{ended:?}"),
        () = until("the helper runs", || !lines(folder, "helper").is_empty()) => {}
    }
    assert_helper_is_killed(folder).await;
}

/// Cargo sets this for every test.
pub const HOSTS_VARIABLE: &str = "CARGO_MANIFEST_DIR";

#[track_caller]
pub fn assert_says(error: &impl ToString, words: &str) {
    assert!(error.to_string().contains(words), "{:?} lacks {words:?}", error.to_string());
}
