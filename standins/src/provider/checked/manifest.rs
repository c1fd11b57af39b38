//! What makes a manifest usable.

use std::collections::{BTreeMap, BTreeSet};

use quittance_engine::{
    Error, Json, Result,
    limits::{INPUT_BYTES, check_id, check_size, check_text},
    machines::SmolStr,
};

use super::{answers::check_bytes, schema::Schema};
use crate::provider::{ActionSpec, Assistance, Manifest, Pagination, ReadSpec};

const ADVICE_TEXTS: usize = 8;
const ADVICE_CHARACTERS: usize = 1000;

/// A manifest's schemas.
pub(super) struct Schemas {
    pub config: Option<Schema>,
    pub resource_query: Option<Schema>,
    pub read: Option<DeclaredRead>,
    pub actions: BTreeMap<SmolStr, DeclaredAction>,
}

pub(super) struct DeclaredRead {
    pub input: Schema,
    pub item: Schema,
    pub pagination: Pagination,
}

pub(super) struct DeclaredAction {
    pub kinds: Vec<SmolStr>,
    pub input: Schema,
    pub result: Schema,
}

pub(super) fn check(manifest: &Manifest) -> Result<Schemas> {
    check_bytes("it", manifest, INPUT_BYTES)?;
    check_id("id", &manifest.id)?;
    if !manifest.id.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.".contains(letter)) {
        return Err(Error::bad_request("id takes only ASCII letters, digits, '-', '_' and '.'"));
    }
    check_id("displayName", &manifest.display_name)?;
    check_kinds("resourceKinds", &manifest.resource_kinds)?;
    check_names("eventTypes", &manifest.event_types)?;
    check_names("versionedEventTypes", &manifest.versioned_event_types)?;
    check_among("versionedEventTypes", &manifest.versioned_event_types, "eventTypes", &manifest.event_types)?;
    check_names("actions", manifest.actions.iter().map(|action| &action.id))?;
    check_names("dependencies", manifest.dependencies.iter().map(|dependency| &dependency.id))?;
    for dependency in &manifest.dependencies {
        semver::VersionReq::parse(&dependency.version).map_err(|error| {
            Error::bad_request(format!("the version of dependency {:?} is not a range: {error}", dependency.id))
        })?;
    }
    if manifest.secret_name.is_some() && manifest.config_schema.is_none() {
        return Err(Error::bad_request("secretName needs a configSchema, since only an account has a secret"));
    }
    manifest.assistance.iter().try_for_each(check_assistance)?;
    let optional = |field, schema: &Option<Json>| schema.as_ref().map(|it| Schema::compile(field, it)).transpose();
    let actions = manifest.actions.iter().map(|spec| Ok((spec.id.clone(), action(manifest, spec)?)));
    Ok(Schemas {
        config: optional("configSchema", &manifest.config_schema)?,
        resource_query: optional("resourceQuerySchema", &manifest.resource_query_schema)?,
        read: manifest.read.as_ref().map(read).transpose()?,
        actions: actions.collect::<Result<_>>()?,
    })
}

fn read(spec: &ReadSpec) -> Result<DeclaredRead> {
    Ok(DeclaredRead {
        input: Schema::compile("read.inputSchema", &spec.input_schema)?,
        item: Schema::compile("read.itemSchema", &spec.item_schema)?,
        pagination: spec.pagination,
    })
}

fn action(manifest: &Manifest, spec: &ActionSpec) -> Result<DeclaredAction> {
    let field = |name| format!("actions.{}.{name}", spec.id);
    check_text(&field("description"), Some(&spec.description))?;
    check_kinds(&field("resourceKinds"), &spec.resource_kinds)?;
    check_among(&field("resourceKinds"), &spec.resource_kinds, "resourceKinds", &manifest.resource_kinds)?;
    Ok(DeclaredAction {
        kinds: spec.resource_kinds.clone(),
        input: Schema::compile(&field("inputSchema"), &spec.input_schema)?,
        result: Schema::compile(&field("resultSchema"), &spec.result_schema)?,
    })
}

fn check_assistance(assistance: &Assistance) -> Result<()> {
    let Assistance { observe, prepare, notify_when, confirm_before } = assistance;
    let lists =
        [("observe", observe), ("prepare", prepare), ("notifyWhen", notify_when), ("confirmBefore", confirm_before)];
    for (name, texts) in lists {
        let field = format!("assistance.{name}");
        if texts.is_empty() || texts.iter().any(|text| text.trim().is_empty()) {
            return Err(Error::bad_request(format!("{field} takes 1 to {ADVICE_TEXTS} texts, none of them blank")));
        }
        check_size(&field, texts.len(), ADVICE_TEXTS, "texts")?;
        let longest = texts.iter().map(|text| text.chars().count()).max().unwrap_or(0);
        check_size(&format!("a text of {field}"), longest, ADVICE_CHARACTERS, "characters")?;
    }
    Ok(())
}

fn check_kinds(field: &str, kinds: &[SmolStr]) -> Result<()> {
    if kinds.is_empty() {
        return Err(Error::bad_request(format!("{field} is empty")));
    }
    check_names(field, kinds)
}

fn check_names<'a>(field: &str, names: impl IntoIterator<Item = &'a SmolStr>) -> Result<()> {
    let mut seen = BTreeSet::new();
    for name in names {
        check_id(&format!("a name in {field}"), name)?;
        if !seen.insert(name) {
            return Err(Error::bad_request(format!("{field} has {name:?} twice")));
        }
    }
    Ok(())
}

fn check_among(field: &str, names: &[SmolStr], list: &str, known: &[SmolStr]) -> Result<()> {
    match names.iter().find(|name| !known.contains(name)) {
        Some(name) => Err(Error::bad_request(format!("{field} has {name:?}, which is not among the {list}"))),
        None => Ok(()),
    }
}
