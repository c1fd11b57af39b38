//! One versioned document for each user: the primary stand-in, its roles, and their connections.

mod check;
mod save;

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

pub(crate) use check::{check, check_names, check_stand_in, place, within};
use quittance_engine::{Error, Json, Result, RuntimeName, Shelf, Timestamp, machines::SmolStr, read};
pub use save::Save;
pub(crate) use save::{check_may_instruct, save};

use crate::{
    arrangements::calendar::{self, CALENDAR},
    is_default,
    provider::{Event, Position, Source},
    records::Records,
};

/// The primary stand-in's id.
pub const PRIMARY: &str = "primary";

pub(crate) const SETTINGS: Shelf<Settings> = Shelf::new("settings");

crate::messages! {
    /// A user's stand-ins.
    #[schemars(rename = "StandInSettings")]
    pub struct Settings {
        /// Counts the saves. A save gives the version that it was made from.
        pub version: u64,
        /// The stand-in that the user talks to.
        pub primary: StandIn,
        /// The others.
        #[serde(default)]
        pub roles: Vec<StandIn>,
        /// Who plans what becomes of events.
        #[serde(default)]
        pub router: RouterChoice,
    }

    /// An agent that handles some of a user's events.
    pub struct StandIn {
        /// Names it for ever. The primary's is `primary`.
        pub id: SmolStr,
        /// A name for people.
        #[serde(default)]
        pub name: String,
        /// Whether it takes events. Turning it off cancels those that are pending.
        #[serde(default)]
        pub enabled: bool,
        /// What it is to do.
        #[serde(default)]
        pub instructions: String,
        /// What runs it.
        pub execution: Execution,
        /// Where its events come from.
        #[serde(default)]
        pub connections: Vec<Connection>,
        /// Whether its work on outside events may touch whatever its runner may.
        #[serde(default, skip_serializing_if = "is_default")]
        pub unconfined: bool,
        /// What confined work may read, besides its workspace and the installed programs.
        #[serde(default, skip_serializing_if = "is_default")]
        pub readable: Vec<PathBuf>,
        /// With any, it takes only those of its projects' Issues that have one of them.
        #[serde(default, skip_serializing_if = "is_default")]
        pub tags: Vec<SmolStr>,
        /// The MCP servers of its runner's that work on outside text may use. Each call is reviewed.
        #[serde(default, skip_serializing_if = "is_default")]
        pub mcp_servers: Vec<SmolStr>,
        /// What reviews each read of a source, and each reply on the standing grant, by work on outside text.
        #[serde(default, skip_serializing_if = "is_default")]
        pub reviewer: Option<Execution>,
    }

    /// What runs a stand-in.
    pub struct Execution {
        /// Any runtime.
        pub runtime: RuntimeName,
        /// An object, to which each command adds `prompt` and `context`.
        #[serde(default, skip_serializing_if = "is_default")]
        pub input: Option<Json>,
    }

    /// A stand-in's tie to one source.
    pub struct Connection {
        /// The source's provider.
        pub provider_id: SmolStr,
        /// The account with that provider.
        #[serde(default, skip_serializing_if = "is_default")]
        pub profile: Option<SmolStr>,
        /// The source's kind.
        pub kind: SmolStr,
        /// Which one of that kind.
        #[serde(default)]
        pub id: SmolStr,
        /// What becomes of its events.
        #[serde(default)]
        pub policy: Policy,
        /// For the connection to all projects, those that it leaves out.
        #[serde(default, skip_serializing_if = "is_default")]
        pub except: Vec<SmolStr>,
        /// For the same, each project that has been covered since another time than `enabledAfter`. The server sets it.
        #[serde(default, skip_serializing_if = "is_default")]
        pub project_boundaries: BTreeMap<SmolStr, Timestamp>,
        /// Only later events count. The server sets it.
        #[serde(default, skip_serializing_if = "is_default")]
        pub enabled_after: Option<Timestamp>,
        /// The same, for a source that numbers its events. The server sets it.
        #[serde(default, skip_serializing_if = "is_default")]
        pub boundary: Option<Position>,
        /// Tells this spell of being connected from any other. The server sets it.
        #[serde(default, skip_serializing_if = "is_default")]
        pub enablement: Option<Enablement>,
    }

    /// What becomes of a connection's events.
    #[derive(Copy)]
    #[serde(default)]
    #[schemars(rename = "ConnectionPolicy")]
    pub struct Policy {
        /// Whether they are routed. If not, they stay pending for the owner.
        pub automatic: bool,
        /// Whether work on them may change nothing without the owner's word.
        pub ask_before_act: bool,
        /// Whether each becomes work at once, with no assessment. By default a role's do, and the primary's do not.
        #[serde(skip_serializing_if = "is_default")]
        pub immediate: Option<bool>,
        /// The standing grant to reply to their senders.
        #[serde(skip_serializing_if = "is_default")]
        pub auto_reply: bool,
    }
}

