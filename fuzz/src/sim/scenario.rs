//! Making, running, shrinking and telling scenarios.

use std::{
    fmt,
    panic::{AssertUnwindSafe, catch_unwind},
};

use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

use super::{
    Narrator, Simulation, Tally, Violation,
    step::{STEP_BYTES, Step},
    theme::Theme,
};

const STEPS: usize = 200;

/// A list of steps, which runs the same way every time.
#[derive(Clone, Debug)]
pub struct Scenario {
    theme: Theme,
    steps: Vec<Step>,
}

/// What happened in a scenario, for people.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Story {
    /// One line an event.
    pub lines: Vec<String>,
    /// How it ended, if badly.
    pub violation: Option<Violation>,
}

impl Scenario {
    /// Seeds take the themes in turn. Each leaves out some sorts of step, because rare states are reached only when
    /// other faults keep away.
    pub fn from_seed(seed: u64) -> Self {
        let (theme, seed) = Theme::of_seed(seed);
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let sorts = theme.weights().iter().map(|(sort, _)| *sort);
        let allowed: Vec<_> = sorts.filter(|sort| rng.random_ratio(4, 5) || sort.is_essential()).collect();
        let steps = std::iter::repeat_with(|| rng.random::<[u8; STEP_BYTES]>());
        Self::new(theme, steps.filter(|bytes| allowed.contains(&theme.sort_of(bytes[0]))).take(STEPS))
    }

    /// Any bytes are a scenario, so a fuzzer can steer. The first is its theme.
    pub fn from_bytes(bytes: &[u8]) -> Self {
        let (theme, steps) = bytes.split_first().unwrap_or((&0, &[]));
        Self::new(Theme::ALL[usize::from(*theme) % Theme::ALL.len()], steps.as_chunks().0.iter().copied())
    }

    fn new(theme: Theme, steps: impl Iterator<Item = [u8; STEP_BYTES]>) -> Self {
        Self { theme, steps: steps.map(|bytes| Step::decode(theme, bytes)).collect() }
    }

    /// Runs it, and adds what it reached to `tally`.
    pub fn run(&self, tally: &mut Tally) -> Result<(), Violation> {
        self.run_with(tally, &mut Narrator::default())
    }

    /// Runs it, and tells what happened.
    pub fn story(&self) -> Story {
        let mut narrator = Narrator::listening();
        let violation = self.run_with(&mut Tally::default(), &mut narrator).err();
        Story { lines: narrator.into_lines(), violation }
    }

    /// A scenario that breaks the same invariant, and from which no step can be left out or made plainer.
    #[must_use]
    pub fn shrunk(mut self) -> Self {
        let Some(invariant) = self.broken() else { return self };
        self.leave_steps_out(invariant);
        while self.make_steps_plainer(invariant) {
            self.leave_steps_out(invariant);
        }
        self
    }

    fn broken(&self) -> Option<&'static str> {
        self.run(&mut Tally::default()).err().map(|violation| violation.invariant)
    }

    fn leave_steps_out(&mut self, invariant: &str) {
        let mut span = self.steps.len().div_ceil(2);
        while span > 0 {
            let length = self.steps.len();
            for start in (0..length).step_by(span).rev() {
                let mut shorter = self.clone();
                shorter.steps.drain(start..(start + span).min(self.steps.len()));
                if shorter.broken() == Some(invariant) {
                    *self = shorter;
                }
            }
            if self.steps.len() == length {
                span /= 2;
            }
        }
    }

    /// Whether any step could be.
    fn make_steps_plainer(&mut self, invariant: &str) -> bool {
        let mut has_changed = false;
        for index in 0..self.steps.len() {
            let with = |step| {
                let mut plainer = self.clone();
                plainer.steps[index] = step;
                plainer
            };
            let mut candidates = self.steps[index].plainer().into_iter().map(with);
            if let Some(plainer) = candidates.find(|plainer| plainer.broken() == Some(invariant)) {
                (*self, has_changed) = (plainer, true);
            }
        }
        has_changed
    }

    fn run_with(&self, tally: &mut Tally, narrator: &mut Narrator) -> Result<(), Violation> {
        let panicked = |_| Err(Violation { invariant: "no input causes a panic", detail: "see standard error".into() });
        catch_unwind(AssertUnwindSafe(|| Simulation::run(self.theme, &self.steps, tally, narrator)))
            .unwrap_or_else(panicked)
    }
}

impl fmt::Display for Story {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.lines.iter().try_for_each(|line| writeln!(f, "{line}"))?;
        match &self.violation {
            Some(violation) => write!(f, "\nBROKEN: {violation}"),
            None => write!(f, "\nEvery invariant held."),
        }
    }
}
