//! Where a body's futures and its pass leave things for each other.

use std::{
    collections::BTreeMap,
    task::{Poll, Waker},
};

use foldhash::HashMap;
use quittance_engine::{Failure, machines::SmolStr};

use crate::{
    pass::Round,
    protocol::{BodyEnd, Delivery, NewOperation},
    replay::foreign_wait,
};

#[derive(Default)]
pub(super) struct Desk {
    begun: Vec<NewOperation>,
    operations: u64,
    tickets: u64,
    waits: HashMap<Ticket, Wait>,
    /// The tickets that wait for each signal, oldest first.
    listening: BTreeMap<SmolStr, Vec<Ticket>>,
    fault: Option<Failure>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Ticket {
    Operation(u64),
    Signal(u64),
}

enum Wait {
    Pending(Waker),
    Done(Delivery),
}

impl Desk {
    pub fn begin(&mut self, operation: NewOperation) -> Ticket {
        self.begun.push(operation);
        self.operations += 1;
        Ticket::Operation(self.operations - 1)
    }

    pub fn listen(&mut self, name: &SmolStr) -> Ticket {
        self.tickets += 1;
        self.listening.entry(name.clone()).or_default().push(Ticket::Signal(self.tickets));
        Ticket::Signal(self.tickets)
    }

    pub fn poll(&mut self, ticket: Ticket, waker: &Waker) -> Poll<Delivery> {
        if let Some(Wait::Done(delivery)) = self.waits.remove(&ticket) {
            return Poll::Ready(delivery);
        }
        self.waits.insert(ticket, Wait::Pending(waker.clone()));
        Poll::Pending
    }

    /// A wait for a signal that is given up must not use one up.
    pub fn give_up(&mut self, ticket: Ticket, signal: Option<&SmolStr>) {
        self.waits.remove(&ticket);
        let Some((name, tickets)) = signal.and_then(|name| Some((name, self.listening.get_mut(name)?))) else { return };
        tickets.retain(|listening| *listening != ticket);
        if tickets.is_empty() {
            self.listening.remove(name);
        }
    }

    pub fn stall(&mut self, code: &'static str, message: String) {
        self.fault.get_or_insert(Failure::new(code, message));
    }

    pub fn take_round(&mut self, end: Option<BodyEnd>) -> Round {
        // Only the desk knows which operations the body has dropped.
        let foreign = || self.waits.is_empty().then(|| BodyEnd::Stalled(foreign_wait().into()));
        let end = self.fault.take().map(BodyEnd::Stalled).or(end).or_else(foreign);
        Round { operations: std::mem::take(&mut self.begun), signals: self.listening.keys().cloned().collect(), end }
    }

    /// Gives the waker of whoever awaits it, if anyone still does.
    pub fn deliver(&mut self, delivery: Delivery) -> Option<Waker> {
        let oldest_listener = || self.listening.get(delivery.signal.as_ref()?)?.first().copied();
        let ticket = delivery.operation.map(Ticket::Operation).or_else(oldest_listener)?;
        let Wait::Pending(waker) = self.waits.remove(&ticket)? else { return None };
        self.give_up(ticket, delivery.signal.as_ref());
        self.waits.insert(ticket, Wait::Done(delivery));
        Some(waker)
    }
}
