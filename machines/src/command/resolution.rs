//! The owner's decisions on an unknown outcome, and the restore that can call for them.

use statig::prelude::Transition;

use super::{
    Command, CommandState, Decision, Effect, Liveness, OwnerResolution, Ruling, StopReason, Uncertainty,
    lifecycle::{Next, Turn},
};
use crate::{ErrorCode, Refusal};

impl Command {
    /// The store that was backed up went on, so even a queued command may have run there.
    pub(super) fn hold_after_restore(&mut self) -> Next {
        let wake_at = self.wake_at.take();
        if self.state == CommandState::Queued {
            self.held_not_before = wake_at;
        }
        self.begun_in_backup |= self.state.has_open_attempt() && !self.restored;
        let reason = match self.begun_in_backup {
            true => "the store was restored from a backup in which the command had begun, and it may still be running",
            false => "the store was restored from a backup, and the command may have run since that was taken",
        };
        self.uncertainty = Some(Uncertainty { liveness: Liveness::Unsure, reason: reason.into() });
        self.stop.take_if(|stop| *stop == StopReason::Timeout);
        (self.restored, self.resolution) = (true, None);
        Transition(CommandState::RecoveryRequired)
    }

    pub(super) fn abandon(&mut self, request: &Ruling, turn: &mut Turn) -> Next {
        if let Err(refusal) = self.decide(request, Decision::Abandon, turn) {
            return turn.refuse(refusal);
        }
        self.held_not_before = None;
        turn.effects.push(Effect::Release);
        self.finish(CommandState::Abandoned, None, None, turn)
    }

    pub(super) fn release(&mut self, request: &Ruling, turn: &mut Turn) -> Next {
        if let Err(refusal) = self.decide(request, Decision::Release, turn) {
            return turn.refuse(refusal);
        }
        (self.wake_at, self.uncertainty) = (self.held_not_before.take(), None);
        self.binding = Default::default();
        if self.stop == Some(StopReason::Cancel) {
            return self.finish(CommandState::Cancelled, None, None, turn);
        }
        Transition(CommandState::Queued)
    }

    pub(super) fn is_decided_by(&self, request: &Ruling, decision: Decision) -> bool {
        let is_same =
            |decided: &OwnerResolution| decided.request_id == request.request_id && decided.decision == decision;
        self.resolution.as_ref().is_some_and(is_same) && request.fingerprint == self.accepted.fingerprint
    }

    fn decide(&mut self, request: &Ruling, decision: Decision, turn: &Turn) -> Result<(), Refusal> {
        if request.fingerprint != self.accepted.fingerprint {
            return Err(resolution_conflict("expectedFingerprint is not this command's"));
        }
        if request.native != self.native() {
            return Err(resolution_conflict("expectedNative is not its current execution"));
        }
        // An old proof of life yields to whatever the runner says now, or one that fell silent would leave no way out.
        if request.liveness.or(self.uncertainty.as_ref().map(|known| known.liveness)) == Some(Liveness::Alive) {
            let message = "the execution is still alive; cancel it or wait for it to end";
            return Err(ErrorCode::CommandResolutionActive.because(message));
        }
        let (request_id, note) = (request.request_id.clone(), request.note.clone());
        self.resolution = Some(OwnerResolution { decision, request_id, resolved_at: turn.moment.now, note });
        (self.restored, self.begun_in_backup) = (false, false);
        Ok(())
    }
}

pub(super) fn resolution_conflict(reason: &str) -> Refusal {
    ErrorCode::CommandResolutionConflict.because(format!("the command cannot be resolved: {reason}"))
}
