//! All that `dws` is asked, and what its failures mean.

use std::time::Duration;

use quittance_engine::Json;
use quittance_standins::provider::{Account, DeliveryError, Problem, ProviderError, ProviderResult, Secret};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{
    Executable,
    bridge::{BridgeError, Cli, CliSpec, Operation},
    decoding::decode,
};

/// The cursor of a first page.
pub(super) const FIRST_PAGE: &str = "0";
/// The most that one request asks for.
pub(super) const PAGE_SIZE: &str = "100";
const LOGGED_OUT: [&str; 2] = ["not_authenticated", "AUTH_TOKEN_EXPIRED"];

pub(super) fn bridge(mut executable: Executable) -> Cli {
    executable.pass_env.extend(["DWS_CONFIG_DIR", "DWS_KEYCHAIN_DIR", "XDG_DATA_HOME"].map(String::from));
    executable.env.extend(["DWS_NO_UPDATE_CHECK", "DO_NOT_TRACK"].map(|name| (name.into(), Secret("1".into()))));
    let operation = |command: &str, parameters: &[&[(&str, &str)]]| {
        let parameters = [&[("profile", "--profile")], parameters.concat().as_slice()].concat();
        Operation::new(&command.split(' ').collect::<Vec<_>>(), &parameters)
    };
    let page = [("limit", "--limit"), ("cursor", "--cursor")];
    let window = [("start", "--start"), ("end", "--end")];
    let filters = [("sender", "--sender-ids"), ("group", "--conversation-ids")];
    let reads = [
        ("profiles", Operation::new(&["profile", "list"], &[])),
        ("groups", operation("chat search", &[&page]).with_text("words", "--query")),
        ("people", operation("contact user search", &[]).with_text("words", "--query")),
        ("mentions", operation("chat message list-mentions", &[&page, &window, &[("group", "--conversation-id")]])),
        (
            "search",
            operation("chat message search-advanced", &[&page, &window, &filters]).with_text("words", "--query"),
        ),
        ("sent", operation("chat message query-send-status", &[&[("task", "--open-task-id")]])),
    ];
    let quote = [("chat", "--group"), ("message", "--ref-msg-id"), ("sender", "--ref-sender"), ("key", "--uuid")];
    // The owner has approved it by now, and there is no terminal on which to ask again.
    let reply = operation("chat message reply --yes", &[&quote]).with_text("text", "--content");
    let spec = CliSpec {
        id: "dws".into(),
        version: "^1.0.60".into(),
        version_args: None,
        output_args: vec!["--format".into(), "json".into()],
        reads: reads.map(|(name, operation)| (name.into(), operation)).into(),
        writes: [("reply".into(), reply)].into(),
    };
    Cli::new(executable, spec)
}

/// `dws`, as one of the people who are logged in to it.
pub(super) struct Dws<'a> {
    cli: &'a Cli,
    pub profile: String,
}

#[derive(Deserialize)]
struct Config {
    profile: String,
}

#[derive(Deserialize)]
struct Answer<T> {
    result: T,
}

/// What every paged answer has.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Paging {
    has_more: bool,
    #[serde(default)]
    next_cursor: Value,
}

impl<'a> Dws<'a> {
    pub fn of(cli: &'a Cli, account: &Account) -> ProviderResult<Self> {
        let Config { profile } = decode("config", &account.config, Problem::SetupRequired)?;
        Ok(Self { cli, profile })
    }

    pub async fn profiles<T: DeserializeOwned>(&self) -> ProviderResult<T> {
        let printed = self.cli.read("profiles", &[]).await.map_err(explain)?;
        decode("the answer of dws", &printed, Problem::BadData)
    }

    /// Gives the `result` of a read.
    pub async fn read<T: DeserializeOwned>(&self, operation: &str, arguments: &[(&str, &str)]) -> ProviderResult<T> {
        let arguments = [&[("profile", self.profile.as_str())], arguments].concat();
        let printed = self.cli.read(operation, &arguments).await.map_err(explain)?;
        decode("the answer of dws", &printed, Problem::BadData).map(|answer: Answer<T>| answer.result)
    }

    pub async fn reply(&self, arguments: &[(&str, &str)]) -> Result<Json, DeliveryError> {
        let arguments = [&[("profile", self.profile.as_str())], arguments].concat();
        self.cli.write("reply", &arguments).await.map_err(|error| match &error {
            BridgeError::Reported { report, .. } if Report::of(report).never_began() => {
                DeliveryError::NotBegun(explain(error))
            }
            BridgeError::Reported { .. } => DeliveryError::Unknown(explain(error)),
            _ => error.into(),
        })
    }
}

impl Paging {
    /// The cursor of the page after the one at `cursor`.
    pub fn after(&self, cursor: &str) -> ProviderResult<Option<String>> {
        let next = match &self.next_cursor {
            _ if !self.has_more => return Ok(None),
            Value::String(text) => text.clone(),
            Value::Number(number) => number.to_string(),
            _ => String::new(),
        };
        if ["", FIRST_PAGE, cursor].contains(&next.as_str()) {
            return Err(ProviderError::new(Problem::BadData, "dws says that there is more, and gives no new cursor"));
        }
        Ok(Some(next))
    }
}

/// A failure as `dws` prints it: its own under `error`, and the service's at the top.
struct Report(Value);

impl Report {
    fn of(report: &Json) -> Self {
        Self(report.decode().unwrap_or_default())
    }

    fn is_logged_out(&self) -> bool {
        let names = [&self.0["error"]["reason"], &self.0["error"]["server_error_code"], &self.0["code"]];
        names.into_iter().filter_map(Value::as_str).any(|name| LOGGED_OUT.contains(&name))
    }

    fn never_began(&self) -> bool {
        self.0["error"]["execution_started"].as_bool().map_or(self.is_logged_out(), |started| !started)
    }
}

fn explain(error: BridgeError) -> ProviderError {
    let BridgeError::Reported { error, report } = error else { return error.into() };
    let report = Report::of(&report);
    let own = &report.0["error"];
    match own["category"].as_str() {
        _ if report.is_logged_out() => {
            ProviderError::new(Problem::AuthRequired, "the DingTalk login is missing or expired; run `dws auth login`")
        }
        Some("validation") => ProviderError::new(Problem::BadRequest, error.message),
        // A missing permission is in this category too, so it is no sign of a lost login.
        Some("auth") => error,
        _ if own["retryable"] == true => {
            ProviderError::passing(error.message, Duration::from_secs(own["retry_after_seconds"].as_u64().unwrap_or(1)))
        }
        _ => error,
    }
}
