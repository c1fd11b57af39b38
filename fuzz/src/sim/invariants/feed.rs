//! A subscriber who follows the change feed through every crash must see each machine's whole path.

use quittance_engine::{limits::PAGE_ITEMS, request::ListChanges};

use super::GAPLESS_FEED;
use crate::sim::{Checked, Simulation, Violation, ensure, ledger::OWNERS};

impl Simulation<'_> {
    /// Reads on from the last cursor, and counts the transitions.
    pub(in crate::sim) fn follow_feeds(&mut self) -> Checked {
        let is_from_creation = self.host.store.restored_at_ms().is_none();
        for owner in OWNERS {
            loop {
                let after = Some(self.ledger.cursors.remove(&owner).unwrap_or_else(|| "start".into()));
                let changes =
                    self.host.reader.changes(owner, &ListChanges { after, limit: Some(PAGE_ITEMS), wait_ms: None });
                let changes = changes.map_err(|error| Violation { invariant: GAPLESS_FEED, detail: error.message })?;
                self.ledger.cursors.insert(owner, changes.next_cursor);
                for change in &changes.items {
                    self.tally.count(change);
                    let known = self.ledger.feed_states.insert((owner, change.id.clone()), change.step.to.clone());
                    let follows = known == change.step.from || known.is_none() && !is_from_creation;
                    ensure!(follows, GAPLESS_FEED, "{change:?} comes after {known:?}");
                    self.note_change(owner, change)?;
                }
                if changes.items.len() < PAGE_ITEMS {
                    break;
                }
            }
        }
        Ok(())
    }

    /// Cursors do not survive a restore.
    pub(super) fn restart_feeds(&mut self) -> Checked {
        self.ledger.feed_states.clear();
        for owner in OWNERS {
            let old = ListChanges { after: self.ledger.cursors.remove(&owner), ..ListChanges::default() };
            ensure!(
                self.host.reader.changes(owner, &old).is_err(),
                GAPLESS_FEED,
                "a cursor from before the restore was taken"
            );
            self.ledger.cursors.insert(owner, self.host.reader.changes(owner, &ListChanges::default())?.next_cursor);
        }
        Ok(())
    }

    pub(super) fn check_feeds_end_at_the_receipts(&mut self) -> Checked {
        self.follow_feeds()?;
        for (entry, receipt) in self.ledger.commands.iter().filter_map(|entry| Some((entry, entry.receipt()?))) {
            let last = self.ledger.feed_states.get(&(entry.owner, receipt.machine_id.clone()));
            let agrees = last.map_or(self.host.store.restored_at_ms().is_some(), |last| last == receipt.state.name());
            ensure!(agrees, GAPLESS_FEED, "{} is {}, and the feed ends at {last:?}", receipt.command_id, receipt.state);
        }
        Ok(())
    }
}
