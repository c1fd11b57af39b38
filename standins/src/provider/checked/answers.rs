//! What a provider may answer. A page that breaks a rule is refused whole, and never trimmed.

use quittance_engine::{
    Error, Json, Result,
    limits::{PAGE_ITEMS, RESULT_BYTES, check_id, check_size, check_text},
};
use serde::Serialize;
use serde_json::Value;

use super::{
    manifest::{DeclaredAction, DeclaredRead},
    requests::{check_cursor, check_json, check_object},
};
use crate::provider::{
    Action, Collected, Delivered, Delivery, Draft, Event, Manifest, Pagination, Problem, ProviderError, Read, ReadPage,
    ResourcePage, ResourceQuery, Start,
};

pub(super) fn resources(query: &ResourceQuery, page: &ResourcePage) -> Result<()> {
    check_page("items", page.items.len(), page)?;
    check_advances(query.cursor.as_deref(), page.next_cursor.as_deref())?;
    for (index, resource) in page.items.iter().enumerate() {
        if resource.kind != query.kind {
            return Err(Error::bad_request(format!("items[{index}] is not a {}", query.kind)));
        }
        check_text(&format!("items[{index}].id"), Some(&resource.id))?;
        check_text(&format!("items[{index}].name"), Some(&resource.name))?;
    }
    Ok(())
}

pub(super) fn start(start: &Start) -> Result<()> {
    check_object("checkpoint", &start.checkpoint)?;
    start.position.iter().try_for_each(|position| check_id("position.partition", &position.partition))
}

pub(super) fn collected(manifest: &Manifest, checkpoint: &Json, page: &Collected) -> Result<()> {
    check_page("events", page.events.len(), page)?;
    check_object("nextCheckpoint", &page.next_checkpoint)?;
    if page.has_more && page.next_checkpoint.decode::<Value>().ok() == checkpoint.decode().ok() {
        return Err(Error::bad_request("hasMore is true, and nextCheckpoint has not moved"));
    }
    page.events.iter().enumerate().try_for_each(|(index, each)| {
        event(manifest, each).map_err(|error| Error::bad_request(format!("in events[{index}], {error}")))
    })
}

fn event(manifest: &Manifest, event: &Event) -> Result<()> {
    event.check()?;
    let event_type = event.event_type.as_ref();
    if let Some(stray) = event_type.filter(|it| !manifest.event_types.contains(it)) {
        return Err(Error::bad_request(format!("eventType {stray:?} is not among the manifest's eventTypes")));
    }
    match (event_type.is_some_and(|it| manifest.versioned_event_types.contains(it)), event.version.is_some()) {
        (true, false) => Err(Error::bad_request("the type is versioned, and objectId and version are missing")),
        (false, true) => Err(Error::bad_request("objectId and version are given, and the type is not versioned")),
        _ => Ok(()),
    }
}

pub(super) fn read(declared: &DeclaredRead, read: &Read, page: &ReadPage) -> Result<()> {
    check_page("items", page.items.len(), page)?;
    if page.next_cursor.is_some() && declared.pagination == Pagination::None {
        return Err(Error::bad_request("nextCursor is given, and the manifest declares no pagination"));
    }
    check_advances(read.cursor.as_deref(), page.next_cursor.as_deref())?;
    for (index, item) in page.items.iter().enumerate() {
        let item = declared.item.check(&format!("items[{index}]"), item)?;
        if item.get("id").and_then(Value::as_str).is_none_or(str::is_empty) {
            return Err(Error::bad_request(format!("items[{index}] needs an id, which is a string and not empty")));
        }
    }
    Ok(())
}

pub(super) fn draft(action: &Action, draft: &Draft) -> Result<()> {
    check_page("recipients", draft.recipients.len(), draft)?;
    if draft.recipients.is_empty() || draft.recipients.iter().any(|recipient| recipient.trim().is_empty()) {
        return Err(Error::bad_request("a draft must name its recipients"));
    }
    if action.source.is_wildcard() && !draft.only_to_sender {
        return Err(Error::bad_request("a reply from a wildcard source may go only to the original's sender"));
    }
    check_json("payload", &draft.payload)
}

/// It has been sent, so a part of the receipt that does not fit is left out, and is no failure.
pub(super) fn delivered(declared: &DeclaredAction, delivery: &Delivery, mut delivered: Delivered) -> Delivered {
    let fits = check_size("result", delivered.result.as_str().len(), RESULT_BYTES, "bytes")
        .and_then(|()| declared.result.check("result", &delivered.result));
    if fits.is_err() {
        let (provider, action) = (delivery.source.provider_id.as_str(), delivery.action.as_str());
        tracing::warn!(provider, action, "a delivery's result does not fit the manifest, and is left out");
        delivered.result = Json::null();
    }
    delivered.message_id.take_if(|id| check_id("messageId", id).is_err());
    delivered
}

fn check_page(field: &str, items: usize, page: &impl Serialize) -> Result<()> {
    check_size(field, items, PAGE_ITEMS, "entries")?;
    check_bytes("it", page, RESULT_BYTES)
}

pub(super) fn check_bytes(field: &str, message: &impl Serialize, limit: usize) -> Result<()> {
    let text = serde_json::to_vec(message).map_err(|error| Error::bad_request(error.to_string()))?;
    check_size(field, text.len(), limit, "bytes")
}

fn check_advances(cursor: Option<&str>, next: Option<&str>) -> Result<()> {
    if next.is_some() && next == cursor {
        return Err(Error::bad_request("nextCursor is the cursor that was given, so paging would never end"));
    }
    check_cursor("nextCursor", next)
}

pub(super) fn unfit(error: Error) -> ProviderError {
    ProviderError::new(Problem::BadData, format!("the provider's answer breaks the contract: {error}"))
}
