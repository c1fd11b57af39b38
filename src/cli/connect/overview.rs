//! `quittance connect list` and `providers`

use quittance::{
    limits::PAGE_ITEMS,
    machines::SmolStr,
    read::Page,
    rpc::methods,
    standins::{
        connections::{AccountSummary, CatalogEntry, ListCatalog, ListSources, SourceState, SourceStatus},
        provider::DependencyState,
    },
};
use serde::Serialize;

use super::{accounts, every, provider, warn_if_unserved};
use crate::{
    args::Common,
    failure::{Failure, Result},
    hosting::Session,
    terminal::{name_of, notice, plain, print, print_json, table},
};

#[derive(Serialize)]
struct Overview {
    accounts: Vec<AccountSummary>,
    sources: Vec<SourceStatus>,
}

pub async fn list(session: &mut Session, common: &Common) -> Result<()> {
    let (accounts, sources) = (accounts(session, None).await?, sources(session).await?);
    if common.json {
        return print_json(&Overview { accounts, sources });
    }
    if accounts.is_empty() && sources.is_empty() {
        let providers = common.suggest_for("connect providers", None);
        notice(&format!("there are no accounts or sources. See what can be connected with:\n  {providers}"));
    }
    if !accounts.is_empty() {
        let row = |it: &AccountSummary| [it.provider_id.to_string(), it.profile.to_string(), listed(&it.stand_ins)];
        let heading = ["PROVIDER", "PROFILE", "STAND-INS"].map(String::from);
        print(
            &(table([heading].into_iter().chain(accounts.iter().map(row)))
                + if sources.is_empty() { "" } else { "\n" }),
        )?;
    }
    if sources.is_empty() {
        return Ok(());
    }
    print_sources(&sources)?;
    if sources.iter().any(|source| source.state == SourceState::Paused) {
        let retry = common.suggest_for("connect retry", common.user);
        notice(&format!("once you have put right what paused a source, go on with:\n  {retry}"));
    }
    warn_if_unserved(common)
}

pub async fn sources(session: &mut Session) -> Result<Vec<SourceStatus>> {
    let request = |cursor| ListSources { cursor, limit: Some(PAGE_ITEMS) };
    let mut sources = every::<methods::ListSources, _>(session, request).await?;
    sources.sort_by(|a, b| a.source.cmp(&b.source));
    Ok(sources)
}

pub fn print_sources(sources: &[SourceStatus]) -> Result<()> {
    let row = |status: &SourceStatus| {
        let next_try = status.retry_at.map(|at| format!(" (next try at {at})")).unwrap_or_default();
        let problem = status.error.as_ref().map_or(String::new(), |error| format!("{error}{next_try}"));
        [status.source.to_string(), name_of(&status.state), listed(&status.stand_ins), problem]
    };
    let heading = ["SOURCE", "STATE", "STAND-INS", "PROBLEM"].map(String::from);
    print(&table([heading].into_iter().chain(sources.iter().map(row))))
}

pub async fn providers(session: &mut Session, only: Option<SmolStr>, common: &Common) -> Result<()> {
    let items = match &only {
        Some(id) => vec![provider(session, id).await?],
        None => {
            every::<methods::ListProviders, _>(session, |cursor| ListCatalog { cursor, ..Default::default() }).await?
        }
    };
    if common.json {
        return print_json(&Page { items, next_cursor: None });
    }
    let row = |entry: &CatalogEntry| [entry.id.to_string(), listed(&entry.resource_kinds), standing(entry)];
    print(&table([["PROVIDER", "KINDS", "STATE"].map(String::from)].into_iter().chain(items.iter().map(row))))?;
    let Some(manifest) = only.and(items.first()).and_then(|entry| entry.manifest.as_ref()) else { return Ok(()) };
    manifest
        .secret_name
        .iter()
        .try_for_each(|name| print(&format!("\nAn account's secret is its {}.\n", plain(name))))?;
    let Some(schema) = &manifest.config_schema else { return Ok(()) };
    let schema = schema.decode::<serde_json::Value>().map_err(Failure::while_trying("read the schema"))?;
    let lines: Vec<_> = format!("{schema:#}").lines().map(plain).collect();
    print(&format!("\nIts --config meets this schema:\n{}\n", lines.join("\n")))
}

fn standing(entry: &CatalogEntry) -> String {
    let lacking = entry.dependencies.iter().find(|dependency| dependency.state != DependencyState::Ready);
    let lacking = lacking.map(|it| {
        let detail = it.detail.as_ref().map_or(String::new(), |detail| format!(": {detail}"));
        format!("{} is {}{detail}", it.id, name_of(&it.state))
    });
    entry.disabled.clone().or(lacking).unwrap_or("ready".into())
}

fn listed(names: &[SmolStr]) -> String {
    if names.is_empty() { "-".into() } else { names.join(", ") }
}
