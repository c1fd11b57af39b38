//! A [`StateMachine`] that does as it is told, and writes down every event that it takes.

use std::{panic::resume_unwind, time::Duration};

use quittance_engine::{
    CommandState, Context, ErrorCode, Event, Json, Question, Refusal, StateMachine, Timestamp, machines::SmolStr,
};
use serde::{Deserialize, Serialize};

use crate::sim::recipe::Recipe;

pub(super) const KIND: &str = "clerk";
pub(super) const CLOSED: &str = "closed";

/// Two versions of one kind. The mended one is not tripped by any [`Flaw`].
#[derive(Default, Serialize, Deserialize)]
pub(in crate::sim) struct Clerk<const IS_MENDED: bool> {
    pub diary: Vec<Heard>,
    flaw: Option<Flaw>,
    /// The name of its latest command or question.
    latest: Option<String>,
    is_closed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(in crate::sim) struct Order {
    /// It is sent under this key.
    pub key: usize,
    pub deed: Deed,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(in crate::sim) enum Deed {
    Run {
        recipe: u8,
    },
    Ask,
    CancelLatest,
    SetTimer {
        timer: u8,
        ms: u64,
    },
    CancelTimer {
        timer: u8,
    },
    Develop(Flaw),
    /// Submits a command and then one that is refused, so neither may be stored.
    Botch,
    Nothing,
    Close,
}

/// What the flawed version does with events that have no sender to be told.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(in crate::sim) enum Flaw {
    Refuses,
    Panics,
    /// It takes them all but the end of a command, so a restart gets part of the way through what was kept.
    RefusesEnds,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(in crate::sim) enum Heard {
    Order(Order, Timestamp),
    Timer(SmolStr, Timestamp),
    Command(SmolStr, Word, Option<Json>),
}

/// What can be heard of a command or a question.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(in crate::sim) enum Word {
    Outcome(CommandState),
    Answered,
    Withdrawn,
}

/// A name says how its command was made, so that the ledger can tell what to expect of it.
pub(super) fn recipe_named(name: &str) -> Option<Recipe> {
    match name.split_once('-')? {
        (_, "ask") => Some(Recipe::QUESTION),
        (_, recipe) => recipe.parse().ok().map(Recipe::from_byte),
    }
}

impl<const IS_MENDED: bool> StateMachine for Clerk<IS_MENDED> {
    const KIND: &'static str = KIND;

    type Message = Order;

    fn on(&mut self, event: &Event<Order>, context: &mut Context) -> Result<(), Refusal> {
        let heard = match event {
            Event::Started => return Ok(()),
            Event::Message(order) => {
                self.obey(order.deed, context);
                Heard::Order(*order, context.now())
            }
            Event::Timer(name) => {
                self.run(self.diary.len() as u8 % 4 * 16, context);
                Heard::Timer(name.clone(), context.now())
            }
            Event::Outcome(outcome) => {
                Heard::Command(outcome.name.clone(), Word::Outcome(outcome.state), outcome.result.clone())
            }
            Event::Answered { name, value } => Heard::Command(name.clone(), Word::Answered, Some(value.clone())),
            Event::Withdrawn { name } => Heard::Command(name.clone(), Word::Withdrawn, None),
        };
        let is_end = matches!(heard, Heard::Command(_, Word::Outcome(state), _) if state.is_finished());
        self.diary.push(heard);
        match self.flaw.filter(|_| !IS_MENDED && !matches!(event, Event::Message(_))) {
            // This way of panicking prints nothing.
            Some(Flaw::Panics) => resume_unwind(Box::new("simulated")),
            Some(flaw) if flaw == Flaw::Refuses || is_end => Err(ErrorCode::Conflict.because("simulated")),
            _ => Ok(()),
        }
    }

    fn is_finished(&self) -> bool {
        self.is_closed
    }

    fn state_name(&self) -> &'static str {
        if self.is_closed { CLOSED } else { "open" }
    }
}

impl<const IS_MENDED: bool> Clerk<IS_MENDED> {
    fn obey(&mut self, deed: Deed, context: &mut Context) {
        match deed {
            Deed::Run { recipe } => self.run(recipe, context),
            Deed::Ask => {
                context.ask(Question::new(self.latest.insert(format!("{}-ask", self.diary.len())).as_str(), "well?"))
            }
            Deed::CancelLatest => self.latest.iter().for_each(|name| context.cancel(name)),
            Deed::SetTimer { timer, ms } => context.set_timer(&timer.to_string(), Duration::from_millis(ms)),
            Deed::CancelTimer { timer } => context.cancel_timer(&timer.to_string()),
            Deed::Develop(flaw) => self.flaw = Some(flaw),
            Deed::Botch => {
                context.submit("botched", "worker:w", &());
                context.submit("unknown", "no such runtime", &());
            }
            Deed::Nothing => {}
            Deed::Close => self.is_closed = true,
        }
    }

    fn run(&mut self, byte: u8, context: &mut Context) {
        let (name, recipe) = (self.latest.insert(format!("{}-{byte}", self.diary.len())), Recipe::from_byte(byte));
        context.submit_with(name, recipe.style.runtime(), name, |command| {
            (command.idempotent, command.retry) = (recipe.is_idempotent(), recipe.retry());
            command.timeout_ms = recipe.timeout_ms();
        });
    }
}
