//! What a `codex` command takes and gives.

use quittance_engine::{Error, ErrorCode, Json, Payload, Result};
use serde::{Deserialize, Serialize};

use super::trouble::{self, Trouble};

/// The input of a `codex` command. A steer uses only its `prompt`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct CodexInput {
    /// The user's message.
    pub prompt: String,
    /// The caller's own data. It counts in the fingerprint, and the model does not see it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context: Option<Json>,
    /// A developer message that goes before the prompt.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub instructions: Option<String>,
    /// Where the agent works. The default is where the thread last worked, or else the home folder, which a
    /// relative path also starts from. Confined work defaults to a folder that is kept for its task.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cwd: Option<String>,
    /// A model's name, resolved at launch. The default is the model that Codex is configured with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// What the agent's programs may touch. The default is [`Sandbox::ReadOnly`], whatever earlier turns had.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sandbox: Option<Sandbox>,
    /// When a person is asked. The default is [`ApprovalPolicy::OnRequest`], whatever earlier turns had.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approval_policy: Option<ApprovalPolicy>,
}

/// What the agent's programs may do without an approval.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Sandbox {
    /// Read files, except the data folder and the key.
    #[default]
    ReadOnly,
    /// Also write in the working folder and the temporary one.
    WorkspaceWrite,
    /// Anything that the host's user may.
    DangerFullAccess,
}

/// When Codex asks for an approval.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ApprovalPolicy {
    /// Before any program that it does not know to be harmless.
    Untrusted,
    /// When the agent wants to leave its sandbox.
    #[default]
    OnRequest,
    /// Never. What the sandbox forbids fails.
    Never,
}

/// The result of a `codex` command.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CodexResult {
    /// The turn's last agent message. It is empty if there was none, and for a steer.
    pub text: String,
}

impl CodexResult {
    /// The error code when Codex could not be started, or would not begin the turn.
    pub const NOT_STARTED: &str = "not_started";
    /// The error code when the turn's policy could not be written for the agent, so that it never began.
    pub const POLICY_UNPUBLISHED: &str = "policy_unpublished";
    /// The error code when the model is missing or disabled, or the thread cannot use it.
    pub const MODEL_UNAVAILABLE: &str = "model_unavailable";
    /// The error code when something outside Quittance has queued input on the thread, or holds it open.
    pub const THREAD_IN_USE: &str = "thread_in_use";
    /// The error code when Codex reports that the turn failed.
    pub const TURN_FAILED: &str = "turn_failed";
    /// The error code of a steer that the turn did not take before it ended.
    pub const STEER_MISSED: &str = "steer_missed";
    /// The error code of an answer that the turn no longer waits for.
    pub const QUESTION_CLOSED: &str = "question_closed";

    pub(super) fn json(text: &str) -> Json {
        Json::encode(&Self { text: text.into() }).unwrap_or_else(|_| Json::string(text))
    }
}

impl CodexInput {
    /// Sends `prompt` with every option at its default.
    pub fn new(prompt: impl Into<String>) -> Self {
        Self { prompt: prompt.into(), ..Self::default() }
    }

    pub(super) fn checked(payload: &Payload) -> Result<Self> {
        let input: Self = payload.decode()?;
        if input.prompt.trim().is_empty() {
            return Err(Error::new(ErrorCode::BadRequest, "input.prompt is empty"));
        }
        Ok(input)
    }

    pub(super) fn at_launch(payload: &Payload) -> trouble::Result<Self> {
        Self::checked(payload).map_err(|error| Trouble::unfit(CodexResult::NOT_STARTED, error.message))
    }
}
