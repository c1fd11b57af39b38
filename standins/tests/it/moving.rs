//! Moving a role to another Quittance.

use quittance_engine::{
    ErrorCode::{BadRequest, Conflict, TooLarge, UnknownRuntime},
    Result,
};
use quittance_standins::api;
use serde_json::{Value, json};

use crate::{memory::*, projects::with, rig::*};

/// With the role `clerk`, which has things that travel and things that do not.
async fn origin() -> Rig {
    let rig = Rig::connected(true).await;
    let mut granted = channel("stays", true);
    granted["policy"]["autoReply"] = json!(true);
    let execution = json!({"runtime": "worker:w", "input": {"model": "large", "token": "stays"}});
    let more = json!({"tags": ["bug"], "execution": execution, "unconfined": true, "readable": ["/stays"], "mcpServers": ["stays"]});
    rig.edit(|settings| settings["roles"] = json!([with(stand_in("clerk", &[granted]), more)])).await;
    rig.settle(&rig.turn_of("clerk").await, "stays").await;
    for (scope, text) in
        [(role("clerk"), "own"), (person(), "shared"), (role("primary"), "stays"), (source("stays"), "stays")]
    {
        rig.remember(scope, text).await;
    }
    rig
}

impl Rig {
    async fn export(&self) -> Value {
        plain(api::export_role(&self.engine, typed(json!({"roleId": "clerk"}))).await.unwrap())
    }

    async fn import(&self, bundle: &Value) -> Result<Value> {
        api::import_role(&self.engine, typed(json!({"bundle": bundle}))).await.map(plain)
    }

    async fn pause_exported(&self, receipt: &Value) -> Result<Value> {
        api::pause_exported(&self.engine, typed(json!({"roleId": "clerk", "receipt": receipt}))).await.map(plain)
    }

    async fn roles(&self) -> Value {
        plain(api::settings(&self.engine).await.unwrap().roles)
    }
}

#[tokio::test]
async fn a_role_arrives_paused_with_what_it_knows_and_overwrites_nothing() {
    let (here, there) = (origin().await, Rig::connected(true).await);
    let resident = plain(there.edit(|settings| settings["roles"] = json!([stand_in("clerk", &[])])).await.roles);
    there.remember(person(), "theirs").await;
    let bundle = here.export().await;
    assert!(!bundle.to_string().contains("stays"), "{bundle}");
    let imported = there.import(&bundle).await.unwrap();

    let execution = json!({"runtime": "worker:w", "input": {"model": "large"}});
    let arrived = with(
        stand_in("clerk-2", &[]),
        json!({"enabled": false, "instructions": "Be clerk.", "tags": ["bug"], "execution": execution}),
    );
    assert_eq!(
        there.roles().await,
        json!([resident[0], plain(typed::<quittance_standins::settings::StandIn>(arrived))])
    );
    assert_eq!(there.memories(json!({"scope": role("clerk-2")})).await, ["shared", "own"]);
    assert_eq!(there.memories(json!({"scope": person()})).await, ["theirs"]);
    assert_eq!(here.roles().await[0]["enabled"], true);
    for _ in 0..2 {
        assert_eq!(here.pause_exported(&imported["receipt"]).await.unwrap()["roles"][0]["enabled"], false);
    }
}

#[tokio::test]
async fn a_retry_duplicates_nothing_and_undoes_nothing_that_was_done_since() {
    let (here, mut there) = (origin().await, Rig::new(LONG).await);
    let first = there.import(&here.export().await).await.unwrap();
    there.forget(&json!({"id": "memory:1", "version": 1})).await.unwrap();
    let edited = there.edit(|settings| settings["roles"][0]["instructions"] = json!("Be new.")).await;
    there.restart().await;
    here.remember(role("clerk"), "later").await;
    assert_eq!(refusal(here.pause_exported(&first["receipt"]).await), Conflict);

    let second = there.import(&here.export().await).await.unwrap();
    assert_eq!((&second["memoriesAdded"], there.roles().await), (&json!(1), plain(edited.roles)));
    assert_eq!(there.memories(json!({})).await, ["later", "shared"]);
    here.pause_exported(&second["receipt"]).await.unwrap();
}

#[tokio::test]
async fn an_import_that_fails_leaves_nothing_there_and_the_role_running_here() {
    let (here, there) = (origin().await, Rig::new(LONG).await);
    for (flaw, code) in [
        (json!({"format": 2}), BadRequest),
        (json!({"runtime": "missing"}), UnknownRuntime),
        (json!({"memories": ["fine", "x".repeat(5000)]}), TooLarge),
    ] {
        assert_eq!(refusal(there.import(&with(here.export().await, flaw)).await), code);
    }
    assert_eq!((there.roles().await, there.memories(json!({})).await.len()), (json!([]), 0));
    assert_eq!(refusal(here.pause_exported(&json!("made up")).await), Conflict);
    assert_eq!(here.roles().await[0]["enabled"], true);
}
