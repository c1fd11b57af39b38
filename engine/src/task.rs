//! A task: a named line of commands.

use quittance_machines::{MachineRef, command::Acceptance};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use smol_str::SmolStr;

use crate::{RuntimeName, TaskId, Timestamp};

/// A task as its owner sees it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Task {
    /// Its id.
    pub task_id: TaskId,
    /// A name for people.
    pub title: String,
    /// The runner of its first command, which later ones default to.
    pub runtime: RuntimeName,
    /// When its first command was accepted.
    pub created_at: Timestamp,
    /// Which list it is in.
    pub status: TaskStatus,
    /// Whether its queued commands wait to be resumed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub paused: bool,
}

/// Which list a task is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TaskStatus {
    /// The usual one.
    Active,
    /// Out of sight. Its commands run as before.
    Archived,
    /// In none. Its results are gone, and its ids stay spent.
    Deleted,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct TaskRecord {
    pub id: TaskId,
    pub runtime: RuntimeName,
    pub at: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// The conversation that its commands continue.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub thread_id: Option<SmolStr>,
    /// The machine that is the origin of its commands, whoever submits them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub keeper: Option<MachineRef>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub paused: bool,
}

impl TaskRecord {
    /// The record of a task that has none stored, which only a machine can have asked for.
    pub fn implied_by(first: &Acceptance) -> Option<Self> {
        let (id, runtime, title) = (first.task_id.clone(), first.runtime.clone(), first.title.clone());
        first.origin.is_some().then_some(Self {
            id,
            runtime,
            at: first.at,
            title,
            thread_id: None,
            keeper: None,
            paused: false,
        })
    }

    pub fn shown(&self, status: TaskStatus) -> Task {
        Task {
            task_id: self.id.clone(),
            title: self.title.clone().unwrap_or_else(|| self.id.as_str().into()),
            runtime: self.runtime.clone(),
            created_at: self.at,
            status,
            paused: self.paused,
        }
    }
}
