//! How far a source has been collected. Every time in it is on the service's clock.

use std::{
    cmp::Reverse,
    collections::{BTreeSet, VecDeque},
};

use quittance_engine::{Timestamp, machines::SmolStr};
use serde::{Deserialize, Serialize};

use super::{
    events::digest,
    service::{Details, Listed, State, Thread},
};

/// How long a thread is looked at again after it changed. Two changes can share a time, a listing can lag, and GitLab
/// moves `updated_at` only once a minute for comments.
const OVERLAP_MS: u64 = 2 * 60_000;
/// How much later than its cause a notification or a check's result may show.
const LAG_MS: u64 = 60 * 60_000;
/// How many open change requests are remembered, and how many other threads.
const KNOWN: usize = 50;
const GIVEN: usize = 200;
pub const QUEUED: usize = 200;
const ASIDE: usize = 20;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Checkpoint {
    pub instance: String,
    /// The repository's id, unless the source is personal.
    pub repository: Option<u64>,
    /// The second in which it was connected.
    pub began: Timestamp,
    /// Threads that last changed before this have been collected.
    pub after: Timestamp,
    pub poll_seconds: u64,
    /// Most recently changed first.
    pub known: Vec<Known>,
    /// The latest events, by time and digest. It only spares the host repeats, which that would drop itself.
    pub given: BTreeSet<(u64, String)>,
    /// The threads that could not be read, each with the floor of that time. Every sweep tries them again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub aside: Vec<(Thread, Timestamp)>,
    pub sweep: Option<Sweep>,
}

/// How a thread stood, for the changes of which a service keeps no record.
#[derive(Clone, Serialize, Deserialize)]
pub struct Known {
    pub thread: Thread,
    /// A digest of its description.
    pub body: String,
    pub head: Option<SmolStr>,
    pub open: bool,
    pub at: u64,
}

impl Known {
    /// The commit whose checks are polled.
    pub fn watched(&self) -> Option<&SmolStr> {
        self.head.as_ref().filter(|_| self.open)
    }
}

/// One pass over what has changed, which may take many pages.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Sweep {
    pub began: Timestamp,
    /// The threads to look at next. Failed checks come when there are no more.
    pub queue: VecDeque<Thread>,
    /// Where to list from once the queue is empty, if it could not hold all.
    pub rest: Option<Timestamp>,
    /// The last event given of a thread, or of the failed checks, that did not fit in one page.
    pub within: Option<(Timestamp, SmolStr)>,
    /// Whether its end is worth a new checkpoint.
    pub moves: bool,
}

impl Sweep {
    /// Queues the oldest of the threads that changed from `since` on.
    pub fn fill(&mut self, mut listed: Vec<Listed>, since: Timestamp) {
        listed.retain(|listed| listed.at >= since);
        listed.sort_by_key(|listed| (listed.at, listed.thread.key()));
        let mut seen = BTreeSet::new();
        listed.retain(|listed| seen.insert(listed.thread.key()));
        self.moves |= listed.first().is_some_and(|oldest| oldest.at < self.settled());

        // Threads that share a time stay together, since a time is all that a listing can start from.
        let last = listed.get(QUEUED - 1).map_or(Timestamp::MAX, |listed| listed.at);
        self.rest = listed.iter().any(|listed| listed.at > last).then(|| last.plus_ms(1));
        self.queue = listed.into_iter().filter(|listed| listed.at <= last).map(|listed| listed.thread).collect();
    }

    fn settled(&self) -> Timestamp {
        earlier(self.began, OVERLAP_MS)
    }
}

impl Checkpoint {
    pub fn new(instance: String, repository: Option<u64>, began: Timestamp) -> Self {
        Self { instance, repository, began, after: earlier(began, OVERLAP_MS), ..Self::default() }
    }

    /// Nothing before this is an event.
    pub fn floor(&self) -> Timestamp {
        earlier(self.after, LAG_MS).max(self.began)
    }

    /// The floor stays where it was for a thread that is set aside.
    pub fn floor_of(&self, thread: &Thread) -> Timestamp {
        self.aside.iter().find(|(aside, _)| aside.key() == thread.key()).map_or(self.floor(), |(_, floor)| *floor)
    }

    /// Whether there was room.
    pub fn set_aside(&mut self, thread: &Thread) -> bool {
        let is_there = self.aside.iter().any(|(aside, _)| aside.key() == thread.key());
        let has_room = self.aside.len() < ASIDE;
        if !is_there && has_room {
            self.aside.push((thread.clone(), self.floor()));
        }
        is_there || has_room
    }

    pub fn finish(&mut self, sweep: &Sweep) {
        if sweep.moves {
            self.after = self.after.max(sweep.settled());
            let floor = self.floor().unix_ms();
            self.given.retain(|(at, _)| *at >= floor);
        }
    }

    pub fn has_given(&self, object_id: &str, version: &str) -> bool {
        let mark = digest(&[object_id, version]);
        self.given.iter().any(|(_, given)| *given == mark)
    }

    pub fn give(&mut self, at: Timestamp, object_id: &str, version: &str) {
        self.given.insert((at.unix_ms(), digest(&[object_id, version])));
        if self.given.len() > GIVEN {
            self.given.pop_first();
        }
    }

    pub fn recall(&self, thread: &Thread) -> Option<&Known> {
        self.known.iter().find(|known| known.thread.key() == thread.key())
    }

    pub fn forget(&mut self, thread: &Thread) {
        self.known.retain(|known| known.thread.key() != thread.key());
        self.aside.retain(|(aside, _)| aside.key() != thread.key());
    }

    pub fn remember(&mut self, details: &Details) {
        self.forget(&details.thread);
        self.known.push(Known {
            thread: details.thread.clone(),
            body: digest(&[&details.body]),
            head: details.head().cloned(),
            open: details.state == State::Open,
            at: details.updated_at.unix_ms(),
        });
        self.known.sort_by_key(|known| Reverse((known.at, known.thread.key())));
        let (mut watched, mut others) = (0, 0);
        self.known.retain(|known| {
            let count = if known.watched().is_some() { &mut watched } else { &mut others };
            *count += 1;
            *count <= KNOWN
        });
    }
}

pub fn earlier(time: Timestamp, ms: u64) -> Timestamp {
    Timestamp::from_unix_ms(time.unix_ms().saturating_sub(ms))
}
