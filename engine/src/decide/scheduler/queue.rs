//! One task's unfinished commands, in the order in which they may launch.

use std::collections::VecDeque;

use quittance_machines::command::{Command, Relation};

use super::lanes::{LaneId, Offer};
use crate::{CommandState, Seq, WaitingOn, board::Head};

#[derive(Default)]
pub(super) struct TaskQueue {
    /// Its unfinished commands, by rank and then oldest first.
    pub entries: VecDeque<Entry>,
    pub place: Place,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Entry {
    pub rank: Rank,
    pub seq: Seq,
    pub lane: LaneId,
    /// Whether it counts against `max_running`, besides its runner's own limit.
    pub takes_slot: bool,
    pub priority: i32,
    pub status: Status,
}

/// An open question holds everything but answers.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Rank {
    Answer,
    Asking,
    Ordinary,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Status {
    Asking,
    Ready,
    Timed,
    Running,
    Uncertain,
}

/// Where a task's first command waits, once it is ready.
#[derive(Clone, Copy, Default)]
pub(super) enum Place {
    #[default]
    Nowhere,
    Offered(Offer),
    Parked(WaitingOn),
}

impl TaskQueue {
    /// Adds, replaces or removes the entry for `seq`, and gives the one before.
    pub fn set(&mut self, seq: Seq, entry: Option<Entry>) -> Option<Entry> {
        let found = [Rank::Ordinary, Rank::Answer, Rank::Asking].into_iter().find_map(|rank| self.find(rank, seq).ok());
        let before = found.and_then(|index| self.entries.remove(index));
        if let Some((entry, Err(index))) = entry.map(|entry| (entry, self.find(entry.rank, seq))) {
            self.entries.insert(index, entry);
        }
        before
    }

    fn find(&self, rank: Rank, seq: Seq) -> Result<usize, usize> {
        self.entries.binary_search_by_key(&(rank, seq), |entry| (entry.rank, entry.seq))
    }

    pub fn asking(&self) -> impl Iterator<Item = Seq> {
        let from = self.entries.partition_point(|entry| entry.rank < Rank::Asking);
        self.entries.range(from..).take_while(|entry| entry.rank == Rank::Asking).map(|entry| entry.seq)
    }

    /// `None` if nothing in the task is queued.
    pub fn head(&self, is_paused: bool) -> Option<Head> {
        let head = self.entries.front()?;
        let waits_on = match (head.status, self.place) {
            (Status::Running | Status::Uncertain | Status::Asking, _) if self.entries.len() == 1 => return None,
            (Status::Timed, _) => Some(WaitingOn::Time),
            (Status::Ready, Place::Parked(reason)) => Some(reason),
            (Status::Ready, Place::Nowhere) => Some(WaitingOn::Paused),
            _ => None,
        };
        let holds_on = match (head.status, self.asking().next()) {
            (Status::Uncertain, _) => WaitingOn::Recovery,
            (_, Some(_)) => WaitingOn::Question,
            (_, None) => WaitingOn::Task,
        };
        Some(Head { seq: head.seq, waits_on, holds_on, is_paused })
    }
}

impl Rank {
    pub fn of(command: &Command) -> Self {
        match (command.state, command.relation()) {
            (CommandState::AwaitingUser, _) => Self::Asking,
            (_, Some(Relation::Answers)) => Self::Answer,
            _ => Self::Ordinary,
        }
    }
}

impl Status {
    pub fn of(command: &Command) -> Self {
        match command.state {
            CommandState::Queued if command.wake_at.is_some() => Self::Timed,
            CommandState::Queued => Self::Ready,
            CommandState::RecoveryRequired => Self::Uncertain,
            CommandState::AwaitingUser => Self::Asking,
            _ => Self::Running,
        }
    }
}
