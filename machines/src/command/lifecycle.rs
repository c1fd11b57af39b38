//! The command machine's transitions.

use std::sync::Arc;

use statig::prelude::{Handled, Super, Transition, state_machine};

use super::{
    Command, CommandState, Decision, Effect, Event, Evidence, Failure, Liveness, Outcome, Retry, StopReason,
    Uncertainty, resolution::resolution_conflict,
};
use crate::{ErrorCode, Generation, Json};

pub(super) type Next = statig::Outcome<CommandState>;
pub(super) type Turn = crate::Turn<Effect>;

#[state_machine(initial = "CommandState::Queued", state(name = "CommandState", custom))]
impl Command {
    #[state(superstate = "any")]
    fn queued(&mut self, context: &mut Turn, event: &Event) -> Next {
        match event {
            Event::Dispatch if self.wake_at.is_none() => self.begin_attempt(context),
            Event::Due if self.wake_at.take().is_some() => Transition(CommandState::Queued),
            // An earlier attempt may have done some of the work, so its error stays on the receipt.
            Event::Cancel => self.finish(CommandState::Cancelled, None, self.error.clone(), context),
            Event::Restore => self.hold_after_restore(),
            Event::Revoke(reason) => {
                self.finish(CommandState::Cancelled, None, Some(Failure::new("revoked", reason)), context)
            }
            _ => Super,
        }
    }

    #[state(superstate = "attempting")]
    fn dispatching() -> Next {
        Super
    }

    #[state(superstate = "attempting")]
    fn started(&mut self, event: &Event) -> Next {
        match event {
            Event::Report(generation, Evidence::Running(binding))
                if *generation == self.generation && *binding == self.binding =>
            {
                Handled
            }
            _ => Super,
        }
    }

    #[state(superstate = "attempting")]
    fn recovery_required(&mut self, context: &mut Turn, event: &Event) -> Next {
        match event {
            Event::Abandon(request) => self.abandon(request, context),
            Event::Release(request) if self.restored => self.release(request, context),
            _ => Super,
        }
    }

    /// An attempt is out, and only evidence about that very attempt ends it.
    #[superstate(superstate = "any")]
    fn attempting(&mut self, context: &mut Turn, event: &Event) -> Next {
        match event {
            Event::Report(generation, evidence) if self.is_attempting(*generation) => self.weigh(evidence, context),
            Event::Restore => self.hold_after_restore(),
            Event::Cancel if self.stop == Some(StopReason::Cancel) => Handled,
            Event::Cancel => self.ask_to_stop(StopReason::Cancel, context),
            Event::Due if self.wake_at.is_some() => self.ask_to_stop(StopReason::Timeout, context),
            _ => Super,
        }
    }

    #[state(superstate = "finished")]
    fn settled() -> Next {
        Super
    }

    /// The receipt is final. Only its questions are still open, until each is answered or all are withdrawn.
    #[state(superstate = "finished")]
    fn awaiting_user(&mut self, context: &mut Turn, event: &Event) -> Next {
        match event {
            Event::Answered(id) if self.open_questions.contains(id) => self.open_questions.retain(|open| open != id),
            Event::Cancel if !self.open_questions.is_empty() => {
                (self.open_questions, self.withdrawn) = (Vec::new(), true);
                context.effects.push(Effect::Withdraw);
            }
            // They may have been answered since the backup, and an answer is used once.
            Event::Restore if !self.open_questions.is_empty() => {
                (self.open_questions, self.withdrawn) = (Vec::new(), true)
            }
            Event::Erase if !self.open_questions.is_empty() => {
                return context.refuse(ErrorCode::Conflict.because("the command has open questions"));
            }
            _ => return Super,
        }
        Transition(CommandState::AwaitingUser)
    }

    #[state(superstate = "finished")]
    fn failed() -> Next {
        Super
    }

    #[state(superstate = "finished")]
    fn cancelled() -> Next {
        Super
    }

