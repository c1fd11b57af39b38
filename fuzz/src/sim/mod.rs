//! A deterministic simulator. It drives the real core, codec and encryption with a virtual clock, a faulty
//! disk and a model of the outside world, and checks the invariants against that world's own record.
//!
//! A [`Scenario`] is a list of steps, each of which makes sense in any state. So a seed or a fuzzer's bytes
//! can make one, and a failure shrinks by leaving steps out.
//!
//! The host, the world and the ledger of commands serve every theme. `machines.rs` says how a machine joins them.

mod arrangements;
mod callers;
mod catalog;
mod errand;
mod host;
mod instances;
mod invariants;
mod ledger;
mod machines;
mod narrator;
mod operator;
mod recipe;
mod scenario;
mod sources;
mod standins;
mod step;
mod tally;
mod theme;
mod workers;
mod workflows;
mod world;

use std::time::Duration;

use quittance_engine::Timestamp;
pub use scenario::{Scenario, Story};
pub use tally::{Arrow, Tally};

use self::{
    callers::Message, catalog::Code, host::Host, ledger::Ledger, machines::Machines, narrator::Narrator,
    operator::Operator, step::Step, theme::Theme, workflows::Passes, world::World,
};

/// Long enough for a pass that was cut off to be tried again.
const LULL: Duration = Duration::from_millis(60);

/// A broken invariant.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{invariant}: {detail}")]
pub struct Violation {
    /// Which one.
    pub invariant: &'static str,
    /// What was seen.
    pub detail: String,
}

type Checked<T = ()> = Result<T, Violation>;

/// Fails with `invariant` unless `holds`.
macro_rules! ensure {
    ($holds:expr, $invariant:expr, $($detail:tt)+) => {
        if !$holds {
            return Err($crate::sim::Violation { invariant: $invariant, detail: format!($($detail)+) });
        }
    };
}
use ensure;

/// The simulated disk is never damaged, so an error from the engine's own reads is a fault of the engine.
impl From<quittance_engine::Error> for Violation {
    fn from(error: quittance_engine::Error) -> Self {
        Self { invariant: invariants::WHOLE_STORE, detail: error.message }
    }
}

impl From<quittance_store::StoreError> for Violation {
    fn from(error: quittance_store::StoreError) -> Self {
        quittance_engine::Error::from(error).into()
    }
}

/// One run of one scenario.
struct Simulation<'a> {
    host: Host,
    /// What the host has at its next start.
    code: Code,
    clock: Clock,
    /// What has been sent and not yet decided. A crash loses it.
    inbox: Vec<Message>,
    world: World,
    ledger: Ledger,
    machines: Machines,
    passes: Passes,
    operator: Operator,
    /// The store, and what was known of its machines then.
    backup: Option<(Vec<u8>, Machines)>,
    tally: &'a mut Tally,
    narrator: &'a mut Narrator,
}

struct Clock {
    wall: Timestamp,
    /// The furthest that the wall clock has been.
    latest: Timestamp,
    monotonic: Duration,
}

impl Clock {
    fn pass(&mut self, time: Duration) {
        self.monotonic += time;
        self.set(self.wall.plus_ms(time.as_millis() as u64));
    }

    fn set(&mut self, wall: Timestamp) {
        (self.wall, self.latest) = (wall, self.latest.max(wall));
    }
}

impl<'a> Simulation<'a> {
    fn run(theme: Theme, steps: &[Step], tally: &'a mut Tally, narrator: &'a mut Narrator) -> Checked {
        let wall = Timestamp::from_unix_ms(1_900_000_000_000);
        let code = Code { theme, is_mended: theme == Theme::Sources };
        let mut simulation = Self {
            host: Host::new(code)?,
            code,
            clock: Clock { wall, latest: wall, monotonic: Duration::ZERO },
            inbox: Vec::new(),
            world: World::default(),
            ledger: Ledger::default(),
            machines: Machines::default(),
            passes: Passes::default(),
            operator: Operator::default(),
            backup: None,
            tally,
            narrator,
        };
        simulation.ledger.compared_at = simulation.host.store.commits();
        steps.iter().try_for_each(|&step| simulation.take(step))?;
        simulation.finish_without_faults()
    }

    fn take(&mut self, step: Step) -> Checked {
        match step {
            Step::Call(call) => self.call(call),
            Step::Work { job, twist } => self.work(job, twist),
            Step::Echo { report } => self.echo(report),
            Step::Operate { command, twist } => self.operate(command, twist),
            Step::Outage => {
                self.world.outage = !self.world.outage;
                let state = if self.world.outage { "cannot be had" } else { "can be had again" };
                self.narrator.say(format_args!("evidence {state}"));
            }
            Step::Wait(time) => {
                self.narrator.say(format_args!("{time:?} pass"));
                self.clock.pass(time);
            }
            Step::Jump { ms } => {
                self.narrator.say(format_args!("the wall clock jumps by {ms} ms"));
                self.clock.set(Timestamp::from_unix_ms(self.clock.wall.unix_ms().saturating_add_signed(ms)));
            }
            Step::Commit { delay, crash } => self.commit(delay, crash)?,
            Step::BackUp => self.back_up()?,
            Step::Restore => self.restore()?,
            Step::Lull => {
                self.clock.pass(LULL);
                self.move_every_pass()?;
                self.commit(0, None)?;
            }
            Step::StartWorkflow { program } => self.start_workflow(program),
            Step::CallWorkflow { workflow, twist } => self.call_workflow(workflow, twist)?,
            Step::Pass { pass, twist } => self.move_some_pass(pass, twist)?,
            Step::StartInstance { place } => self.start_instance(place),
            Step::CallInstance { place, options } => self.call_instance(place, options),
            Step::StartArrangement { place, options } => self.start_arrangement(place, options),
            Step::CallArrangement { place, options } => self.call_arrangement(place, options),
            Step::StandIns { deed, bytes: [a, b] } => self.do_deed(deed, a, b)?,
            Step::Sources { chore, bytes: [a, b] } => self.do_chore(chore, a, b)?,
            Step::Deploy => {
                self.code.is_mended = !self.code.is_mended;
                let code = if self.code.is_mended { "mended" } else { "flawed" };
                self.narrator.say(format_args!("the next start will have the {code} code"));
            }
        }
        Ok(())
    }
}
