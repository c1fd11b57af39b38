//! Work as its owner sees it.

use quittance_engine::{
    Failure, Result, Seq, TaskId, Timestamp,
    machines::{Machine, SmolStr},
    read::{self, Among, Page},
};

use super::{Work, WorkKind, WorkRef};
use crate::{Id, event::ListEvents, provider::Source, records::Records, settings::PRIMARY};

crate::messages! {
    /// One piece of work.
    pub struct WorkSummary {
        /// Its id.
        pub work_id: Id,
        /// Its stand-in. A conversation with a project's leader has none, and this is empty.
        pub role_id: SmolStr,
        /// What sort it is.
        pub kind: WorkKind,
        /// A name for people. That of outside work is untrusted.
        pub title: String,
        /// `new`, or a receipt's state: that of the open turn that most needs a person, or else of the last.
        pub state: SmolStr,
        /// When it was made.
        pub created_at: Timestamp,
        /// Its task, once it has had a turn.
        pub task_id: Option<TaskId>,
        /// How many events it has.
        pub event_count: usize,
        /// Where its events have come from.
        pub sources: Vec<Source>,
        /// Changes with each of its turns and questions.
        pub revision: String,
        /// Why its last turn failed or was cancelled.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub error: Option<Failure>,
    }

    /// Asks for work, newest first. Conversations are left out, and so is work whose events have all been moved.
    #[derive(Default)]
    pub struct ListWork {
        /// Only this stand-in's.
        pub role_id: Option<SmolStr>,
        /// Only that in this state.
        pub state: Option<SmolStr>,
        /// The `nextCursor` of the page before.
        pub cursor: Option<String>,
        /// The most items; 100 by default.
        pub limit: Option<usize>,
    }

    /// Asks for the events of some work, newest first.
    pub struct ListWorkEvents {
        /// Which work.
        pub work_id: Id,
        /// The `nextCursor` of the page before.
        pub cursor: Option<String>,
        /// The most items; 100 by default.
        pub limit: Option<usize>,
    }

    /// Names a stand-in's conversation.
    #[derive(Default)]
    pub struct GetConversation {
        /// The stand-in; the primary by default.
        pub role_id: Option<SmolStr>,
    }
}

impl Work {
    /// The work as its owner sees it, given its number.
    pub fn shown(&self, seq: Seq) -> WorkSummary {
        WorkSummary {
            work_id: Id::of::<Self>(seq),
            role_id: self.role.clone(),
            kind: self.kind,
            title: self.title.clone(),
            state: self.state_name().into(),
            created_at: self.created_at,
            task_id: self.task_id.clone(),
            event_count: self.group.events,
            sources: self.group.sources.clone(),
            revision: self.revision.to_string(),
            error: self.error.clone(),
        }
    }

    pub(crate) fn is_listed(&self) -> bool {
        matches!(self.kind, WorkKind::Delegated | WorkKind::Scheduled | WorkKind::Review) || self.group.events > 0
    }
}

impl From<ListWorkEvents> for ListEvents {
    fn from(ListWorkEvents { work_id, cursor, limit }: ListWorkEvents) -> Self {
        Self { work_id: Some(work_id), cursor, limit, ..Self::default() }
    }
}

impl ListWork {
    /// Answers it.
    pub fn read(&self, records: &read::Records<'_>) -> Result<Page<WorkSummary>> {
        self.state.iter().try_for_each(|state| quittance_engine::limits::check_id("state", state))?;
        let among = self.state.as_deref().map_or(Among::All, Among::State);
        records.page(among, self.cursor.as_deref(), self.limit, |seq, work: Work| {
            let is_wanted = work.is_listed() && self.role_id.as_ref().is_none_or(|role| *role == work.role);
            Ok(is_wanted.then(|| (work.shown(seq), 0)))
        })
    }
}

impl WorkRef {
    /// The work that it names.
    pub fn read(&self, mut records: &read::Records<'_>) -> Result<WorkSummary> {
        records.identified::<Work>(&self.work_id).map(|(seq, work)| work.shown(seq))
    }
}

impl GetConversation {
    /// The conversation, unless nothing has been said in it yet.
    pub fn read(&self, mut records: &read::Records<'_>) -> Result<Option<WorkSummary>> {
        Ok(conversation_of(&mut records, self.role_id.as_deref())?.map(|(seq, work)| work.shown(seq)))
    }
}

/// That of a stand-in that has been removed can still be read.
pub(super) fn conversation_of(records: &mut impl Records, role: Option<&str>) -> Result<Option<(Seq, Work)>> {
    let role = role.unwrap_or(PRIMARY);
    match records.named::<Work>(role)? {
        Some(seq) => Ok(Some((seq, records.stored(seq)?))),
        None => records.settings()?.stand_in(role).map(|_| None),
    }
}
