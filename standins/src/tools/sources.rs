//! `list_sources` and `read_source`: what a command's own sources offer, and reading context from them.

use std::collections::VecDeque;

use parking_lot::Mutex;
use quittance_engine::{AttemptId, Engine, Error, Json, OwnerId, Result, limits::check_size, machines::SmolStr};

use super::{Actor, Call, NOTICE, Tool, actor_of, review};
use crate::{
    Id,
    connections::{Access, Providers, access},
    once::fingerprint,
    provider::{ActionSpec, Provider, REPLY, Read, ReadSpec, ResourceQuery, Source},
};

const QUERY_BYTES: usize = 64 << 10;
/// The reads that can be gone on with, over all owners. An older one has to begin again.
const OPEN_READS: usize = 512;

crate::messages! {
    pub struct ListSources {}

    pub struct Sources {
        notice: SmolStr,
        untrusted: Vec<Offer>,
    }

    pub struct Offer {
        source: Source,
        /// For a source that is only read, such as a tool: what it does, and the query that it takes.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        description: Option<String>,
        /// Null if it has nothing to read.
        read: Option<ReadSpec>,
        actions: Vec<ActionSpec>,
        can_reply: bool,
    }

    pub struct ReadSource {
        /// The source, as list_sources gives it. It is needed only if you have several.
        source: Option<Source>,
        /// As that source's read.inputSchema declares. Leave it out when you give a cursor.
        query: Option<Json>,
        /// The nextCursor of the page before.
        cursor: Option<String>,
    }

    pub struct ReadPart {
        notice: SmolStr,
        untrusted: Vec<Json>,
        has_more: bool,
        next_cursor: Option<String>,
    }
}

impl Tool for ListSources {
    const NAME: &'static str = "list_sources";
    const DESCRIPTION: &'static str =
        "Lists the sources that you have, with what can be read from each and done through it.";
    type Output = Sources;

    fn is_offered(actor: &Actor) -> bool {
        !actor.is_set_apart()
    }
}

impl Tool for ReadSource {
    const NAME: &'static str = "read_source";
    const DESCRIPTION: &'static str =
        "Reads a page of context from one of your sources. It changes nothing there or here.";
    type Output = ReadPart;

    /// A conversation is not confined, so it hands such reading to work that is.
    fn is_offered(actor: &Actor) -> bool {
        !actor.is_conversation() && !actor.is_set_apart()
    }
}

impl Call for ListSources {
    async fn call(self, engine: &Engine, _: AttemptId, actor: Actor) -> Result<Sources> {
        let providers = Providers::of(engine.provided());
        let offer = |source: Source| {
            let manifest = providers.get(&source.provider_id).ok().map(|provider| provider.declared());
            let fits = |action: &&ActionSpec| actor.may_send() && action.resource_kinds.contains(&source.kind);
            let (replies, actions): (Vec<_>, _) = manifest
                .iter()
                .flat_map(|manifest| &manifest.actions)
                .filter(fits)
                .cloned()
                .partition(|action| action.id == REPLY);
            let can_reply = !replies.is_empty() && !actor.is_conversation();
            Offer {
                description: None,
                read: manifest.and_then(|manifest| manifest.read.clone()),
                actions,
                can_reply,
                source,
            }
        };
        let mut offers: Vec<_> = actor.sources().into_iter().map(offer).collect();
        for offer in &mut offers {
            if providers.get(&offer.source.provider_id).is_ok_and(|provider| provider.declared().event_types.is_empty())
            {
                offer.description = describe(engine, &offer.source).await;
            }
        }
        Ok(Sources { notice: NOTICE.into(), untrusted: offers })
    }
}

/// A provider that is in trouble says so when it is read.
async fn describe(engine: &Engine, source: &Source) -> Option<String> {
    let Access { provider, account } = access(engine, source).await.ok()?;
    let query = ResourceQuery { kind: source.kind.clone(), query: source.id.to_string(), cursor: None };
    let found = provider.list_resources(&account, &query).await.ok()?.items;
    found.into_iter().find(|resource| resource.id == source.id).map(|resource| resource.name)
}

impl Call for ReadSource {
    async fn call(self, engine: &Engine, attempt: AttemptId, actor: Actor) -> Result<ReadPart> {
        check_size("query", self.query.as_ref().map_or(0, |query| query.as_str().len()), QUERY_BYTES, "bytes")?;
        let (open, reader) = (engine.extension::<OpenReads>(), (attempt.command.owner, actor.id()));
        let read = match &self.cursor {
            None => Read {
                source: actor.source(self.source)?,
                query: self.query.unwrap_or_else(Json::empty_object),
                cursor: None,
            },
            Some(cursor) => {
                let read = open.get(&reader, cursor)?;
                let is_same_query = self
                    .query
                    .map_or(Ok(true), |query| Ok::<_, Error>(fingerprint(&query)? == fingerprint(&read.query)?))?;
                if !is_same_query || self.source.is_some_and(|source| source != read.source) {
                    return Err(Error::bad_request("cursor is from another source or query"));
                }
                Read { source: actor.source(Some(read.source))?, ..read }
            }
        };
        if !review::is_cleared(engine, attempt, &actor, Self::NAME, &read).await? {
            return Err(review::refusal());
        }
        // A review, a rate limit or a slow service may outlast the connection.
        let check_again = async || actor_of(engine, attempt).await?.source(Some(read.source.clone()));
        check_again().await?;
        let Access { provider, account } = access(engine, &read.source).await?;
        let page = provider.read(&account, &read).await?;
        check_again().await?;
        let next_cursor = page.next_cursor.map(|cursor| open.add(reader, Read { cursor: Some(cursor), ..read }));
        Ok(ReadPart { notice: NOTICE.into(), untrusted: page.items, has_more: next_cursor.is_some(), next_cursor })
    }
}

/// An agent gets only a name for its place, so it can neither change that nor use it elsewhere.
#[derive(Default)]
struct OpenReads(Mutex<VecDeque<(String, Reader, Read)>>);

/// An owner, and their batch or work.
type Reader = (OwnerId, Id);

impl OpenReads {
    fn add(&self, reader: Reader, read: Read) -> String {
        let name = format!("{:032x}", rand::random::<u128>());
        let mut open = self.0.lock();
        open.truncate(OPEN_READS - 1);
        open.push_front((name.clone(), reader, read));
        name
    }

    fn get(&self, reader: &Reader, name: &str) -> Result<Read> {
        let found =
            self.0.lock().iter().find(|(known, by, _)| known == name && by == reader).map(|(.., read)| read.clone());
        found.ok_or_else(|| {
            Error::bad_request("cursor is not a nextCursor of yours, or has expired; begin the read again")
        })
    }
}
