//! The store's own rows, by which it knows that it is whole.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Result, Space, StoreError, Table, View};

/// Tells one life of a store from any other, so that evidence and cursors cannot cross between them.
/// A restored backup is a new one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Incarnation(pub u64);

impl fmt::Display for Incarnation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

/// The one row that every commit rewrites.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Head {
    pub incarnation: Incarnation,
    pub commits: u64,
    /// For each space, the last commit that wrote to it. An engine may save its spaces at different moments,
    /// so one of them can lose commits that another still has.
    pub stamps: [u64; Space::ALL.len()],
    /// When this incarnation was made from a backup, in Unix milliseconds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restored_at_ms: Option<u64>,
}

pub(crate) const HEAD: Table<(), Head> = Table::new(0, HEAD_SPACE);
const HEAD_SPACE: Space = Space::Transient;
const FIRST_STAMP_TAG: u8 = 0xF0;

/// A space's own copy of its entry in [`Head::stamps`]. It sorts last, beside the rows that are being appended.
pub(crate) const fn stamp(space: Space) -> Table<(), u64> {
    Table::new(FIRST_STAMP_TAG + space as u8, space)
}

pub(crate) fn is_own_row(key: &[u8]) -> bool {
    matches!(key.first(), Some(0 | FIRST_STAMP_TAG..))
}

impl Head {
    pub fn read(view: &View<'_>) -> Result<Self> {
        view.get(&HEAD, &())?.ok_or_else(|| StoreError::Damaged("it is empty, though it was not left so".into()))
    }

    /// The head after one more commit, which writes to `spaces`.
    pub fn after(mut self, spaces: impl Iterator<Item = Space>) -> Self {
        self.commits += 1;
        spaces.filter(|&space| space != HEAD_SPACE).for_each(|space| self.stamps[space as usize] = self.commits);
        self
    }

    pub fn check_stamps(&self, view: &View<'_>) -> Result<()> {
        for space in Space::ALL.into_iter().filter(|&space| space != HEAD_SPACE) {
            let (found, expected) = (view.get(&stamp(space), &())?.unwrap_or(0), self.stamps[space as usize]);
            if found != expected {
                let what = format!(
                    "one part of it is at commit {found} and another at {expected}, so its journal has lost some"
                );
                return Err(StoreError::Damaged(what));
            }
        }
        Ok(())
    }
}
