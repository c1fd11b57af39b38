//! Finds a machine's transitions by trying sample events on it. Diagrams, pair tests and coverage come from here.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::{self, Debug},
};

use smol_str::SmolStr;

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
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Transition {
    /// The state before.
    pub from: SmolStr,
    /// The event.
    pub cause: SmolStr,
    /// The state after, which may be the same.
    pub to: SmolStr,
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
        found.extend(successors(&machine).map(|(cause, next)| Transition {
            from: machine.state_name().into(),
            cause: cause.into(),
            to: next.state_name().into(),
        }));
    }
    found
}

/// A machine's first states and its transitions. It is displayed as Mermaid, with the arrows that change the state.
#[derive(Clone, Debug, Default)]
pub struct Diagram {
    /// The states that it can begin in.
    pub starts: BTreeSet<SmolStr>,
    /// The arrows.
    pub transitions: BTreeSet<Transition>,
}

/// The diagram that a machine's samples lead to.
pub fn diagram<M: Explorable>() -> Diagram {
    Diagram {
        starts: M::samples().iter().map(|new| new.state_name().into()).collect(),
        transitions: transitions::<M>(),
    }
}

impl fmt::Display for Diagram {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut causes = BTreeMap::<_, Vec<_>>::new();
        for arrow in self.transitions.iter().filter(|arrow| arrow.from != arrow.to) {
            causes.entry((&arrow.from, &arrow.to)).or_default().push(arrow.cause.as_str());
        }
        writeln!(f, "stateDiagram-v2")?;
        self.starts.iter().try_for_each(|start| writeln!(f, "    [*] --> {start}"))?;
        causes.iter().try_for_each(|((from, to), causes)| writeln!(f, "    {from} --> {to}: {}", causes.join(", ")))
    }
}

fn successors<M: Explorable>(machine: &M) -> impl Iterator<Item = (&'static str, M)> {
    machine.sample_events().into_iter().filter_map(|event| match machine.step(&event, Moment::default()) {
        Ok(Step::Moved { next, .. }) => Some((M::cause(&event), next)),
        Ok(Step::Ignored) | Err(_) => None,
    })
}
