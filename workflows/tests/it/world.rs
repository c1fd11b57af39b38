//! What lies outside the engine and outlives it: the effects of steps, and how a test steers them.

use std::{collections::BTreeSet, ops::Deref, sync::Arc, time::Duration};

use parking_lot::Mutex;
use quittance_engine::{Call, Function, Probe};
use quittance_workflows::{Flow, Operation, StepError, sort};

pub type Work = Function<String, String, String>;
pub type Step = Operation<Result<String, StepError<String>>, sort::Step<String>>;

/// An effect is a step's input, or `undo` and that. One that says "bad" fails, and so does any undo of one that says
/// "stuck".
#[derive(Clone, Default)]
pub struct World(Arc<Mutex<Facts>>);

#[derive(Default)]
struct Facts {
    effects: Vec<String>,
    held: BTreeSet<String>,
    proven: BTreeSet<String>,
    passes: usize,
}

impl World {
    /// A world in which these effects begin, and do not end until they are released or asked to stop.
    pub fn holding(effects: &[&str]) -> Self {
        let world = Self::default();
        world.0.lock().held.extend(effects.iter().map(|&effect| effect.into()));
        world
    }

    pub fn release(&self, effect: &str) {
        self.0.lock().held.remove(effect);
    }

    /// Lets a probe find it.
    pub fn prove(&self, effect: &str) {
        self.0.lock().proven.insert(effect.into());
    }

    pub fn effects(&self) -> Vec<String> {
        self.0.lock().effects.clone()
    }

    pub async fn began(&self, effect: &str) {
        until(effect, async || self.effects().iter().any(|known| known == effect).then_some(())).await;
    }

    /// How often a body has run from the top.
    pub fn passes(&self) -> usize {
        self.0.lock().passes
    }

    pub fn act(&self) -> Work {
        self.function("act", "")
    }

    pub fn undo(&self) -> Work {
        self.function("undo", "undo ")
    }

    pub fn begin_pass(&self, flow: Flow, input: u32) -> Body {
        self.0.lock().passes += 1;
        Body { flow, input, act: self.act(), undo: self.undo() }
    }

    fn function(&self, name: &str, prefix: &'static str) -> Work {
        let (world, witness) = (self.clone(), self.clone());
        Function::new(name, move |input: String, call| world.clone().perform(format!("{prefix}{input}"), call)).probe(
            move |input, _| {
                let is_proven = witness.0.lock().proven.contains(&format!("{prefix}{input}"));
                std::future::ready(if is_proven { Probe::Succeeded(input) } else { Probe::NotFound })
            },
        )
    }

    async fn perform(self, effect: String, call: Call) -> Result<String, String> {
        self.0.lock().effects.push(effect.clone());
        while self.0.lock().held.contains(&effect) {
            if tokio::time::timeout(Duration::from_millis(2), call.stop_requested()).await.is_ok() {
                return Err("stopped".into());
            }
        }
        let fails = effect.contains("bad") || effect.starts_with("undo stuck");
        if fails { Err(format!("{effect} went wrong")) } else { Ok(effect) }
    }
}

/// What a test's body is given.
pub struct Body {
    flow: Flow,
    pub input: u32,
    pub act: Work,
    pub undo: Work,
}

impl Body {
    /// A step whose name is also its input, its effect and its result.
    pub fn act(&self, name: &str) -> Step {
        self.step(name, &self.act, &name.into())
    }

    pub fn undoable(&self, name: &str) -> Step {
        self.act(name).undo(&self.undo)
    }

    /// A child with the same body.
    pub fn again(&self, name: &str, input: u32) -> Operation<Result<String, StepError>, sort::Child<String>> {
        self.child_at(name, "workflow:main", &input)
    }

    /// Waits for the signal `go`.
    pub async fn pause(&self) {
        self.signal::<()>("go").await.unwrap();
    }
}

impl Deref for Body {
    type Target = Flow;

    fn deref(&self) -> &Flow {
        &self.flow
    }
}

/// Turns a hang into a failure.
pub async fn soon<T>(what: &str, work: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(60), work).await.unwrap_or_else(|_| panic!("gave up waiting for {what}"))
}

/// Polls until `look` finds something.
pub async fn until<T>(what: &str, mut look: impl AsyncFnMut() -> Option<T>) -> T {
    soon(what, async {
        loop {
            match look().await {
                Some(found) => return found,
                None => tokio::time::sleep(Duration::from_millis(2)).await,
            }
        }
    })
    .await
}
