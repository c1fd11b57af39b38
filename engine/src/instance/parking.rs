//! An instance that cannot take an event keeps it, and all that follow, until it can or its owner steps in.

use quittance_machines::{Moment, SmolStr, Step, Term};
use serde::{Deserialize, Serialize};

use super::{
    Event, StateMachine,
    context::Deed,
    stored::{Input, Stored},
};
use crate::{Error, Json, Result, Scope, Shelf, Timestamp, limits::clip};

/// Each with the time that it came. As JSON, so that one which no longer fits its type keeps the instance parked
/// and harms nothing else.
pub(super) const KEPT: Shelf<(Timestamp, Json)> = Shelf::new("kept");

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Parked {
    pub reason: String,
    /// The kept events are those numbered from `first` up to `next`.
    pub first: u64,
    pub next: u64,
    /// The timer that it is stuck on. Without one it is stuck on the oldest event that was kept.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timer: Option<SmolStr>,
    /// Drawn each time that it sticks, so that a skip never takes an event which its owner has not seen.
    #[serde(default)]
    pub mark: u64,
    /// Only within the transaction that replays them. What they set off is then taken at once, as in its time.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_resuming: bool,
}

/// Announced when an instance is parked or abandoned.
pub(super) struct Halted;

impl<T: StateMachine> Stored<T> {
    /// Parks it, if it is not parked already, and keeps the event.
    pub(super) fn park(&self, reason: &str, event: Option<&Event<T::Message>>, moment: Moment) -> Result<Step<Self>> {
        let mut next = self.clone();
        if next.parked.as_ref().is_none_or(|parked| parked.is_resuming) {
            next.stick(reason, None, moment);
        }
        let parked = next.parked.get_or_insert_default();
        let kept = event.map(Json::encode).transpose().map_err(|error| Error::bad_request(error.to_string()))?;
        let number = Term::Number(parked.next);
        parked.next += u64::from(kept.is_some());
        let keep: Deed = Box::new(move |scope| {
            kept.into_iter().for_each(|kept| scope.put(&KEPT, &number, (moment.now, kept)));
            Ok(())
        });
        Ok(Step::Moved { next, effects: vec![keep, announce_halt()] })
    }

    pub(super) fn park_at(&self, reason: &str, timer: Option<SmolStr>, moment: Moment) -> Step<Self> {
        let mut next = self.clone();
        next.stick(reason, timer, moment);
        Step::Moved { next, effects: vec![announce_halt()] }
    }

    /// Timers that are due together ring in one transition, so if that is refused they are tried one by one.
    pub(super) fn find_refused_timer(&self, reason: &str, moment: Moment) -> Step<Self> {
        if self.timers.values().filter(|due| **due <= moment.now).count() < 2 {
            return self.park_at(reason, self.earliest_timer(moment.now), moment);
        }
        let mut next = self.clone();
        next.stick(reason, None, moment);
        next.restart(moment.now)
    }

    fn stick(&mut self, reason: &str, timer: Option<SmolStr>, moment: Moment) {
        let parked = self.parked.get_or_insert_default();
        (parked.reason, parked.timer, parked.mark, parked.is_resuming) = (reason.into(), timer, moment.random, false);
        clip(&mut parked.reason);
    }

    fn earliest_timer(&self, due_by: Timestamp) -> Option<SmolStr> {
        let due = self.timers.iter().filter(|(_, at)| **at <= due_by);
        due.min_by_key(|(_, at)| **at).map(|(name, _)| name.clone())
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

pub(super) fn announce_halt() -> Deed {
    Box::new(|scope| {
        scope.announce(Halted);
        Ok(())
    })
}

pub(super) fn replay_kept<T: StateMachine>(scope: &mut Scope<'_, '_>, now: Timestamp) -> Result<()> {
    let seq = scope.machine();
    while let Some(instance) = scope.lookup().machine::<Stored<T>>(seq)?
        && let Some(parked) = &instance.parked
    {
        // Each event has its own allowance, as it would have had in its time.
        scope.txn.begin_cascade();
        let number = Term::Number(parked.first);
        let kept = scope.lookup().row(&KEPT, &number)?;
        // No later than now, or after the clock was set back a timer that sets itself would ring for ever.
        let timer = instance.earliest_timer(kept.as_deref().map_or(now, |(at, _)| now.min(*at)));
        let replayed = match (&timer, kept.as_deref()) {
            (Some(name), _) => scope.send::<Stored<T>>(seq, &Input::Overdue(name.clone())),
            (None, Some((_, kept))) => kept
                .decode()
                .map_err(|error| Error::bad_request(format!("an event that it kept cannot be read: {error}")))
                .and_then(|event| scope.send::<Stored<T>>(seq, &Input::Replay(Some(event))))
                .map(|()| scope.remove(&KEPT, &number)),
            (None, None) => scope.send::<Stored<T>>(seq, &Input::Replay(None)),
        };
        match replayed {
            Ok(()) => {}
            Err(error) if error.store_error().is_some() => return Err(error),
            Err(why) => {
                scope.txn.begin_cascade();
                return scope.send::<Stored<T>>(seq, &Input::Stick(why.message, timer));
            }
        }
    }
    Ok(())
}
