//! A machine such as an embedder might write. At its time it submits one command, follows that receipt, and
//! decides whether it may launch. It exercises timers, declared indexes and origins.

use quittance_engine::{
    Clearance, CommandState, Followed, Json, Kind, Lookup, NewCommand, Result, Scope, Timestamp, WaitingOn,
    machines::{IndexEntry, Machine, Moment, Refusal, Step, Term},
};
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Errand {
    pub number: u64,
    /// Taken when it is submitted.
    pub command: Option<NewCommand>,
    pub due: Timestamp,
    pub gate: Gate,
    pub seen: Option<CommandState>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Gate {
    Open,
    Shut,
    Revoked,
}

pub(super) enum Event {
    Due,
    /// Submits its command and then other input under the same id, so it is refused with half of its work staged.
    Botch,
    SetGate(Gate),
    Saw(CommandState),
}

impl Gate {
    pub fn from_byte(byte: u8) -> Self {
        [Self::Open, Self::Open, Self::Shut, Self::Revoked][usize::from(byte % 4)]
    }
}

impl Errand {
    pub fn numbered(number: u64) -> IndexEntry {
        IndexEntry { index: "number", term: Term::Number(number) }
    }
}

impl Machine for Errand {
    const KIND: &'static str = "errand";
    const VERSION: u32 = 1;
    const TIMER: Option<Event> = Some(Event::Due);

    type Event = Event;
    type Effect = NewCommand;

    fn step(&self, event: &Event, _: Moment) -> std::result::Result<Step<Self>, Refusal> {
        let (mut next, mut effects) = (self.clone(), Vec::new());
        match event {
            Event::Due => effects.extend(next.command.take()),
            Event::Botch => effects.extend(next.command.take().into_iter().flat_map(|command| {
                [command.clone(), NewCommand { input: Some(Json::string("other input")), ..command }]
            })),
            Event::SetGate(gate) => next.gate = *gate,
            Event::Saw(state) => next.seen = Some(*state),
        }
        Ok(Step::Moved { next, effects })
    }

    fn state_name(&self) -> &'static str {
        self.seen.map_or("waiting", CommandState::name)
    }

    fn cause(event: &Event) -> &'static str {
        match event {
            Event::Due => "timer",
            Event::Botch => "botch",
            Event::SetGate(_) => "gate",
            Event::Saw(_) => "receipt",
        }
    }

    fn is_finished(&self) -> bool {
        self.seen.is_some_and(CommandState::is_finished)
    }

    fn wake_at(&self) -> Option<Timestamp> {
        self.command.as_ref().map(|_| self.due)
    }

    fn index_entries(&self) -> Vec<IndexEntry> {
        vec![Self::numbered(self.number)]
    }
}

impl Kind for Errand {
    fn perform(command: NewCommand, scope: &mut Scope<'_, '_>) -> Result<()> {
        scope.submit(command)
    }

    fn on_receipt(&self, command: Followed<'_>, _: &mut Lookup<'_, '_>) -> Result<Option<Event>> {
        Ok(command.relation().is_none().then_some(Event::Saw(command.state)))
    }

    fn before_launch(&self, command: Followed<'_>, _: &mut Lookup<'_, '_>) -> Result<Clearance> {
        Ok(match self.gate {
            // An answer comes to it too, and is not its own to hold.
            _ if command.relation().is_some() => Clearance::Go(None),
            Gate::Open => Clearance::Go(None),
            Gate::Shut => Clearance::Wait(WaitingOn::Paused),
            Gate::Revoked => Clearance::Cancel("the errand was called off".into()),
        })
    }
}
