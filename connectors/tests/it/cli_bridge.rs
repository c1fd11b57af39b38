//! The bridge to command-line tools.

use std::{sync::Arc, time::Duration};

use quittance_connectors::{
    Executable,
    bridge::{BridgeError, Cli, CliSpec, Operation, ReadOnly},
};
use quittance_standins::provider::{
    Checked, DependencyState, Problem, Provider, ProviderError, Read, ResourceQuery, Secret, literal,
};
use serde_json::json;
use tempfile::TempDir;

use crate::programs::*;

fn spec(version: &str) -> CliSpec {
    let echo = Operation::new(&["echo", "fixed"], &[("name", "--name")]).with_text("body", "--body");
    let print = Operation::new(&["print"], &[("out", "--out"), ("err", "--err"), ("exit", "--exit")]);
    let bare = ["leave", "flood", "hang"].map(|way| (way.into(), Operation::new(&[way], &[])));
    CliSpec {
        id: "tool".into(),
        version: version.into(),
        version_args: None,
        output_args: vec!["--json".into()],
        reads: [("echo".into(), echo.clone()), ("print".into(), print)].into_iter().chain(bare).collect(),
        writes: [("post".into(), echo)].into(),
    }
}

fn tool() -> (Cli, TempDir) {
    let (executable, folder) = python("tests/programs/tool.py");
    (Cli::new(executable, spec("^1.2")), folder)
}

#[tokio::test]
async fn values_arrive_as_they_are_with_no_shell_input_or_environment() {
    let (cli, _folder) = tool();
    let seen = value(&cli.read("echo", &[("name", "$(id); * 'a b'\n"), ("body", "--force")]).await.unwrap());
    assert_eq!(seen["argv"], json!(["echo", "fixed", "--name", "$(id); * 'a b'\n", "--body=--force", "--json"]));
    assert_eq!(seen["stdin"], "");
    assert!(!seen["env"].as_array().unwrap().contains(&json!(HOSTS_VARIABLE)));
}

#[tokio::test]
async fn what_was_not_declared_never_runs() {
    let (cli, folder) = tool();
    let long = "x".repeat(200_000);
    for (operation, arguments, said) in [
        ("delete", vec![], "not a declared read"),
        ("post", vec![], "not a declared read"),
        ("echo", vec![("force", "yes")], "is not one of"),
        ("echo", vec![("name", "--force")], "begins with a dash"),
        ("echo", vec![("name", "a"), ("name", "b")], "given twice"),
        ("echo", vec![("body", "a\0b")], "NUL"),
        ("echo", vec![("body", &long)], "more than 65536 bytes"),
    ] {
        let Err(BridgeError::NotStarted(error)) = cli.read(operation, &arguments).await else { panic!("{said}") };
        assert_says(&error, said);
    }
    assert_says(&cli.write("echo", &[]).await.unwrap_err(), "not a declared write");
    assert!(!folder.path().join("ran").exists());
    cli.write("post", &[]).await.unwrap();
}

#[tokio::test]
async fn only_a_failure_that_gives_no_reason_gets_a_retry_hint() {
    let (cli, _folder) = tool();
    let refusal = "warning\n{\n \"error\": {\"code\": \"NO_ACCESS\", \"message\": \"private\"}\n}\nbye";
    for (out, err, exit, code, said) in [
        ("", "private", "1", Problem::Unavailable, "exited with 1"),
        (r#"{"items": []}"#, r#"{"level": "private"}"#, "1", Problem::Unavailable, "exited with 1"),
        ("", refusal, "1", Problem::Denied, "NO_ACCESS"),
        (r#"{"success": false, "code": "private words"}"#, "", "0", Problem::Denied, "tool refused"),
        ("private", "{}", "0", Problem::BadData, "not JSON"),
        ("", "", "0", Problem::BadData, "not JSON"),
    ] {
        let error: ProviderError =
            cli.read("print", &[("out", out), ("err", err), ("exit", exit)]).await.unwrap_err().into();
        assert_says(&error, said);
        assert_eq!((error.code, error.retry_after_ms.is_some()), (code, code == Problem::Unavailable));
        assert!(!error.message.contains("private"));
    }
    cli.read("print", &[("out", r#"{"error": null}"#), ("err", refusal), ("exit", "0")]).await.unwrap();
}

#[tokio::test]
async fn nothing_that_a_tool_started_outlives_its_call() {
    let (cli, folder) = tool();
    cli.read("leave", &[]).await.unwrap();
    assert_helper_is_killed(&folder).await;

    // It then sleeps, so only a kill at once gives this error and not that of the time limit.
    assert_says(&cli.read("flood", &[]).await.unwrap_err(), "more than 8388608 bytes");
    assert_helper_is_killed(&folder).await;

    assert_dropping_kills(cli.read("hang", &[]), &folder).await;
    let late: ProviderError =
        cli.with_time_limit(Duration::from_millis(200)).read("hang", &[]).await.unwrap_err().into();
    assert_says(&late, "within 200ms");
    assert!(late.retry_after_ms.is_some());
}

#[tokio::test]
async fn a_tool_runs_only_if_it_is_the_one_that_was_declared() {
    use DependencyState::{Disabled, Incompatible, Missing, Ready};
    let (executable, folder) = python("tests/programs/tool.py");
    let saying = |says: &str| Executable { env: [("SAYS".into(), Secret(says.into()))].into(), ..executable.clone() };
    for (executable, version, state) in [
        (saying("tool 2.0.0"), "^1.2", Incompatible),
        (saying("tool nightly"), "^1.2", Incompatible),
        (saying("toolbox 1.2.3"), "*", Incompatible),
        (Executable::new(["./absent"]), "*", Missing),
        (Executable { disabled: true, ..executable.clone() }, "*", Disabled),
        (saying("tool nightly"), "*", Ready),
        (saying("tool 1.0.0-beta.1"), "*", Ready),
        (executable.clone(), "=1.2.3", Ready),
    ] {
        let cli = Cli::new(executable, spec(version));
        assert_eq!(cli.status().await.state, state);
        assert_eq!(cli.read("echo", &[]).await.is_ok(), state == Ready);
        assert_eq!(folder.path().join("ran").exists(), state == Ready);
    }
}

#[tokio::test]
async fn as_a_provider_it_offers_its_reads_and_none_of_its_writes() {
    let (cli, _folder) = tool();
    let (provider, me) = (Checked::new(Arc::new(ReadOnly::cli("mine", cli))).unwrap(), account(json!({}), ""));
    let query = ResourceQuery { kind: "tool".into(), query: "FIXED".into(), cursor: None };
    let found = provider.list_resources(&me, &query).await.unwrap().items;
    assert!(found.iter().map(|tool| tool.id.as_str()).eq(["echo"]));
    let read = |id| Read { source: source("mine", "tool", id), query: literal(json!({"name": 7})), cursor: None };
    assert_eq!(value(&provider.read(&me, &read("echo")).await.unwrap().items[0])["result"]["argv"][3], "7");
    assert_eq!(provider.read(&me, &read("post")).await.unwrap_err().code, Problem::Denied);
    assert_eq!(provider.validate(&me, &read("post").source).await.unwrap_err().code, Problem::NotFound);
}
