//! Through a real host, with its store.

use std::time::Duration;

use quittance_connectors::{GitHub, GitLab};
use quittance_engine::Engine;
use quittance_standins::{
    StandIns, api, connections,
    event::ListEvents,
    settings::{Connection, PRIMARY, Policy, Settings, StandIn},
};
use serde_json::json;

use super::{
    fake::TOKEN,
    rig::{Rig, encode},
};

on_both![threads_that_share_a_time_are_stored_once_each_though_the_host_is_cut_off_between_them];

const THREADS: usize = 25;

async fn threads_that_share_a_time_are_stored_once_each_though_the_host_is_cut_off_between_them(rig: Rig) {
    let (folder, mut stand_ins) =
        (tempfile::tempdir().unwrap(), StandIns::default().provider(GitHub::new()).provider(GitLab::new()));
    stand_ins.collect_every = Duration::from_millis(20);
    let open = async || Engine::builder().with(&stand_ins).open(folder.path()).await.unwrap();
    let engine = open().await;
    let account =
        json!({"providerId": rig.source.provider_id, "profile": "me", "config": rig.account.config, "secret": TOKEN});
    connections::save_account(&engine, encode(account).decode().unwrap()).await.unwrap();
    let connections = vec![Connection::new(rig.source.clone(), Policy { automatic: false, ..Policy::default() })];
    let primary = StandIn { connections, ..StandIn::new(PRIMARY, "worker:none") };
    api::save(&engine, Settings { primary, ..Settings::default() }).await.unwrap();

    // A page has ten threads, and the service fails in the middle of the second.
    rig.hook(|_, request, response| {
        if request.url.path().ends_with("/15") {
            response.status = 503;
        }
    });
    rig.with(|world| (world.pass(10), (0..THREADS).for_each(|_| _ = world.change())));
    assert!(stored(&engine, 1).await.len() < THREADS);
    engine.close_now().await.unwrap();

    rig.hook(|_, _, _| {});
    let engine = open().await;
    let mut ids = stored(&engine, THREADS).await;
    ids.sort();
    ids.dedup();
    assert_eq!((ids.len(), stored(&engine, 0).await.len()), (THREADS, THREADS));
}

/// The ids of the events, once there are so many.
async fn stored(engine: &Engine, least: usize) -> Vec<String> {
    let enough = async {
        loop {
            let events = api::events(engine, ListEvents::default()).await.unwrap().items;
            if events.len() >= least {
                return events.iter().map(|event| json!(event)["id"].to_string()).collect();
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(90), enough).await.unwrap()
}
