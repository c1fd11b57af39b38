//! Hands out what each batch allows, in order. It is one tokio task: there a wake-up is a push on a local queue,
//! where from the writer's thread each would be a system call.

use std::{sync::Arc, time::Duration};

use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use super::{Shared, Until, inbox::ReplyTo};
use crate::{
    Error, ErrorCode, Result,
    decide::{Output, Reply},
};

/// It needs no bound of its own, since all that it holds answers an input or fills a slot.
pub(super) struct Courier(UnboundedSender<Errand>);

enum Errand {
    Deliver { output: Output, reply_to: Vec<ReplyTo>, took: Option<Duration> },
    End { _last_word: LastWord },
}

/// Tells everyone that the writer has ended, also if it is dropped because tokio has.
struct LastWord(Arc<Shared>, Option<Error>);

/// Stops the writer if the courier is dropped first, since nobody would hear from it again.
struct OnDuty(Arc<Shared>);

impl Drop for OnDuty {
    fn drop(&mut self) {
        self.0.inbox.close();
    }
}

impl Courier {
    pub fn start(shared: Arc<Shared>) -> Self {
        let (sender, mut errands) = unbounded_channel();
        let on_duty = OnDuty(shared);
        tokio::spawn(async move {
            let OnDuty(shared) = &{ on_duty };
            while let Some(errand) = errands.recv().await {
                if let Errand::Deliver { output, reply_to, took } = errand {
                    shared.meter.count(&shared.catalog, &output, took);
                    shared.export_spans(&output);
                    deliver(shared, output, reply_to, took.is_some());
                }
            }
        });
        Self(sender)
    }

    /// `took` is how long the commit did, if there was anything to write.
    pub fn carry(&self, output: Output, reply_to: Vec<ReplyTo>, took: Option<Duration>) -> Result<()> {
        let gone = |_| {
            Error::new(ErrorCode::Unavailable, "the runtime stopped because the tokio runtime that opened it has ended")
        };
        self.0.send(Errand::Deliver { output, reply_to, took }).map_err(gone)
    }

    /// Call it once the store has been let go of.
    pub fn end(self, shared: Arc<Shared>, failure: Option<Error>) {
        self.0.send(Errand::End { _last_word: LastWord(shared, failure) }).ok();
    }
}

impl Drop for LastWord {
    fn drop(&mut self) {
        let shared = &self.0;
        shared.waiters.close();
        shared.listeners.close();
        shared.extensions.lock().clear();
        shared.ended.set(self.1.take()).ok();
    }
}

fn deliver(shared: &Arc<Shared>, mut output: Output, mut reply_to: Vec<ReplyTo>, has_written: bool) {
    shared.waiters.wake(&output);
    for (reply_to, reply) in reply_to.iter_mut().zip(&output.replies) {
        if let (Some(ear), Ok(Reply::Machine(seq) | Reply::MachineAgain(seq))) = (reply_to.ear.take(), reply) {
            shared.listeners.add(*seq, ear);
        }
    }
    output.effects.drain(..).for_each(|effect| shared.perform(effect));
    shared.polls.answer();
    reply_to.into_iter().zip(output.replies).for_each(|(reply_to, reply)| answer(shared, reply_to, reply));
    if has_written {
        shared.commits.tell(&output.owners);
    }
}

fn answer(shared: &Shared, reply_to: ReplyTo, reply: Result<Reply>) {
    if let (Some(outcome), Ok(Reply::Command(key, receipt))) = (reply_to.outcome, &reply)
        && receipt.state.is_pending()
    {
        shared.waiters.add(*key, Until::NotPending, outcome);
    }
    if let Some(sender) = reply_to.reply {
        sender.send(reply).ok();
    }
}
