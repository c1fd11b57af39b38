//! What a provider may be asked.

use quittance_engine::{
    Error, Json, Result,
    limits::{INPUT_BYTES, check_depth, check_size, check_text},
};
use serde_json::{Map, Value};

use super::{
    CURSOR_BYTES, Checked,
    manifest::{DeclaredAction, DeclaredRead},
    schema::Schema,
};
use crate::provider::{
    Account, Action, Delivery, Pagination, Problem, ProviderError, ProviderResult, REPLY, Read, ResourceQuery, Source,
};

impl Checked {
    /// Refuses an account that does not fit the manifest, as `setup_required`. It does not try the login.
    pub fn check_account(&self, account: &Account) -> ProviderResult<()> {
        let setup = |error: Error| ProviderError::new(Problem::SetupRequired, error.message);
        if self.manifest.secret_name.is_none() && !account.secret.0.is_empty() {
            return Err(setup(Error::bad_request(format!("{} takes no secret", self.manifest.id))));
        }
        check_size("secret", account.secret.0.len(), INPUT_BYTES, "bytes").map_err(setup)?;
        self.schemas.config.iter().try_for_each(|schema| check_input("config", &account.config, schema)).map_err(setup)
    }

    /// Refuses a source that cannot be this provider's. It does not look whether there is one.
    pub fn check_source(&self, source: &Source) -> ProviderResult<()> {
        if source.provider_id != self.manifest.id {
            return Err(bad_request(format!("the source is not one of {}", self.manifest.id)));
        }
        check_text("the source's id", Some(&source.id)).map_err(unfit)?;
        self.check_kind(&source.kind)
    }

    /// The fields that the manifest's `resourceQuerySchema` requires and a query lacks.
    pub fn missing_fields(&self, query: &ResourceQuery) -> Vec<String> {
        let given: Map<String, Value> = serde_json::from_str(&query.query).unwrap_or_default();
        let required = self.schemas.resource_query.iter().flat_map(|schema| &schema.required);
        required.filter(|field| !given.contains_key(*field)).cloned().collect()
    }

    /// Refuses an action that is not declared for its source, or whose input does not fit.
    pub fn check_action(&self, action: &Action) -> ProviderResult<()> {
        let declared = self.declared_action(&action.source, &action.action)?;
        if action.action == REPLY && action.original.is_none() {
            return Err(bad_request("a reply needs the event that it answers".into()));
        }
        action.original.iter().try_for_each(|original| original.check()).map_err(unfit)?;
        check_input("input", &action.input, &declared.input).map_err(unfit)
    }

    pub(super) fn check_source_of(&self, account: &Account, source: &Source) -> ProviderResult<()> {
        if source.profile.as_ref().is_some_and(|profile| *profile != account.profile) {
            return Err(bad_request(format!("the source is not one of account {:?}", account.profile)));
        }
        self.check_source(source)
    }

    pub(super) fn check_resource_query(&self, query: &ResourceQuery) -> ProviderResult<()> {
        self.check_kind(&query.kind)?;
        check_size("query", query.query.len(), INPUT_BYTES, "bytes").map_err(unfit)?;
        check_cursor("cursor", query.cursor.as_deref()).map_err(unfit)?;
        let Some(schema) = &self.schemas.resource_query else { return Ok(()) };
        let setup = |message| Err(ProviderError::new(Problem::SetupRequired, message));
        let missing = self.missing_fields(query);
        if !missing.is_empty() {
            return setup(format!("query must be the text of a JSON object, and lacks {}", missing.join(", ")));
        }
        match if query.query.trim().is_empty() { "{}" } else { &query.query }.parse() {
            Ok(object) if is_object(&object) => check_input("query", &object, schema).map_err(unfit),
            _ => setup("query must be the text of a JSON object".into()),
        }
    }

    pub(super) fn check_read(&self, read: &Read) -> ProviderResult<&DeclaredRead> {
        let Some(declared) = &self.schemas.read else {
            return Err(ProviderError::new(Problem::Unsupported, format!("{} has nothing to read", self.manifest.id)));
        };
        if read.cursor.is_some() && declared.pagination == Pagination::None {
            return Err(bad_request(format!("the reads of {} have one page, and take no cursor", self.manifest.id)));
        }
        check_cursor("cursor", read.cursor.as_deref()).map_err(unfit)?;
        check_input("query", &read.query, &declared.input).map_err(unfit)?;
        Ok(declared)
    }

    pub(super) fn check_delivery(&self, account: &Account, delivery: &Delivery) -> ProviderResult<&DeclaredAction> {
        self.check_account(account)?;
        self.check_source_of(account, &delivery.source)?;
        check_json("payload", &delivery.payload).map_err(unfit)?;
        if delivery.key.len() != 32 || !delivery.key.bytes().all(|digit| digit.is_ascii_hexdigit()) {
            return Err(bad_request("a delivery's key is 32 hex digits".into()));
        }
        self.declared_action(&delivery.source, &delivery.action)
    }

    fn declared_action(&self, source: &Source, action: &str) -> ProviderResult<&DeclaredAction> {
        self.check_source(source)?;
        let Some(declared) = self.schemas.actions.get(action).filter(|it| it.kinds.contains(&source.kind)) else {
            let message = format!("{} has no action {action:?} for a {}", self.manifest.id, source.kind);
            return Err(ProviderError::new(Problem::Unsupported, message));
        };
        // A reply's target is the one event that it answers, however wide the source is.
        if source.is_wildcard() && action != REPLY {
            return Err(bad_request(format!("an action needs one {}, and not all of them", source.kind)));
        }
        Ok(declared)
    }

    fn check_kind(&self, kind: &str) -> ProviderResult<()> {
        let (id, kinds) = (&self.manifest.id, &self.manifest.resource_kinds);
        if kinds.iter().any(|known| known == kind) {
            return Ok(());
        }
        Err(bad_request(format!("{id} has no kind {kind:?}; its kinds are {}", kinds.join(", "))))
    }
}

pub(super) fn check_cursor(field: &str, cursor: Option<&str>) -> Result<()> {
    if cursor == Some("") {
        return Err(Error::bad_request(format!("{field} is empty; leave it out instead")));
    }
    check_size(field, cursor.map_or(0, str::len), CURSOR_BYTES, "bytes")
}

/// For JSON that goes to a provider, now or in a later call.
pub(super) fn check_json(field: &str, json: &Json) -> Result<()> {
    check_size(field, json.as_str().len(), INPUT_BYTES, "bytes")?;
    check_depth(field, json)
}

pub(super) fn check_object(field: &str, json: &Json) -> Result<()> {
    if !is_object(json) {
        return Err(Error::bad_request(format!("{field} is not a JSON object")));
    }
    check_json(field, json)
}

fn check_input(field: &str, json: &Json, schema: &Schema) -> Result<()> {
    check_object(field, json)?;
    schema.check(field, json).map(drop)
}

fn is_object(json: &Json) -> bool {
    json.as_str().trim_start().starts_with('{')
}

pub(super) fn unfit(error: Error) -> ProviderError {
    bad_request(error.message)
}

fn bad_request(message: String) -> ProviderError {
    ProviderError::new(Problem::BadRequest, message)
}
