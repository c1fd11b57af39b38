//! What its owner can do about an instance that cannot go on.

use quittance_machines::{Machine, SmolStr, Step, Term};

use super::{
    Context, Event, StateMachine,
    context::Deed,
    parking::{KEPT, announce_halt, replay_kept},
    stored::Stored,
};
use crate::{Json, Result, Timestamp};

/// Why an instance is parked, and on what.
#[derive(Clone, Debug)]
pub struct Parking<M> {
    /// The refusal or the panic, or why its state cannot be read.
    pub reason: String,
    /// The event that it is stuck on, if there is one and this code can read it.
    pub event: Option<Event<M>>,
    /// How many events it keeps, timers aside.
    pub kept: u64,
    pub(super) mark: Option<u64>,
}

impl<M> Parking<M> {
    pub(super) fn cause_of_skip(&self) -> &'static str {
        match self.event {
            Some(Event::Message(_)) => "skip_message",
            Some(Event::Timer(_)) => "skip_timer",
            Some(Event::Outcome(_)) => "skip_outcome",
            Some(Event::Answered { .. }) => "skip_answer",
            Some(Event::Withdrawn { .. }) => "skip_withdrawal",
            Some(Event::Started) | None => "skip",
        }
    }
}

impl<T: StateMachine> Stored<T> {
    /// `oldest` is the oldest event that it keeps.
    pub(super) fn parking(&self, oldest: Option<&Json>) -> Option<Parking<T::Message>> {
        let parked = self.parked.as_ref();
        let timer = parked.and_then(|parked| parked.timer.clone());
        Some(Parking {
            reason: self.problem().filter(|_| !self.is_finished())?,
            event: timer.map(Event::Timer).or_else(|| oldest?.decode().ok()),
            kept: parked.map_or(0, |parked| parked.next.saturating_sub(parked.first)),
            mark: parked.map(|parked| parked.mark),
        })
    }

    pub(super) fn skip(&self, seen: &Parking<T::Message>, now: Timestamp) -> Result<Step<Self>> {
        // The event would be lost, and the next would fare no better.
        self.read().map_err(|why| self.refusal(format_args!("is not stuck on an event: {}", why.message)))?;
        let mut next = self.clone();
        let Some(parked) = next.parked.as_mut().filter(|parked| Some(parked.mark) == seen.mark) else {
            return Err(self.refusal("has moved since that was read, so nothing was skipped"));
        };
        let mut effects: Vec<Deed> = Vec::new();
        if let Some(timer) = parked.timer.take() {
            next.timers.remove(&timer);
        } else if parked.first < parked.next {
            let number = Term::Number(parked.first);
            parked.first += 1;
            effects.push(Box::new(move |scope| {
                scope.remove(&KEPT, &number);
                Ok(())
            }));
        }
        parked.is_resuming = true;
        if let Some(Event::Answered { name, .. } | Event::Withdrawn { name }) = &seen.event {
            next.questions.remove(name);
        }
        effects.push(Box::new(move |scope| replay_kept::<T>(scope, now)));
        Ok(Step::Moved { next, effects })
    }

    /// It runs none of the embedder's code, which may be what is at fault.
    pub(super) fn abandon(&self, now: Timestamp) -> Result<Step<Self>> {
        if self.is_finished() {
            return if self.is_abandoned { Ok(Step::Ignored) } else { Err(self.refusal("has finished")) };
        }
        let mut context = Context::new(self, now);
        context.finish(true)?;
        let mut next = self.clone();
        (next.timers, next.questions, next.parked) = (context.timers, context.questions, None);
        (next.is_finished, next.is_abandoned, next.state_name) = (true, true, SmolStr::new_static("abandoned"));
        Ok(Step::Moved { next, effects: context.deeds.into_iter().chain([announce_halt()]).collect() })
    }
}
