//! A run's transitions.

use quittance_engine::{
    CommandState, ErrorCode, Failure, Refusal,
    machines::{Machine, Step},
};

use super::{Phase, Progress, Report, RunEffect, RunEvent, RunMachine};
use crate::arrangement::{
    delegation::Verdict,
    machine::{Ending, Standing},
    protocol::RunStatus,
};

impl RunMachine {
    pub(super) fn take(&self, event: &RunEvent) -> Result<Step<Self>, Refusal> {
        let moved = |phase, reason: Option<&Failure>, effect: Option<RunEffect>| {
            let next = Self { phase, reason: reason.or(self.reason.as_ref()).cloned(), ..self.clone() };
            // Its arrangement decides what becomes of a waiting run, and needs no report of that.
            let report = next.report().filter(|report| self.report().is_some_and(|before| before != *report));
            let effects = effect.into_iter().chain(report.map(|report| RunEffect::Report(self.arrangement, report)));
            Step::Moved { next, effects: effects.collect() }
        };
        Ok(match (self.phase, event) {
            (Phase::Waiting, RunEvent::Begin) => Step::Ignored,
            (Phase::Waiting, RunEvent::Launch) if self.role.is_some() => {
                moved(Phase::Due, None, Some(RunEffect::HandOver))
            }
            (Phase::Due, RunEvent::Withdraw(reason)) => {
                moved(Phase::Due, None, Some(RunEffect::Recall(reason.clone())))
            }
            (Phase::Due, RunEvent::Stop) => moved(Phase::Due, None, Some(RunEffect::Recall(superseded()))),
            (Phase::Due, RunEvent::Verdict(verdict)) => match verdict {
                Verdict::Submitted => moved(Phase::Following(Progress::QUEUED), None, None),
                Verdict::Taken => moved(Phase::Taken, None, None),
                Verdict::Blocked(reason) => moved(Phase::Blocked, Some(reason), None),
                Verdict::Cancelled(reason) => moved(Phase::Withdrawn, Some(reason), None),
                Verdict::Refused(reason) => moved(Phase::Refused, Some(reason), None),
            },
            (Phase::Waiting, RunEvent::Launch) => {
                moved(Phase::Following(Progress::QUEUED), None, Some(self.submission()))
            }
            (Phase::Waiting, RunEvent::Skip(reason)) => moved(Phase::Skipped, Some(reason), None),
            (Phase::Waiting, RunEvent::Withdraw(reason)) => moved(Phase::Withdrawn, Some(reason), None),
            (Phase::Following(Progress::QUEUED), RunEvent::Refuse(reason)) => moved(Phase::Refused, Some(reason), None),
            (_, RunEvent::Withdraw(_) | RunEvent::Stop | RunEvent::Receipt(_)) if self.is_finished() => Step::Ignored,
            (
                Phase::Following(Progress { state: CommandState::Queued, answer: None, .. }),
                RunEvent::Withdraw(reason),
            ) => moved(self.phase, Some(reason), Some(RunEffect::Cancel(self.command()))),
            // It has begun, so its receipt has the last word.
            (Phase::Following(_), RunEvent::Withdraw(_)) => Step::Ignored,
            (Phase::Following(progress), RunEvent::Stop) if progress.state == CommandState::AwaitingUser => {
                Step::Ignored
            }
            (Phase::Following(_), RunEvent::Stop) if self.reason.is_some() => Step::Ignored,
            (Phase::Following(progress), RunEvent::Stop) => {
                let cancel = progress.answer.map_or_else(|| RunEffect::Cancel(self.command()), RunEffect::CancelAnswer);
                moved(self.phase, Some(&superseded()), Some(cancel))
            }
            (Phase::Following(before), RunEvent::Receipt(progress)) if before == *progress => Step::Ignored,
            (Phase::Following(_), RunEvent::Receipt(progress)) => moved(Phase::Following(*progress), None, None),
            _ => {
                let (state, cause) = (self.state_name(), Self::cause(event));
                return Err(ErrorCode::Conflict.because(format!("a run that is {state} cannot take the event {cause}")));
            }
        })
    }

    fn submission(&self) -> RunEffect {
        RunEffect::Submit {
            arrangement: self.arrangement,
            ids: self.command(),
            due_at: self.scheduled_for,
            is_automatic: self.is_automatic(),
        }
    }

    /// How it stands to its arrangement, once it has been launched.
    fn report(&self) -> Option<Report> {
        let ended = |ending| Report::Ended(self.version, ending);
        let progress = match self.phase {
            Phase::Waiting | Phase::Skipped => return None,
            Phase::Due => return Some(Report::Stands(Standing::Active)),
            Phase::Withdrawn | Phase::Blocked | Phase::Taken => return Some(ended(Ending::WithoutFailure)),
            Phase::Refused => return Some(ended(Ending::Refused)),
            Phase::Following(progress) => progress,
        };
        Some(match self.status() {
            RunStatus::Pending | RunStatus::Running => Report::Stands(Standing::Active),
            RunStatus::NeedsAttention if progress.state == CommandState::AwaitingUser => {
                Report::Stands(Standing::Asking)
            }
            RunStatus::NeedsAttention if progress.is_lost => Report::Stands(Standing::Lost),
            RunStatus::NeedsAttention => Report::Stands(Standing::Unknown),
            RunStatus::Failed => ended(Ending::Failed),
            RunStatus::Succeeded | RunStatus::Skipped | RunStatus::Cancelled => ended(Ending::WithoutFailure),
        })
    }
}

fn superseded() -> Failure {
    Failure::new("superseded", "a later run asked it to stop")
}