    #[state(superstate = "finished")]
    fn abandoned(&mut self, event: &Event) -> Next {
        match event {
            Event::Abandon(request)
                if self.is_decided_by(request, Decision::Abandon) && request.native == self.native() =>
            {
                Handled
            }
            // The owner acted on "unknown", so the receipt stands. The end is worth one line of history.
            Event::Report(generation, Evidence::Ended(_)) if *generation == self.generation && !self.ended_late => {
                self.ended_late = true;
                Transition(CommandState::Abandoned)
            }
            _ => Super,
        }
    }

    #[superstate(superstate = "any")]
    fn finished(&mut self, event: &Event) -> Next {
        match event {
            Event::Report(generation, Evidence::Ended(_)) if *generation == self.generation => Handled,
            Event::Cancel => Handled,
            Event::Erase if self.erased => Handled,
            Event::Erase => self.erase(),
            _ => Super,
        }
    }

    #[superstate]
    fn any(&mut self, context: &mut Turn, event: &Event) -> Next {
        match event {
            // The timer was for a wait that has ended some other way.
            Event::Due => Handled,
            Event::Report(generation, _) => {
                context.refuse(ErrorCode::StaleAttempt.because(format!("attempt {generation} is not the current one")))
            }
            Event::Answered(id) => {
                context.refuse(ErrorCode::QuestionClosed.because(format!("question {id:?} is answered or withdrawn")))
            }
            Event::Release(request) if self.is_decided_by(request, Decision::Release) => Handled,
            Event::Release(_) if self.state == CommandState::RecoveryRequired => {
                context.refuse(resolution_conflict("only a command that a restore made unknown can be released"))
            }
            Event::Abandon(_) | Event::Release(_) if self.state == CommandState::Abandoned => {
                context.refuse(resolution_conflict("another request has already decided"))
            }
            Event::Abandon(_) | Event::Release(_) => {
                context.refuse(resolution_conflict(&format!("it is {}, not recovery_required", self.state)))
            }
            _ => Super,
        }
    }
}

impl Command {
    fn begin_attempt(&mut self, turn: &Turn) -> Next {
        self.generation = Generation(self.generation.0.saturating_add(1));
        self.wake_at = self.accepted.policy.timeout_ms.map(|timeout| turn.moment.now.plus_ms(timeout.get()));
        self.error = None;
        Transition(CommandState::Dispatching)
    }

    /// A wish, not an outcome: the state stays until the runner says what happened.
    fn ask_to_stop(&mut self, reason: StopReason, turn: &mut Turn) -> Next {
        self.stop = Some(reason);
        self.wake_at = None;
        turn.effects.extend((!self.restored).then_some(Effect::Stop));
        Transition(self.state)
    }

    fn weigh(&mut self, evidence: &Evidence, turn: &mut Turn) -> Next {
        match evidence {
            Evidence::Running(binding) => {
                self.binding = binding.clone();
                self.uncertainty = None;
                Transition(CommandState::Started)
            }
            Evidence::NeverBegan { reason } => self.false_start(reason, turn),
            Evidence::Ended(outcome) => self.end(outcome, turn),
            Evidence::Unknown(uncertainty) => self.lose_track(uncertainty, turn),
            // It proves nothing. The engine asks again, and calls it unknown after a grace period.
            Evidence::Unavailable { .. } => Handled,
        }
    }

    fn false_start(&mut self, reason: &str, turn: &mut Turn) -> Next {
        turn.effects.push(Effect::Release);
        if self.stop == Some(StopReason::Cancel) {
            return self.finish(CommandState::Cancelled, None, None, turn);
        }
        // One false start is a crash at a bad moment. More mean a runner in trouble, which must not be hammered.
        let earlier = self.false_starts;
        self.false_starts = earlier.saturating_add(1);
        let delay_ms = if earlier == 0 { 0 } else { Retry::default().delay_ms(earlier, turn.moment.random) };
        self.requeue(delay_ms, Failure::new(Failure::NEVER_BEGAN, reason), turn)
    }

