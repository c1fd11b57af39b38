//! A bridge as a provider with no code of its own. Each tool is a source that can be read, and has no events.

use std::{collections::BTreeMap, time::Duration};

use quittance_engine::{
    Json,
    limits::{PAGE_ITEMS, clip},
    machines::SmolStr,
};
use quittance_standins::provider::{
    Account, Collected, DependencyState, DependencyStatus, Manifest, Pagination, Problem, Provider, ProviderError,
    ProviderResult, Read, ReadPage, ReadSpec, Resource, ResourcePage, ResourceQuery, Source, Start, async_trait,
    literal,
};
use serde::Serialize;
use serde_json::json;

use super::{Cli, Mcp};
use crate::decoding::{decode, encode};

const KIND: &str = "tool";

/// A provider whose sources, of the kind `tool`, are a bridge's reads. A read's query is the tool's arguments.
pub struct ReadOnly {
    id: SmolStr,
    bridge: Bridge,
}

enum Bridge {
    Mcp(Mcp),
    Cli(Cli),
}

#[derive(Serialize)]
struct Item<'a> {
    id: &'a str,
    result: Json,
}

impl ReadOnly {
    /// The read-only tools of an MCP server.
    pub fn mcp(id: impl Into<SmolStr>, server: Mcp) -> Self {
        Self { id: id.into(), bridge: Bridge::Mcp(server) }
    }

    /// The declared reads of a command-line tool.
    pub fn cli(id: impl Into<SmolStr>, tool: Cli) -> Self {
        Self { id: id.into(), bridge: Bridge::Cli(tool) }
    }

    /// Each tool's name, and how to use it.
    async fn tools(&self) -> ProviderResult<BTreeMap<String, String>> {
        Ok(match &self.bridge {
            Bridge::Mcp(server) => {
                let tools = server.tools().await?.into_iter();
                tools.map(|it| (it.name, format!("{} Query: {}", it.description, it.input_schema.as_str()))).collect()
            }
            Bridge::Cli(tool) => {
                let reads = tool.spec().reads.iter();
                reads
                    .map(|(name, it)| (name.clone(), format!("{} Query: {:?}", it.command.join(" "), it.names())))
                    .collect()
            }
        })
    }
}

#[async_trait]
impl Provider for ReadOnly {
    fn manifest(&self) -> Manifest {
        let (dependency, values) = match &self.bridge {
            Bridge::Mcp(server) => (server.dependency(), json!(true)),
            Bridge::Cli(tool) => (tool.dependency(), json!({"type": ["string", "integer"]})),
        };
        let read = ReadSpec {
            input_schema: literal(json!({"type": "object", "additionalProperties": values})),
            item_schema: literal(json!({"type": "object", "required": ["id", "result"]})),
            pagination: Pagination::None,
        };
        Manifest {
            id: self.id.clone(),
            display_name: dependency.id.to_string(),
            resource_kinds: vec![KIND.into()],
            read: Some(read),
            dependencies: vec![dependency],
            ..Manifest::default()
        }
    }

    async fn dependencies(&self) -> Vec<DependencyStatus> {
        vec![match &self.bridge {
            Bridge::Mcp(server) => server.status().await,
            Bridge::Cli(tool) => tool.status().await,
        }]
    }

    async fn check(&self, _: &Account) -> ProviderResult<()> {
        match self.dependencies().await.into_iter().find(|status| status.state != DependencyState::Ready) {
            Some(status) => Err(ProviderError::new(Problem::SetupRequired, status.detail.unwrap_or_default())),
            None => Ok(()),
        }
    }

    async fn list_resources(&self, _: &Account, query: &ResourceQuery) -> ProviderResult<ResourcePage> {
        let words = query.query.to_lowercase();
        let mut tools = self.tools().await?.split_off(query.cursor.as_deref().unwrap_or_default()).into_iter();
        let mut found = tools.by_ref().filter(|(id, name)| format!("{id} {name}").to_lowercase().contains(&words));
        let page = found.by_ref().take(PAGE_ITEMS).map(|(id, mut name)| {
            clip(&mut name);
            Resource { kind: KIND.into(), id: id.into(), name }
        });
        Ok(ResourcePage { items: page.collect(), next_cursor: found.next().map(|(id, _)| id) })
    }

    async fn validate(&self, _: &Account, source: &Source) -> ProviderResult<()> {
        if self.tools().await?.contains_key(source.id.as_str()) {
            return Ok(());
        }
        Err(ProviderError::new(Problem::NotFound, format!("{} has no read-only tool {:?}", self.id, source.id)))
    }

    async fn initialize(&self, _: &Account, _: &Source) -> ProviderResult<Start> {
        Ok(Start { checkpoint: literal(json!({})), position: None })
    }

    async fn collect(&self, _: &Account, _: &Source, checkpoint: &Json) -> ProviderResult<Collected> {
        Ok(Collected { events: Vec::new(), next_checkpoint: checkpoint.clone(), has_more: false })
    }

    async fn wait(&self, _: &Account, _: &Source, _: &Json, _: Duration) {
        std::future::pending().await
    }

    async fn read(&self, _: &Account, read: &Read) -> ProviderResult<ReadPage> {
        let id = read.source.id.as_str();
        let result = match &self.bridge {
            Bridge::Mcp(server) => server.call(id, &read.query).await?,
            Bridge::Cli(tool) => {
                let given: BTreeMap<String, Json> = decode("the query", &read.query, Problem::BadRequest)?;
                let words: Vec<String> =
                    given.values().map(|value| value.decode().unwrap_or_else(|_| value.as_str().into())).collect();
                let arguments = given.keys().zip(&words).map(|(name, word)| (name.as_str(), word.as_str()));
                tool.read(id, &arguments.collect::<Vec<_>>()).await?
            }
        };
        Ok(ReadPage { items: vec![encode(&Item { id, result })?], next_cursor: None })
    }
}
