//! Keeps each task in order, and offers its first command to a runner's lane when nothing holds it.
//!
//! It is told of commands only after their steps are staged, so a refused input never reaches it. Its hash
//! maps are only looked up, never walked, so its choices repeat exactly.

mod lanes;
mod polls;
mod rate;

use std::{
    collections::{BTreeSet, VecDeque},
    sync::Arc,
    time::Duration,
};

use foldhash::{HashMap, HashSet};
use quittance_machines::{
    Machine, MachineRef,
    command::{Command, Relation},
};

pub(super) use self::lanes::slots_of;
use self::lanes::{LaneId, Lanes, Offer, STEERS};
use crate::{
    Catalog, CommandKey, CommandState, Error, ErrorCode, OwnerId, Seq, WaitingOn,
    board::{Head, Posting, TaskKey, queue_of},
    questions::is_question,
};

pub(crate) struct Scheduler {
    tasks: HashMap<TaskKey, TaskQueue>,
    /// Each waits in a line of its own, beside its task's.
    steers: BTreeSet<(TaskKey, Seq)>,
    pub lanes: Lanes,
    unfinished: HashMap<OwnerId, usize>,
    max_queued: usize,
    /// The tasks whose origin said to wait.
    parked: HashMap<(OwnerId, MachineRef), Vec<TaskKey>>,
    /// The only tasks that may launch, if there is such a rule.
    adopted: Option<HashSet<TaskKey>>,
    unposted: Vec<TaskKey>,
}

#[derive(Default)]
struct TaskQueue {
    /// Its unfinished commands, by rank and then oldest first.
    entries: VecDeque<Entry>,
    place: Place,
}

#[derive(Clone, Copy, PartialEq)]
struct Entry {
    rank: Rank,
    seq: Seq,
    lane: LaneId,
    /// Whether it counts against `max_running`, besides its runner's own limit.
    takes_slot: bool,
    priority: i32,
    status: Status,
}

/// An open question holds everything but answers.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Answer,
    Asking,
    Ordinary,
}

#[derive(Clone, Copy, PartialEq)]
enum Status {
    Asking,
    Ready,
    Timed,
    Running,
    Uncertain,
}

/// Where a task's first command waits, once it is ready.
#[derive(Clone, Copy, Default)]
enum Place {
    #[default]
    Nowhere,
    Offered(Offer),
    Parked(WaitingOn),
}

impl Scheduler {
    pub fn new(catalog: Arc<Catalog>) -> Self {
        Self {
            tasks: HashMap::default(),
            steers: BTreeSet::new(),
            unfinished: HashMap::default(),
            max_queued: catalog.settings.max_queued,
            parked: HashMap::default(),
            adopted: catalog.settings.only_submitted_tasks.then(HashSet::default),
            unposted: Vec::new(),
            lanes: Lanes::new(catalog),
        }
    }

    pub fn check_room(&self, owner: OwnerId) -> crate::Result<()> {
        let limit = self.max_queued;
        if self.unfinished.get(&owner).copied().unwrap_or(0) >= limit {
            let message =
                format!("{limit} commands are unfinished, which is max_queued; try again when some have ended");
            return Err(Error::new(ErrorCode::Overloaded, message));
        }
        Ok(())
    }

    pub fn is_busy(&self, task: TaskKey) -> bool {
        self.tasks.contains_key(&task) || self.steers.range((task, Seq(0))..=(task, Seq(u64::MAX))).next().is_some()
    }

    /// The task's command that has an attempt running.
    pub fn running(&self, task: TaskKey) -> Option<Seq> {
        self.tasks.get(&task)?.entries.front().filter(|head| head.status == Status::Running).map(|head| head.seq)
    }

    /// The task's commands that have open questions.
    pub fn asking(&self, task: TaskKey) -> Vec<Seq> {
        self.tasks.get(&task).map(|queue| queue.asking().collect()).unwrap_or_default()
    }

    /// The task's unfinished answers.
    pub fn answers(&self, task: TaskKey) -> Vec<Seq> {
        let entries = self.tasks.get(&task).into_iter().flat_map(|queue| &queue.entries);
        entries.take_while(|entry| entry.rank == Rank::Answer).map(|entry| entry.seq).collect()
    }

    /// Takes in a command's latest state.
    pub fn observe(&mut self, key: CommandKey, command: &Command) {
        // A machine's question holds nothing and launches nothing, so it can wait without taking memory.
        if is_question(&command.accepted.runtime) {
            return;
        }
        let (task, is_steer) = (queue_of(key, command), command.relation() == Some(Relation::Steers));
        if is_steer {
            let steer = ((key.owner, command.accepted.task), key.seq);
            if command.is_finished() {
                self.steers.remove(&steer)
            } else {
                self.steers.insert(steer)
            };
        }
        let after = (!command.is_finished()).then(|| Entry {
            rank: Rank::of(command),
            seq: key.seq,
            lane: if is_steer { STEERS } else { self.lanes.lane_of(&command.accepted.runtime) },
            takes_slot: !is_steer && !command.accepted.policy.directs,
            priority: command.accepted.policy.priority,
            status: Status::of(command),
        });
        let queue = self.tasks.entry(task).or_default();
        let head = queue.entries.front().copied();
        let before = queue.set(key.seq, after);
        if queue.entries.front().copied() != head
            && let Place::Offered(offer) = std::mem::take(&mut queue.place)
        {
            self.lanes.withdraw(offer);
        }
        if queue.entries.is_empty() {
            self.tasks.remove(&task);
        }
        self.count(key.owner, before, after);
        self.offer_head(task);
    }

