//! What an owner does with their memories.

use quittance_engine::{
    Caller, Error, Result, Scope,
    decide::Transact,
    limits::check_text,
    read::{self, Page},
};

use super::{Memory, MemoryScope, check, search, shelf};
use crate::{
    Desk, Id,
    once::{identity, once_if},
    records::Records,
    settings::check_may_instruct,
};

crate::messages! {
    /// Asks for memories, the latest to be made first.
    #[derive(Default)]
    pub struct ListMemories {
        /// Only those of this scope.
        pub scope: Option<MemoryScope>,
        /// Only the 20 that best match these words, the best first.
        pub query: Option<String>,
        /// The `nextCursor` of the page before.
        pub cursor: Option<String>,
        /// The most items; 100 by default.
        pub limit: Option<usize>,
    }

    /// A memory to add, or a change of one.
    pub struct SaveMemory {
        /// The memory.
        pub memory: MemoryDraft,
        /// Makes the request safe to repeat.
        pub request_id: Option<String>,
    }

    /// What an owner chooses of a memory.
    pub struct MemoryDraft {
        /// The one to change. Without it, one is added.
        pub id: Option<Id>,
        /// The version that the change was made from.
        pub version: Option<u64>,
        /// Who is given it.
        pub scope: MemoryScope,
        /// What it says.
        pub text: String,
    }

    /// Names a memory.
    pub struct MemoryRef {
        /// Its id.
        pub id: Id,
    }

    /// Names a memory to forget.
    pub struct DeleteMemory {
        /// Its id.
        pub id: Id,
        /// Its present version.
        pub version: u64,
    }
}

impl ListMemories {
    /// Answers it.
    pub fn read(&self, records: &read::Records<'_>) -> Result<Page<Memory>> {
        let is_wanted = |scope: &MemoryScope| self.scope.as_ref().is_none_or(|wanted| wanted == scope);
        check_text("query", self.query.as_deref())?;
        let Some(query) = &self.query else {
            return shelf::page(records, (self.cursor.as_deref(), self.limit), |memory| is_wanted(&memory.scope));
        };
        let mut items = search(records, query, is_wanted)?;
        items.truncate(read::page_limit(self.limit)?);
        Ok(Page { items, next_cursor: None })
    }
}

impl MemoryRef {
    /// The memory that it names.
    pub fn read(&self, mut records: &read::Records<'_>) -> Result<Memory> {
        shelf::find(&mut records, &self.id)
    }
}

impl SaveMemory {
    /// The same request from `caller`, as the core takes it.
    pub fn transaction(self, caller: &Caller) -> Result<Transact<Memory>> {
        check(&self.memory.scope, &self.memory.text)?;
        let (identity, is_trusted) = (identity(self.request_id.as_deref(), &self)?, caller.has_host_grant());
        Ok(Transact::new::<Desk>(move |desk| {
            check_may_instruct(desk, is_trusted)?;
            // The stored reply is only an id, so that a forgotten text is nowhere.
            let id = once_if(desk, identity, |desk| self.memory.save(desk).map(|memory| memory.id))?;
            shelf::find(desk, &id)
        }))
    }
}

impl MemoryDraft {
    fn save(self, desk: &mut Scope<'_, '_>) -> Result<Memory> {
        let Self { id, version, scope, text } = self;
        let earlier = id.map(|id| shelf::find(desk, &id)).transpose()?;
        // That of a role which has been removed can still be corrected.
        if let (MemoryScope::Role { role_id }, true) = (&scope, earlier.as_ref().is_none_or(|it| it.scope != scope)) {
            desk.settings()?.stand_in(role_id)?;
        }
        match (earlier, version) {
            (None, None) => shelf::add(desk, scope, text, None),
            (Some(earlier), Some(version)) => shelf::change(desk, Memory { version, scope, text, ..earlier }),
            _ => Err(Error::bad_request("memory.id and memory.version go together, and only one is given")),
        }
    }
}

impl DeleteMemory {
    /// The request as the core takes it. It gives what was forgotten.
    pub fn transaction(self) -> Transact<Memory> {
        Transact::new::<Desk>(move |desk| shelf::remove(desk, &self.id, self.version))
    }
}
