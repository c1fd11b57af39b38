//! `quittance memory`

use quittance::{
    machines::SmolStr,
    rpc::methods,
    standins::{
        Id,
        memory::{DeleteMemory, ListMemories, Memory, MemoryDraft, MemoryRef, MemoryScope, SaveMemory},
        settings::Connection,
    },
};

use super::{
    id_of, if_not_found,
    messages::indented,
    pages::{self, Paging},
    settings,
};
use crate::{
    args::Common,
    failure::{Failure, Result},
    hosting::Session,
    send::fresh_id,
    terminal::{local, plain, print, print_json},
};

#[derive(clap::Subcommand)]
pub enum Args {
    /// List memories, newest first
    List {
        #[command(flatten)]
        scope: Scope,
        /// Only those that best match these words
        #[arg(long, value_name = "WORDS")]
        search: Option<String>,
        #[command(flatten)]
        paging: Paging,
    },
    /// Add a memory, by default for all your stand-ins
    Add {
        #[command(flatten)]
        scope: Scope,
        /// What it says
        text: String,
    },
    /// Change what a memory says, or who is given it
    Edit {
        #[command(flatten)]
        memory: Named,
        #[command(flatten)]
        scope: Scope,
        /// What it is to say
        text: Option<String>,
    },
    /// Delete a memory. No later execution is given it
    Forget(Named),
}

#[derive(clap::Args)]
pub struct Named {
    /// Its id, such as memory:7
    #[arg(value_parser = id_of("memory"))]
    memory: Id,
    /// Refuse unless it is still at this version
    #[arg(long, value_name = "N")]
    if_version: Option<u64>,
}

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("whose")))]
pub struct Scope {
    /// For all your stand-ins, when they act on your own words
    #[arg(long, group = "whose")]
    person: bool,
    /// For one stand-in, when it acts on your own words
    #[arg(long, group = "whose", value_name = "ID")]
    role: Option<SmolStr>,
    /// For work on this project's assignments
    #[arg(long, group = "whose", value_name = "ID")]
    project: Option<SmolStr>,
    /// With --project, for the leader of this group instead
    #[arg(long, requires = "project", value_name = "ID")]
    group: Option<SmolStr>,
    /// For work on the events of a connected source, such as push/channel/inbox
    #[arg(long, group = "whose")]
    source: Option<String>,
}

pub async fn memory(session: &mut Session, args: Args, common: &Common) -> Result<()> {
    let (memory, verb) = match args {
        Args::List { scope, search, paging } => {
            let scope = scope.resolve(session).await?;
            let request = |cursor, limit| ListMemories { scope: scope.clone(), query: search.clone(), cursor, limit };
            let page = paging.fetch::<methods::ListMemories, _>(session, request).await?;
            return pages::show(&page, "there are no such memories", in_full, common);
        }
        Args::Add { scope, text } => {
            let scope = scope.resolve(session).await?.unwrap_or(MemoryScope::Person {});
            (save(session, MemoryDraft { id: None, version: None, scope, text }).await?, "Saved")
        }
        Args::Edit { memory, scope, text } => {
            let (earlier, scope) = (memory.fetch(session, common).await?, scope.resolve(session).await?);
            if scope.is_none() && text.is_none() {
                return Err(Failure::new("there is nothing to change; give a new text, or a scope such as --person"));
            }
            let (scope, text) = (scope.unwrap_or(earlier.scope), text.unwrap_or(earlier.text));
            let draft = MemoryDraft { id: Some(earlier.id), version: Some(earlier.version), scope, text };
            (save(session, draft).await?, "Saved")
        }
        Args::Forget(memory) => {
            let Memory { id, version, .. } = memory.fetch(session, common).await?;
            (session.call::<methods::DeleteMemory>(&DeleteMemory { id, version }).await?, "Forgot")
        }
    };
    if common.json { print_json(&memory) } else { print(&format!("{verb} {}", in_full(&[memory]))) }
}

async fn save(session: &mut Session, memory: MemoryDraft) -> Result<Memory> {
    session.call::<methods::SaveMemory>(&SaveMemory { memory, request_id: Some(fresh_id("memory")) }).await
}

impl Named {
    /// As it is stored, with the version that the user expects.
    async fn fetch(self, session: &mut Session, common: &Common) -> Result<Memory> {
        let found = session.call::<methods::GetMemory>(&MemoryRef { id: self.memory }).await;
        let memory = found.map_err(if_not_found("memory list", common))?;
        Ok(Memory { version: self.if_version.unwrap_or(memory.version), ..memory })
    }
}

impl Scope {
    async fn resolve(self, session: &mut Session) -> Result<Option<MemoryScope>> {
        if let Some(name) = self.source {
            let settings = settings(session).await?;
            let mut connected = settings.stand_ins().flat_map(|it| &it.connections).map(Connection::source);
            let unknown = || Failure::new(format!("no stand-in is connected to {name:?}; `stand-in show` lists them"));
            let source = connected.find(|source| source.to_string() == name).ok_or_else(unknown)?;
            return Ok(Some(MemoryScope::Source { source }));
        }
        Ok(match (self.role, self.project, self.group) {
            (Some(role_id), ..) => Some(MemoryScope::Role { role_id }),
            (_, Some(project_id), Some(group_id)) => Some(MemoryScope::Coordinator { project_id, group_id }),
            (_, Some(project_id), None) => Some(MemoryScope::Project { project_id }),
            _ => self.person.then_some(MemoryScope::Person {}),
        })
    }
}

fn in_full(memories: &[Memory]) -> String {
    let one = |Memory { id, version, scope, text, updated_at, .. }: &Memory| {
        let scope = match scope {
            MemoryScope::Person {} => "you".into(),
            MemoryScope::Role { role_id } => format!("the stand-in {role_id}"),
            MemoryScope::Project { project_id } => format!("the project {project_id}"),
            MemoryScope::Source { source } => format!("the source {source}"),
            MemoryScope::Coordinator { project_id, group_id } => format!("the leader of {group_id} in {project_id}"),
        };
        format!("{id}  version {version}  {}  for {}\n{}", local(*updated_at), plain(&scope), indented(text))
    };
    memories.iter().map(one).collect()
}
