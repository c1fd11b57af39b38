//! Providers that are programs, and the tables that configure them.

use std::{collections::BTreeMap, fs, sync::Arc, time::Duration};

use quittance_connectors::{Program, ProviderConfig};
use quittance_standins::provider::{
    Account, Checked, Delivered, DeliveryError, DependencyState, Problem, Provider, ProviderResult, Read, Secret,
    literal,
};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::programs::*;

async fn unruly(time_limit: Duration) -> (Checked, TempDir) {
    let (mut executable, folder) = python("tests/programs/unruly.py");
    executable.env.insert("GIVEN".into(), Secret("a-given-key".into()));
    executable.pass_env.push("CARGO_PKG_NAME".into());
    let program = Program::start(executable).await.unwrap().with_time_limit(time_limit);
    (Checked::new(Arc::new(program)).unwrap(), folder)
}

fn me() -> Account {
    account(json!({}), "the-token")
}

/// Gives what the program saw.
async fn collect(provider: &Checked, way: &str) -> ProviderResult<Value> {
    let checkpoint = "{\r\n  \"text\": \"two\\nlines\"\n}".parse().unwrap();
    Ok(value(&provider.collect(&me(), &source("unruly", "way", way), &checkpoint).await?.next_checkpoint))
}

async fn execute(provider: &Checked, way: &str) -> Result<Delivered, DeliveryError> {
    provider.execute(&me(), &delivery(source("unruly", "way", way), "send", empty())).await
}

#[tokio::test]
async fn a_program_gets_its_secret_on_stdin_and_only_the_variables_that_it_was_given() {
    let (provider, _folder) = unruly(Program::TIME_LIMIT).await;
    let seen = collect(&provider, "well").await.unwrap();
    assert_eq!(seen["params"]["account"]["secret"], "the-token");
    assert_eq!(seen["params"]["checkpoint"]["text"], "two\nlines");
    assert!(!format!("{}{}", seen["argv"], seen["env"]).contains("the-token"));
    assert_eq!([&seen["env"]["GIVEN"], &seen["env"]["CARGO_PKG_NAME"]], ["a-given-key", "quittance-connectors"]);
    assert_eq!(seen["env"].get(HOSTS_VARIABLE), None);
    assert_eq!(collect(&provider, "well").await.unwrap()["pid"], seen["pid"], "the process is kept");
}

#[tokio::test]
async fn each_way_of_failing_has_its_error_and_the_next_call_works() {
    let (provider, _folder) = unruly(Program::TIME_LIMIT).await;
    for (way, code, hint, said) in [
        ("die", Problem::Unavailable, Some(1000), "exited with 3"),
        ("chatter", Problem::BadData, None, "belongs on stderr"),
        ("flood", Problem::BadData, None, "more than 8388608 bytes"),
        ("shapeless", Problem::BadData, None, "events[0].at"),
        ("refuse", Problem::Denied, None, "not with ••• or •••"),
        ("vague", Problem::BadData, None, "no"),
        ("busy", Problem::Unavailable, Some(7000), "later"),
    ] {
        let error = collect(&provider, way).await.unwrap_err();
        assert_says(&error, said);
        assert_eq!((error.code, error.retry_after_ms), (code, hint), "{way}");
        collect(&provider, "well").await.unwrap();
    }
    assert_eq!(provider.check(&me()).await.unwrap_err().code, Problem::Unsupported);
}

#[tokio::test]
async fn a_program_that_ended_while_idle_is_started_again_unnoticed() {
    let (provider, folder) = unruly(Program::TIME_LIMIT).await;
    let first = collect(&provider, "retire").await.unwrap();
    assert_ne!(collect(&provider, "retire").await.unwrap()["pid"], first["pid"]);
    execute(&provider, "well").await.unwrap();
    assert_eq!(lines(&folder, "deliveries"), ["well"]);
}

#[tokio::test]
async fn a_slow_source_blocks_no_other_and_is_killed_when_its_call_is_dropped() {
    let (provider, folder) = unruly(Program::TIME_LIMIT).await;
    let others = async {
        until("the slow call has begun", || folder.path().join("helper").exists()).await;
        let (first, second) = tokio::join!(collect(&provider, "a"), collect(&provider, "b"));
        [first, second].map(|seen| seen.unwrap()["params"]["source"]["id"].clone())
    };
    tokio::select! {
        slow = collect(&provider, "hang") => panic!("{slow:?}"),
        ids = others => assert_eq!(ids, ["a", "b"]),
    }
    assert_helper_is_killed(&folder).await;
}

