//! A run as the origin of its command.

use quittance_engine::{
    Clearance, CommandState, Failure, Followed, Kind, Liveness, Lookup, Result, Scope, Ties,
    machines::{Diagram, diagram},
};

use super::{Phase, Progress, RunEffect, RunEvent, RunMachine};
use crate::arrangement::machine::{ArrangementMachine, Template, stored};

impl Kind for RunMachine {
    // One that was waiting in a backup may have been launched since.
    const HELD_AFTER_RESTORE: bool = true;
    const EVENTS_ARE_DATA: bool = true;

    fn perform(effect: RunEffect, scope: &mut Scope<'_, '_>) -> Result<()> {
        match effect {
            RunEffect::Submit { arrangement, ids, due_at, is_automatic } => {
                // An edit withdraws every waiting run, so this is still the command of the run's own version.
                let mut command = Template::read(&mut scope.lookup(), arrangement)?.command(ids);
                command.automatic |= is_automatic;
                match scope.submit_with(command, Ties { awaits_runner: true, due_at: Some(due_at), ..Ties::default() })
                {
                    // The slot is spent all the same, and the refusal goes on the record.
                    Err(error) if error.store_error().is_none() => {
                        scope.send::<Self>(scope.machine(), &RunEvent::Refuse(Failure::from(error)))
                    }
                    submitted => submitted.map(drop),
                }
            }
            RunEffect::Cancel(command) => scope.cancel(&command),
            RunEffect::CancelAnswer(answer) => scope.cancel_numbered(answer),
            RunEffect::Report(arrangement, report) => {
                scope.send::<ArrangementMachine>(arrangement, &report.about(scope.machine()))
            }
        }
    }

    fn on_receipt(&self, command: Followed<'_>, _: &mut Lookup<'_, '_>) -> Result<Option<RunEvent>> {
        let Phase::Following(known) = self.phase else { return Ok(None) };
        let answer = command.relation().map(|_| command.seq);
        let is_withdrawn = command.state == CommandState::AwaitingUser && command.withdrawn;
        let progress = if answer < known.answer {
            // An earlier command of the turn matters only when the question that all wait on is withdrawn.
            let ends_wait = is_withdrawn && known.state == CommandState::AwaitingUser;
            Progress { state: if ends_wait { CommandState::Cancelled } else { known.state }, ..known }
        } else {
            let is_gone = command.uncertainty.as_ref().is_some_and(|doubt| doubt.liveness == Liveness::Gone);
            Progress {
                state: if is_withdrawn { CommandState::Cancelled } else { command.state },
                may_have_begun: answer.is_some() || command.restored || command.generation.0 > command.false_starts,
                // No runner can speak for a restored command, so waiting on one would stop the schedule for good.
                is_lost: command.state == CommandState::RecoveryRequired && (is_gone || command.restored),
                answer,
            }
        };
        Ok((progress != known).then_some(RunEvent::Receipt(progress)))
    }

    fn before_launch(&self, command: Followed<'_>, store: &mut Lookup<'_, '_>) -> Result<Clearance> {
        // A person's answer carries on work that has begun.
        let is_answer = command.relation().is_some();
        if is_answer || stored::<ArrangementMachine>(store, self.arrangement)?.stands_by(self.version) {
            return Ok(Clearance::Go(None));
        }
        Ok(Clearance::Cancel("its arrangement was changed, paused or deleted".into()))
    }

    fn diagram() -> Diagram {
        diagram::<Self>()
    }
}
