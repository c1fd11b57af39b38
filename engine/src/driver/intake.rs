//! Cuts what waits for the writer into batches. It never waits to fill one.

use std::{
    collections::VecDeque,
    sync::mpsc::Receiver,
    time::{Duration, Instant},
};

use super::inbox::{Envelope, Message, ReplyTo};
use crate::decide::Input;

/// On a quick disk small batches keep deciding, committing and the callers all at work. On a slow one only the
/// number of syncs counts.
const FEWEST_INPUTS: usize = 176;
const MOST_INPUTS: usize = 4096;
const MOST_BYTES: usize = 16 << 20;
/// So many are worth deciding during a commit.
const CROWD: usize = 32;
const LARGE_BATCH: usize = 96;
const STAY_AWAKE: Duration = Duration::from_micros(80);

pub(super) struct Intake {
    inbox: Receiver<Message>,
    waiting: VecDeque<Envelope>,
    is_closed: bool,
    batch_inputs: usize,
}

impl Intake {
    pub fn new(inbox: Receiver<Message>) -> Self {
        Self { inbox, waiting: VecDeque::new(), is_closed: false, batch_inputs: MOST_INPUTS }
    }

    /// Waits for one message or the `timeout`, then takes what else is waiting.
    pub fn next_batch(&mut self, timeout: Option<Duration>) -> Vec<Envelope> {
        // A quick function's report or a caller's next request comes sooner than a sleeping thread wakes.
        let began = Instant::now();
        while self.waiting.is_empty() && began.elapsed() < timeout.map_or(STAY_AWAKE, |timeout| timeout.min(STAY_AWAKE))
        {
            std::thread::yield_now();
            self.drain();
        }
        if self.waiting.is_empty() {
            let first = timeout.map_or_else(|| self.inbox.recv().ok(), |timeout| self.inbox.recv_timeout(timeout).ok());
            first.into_iter().for_each(|message| self.take(message));
        }
        self.drain();
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while batch.len() < self.batch_inputs
            && bytes <= MOST_BYTES
            && let Some(envelope) = self.waiting.pop_front()
        {
            bytes += envelope.bytes;
            batch.push(envelope);
        }
        batch
    }

    pub fn is_crowded(&mut self) -> bool {
        self.drain();
        self.waiting.len() >= CROWD
    }

    /// Whether a crowd is likely during the commit of so many `inputs`. While batches are small for a quick disk, a
    /// large one is seldom all, since the callers of the one before are still at work.
    pub fn expects_crowd(&mut self, inputs: usize) -> bool {
        self.is_crowded() || (inputs >= LARGE_BATCH && self.batch_inputs < 2 * FEWEST_INPUTS)
    }

    /// Whether the last batch has been taken.
    pub fn is_spent(&self) -> bool {
        self.is_closed && self.waiting.is_empty()
    }

    /// Takes in how long a batch took.
    pub fn adapt(&mut self, deciding: Duration, committing: Duration) {
        let inputs = self.batch_inputs;
        let inputs = if committing > 2 * deciding { inputs + inputs / 8 } else { inputs - inputs / 8 };
        self.batch_inputs = inputs.clamp(FEWEST_INPUTS, MOST_INPUTS);
    }

    fn drain(&mut self) {
        while !self.is_closed
            && self.waiting.len() < MOST_INPUTS
            && let Ok(message) = self.inbox.try_recv()
        {
            self.take(message);
        }
    }

    fn take(&mut self, message: Message) {
        self.is_closed = matches!(message, Message::Close);
        self.waiting.push_back(match message {
            Message::Input(envelope) => envelope,
            Message::Close => Envelope { input: Input::Drain, reply_to: ReplyTo::default(), bytes: 0 },
        });
    }
}
