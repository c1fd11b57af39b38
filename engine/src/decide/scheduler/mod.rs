//! Keeps each task in order, and offers its first command to a runner's lane when nothing holds it.
//!
//! It is told of commands only after their steps are staged, so a refused input never reaches it. Its hash
//! maps are only looked up, never walked, so its choices repeat exactly.

mod lanes;
mod polls;
mod queue;
mod rate;

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use foldhash::{HashMap, HashSet};
use quittance_machines::{
    Machine, MachineRef,
    command::{Command, Relation},
};

pub(super) use self::lanes::slots_of;
use self::{
    lanes::{ALERTS, Lanes, STEERS},
    queue::{Entry, Place, Rank, Status, TaskQueue},
};
use crate::{
    Catalog, CommandKey, Error, ErrorCode, OwnerId, Seq, WaitingOn,
    board::{Posting, TaskKey, queue_of},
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
    paused: HashSet<TaskKey>,
    unposted: Vec<TaskKey>,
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
            paused: HashSet::default(),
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
        let is_alert = command.accepted.policy.alerts && self.lanes.runs_here(&command.accepted.runtime);
        let own_lane = is_steer.then_some(STEERS).or(is_alert.then_some(ALERTS));
        let after = (!command.is_finished()).then(|| Entry {
            rank: Rank::of(command),
            seq: key.seq,
            lane: own_lane.unwrap_or_else(|| self.lanes.lane_of(&command.accepted.runtime)),
            takes_slot: own_lane.is_none() && !command.accepted.policy.directs,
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

    /// A steer has a line of its own, so it still reaches the turn that is running.
    pub fn pause_task(&mut self, task: TaskKey, pause: bool) {
        if pause {
            self.paused.insert(task)
        } else {
            self.paused.remove(&task)
        };
        if let Some(queue) = self.tasks.get_mut(&task).filter(|_| pause)
            && let Place::Offered(offer) = queue.place
        {
            queue.place = Place::Nowhere;
            self.lanes.withdraw(offer);
        }
        self.offer_head(task);
    }

    /// Clears a queued command to launch though no slot is free, or says what else holds it.
    pub fn clear_past_capacity(&mut self, key: CommandKey, command: &Command) -> Result<(), WaitingOn> {
        let queue = self.tasks.get(&queue_of(key, command)).ok_or(WaitingOn::Task)?;
        match (queue.head(false), queue.place) {
            (Some(head), Place::Offered(offer)) if head.seq == key.seq => self.lanes.clear_past_capacity(offer),
            (Some(head), _) if head.seq == key.seq => Err(head.waits_on.unwrap_or(WaitingOn::Task)),
            (head, _) => Err(head.map_or(WaitingOn::Task, |head| head.holds_on)),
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
        let head =
            |task: TaskKey| (task, self.tasks.get(&task).and_then(|queue| queue.head(self.paused.contains(&task))));
        let heads = std::mem::take(&mut self.unposted).into_iter().map(head).collect();
        Posting { heads, runners: self.lanes.reasons(), paused_runners: self.lanes.paused() }
    }

    fn offer_head(&mut self, task: TaskKey) {
        if self.unposted.last() != Some(&task) {
            self.unposted.push(task);
        }
        let Some(queue) = self.tasks.get_mut(&task) else { return };
        if let (Place::Nowhere, Some(head)) = (queue.place, queue.entries.front())
            && head.status == Status::Ready
            && !self.paused.contains(&task)
            && (head.lane == ALERTS || self.adopted.as_ref().is_none_or(|adopted| adopted.contains(&task)))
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
