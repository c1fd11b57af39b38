//! A wait for a signal, as a future.

use std::{
    marker::PhantomData,
    pin::Pin,
    task::{Context, Poll, ready},
};

use quittance_engine::{Data, Failure, machines::SmolStr};

use super::{Flow, Operation, desk::Ticket, operation::decode, sort};

/// The next signal of one name. Dropping it before one has come uses none up.
#[must_use = "a signal is taken only when it is awaited"]
pub struct Signal<T> {
    flow: Flow,
    name: SmolStr,
    ticket: Option<Ticket>,
    value: PhantomData<fn() -> T>,
}

impl<T: Data> Signal<T> {
    pub(super) fn new(flow: &Flow, name: &str) -> Self {
        Self { flow: flow.clone(), name: name.into(), ticket: None, value: PhantomData }
    }

    /// Gives `None` if the `sleep` ends before the signal comes.
    pub async fn unless(self, sleep: Operation<(), sort::Sleep>) -> Result<Option<T>, Failure> {
        tokio::select! {
            biased;
            value = self => value.map(Some),
            () = sleep => Ok(None),
        }
    }
}

impl<T: Data> Future for Signal<T> {
    type Output = Result<T, Failure>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.get_mut();
        let ticket = *this.ticket.get_or_insert_with(|| this.flow.desk().listen(&this.name));
        let delivery = ready!(this.flow.desk().poll(ticket, context.waker()));
        this.ticket = None;
        let unfit =
            |why| Failure::new("bad_signal", format!("signal {:?} does not fit the body's type: {why}", this.name));
        Poll::Ready(decode(delivery.result).map_err(unfit))
    }
}

impl<T> Drop for Signal<T> {
    fn drop(&mut self) {
        self.ticket.into_iter().for_each(|ticket| self.flow.desk().give_up(ticket, Some(&self.name)));
    }
}
