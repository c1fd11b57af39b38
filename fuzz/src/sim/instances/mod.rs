//! The model of an embedder's state machine: what it has taken, and what it has yet to hear.

mod callers;
mod clerk;
mod feed;

use std::collections::{BTreeMap, BTreeSet, VecDeque};

pub(super) use callers::Request;
pub(super) use clerk::{Clerk, Deed, Heard, Order, Word};
use quittance_engine::{OwnerId, Seq, Timestamp, machines::SmolStr};

use super::ledger::Number;

#[derive(Clone)]
pub(super) struct Instance {
    pub owner: OwnerId,
    pub id: String,
    /// Every order that a caller has made up for it, any of which may be sent again.
    sent: Vec<Order>,
    /// Whether one of them gives it a flaw.
    pub may_be_flawed: bool,
    pub past: Past,
}

/// What a restore takes back.
#[derive(Clone, Default)]
pub(super) struct Past {
    pub seq: Option<Seq>,
    pub is_parked: bool,
    pub is_closed: bool,
    pub is_held: bool,
    /// Whether it has been sent an order that cancels something.
    pub may_cancel: bool,
    /// Whether it has taken a step since its diary was read.
    pub has_moved: bool,
    pub diary: Vec<Heard>,
    pub timers: BTreeMap<SmolStr, Timestamp>,
    /// What has happened to its commands and is not in its diary, oldest first.
    pub owed: VecDeque<(SmolStr, Word, Number)>,
    /// Its commands that have been cancelled. A question that one of them ends with is withdrawn at once.
    cancelled: BTreeSet<Number>,
}

impl Instance {
    pub fn unfinished(&self) -> Option<String> {
        let Past { is_parked, timers, .. } = &self.past;
        (*is_parked || !timers.is_empty()).then(|| match is_parked {
            true => format!("{} is still parked", self.id),
            false => format!("the timers of {} never fire: {timers:?}", self.id),
        })
    }
}

impl Past {
    /// The order that it has taken under `key`.
    pub fn taken_as(&self, key: usize) -> Option<&Order> {
        self.diary.iter().find_map(|heard| match heard {
            Heard::Order(order, _) if order.key == key => Some(order),
            _ => None,
        })
    }
}
