//! Markers that say which turns of work have ended or wait for their owner, and which of those the owner has seen.
//!
//! A marker is written in the transaction of the change that it tells of, so no restart can bring one up again.

use std::{sync::Arc, time::Duration};

use quittance_engine::{
    CommandState, Error, Result, Scope, Seq, Shelf, Timestamp,
    decide::Transact,
    limits::{PAGE_ITEMS, check_size},
    machines::{Machine, Term},
    read::{self, Page},
};
use serde::{Deserialize, Serialize};

use crate::{
    Desk,
    records::{ONLY, Records},
    work::{News, Work, WorkSummary},
};

const MARKERS: Shelf<Marker> = Shelf::new("markers");
/// The marker of each turn that waits, by its command.
const OF_TURN: Shelf<u64> = Shelf::new("turn's marker");
const RING: Shelf<Ring> = Shelf::new("marker ring");

const MOST: u64 = 1000;
const LIFETIME: Duration = Duration::from_secs(90 * 24 * 3600);

/// Field names are part of the stored format.
#[derive(Clone, Serialize, Deserialize)]
struct Marker {
    work: Seq,
    state: CommandState,
    at: Timestamp,
    is_read: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Ring {
    numbers: std::ops::Range<u64>,
    /// No marker is older than this.
    oldest: Timestamp,
}

crate::messages! {
    /// A turn that has ended, or waits for its owner.
    pub struct Notification {
        /// Later ones have higher ids.
        pub id: u64,
        /// `settled`, `failed`, `awaiting_user` or `recovery_required`.
        pub state: CommandState,
        /// When it came to that.
        pub at: Timestamp,
        /// Whether its owner has yet to mark it as read.
        pub unread: bool,
        /// Its work, as that is now.
        pub work: WorkSummary,
    }

    /// Asks for notifications, newest first.
    #[derive(Default)]
    pub struct ListNotifications {
        /// Only those that are unread.
        #[serde(default)]
        pub unread: bool,
        /// Only those with a higher id. Whatever alerts a person keeps the highest that it has shown.
        pub after_id: Option<u64>,
        /// The `nextCursor` of the page before.
        pub cursor: Option<String>,
        /// The most items; 100 by default.
        pub limit: Option<usize>,
    }

    /// Names notifications that have been seen.
    pub struct MarkRead {
        /// Their ids. One that is gone is passed over.
        pub ids: Vec<u64>,
    }

    /// They are read.
    pub struct Marked {
        /// How many were unread.
        pub marked: usize,
    }
}

/// Whether a turn that comes to this state is worth a marker. Its owner knows of a cancel or an abandonment.
pub(crate) fn is_news(state: CommandState) -> bool {
    use CommandState::*;
    matches!(state, Settled | Failed | AwaitingUser | RecoveryRequired)
}

pub(crate) fn post(desk: &mut Scope<'_, '_>, work: Seq, News { turn, state, has_waited }: News) -> Result<()> {
    let turn = turn.map(|turn| Term::Number(turn.0));
    if let Some(turn) = turn.as_ref().filter(|_| has_waited) {
        desk.lookup().row(&OF_TURN, turn)?.iter().for_each(|number| desk.remove(&MARKERS, &Term::Number(**number)));
        desk.remove(&OF_TURN, turn);
    }
    if !is_news(state) {
        return Ok(());
    }
    let (mut ring, at) = (Arc::unwrap_or_clone(desk.desk_row(&RING, &ONLY)?), desk.lookup().now());
    ring.numbers.end += 1;
    desk.put(&MARKERS, &Term::Number(ring.numbers.end), Marker { work, state, at, is_read: false });
    if let (Some(turn), CommandState::AwaitingUser | CommandState::RecoveryRequired) = (turn, state) {
        desk.put(&OF_TURN, &turn, ring.numbers.end);
    }
    prune(desk, ring)
}

/// A marker's number is one above its place in the ring, so that none has the id 0.
fn prune(desk: &mut Scope<'_, '_>, mut ring: Ring) -> Result<()> {
    let now = desk.lookup().now();
    while !ring.numbers.is_empty() {
        let first = Term::Number(ring.numbers.start + 1);
        if ring.numbers.end - ring.numbers.start <= MOST {
            if ring.oldest.plus(LIFETIME) <= now {
                ring.oldest = desk.lookup().row(&MARKERS, &first)?.map_or(ring.oldest, |marker| marker.at);
            }
            if ring.oldest.plus(LIFETIME) > now {
                break;
            }
        }
        desk.remove(&MARKERS, &first);
        ring.numbers.start += 1;
    }
    desk.keep(&RING, &ONLY, ring);
    Ok(())
}

impl ListNotifications {
    /// Answers it as of `now`.
    pub fn read(&self, mut records: &read::Records<'_>, now: Timestamp) -> Result<Page<Notification>> {
        let (desk, ring) = (records.named::<Desk>(Desk::KIND)?.unwrap_or_default(), records.desk_row(&RING, &ONLY)?);
        let numbers = ring.numbers.start.max(self.after_id.unwrap_or(0)).saturating_add(1)..ring.numbers.end + 1;
        let show = |id, Marker { work, state, at, is_read }| {
            if at.plus(LIFETIME) <= now || self.unread && is_read {
                return Ok(None);
            }
            let work = records
                .machine::<Work>(work)?
                .ok_or_else(|| Error::damaged("a notification's work is missing"))?
                .shown(work);
            Ok(Some((Notification { id, state, at, unread: !is_read, work }, 0)))
        };
        records.page_of_rows((desk, &MARKERS, numbers), self.cursor.as_deref(), self.limit, show)
    }
}

impl MarkRead {
    /// The request as the core takes it.
    pub fn transaction(self) -> Result<Transact<Marked>> {
        check_size("ids", self.ids.len(), PAGE_ITEMS, "notifications")?;
        Ok(Transact::new::<Desk>(move |desk| {
            let mut marked = 0;
            for key in self.ids.into_iter().map(Term::Number) {
                if let Some(marker) = desk.lookup().row(&MARKERS, &key)?.filter(|marker| !marker.is_read) {
                    desk.put(&MARKERS, &key, Marker { is_read: true, ..*marker });
                    marked += 1;
                }
            }
            let ring = Arc::unwrap_or_clone(desk.desk_row(&RING, &ONLY)?);
            prune(desk, ring).map(|()| Marked { marked })
        }))
    }
}
