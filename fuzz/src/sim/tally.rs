//! What runs have reached.

use std::collections::BTreeMap;

use quittance_engine::{
    machines::{Machine, Transition, command::Command, transitions},
    read::Change,
};

/// Counts over any number of runs.
#[derive(Clone, Debug, Default)]
pub struct Tally {
    /// Starts after a crash.
    pub recoveries: u64,
    /// Batches that reached the disk.
    pub commits: u64,
    /// Work that really began.
    pub executions: u64,
    reached: BTreeMap<Transition, u64>,
}

impl Tally {
    pub(super) fn count(&mut self, change: &Change) {
        if let Some(from) = change.step.from.clone().filter(|_| change.kind == Command::KIND) {
            *self
                .reached
                .entry(Transition { from, cause: change.step.cause.clone(), to: change.step.to.clone() })
                .or_default() += 1;
        }
    }

    /// Every transition of the command machine, and how often it was committed.
    pub fn coverage(&self) -> Vec<(Transition, u64)> {
        let counted = |arrow: Transition| (arrow.clone(), self.reached.get(&arrow).copied().unwrap_or(0));
        transitions::<Command>().into_iter().map(counted).collect()
    }

    /// The transitions that no run has committed.
    pub fn unreached(&self) -> Vec<Transition> {
        self.coverage().into_iter().filter(|(_, count)| *count == 0).map(|(arrow, _)| arrow).collect()
    }
}
