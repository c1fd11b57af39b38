//! What runs have reached.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use quittance_engine::{
    machines::{Explorable, Machine, Transition, command::Command, transitions},
    read::Change,
};
use quittance_workflows::{
    TimerMachine, WorkflowMachine,
    arrangement::{ArrangementMachine, RunMachine},
};

type Transitions = fn() -> BTreeSet<Transition>;

/// The machines whose every transition must be reached.
const COVERED: [(&str, Transitions); 5] = [
    covered::<Command>(),
    covered::<WorkflowMachine>(),
    covered::<TimerMachine>(),
    covered::<ArrangementMachine>(),
    covered::<RunMachine>(),
];

const fn covered<M: Explorable>() -> (&'static str, Transitions) {
    (<M as Machine>::KIND, transitions::<M>)
}

/// Counts over any number of runs.
#[derive(Clone, Debug, Default)]
pub struct Tally {
    /// Starts after a crash.
    pub recoveries: u64,
    /// Batches that reached the disk.
    pub commits: u64,
    /// Work that really began.
    pub executions: u64,
    reached: BTreeMap<Arrow, u64>,
}

/// A transition of one kind of machine.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Arrow {
    /// The machine's kind.
    pub kind: &'static str,
    /// The transition.
    pub transition: Transition,
}

impl Tally {
    pub(super) fn count(&mut self, change: &Change) {
        let kind = COVERED.iter().map(|(kind, _)| *kind).find(|kind| *kind == change.kind);
        if let Some((kind, from)) = kind.zip(change.step.from.clone()) {
            let transition = Transition { from, cause: change.step.cause.clone(), to: change.step.to.clone() };
            *self.reached.entry(Arrow { kind, transition }).or_default() += 1;
        }
    }

    /// Every transition that the machines' samples lead to, and how often it was committed.
    pub fn coverage(&self) -> Vec<(Arrow, u64)> {
        listed().map(|arrow| (arrow.clone(), self.reached.get(&arrow).copied().unwrap_or(0))).collect()
    }

    /// The transitions that no run has committed.
    pub fn unreached(&self) -> Vec<Arrow> {
        listed().filter(|arrow| !self.reached.contains_key(arrow)).collect()
    }

    /// The transitions that were committed, and that the samples and so the diagrams lack.
    pub fn unlisted(&self) -> Vec<Arrow> {
        let listed: BTreeSet<_> = listed().collect();
        self.reached.keys().filter(|arrow| !listed.contains(arrow)).cloned().collect()
    }
}

fn listed() -> impl Iterator<Item = Arrow> {
    COVERED.into_iter().flat_map(|(kind, all)| all().into_iter().map(move |transition| Arrow { kind, transition }))
}

impl fmt::Display for Arrow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Transition { from, cause, to } = &self.transition;
        write!(f, "{}: {from} --{cause}--> {to}", self.kind)
    }
}
