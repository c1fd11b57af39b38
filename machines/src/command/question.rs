//! What a command asks a person, and how a command takes part in an earlier one's turn.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{CommandId, Json, Seq};

/// Something that only a person may answer.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Question {
    /// Names it among its command's questions.
    pub id: String,
    /// What is asked.
    pub prompt: String,
    /// The only answers that it takes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub options: Option<Vec<String>>,
    /// A JSON Schema that the answer must meet.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub schema: Option<Json>,
    /// Set by the engine where this only repeats a question that was still open on that earlier command.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub asked_by: Option<CommandId>,
}

impl Question {
    /// A question that takes any answer.
    pub fn new(id: impl Into<String>, prompt: impl Into<String>) -> Self {
        Self { id: id.into(), prompt: prompt.into(), ..Self::default() }
    }

    /// The same question, taking only these answers.
    #[must_use]
    pub fn options(self, options: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { options: Some(options.into_iter().map(Into::into).collect()), ..self }
    }
}

/// A person's answer to one exact question.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Answer {
    /// The command that asked.
    pub command_id: CommandId,
    /// Which of its questions.
    pub question_id: String,
    /// The answer.
    pub value: Json,
}

/// A command's tie to an earlier one of its task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sequel {
    /// What it does to that command.
    pub relation: Relation,
    /// That command.
    pub target: Seq,
    /// The command that began that command's turn.
    pub turn: Seq,
}

/// What a command does to an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Relation {
    /// It answers a question, and carries the turn on. It passes the task's other commands.
    Answers,
    /// It adds guidance to a running turn, and runs beside it.
    Steers,
    /// It replaces the task's latest turn with one of its own.
    Supersedes,
}