crate::words! {
    /// Who plans what becomes of events.
    #[derive(Default)]
    pub enum RouterChoice {
        /// The host does.
        #[default]
        BuiltIn,
        /// Only a caller of `runtime.coordination.commit` does.
        Outside,
    }
}

/// One spell of a connection. Ordinary edits keep it; reconnecting, or enabling its stand-in again, begins another.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize, schemars::JsonSchema,
)]
#[serde(transparent)]
pub struct Enablement(pub u64);

/// A connection that takes events now.
#[derive(Clone, Copy)]
pub(crate) struct Link<'a> {
    pub stand_in: &'a StandIn,
    pub connection: &'a Connection,
    pub enablement: Enablement,
}

impl Default for Settings {
    fn default() -> Self {
        let primary = StandIn { enabled: false, ..StandIn::new(PRIMARY, "codex") };
        Self { version: 0, primary, roles: Vec::new(), router: RouterChoice::BuiltIn }
    }
}

impl Default for Policy {
    fn default() -> Self {
        Self { automatic: true, ask_before_act: true, immediate: None, auto_reply: false }
    }
}

impl Settings {
    /// The owner's, as they are stored.
    pub fn read(mut records: &read::Records<'_>) -> Result<Self> {
        records.settings().map(Arc::unwrap_or_clone)
    }

    /// The primary, and then the roles.
    pub fn stand_ins(&self) -> impl Iterator<Item = &StandIn> {
        [&self.primary].into_iter().chain(&self.roles)
    }

    /// The stand-in with that id.
    pub fn stand_in(&self, id: &str) -> Result<&StandIn> {
        let found = self.stand_ins().find(|stand_in| stand_in.id == id);
        found.ok_or_else(|| Error::not_found(format_args!("stand-in \"{id:.64}\"")))
    }

    /// Whether the folder that a stand-in's input names is one that any work on outside events may write in.
    pub(crate) fn lets_outside_work_write_in(&self, stand_in: &StandIn) -> bool {
        #[derive(serde::Deserialize)]
        struct Place {
            cwd: PathBuf,
        }

        let cwd = |stand_in: &StandIn| Some(stand_in.execution.input.as_ref()?.decode::<Place>().ok()?.cwd);
        let acts = |other: &&StandIn| other.connections.iter().any(|connection| !connection.policy.ask_before_act);
        let overlaps = |own: PathBuf| {
            self.stand_ins()
                .filter(acts)
                .filter_map(cwd)
                .any(|other| own.starts_with(&other) || other.starts_with(&own))
        };
        cwd(stand_in).is_some_and(overlaps)
    }

    pub(crate) fn stand_ins_mut(&mut self) -> impl Iterator<Item = &mut StandIn> {
        [&mut self.primary].into_iter().chain(&mut self.roles)
    }

