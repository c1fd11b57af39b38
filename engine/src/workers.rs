//! What passes between the engine and workers, which poll for commands and report on them.

use std::fmt;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use quittance_store::{Incarnation, SecretKey};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Answer, AttemptId, CommandId, CommandKey, Confinement, Error, ErrorCode, Failure, Generation, Json, Outcome,
    OwnerId, Result, RuntimeName, Secrets, Seq, TaskId, TraceParent,
    decide::WorkerReport,
    limits::{RESULT_BYTES, check_depth, check_id, check_size, clip},
    questions::check_questions,
    request::Report,
};

/// Whether a runtime is one that workers serve.
pub fn is_worker(runtime: &RuntimeName) -> bool {
    runtime.as_str().strip_prefix("worker:").is_some_and(|name| !name.is_empty())
}

/// Addresses one attempt, and proves that its holder was given it. It needs no storing, so it outlives a restart.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct AttemptSecret(String);

/// The commands that a poll was given.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Deliveries {
    /// Report `started` for each, and act only once that is accepted.
    pub commands: Vec<Delivery>,
}

/// One attempt, for a worker.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Delivery {
    /// Names it in reports. Keep it secret.
    pub attempt: AttemptSecret,
    /// Its owner.
    pub user_id: OwnerId,
    /// Its task.
    pub task_id: TaskId,
    /// Its command.
    pub command_id: CommandId,
    /// The command's input, which is `null` for an answer.
    pub input: Json,
    /// The command's secrets.
    #[serde(default, skip_serializing_if = "Secrets::is_empty")]
    pub secrets: Secrets,
    /// The answer that it carries.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub answer: Option<Answer>,
    /// What its origin added at launch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context: Option<Json>,
    /// The files that the work should be kept to, since it reads outside text. Only the worker can see to that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub confinement: Option<Confinement>,
    /// For work on outside text: the outside tools that the worker may give it, and who should review each call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub oversight: Option<crate::Oversight>,
    /// The W3C trace context for the work to go on from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub traceparent: Option<TraceParent>,
    /// Report `started` again well within this long, or the attempt counts as lost.
    pub lease_ms: u64,
}

/// Where a worker says that an attempt stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ReportedState {
    /// It is about to act, or is still at work.
    Started,
    /// It succeeded.
    Settled,
    /// It failed.
    Failed,
    /// It stopped, as it was asked to.
    Cancelled,
    /// It stopped to ask a person.
    AwaitingUser,
}

/// The answers to a worker's reports.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Acknowledgements {
    /// One for each report, in order.
    pub results: Vec<Acknowledgement>,
}

/// The answer to one report.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Acknowledgement {
    /// Whether it is stored.
    pub accepted: bool,
    /// Why not, for programs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub code: Option<ErrorCode>,
    /// Why not, for people.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// Whether the worker should stop.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cancel: bool,
}

impl From<Error> for Acknowledgement {
    fn from(error: Error) -> Self {
        let cancel = error.code == ErrorCode::StaleAttempt;
        Self { accepted: false, code: Some(error.code), message: Some(error.message), cancel }
    }
}

impl AttemptSecret {
    /// The variable in which a program finds its secret.
    pub const VARIABLE: &str = "QUITTANCE_ATTEMPT";
    /// The variable in which a program finds the server that takes its secret.
    pub const URL_VARIABLE: &str = "QUITTANCE_URL";

    /// Its text.
    pub fn expose(&self) -> &str {
        &self.0
    }

    pub(crate) fn new(secret: &SecretKey, attempt: AttemptId) -> Self {
        let AttemptId { incarnation, command, generation } = attempt;
        let address = [incarnation.0, command.owner.0, command.seq.0, generation.0.into()].map(u64::to_le_bytes);
        let proof = secret.digest("worker", &[address.as_flattened()]);
        Self(BASE64_URL_SAFE_NO_PAD.encode([&proof, address.as_flattened()].concat()))
    }

    pub(crate) fn open(&self, secret: &SecretKey) -> Option<AttemptId> {
        let bytes = BASE64_URL_SAFE_NO_PAD.decode(&self.0).ok()?;
        let (proof, address) = bytes.split_first_chunk::<16>()?;
        let [incarnation, owner, seq, generation] =
            <[[u8; 8]; 4]>::try_from(address.as_chunks().0).ok()?.map(u64::from_le_bytes);
        // As one number, it is compared in constant time.
        let is_ours = u128::from_le_bytes(*proof) == u128::from_le_bytes(secret.digest("worker", &[address]));
        let command = CommandKey { owner: OwnerId(owner), seq: Seq(seq) };
        is_ours.then_some(AttemptId {
            incarnation: Incarnation(incarnation),
            command,
            generation: Generation(generation.try_into().ok()?),
        })
    }
}

impl From<String> for AttemptSecret {
    fn from(text: String) -> Self {
        Self(text)
    }
}

impl fmt::Debug for AttemptSecret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("AttemptSecret(..)")
    }
}

impl Report {
    /// A report with nothing but a state.
    pub fn new(attempt: AttemptSecret, state: ReportedState) -> Self {
        Self { attempt, state, result: None, error: None, questions: Vec::new(), items: Vec::new() }
    }

    pub(crate) fn check(self, secret: &SecretKey) -> Result<WorkerReport> {
        let attempt = self.attempt.open(secret);
        let attempt = attempt
            .ok_or_else(|| Error::new(ErrorCode::StaleAttempt, "attempt is not one that this store gave out"))?;
        check_size("result", self.result.as_ref().map_or(0, |result| result.as_str().len()), RESULT_BYTES, "bytes")?;
        self.result.iter().try_for_each(|result| check_depth("result", result))?;
        let mut schemas = self.questions.iter().filter_map(|question| question.schema.as_ref());
        schemas.try_for_each(|schema| check_depth("a question's schema", schema))?;
        for item in &self.items {
            check_id("an item's id", &item.id)?;
            check_id("an item's kind", &item.kind)?;
        }
        let outcome = match self.state {
            ReportedState::Started => None,
            ReportedState::Settled => Some(Outcome::Succeeded(self.result.unwrap_or_else(Json::null))),
            ReportedState::Cancelled => Some(Outcome::Stopped(self.result)),
            ReportedState::AwaitingUser => {
                Some(check_questions(&self.questions).map(|()| Outcome::AwaitingUser(self.questions))?)
            }
            ReportedState::Failed => {
                let mut failure =
                    self.error.unwrap_or(Failure { code: None, message: "the worker reported a failure".into() });
                failure.code.iter().try_for_each(|code| check_id("error.code", code))?;
                clip(&mut failure.message);
                let was_cut_off = matches!(
                    failure.code.as_deref(),
                    Some(Failure::KILLED | Failure::TIMED_OUT | Failure::INTERRUPTED)
                );
                Some(if was_cut_off { Outcome::Interrupted } else { Outcome::Failed }(failure, self.result))
            }
        };
        Ok(WorkerReport { attempt, outcome, items: self.items })
    }
}

impl WorkerReport {
    pub(crate) fn bytes(&self) -> usize {
        let result = match &self.outcome {
            Some(Outcome::Succeeded(result)) => Some(result),
            Some(Outcome::Failed(_, result) | Outcome::Interrupted(_, result) | Outcome::Stopped(result)) => {
                result.as_ref()
            }
            Some(Outcome::AwaitingUser(_)) | None => None,
        };
        let items: usize = self.items.iter().filter_map(|item| item.text.as_ref()).map(String::len).sum();
        result.map_or(0, |result| result.as_str().len()) + items
    }
}
