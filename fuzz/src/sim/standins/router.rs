//! An outside Router, whose plans may be good, stale, replayed or made up.

use std::time::Duration;

use quittance_engine::Seq;
use quittance_standins::{
    Id,
    coordination::{
        protocol::{Action, Commit, Snapshot},
        router::plan,
    },
    event::EventMachine,
};

use super::{Past, Request};

#[derive(Clone, Default)]
pub(in crate::sim) struct Router {
    /// Those that it was given, each with the version of the settings then.
    pub snapshots: Vec<(Snapshot, u64)>,
    /// Those that it has sent, and whether each was made up.
    plans: Vec<(Commit, bool)>,
}

impl Past {
    pub(super) fn route(&mut self, what: u8, choice: u8) -> Request {
        let Router { snapshots, plans } = &self.router;
        let Some((latest, _)) = snapshots.last() else { return Request::Snapshot };
        let (earlier, _) = &snapshots[usize::from(choice) % snapshots.len()];
        let good = plan(latest, Duration::ZERO);
        let assessing = |event_ids| Commit { actions: vec![Action::Assess { event_ids }], ..good.clone() };
        let all: Vec<_> = latest.events.iter().map(|fact| fact.id.clone()).collect();
        let unlisted = self.events.keys().rev().map(|&seq| Id::of::<EventMachine>(seq)).find(|id| !all.contains(id));
        let (plan, is_forged) = match (what % 16, plans.iter().rev().cycle().nth(usize::from(choice % 3))) {
            (0..=2, Some((sent, is_forged))) => (sent.clone(), *is_forged),
            (3, _) => (plan(earlier, Duration::ZERO), false),
            (4, _) => (assessing(vec![unlisted.unwrap_or(Id::of::<EventMachine>(Seq(0)))]), true),
            (5, _) if !all.is_empty() => (assessing([&all[..], &all[..1]].concat()), true),
            (6 | 7, _) if !all.is_empty() => (assessing(all), false),
            _ => return self.route_well(),
        };
        self.commit(plan, is_forged)
    }

    /// Its next move when all goes well.
    pub(super) fn route_well(&mut self) -> Request {
        let is_unused =
            |snapshot: &Snapshot| !self.router.plans.iter().any(|(plan, _)| plan.snapshot_id == snapshot.id);
        match self.router.snapshots.last().filter(|(snapshot, _)| is_unused(snapshot)) {
            Some((snapshot, _)) => self.commit(plan(snapshot, Duration::ZERO), false),
            None => Request::Snapshot,
        }
    }

    fn commit(&mut self, plan: Commit, is_forged: bool) -> Request {
        let Router { snapshots, plans } = &mut self.router;
        let is_current =
            |(latest, version): &(Snapshot, u64)| latest.id == plan.snapshot_id && *version == self.settings.version;
        let is_spent = plans.iter().any(|(sent, _)| {
            sent.snapshot_id == plan.snapshot_id && self.answered.contains_key(&Request::key_of_plan(sent))
        });
        // An earlier sending may have been carried out, with its reply lost.
        let is_replay = plans.iter().any(|(sent, _)| *sent == plan);
        let is_doomed = is_forged || !is_replay && (is_spent || !snapshots.last().is_some_and(is_current));
        plans.push((plan.clone(), is_forged));
        Request::Commit { plan, is_doomed }
    }
}
