//! Chooses among ready commands. Each runner has a lane with its slots and its rate. Owners take turns; within
//! an owner, the highest priority goes first, and then the task that has waited longest.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use super::{polls::Polls, rate::Pace};
use crate::{
    Catalog, OwnerId, Profile, RuntimeName, Seq, WaitingOn, board::TaskKey, decide::load::Load, workers::is_worker,
};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct LaneId(u32);

/// A steer runs within the slot of the turn that it steers, so its lane has no limit.
pub(crate) const STEERS: LaneId = LaneId(0);

/// Alerts run beside all else, so that neither a pause, a backlog nor a stop holds them.
pub(crate) const ALERTS: LaneId = LaneId(1);
const ALERTS_AT_ONCE: usize = 4;

/// A ready task's place in line. The fields are in the order that decides who goes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Offer {
    priority: Reverse<i32>,
    ticket: u64,
    task: Seq,
    owner: OwnerId,
    lane: LaneId,
}

pub(crate) struct Lanes {
    catalog: Arc<Catalog>,
    lanes: Vec<Lane>,
    running: usize,
    tickets: u64,
    draining: bool,
    paused: Arc<BTreeSet<RuntimeName>>,
}

struct Lane {
    runtime: RuntimeName,
    /// Zero if this host has no such runner.
    slots: usize,
    running: usize,
    is_paused: bool,
    pace: Option<Pace>,
    /// For a worker's runtime, the polls that offer it slots.
    polls: Option<Polls>,
    commands: usize,
    lines: BTreeMap<OwnerId, Line>,
    /// The owners that have a line, by the ticket of their next turn.
    turns: BTreeSet<(u64, OwnerId)>,
}

struct Line {
    turn: u64,
    offers: BTreeSet<Offer>,
}

impl Lanes {
    pub fn new(catalog: Arc<Catalog>) -> Self {
        let lanes = [usize::MAX, ALERTS_AT_ONCE].map(|slots| Lane { slots, ..Lane::new(&catalog, &"".into()) }).into();
        Self { catalog, lanes, running: 0, tickets: 0, draining: false, paused: Arc::default() }
    }

    pub fn lane_of(&mut self, runtime: &RuntimeName) -> LaneId {
        let index = self.lanes.iter().position(|lane| lane.runtime == *runtime).unwrap_or_else(|| {
            // Callers name workers' runtimes as they like, so the lanes of those that have gone quiet are reused.
            let index = self.lanes.iter().position(Lane::is_unused).unwrap_or(self.lanes.len());
            let lane = Lane { is_paused: self.paused.contains(runtime), ..Lane::new(&self.catalog, runtime) };
            self.lanes.splice(index..self.lanes.len().min(index + 1), [lane]);
            index
        });
        LaneId(index as u32)
    }

    /// Whether this host runs that runtime itself, and so can do that outside its lane.
    pub fn runs_here(&self, runtime: &RuntimeName) -> bool {
        self.catalog.profile(runtime).is_some()
    }

    pub fn offer(&mut self, lane: LaneId, (owner, task): TaskKey, priority: i32) -> Offer {
        let ticket = self.ticket();
        let offer = Offer { priority: Reverse(priority), ticket, task, owner, lane };
        let Lane { lines, turns, .. } = self.lane(lane);
        let line = lines.entry(owner).or_insert_with(|| {
            turns.insert((ticket, owner));
            Line { turn: ticket, offers: BTreeSet::new() }
        });
        line.offers.insert(offer);
        offer
    }

    pub fn withdraw(&mut self, offer: Offer) {
        let lane = self.lane(offer.lane);
        let Some(line) = lane.lines.get_mut(&offer.owner) else { return };
        line.offers.remove(&offer);
        if line.offers.is_empty() {
            lane.turns.remove(&(line.turn, offer.owner));
            lane.lines.remove(&offer.owner);
        }
    }

    /// Withdraws and gives the task that goes next, if any may.
    pub fn take_next(&mut self, now: Duration) -> Option<TaskKey> {
        self.lanes.iter_mut().filter_map(|lane| lane.pace.as_mut()).for_each(|pace| pace.advance_to(now));
        let offer = loop {
            let offer = self.best_offer()?;
            if self.lane(offer.lane).pace.as_mut().is_none_or(Pace::try_launch) {
                break offer;
            }
        };
        self.withdraw(offer);
        let turn = self.ticket();
        // A turn is spent only where it could have been used, or work on one runner would starve its owner on another.
        self.lanes
            .iter_mut()
            .filter(|lane| lane.is_open() && lane.serves(offer.owner))
            .for_each(|lane| lane.send_to_back(offer.owner, turn));
        Some((offer.owner, offer.task))
    }

    /// The polls of a worker's runtime.
    pub fn polls(&mut self, runtime: &RuntimeName) -> Option<&mut Polls> {
        let lane = self.lane_of(runtime);
        self.lane(lane).polls.as_mut()
    }

    /// Drops the polls that have been given something, which are answered with this batch.
    pub fn end_served_polls(&mut self) {
        self.lanes.iter_mut().filter_map(|lane| lane.polls.as_mut()).for_each(Polls::end_served);
    }

    pub fn count_command(&mut self, lane: LaneId, is_new: bool) {
        let lane = self.lane(lane);
        lane.commands = if is_new { lane.commands + 1 } else { lane.commands - 1 };
    }

    pub fn take_slot(&mut self, lane: LaneId, of_all: bool) {
        self.running += usize::from(of_all);
        self.lane(lane).running += 1;
    }

