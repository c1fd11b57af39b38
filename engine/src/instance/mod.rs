//! Embedders' own state machines. Each is wrapped in one [`Kind`](crate::Kind) that adds names, timers and parking.

mod answers;
mod context;
mod doors;
mod handle;
mod parking;
mod rescue;
mod stored;

pub use context::Context;
pub use handle::Instance;
use quittance_machines::SmolStr;
pub use rescue::Parking;
use serde::{Deserialize, Serialize};
pub(crate) use stored::Stored;

use crate::{CommandState, Data, Failure, Json, Refusal};

/// A state machine of your own. The value is the whole state of one instance, and is stored as JSON.
///
/// ```
/// use quittance_engine::{Context, Engine, Event, Refusal, StateMachine};
///
/// #[derive(Debug, serde::Serialize, serde::Deserialize)]
/// struct Tally(u32);
///
/// impl StateMachine for Tally {
///     const KIND: &'static str = "tally";
///     type Message = u32;
///
///     fn on(&mut self, event: &Event<u32>, _: &mut Context) -> Result<(), Refusal> {
///         if let Event::Message(more) = event {
///             self.0 += more;
///         }
///         Ok(())
///     }
///
///     fn is_finished(&self) -> bool {
///         self.0 >= 3
///     }
/// }
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let engine = Engine::builder().machine::<Tally>().start(quittance_store::Store::in_memory()?).await?;
/// let votes = engine.instance::<Tally>("votes");
/// votes.start(Tally(0)).await?;
/// for ballot in ["a", "a", "b"] {
///     votes.send(ballot, 2).await?;
/// }
/// assert_eq!(votes.until(Tally::is_finished).await?.0, 4);
/// # Ok(()) }
/// ```
pub trait StateMachine: Data + Sync {
    /// Names the kind in the store and over RPC.
    const KIND: &'static str;
    /// Raise it when the stored form changes in a way that serde does not absorb, and write [`Self::upgrade`].
    const VERSION: u32 = 1;

    /// What can be sent to it. An enum's variants name the events in its history.
    type Message: Data + Sync;

    /// Takes one event. The new state and all that was asked of `context` are stored together, or not at all.
    /// It runs on the engine's writer, so it must be quick and do no I/O.
    ///
    /// A refusal or a panic goes back to whoever sent a message. With any other event it parks the instance.
    fn on(&mut self, event: &Event<Self::Message>, context: &mut Context) -> Result<(), Refusal>;

    /// Whether it has come to its end. It then takes no events, and its timers and questions are withdrawn.
    fn is_finished(&self) -> bool;

    /// The state's name in lists, history and diagrams. It is not encrypted. By default it is that of the enum's variant.
    fn state_name(&self) -> &'static str {
        serde_variant::to_variant_name(self).unwrap_or("open")
    }

    /// Reads a state that an earlier [`Self::VERSION`] stored.
    fn upgrade(version: u32, _state: &Json) -> Result<Self, Box<dyn std::error::Error>> {
        Err(format!("there is no upgrade from version {version}").into())
    }

    /// First states, and events to try on them, from which its diagram is drawn. Without these a diagram has only
    /// the transitions of the instance's own history.
    fn samples() -> (Vec<Self>, Vec<Event<Self::Message>>) {
        Default::default()
    }
}

/// What can happen to a [`StateMachine`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event<M> {
    /// It has just been created.
    Started,
    /// A caller or another machine sent this.
    Message(M),
    /// The timer of this name is due.
    Timer(SmolStr),
    /// One of its commands has ended or asked, or is `recovery_required`.
    Outcome(CommandOutcome),
    /// A person answered one of its questions.
    Answered {
        /// The question's name.
        name: SmolStr,
        /// The answer.
        value: Json,
    },
    /// One of its questions, or of its commands' questions, was closed with no answer.
    Withdrawn {
        /// The name of the question or command.
        name: SmolStr,
    },
}

/// Where one of a machine's commands stands.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CommandOutcome {
    /// The name that the machine gave it. An answer to that command comes under the same name.
    pub name: SmolStr,
    /// Any state that is not pending. After `recovery_required` and `awaiting_user` there is more to come.
    pub state: CommandState,
    /// What the work returned.
    #[serde(default, deserialize_with = "quittance_machines::present", skip_serializing_if = "Option::is_none")]
    pub result: Option<Json>,
    /// Why it failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<Failure>,
}

impl<M> Event<M> {
    /// An outcome with no result, for samples and tests.
    pub fn outcome(name: &str, state: CommandState) -> Self {
        Self::Outcome(CommandOutcome { name: name.into(), state, result: None, error: None })
    }
}

impl<M: Serialize> Event<M> {
    fn cause(&self) -> &'static str {
        match self {
            Self::Started => "started",
            Self::Message(message) => serde_variant::to_variant_name(message).unwrap_or("message"),
            Self::Timer(_) => "timer",
            Self::Outcome(outcome) => outcome.state.name(),
            Self::Answered { .. } => "answered",
            Self::Withdrawn { .. } => "withdrawn",
        }
    }
}
