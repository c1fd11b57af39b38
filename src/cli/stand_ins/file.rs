//! The settings as a TOML file: only what a person chooses, and only where that is not the default.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use quittance::{
    machines::SmolStr,
    standins::{
        intake::{CHANNEL, PUSH},
        projects::PROJECT,
        provider::Source,
        settings::{Connection, Execution, PRIMARY, Policy, RouterChoice, Settings, StandIn},
    },
};
use serde::{Deserialize, Serialize};

use super::input::{self, Input};
use crate::failure::Result;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct File {
    pub router: Option<RouterChoice>,
    pub primary: Option<StandInTable>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub roles: BTreeMap<SmolStr, StandInTable>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StandInTable {
    name: Option<String>,
    enabled: Option<bool>,
    runtime: String,
    instructions: Option<String>,
    unconfined: Option<bool>,
    readable: Option<Vec<PathBuf>>,
    tags: Option<Vec<SmolStr>>,
    mcp_servers: Option<Vec<SmolStr>>,
    input: Option<Input>,
    reviewer: Option<ReviewerTable>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub connections: Vec<ConnectionTable>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct ReviewerTable {
    runtime: String,
    input: Option<Input>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ConnectionTable {
    provider: SmolStr,
    profile: Option<SmolStr>,
    kind: Option<SmolStr>,
    id: Option<SmolStr>,
    except: Option<Vec<SmolStr>>,
    automatic: Option<bool>,
    ask_before_act: Option<bool>,
    immediate: Option<bool>,
    auto_reply: Option<bool>,
}

impl File {
    /// It has no primary until one has been set up.
    pub fn of(settings: &Settings) -> Self {
        let file = Self::with_primary(settings);
        Self { primary: file.primary.filter(|_| settings.primary != Settings::default().primary), ..file }
    }

    pub fn with_primary(settings: &Settings) -> Self {
        Self {
            router: unless(settings.router, RouterChoice::default()),
            primary: Some(StandInTable::of(&settings.primary)),
            roles: settings.roles.iter().map(|role| (role.id.clone(), StandInTable::of(role))).collect(),
        }
    }

    /// The settings that it asks for, made from the stored ones. Its paths start from `folder`.
    pub fn settings(&self, stored: &Settings, folder: &Path) -> Result<Settings> {
        let stand_in = |id: &str, table: &StandInTable| table.stand_in(id, stored.stand_in(id).ok(), folder);
        let primary = self.primary.as_ref().map(|table| stand_in(PRIMARY, table)).transpose()?;
        Ok(Settings {
            router: self.router.unwrap_or_default(),
            primary: primary.unwrap_or(Settings::default().primary),
            roles: self.roles.iter().map(|(id, table)| stand_in(id, table)).collect::<Result<_>>()?,
            ..stored.clone()
        })
    }

    /// Each stand-in, under the name of its table.
    pub fn stand_ins(&self) -> impl Iterator<Item = (String, &StandInTable)> {
        let roles = self.roles.iter().map(|(id, table)| (format!("roles.{id}"), table));
        self.primary.iter().map(|table| (PRIMARY.into(), table)).chain(roles)
    }
}

impl StandInTable {
    fn of(stand_in: &StandIn) -> Self {
        let input_of = |Execution { runtime, input }: &Execution| Input::of(runtime.as_str(), input.as_ref()?);
        let reviewer = |it: &Execution| ReviewerTable { runtime: it.runtime.to_string(), input: input_of(it) };
        Self {
            name: unless(stand_in.name.clone(), stand_in.id.to_string()),
            enabled: unless(stand_in.enabled, true),
            runtime: stand_in.execution.runtime.to_string(),
            instructions: unless(stand_in.instructions.clone(), String::new()),
            unconfined: unless(stand_in.unconfined, false),
            readable: unless(stand_in.readable.clone(), Vec::new()),
            tags: unless(stand_in.tags.clone(), Vec::new()),
            mcp_servers: unless(stand_in.mcp_servers.clone(), Vec::new()),
            input: input_of(&stand_in.execution),
            reviewer: stand_in.reviewer.as_ref().map(reviewer),
            connections: stand_in.connections.iter().map(|one| ConnectionTable::of(one, &stand_in.id)).collect(),
        }
    }

    fn stand_in(&self, id: &str, stored: Option<&StandIn>, folder: &Path) -> Result<StandIn> {
        let execution = |runtime: &str, input: &Option<Input>| -> Result<Execution> {
            let input = input.as_ref().map(|input| input.for_runner(runtime, folder)).transpose()?;
            Ok(Execution { runtime: runtime.into(), input })
        };
        Ok(StandIn {
            name: self.name.clone().unwrap_or(id.into()),
            enabled: self.enabled.unwrap_or(true),
            instructions: self.instructions.clone().unwrap_or_default(),
            execution: execution(&self.runtime, &self.input)?,
            reviewer: self.reviewer.as_ref().map(|it| execution(&it.runtime, &it.input)).transpose()?,
            tags: self.tags.clone().unwrap_or_default(),
            mcp_servers: self.mcp_servers.clone().unwrap_or_default(),
            connections: self.connections.iter().map(ConnectionTable::connection).collect(),
            unconfined: self.unconfined.unwrap_or(false),
            readable: self.readable.iter().flatten().map(|path| input::absolute(path, folder)).collect(),
            ..stored.cloned().unwrap_or_else(|| StandIn::new(id, self.runtime.as_str()))
        })
    }

    /// Its program's arguments that name a file in `folder` without being written as paths.
    pub fn bare_file_names(&self, folder: &Path) -> Vec<&str> {
        self.input.as_ref().map_or(Vec::new(), |input| input.bare_file_names(&self.runtime, folder))
    }
}

impl ConnectionTable {
    fn of(connection: &Connection, role: &str) -> Self {
        let (Source { provider_id, profile, kind, id }, policy) = (connection.source(), connection.policy);
        let usual = Policy::default();
        Self {
            kind: unless(kind, usual_kind(&provider_id)),
            provider: provider_id,
            profile,
            id: unless(id, SmolStr::default()),
            except: unless(connection.except.clone(), Vec::new()),
            automatic: unless(policy.automatic, usual.automatic),
            ask_before_act: unless(policy.ask_before_act, usual.ask_before_act),
            immediate: policy.immediate.and_then(|immediate| unless(immediate, role != PRIMARY)),
            auto_reply: unless(policy.auto_reply, usual.auto_reply),
        }
    }

    pub fn source(&self) -> Source {
        Source {
            provider_id: self.provider.clone(),
            profile: self.profile.clone(),
            kind: self.kind.clone().unwrap_or_else(|| usual_kind(&self.provider)),
            id: self.id.clone().unwrap_or_default(),
        }
    }

    pub fn connection(&self) -> Connection {
        let usual = Policy::default();
        let policy = Policy {
            automatic: self.automatic.unwrap_or(usual.automatic),
            ask_before_act: self.ask_before_act.unwrap_or(usual.ask_before_act),
            immediate: self.immediate,
            auto_reply: self.auto_reply.unwrap_or(usual.auto_reply),
        };
        Connection { except: self.except.clone().unwrap_or_default(), ..Connection::new(self.source(), policy) }
    }
}

fn usual_kind(provider: &str) -> SmolStr {
    match provider {
        PUSH => CHANNEL,
        PROJECT => PROJECT,
        _ => "",
    }
    .into()
}

fn unless<T: PartialEq>(value: T, default: T) -> Option<T> {
    (value != default).then_some(value)
}