    /// Lets a task launch on a host that launches only its own clients' tasks.
    pub fn adopt(&mut self, task: TaskKey) {
        if self.adopted.as_mut().is_some_and(|adopted| adopted.insert(task)) {
            self.offer_head(task);
        }
    }

    /// The next command to launch. The caller steps it or parks it.
    pub fn next(&mut self, now: Duration) -> Option<CommandKey> {
        let task = self.lanes.take_next(now)?;
        let queue = self.tasks.get_mut(&task)?;
        queue.place = Place::Nowhere;
        Some(CommandKey { owner: task.0, seq: queue.entries.front()?.seq })
    }

    /// Holds the command that [`Self::next`] gave until its origin steps.
    pub fn park(&mut self, key: CommandKey, command: &Command, reason: WaitingOn) {
        let task = queue_of(key, command);
        let Some(queue) = self.tasks.get_mut(&task) else { return };
        queue.place = Place::Parked(reason);
        if let Some(origin) = command.accepted.origin.clone() {
            self.parked.entry((key.owner, origin)).or_default().push(task);
        }
        self.unposted.push(task);
    }

    pub fn unpark(&mut self, owner: OwnerId, origin: MachineRef) {
        for task in self.parked.remove(&(owner, origin)).unwrap_or_default() {
            if let Some(queue) = self.tasks.get_mut(&task).filter(|queue| matches!(queue.place, Place::Parked(_))) {
                queue.place = Place::Nowhere;
                self.offer_head(task);
            }
        }
    }

    pub fn drain(&mut self) {
        self.lanes.drain();
    }

    pub fn deadline(&self) -> Option<Duration> {
        self.lanes.deadline()
    }

    /// What readers must learn of the changes since the last call.
    pub fn take_posting(&mut self) -> Posting {
        let head = |task: TaskKey| (task, self.tasks.get(&task).and_then(TaskQueue::head));
        let heads = std::mem::take(&mut self.unposted).into_iter().map(head).collect();
        Posting { heads, runners: self.lanes.reasons() }
    }

    fn offer_head(&mut self, task: TaskKey) {
        if self.unposted.last() != Some(&task) {
            self.unposted.push(task);
        }
        let Some(queue) = self.tasks.get_mut(&task) else { return };
        if let (Place::Nowhere, Some(head)) = (queue.place, queue.entries.front())
            && head.status == Status::Ready
            && self.adopted.as_ref().is_none_or(|adopted| adopted.contains(&task))
        {
            queue.place = Place::Offered(self.lanes.offer(head.lane, task, head.priority));
        }
    }

    fn count(&mut self, owner: OwnerId, before: Option<Entry>, after: Option<Entry>) {
        let running = |entry: Option<Entry>| entry.filter(|entry| entry.status == Status::Running);
        running(before).into_iter().for_each(|entry| self.lanes.free_slot(entry.lane, entry.takes_slot));
        running(after).into_iter().for_each(|entry| self.lanes.take_slot(entry.lane, entry.takes_slot));
        if let (Some(entry), None) | (None, Some(entry)) = (before, after) {
            self.lanes.count_command(entry.lane, after.is_some());
            let count = self.unfinished.entry(owner).or_default();
            *count = if after.is_some() { *count + 1 } else { count.saturating_sub(1) };
            if *count == 0 {
                self.unfinished.remove(&owner);
            }
        }
    }
}

impl TaskQueue {
    /// Adds, replaces or removes the entry for `seq`, and gives the one before.
    fn set(&mut self, seq: Seq, entry: Option<Entry>) -> Option<Entry> {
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

    fn asking(&self) -> impl Iterator<Item = Seq> {
        let from = self.entries.partition_point(|entry| entry.rank < Rank::Asking);
        self.entries.range(from..).take_while(|entry| entry.rank == Rank::Asking).map(|entry| entry.seq)
    }

    /// `None` if nothing in the task is queued.
    fn head(&self) -> Option<Head> {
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
        Some(Head { seq: head.seq, waits_on, holds_on })
    }
}

impl Rank {
    fn of(command: &Command) -> Self {
        match (command.state, command.relation()) {
            (CommandState::AwaitingUser, _) => Self::Asking,
            (_, Some(Relation::Answers)) => Self::Answer,
            _ => Self::Ordinary,
        }
    }
}

impl Status {
    fn of(command: &Command) -> Self {
        match command.state {
            CommandState::Queued if command.wake_at.is_some() => Self::Timed,
            CommandState::Queued => Self::Ready,
            CommandState::RecoveryRequired => Self::Uncertain,
            CommandState::AwaitingUser => Self::Asking,
            _ => Self::Running,
        }
    }
}
