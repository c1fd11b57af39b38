//! No JSON-RPC text harms the engine or its store. Each line is a request to one new engine, which lives in
//! memory and can run nothing but an echo.

#![no_main]

use std::{sync::LazyLock, time::Duration};

use quittance_engine::{Engine, Function, Json};
use quittance_rpc::{
    Server,
    methods::{Backup, Method},
};
use quittance_store::Store;
use tokio::runtime::{Builder, Runtime};

/// A request may ask to wait for as long as it likes. One that does is hung up on, which is worth trying too.
const PATIENCE: Duration = Duration::from_millis(20);

static TOKIO: LazyLock<Runtime> = LazyLock::new(|| Builder::new_current_thread().enable_time().build().unwrap());

libfuzzer_sys::fuzz_target!(|requests: &str| TOKIO.block_on(serve(requests)));

async fn serve(requests: &str) {
    let builder = Engine::builder().settings(|settings| settings.close_grace = Duration::ZERO);
    let engine = builder.function(&echo()).start(Store::in_memory().unwrap()).await.unwrap();
    for request in requests.lines() {
        // A backup writes to whatever path the request names.
        let answer = Server::answer(engine.clone(), Backup::NAME, request.as_bytes());
        if let Ok(Some(response)) = tokio::time::timeout(PATIENCE, answer).await {
            match serde_json::from_str::<Vec<Json>>(&response) {
                Ok(batch) => batch.iter().for_each(|response| check(response.as_str())),
                Err(_) => check(&response),
            }
        }
    }
    engine.verify().await.unwrap();
    engine.close().await.unwrap();
}

/// The inputs `"fail"` and `"hang"` lead to the states that success never shows.
fn echo() -> Function<Json, Json, String> {
    let body = |input: Json, _| async move {
        match input.as_str() {
            "\"fail\"" => Err("as asked".into()),
            "\"hang\"" => std::future::pending().await,
            _ => Ok(input),
        }
    };
    Function::new("echo", body).stop_grace(Duration::ZERO)
}

fn check(response: &str) {
    let members: std::collections::BTreeMap<String, Json> = serde_json::from_str(response).unwrap();
    assert_ne!(members.contains_key("result"), members.contains_key("error"), "{response}");
    if let Some(error) = members.get("error") {
        // Quotes from the request are escaped within the message, so they cannot match.
        let is_ours = [r#""code":-32603"#, r#""code":"unavailable""#, r#""code":"damaged""#];
        assert!(!is_ours.iter().any(|code| error.as_str().contains(code)), "{response}");
    }
}
