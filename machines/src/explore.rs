//! Finds a machine's transitions by trying sample events on it. Diagrams, pair tests and coverage come from here.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Debug,
};

use crate::{Machine, Moment, Step};

/// How many events in a row are tried from each new sample.
const DEPTH: usize = 6;

/// A machine that can offer samples of itself.
pub trait Explorable: Machine + Debug {
    /// New instances, one for each option that changes behaviour.
    fn samples() -> Vec<Self>;

    /// One event of each sort, addressed to this instance.
    fn sample_events(&self) -> Vec<Self::Event>;
}

/// One arrow of a machine's diagram.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Transition {
    /// The state before.
    pub from: &'static str,
    /// The event.
    pub cause: &'static str,
    /// The state after, which may be the same.
    pub to: &'static str,
}

/// Every distinct instance that a few sample events lead to.
pub fn reachable<M: Explorable>() -> Vec<M> {
    let mut seen = BTreeSet::new();
    let mut found = Vec::new();
    let mut frontier = M::samples();
    for _ in 0..DEPTH {
        frontier.retain(|machine| seen.insert(format!("{machine:?}")));
        let next = frontier.iter().flat_map(successors).map(|(_, next)| next).collect();
        found.append(&mut std::mem::replace(&mut frontier, next));
    }
    found
}

/// Every transition among the [`reachable`] instances.
pub fn transitions<M: Explorable>() -> BTreeSet<Transition> {
    let mut found = BTreeSet::new();
    for machine in reachable::<M>() {
        let from = machine.state_name();
        found.extend(successors(&machine).map(|(cause, next)| Transition { from, cause, to: next.state_name() }));
    }
    found
}

/// A Mermaid diagram of the transitions that change the state.
pub fn diagram<M: Explorable>() -> String {
    let mut causes = BTreeMap::<_, Vec<_>>::new();
    for arrow in transitions::<M>().into_iter().filter(|arrow| arrow.from != arrow.to) {
        causes.entry((arrow.from, arrow.to)).or_default().push(arrow.cause);
    }
    let starts: BTreeSet<_> = M::samples().iter().map(|new| format!("    [*] --> {}\n", new.state_name())).collect();
    let arrows = causes.iter().map(|((from, to), causes)| format!("    {from} --> {to}: {}\n", causes.join(", ")));
    ["stateDiagram-v2\n".to_owned()].into_iter().chain(starts).chain(arrows).collect()
}

fn successors<M: Explorable>(machine: &M) -> impl Iterator<Item = (&'static str, M)> {
    machine.sample_events().into_iter().filter_map(|event| match machine.step(&event, Moment::default()) {
        Ok(Step::Moved { next, .. }) => Some((M::cause(&event), next)),
        Ok(Step::Ignored) | Err(_) => None,
    })
}
