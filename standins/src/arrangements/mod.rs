//! A stand-in's arrangements. A due run waits for the Router and then becomes a turn of some work, or it is an entry
//! of the [`calendar`] and becomes an event.

pub mod calendar;
mod dispatch;
mod queue;
pub mod review;

pub(crate) use dispatch::dispatch;
pub(crate) use queue::{front, sweep};
use quittance_engine::{Error, Failure, Refusal, Result, Scope, Seq, machines::Machine};
use quittance_workflows::arrangement::{
    RunMachine,
    delegation::{Delegate, DueRun, Duty, Verdict},
};

use crate::{
    Desk,
    desk::desk_of,
    records::Records,
    settings::{Settings, StandIn},
};

pub(crate) const DELEGATE: Delegate = Delegate { check, take, recall };

fn check(arrangement: &mut Scope<'_, '_>, role: &str, duty: Duty) -> Result<()> {
    let within = |field: &'static str| move |error: Error| Error::new(error.code, format!("{field}: {error}"));
    let settings = arrangement.settings()?;
    let stand_in = settings.stand_in(role).map_err(within("roleId"))?;
    match duty {
        Duty::Command(command) => dispatch::check(arrangement, stand_in, *command).map_err(within("command")),
        Duty::Event => calendar::check_grant(arrangement, stand_in).map_err(within("calendar")),
        Duty::Review => review::check(arrangement, stand_in).map_err(within("calendar")),
    }
}

fn take(scope: &mut Scope<'_, '_>, run: &DueRun) -> Result<()> {
    // Nobody is enabled before the first save, which makes the desk.
    if scope.named::<Desk>(Desk::KIND)?.is_none() {
        return run.decide(scope, Verdict::Cancelled(disabled(&run.role)));
    }
    let desk = &mut desk_of(scope)?;
    if run.is_calendar { calendar::post(desk, run) } else { queue::add(desk, run.seq) }
}

fn recall(scope: &mut Scope<'_, '_>, run: &DueRun, verdict: Verdict) -> Result<()> {
    let desk = &mut desk_of(scope)?;
    if run.is_calendar { calendar::recall(desk, run, verdict) } else { queue::decide(desk, run, verdict) }
}

/// A run's stand-in or, if that may start nothing, what becomes of the run.
fn stand_in_of<'s>(settings: &'s Settings, run: &DueRun) -> std::result::Result<&'s StandIn, Verdict> {
    match settings.stand_in(&run.role) {
        Ok(stand_in) if stand_in.enabled => Ok(stand_in),
        Ok(_) => Err(Verdict::Cancelled(disabled(&run.role))),
        Err(_) => {
            let message = format!("the stand-in {:?} has been removed; change or delete the arrangement", run.role);
            Err(Verdict::Blocked(Failure::new("stand_in_missing", message)))
        }
    }
}

fn disabled(role: &str) -> Failure {
    Failure::new("stand_in_disabled", format!("the stand-in {role:?} is not enabled"))
}

/// Why the run with that number may start nothing any more, as far as its arrangement goes.
pub(crate) fn objection(records: &mut impl Records, run: Seq) -> Result<Option<Refusal>> {
    let run: RunMachine = records.stored(run)?;
    Ok(run.objection(&records.stored(run.arrangement())?))
}
