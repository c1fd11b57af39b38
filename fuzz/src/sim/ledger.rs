//! What the callers have asked for and been told, kept apart from the store so that the two can be compared.

use std::collections::BTreeMap;

use quittance_engine::{
    CommandKey, NewCommand, OwnerId, Receipt, Seq, Timestamp, machines::SmolStr, request::CommandRef,
};

use super::{errand::Gate, world::Style};

/// A command's place in the ledger. Its id is `c` and this number.
pub(super) type Number = usize;

pub(super) const OWNERS: [OwnerId; 2] = [OwnerId(0), OwnerId(7)];

#[derive(Default)]
pub(super) struct Ledger {
    pub commands: Vec<Entry>,
    /// Each owner's place in their change feed.
    pub cursors: BTreeMap<OwnerId, String>,
    /// Each machine's state, going by the feed alone.
    pub feed_states: BTreeMap<(OwnerId, String), SmolStr>,
    /// How many commits the store held when it was last compared.
    pub compared_at: u64,
}

pub(super) struct Entry {
    pub owner: OwnerId,
    pub name: CommandRef,
    pub request: NewCommand,
    pub style: Style,
    pub errand: Option<ErrandEntry>,
    /// Whether a request that could store it has been decided since it was last looked for.
    pub may_have_appeared: bool,
    /// The command as it was last seen on the disk.
    pub stored: Option<(CommandKey, Receipt)>,
    pub cancel_asked: bool,
    pub cancel_acknowledged: bool,
    pub abandon_asked: bool,
    /// It may have run in the store that this one was restored from, and its owner has not released it.
    pub held: bool,
}

pub(super) struct ErrandEntry {
    pub due: Timestamp,
    /// Its start is refused, so nothing of it may ever be stored.
    pub is_botched: bool,
    /// Its number and gate, as last seen on the disk.
    pub stored: Option<(Seq, Gate)>,
}

impl Entry {
    pub fn receipt(&self) -> Option<&Receipt> {
        self.stored.as_ref().map(|(_, receipt)| receipt)
    }

    pub fn is_unfinished(&self) -> bool {
        self.receipt().is_some_and(|receipt| !receipt.state.is_finished())
    }

    /// Whether it is unfinished, or has an errand that will submit it.
    pub fn is_open(&self) -> bool {
        self.is_unfinished()
            || self.stored.is_none() && self.errand.as_ref().is_some_and(|errand| errand.stored.is_some())
    }
}

impl Ledger {
    /// One of the commands that pass `filter`, or else of all, so that the unlikely request is made too.
    pub fn pick(&self, choice: u8, filter: impl Fn(&Entry) -> bool) -> Option<Number> {
        let fitting: Vec<_> = (0..self.commands.len()).filter(|&number| filter(&self.commands[number])).collect();
        if fitting.is_empty() || choice > 230 {
            return usize::from(choice).checked_rem(self.commands.len());
        }
        Some(fitting[usize::from(choice) % fitting.len()])
    }

    pub fn number_of(&self, key: CommandKey) -> Option<Number> {
        self.commands.iter().position(|entry| entry.stored.as_ref().is_some_and(|(stored, _)| *stored == key))
    }
}
