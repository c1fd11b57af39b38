//! An embedder's own kind of machine, which does as it is told and writes down what it hears.

use quittance_engine::{
    Catalog, Clearance, CommandState, ErrorCode, Followed, Kind, Lookup, NewCommand, Result, Scope, Seq, Timestamp,
    WaitingOn,
    decide::{Action, MachineAction, Reply},
    machines::{IndexEntry, Machine, Moment, Refusal, Step, Term},
};
use serde::{Deserialize, Serialize};

use crate::rig::{Rig, job, json, named};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Errand {
    pub gate: Gate,
    pub tag: Option<String>,
    pub alarm: Option<Timestamp>,
    pub rings: u32,
    pub heard: Vec<String>,
    /// It refuses to hear of receipts.
    pub deaf: bool,
    /// How many more commands it submits, one for each that finishes.
    pub sequels: u32,
    pub done: bool,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub enum Gate {
    #[default]
    Open,
    Shut,
    Revoked,
    /// As that other errand's is.
    Like(Seq),
}

pub enum Order {
    Nothing,
    Do(Vec<Deed>),
    Change(Box<dyn Fn(&mut Errand) + Send>),
    Ring,
    Hear(CommandState),
}

#[derive(Clone)]
pub enum Deed {
    Submit(Box<NewCommand>),
    Cancel(&'static str),
}

pub fn submit(command: NewCommand) -> Order {
    Order::Do(vec![Deed::Submit(Box::new(command))])
}

pub fn change(change: impl Fn(&mut Errand) + Send + 'static) -> Order {
    Order::Change(Box::new(change))
}

pub fn tagged(tag: &str) -> IndexEntry {
    IndexEntry { index: "tag", term: Term::Text(tag.into()) }
}

pub fn errands(catalog: &mut Catalog) {
    catalog.add_kind::<Errand>().unwrap();
}

impl Machine for Errand {
    const KIND: &'static str = "errand";
    const VERSION: u32 = 1;
    const TIMER: Option<Order> = Some(Order::Ring);

    type Event = Order;
    type Effect = Deed;

    fn step(&self, order: &Order, _: Moment) -> std::result::Result<Step<Self>, Refusal> {
        let (mut next, mut effects) = (self.clone(), Vec::new());
        match order {
            Order::Nothing => return Ok(Step::Ignored),
            Order::Do(deeds) => effects.clone_from(deeds),
            Order::Change(change) => change(&mut next),
            Order::Ring => (next.alarm, next.rings) = (None, self.rings + 1),
            Order::Hear(_) if self.deaf => return Err(ErrorCode::Conflict.because("it is not listening")),
            Order::Hear(_) if self.sequels > 0 => {
                next.sequels -= 1;
                effects.push(Deed::Submit(Box::new(job(&format!("sequel/{}", next.sequels)))));
            }
            Order::Hear(state) => next.heard.push(state.to_string()),
        }
        Ok(Step::Moved { next, effects })
    }

    fn state_name(&self) -> &'static str {
        if self.done { "done" } else { "open" }
    }

    fn cause(order: &Order) -> &'static str {
        match order {
            Order::Ring => "ring",
            Order::Hear(_) => "hear",
            _ => "order",
        }
    }

    fn is_finished(&self) -> bool {
        self.done
    }

    fn wake_at(&self) -> Option<Timestamp> {
        self.alarm
    }

    fn index_entries(&self) -> Vec<IndexEntry> {
        self.tag.iter().map(|tag| tagged(tag)).collect()
    }
}

impl Kind for Errand {
    fn perform(deed: Deed, scope: &mut Scope<'_, '_>) -> Result<()> {
        match deed {
            Deed::Submit(command) => scope.submit(*command),
            Deed::Cancel(name) => scope.cancel(&named(name)),
        }
    }

    fn on_receipt(&self, command: Followed<'_>, _: &mut Lookup<'_, '_>) -> Result<Option<Order>> {
        Ok((self.sequels == 0 || !command.state.is_pending()).then_some(Order::Hear(command.state)))
    }

    fn before_launch(&self, _: Followed<'_>, store: &mut Lookup<'_, '_>) -> Result<Clearance> {
        let gate =
            if let Gate::Like(other) = self.gate { store.machine::<Self>(other)?.unwrap().gate } else { self.gate };
        Ok(match gate {
            Gate::Open => Clearance::Go(self.tag.as_ref().map(|tag| json(&format!("{tag:?}")))),
            Gate::Shut | Gate::Like(_) => Clearance::Wait(WaitingOn::Question),
            Gate::Revoked => Clearance::Cancel("the errand was called off".into()),
        })
    }
}

impl Rig {
    pub fn start<M: Kind>(&mut self, machine: M, event: M::Event) -> Result<Seq> {
        let Reply::Machine(seq) = self.act(Action::Machine(MachineAction::start(machine, event)))? else {
            panic!("not a machine")
        };
        Ok(seq)
    }

    pub fn signal(&mut self, seq: Seq, order: Order) -> Result<()> {
        self.act(Action::Machine(MachineAction::signal::<Errand>(seq, order))).map(drop)
    }

    pub fn errand(&self, seq: Seq) -> Errand {
        self.reader().machine_state(self.owner, seq).unwrap()
    }
}
