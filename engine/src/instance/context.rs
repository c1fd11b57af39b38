//! What a transition can ask for.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use quittance_machines::{SmolStr, Term, derived_id};
use serde::Serialize;
use statig::blocking::{IntoStateMachine, State, StateExt, Superstate};

use super::{
    Event, StateMachine, answers,
    stored::{Input, Stored},
};
use crate::{
    Error, ErrorCode, Json, Made, NewCommand, Question, Refusal, Result, RuntimeName, Scope, TaskId, Ties, Timestamp,
    limits::{check_id, check_size},
    request::CommandRef,
};

/// They are kept in the instance's record, which every transition rewrites.
const TIMERS_AND_QUESTIONS: usize = 1000;

pub(super) type Deed = Box<dyn FnOnce(&mut Scope<'_, '_>) -> Result<()>>;

/// A transition's way to the world. Nothing happens unless the transition is stored, and a mistake here, such as
/// an unknown runtime, refuses the transition.
pub struct Context {
    kind: &'static str,
    id: SmolStr,
    now: Timestamp,
    pub(super) timers: BTreeMap<SmolStr, Timestamp>,
    pub(super) questions: BTreeSet<SmolStr>,
    pub(super) deeds: Vec<Deed>,
}

impl Context {
    pub(super) fn new<T: StateMachine>(instance: &Stored<T>, now: Timestamp) -> Self {
        let (timers, questions) = (instance.timers.clone(), instance.questions.clone());
        Self { kind: T::KIND, id: instance.id.clone(), now, timers, questions, deeds: Vec::new() }
    }

    /// The instance's id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The time of this transition.
    pub fn now(&self) -> Timestamp {
        self.now
    }

    /// Submits a command, whose outcome comes back under `name`. An instance can use each name once.
    pub fn submit(&mut self, name: &str, runtime: impl Into<RuntimeName>, input: &impl Serialize) {
        self.submit_with(name, runtime, input, |_| {});
    }

    /// Like [`Self::submit`], with a chance to set the command's options.
    pub fn submit_with(
        &mut self,
        name: &str,
        runtime: impl Into<RuntimeName>,
        input: &impl Serialize,
        adjust: impl FnOnce(&mut NewCommand),
    ) {
        match Json::encode(input) {
            Ok(input) => {
                let mut command = NewCommand::new(self.task(name), name, runtime, input);
                adjust(&mut command);
                let name = SmolStr::new(name);
                let ties = Ties { tag: Some(Term::Text(name.clone())), ..Ties::default() };
                self.defer(move |scope| check_is_new(scope.submit_with(command, ties)?, &name));
            }
            Err(error) => self.refuse(format!("the input of {name:?} is not JSON: {error}")),
        }
    }

    /// Asks a person. The answer comes back under the question's `id`, which is a name like a command's.
    pub fn ask(&mut self, question: Question) {
        let name = SmolStr::new(&question.id);
        let task = self.task(&name);
        self.questions.insert(name.clone());
        self.defer(move |scope| {
            let made = scope.ask(task, name.clone().into(), question, Some(Term::Text(name.clone())))?;
            check_is_new(made, &name)
        });
    }

    /// Asks that the command of this name stop, with any answer that carries it on, or withdraws the question.
    pub fn cancel(&mut self, name: &str) {
        let command = CommandRef::new(self.task(name), name);
        self.defer(move |scope| {
            scope.cancel(&command)?;
            answers::cancel(scope, command.command_id.as_str())
        });
    }

    /// Sets or moves the timer of this name.
    pub fn set_timer(&mut self, name: &str, after: Duration) {
        self.set_timer_at(name, self.now.plus(after));
    }

    /// Like [`Self::set_timer`], for an instant.
    pub fn set_timer_at(&mut self, name: &str, at: Timestamp) {
        // Never the instant of the timer that is firing, which is spent.
        self.timers.insert(name.into(), at.max(self.now.plus_ms(1)));
    }

    /// Cancels the timer of this name, if there is one.
    pub fn cancel_timer(&mut self, name: &str) {
        self.timers.remove(name);
    }

    /// Starts another instance, unless that id was started with the same state.
    pub fn start<U: StateMachine>(&mut self, id: &str, state: &U) {
        let started = Stored::new(id, state);
        self.defer(move |scope| {
            let (identity, instance) = started?;
            scope.start(Some(&identity), instance, &Input::Offer(Event::Started)).map(drop)
        });
    }

    /// Sends a message to another instance. Its refusal refuses this transition too; if it is parked, it keeps
    /// the message for later.
    pub fn send<U: StateMachine>(&mut self, id: &str, message: U::Message) {
        let id = SmolStr::new(id);
        self.defer(move |scope| {
            let seq = scope.lookup().find::<Stored<U>>(&id)?;
            scope.send::<Stored<U>>(seq, &Input::Tell(Event::Message(message)))
        });
    }

    /// Refuses the event, for a handler that cannot return a refusal.
    pub fn refuse(&mut self, reason: impl Into<String>) {
        let refusal = Error::new(ErrorCode::Conflict, reason);
        self.deeds.insert(0, Box::new(|_| Err(refusal)));
    }

    /// Hands an event to the handlers of a machine that is written with statig, and keeps its statig state in the
    /// field that `state` gives. Entry and exit actions are not run. An event that no handler takes is refused.
    pub fn statig<T, S>(
        &mut self,
        machine: &mut T,
        state: fn(&mut T) -> &mut S,
        event: &Event<T::Message>,
    ) -> std::result::Result<(), Refusal>
    where
        T: StateMachine
            + for<'a> IntoStateMachine<State = S, Event<'a> = Event<<T as StateMachine>::Message>, Context<'a> = Self>,
        S: State<T> + Clone + 'static,
        for<'a> T::Superstate<'a>: Superstate<T>,
    {
        // A handler may change its state's own fields and stay.
        let mut current = state(machine).clone();
        *state(machine) = match current.handle(machine, event, self) {
            statig::Outcome::Transition(next) => next,
            statig::Outcome::Handled => current,
            statig::Outcome::Super => return Err(event.unexpected(machine)),
        };
        Ok(())
    }

    pub(super) fn finish(&mut self, is_finished: bool) -> Result<()> {
        if is_finished {
            self.timers.clear();
            std::mem::take(&mut self.questions).iter().for_each(|name| self.cancel(name));
        }
        check_size(
            "an instance",
            self.timers.len() + self.questions.len(),
            TIMERS_AND_QUESTIONS,
            "timers and questions",
        )?;
        self.timers.keys().try_for_each(|name| check_id("a timer's name", name))
    }

    fn task(&self, name: &str) -> TaskId {
        derived_id(format_args!("{}:{}", self.kind, self.id), Some((name, None))).into()
    }

    fn defer(&mut self, deed: impl FnOnce(&mut Scope<'_, '_>) -> Result<()> + 'static) {
        self.deeds.push(Box::new(deed));
    }
}

impl<M: Serialize> Event<M> {
    /// The refusal for an event that `machine` cannot take in its state.
    pub fn unexpected<T: StateMachine>(&self, machine: &T) -> Refusal {
        let (state, cause) = (machine.state_name(), self.cause());
        ErrorCode::Conflict.because(format!("a {} that is {state} cannot take the event {cause}", T::KIND))
    }
}

/// The machine would wait for an outcome that has already come.
fn check_is_new(made: Made, name: &str) -> Result<()> {
    let spent = || Error::new(ErrorCode::CommandConflict, format!("the name {name:?} has been used; choose a new one"));
    if made.is_new { Ok(()) } else { Err(spent()) }
}
