//! What is held back until a batch is synced.

use std::{sync::Arc, time::Duration};

use quittance_machines::command::Command;
use quittance_store::{Store, StoreError};

use super::{Effect, Now, Output, Reply, txn::Changed};
use crate::{
    CommandKey, OwnerId, Result,
    board::{Board, Posting},
    tables::Record,
};

/// One batch's replies and effects, which only its commit lets out.
pub struct Held {
    /// When to decide again though no input has come, on the monotonic clock.
    pub deadline: Option<Duration>,
    pub(super) decided: Decided,
    pub(super) posting: Posting,
    pub(super) board: Arc<Board>,
}

pub(super) struct Decided {
    pub now: Now,
    pub answers: Vec<Result<Answer>>,
    pub effects: Vec<Effect>,
    pub changed: Vec<Changed>,
    pub owners: Vec<OwnerId>,
}

#[allow(clippy::large_enum_variant, reason = "it lives for one batch, and boxing would cost every report")]
pub(super) enum Answer {
    /// The command as the whole batch left it.
    Command(CommandKey, Arc<Record<Command>>),
    Other(Reply),
}

impl Held {
    /// Takes the result of committing the batch to `store`. After an error nothing of it is revealed.
    pub fn committed(self, store: &Store, result: std::result::Result<(), StoreError>) -> Result<Output> {
        result?;
        let Decided { answers, effects, changed, owners, .. } = self.decided;
        self.board.post(store.commits(), self.posting);
        let reply = |answer| match answer {
            Answer::Command(key, record) => Reply::Command(key, self.board.receipt(key, &record.machine)),
            Answer::Other(reply) => reply,
        };
        let replies = answers.into_iter().map(|answer| answer.map(reply)).collect();
        Ok(Output { replies, effects, changed, owners, deadline: self.deadline })
    }
}