    pub(crate) fn links(&self) -> impl Iterator<Item = Link<'_>> {
        self.stand_ins().flat_map(|stand_in| {
            let connections = stand_in.connections.iter();
            connections
                .filter_map(move |connection| Some(Link { stand_in, connection, enablement: connection.enablement? }))
        })
    }

    /// Each that has a lane. That includes every enabled stand-in's calendar, whether or not it is listed.
    pub(crate) fn lane_links(&self) -> impl Iterator<Item = Link<'_>> {
        let others = self.links().filter(|link| link.connection.provider_id != CALENDAR);
        others.chain(self.stand_ins().filter_map(calendar::link))
    }

    pub(crate) fn links_by_enablement(&self) -> BTreeMap<Enablement, Link<'_>> {
        self.lane_links().map(|link| (link.enablement, link)).collect()
    }
}

impl StandIn {
    /// An enabled stand-in with no instructions or connections.
    pub fn new(id: impl Into<SmolStr>, runtime: impl Into<RuntimeName>) -> Self {
        let id = id.into();
        Self {
            name: id.to_string(),
            id,
            enabled: true,
            instructions: String::new(),
            execution: Execution { runtime: runtime.into(), input: None },
            connections: Vec::new(),
            unconfined: false,
            readable: Vec::new(),
            tags: Vec::new(),
            mcp_servers: Vec::new(),
            reviewer: None,
        }
    }

    /// Its connection to a source, whether or not it is enabled.
    pub fn connection(&self, source: &Source) -> Option<&Connection> {
        self.connections.iter().find(|connection| connection.is_to(source))
    }

    pub(crate) fn fill_in_policies(&mut self) {
        for connection in &mut self.connections {
            connection.policy.immediate.get_or_insert(self.id != PRIMARY);
        }
    }

    /// The sources that it is connected to, in order: all of them, or those `among` these.
    pub(crate) fn connected(&self, among: Option<&[Source]>) -> Vec<Source> {
        let among = among.map(|among| among.iter().collect::<std::collections::BTreeSet<_>>());
        let mut sources: Vec<_> = self.connections.iter().map(Connection::source).collect();
        sources.retain(|source| among.as_ref().is_none_or(|among| among.contains(source)));
        sources.sort_unstable();
        sources
    }

    /// Whether the standing grant holds for a source.
    pub(crate) fn may_reply_unasked(&self, source: &Source) -> bool {
        self.enabled && self.connection(source).is_some_and(|connection| connection.policy.auto_reply)
    }

    /// Whether it is connected to each of these.
    pub(crate) fn reaches(&self, sources: &[Source]) -> bool {
        sources.iter().all(|source| source.provider_id == CALENDAR || self.covering(source).is_some())
    }

    /// Whether work on these sources may change nothing without the owner's word.
    pub(crate) fn asks_before_acting(&self, sources: &[Source]) -> bool {
        sources.iter().any(|source| self.covering(source).is_none_or(|connection| connection.policy.ask_before_act))
    }
}

impl Connection {
    /// A connection that has not been saved yet.
    pub fn new(Source { provider_id, profile, kind, id }: Source, policy: Policy) -> Self {
        let (except, project_boundaries) = Default::default();
        Self {
            provider_id,
            profile,
            kind,
            id,
            policy,
            except,
            project_boundaries,
            enabled_after: None,
            boundary: None,
            enablement: None,
        }
    }

    /// What it is connected to.
    pub fn source(&self) -> Source {
        let Self { provider_id, profile, kind, id, .. } = self;
        Source { provider_id: provider_id.clone(), profile: profile.clone(), kind: kind.clone(), id: id.clone() }
    }

    pub(crate) fn is_to(&self, source: &Source) -> bool {
        let Self { provider_id, profile, kind, id, .. } = self;
        (id, provider_id, profile, kind) == (&source.id, &source.provider_id, &source.profile, &source.kind)
    }

    /// Whether an event came after it was connected.
    pub(crate) fn admits(&self, event: &Event) -> bool {
        match (&self.boundary, &event.position) {
            (Some(boundary), Some(place)) => {
                place.partition == boundary.partition && place.sequence > boundary.sequence
            }
            _ => self.enabled_after.is_some_and(|cutoff| event.at > cutoff),
        }
    }
}

impl Link<'_> {
    pub fn is_immediate(self) -> bool {
        self.connection.policy.immediate == Some(true)
    }
}
