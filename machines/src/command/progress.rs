//! Following a turn: a command, and the answers that carry it on.

use serde::{Deserialize, Serialize};

use super::{Command, CommandState, Liveness};
use crate::Seq;

/// What an origin needs to know of a turn. Field names are part of the stored format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    /// The state of its latest command. A withdrawn question counts as `cancelled`.
    pub state: CommandState,
    /// Whether an attempt was ever out, here or in the store that this one is a backup of.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub may_have_begun: bool,
    /// Whether its outcome is unknown with nothing here at work on it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_lost: bool,
    /// The latest answer to its questions, which carries the work on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub answer: Option<Seq>,
}

impl Progress {
    /// A turn that has just been submitted.
    pub const QUEUED: Self = Self { state: CommandState::Queued, may_have_begun: false, is_lost: false, answer: None };

    /// Takes in a change of the turn's command with the number `seq`.
    #[must_use]
    pub fn after(self, seq: Seq, command: &Command) -> Self {
        let answer = (command.turn(seq) != seq).then_some(seq);
        let is_withdrawn = command.state == CommandState::AwaitingUser && command.withdrawn;
        if answer < self.answer {
            // An earlier command of the turn matters only when the question that all wait on is withdrawn.
            let ends_wait = is_withdrawn && self.state == CommandState::AwaitingUser;
            return Self { state: if ends_wait { CommandState::Cancelled } else { self.state }, ..self };
        }
        let is_gone = command.uncertainty.as_ref().is_some_and(|doubt| doubt.liveness == Liveness::Gone);
        let is_in_doubt = command.restored || command.state == CommandState::Abandoned;
        Self {
            state: if is_withdrawn { CommandState::Cancelled } else { command.state },
            may_have_begun: answer.is_some() || is_in_doubt || command.generation.0 > command.false_starts,
            // No runner can speak for a restored command.
            is_lost: command.state == CommandState::RecoveryRequired && (is_gone || command.restored),
            answer,
        }
    }

    /// One of each sort that can follow, for an origin's [samples](crate::Explorable).
    pub fn sample_successors(self) -> Vec<Self> {
        use CommandState::*;
        let next: &[_] = match self.state {
            Queued => &[Dispatching, Cancelled, RecoveryRequired],
            AwaitingUser => &[Queued, Cancelled],
            Dispatching | Started => &[Queued, Started, Settled, AwaitingUser, Failed, Cancelled, RecoveryRequired],
            RecoveryRequired => {
                &[Queued, Started, Settled, AwaitingUser, Failed, Cancelled, RecoveryRequired, Abandoned]
            }
            Settled | Failed | Cancelled | Abandoned => &[],
        };
        let begun = |&state| Self { state, may_have_begun: true, ..Self::QUEUED };
        let lost = (self.state == RecoveryRequired).then(|| Self { is_lost: true, ..begun(&RecoveryRequired) });
        next.iter().map(begun).chain(lost).collect()
    }

    /// Whether nothing more will come of it.
    pub fn is_over(self) -> bool {
        self.state.is_finished() && self.state != CommandState::AwaitingUser
    }
}
