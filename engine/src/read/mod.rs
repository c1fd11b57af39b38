//! Reads. Each sees one committed snapshot, and none waits for the writer.

mod activity;
mod attention;
mod audit;
mod backlog;
mod changes;
mod commands;
mod index_audit;
mod links;
mod listing;
mod machines;
mod pauses;
mod questions;
mod records;
mod sieve;
mod tasks;
mod transcript;
mod why;
mod window;

use std::sync::Arc;

pub use activity::Provenance;
pub use attention::Attention;
pub use audit::{Audit, unfinished_commands};
pub use changes::{Change, Changes};
pub use commands::Submitted;
pub(crate) use commands::{no_such_command, open_commands};
pub use links::{LINKS, Link};
pub(crate) use listing::Source;
pub(crate) use machines::summary;
pub use machines::{HistoryStep, KindSummary, MachineDetail, MachineSummary};
pub use pauses::{Pauses, RunnerPause};
pub use questions::OpenQuestion;
use quittance_store::Store;
pub use records::{Among, Records};
pub(crate) use tasks::no_such_task;
pub use transcript::TranscriptItem;
pub use why::{Blocker, Remedy, Why};
pub use window::{Page, page_limit};

use crate::{Catalog, board::Board};

/// Answers questions about what is stored. Its calls block, and check no caller.
#[derive(Clone)]
pub struct Reader {
    store: Arc<Store>,
    catalog: Arc<Catalog>,
    board: Arc<Board>,
}

impl Reader {
    pub(crate) fn new(store: Arc<Store>, catalog: Arc<Catalog>, board: Arc<Board>) -> Self {
        Self { store, catalog, board }
    }

    pub(crate) fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    /// The store that it reads.
    pub fn store(&self) -> &Store {
        &self.store
    }
}
