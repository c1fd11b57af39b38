//! What running attempts have seen of their turns and is not stored yet.

use std::sync::{Arc, Weak};

use foldhash::HashMap;
use parking_lot::Mutex;
use quittance_machines::transcript::Turn;
use tokio::sync::watch;

use crate::CommandKey;

#[derive(Default)]
pub(crate) struct Live {
    /// Each lives as long as some attempt that takes part in it.
    turns: Mutex<HashMap<CommandKey, Weak<Mutex<Turn>>>>,
    pub changed: watch::Sender<()>,
}

impl Live {
    pub(super) fn turn(&self, key: CommandKey) -> Arc<Mutex<Turn>> {
        let mut turns = self.turns.lock();
        turns.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
            turns.retain(|_, turn| turn.strong_count() > 0);
            let turn = Arc::default();
            turns.insert(key, Arc::downgrade(&turn));
            turn
        })
    }

    pub fn copy_of(&self, key: CommandKey) -> Option<Turn> {
        let turn = self.turns.lock().get(&key)?.upgrade()?;
        Some(turn.lock().clone())
    }
}
