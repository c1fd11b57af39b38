//! What the callers have asked for and been told, kept apart from the store so that the two can be compared.

use std::collections::BTreeMap;

use quittance_engine::{
    CommandKey, NewCommand, OwnerId, Receipt, Seq, Timestamp, WaitingOn, machines::SmolStr, request::CommandRef,
};

use super::{errand::Gate, machines::Origin, world::Style};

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
    /// The modelled machine that submitted it, or the command that it answers.
    pub origin: Option<Origin>,
    /// Whether a request that could store it has been decided since it was last looked for.
    pub may_have_appeared: bool,
    /// The command as it was last seen on the disk.
    pub stored: Option<(CommandKey, Receipt)>,
    /// The command whose question it answers.
    pub answers: Option<Number>,
    pub is_asking: bool,
    pub answer_sent: bool,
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
    pub fn new(owner: OwnerId, name: CommandRef, request: NewCommand, style: Style) -> Self {
        Self {
            owner,
            name,
            request,
            style,
            errand: None,
            origin: None,
            may_have_appeared: false,
            stored: None,
            answers: None,
            is_asking: false,
            answer_sent: false,
            cancel_asked: false,
            cancel_acknowledged: false,
            abandon_asked: false,
            held: false,
        }
    }

    pub fn receipt(&self) -> Option<&Receipt> {
        self.stored.as_ref().map(|(_, receipt)| receipt)
    }

    /// Whether it is a caller who submits it.
    pub fn is_a_callers(&self) -> bool {
        self.errand.is_none() && (self.origin.is_none() || self.answers.is_some())
    }

    pub fn waits_for_a_worker(&self) -> bool {
        self.receipt().is_some_and(|receipt| receipt.waiting_on == Some(WaitingOn::Worker))
    }

    pub fn waits_for_capacity(&self) -> bool {
        self.receipt().is_some_and(|receipt| receipt.waiting_on == Some(WaitingOn::Capacity))
    }

    pub fn is_unfinished(&self) -> bool {
        self.receipt().is_some_and(|receipt| !receipt.state.is_finished())
    }

    /// Whether it is unfinished or asking, or has an errand that will submit it.
    pub fn is_open(&self) -> bool {
        self.is_unfinished()
            || self.is_asking
            || self.stored.is_none() && self.errand.as_ref().is_some_and(|errand| errand.stored.is_some())
    }
}

impl Ledger {
    pub fn pick(&self, choice: u8, filter: impl Fn(&Entry) -> bool) -> Option<Number> {
        pick(&self.commands, choice, filter)
    }

    pub fn named(&self, owner: OwnerId, name: &CommandRef) -> Option<Number> {
        self.commands.iter().rposition(|entry| {
            (entry.owner, &entry.name.command_id, &entry.name.task_id) == (owner, &name.command_id, &name.task_id)
        })
    }

    /// The command that carries `number` on: the last of its answers, or else itself.
    pub fn last_answer(&self, number: Number) -> &Entry {
        let answer = self.commands.iter().position(|entry| entry.answers == Some(number) && entry.stored.is_some());
        answer.map_or(&self.commands[number], |answer| self.last_answer(answer))
    }

    pub fn number_of(&self, key: CommandKey) -> Option<Number> {
        self.commands.iter().position(|entry| entry.stored.as_ref().is_some_and(|(stored, _)| *stored == key))
    }
}

/// One of the items that pass `filter`, or else of all, so that the unlikely request is made too.
pub(super) fn pick<T>(items: &[T], choice: u8, filter: impl Fn(&T) -> bool) -> Option<usize> {
    let fitting: Vec<_> = (0..items.len()).filter(|&index| filter(&items[index])).collect();
    if fitting.is_empty() || choice > 230 {
        return usize::from(choice).checked_rem(items.len());
    }
    Some(fitting[usize::from(choice) % fitting.len()])
}
