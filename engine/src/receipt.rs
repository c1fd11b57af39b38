//! A command as its owner sees it.

use quittance_machines::command::Command;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    CommandId, CommandState, Failure, Fingerprint, Json, Labels, Native, OwnerResolution, Question, RuntimeName, Seq,
    StopReason, TaskId, Timestamp, Uncertainty, request::CommandRef,
};

/// The durable account of one command.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Receipt {
    /// Always true: the command is stored. That alone does not say that it ran.
    pub accepted: bool,
    /// Its task.
    pub task_id: TaskId,
    /// Its id.
    pub command_id: CommandId,
    /// Its id among the machines of kind `command`.
    pub machine_id: String,
    /// Its runner.
    pub runtime: RuntimeName,
    /// A name for people.
    pub title: String,
    /// The caller's tags.
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    pub labels: Labels,
    /// Where it stands.
    pub state: CommandState,
    /// When it was stored.
    pub accepted_at: Timestamp,
    /// The identity of its runtime and input.
    pub command_fingerprint: Fingerprint,
    /// Its execution, from `started` on.
    pub native: Option<Native>,
    /// The revision of the rules that its latest attempt ran under, if its origin set any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub policy: Option<smol_str::SmolStr>,
    /// Why it is queued.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub waiting_on: Option<WaitingOn>,
    /// The earliest launch, while it waits on time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub not_before: Option<Timestamp>,
    /// Why its runner has been asked to stop, until the runner says what happened.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stop_requested: Option<StopReason>,
    /// What the work returned.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub result: Option<Json>,
    /// The size of a result that is too large for a list, which has this in its place.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub omitted_result_bytes: Option<usize>,
    /// Why it failed or, while it is queued again, why the last attempt did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<Failure>,
    /// What it asked, if it is `awaiting_user`. They stay here once they are answered.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub questions: Vec<Question>,
    /// What the runner found, while it is `recovery_required`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evidence: Option<Uncertainty>,
    /// Set once it is abandoned.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub native_outcome: Option<NativeOutcome>,
    /// Its owner's latest decision.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner_resolution: Option<OwnerResolution>,
    /// Whether it is `recovery_required` because the store was restored from a backup. It can then be released.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub restored: bool,
    /// Whether that backup showed it begun.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub begun_in_backup: bool,
    /// Whether its result was dropped, leaving its identity and state.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub erased: bool,
}

/// Why a command is queued.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum WaitingOn {
    /// An earlier command of its task.
    Task,
    /// A person's answer.
    Question,
    /// An earlier command of its task whose outcome is unknown.
    Recovery,
    /// A free slot.
    Capacity,
    /// Its runner's rate limit.
    Rate,
    /// `notBefore`, or the wait before another attempt.
    Time,
    /// A worker to poll for it, or a host that has its runner.
    Worker,
    /// Its task or runner to be resumed, or a host that launches it: this one is stopping, or launches only its own
    /// clients' tasks.
    Paused,
}

impl WaitingOn {
    /// Every reason.
    pub const ALL: [Self; 8] = [
        Self::Task,
        Self::Question,
        Self::Recovery,
        Self::Capacity,
        Self::Rate,
        Self::Time,
        Self::Worker,
        Self::Paused,
    ];
}

/// What became of an abandoned execution.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum NativeOutcome {
    /// Nobody knows.
    Unknown,
}

impl Receipt {
    pub(crate) fn new(seq: Seq, command: &Command, waiting_on: Option<WaitingOn>) -> Self {
        let accepted = &command.accepted;
        Self {
            accepted: true,
            task_id: accepted.task_id.clone(),
            command_id: accepted.id.clone(),
            machine_id: seq.to_string(),
            runtime: accepted.runtime.clone(),
            title: accepted.title.clone().unwrap_or_else(|| accepted.task_id.as_str().into()),
            labels: accepted.labels.clone(),
            state: command.state,
            accepted_at: accepted.at,
            command_fingerprint: accepted.fingerprint,
            native: command.native(),
            policy: command.policy_revision.clone(),
            waiting_on,
            not_before: command.wake_at.filter(|_| command.state == CommandState::Queued),
            stop_requested: command.stop,
            result: command.result.clone(),
            omitted_result_bytes: None,
            error: command.error.clone(),
            questions: command.questions.clone(),
            evidence: command.uncertainty.clone(),
            native_outcome: (command.state == CommandState::Abandoned).then_some(NativeOutcome::Unknown),
            owner_resolution: command.resolution.clone(),
            restored: command.restored,
            begun_in_backup: command.begun_in_backup,
            erased: command.erased || command.pruned,
        }
    }

    /// Names this command in another request.
    pub fn command(&self) -> CommandRef {
        CommandRef { task_id: self.task_id.clone(), command_id: self.command_id.clone() }
    }
}