#[tokio::test]
async fn calls_past_the_limit_take_turns() {
    let (executable, _folder) = python("tests/programs/unruly.py");
    let program = Program::start(executable).await.unwrap().with_max_running(std::num::NonZeroUsize::MIN);
    let provider = Checked::new(Arc::new(program)).unwrap();
    let (first, second) = tokio::join!(collect(&provider, "a"), collect(&provider, "b"));
    assert_eq!(first.unwrap()["pid"], second.unwrap()["pid"]);
}

#[tokio::test]
async fn a_delivery_is_asked_for_once_and_is_unknown_unless_the_program_says_otherwise() {
    let (provider, folder) = unruly(Program::TIME_LIMIT).await;
    let ways = ["die", "chatter", "vague", "refuse"];
    for way in ways {
        assert!(matches!(execute(&provider, way).await, Err(DeliveryError::Unknown(_))), "{way}");
    }
    assert_eq!(lines(&folder, "deliveries"), ways);
    assert!(matches!(execute(&provider, "not-begun").await, Err(DeliveryError::NotBegun(_))));
    assert!(execute(&provider, "shapeless").await.is_ok());

    let (hasty, _folder) = unruly(Duration::from_millis(100)).await;
    assert!(matches!(execute(&hasty, "hang").await, Err(DeliveryError::Unknown(_))));
}

#[tokio::test]
async fn a_program_whose_manifest_has_changed_is_asked_nothing() {
    let (provider, folder) = unruly(Program::TIME_LIMIT).await;
    fs::write(folder.path().join("upgraded"), "").unwrap();
    let Err(DeliveryError::NotBegun(error)) = execute(&provider, "well").await else { panic!() };
    assert_says(&error, "restart the host");
    assert!(lines(&folder, "deliveries").is_empty());
}

async fn configure(name: &str, table: &str) -> ProviderResult<Option<Arc<dyn Provider>>> {
    toml::from_str::<ProviderConfig>(table).unwrap().start(name, env!("CARGO_MANIFEST_DIR").as_ref()).await
}

#[tokio::test]
async fn a_table_that_cannot_work_says_why() {
    let logbook = "command = ['python3', 'examples/logbook/logbook.py']";
    assert_says(
        &configure("diary", logbook).await.err().unwrap(),
        "providers.diary: the program's manifest has the id",
    );
    assert_says(&configure("a", "command = ['./absent']").await.err().unwrap(), "cannot start \"./absent\"");
    assert_says(&configure("a", "command = []").await.err().unwrap(), "command is empty");
    assert!(configure("a", "command = ['./absent']\ndisabled = true").await.unwrap().is_none());
    let writing = "command = ['a']\ncli = { id = 'a', version = '*', reads = {}, writes = {} }";
    assert_says(&toml::from_str::<ProviderConfig>(writing).unwrap_err(), "unknown field `writes`");
    let secret: ProviderConfig = toml::from_str("command = ['a']\nenv = { KEY = 'hunter2' }").unwrap();
    assert!(!format!("{secret:?}").contains("hunter2"));
}

#[tokio::test]
async fn the_tables_in_the_manual_make_providers() {
    let blocks = include_str!("../../../docs/providers.md").split("```").filter_map(|it| it.strip_prefix("toml\n"));
    let file: BTreeMap<String, BTreeMap<String, ProviderConfig>> = toml::from_str(&blocks.collect::<String>()).unwrap();
    let mut providers = BTreeMap::new();
    for (name, table) in &file["providers"] {
        let provider = table.start(name, env!("CARGO_MANIFEST_DIR").as_ref()).await.unwrap().unwrap();
        providers.insert(name.as_str(), Checked::new(provider).unwrap());
    }
    assert!(providers.keys().eq(&["logbook", "tickets", "wiki"]));
    assert_eq!(providers["wiki"].dependencies().await[0].state, DependencyState::Missing);
    let read =
        Read { source: source("tickets", "tool", "search"), query: literal(json!({"words": "-x"})), cursor: None };
    assert_says(&providers["tickets"].read(&account(json!({}), ""), &read).await.unwrap_err(), "begins with a dash");
}
