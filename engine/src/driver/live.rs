//! What running attempts have seen of their turns and is not stored yet.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use quittance_machines::transcript::Turns;
use tokio::sync::watch;

use crate::{CommandKey, OwnerId, TaskId};

#[derive(Default)]
pub(crate) struct Live {
    /// Each lives as long as its attempt is attended.
    sightings: Mutex<Vec<Weak<Sighting>>>,
    pub changed: watch::Sender<()>,
}

/// What one attempt has seen.
pub(super) struct Sighting {
    task_id: TaskId,
    /// The command that it is stored under.
    pub key: CommandKey,
    pub seen: Mutex<Turns>,
}

impl Live {
    pub(super) fn begin(&self, task_id: TaskId, key: CommandKey) -> Arc<Sighting> {
        let sighting = Arc::new(Sighting { task_id, key, seen: Mutex::default() });
        let mut sightings = self.sightings.lock();
        sightings.retain(|sighting| sighting.strong_count() > 0);
        sightings.push(Arc::downgrade(&sighting));
        sighting
    }

    pub fn copies_in(&self, owner: OwnerId, task_id: &TaskId) -> Vec<(CommandKey, Turns)> {
        let is_wanted = |sighting: &Arc<Sighting>| sighting.key.owner == owner && sighting.task_id == *task_id;
        let wanted: Vec<_> = self.sightings.lock().iter().filter_map(Weak::upgrade).filter(is_wanted).collect();
        wanted.iter().map(|sighting| (sighting.key, sighting.seen.lock().clone())).collect()
    }
}
