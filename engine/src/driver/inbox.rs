//! The way to the writer. It is bounded in count and in bytes.

use std::sync::{
    atomic::{AtomicUsize, Ordering},
    mpsc,
};

use tokio::sync::oneshot;

use super::{Shared, listeners::Ear};
use crate::{
    AttemptId, Error, ErrorCode, Evidence, Receipt, Result,
    decide::{Action, Input, Reply},
};

const MAX_BYTES: usize = 128 << 20;
/// Every request is charged this besides its payload, which bounds their count at 65,536.
const BYTES_A_REQUEST: usize = 2048;

#[allow(clippy::large_enum_variant, reason = "all but the last are inputs")]
pub(super) enum Message {
    Input(Envelope),
    Close,
}

pub(super) struct Envelope {
    pub input: Input,
    pub reply_to: ReplyTo,
    /// What it was charged. Reports are free, since slots bound them and they must never be refused.
    pub bytes: usize,
}

#[derive(Default)]
pub(super) struct ReplyTo {
    pub reply: Option<oneshot::Sender<Result<Reply>>>,
    /// Gets the command's receipt once that is no longer pending.
    pub outcome: Option<oneshot::Sender<Receipt>>,
    /// Gets the machine's notices, from those of this very batch on.
    pub ear: Option<Ear>,
}

pub(crate) struct Inbox {
    sender: mpsc::Sender<Message>,
    bytes: AtomicUsize,
}

impl Inbox {
    pub(super) fn new(sender: mpsc::Sender<Message>) -> Self {
        Self { sender, bytes: AtomicUsize::new(0) }
    }

    /// Sends a report without waiting for its commit.
    pub fn report(&self, attempt: AttemptId, evidence: Evidence) {
        self.tell(Input::Report { attempt, evidence });
    }

    /// Sends an input that is never refused, without waiting for its commit.
    pub fn tell(&self, input: Input) {
        self.send(Envelope { input, reply_to: ReplyTo::default(), bytes: 0 });
    }

    /// Ends the writer once it has decided what is already waiting.
    pub fn close(&self) {
        self.sender.send(Message::Close).ok();
    }

    pub(super) fn refund(&self, bytes: usize) {
        self.bytes.fetch_sub(bytes, Ordering::Relaxed);
    }

    fn charge(&self, input: &Input) -> Result<usize> {
        let bytes = match input {
            Input::Request { action: Action::Submit(submission), .. } => BYTES_A_REQUEST + submission.bytes(),
            Input::Request { action: Action::Machine(action), .. } => BYTES_A_REQUEST + action.bytes,
            Input::WorkerReport { report, .. } => BYTES_A_REQUEST + report.bytes(),
            Input::Request { .. } | Input::Poll { .. } => BYTES_A_REQUEST,
            Input::Report { .. } | Input::EndPoll(..) | Input::Transcript(..) | Input::Wake | Input::Drain => {
                return Ok(0);
            }
        };
        if self.bytes.fetch_add(bytes, Ordering::Relaxed) + bytes > MAX_BYTES {
            self.refund(bytes);
            return Err(Error::new(
                ErrorCode::Overloaded,
                "requests are coming faster than they can be stored; try again",
            ));
        }
        Ok(bytes)
    }

    /// If the writer has ended, the envelope is dropped, which tells whoever waits for its reply.
    fn send(&self, envelope: Envelope) {
        let bytes = envelope.bytes;
        if self.sender.send(Message::Input(envelope)).is_err() {
            self.refund(bytes);
        }
    }
}

impl Shared {
    /// Has an input decided and synced. `outcome` then gets its command's receipt once that is not pending.
    /// The input is sent at once, so several can share a batch.
    pub fn ask(
        &self,
        input: Input,
        outcome: Option<oneshot::Sender<Receipt>>,
    ) -> impl Future<Output = Result<Reply>> + use<'_> {
        self.ask_with(input, ReplyTo { outcome, ..ReplyTo::default() })
    }

    pub(super) fn ask_with(&self, input: Input, reply_to: ReplyTo) -> impl Future<Output = Result<Reply>> + use<'_> {
        let replied = self.inbox.charge(&input).map(|bytes| {
            let (reply, replied) = oneshot::channel();
            self.inbox.send(Envelope { input, reply_to: ReplyTo { reply: Some(reply), ..reply_to }, bytes });
            replied
        });
        async move {
            match replied?.await {
                Ok(reply) => reply,
                Err(_) => Err(self.stopped().await),
            }
        }
    }
}