    pub fn free_slot(&mut self, lane: LaneId, of_all: bool) {
        self.running -= usize::from(of_all);
        self.lane(lane).running -= 1;
    }

    pub fn drain(&mut self) {
        self.draining = true;
    }

    /// Holds exactly these runners.
    pub fn pause(&mut self, runtimes: BTreeSet<RuntimeName>) {
        self.lanes.iter_mut().for_each(|lane| lane.is_paused = runtimes.contains(&lane.runtime));
        self.paused = Arc::new(runtimes);
    }

    pub fn paused(&self) -> Arc<BTreeSet<RuntimeName>> {
        Arc::clone(&self.paused)
    }

    /// Clears an offer to launch though no slot is free, which spends its share of the rate. Otherwise it says what
    /// else holds it.
    pub fn clear_past_capacity(&mut self, offer: Offer) -> Result<(), WaitingOn> {
        let draining = self.draining;
        match self.lane(offer.lane) {
            lane if draining || lane.is_paused => Err(WaitingOn::Paused),
            lane if lane.slots == 0 || !lane.serves(offer.owner) => Err(WaitingOn::Worker),
            lane => lane.pace.as_mut().is_none_or(Pace::try_launch).then_some(()).ok_or(WaitingOn::Rate),
        }
    }

    pub fn deadline(&self) -> Option<Duration> {
        self.lanes.iter().filter_map(Lane::resumes_at).min()
    }

    pub fn load(&self) -> Load {
        let in_use = self.lanes.iter().filter(|lane| lane.running > 0);
        Load { running: self.running, by_runtime: in_use.map(|lane| (lane.runtime.clone(), lane.running)).collect() }
    }

    /// What a ready command waits on, for each runner.
    pub fn reasons(&self) -> Vec<(RuntimeName, WaitingOn)> {
        let reason = |lane: &Lane| match lane {
            _ if self.draining => WaitingOn::Paused,
            Lane { slots: 0, .. } => WaitingOn::Worker,
            _ if lane.resumes_at().is_some() => WaitingOn::Rate,
            Lane { polls: Some(_), .. } if lane.is_open() && self.running < self.catalog.settings.max_running => {
                WaitingOn::Worker
            }
            _ => WaitingOn::Capacity,
        };
        self.lanes.iter().map(|lane| (lane.runtime.clone(), reason(lane))).collect()
    }

    fn best_offer(&self) -> Option<Offer> {
        let (steers, alerts) = (STEERS.0 as usize, ALERTS.0 as usize);
        let lanes = match self.running >= self.catalog.settings.max_running {
            _ if self.draining => &self.lanes[alerts..=alerts],
            true => &self.lanes[steers..=alerts],
            false => &self.lanes,
        };
        let open = lanes.iter().filter(|lane| lane.is_open());
        let (_, owner) = open.clone().filter_map(Lane::next_turn).min()?;
        open.filter(|lane| lane.serves(*owner)).filter_map(|lane| lane.lines.get(owner)?.offers.first()).min().copied()
    }

    fn lane(&mut self, lane: LaneId) -> &mut Lane {
        &mut self.lanes[lane.0 as usize]
    }

    fn ticket(&mut self) -> u64 {
        self.tickets += 1;
        self.tickets
    }
}

/// The most attempts of a runner at once, unless this host has no such runner.
pub fn slots_of(catalog: &Catalog, runtime: &RuntimeName) -> Option<usize> {
    let configured = catalog.settings.runners.get(runtime).and_then(|limits| limits.max_running).map(usize::from);
    let profile = catalog.profile(runtime).or(is_worker(runtime).then(Profile::default))?;
    Some(configured.or(profile.max_running).unwrap_or(usize::MAX))
}

impl Lane {
    fn new(catalog: &Catalog, runtime: &RuntimeName) -> Self {
        let limits = catalog.settings.runners.get(runtime).copied().unwrap_or_default();
        Self {
            runtime: runtime.clone(),
            polls: is_worker(runtime).then(Polls::default),
            commands: 0,
            slots: slots_of(catalog, runtime).unwrap_or(0),
            running: 0,
            is_paused: false,
            pace: limits.rate.and_then(Pace::new),
            lines: BTreeMap::new(),
            turns: BTreeSet::new(),
        }
    }

    fn serves(&self, owner: OwnerId) -> bool {
        self.polls.as_ref().is_none_or(|polls| polls.first_for(owner).is_some())
    }

    fn next_turn(&self) -> Option<&(u64, OwnerId)> {
        if self.polls.as_ref().is_some_and(Polls::is_empty) {
            return None;
        }
        self.turns.iter().find(|(_, owner)| self.serves(*owner))
    }

    fn is_unused(&self) -> bool {
        self.commands == 0 && self.pace.is_none() && self.polls.as_ref().is_some_and(Polls::is_empty)
    }

    fn is_open(&self) -> bool {
        !self.is_paused && self.has_room()
    }

    fn has_room(&self) -> bool {
        self.running < self.slots && self.resumes_at().is_none()
    }

    fn resumes_at(&self) -> Option<Duration> {
        self.pace.as_ref()?.resumes_at()
    }

    fn send_to_back(&mut self, owner: OwnerId, turn: u64) {
        if let Some(line) = self.lines.get_mut(&owner) {
            self.turns.remove(&(std::mem::replace(&mut line.turn, turn), owner));
            self.turns.insert((turn, owner));
        }
    }
}
