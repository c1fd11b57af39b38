//! An instance that cannot take an event keeps it, and all that follow, until the engine starts with code that can.

use quittance_machines::{Step, Term};
use serde::{Deserialize, Serialize};

use super::{
    Event, StateMachine,
    context::Deed,
    stored::{Input, Stored},
};
use crate::{Error, Json, Result, Scope, Shelf, Timestamp, limits::clip};

/// Each with the time that it came. As JSON, so that one which no longer fits its type keeps the instance parked
/// and harms nothing else.
const KEPT: Shelf<(Timestamp, Json)> = Shelf::new("kept");

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Parked {
    pub reason: String,
    /// The kept events are those numbered from `first` up to `next`.
    first: u64,
    next: u64,
    /// Only within the transaction that replays them. What they set off is then taken at once, as in its time.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_resuming: bool,
}

/// Announced when an instance is parked.
pub(super) struct Parking;

impl<T: StateMachine> Stored<T> {
    pub(super) fn park(&self, reason: &str, event: Option<&Event<T::Message>>, now: Timestamp) -> Result<Step<Self>> {
        let mut next = self.clone();
        let parked = next.parked.get_or_insert_default();
        (parked.reason, parked.is_resuming) = (reason.into(), false);
        clip(&mut parked.reason);
        let kept = event.map(Json::encode).transpose().map_err(|error| Error::bad_request(error.to_string()))?;
        let number = Term::Number(parked.next);
        parked.next += u64::from(kept.is_some());
        let keep: Deed = Box::new(move |scope| {
            kept.into_iter().for_each(|kept| scope.put(&KEPT, &number, (now, kept)));
            scope.announce(Parking);
            Ok(())
        });
        Ok(Step::Moved { next, effects: vec![keep] })
    }

    pub(super) fn restart(&self, now: Timestamp) -> Step<Self> {
        let mut next = self.clone();
        let Some(parked) = &mut next.parked else { return Step::Ignored };
        parked.is_resuming = true;
        Step::Moved { next, effects: vec![Box::new(move |scope| replay_kept::<T>(scope, now))] }
    }

    pub(super) fn replay(&self, event: Option<&Event<T::Message>>, now: Timestamp) -> Result<Step<Self>> {
        let mut next = self.clone();
        match event {
            Some(event) => {
                next.parked.iter_mut().for_each(|parked| parked.first += 1);
                next.take(event, now)
            }
            None => {
                next.parked = None;
                next.advance(now, |_, _| Ok(()))
            }
        }
    }
}

fn replay_kept<T: StateMachine>(scope: &mut Scope<'_, '_>, now: Timestamp) -> Result<()> {
    let seq = scope.machine();
    while let Some(instance) = scope.lookup().machine::<Stored<T>>(seq)?
        && let Some(parked) = &instance.parked
    {
        // Each event has its own allowance, as it would have had in its time.
        scope.txn.begin_cascade();
        let number = Term::Number(parked.first);
        let replayed = match scope.lookup().row(&KEPT, &number)?.as_deref() {
            // No later than now, or after the clock was set back a timer that sets itself would ring for ever.
            Some((at, _)) if instance.timers.values().any(|due| *due <= now.min(*at)) => {
                scope.send::<Stored<T>>(seq, &Input::Overdue(now.min(*at)))
            }
            Some((_, kept)) => kept
                .decode()
                .map_err(|error| Error::bad_request(format!("an event that it kept cannot be read: {error}")))
                .and_then(|event| scope.send::<Stored<T>>(seq, &Input::Replay(Some(event))))
                .map(|()| scope.remove(&KEPT, &number)),
            None => scope.send::<Stored<T>>(seq, &Input::Replay(None)),
        };
        match replayed {
            Ok(()) => {}
            Err(error) if error.store_error().is_some() => return Err(error),
            Err(why) => {
                scope.txn.begin_cascade();
                return scope.send::<Stored<T>>(seq, &Input::Park(why.message, None));
            }
        }
    }
    Ok(())
}
