//! A provider in Rust. An account is a folder, a source is a file in it, and each new line is an event.

use std::{fs, io, path::PathBuf};

use quittance_engine::Json;
use quittance_standins::provider::{
    Account, Collected, Event, Manifest, Problem, Provider, ProviderError, ProviderResult, Resource, ResourcePage,
    ResourceQuery, Source, Start, async_trait, literal,
};
use serde::Deserialize;
use serde_json::json;

const PAGE: usize = 20;

pub struct Logbook;

#[derive(Deserialize)]
struct Config {
    folder: PathBuf,
}

#[derive(Deserialize)]
struct Checkpoint {
    lines: usize,
}

#[async_trait]
impl Provider for Logbook {
    fn manifest(&self) -> Manifest {
        let config = json!({"type": "object", "properties": {"folder": {"type": "string"}}, "required": ["folder"]});
        Manifest {
            id: "logbook".into(),
            display_name: "Logbook".into(),
            resource_kinds: vec!["log".into()],
            config_schema: Some(literal(config)),
            ..Manifest::default()
        }
    }

    async fn check(&self, account: &Account) -> ProviderResult<()> {
        logs(account).map(drop)
    }

    async fn list_resources(&self, account: &Account, query: &ResourceQuery) -> ProviderResult<ResourcePage> {
        let names = logs(account)?.into_iter().map(|(name, _)| name).filter(|name| name.contains(&query.query));
        let items = names.map(|name| Resource { kind: "log".into(), id: name.as_str().into(), name }).collect();
        Ok(ResourcePage { items, next_cursor: None })
    }

    async fn validate(&self, account: &Account, source: &Source) -> ProviderResult<()> {
        lines(account, source).map(drop)
    }

    async fn initialize(&self, account: &Account, source: &Source) -> ProviderResult<Start> {
        Ok(Start { checkpoint: literal(json!({"lines": lines(account, source)?.len()})), position: None })
    }

    async fn collect(&self, account: &Account, source: &Source, checkpoint: &Json) -> ProviderResult<Collected> {
        let lines = lines(account, source)?;
        let done = checkpoint.decode().ok().map(|it: Checkpoint| it.lines).filter(|done| *done <= lines.len());
        let done = done.ok_or(ProviderError::new(Problem::CheckpointLost, "the log is no longer the one it was"))?;
        let end = lines.len().min(done + PAGE);
        let events = (done..end).map(|index| event(index + 1, &lines[index])).collect::<ProviderResult<_>>()?;
        Ok(Collected { events, next_checkpoint: literal(json!({"lines": end})), has_more: end < lines.len() })
    }
}

/// From a line such as `2030-01-31T09:00:00Z The pump is leaking`.
fn event(number: usize, line: &str) -> ProviderResult<Event> {
    let event =
        line.split_once(' ').and_then(|(at, text)| Some(Event::new(number.to_string(), text, at.parse().ok()?)));
    event.ok_or(ProviderError::new(Problem::BadData, format!("line {number} does not begin with a time")))
}

fn logs(account: &Account) -> ProviderResult<Vec<(String, PathBuf)>> {
    let list = || -> io::Result<_> {
        let entries = fs::read_dir(account.config.decode::<Config>()?.folder)?;
        entries.map(|entry| entry.map(|it| (it.file_name().to_string_lossy().into(), it.path()))).collect()
    };
    list().map_err(|error| ProviderError::new(Problem::SetupRequired, format!("cannot read the folder: {error}")))
}

/// The lines that have been written to their end. The id is looked up, and never used as a path.
fn lines(account: &Account, source: &Source) -> ProviderResult<Vec<String>> {
    let found = logs(account)?.into_iter().find(|(name, _)| *name == source.id);
    let (_, path) = found.ok_or(ProviderError::new(Problem::NotFound, "the folder has no such log"))?;
    let text = fs::read_to_string(path).map_err(|error| ProviderError::new(Problem::BadData, error.to_string()))?;
    Ok(text.split_inclusive('\n').filter(|line| line.ends_with('\n')).map(|line| line.trim_end().into()).collect())
}
