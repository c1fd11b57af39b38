//! One turn of a transcript, merged from history pages and live events that come in any order.
//!
//! Items are keyed by identity and ordered by native position. One without a position stays beside the
//! neighbour that it was seen with. Nothing is ever taken as deleted, shortened or reopened.

mod turns;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;
pub use turns::Turns;

/// One message, tool call or the like.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Item {
    /// Its identity within the turn. Equal text does not make two items one.
    pub id: SmolStr,
    /// Its place in the runner's own history, once it has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub position: Option<u64>,
    /// What it is, such as `user`, `agent`, `reasoning` or `tool`.
    pub kind: SmolStr,
    /// What it says.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
}

/// What one source showed of a turn: a page of history, or a live event.
#[derive(Clone, Debug, Default)]
pub struct Observation {
    /// The thread that its positions belong to.
    pub thread_id: Option<SmolStr>,
    /// The runner's name for the turn.
    pub turn_id: Option<SmolStr>,
    /// Neighbours, in the source's order.
    pub items: Vec<Item>,
    /// Whether it showed that the turn is over. An answer that sees this has the turn's other questions withdrawn.
    pub has_ended: bool,
}

/// All that has been seen of one turn.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Turn {
    thread_id: Option<SmolStr>,
    retired_threads: Vec<SmolStr>,
    turn_id: Option<SmolStr>,
    has_ended: bool,
    is_superseded: bool,
    entries: BTreeMap<SmolStr, Entry>,
    /// The item that the next live one follows.
    tail: Option<SmolStr>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Entry {
    item: Item,
    arrival: usize,
    after: Option<SmolStr>,
    before: Option<SmolStr>,
}

impl Turn {
    /// Takes in an observation. The cost follows the observation's size, and not the turn's.
    pub fn merge(&mut self, observation: Observation) {
        if self.is_superseded || !self.enter_thread(observation.thread_id) {
            return;
        }
        self.turn_id = self.turn_id.take().or(observation.turn_id);
        self.has_ended |= observation.has_ended;
        let ids: Vec<_> = observation.items.iter().map(|item| item.id.clone()).collect();
        for (index, item) in observation.items.into_iter().enumerate() {
            let before = index.checked_sub(1).and_then(|index| ids.get(index));
            self.take(item, before, ids.get(index + 1));
        }
    }

    /// Appends streamed text to an item. After the turn's end it can only be late, so it is dropped.
    pub fn extend(&mut self, id: SmolStr, kind: SmolStr, delta: &str) {
        if self.has_ended || self.is_superseded {
            return;
        }
        self.take(Item { id: id.clone(), kind, ..Item::default() }, None, None);
        // An item with a position is whole, and already holds this text.
        if let Some(entry) = self.entries.get_mut(&id).filter(|entry| entry.item.position.is_none()) {
            entry.item.text.get_or_insert_default().push_str(delta);
        }
    }

    /// Takes in all that another copy has seen.
    pub fn absorb(&mut self, other: &Self) {
        let (thread_id, turn_id) = (other.thread_id.clone(), other.turn_id.clone());
        let items = other.items().into_iter().cloned().collect();
        self.merge(Observation { thread_id, turn_id, items, has_ended: other.has_ended });
    }

    /// Drops the turn for good. Whatever is seen of it later is ignored.
    pub fn supersede(&mut self) {
        *self = Self { turn_id: self.turn_id.take(), is_superseded: true, ..Self::default() };
    }

    /// The runner's name for it.
    pub fn turn_id(&self) -> Option<&SmolStr> {
        self.turn_id.as_ref()
    }

    /// Whether its real end has been seen.
    pub fn has_ended(&self) -> bool {
        self.has_ended
    }

