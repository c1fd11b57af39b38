//! What runs have reached.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use quittance_engine::{
    machines::{Explorable, Machine, Transition, command::Command, transitions},
    read::Change,
};
use quittance_standins::{
    Desk, assessment::Assessment, connections::Subscription, continuation::Continuation, delivery::DeliveryMachine,
    event::EventMachine, work::Work,
};
use quittance_workflows::{
    TimerMachine, WorkflowMachine,
    arrangement::{ArrangementMachine, RunMachine},
};

type Transitions = fn() -> BTreeSet<Transition>;

/// The machines whose every transition must be reached.
const COVERED: [(&str, Transitions); 12] = [
    covered::<Command>(),
    covered::<WorkflowMachine>(),
    covered::<TimerMachine>(),
    covered::<ArrangementMachine>(),
    covered::<RunMachine>(),
    covered::<Desk>(),
    covered::<EventMachine>(),
    covered::<Assessment>(),
    covered::<Work>(),
    covered::<Continuation>(),
    covered::<Subscription>(),
    covered::<DeliveryMachine>(),
];

const NO_REFUSAL: &str = "only a fault in the built-in Router has its plan refused, and that breaks an invariant";
const REFUSED_REPLY: &str = "a runner must refuse a reply to work that it took, which few seeds bring about";
const HELD_BEHIND: &str =
    "a turn must be held for its backup behind one that was released, which few seeds bring about";

/// The transitions that a sweep need not reach, and why.
const EXCUSED: [(&str, &str); 8] = [
    ("event: pending --reroute--> pending", "only an assignment takes it, and the model has no projects"),
    ("desk: idle --refusal--> waiting", NO_REFUSAL),
    ("desk: waiting --refusal--> waiting", NO_REFUSAL),
    ("work: abandoned --refuse--> failed", REFUSED_REPLY),
    ("work: cancelled --refuse--> failed", REFUSED_REPLY),
    ("work: settled --refuse--> failed", REFUSED_REPLY),
    ("work: awaiting_user --receipt--> recovery_required", HELD_BEHIND),
    ("work: recovery_required --receipt--> dispatching", HELD_BEHIND),
];

/// A line in a command's history, and no step of its machine.
const FORCED: &str = "force_start";

/// Work can be told something, reorganized or given another turn in any state, so only its diagram's arrows count.
fn counts(Arrow { kind, transition }: &Arrow) -> bool {
    (*kind != Work::KIND || transition.from != transition.to) && transition.cause != FORCED
}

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

    /// How many commands were launched past capacity.
    pub fn forced(&self) -> u64 {
        self.reached.iter().filter(|(arrow, _)| arrow.transition.cause == FORCED).map(|(_, count)| count).sum()
    }

    /// Adds what other runs have reached.
    pub fn merge(&mut self, other: Self) {
        self.recoveries += other.recoveries;
        self.commits += other.commits;
        self.executions += other.executions;
        other.reached.into_iter().for_each(|(arrow, count)| *self.reached.entry(arrow).or_default() += count);
    }

    /// Every transition that the machines' samples lead to, and how often it was committed.
    pub fn coverage(&self) -> Vec<(Arrow, u64)> {
        listed().map(|arrow| (arrow.clone(), self.reached.get(&arrow).copied().unwrap_or(0))).collect()
    }

    /// The transitions that no run has committed, and that have no [excuse](Arrow::excuse).
    pub fn unreached(&self) -> Vec<Arrow> {
        listed().filter(|arrow| !self.reached.contains_key(arrow) && arrow.excuse().is_none()).collect()
    }

    /// The transitions that were committed, and that the samples and so the diagrams lack.
    pub fn unlisted(&self) -> Vec<Arrow> {
        let listed: BTreeSet<_> = listed().collect();
        self.reached.keys().filter(|arrow| counts(arrow) && !listed.contains(arrow)).cloned().collect()
    }
}

fn listed() -> impl Iterator<Item = Arrow> {
    let arrows = |(kind, all): (_, Transitions)| all().into_iter().map(move |transition| Arrow { kind, transition });
    COVERED.into_iter().flat_map(arrows).filter(counts)
}

impl Arrow {
    /// Why a sweep need not reach it, if so.
    pub fn excuse(&self) -> Option<&'static str> {
        EXCUSED.iter().find(|(arrow, _)| *arrow == self.to_string()).map(|(_, reason)| *reason)
    }
}

impl fmt::Display for Arrow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Transition { from, cause, to } = &self.transition;
        write!(f, "{}: {from} --{cause}--> {to}", self.kind)
    }
}
