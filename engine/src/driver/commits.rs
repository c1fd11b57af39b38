//! Wakes those who wait for a commit.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use tokio::sync::watch;

use crate::OwnerId;

#[derive(Default)]
pub(crate) struct Commits {
    any: watch::Sender<()>,
    logs: Mutex<BTreeMap<OwnerId, watch::Sender<()>>>,
}

impl Commits {
    pub fn follow_all(&self) -> watch::Receiver<()> {
        self.any.subscribe()
    }

    /// It changes only when that owner's log has grown, so idle feeds cost a busy owner nothing.
    pub fn follow_log(&self, owner: OwnerId) -> watch::Receiver<()> {
        let mut logs = self.logs.lock();
        // A sweep at each doubling keeps those that are no longer followed from adding up.
        if !logs.contains_key(&owner) && logs.len().is_power_of_two() {
            logs.retain(|_, sender| !sender.is_closed());
        }
        logs.entry(owner).or_default().subscribe()
    }

    pub(super) fn tell(&self, grown: &[OwnerId]) {
        self.any.send_replace(());
        let logs = self.logs.lock();
        grown.iter().filter_map(|owner| logs.get(owner)).for_each(|sender| sender.send_replace(()));
    }
}
