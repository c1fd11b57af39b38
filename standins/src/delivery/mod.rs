//! The delivery machine: one thing to be sent outside, the owner's approval of it, and the command that sends it.
//!
//! Only a command that provably sent nothing leads back to a question. An unknown outcome is the command's, and so is
//! never sent again.

mod effects;
mod grant;
mod links;
mod request;
mod runner;
mod samples;
mod view;
mod wording;

pub(crate) use effects::withdraw_approvals;
use quittance_engine::{
    CommandState, Failure, Refusal, Seq, Shelf,
    machines::{IndexEntry, Machine, Moment, SmolStr, Step, command::Progress},
    request::CommandRef,
};
pub use request::Drafted;
pub(crate) use runner::Courier;
pub use runner::RUNTIME;
use serde::{Deserialize, Serialize};
pub use view::{DeliveryRef, DeliverySummary, ListDeliveries};
pub use wording::quoted;

use crate::{
    Id, is_default,
    provider::{Draft, Source},
    work::Work,
};

/// Stored before anything is asked or sent, and never changed.
const DRAFT: Shelf<Draft> = Shelf::new("draft");

/// One delivery, as the engine stores it. Field names are part of the stored format.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DeliveryMachine {
    role: SmolStr,
    work: Seq,
    /// The turn of that work which asked for it.
    turn: Seq,
    source: Source,
    action: SmolStr,
    /// The event that it answers.
    #[serde(default, skip_serializing_if = "is_default")]
    original: Option<Seq>,
    /// For a service that deduplicates.
    key: SmolStr,
    /// How often the owner has been asked. At 0, it goes on the standing grant.
    round: u32,
    /// Whether the same, or another answer to its event, may have gone out unnoticed.
    #[serde(default, skip_serializing_if = "is_default")]
    may_repeat: bool,
    phase: Phase,
    #[serde(default, skip_serializing_if = "is_default")]
    error: Option<Failure>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Phase {
    Drafted,
    Asking,
    Declined,
    Withdrawn,
    /// A restore closed its question, which may have been answered since the backup.
    Lapsed,
    Sending(Progress),
}

/// What can happen to a delivery.
#[derive(Clone, Debug)]
pub enum DeliveryEvent {
    /// It needs the owner's word.
    Ask,
    /// The standing grant covers it.
    Grant,
    /// The owner says yes.
    Approve,
    /// The owner says no.
    Decline,
    /// Its question was cancelled, or could not be followed up.
    Withdraw(Option<Failure>),
    /// A restore has closed its question.
    Lapse,
    /// Its command has changed.
    Receipt {
        /// Where that stands.
        progress: Progress,
        /// Why it did not settle.
        error: Option<Failure>,
        /// What replies to it will quote.
        message_id: Option<SmolStr>,
    },
}

/// What a delivery asks for.
#[derive(Debug, PartialEq)]
pub enum Effect {
    /// Ask the owner.
    Ask,
    /// Submit its command.
    Send,
    /// Tell its work and the owner where it stands.
    Report,
    /// Let replies that quote this id return to its work.
    Thread(SmolStr),
}

impl DeliveryMachine {
    /// The ids of its latest question, given its number.
    fn question(&self, own: Seq) -> CommandRef {
        CommandRef::new(format!("stand-in-approval-{own}-{}", self.round), "approval")
    }

    /// The ids of its latest command, given its number.
    fn command(&self, own: Seq) -> CommandRef {
        CommandRef::new(format!("stand-in-delivery-{own}"), format!("delivery:{own}:{}", self.round))
    }

    fn is_in(&self, state: CommandState) -> bool {
        matches!(self.phase, Phase::Sending(progress) if progress.state == state)
    }
}

impl Machine for DeliveryMachine {
    const KIND: &'static str = "delivery";
    const VERSION: u32 = 1;

    type Event = DeliveryEvent;
    type Effect = Effect;

    fn step(&self, event: &DeliveryEvent, _: Moment) -> Result<Step<Self>, Refusal> {
        let to = |phase, error, effects| Step::Moved { next: Self { phase, error, ..self.clone() }, effects };
        let ask = |error| {
            let next = Self { phase: Phase::Asking, round: self.round + 1, error, ..self.clone() };
            Step::Moved { next, effects: vec![Effect::Ask] }
        };
        Ok(match (self.phase, event.clone()) {
            (Phase::Drafted, DeliveryEvent::Ask) => ask(None),
            (Phase::Drafted, DeliveryEvent::Grant) | (Phase::Asking, DeliveryEvent::Approve) => {
                to(Phase::Sending(Progress::QUEUED), None, vec![Effect::Send])
            }
            (Phase::Asking, DeliveryEvent::Decline) => to(Phase::Declined, None, vec![Effect::Report]),
            (Phase::Asking, DeliveryEvent::Withdraw(error)) => to(Phase::Withdrawn, error, vec![Effect::Report]),
            (Phase::Asking, DeliveryEvent::Lapse) => to(Phase::Lapsed, None, vec![Effect::Report]),
            (Phase::Sending(known), DeliveryEvent::Receipt { progress, error, message_id }) if !known.is_over() => {
                let is_news = !progress.state.is_pending() && progress.state != known.state;
                let effects = message_id.map(Effect::Thread).into_iter().chain(is_news.then_some(Effect::Report));
                match progress.state {
                    CommandState::Failed => ask(error),
                    _ => to(Phase::Sending(progress), error, effects.collect()),
                }
            }
            _ => Step::Ignored,
        })
    }

    fn state_name(&self) -> &str {
        match self.phase {
            Phase::Drafted => "drafted",
            Phase::Asking => CommandState::AwaitingUser.name(),
            Phase::Declined => "declined",
            Phase::Withdrawn => CommandState::Cancelled.name(),
            Phase::Lapsed => "lapsed",
            Phase::Sending(progress) => progress.state.name(),
        }
    }

    fn cause(event: &DeliveryEvent) -> &'static str {
        match event {
            DeliveryEvent::Ask => "ask",
            DeliveryEvent::Grant => "grant",
            DeliveryEvent::Approve => "approve",
            DeliveryEvent::Decline => "decline",
            DeliveryEvent::Withdraw(_) => "withdraw",
            DeliveryEvent::Lapse => "restore",
            DeliveryEvent::Receipt { .. } => "receipt",
        }
    }

    fn is_finished(&self) -> bool {
        match self.phase {
            Phase::Drafted | Phase::Asking => false,
            Phase::Declined | Phase::Withdrawn | Phase::Lapsed => true,
            Phase::Sending(progress) => progress.is_over(),
        }
    }

    fn index_entries(&self) -> Vec<IndexEntry> {
        vec![Self::of_work(self.work)]
    }

    /// A service's error may quote addresses and text.
    fn pruned(&self) -> Option<Self> {
        Some(Self { error: None, ..self.clone() })
    }

    fn subject(&self) -> Vec<(&'static str, SmolStr)> {
        let (work, source) = (Id::of::<Work>(self.work).0, self.source.to_string().into());
        vec![("roleId", self.role.clone()), ("workId", work), ("source", source), ("action", self.action.clone())]
    }
}
