//! Reads one turn from a thread's timeline, which is the only evidence of how a turn ended.

use quittance_engine::{Evidence, Execution, Failure, Liveness, Outcome};
use smol_str::SmolStr;

use super::{
    CodexResult,
    connection::Connection,
    protocol::{
        calls::ListTimeline,
        items::{Body, Boundary, Entry, ThreadItem, TurnStatus},
    },
    thread::{self, MOMENT, Turn},
    trouble::Result,
};

/// The most that Codex gives.
const PAGE_ENTRIES: u32 = 100;
/// A thread's status and its timeline change one after the other, so they may disagree for a few moments.
const LOOKS: usize = 10;
/// Codex takes longer than that, on a busy host, to record a turn that it has accepted.
const LOOKS_FOR_A_NEW_TURN: usize = 30;

#[derive(Clone, Copy)]
pub(super) enum Wanted<'a> {
    Turn(&'a str),
    /// The turn that holds the user message with this client id.
    Message(&'a str),
}

pub(super) struct Record {
    pub turn: Turn,
    pub boundary: Option<Boundary>,
    /// With their positions, newest first.
    items: Vec<(u64, ThreadItem)>,
    is_latest: bool,
}

pub(super) enum Standing {
    Running(Record),
    Ended(Record),
    /// It is not running here, and has no boundary.
    Lost(Evidence),
}

/// What it finds did happen. What it does not find may have too, above all if the thread is not loaded.
pub(super) async fn read(codex: &mut Connection, thread_id: &SmolStr, wanted: Wanted<'_>) -> Result<Option<Record>> {
    // Those whose start has not been reached yet. An item may be stored after a later turn has begun.
    let mut records: Vec<Record> = Vec::new();
    let (mut cursor, mut is_latest) = (None, true);
    loop {
        let page = codex.call(&ListTimeline { thread_id, limit: PAGE_ENTRIES, cursor }).await?;
        for entry in page.data.into_iter().rev() {
            let (Entry::TurnStarted { turn_id } | Entry::Item { turn_id, .. } | Entry::TurnCompleted { turn_id, .. }) =
                &entry
            else {
                continue;
            };
            let known = records.iter().position(|record| record.turn.id == *turn_id);
            let mut record = known.map(|index| records.swap_remove(index)).unwrap_or_else(|| {
                let turn = Turn { thread_id: thread_id.clone(), id: turn_id.clone() };
                Record { turn, boundary: None, items: Vec::new(), is_latest: false }
            });
            match entry {
                Entry::Item { position, item, .. } => record.items.push((position, item)),
                Entry::TurnCompleted { boundary, .. } => record.boundary = Some(boundary),
                _ if record.is(wanted) => return Ok(Some(Record { is_latest, ..record })),
                _ => {
                    is_latest = false;
                    continue;
                }
            }
            records.push(record);
        }
        cursor = page.next_cursor;
        if cursor.is_none() {
            return Ok(records.into_iter().find(|record| record.is(wanted)));
        }
    }
}

/// Says how a turn of a joined thread stands, and passes what it has done so far to the transcript.
pub(super) async fn look(
    codex: &mut Connection,
    execution: &Execution,
    thread_id: &SmolStr,
    wanted: Wanted<'_>,
) -> Result<Standing> {
    let mut looks = 0;
    loop {
        let is_active = thread::is_active(codex, thread_id).await?;
        let record = read(codex, thread_id, wanted).await?.inspect(|record| record.observe(execution));
        looks += 1;
        let patience = if record.is_some() { LOOKS } else { LOOKS_FOR_A_NEW_TURN };
        let (liveness, reason) = match record {
            Some(record) if record.boundary.is_some() => return Ok(Standing::Ended(record)),
            // A crashed turn reads as in progress while a later one runs.
            Some(record) if is_active && record.is_latest => return Ok(Standing::Running(record)),
            Some(_) => (Liveness::Gone, "Codex stopped during the turn, and recorded no end"),
            None if is_active => (Liveness::Unsure, "Codex is running a turn that it has not recorded yet"),
            None => (Liveness::Gone, "the turn may have been sent to Codex, which has no record of it"),
        };
        if looks >= patience {
            return Ok(Standing::Lost(Evidence::unknown(liveness, reason)));
        }
        tokio::time::sleep(MOMENT).await;
    }
}

impl Record {
    pub fn observe(&self, execution: &Execution) {
        let items = self.items.iter().rev().filter_map(|(position, item)| item.to_transcript(Some(*position)));
        self.turn.observe(execution, items, self.boundary.is_some());
    }

    pub fn has_message(&self, client_id: &str) -> bool {
        self.items.iter().any(|(_, item)| item.is_message(client_id))
    }

    /// What the record proves about a command that ends with the turn.
    pub fn evidence(&self, execution: &Execution) -> Evidence {
        let Some(Boundary { status, error }) = &self.boundary else { return Evidence::Running(self.turn.binding()) };
        let text = self.items.iter().find_map(|(_, item)| match &item.body {
            Body::AgentMessage { text } => Some(text.as_str()),
            _ => None,
        });
        let partial = text.map(CodexResult::json);
        Evidence::Ended(match status {
            TurnStatus::Completed => Outcome::Succeeded(partial.unwrap_or_else(|| CodexResult::json(""))),
            TurnStatus::Failed => {
                let message = error.as_ref().map_or("the turn failed", |error| &error.message);
                Outcome::Failed(Failure::new(CodexResult::TURN_FAILED, message), partial)
            }
            TurnStatus::Interrupted if execution.is_stop_requested() => Outcome::Stopped(partial),
            TurnStatus::Interrupted => {
                Outcome::Interrupted(Failure::new(Failure::INTERRUPTED, "the turn was interrupted"), partial)
            }
        })
    }

    fn is(&self, wanted: Wanted<'_>) -> bool {
        match wanted {
            Wanted::Turn(id) => self.turn.id == id,
            Wanted::Message(client_id) => self.has_message(client_id),
        }
    }
}
