//! A plain enum and a statig machine, and how they appear among the machines.

use quittance_engine::{
    Context, Engine, ErrorCode::*, Event, Refusal, StateMachine, read::MachineDetail, request::GetMachine,
};
use serde::{Deserialize, Serialize};
use statig::prelude::*;

use crate::{disk::Disk, instances_puppet::*};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Touch {
    Coin,
    Push,
    Smash,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Turnstile {
    Locked,
    Paid { credit: f64 },
    Broken,
}

impl StateMachine for Turnstile {
    const KIND: &'static str = "turnstile";

    type Message = Touch;

    fn on(&mut self, event: &Event<Touch>, _: &mut Context) -> Result<(), Refusal> {
        *self = match (&*self, event) {
            (_, Event::Started) => return Ok(()),
            (Self::Locked, Event::Message(Touch::Coin)) => Self::Paid { credit: 1.0 },
            (Self::Paid { .. }, Event::Message(Touch::Coin)) => Self::Paid { credit: f64::NAN },
            (Self::Paid { .. }, Event::Message(Touch::Push)) => Self::Locked,
            (_, Event::Message(Touch::Smash)) => Self::Broken,
            _ => return Err(event.unexpected(self)),
        };
        Ok(())
    }

    fn is_finished(&self) -> bool {
        *self == Self::Broken
    }

    fn samples() -> (Vec<Self>, Vec<Event<Touch>>) {
        (vec![Self::Locked], [Touch::Coin, Touch::Push, Touch::Smash].map(Event::Message).into())
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Gate {
    state: State,
    passed: u32,
}

#[state_machine(initial = "State::shut()", state(derive(Clone, Debug, PartialEq, Serialize, Deserialize)))]
impl Gate {
    #[state(superstate = "whole")]
    fn shut(event: &Event<Touch>, context: &mut Context) -> Outcome<State> {
        match event {
            Event::Message(Touch::Coin) => {
                context.submit("bank", "worker:w", &1);
                Transition(State::open(1))
            }
            _ => Super,
        }
    }

    #[state(superstate = "whole")]
    fn open(&mut self, coins: &mut u32, event: &Event<Touch>, context: &mut Context) -> Outcome<State> {
        match event {
            Event::Message(Touch::Coin) if *coins == 2 => context.refuse("it is full"),
            Event::Message(Touch::Coin) => *coins += 1,
            Event::Message(Touch::Push) => self.passed += 1,
            _ => return Super,
        }
        Handled
    }

    #[superstate]
    fn whole(event: &Event<Touch>) -> Outcome<State> {
        match event {
            Event::Started => Handled,
            Event::Outcome(_) => Transition(State::shut()),
            _ => Super,
        }
    }
}

impl StateMachine for Gate {
    const KIND: &'static str = "gate";

    type Message = Touch;

    fn on(&mut self, event: &Event<Touch>, context: &mut Context) -> Result<(), Refusal> {
        context.statig(self, |gate| &mut gate.state, event)
    }

    fn is_finished(&self) -> bool {
        false
    }

    fn state_name(&self) -> &'static str {
        if self.state == State::shut() { "shut" } else { "open" }
    }
}

async fn detail(engine: &Engine, kind: &str) -> MachineDetail {
    let id = listed(engine, kind, None).await.remove(0).id;
    engine.machine(GetMachine::new(kind, id)).await.unwrap()
}

#[tokio::test]
async fn an_enums_variants_name_its_states_and_events_and_its_samples_draw_the_diagram() {
    let engine = open::<Turnstile>(&Disk::new()).await;
    let turnstile = engine.instance("north");
    turnstile.start(Turnstile::Locked).await.unwrap();
    let refusal = turnstile.send("1", Touch::Push).await.unwrap_err();
    assert_says(&refusal, Conflict, "a turnstile that is locked cannot take the event push");
    turnstile.send("1", Touch::Coin).await.unwrap();

    let MachineDetail { summary, history, diagram, .. } = detail(&engine, "turnstile").await;
    assert_eq!(listed(&engine, "turnstile", Some("paid")).await, std::slice::from_ref(&summary));
    assert_eq!(summary.subject["name"], "north");
    let history: Vec<_> = history.iter().map(|step| format!("{} {}", step.cause, step.to)).collect();
    assert_eq!(history, ["created locked", "started locked", "coin paid"]);
    for arrow in ["[*] --> locked", "locked --> paid: coin", "paid --> locked: push", "paid --> broken: smash"] {
        assert!(diagram.contains(arrow), "{diagram}");
    }
}

#[tokio::test]
async fn a_state_that_could_not_be_read_back_is_never_stored() {
    let engine = open::<Turnstile>(&Disk::new()).await;
    let turnstile = engine.instance("north");
    assert_says(&turnstile.start(Turnstile::Paid { credit: f64::NAN }).await.unwrap_err(), BadRequest, "JSON");
    turnstile.start(Turnstile::Paid { credit: 1.0 }).await.unwrap();
    assert_says(&turnstile.send("1", Touch::Coin).await.unwrap_err(), BadRequest, "cannot be stored");
    assert_eq!(turnstile.state().await.unwrap(), Turnstile::Paid { credit: 1.0 });
}

#[tokio::test]
async fn a_statig_machine_keeps_its_states_fields_and_refuses_what_no_handler_takes() {
    let disk = Disk::new();
    let engine = open::<Gate>(&disk).await;
    let gate = engine.instance("g");
    gate.start(Gate { state: State::shut(), passed: 0 }).await.unwrap();
    assert_says(&gate.send("0", Touch::Push).await.unwrap_err(), Conflict, "a gate that is shut cannot take");
    for (key, touch) in [("1", Touch::Coin), ("2", Touch::Coin), ("3", Touch::Push)] {
        gate.send(key, touch).await.unwrap();
    }
    let engine = reopen::<Gate>(engine, &disk).await;
    let gate = engine.instance::<Gate>("g");
    assert_says(&gate.send("4", Touch::Coin).await.unwrap_err(), Conflict, "it is full");
    let Gate { state, passed } = gate.state().await.unwrap();
    assert_eq!((state, passed), (State::open(2), 1));
    settle_next(&engine, "1").await;
    assert!(detail(&engine, "gate").await.diagram.contains("open --> shut: settled"));
}

#[tokio::test]
async fn a_kind_that_was_not_registered_or_is_registered_twice_is_a_clear_error() {
    let (engine, disk) = stage().await;
    let unregistered = engine.instance("north").start(Turnstile::Locked).await.unwrap_err();
    assert!(unregistered.message.contains("turnstile"), "{unregistered}");
    engine.close().await.unwrap();
    let twice = Engine::builder().machine::<Puppet>().machine::<Fixed>().start(disk.open()).await;
    assert_says(&twice.err().unwrap(), Conflict, "two types");
}