    /// Its items in order.
    pub fn items(&self) -> Vec<&Item> {
        let mut entries: Vec<_> = self.entries.values().collect();
        entries.sort_unstable_by_key(|entry| (entry.item.position.is_none(), entry.item.position, entry.arrival));
        let (mut followers, mut leaders) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, Vec<_>>::new());
        let trails_a_position = trailing(&entries);
        for entry in entries.iter().copied().filter(|entry| entry.item.position.is_none()) {
            match (&entry.after, entry.before.as_ref().filter(|_| !trails_a_position.contains(&entry.item.id))) {
                (_, Some(neighbour)) => leaders.entry(neighbour).or_default().push(entry),
                (Some(neighbour), None) => followers.entry(neighbour).or_default().push(entry),
                (None, None) => {}
            }
        }
        // Positioned items come first, each with those that hang on it. What hangs on none follows as it arrived.
        let (mut ordered, mut is_placed) = (Vec::with_capacity(entries.len()), vec![false; entries.len()]);
        let mut stack: Vec<_> = entries.into_iter().rev().map(|entry| (entry, false)).collect();
        while let Some((entry, is_ready)) = stack.pop() {
            if is_ready {
                ordered.push(&entry.item);
            } else if is_placed.get_mut(entry.arrival).is_some_and(|is_placed| !std::mem::replace(is_placed, true)) {
                let [followers, leaders] = [&followers, &leaders].map(|hanging| {
                    hanging.get(&entry.item.id).into_iter().flatten().rev().map(|&entry| (entry, false))
                });
                stack.extend(followers.chain([(entry, true)]).chain(leaders));
            }
        }
        ordered
    }

    fn take(&mut self, item: Item, previous: Option<&SmolStr>, next: Option<&SmolStr>) {
        let (id, arrival) = (item.id.clone(), self.entries.len());
        let is_new = !self.entries.contains_key(&id);
        // A live event names no neighbour, but it was seen right after the last one.
        let after_tail = self.tail.clone().filter(|_| is_new && previous.is_none() && next.is_none());
        if let Some(tail) = after_tail.as_ref().and_then(|tail| self.entries.get_mut(tail)) {
            tail.before.get_or_insert(id.clone());
        }
        let tail_position = self.tail.as_ref().and_then(|tail| self.entries.get(tail)?.item.position);
        if is_new && (item.position.is_none() || item.position >= tail_position) {
            self.tail = Some(id.clone());
        }
        let blank = Item { id: id.clone(), kind: item.kind, ..Item::default() };
        let entry = self.entries.entry(id).or_insert(Entry { item: blank, arrival, after: after_tail, before: None });
        entry.after = previous.cloned().or(entry.after.take());
        entry.before = next.cloned().or(entry.before.take());
        entry.item.position = item.position.or(entry.item.position);
        if item.text.as_ref().map(String::len) >= entry.item.text.as_ref().map(String::len) {
            entry.item.text = item.text;
        }
    }

    /// False for a thread that has been replaced. A new one voids the old positions, and keeps the old order.
    fn enter_thread(&mut self, thread_id: Option<SmolStr>) -> bool {
        let Some(thread_id) = thread_id.filter(|new| Some(new) != self.thread_id.as_ref()) else { return true };
        if self.retired_threads.contains(&thread_id) {
            return false;
        }
        if let Some(old) = self.thread_id.replace(thread_id) {
            self.retired_threads.push(old);
            let items = self.items().into_iter().map(|item| Item { position: None, ..item.clone() }).collect();
            (self.entries, self.tail) = (BTreeMap::new(), None);
            self.merge(Observation { items, ..Observation::default() });
        }
        true
    }
}

/// The items that were seen after a positioned one, directly or through others. Any other can only be placed by
/// what came after it.
fn trailing<'a>(entries: &[&'a Entry]) -> BTreeSet<&'a SmolStr> {
    let (positioned, loose): (Vec<&Entry>, Vec<&Entry>) =
        entries.iter().partition(|entry| entry.item.position.is_some());
    let mut next = BTreeMap::<_, Vec<_>>::new();
    for entry in loose {
        next.entry(entry.after.as_ref()).or_default().push(&entry.item.id);
    }
    let (mut found, mut open) = (BTreeSet::new(), positioned.iter().map(|entry| &entry.item.id).collect::<Vec<_>>());
    while let Some(id) = open.pop() {
        let followers = next.remove(&Some(id)).unwrap_or_default();
        found.extend(&followers);
        open.extend(followers);
    }
    found
}
