//! Reading and following a task's transcript.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use tokio::sync::watch;

use super::Engine;
use crate::{
    Result, TaskId,
    limits::PAGE_ITEMS,
    read::{Page, TranscriptItem},
    request::GetTranscript,
};

/// Streamed text changes far more often than anyone can read it.
const BETWEEN_LOOKS: Duration = Duration::from_millis(30);

/// Follows a task's transcript.
pub struct TranscriptFeed {
    engine: Engine,
    task_id: TaskId,
    /// The newest items as they were last given, or `None` before the first look.
    known: Option<Vec<TranscriptItem>>,
    commits: watch::Receiver<u64>,
    live: watch::Receiver<()>,
}

impl Engine {
    /// A page of a task's transcript, ascending. The first is the newest, and its `next_cursor` goes back.
    pub async fn transcript(&self, request: GetTranscript) -> Result<Page<TranscriptItem>> {
        let shared = Arc::clone(self.shared());
        self.read(move |reader, owner| reader.transcript(owner, &request, |key| shared.live.copy_of(key))).await
    }

    /// Follows a task's transcript from its newest page on.
    pub fn follow_transcript(&self, task_id: impl Into<TaskId>) -> TranscriptFeed {
        let (commits, live) = (self.shared().commits.subscribe(), self.shared().live.changed.subscribe());
        TranscriptFeed { engine: self.clone(), task_id: task_id.into(), known: None, commits, live }
    }
}

impl TranscriptFeed {
    /// The newest page at first, even if that is empty. After that it waits, and gives the items that are new or
    /// have changed, each whole, in order.
    pub async fn next(&mut self) -> Result<Vec<TranscriptItem>> {
        loop {
            if self.known.is_some() {
                tokio::select! {
                    _ = self.commits.changed() => {}
                    _ = self.live.changed() => {}
                    error = self.engine.shared().stopped() => return Err(error),
                }
                tokio::time::sleep(BETWEEN_LOOKS).await;
            }
            self.commits.mark_unchanged();
            self.live.mark_unchanged();
            let mut items = self.read_back().await?;
            let Some(known) = self.known.as_ref() else { return Ok(self.known.insert(items).clone()) };
            let known: BTreeMap<_, _> = known.iter().map(|item| (&item.id, item)).collect();
            // What lies before the oldest known item was history before the feed began.
            let first = items.iter().position(|item| known.contains_key(&item.id)).unwrap_or(0);
            let changed: Vec<_> =
                items[first..].iter().filter(|item| known.get(&item.id) != Some(item)).cloned().collect();
            self.known = Some(items.split_off(first.max(items.len().saturating_sub(PAGE_ITEMS))));
            if !changed.is_empty() {
                return Ok(changed);
            }
        }
    }

    /// Reads back until it meets a known item, so that a burst leaves no gap.
    async fn read_back(&self) -> Result<Vec<TranscriptItem>> {
        let known: BTreeSet<_> = self.known.iter().flatten().map(|item| &item.id).collect();
        let (mut pages, mut cursor) = (Vec::new(), None);
        loop {
            let page =
                self.engine.transcript(GetTranscript { task_id: self.task_id.clone(), cursor, limit: None }).await?;
            let is_enough = self.known.is_none() || page.items.iter().any(|item| known.contains(&item.id));
            pages.push(page.items);
            cursor = page.next_cursor;
            if is_enough || cursor.is_none() {
                return Ok(pages.into_iter().rev().flatten().collect());
            }
        }
    }
}
