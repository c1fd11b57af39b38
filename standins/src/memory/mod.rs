//! Memories: short texts that a stand-in is given afresh before every execution. They are data, and grant nothing.

mod recall;
mod requests;
mod search;
mod shelf;

use quittance_engine::{
    Error, Result, TaskId, Timestamp,
    limits::{check_id, check_size},
    machines::SmolStr,
};
pub(crate) use recall::{of_sources, of_stand_in, recall};
pub use requests::{DeleteMemory, ListMemories, MemoryDraft, MemoryRef, SaveMemory};
pub(crate) use search::search;
pub(crate) use shelf::{add, all, change, find, has_any, remove};

use crate::{Id, is_default, provider::Source};

const TEXT_BYTES: usize = 4 << 10;

crate::messages! {
    /// One thing to remember.
    pub struct Memory {
        /// Its id, such as `memory:7`.
        pub id: Id,
        /// Counts its saves. A change or a deletion gives the one that it was made from.
        pub version: u64,
        /// Who is given it.
        pub scope: MemoryScope,
        /// What it says.
        pub text: String,
        /// When it was made.
        pub created_at: Timestamp,
        /// When it was last saved.
        pub updated_at: Timestamp,
        /// The task in which an agent last saved it.
        #[serde(default, skip_serializing_if = "is_default")]
        pub source_task_id: Option<TaskId>,
    }
}

/// Who is given a memory.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase", deny_unknown_fields)]
pub enum MemoryScope {
    /// Every stand-in's conversation, and the work that comes of the owner's own words.
    Person {},
    /// The same, of one stand-in.
    Role {
        /// Which.
        role_id: SmolStr,
    },
    /// Work on one project's assignments.
    Project {
        /// Which.
        project_id: SmolStr,
    },
    /// Work on one source's events.
    Source {
        /// Which.
        source: Source,
    },
    /// The conversation with the leader of one group of a project.
    Coordinator {
        /// The project.
        project_id: SmolStr,
        /// The group.
        group_id: SmolStr,
    },
}

impl MemoryScope {
    /// Whether the primary may search and change it. A coordinator's are that one's alone.
    pub(crate) fn is_personal(&self) -> bool {
        !matches!(self, Self::Coordinator { .. })
    }
}

pub(crate) fn check(scope: &MemoryScope, text: &str) -> Result<()> {
    check_size("text", text.len(), TEXT_BYTES, "bytes")?;
    if text.trim().is_empty() {
        return Err(Error::bad_request("text is empty"));
    }
    let ids = match scope {
        MemoryScope::Person {} => Vec::new(),
        MemoryScope::Role { role_id } => vec![role_id],
        MemoryScope::Project { project_id } => vec![project_id],
        MemoryScope::Source { source } if crate::projects::id_in(source).is_some() => {
            return Err(Error::bad_request("scope names a project as a source; use the type project"));
        }
        MemoryScope::Source { source: Source { provider_id, profile, kind, id } } => {
            [provider_id, kind].into_iter().chain(profile).chain((!id.is_empty()).then_some(id)).collect()
        }
        MemoryScope::Coordinator { project_id, group_id } => vec![project_id, group_id],
    };
    ids.into_iter().try_for_each(|id| check_id("an id in scope", id))
}
