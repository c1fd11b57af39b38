//! The polls that wait on one worker runtime. Each is an offer of slots.

use std::collections::VecDeque;

use crate::{
    OwnerId,
    decide::{PollId, PollOffer},
};

/// A poll takes nothing more once it has this much input, so that its reply stays within what RPC carries.
const POLL_BYTES: usize = 16 << 20;

/// Oldest first, so that workers take turns.
#[derive(Default)]
pub(crate) struct Polls(VecDeque<Poll>);

struct Poll {
    id: PollId,
    owners: Option<Vec<OwnerId>>,
    room: usize,
    bytes: Option<usize>,
}

impl Polls {
    pub fn add(&mut self, offer: &PollOffer) {
        self.0.push_back(Poll { id: offer.id, owners: offer.owners.clone(), room: offer.max.max(1), bytes: None });
    }

    pub fn remove(&mut self, id: PollId) {
        self.0.retain(|poll| poll.id != id);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn first_for(&self, owner: OwnerId) -> Option<usize> {
        self.0.iter().position(|poll| poll.owners.as_ref().is_none_or(|owners| owners.contains(&owner)))
    }

    /// Spends one slot of the oldest poll that covers `owner`.
    pub fn give(&mut self, owner: OwnerId, bytes: usize) -> Option<PollId> {
        let index = self.first_for(owner)?;
        let poll = self.0.get_mut(index)?;
        let (id, bytes) = (poll.id, poll.bytes.unwrap_or(0) + bytes);
        (poll.room, poll.bytes) = (poll.room - 1, Some(bytes));
        if poll.room == 0 || bytes > POLL_BYTES {
            self.0.remove(index);
        }
        Some(id)
    }

    pub fn end_served(&mut self) {
        self.0.retain(|poll| poll.bytes.is_none());
    }
}
