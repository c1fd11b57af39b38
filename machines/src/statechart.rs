//! The one adapter between statig and [`Machine`].
//!
//! statig's own machine runs entry actions again when it is deserialized, and drops unhandled events
//! silently. So only its handlers are used: the state is stored by the machine itself, there are no
//! actions or hooks, and an event that no handler takes is refused.

use statig::{
    Outcome,
    blocking::{IntoStateMachine, State, StateExt, Superstate},
};

use crate::{ErrorCode, Machine, Moment, Refusal, Step};

/// A [`Machine`] written with statig, which keeps its statig state in a field.
pub trait Statechart: Machine + IntoStateMachine {
    /// That field.
    fn state_mut(&mut self) -> &mut <Self as IntoStateMachine>::State;
}

/// The context of a statig handler. `Transition` stores the machine, also when the state stays the same;
/// `Handled` drops every change.
pub struct Turn<Effect> {
    /// The clock and a random number.
    pub moment: Moment,
    /// What the handler asks for.
    pub effects: Vec<Effect>,
    refusal: Option<Refusal>,
}

impl<Effect> Turn<Effect> {
    /// Ends the handler with a refusal.
    pub fn refuse<S>(&mut self, refusal: Refusal) -> Outcome<S> {
        self.refusal = Some(refusal);
        Outcome::Handled
    }
}

/// [`Machine::step`] for a [`Statechart`].
pub fn step_statechart<M, S>(machine: &M, event: &<M as Machine>::Event, moment: Moment) -> Result<Step<M>, Refusal>
where
    M: Statechart<State = S>,
    M: for<'a> IntoStateMachine<Event<'a> = <M as Machine>::Event, Context<'a> = Turn<<M as Machine>::Effect>>,
    S: State<M> + Clone + 'static,
    for<'a> M::Superstate<'a>: Superstate<M>,
{
    let mut next = machine.clone();
    let mut turn = Turn { moment, effects: Vec::new(), refusal: None };
    let outcome = next.state_mut().clone().handle(&mut next, event, &mut turn);
    match (turn.refusal, outcome) {
        (Some(refusal), _) => Err(refusal),
        (None, Outcome::Handled) => Ok(Step::Ignored),
        (None, Outcome::Super) => Err(ErrorCode::Conflict.because(format!(
            "a {} that is {} cannot take the event {}",
            M::KIND,
            machine.state_name(),
            M::cause(event)
        ))),
        (None, Outcome::Transition(state)) => {
            *next.state_mut() = state;
            Ok(Step::Moved { next, effects: turn.effects })
        }
    }
}
