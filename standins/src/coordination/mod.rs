//! Deciding what becomes of pending events: a snapshot, a Router's plan, and one commit.

mod commit;
pub mod protocol;
pub mod router;
mod runs;
mod snapshot;
mod status;

use quittance_engine::{Result, Scope, decide::Transact};

use self::protocol::{Accepted, Commit, CommitReceipt, ContextId, Snapshotted, TakeSnapshot};
pub use self::status::{contexts, status};
use crate::{
    Desk, StandIns, assessment,
    desk::{DeskEvent, tell},
    records::Records,
    settings::RouterChoice,
};

/// The built-in Router's turn. It goes through the same snapshot and commit as an outside one.
pub(crate) fn route(desk: &mut Scope<'_, '_>, context: ContextId) -> Result<()> {
    if desk.settings()?.router == RouterChoice::Outside {
        return Ok(());
    }
    let window = desk.lookup().provided::<StandIns>().map_or(StandIns::default().batch_window, |own| own.batch_window);
    let snapshot = snapshot::take(desk, context)?;
    let plan = router::plan(&snapshot, window);
    if plan.actions.is_empty() {
        // Nothing has changed, so an outside Router's open snapshot is left as it is.
        return match context {
            ContextId::Personal(_) => tell(desk, &DeskEvent::Routed(plan.next_wake_at)),
            ContextId::Arrangements(_) => Ok(()),
        };
    }
    snapshot::open(desk, snapshot);
    commit::commit(desk, &plan, true).map(drop)
}

impl TakeSnapshot {
    /// The request as the core takes it.
    pub fn transaction(self) -> Transact<Snapshotted> {
        Transact::new::<Desk>(move |desk| {
            let snapshot = snapshot::take(desk, self.context_id)?;
            if !snapshot.context.enabled || self.revision.is_some_and(|revision| revision != snapshot.context.revision)
            {
                return Ok(Snapshotted::Skipped { skip: true });
            }
            snapshot::open(desk, snapshot.clone());
            Ok(Snapshotted::Taken(snapshot))
        })
    }
}

impl Commit {
    /// The request as the core takes it. `is_trusted` is whether its caller has the host grant.
    pub fn transaction(self, is_trusted: bool) -> Result<Transact<CommitReceipt>> {
        commit::check_limits(&self)?;
        Ok(Transact::new::<Desk>(move |desk| commit::commit(desk, &self, is_trusted)))
    }
}

/// Ends every open window, as the core takes that.
pub fn wake() -> Transact<Accepted> {
    Transact::new::<Desk>(|desk| tell(desk, &DeskEvent::Wake).map(|()| Accepted { accepted: true }))
}

/// Like [`wake`], and lets the events of failed, cancelled and stale batches be assessed again.
pub fn check() -> Transact<Accepted> {
    Transact::new::<Desk>(|desk| {
        assessment::check_all(desk)?;
        tell(desk, &DeskEvent::Wake).map(|()| Accepted { accepted: true })
    })
}
