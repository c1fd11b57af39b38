//! Callers who wait for a command to move.

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::{CommandKey, Receipt, decide::Output};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Until {
    AnyChange,
    NotPending,
}

type Waiting = HashMap<CommandKey, Vec<(Until, oneshot::Sender<Receipt>)>>;

/// `None` once the writer has ended.
pub(crate) struct Waiters(Mutex<Option<Waiting>>);

/// A place among the waiters, given up when it is dropped.
pub(crate) struct Wait<'a> {
    waiters: &'a Waiters,
    key: CommandKey,
    pub woken: oneshot::Receiver<Receipt>,
}

impl Waiters {
    pub(super) fn new() -> Self {
        Self(Mutex::new(Some(Waiting::default())))
    }

    /// Register before reading the command, and no change can slip between the two.
    pub fn wait(&self, key: CommandKey, until: Until) -> Wait<'_> {
        let (sender, woken) = oneshot::channel();
        self.add(key, until, sender);
        Wait { waiters: self, key, woken }
    }

    pub(super) fn add(&self, key: CommandKey, until: Until, sender: oneshot::Sender<Receipt>) {
        if let Some(waiting) = self.0.lock().as_mut() {
            let waiters = waiting.entry(key).or_default();
            // Sweeping only when the list must grow keeps a crowd on one command linear.
            if waiters.len() == waiters.capacity() {
                waiters.retain(|(_, sender)| !sender.is_closed());
            }
            waiters.push((until, sender));
        }
    }

    pub(super) fn wake(&self, output: &Output) {
        let mut guard = self.0.lock();
        let Some(waiting) = guard.as_mut() else { return };
        for change in &output.changed {
            let Some(waiters) = waiting.get_mut(&change.key) else { continue };
            let command = &change.record.machine;
            let is_due = |(until, _): &mut (Until, _)| *until == Until::AnyChange || !command.state.is_pending();
            for (_, sender) in waiters.extract_if(.., is_due) {
                sender.send(Receipt::new(change.key.seq, command, None)).ok();
            }
            if waiters.is_empty() {
                waiting.remove(&change.key);
            }
        }
    }

    pub(super) fn close(&self) {
        self.0.lock().take();
    }
}

impl Drop for Wait<'_> {
    fn drop(&mut self) {
        self.woken.close();
        if let Some(waiting) = self.waiters.0.lock().as_mut()
            && waiting.get(&self.key).is_some_and(|waiters| waiters.iter().all(|(_, sender)| sender.is_closed()))
        {
            waiting.remove(&self.key);
        }
    }
}
