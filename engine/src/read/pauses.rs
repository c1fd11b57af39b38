//! Reading what is paused.

use std::ops::Bound;

use quittance_store::{Order, Scan};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Page, Reader, tasks, window::Window};
use crate::{
    OwnerId, Result, RuntimeName, Seq, Task,
    request::ListPauses,
    tables::{PAUSED_TASKS, paused_runners},
};

/// What is paused.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Pauses {
    /// Every paused runner. Only the device owner is told of workers, whose names may be other users'.
    pub runtimes: Vec<RuntimeName>,
    /// The owner's paused tasks, newest first.
    pub items: Vec<Task>,
    /// Asks for more tasks, if there may be some.
    pub next_cursor: Option<String>,
}

/// Whether one runner is paused.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct RunnerPause {
    /// Its runtime.
    pub runtime: RuntimeName,
    /// Whether its queued commands wait to be resumed.
    pub paused: bool,
}

impl Reader {
    /// Every paused runner, and a page of the owner's paused tasks.
    pub fn pauses(&self, owner: OwnerId, request: &ListPauses) -> Result<Pauses> {
        let view = self.store.view()?;
        let candidates = |before, limit| {
            let scan =
                Scan { prefix: &owner.0, from: Bound::Excluded(&(owner.0, before)), order: Order::Descending, limit };
            Ok(view.scan(&PAUSED_TASKS, scan)?.into_iter().map(|((_, seq), id)| (Seq(seq), id)).collect())
        };
        let load = |_, id| Ok(Some((tasks::load(&view, owner, self.live_task(&view, owner, &id)?)?, 0)));
        let Page { items, next_cursor } =
            Window::new(request.cursor.as_deref(), request.limit)?.fill(candidates, load)?;
        Ok(Pauses { runtimes: paused_runners(&view)?.into_iter().collect(), items, next_cursor })
    }
}
