//! What needs a person.

use std::ops::Bound;

use quittance_machines::{Concern, SmolStr};
use quittance_store::{Order, Scan};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    MachineSummary, Page, Reader,
    machines::{Subject, summary},
    page_limit,
    window::Window,
};
use crate::{
    Error, OwnerId, Result, Seq, Timestamp,
    limits::clip,
    request::{ListAttention, ListOwners},
    tables::ATTENTION,
};

/// A machine that needs a person.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Attention {
    /// Its kind.
    pub kind: SmolStr,
    /// Its id within the kind.
    pub id: String,
    /// Its state.
    pub state: SmolStr,
    /// The ids by which people know it.
    pub subject: Subject,
    /// Why it needs them.
    pub concern: Concern,
    /// The beginning of its question, or what is known of the trouble.
    pub message: String,
    /// Since when.
    pub since: Timestamp,
}

impl Attention {
    pub(crate) fn new(machine: MachineSummary, concern: Concern, since: Timestamp) -> Self {
        let MachineSummary { kind, id, state, subject, problem } = machine;
        let mut message = problem.unwrap_or_else(|| format!("it is {state}"));
        clip(&mut message);
        Self { kind, id, state, subject, concern, message, since }
    }
}

impl Reader {
    /// A page of the owners who have something that needs them, in order.
    pub fn owners_in_need(&self, request: &ListOwners) -> Result<Page<OwnerId>> {
        let first = request.cursor.as_deref().map_or(Ok(0), str::parse);
        let mut next = Some(first.map_err(|_| Error::bad_request("cursor is not a nextCursor of this list"))?);
        let (view, limit, mut items) = (self.store.view()?, page_limit(request.limit)?, Vec::new());
        while let Some(owner) = next.filter(|_| items.len() < limit) {
            let scan = Scan { prefix: &(), from: Bound::Included(&(owner, 0)), order: Order::Ascending, limit: 1 };
            let found = view.scan(&ATTENTION, scan)?.pop().map(|((owner, _), _)| owner);
            items.extend(found.map(OwnerId));
            next = found.and_then(|owner| owner.checked_add(1));
        }
        Ok(Page { items, next_cursor: next.map(|owner| owner.to_string()) })
    }

    /// A page of the machines that need a person, newest first.
    pub fn attention(&self, owner: OwnerId, request: &ListAttention) -> Result<Page<Attention>> {
        let view = self.store.view()?;
        let candidates = |before, limit| {
            let scan =
                Scan { prefix: &owner.0, from: Bound::Excluded(&(owner.0, before)), order: Order::Descending, limit };
            Ok(view.scan(&ATTENTION, scan)?.into_iter().map(|((_, seq), entry)| (Seq(seq), entry)).collect())
        };
        Window::new(request.cursor.as_deref(), request.limit)?.fill(candidates, |seq, (kind, concern, since)| {
            if request.concern.is_some_and(|wanted| wanted != concern) {
                return Ok(None);
            }
            let machine = match self.catalog.kind(&kind) {
                Ok(kind) => kind.outline(&view, owner, seq)?.map(|outline| summary(kind, seq, outline)),
                Err(_) => {
                    let problem = Some("it belongs to a program that has this kind of machine".into());
                    Some(MachineSummary {
                        kind,
                        id: seq.to_string(),
                        state: "unknown".into(),
                        subject: Subject::new(),
                        problem,
                    })
                }
            };
            Ok(machine.map(|machine| (Attention::new(machine, concern, since), 0)))
        })
    }
}
