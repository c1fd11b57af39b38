//! A run as the origin of its command.

use quittance_engine::{
    Clearance, Failure, Followed, Kind, Lookup, Result, Scope, Ties,
    machines::{Diagram, diagram},
};

use super::{Phase, RunEffect, RunEvent, RunMachine};
use crate::arrangement::{
    delegation::{DueRun, Verdict, delegate},
    machine::{ArrangementMachine, Template, stored},
};

impl Kind for RunMachine {
    // One that was waiting in a backup may have been launched since.
    const HELD_AFTER_RESTORE: bool = true;
    const EVENTS_ARE_DATA: bool = true;

    fn perform(effect: RunEffect, scope: &mut Scope<'_, '_>) -> Result<()> {
        match effect {
            RunEffect::Submit { arrangement, ids, due_at, is_automatic } => {
                // An edit withdraws every waiting run, so this is still the command of the run's own version.
                let command = Template::read(&mut scope.lookup(), arrangement)?.command_of_run(ids, is_automatic)?;
                match scope.submit_with(command, Ties { awaits_runner: true, due_at: Some(due_at), ..Ties::default() })
                {
                    // The slot is spent all the same, and the refusal goes on the record.
                    Err(error) if error.store_error().is_none() => {
                        scope.send::<Self>(scope.machine(), &RunEvent::Refuse(Failure::from(error)))
                    }
                    submitted => submitted.map(drop),
                }
            }
            RunEffect::HandOver => {
                let Some(run) = own_due_run(scope)? else { return Ok(()) };
                let taken = scope.try_part(|scope| (delegate(scope)?.take)(scope, &run))?;
                taken.or_else(|refusal| run.decide(scope, Verdict::Blocked(refusal.into())))
            }
            RunEffect::Recall(reason) => {
                let Some(run) = own_due_run(scope)? else { return Ok(()) };
                match delegate(scope) {
                    Ok(delegate) => (delegate.recall)(scope, &run, Verdict::Cancelled(reason)),
                    Err(_) => run.decide(scope, Verdict::Cancelled(reason)),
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
        let progress = known.after(command.seq, &command);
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

fn own_due_run(scope: &mut Scope<'_, '_>) -> Result<Option<DueRun>> {
    let own = scope.machine();
    Ok(stored::<RunMachine>(&mut scope.lookup(), own)?.due(own))
}
