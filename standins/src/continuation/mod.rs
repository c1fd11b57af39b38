//! The continuation machine: a proposed change of settings, the owner's word on it, and then the one turn that goes on
//! with the request that needed it.

mod effects;
mod proposals;

pub use proposals::{GetProposal, OpenProposal, Proposal, ResolveProposal};
pub(crate) use proposals::{outdate_proposals, propose};
use quittance_engine::{
    CommandState, Failure, Refusal, Seq,
    machines::{Explorable, Machine, Moment, SmolStr, Step, command::Progress},
};
use serde::{Deserialize, Serialize};

use crate::is_default;

/// One proposal, as the engine stores it. Field names are part of the stored format.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Continuation {
    /// The stand-in that made it.
    role: SmolStr,
    conversation: Seq,
    /// The owner's message that it goes on with. The host binds this, and the model cannot choose it.
    #[serde(default, skip_serializing_if = "is_default")]
    request: Option<Seq>,
    phase: Phase,
    #[serde(default, skip_serializing_if = "is_default")]
    error: Option<Failure>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Phase {
    Proposed,
    Declined,
    Withdrawn,
    Outdated,
    Failed,
    /// The settings are saved. If there is a request to go on with, the next phase comes in the same transaction.
    Saved,
    /// The settings are saved, and the owner has moved on from the request.
    Overtaken,
    Following(Progress),
}

/// What can happen to a proposal.
#[derive(Clone, Debug)]
pub enum ContinuationEvent {
    /// The owner says yes.
    Confirm,
    /// The owner says no.
    Decline,
    /// Its question was cancelled.
    Withdraw,
    /// The settings have changed, or its stand-in has proposed something else.
    Outdate,
    /// What it asked for was refused.
    Fail(Failure),
    /// The request is no longer the owner's latest.
    Overtake,
    /// Its turn has been submitted, or has changed.
    Receipt(Progress),
}

/// What a proposal asks for.
#[derive(Debug, PartialEq)]
pub enum Effect {
    /// Take it off the list of open proposals, and withdraw its question.
    Close,
    /// Save the settings.
    Save,
    /// Wake the conversation, if this is still the owner's request.
    Wake(Seq),
}

impl Machine for Continuation {
    const KIND: &'static str = "continuation";
    const VERSION: u32 = 1;

    type Event = ContinuationEvent;
    type Effect = Effect;

    fn step(&self, event: &ContinuationEvent, _: Moment) -> Result<Step<Self>, Refusal> {
        use ContinuationEvent::*;
        let (phase, effects) = match (self.phase, event) {
            (Phase::Proposed, Confirm) => (
                Phase::Saved,
                [Effect::Close, Effect::Save].into_iter().chain(self.request.map(Effect::Wake)).collect(),
            ),
            (Phase::Proposed, Decline) => (Phase::Declined, vec![Effect::Close]),
            (Phase::Proposed, Withdraw) => (Phase::Withdrawn, vec![Effect::Close]),
            (Phase::Proposed, Outdate) => (Phase::Outdated, vec![Effect::Close]),
            (Phase::Proposed, Fail(_)) => (Phase::Failed, vec![Effect::Close]),
            (Phase::Saved, Overtake) if self.request.is_some() => (Phase::Overtaken, Vec::new()),
            (Phase::Saved, Receipt(Progress::QUEUED)) if self.request.is_some() => {
                (Phase::Following(Progress::QUEUED), Vec::new())
            }
            (Phase::Following(known), Receipt(progress)) if !known.is_over() && known != *progress => {
                (Phase::Following(*progress), Vec::new())
            }
            _ => return Ok(Step::Ignored),
        };
        let error = if let Fail(error) = event { Some(error.clone()) } else { None };
        Ok(Step::Moved { next: Self { phase, error, ..self.clone() }, effects })
    }

    fn state_name(&self) -> &str {
        match self.phase {
            Phase::Proposed => "proposed",
            Phase::Declined => "declined",
            Phase::Outdated => "outdated",
            Phase::Saved => "saved",
            Phase::Withdrawn | Phase::Overtaken => CommandState::Cancelled.name(),
            Phase::Failed => CommandState::Failed.name(),
            Phase::Following(progress) => progress.state.name(),
        }
    }

    fn cause(event: &ContinuationEvent) -> &'static str {
        match event {
            ContinuationEvent::Confirm => "confirm",
            ContinuationEvent::Decline => "decline",
            ContinuationEvent::Withdraw => "withdraw",
            ContinuationEvent::Outdate => "outdate",
            ContinuationEvent::Fail(_) => "refuse",
            ContinuationEvent::Overtake => "overtake",
            ContinuationEvent::Receipt(_) => "receipt",
        }
    }

    fn is_finished(&self) -> bool {
        match self.phase {
            Phase::Proposed => false,
            Phase::Following(progress) => progress.is_over(),
            _ => true,
        }
    }

    fn subject(&self) -> Vec<(&'static str, SmolStr)> {
        vec![("roleId", self.role.clone()), ("workId", crate::Id::of::<crate::work::Work>(self.conversation).0)]
    }
}

impl Explorable for Continuation {
    fn samples() -> Vec<Self> {
        let new = |request| Self {
            role: "sample".into(),
            conversation: Seq(1),
            request,
            phase: Phase::Proposed,
            error: None,
        };
        vec![new(None), new(Some(Seq(2)))]
    }

    fn sample_events(&self) -> Vec<ContinuationEvent> {
        use ContinuationEvent::*;
        let next =
            if let Phase::Following(known) = self.phase { known.sample_successors() } else { vec![Progress::QUEUED] };
        next.into_iter()
            .map(Receipt)
            .chain([Confirm, Decline, Withdraw, Outdate, Fail("sample".into()), Overtake])
            .collect()
    }
}
