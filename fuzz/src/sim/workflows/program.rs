//! The small programs that simulated workflows run.

use std::{fmt, ops::Range, rc::Rc};

use quittance_engine::{Json, RuntimeName};
use quittance_workflows::protocol::{Action, NewChild, NewOperation, NewQuestion, NewSleep, NewStep, Undo};
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

use crate::sim::recipe::Recipe;

pub(in crate::sim) const EMBEDDED_BODY: &str = "workflow:body";
pub(super) const WORKERS_BODY: &str = "worker:body";
pub(in crate::sim) const SIGNALS: [&str; 2] = ["left", "right"];
/// Every operation has this name, and its [`Label`] for a key.
pub(super) const NAME: &str = "op";

const GENERATIONS: u8 = 2;

/// An operation's place in its program.
pub(in crate::sim) type Label = usize;

pub(in crate::sim) struct Program {
    pub is_in_a_worker: bool,
    /// Those of the stages, and last the one that new code adds.
    pub operations: Vec<Operation>,
    pub stages: Vec<Stage>,
    pub finale: Finale,
}

/// Begins its operations, listens for its signal, and waits for all of them or for the first.
#[derive(Debug)]
pub(in crate::sim) struct Stage {
    pub operations: Range<Label>,
    pub signal: Option<&'static str>,
    pub is_race: bool,
}

pub(in crate::sim) struct Operation {
    pub task: Task,
    pub undo: Option<Recipe>,
}

pub(in crate::sim) enum Task {
    Step(Recipe),
    Sleep { ms: u64 },
    Ask,
    Child(Rc<Program>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::sim) enum Finale {
    Returns,
    Fails,
    /// It fails as soon as something that it waits for does not settle.
    FollowsItsSteps,
}

impl Program {
    pub fn from_seed(seed: u16) -> Self {
        Self::generate(&mut Xoshiro256PlusPlus::seed_from_u64(seed.into()), GENERATIONS)
    }

    fn generate(rng: &mut Xoshiro256PlusPlus, generations: u8) -> Self {
        let (mut operations, mut stages) = (Vec::new(), Vec::new());
        for _ in 0..rng.random_range(1..=generations + 1) {
            let (first, count) = (operations.len(), [0, 1, 1, 2, 2, 3][rng.random_range(0..6)]);
            operations.extend((0..count).map(|_| Operation::generate(rng, generations)));
            let signal = (count == 0 || rng.random_ratio(1, 3)).then(|| SIGNALS[rng.random_range(0..SIGNALS.len())]);
            stages.push(Stage { operations: first..operations.len(), signal, is_race: rng.random() });
        }
        operations.push(Operation::generate(rng, 0));
        let finale = [Finale::Returns, Finale::Fails, Finale::FollowsItsSteps][rng.random_range(0..3)];
        Self { is_in_a_worker: rng.random_ratio(1, 3), operations, stages, finale }
    }

    pub fn runtime(&self) -> RuntimeName {
        if self.is_in_a_worker { WORKERS_BODY } else { EMBEDDED_BODY }.into()
    }

    pub fn added(&self) -> Label {
        self.operations.len() - 1
    }

    pub fn operation(&self, label: Label, input: Json) -> NewOperation {
        let Operation { task, undo } = &self.operations[label];
        let undo = undo.map(|undo| Undo {
            runtime: undo.style.runtime(),
            retry: undo.retry(),
            idempotent: undo.is_idempotent(),
        });
        let action = match task {
            Task::Step(recipe) => Action::Step(Box::new(NewStep {
                timeout_ms: recipe.timeout_ms(),
                retry: recipe.retry(),
                idempotent: recipe.is_idempotent(),
                undo,
                ..NewStep::new(recipe.style.runtime(), input)
            })),
            Task::Sleep { ms } => Action::Sleep(NewSleep { ms: *ms }),
            Task::Ask => Action::Ask(NewQuestion { prompt: input.as_str().into(), options: None, schema: None }),
            Task::Child(child) => Action::Child(NewChild { runtime: child.runtime(), input, undo }),
        };
        NewOperation { name: NAME.into(), key: Some(label.to_string().into()), action }
    }
}

impl Operation {
    fn generate(rng: &mut Xoshiro256PlusPlus, generations: u8) -> Self {
        let task = match rng.random_range(0..10) {
            0 | 1 => Task::Sleep { ms: rng.random_range(0..4) * 400 },
            2 => Task::Ask,
            3 if generations > 0 => Task::Child(Rc::new(Program::generate(rng, generations - 1))),
            _ => Task::Step(Recipe::from_byte(rng.random())),
        };
        let has_undo = matches!(task, Task::Step(_) | Task::Child(_)) && rng.random();
        Self { task, undo: has_undo.then(|| Recipe::from_byte(rng.random()).without_timeout()) }
    }
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "in {}:", self.runtime())?;
        for Stage { operations, signal, is_race } in &self.stages {
            let operations = operations.clone().map(|label| format!("#{label} {}", self.operations[label]));
            let parts: Vec<_> = operations.chain(signal.map(|name| format!("signal {name}"))).collect();
            write!(f, " {}({}),", if *is_race { "race" } else { "join" }, parts.join(", "))?;
        }
        write!(f, " {:?}", self.finale)
    }
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.task {
            Task::Step(_) => write!(f, "step"),
            Task::Sleep { ms } => write!(f, "sleep {ms} ms"),
            Task::Ask => write!(f, "ask"),
            Task::Child(_) => write!(f, "child"),
        }?;
        self.undo.iter().try_for_each(|_| write!(f, " with undo"))
    }
}
