//! Reading the change feed.

use std::collections::{BTreeMap, btree_map::Entry};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::{
    HistoryStep, Reader,
    machines::{Subject, subject},
    page_limit,
};
use crate::{
    Error, ErrorCode, OwnerId, Result, Seq, log,
    request::ListChanges,
    tables::{LOG_HEADS, PRUNED_THROUGH},
};

/// One transition in an owner's feed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Change {
    /// Pass it as `after` to go on from here.
    pub cursor: String,
    /// The machine's kind.
    pub kind: SmolStr,
    /// The machine's id.
    pub id: String,
    /// The ids by which people know the machine.
    pub subject: Subject,
    /// What happened.
    #[serde(flatten)]
    pub step: HistoryStep,
}

/// A stretch of an owner's feed, without gaps.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Changes {
    /// Oldest first.
    pub items: Vec<Change>,
    /// Pass it as `after` to go on. A feed has no end.
    pub next_cursor: String,
}

impl Reader {
    /// The transitions after a cursor.
    pub fn changes(&self, owner: OwnerId, request: &ListChanges) -> Result<Changes> {
        let limit = page_limit(request.limit)?;
        let view = self.store.view()?;
        let head = view.get(&LOG_HEADS, &owner.0)?.unwrap_or_default();
        let mut position = match request.after.as_deref() {
            None => head,
            Some("start") => view.get(&PRUNED_THROUGH, &owner.0)?.unwrap_or_default(),
            Some(cursor) => self.position_of(owner, cursor, head)?,
        };
        let (mut items, mut subjects) = (Vec::new(), BTreeMap::<Seq, Subject>::new());
        while position < head && items.len() < limit {
            let entries = log::read_from(&view, owner, Seq(position.0 + 1))?;
            if entries.is_empty() {
                return Err(expired());
            }
            for entry in entries.into_iter().take(limit - items.len()) {
                if entry.position.0 != position.0 + 1 {
                    return Err(expired());
                }
                position = entry.position;
                let subject = match (subjects.entry(entry.machine), self.catalog.kind(&entry.kind)) {
                    (Entry::Occupied(known), _) => known.get().clone(),
                    (Entry::Vacant(slot), Ok(kind)) => {
                        slot.insert(kind.outline(&view, owner, entry.machine)?.map(subject).unwrap_or_default()).clone()
                    }
                    (Entry::Vacant(_), Err(_)) => Subject::new(),
                };
                let (cursor, kind, id) = (self.cursor(owner, position), entry.kind.clone(), entry.machine.to_string());
                items.push(Change { cursor, kind, id, subject, step: entry.into() });
            }
        }
        Ok(Changes { items, next_cursor: self.cursor(owner, position) })
    }

    fn cursor(&self, owner: OwnerId, position: Seq) -> String {
        format!("{}-{owner}-{position}", self.store.incarnation())
    }

    fn position_of(&self, owner: OwnerId, cursor: &str, head: Seq) -> Result<Seq> {
        let position = cursor.rsplit_once('-').and_then(|(_, position)| position.parse().ok()).map(Seq);
        let position =
            position.ok_or_else(|| Error::bad_request("after is neither a change's cursor nor \"start\""))?;
        if position > head || self.cursor(owner, position) != cursor { Err(expired()) } else { Ok(position) }
    }
}

fn expired() -> Error {
    let message = "the feed cannot go on from that cursor without a gap; list what you need, and begin again from now";
    Error::new(ErrorCode::CursorExpired, message)
}