    fn end(&mut self, outcome: &Outcome, turn: &mut Turn) -> Next {
        turn.effects.push(Effect::Release);
        let policy = &self.accepted.policy;
        let (error, result, retry) = match (outcome, self.stop) {
            (Outcome::Succeeded(result), _) => {
                return self.finish(CommandState::Settled, Some(result.clone()), None, turn);
            }
            (Outcome::AwaitingUser(questions), stop) => {
                self.questions = questions.clone();
                if stop == Some(StopReason::Cancel) {
                    self.withdrawn = true;
                    turn.effects.push(Effect::Withdraw);
                } else {
                    let own = questions.iter().filter(|question| question.asked_by.is_none());
                    self.open_questions = own.map(|question| question.id.clone()).collect();
                }
                return self.finish(CommandState::AwaitingUser, None, None, turn);
            }
            (Outcome::Stopped(result), Some(StopReason::Cancel)) => {
                self.was_stopped = true;
                return self.finish(CommandState::Cancelled, result.clone(), None, turn);
            }
            (Outcome::Stopped(result), Some(StopReason::Timeout)) => {
                (Failure::new(Failure::TIMED_OUT, "it was stopped at its timeout"), result, policy.after_interruption())
            }
            (Outcome::Stopped(result), None) => {
                (Failure::new(Failure::INTERRUPTED, "it was stopped from outside"), result, policy.after_interruption())
            }
            (Outcome::Interrupted(error, result), _) => (error.clone(), result, policy.after_interruption()),
            (Outcome::Failed(error, result), _) => (error.clone(), result, policy.retry),
        };
        match self.next_attempt_delay_ms(retry, turn) {
            Some(delay_ms) => {
                self.last_retried = self.generation;
                self.requeue(delay_ms, error, turn)
            }
            None => self.finish(CommandState::Failed, result.clone(), Some(error), turn),
        }
    }

    fn lose_track(&mut self, uncertainty: &Uncertainty, turn: &mut Turn) -> Next {
        let retry = self.accepted.policy.after_interruption().filter(|_| uncertainty.liveness == Liveness::Gone);
        if let Some(delay_ms) = self.next_attempt_delay_ms(retry, turn) {
            turn.effects.push(Effect::Release);
            return self.requeue(delay_ms, Failure::new(Failure::OUTCOME_UNKNOWN, &uncertainty.reason), turn);
        }
        if self.uncertainty.as_ref().is_some_and(|known| known.liveness == uncertainty.liveness) {
            return Handled;
        }
        self.uncertainty = Some(uncertainty.clone());
        Transition(CommandState::RecoveryRequired)
    }

    fn next_attempt_delay_ms(&self, retry: Option<Retry>, turn: &Turn) -> Option<u64> {
        let attempts = self.generation.0.saturating_sub(self.false_starts);
        let retry =
            retry.filter(|retry| attempts < retry.max_attempts.get() && self.stop != Some(StopReason::Cancel))?;
        Some(retry.delay_ms(attempts, turn.moment.random))
    }

    fn requeue(&mut self, delay_ms: u64, error: Failure, turn: &Turn) -> Next {
        self.wake_at = (delay_ms > 0).then(|| turn.moment.now.plus_ms(delay_ms));
        self.error = Some(error);
        self.binding = Default::default();
        (self.stop, self.uncertainty) = (None, None);
        Transition(CommandState::Queued)
    }

    pub(super) fn finish(
        &mut self,
        state: CommandState,
        result: Option<Json>,
        error: Option<Failure>,
        turn: &mut Turn,
    ) -> Next {
        (self.result, self.error) = (result, error);
        (self.stop, self.wake_at, self.uncertainty) = (None, None, None);
        turn.effects.push(Effect::DropInput);
        Transition(state)
    }

    fn erase(&mut self) -> Next {
        let accepted = Arc::make_mut(&mut self.accepted);
        accepted.title = None;
        accepted.labels.clear();
        self.questions.clear();
        (self.result, self.error, self.erased) = (None, None, true);
        self.resolution.iter_mut().for_each(|decided| decided.note = None);
        Transition(self.state)
    }
}
