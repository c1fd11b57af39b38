//! The bridge to MCP servers: the reference server, and one of our own for what that lacks.

use std::{sync::Arc, time::Duration};

use quittance_connectors::{
    Executable,
    bridge::{BridgeError, Mcp, McpSpec, ReadOnly},
};
use quittance_standins::provider::{Checked, DependencyState, Problem, Provider, ProviderError, Read, Secret, literal};
use serde_json::json;
use tempfile::TempDir;

use crate::programs::*;

fn gates_as(id: &str, version: &str) -> (Mcp, TempDir) {
    let (mut executable, folder) = python("tests/programs/mcp_server.py");
    executable.env.insert("GIVEN".into(), Secret("a-given-key".into()));
    let read_tools = ["silent-declared", "writes-declared", "destroys-declared", "absent"].map(String::from).into();
    (Mcp::new(executable, McpSpec { id: id.into(), version: version.into(), read_tools }), folder)
}

fn gates() -> (Mcp, TempDir) {
    gates_as("gates", "^0.3")
}

fn everything() -> Mcp {
    let script = std::env::var("QUITTANCE_TEST_MCP_SERVER");
    let script = script.expect("set QUITTANCE_TEST_MCP_SERVER to what scripts/install-mcp-server prints");
    let spec = McpSpec { id: "mcp-servers/everything".into(), version: "=2.0.0".into(), read_tools: Vec::new() };
    Mcp::new(Executable::new(["node", &script, "stdio"]), spec)
}

#[tokio::test]
async fn only_tools_that_are_read_only_or_declared_and_not_contradicted_are_called() {
    let (server, folder) = gates();
    let offered: Vec<_> = server.tools().await.unwrap().into_iter().map(|tool| tool.name).collect();
    for tool in ["silent", "writes-declared", "destroys-declared", "reads-and-destroys", "twice", "absent"] {
        assert!(matches!(server.call(tool, &empty()).await, Err(BridgeError::NotStarted(_))), "{tool}");
        assert!(!offered.contains(&tool.into()));
    }
    for tool in ["reads", "silent-declared"] {
        server.call(tool, &empty()).await.unwrap();
        assert!(offered.contains(&tool.into()));
    }
    assert_eq!(lines(&folder, "called"), ["reads", "silent-declared"]);
}

#[tokio::test]
async fn a_result_is_passed_whole_and_one_with_is_error_is_no_success() {
    let (server, _folder) = gates();
    let arguments = json!({"id": u64::MAX, "names": ["é", null]});
    let content = json!([{"type": "text", "text": "done"}]);
    assert_eq!(
        value(&server.call("reads", &literal(arguments.clone())).await.unwrap()),
        json!({"content": content, "structuredContent": arguments, "_meta": {"page": 1}, "isError": false})
    );
    let Err(BridgeError::Reported { error, report }) = server.call("fails", &empty()).await else { panic!() };
    assert_eq!((error.message.as_str(), error.retry_after_ms), ("\"fails\" failed: ••• is no good", None));
    assert_eq!(value(&report)["isError"], true);
}

#[tokio::test]
async fn a_server_that_asks_dies_or_floods_gives_no_result_and_is_not_called_again() {
    let (server, folder) = gates();
    let faults = [
        ("asks", Problem::SetupRequired),
        ("sends-to-a-page", Problem::SetupRequired),
        ("dies", Problem::Unavailable),
        ("floods", Problem::BadData),
    ];
    for (tool, code) in faults {
        let error: ProviderError = server.call(tool, &empty()).await.unwrap_err().into();
        assert_eq!((error.code, error.retry_after_ms.is_some()), (code, tool == "dies"), "{error}");
    }
    assert_eq!(lines(&folder, "called"), faults.map(|(tool, _)| tool));
}

#[tokio::test]
async fn a_server_that_is_late_is_killed() {
    let (server, folder) = gates();
    assert_dropping_kills(server.call("hangs", &empty()), &folder).await;
    assert_says(
        &server.with_time_limit(Duration::from_secs(1)).call("hangs", &empty()).await.unwrap_err(),
        "within 1s",
    );
}

#[tokio::test]
async fn another_server_or_version_is_incompatible_and_is_not_called() {
    for (id, version) in [("gate", "*"), ("gates", "^0.4")] {
        let (server, folder) = gates_as(id, version);
        assert_eq!(server.status().await.state, DependencyState::Incompatible);
        assert_says(&server.call("reads", &empty()).await.unwrap_err(), "it is \"gates 0.3.1\"");
        assert!(lines(&folder, "called").is_empty());
    }
}

#[tokio::test]
#[ignore = "needs MCP's reference server"]
async fn the_reference_server_offers_its_read_only_tools_and_refuses_the_rest() {
    let server = everything();
    assert_eq!(server.status().await.state, DependencyState::Ready);
    assert_eq!(server.tools().await.unwrap().len(), 9);
    let toggled = server.call("toggle-simulated-logging", &empty()).await;
    assert!(matches!(toggled, Err(BridgeError::NotStarted(error)) if error.code == Problem::Denied));
    assert!(matches!(server.call("echo", &empty()).await, Err(BridgeError::Reported { .. })));

    let environment = server.call("get-env", &empty()).await.unwrap();
    assert!(environment.as_str().contains("PATH") && !environment.as_str().contains(HOSTS_VARIABLE));
}

#[tokio::test]
#[ignore = "needs MCP's reference server"]
async fn the_reference_server_is_read_as_a_provider() {
    let provider = Checked::new(Arc::new(ReadOnly::mcp("demo", everything()))).unwrap();
    let (me, echo) = (account(json!({}), ""), source("demo", "tool", "echo"));
    provider.validate(&me, &echo).await.unwrap();
    let page =
        provider.read(&me, &Read { source: echo, query: literal(json!({"message": "你好"})), cursor: None }).await;
    assert_eq!(value(&page.unwrap().items[0])["result"]["content"][0]["text"], "Echo: 你好");
}
