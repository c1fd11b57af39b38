//! Runs a command-line tool within its limits, and tells what its exit and output come to.

use std::{process::ExitStatus, time::Duration};

use quittance_engine::{Json, limits::RESULT_BYTES};
use quittance_standins::provider::{Problem, ProviderError, ProviderResult};
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncReadExt};

use super::BridgeError;
use crate::{
    Executable,
    executable::{ending, passing},
};

const CODE_BYTES: usize = 64;

pub(super) struct Outcome {
    pub status: ExitStatus,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

impl Outcome {
    /// Past a limit, the whole process group is killed at once.
    pub async fn of(
        tool: &str,
        executable: &Executable,
        words: &[String],
        limit: Duration,
    ) -> Result<Self, BridgeError> {
        let (mut running, stdout, stderr) = executable.run(words).map_err(BridgeError::NotStarted)?;
        let exit = async { running.wait().await.map_err(|error| passing(format!("cannot wait for {tool}: {error}"))) };
        let all = async { tokio::try_join!(exit, bounded(tool, stdout), bounded(tool, stderr)) };
        let late = |_| Err(passing(format!("{tool} did not finish within {limit:?}, and was killed")));
        let (status, stdout, stderr) =
            tokio::time::timeout(limit, all).await.unwrap_or_else(late).map_err(BridgeError::Failed)?;
        Ok(Self { status, stdout, stderr })
    }

    /// Only a failure that says nothing of itself gets a retry hint. No error quotes the tool's output.
    pub fn result(&self, tool: &str) -> Result<Json, BridgeError> {
        let printed = serde_json::from_slice::<Json>(self.stdout.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(&self.stdout));
        match printed {
            Ok(printed) if says_it_failed(&printed) => Err(reported(tool, printed)),
            Ok(printed) if self.status.success() => Ok(printed),
            Err(_) if self.status.success() => {
                let message = format!("{tool} succeeded, and what it printed is not JSON");
                Err(BridgeError::Failed(ProviderError::new(Problem::BadData, message)))
            }
            _ => Err(match self.report_on_stderr() {
                Some(report) => reported(tool, report),
                None => BridgeError::Failed(passing(format!("{tool} {}, and gave no reason", ending(self.status)))),
            }),
        }
    }

    /// An object that begins a line. Warnings may come before and after it.
    fn report_on_stderr(&self) -> Option<Json> {
        let text = String::from_utf8_lossy(&self.stderr);
        let start = text.rfind("\n{").unwrap_or(0);
        let report = serde_json::Deserializer::from_str(text.get(start..)?).into_iter::<Json>().next()?.ok()?;
        (says_it_failed(&report) || code(&report).is_some()).then_some(report)
    }
}

async fn bounded(tool: &str, stream: impl AsyncRead + Unpin) -> ProviderResult<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = stream.take(RESULT_BYTES as u64 + 1).read_to_end(&mut bytes).await;
    if read.map_err(|error| passing(format!("cannot read from {tool}: {error}")))? > RESULT_BYTES {
        let message = format!("{tool} printed more than {RESULT_BYTES} bytes, and was killed");
        return Err(ProviderError::new(Problem::BadData, message));
    }
    Ok(bytes)
}

fn says_it_failed(printed: &Json) -> bool {
    let printed: Value = printed.decode().unwrap_or_default();
    let has_error = match &printed["error"] {
        Value::Object(fields) => !fields.is_empty(),
        Value::String(text) => !text.is_empty(),
        other => *other == true,
    };
    has_error || printed["success"] == false || printed["ok"] == false
}

/// The report's own name for the failure, if that is a plain word or number.
fn code(report: &Json) -> Option<String> {
    let report: Value = report.decode().ok()?;
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "_-.".contains(letter);
    ["/error/reason", "/error/code", "/code", "/errorCode"]
        .into_iter()
        .filter_map(|place| report.pointer(place).filter(|code| !code.is_null()))
        .map(|code| code.as_str().map_or_else(|| code.to_string(), String::from))
        .find(|code| (1..=CODE_BYTES).contains(&code.len()) && code.chars().all(is_plain))
}

fn reported(tool: &str, report: Json) -> BridgeError {
    let code = code(&report).map_or(String::new(), |code| format!(", with the code {code}"));
    BridgeError::Reported { error: ProviderError::new(Problem::Denied, format!("{tool} refused{code}")), report }
}
