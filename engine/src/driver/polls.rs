//! Workers' polls that wait for commands.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::SetOnce;

use super::Shared;
use crate::{
    Attempt, AttemptId, Evidence, Launch, RuntimeName,
    decide::{Input, PollId},
};

#[derive(Default)]
pub(crate) struct Polls {
    next_id: AtomicU64,
    open: Mutex<HashMap<PollId, Basket>>,
    /// Those given something by the batch in hand.
    served: Mutex<Vec<Arc<SetOnce<()>>>>,
}

#[derive(Default)]
struct Basket {
    attempts: Vec<(Attempt, Launch)>,
    is_ready: Arc<SetOnce<()>>,
}

/// One poll. If it is dropped, as when its worker hangs up, what it was given goes back at once.
pub(crate) struct OpenPoll<'a> {
    shared: &'a Shared,
    runtime: RuntimeName,
    pub id: PollId,
    pub is_ready: Arc<SetOnce<()>>,
}

impl Polls {
    /// Wakes the polls that a batch has served, now that each has all of its share.
    pub(super) fn answer(&self) {
        for is_ready in self.served.lock().drain(..) {
            is_ready.set(()).ok();
        }
    }
}

impl Shared {
    pub fn open_poll(&self, runtime: RuntimeName) -> OpenPoll<'_> {
        let id = PollId(self.polls.next_id.fetch_add(1, Ordering::Relaxed));
        let is_ready = Arc::clone(&self.polls.open.lock().entry(id).or_default().is_ready);
        OpenPoll { shared: self, runtime, id, is_ready }
    }

    pub(super) fn deliver(&self, poll: PollId, attempt: Attempt, launch: Launch) {
        match self.polls.open.lock().get_mut(&poll) {
            Some(basket) => {
                if basket.attempts.is_empty() {
                    self.polls.served.lock().push(Arc::clone(&basket.is_ready));
                }
                basket.attempts.push((attempt, launch));
            }
            None => self.give_back(attempt.id),
        }
    }

    /// No worker ever had its secret, so none can start it.
    fn give_back(&self, attempt: AttemptId) {
        self.inbox.report(attempt, Evidence::NeverBegan { reason: "its worker left before it was delivered".into() });
    }
}

impl OpenPoll<'_> {
    /// Call it once the core has ended the poll.
    pub fn take(self) -> Vec<(Attempt, Launch)> {
        self.shared.polls.open.lock().remove(&self.id).map(|basket| basket.attempts).unwrap_or_default()
    }
}

impl Drop for OpenPoll<'_> {
    fn drop(&mut self) {
        let Some(basket) = self.shared.polls.open.lock().remove(&self.id) else { return };
        self.shared.inbox.tell(Input::EndPoll(self.runtime.clone(), self.id));
        basket.attempts.into_iter().for_each(|(attempt, _)| self.shared.give_back(attempt.id));
    }
}
