//! Reading and following a task's transcript.

use std::{
    collections::{BTreeMap, BTreeSet},
    hash::{BuildHasher, RandomState},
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
    has_looked: bool,
    /// The newest items as they were last given.
    known: Vec<Known>,
    /// What commands before this one said is history from before the feed began, or has been forgotten.
    oldest_command: u64,
    hasher: RandomState,
    commits: watch::Receiver<()>,
    live: watch::Receiver<()>,
}

/// A text can be large, so only its hash is kept.
#[derive(PartialEq)]
struct Known {
    textless: TranscriptItem,
    text_hash: u64,
}

impl Engine {
    /// A page of a task's transcript, ascending. The first is the newest, and its `next_cursor` goes back.
    pub async fn transcript(&self, request: GetTranscript) -> Result<Page<TranscriptItem>> {
        let shared = Arc::clone(self.shared());
        self.read(move |reader, owner| {
            reader.transcript(owner, &request, &shared.live.copies_in(owner, &request.task_id))
        })
        .await
    }

    /// Follows a task's transcript from its newest page on.
    pub fn follow_transcript(&self, task_id: impl Into<TaskId>) -> TranscriptFeed {
        let (commits, live) = (self.shared().commits.follow_all(), self.shared().live.changed.subscribe());
        TranscriptFeed {
            engine: self.clone(),
            task_id: task_id.into(),
            has_looked: false,
            known: Vec::new(),
            oldest_command: 0,
            hasher: RandomState::new(),
            commits,
            live,
        }
    }
}

impl TranscriptFeed {
    /// The newest page at first, even if that is empty. After that it waits, and gives the items that are
    /// [removed](TranscriptItem::removed), and then those that are new or have changed, each whole, in order.
    pub async fn next(&mut self) -> Result<Vec<TranscriptItem>> {
        loop {
            if self.has_looked {
                tokio::select! {
                    _ = self.commits.changed() => {}
                    _ = self.live.changed() => {}
                    error = self.engine.shared().stopped() => return Err(error),
                }
                tokio::time::sleep(BETWEEN_LOOKS).await;
            }
            self.commits.mark_unchanged();
            self.live.mark_unchanged();
            let (items, known_out_of_reach) = self.read_back().await?;
            let news = self.take_in(items, known_out_of_reach);
            if !std::mem::replace(&mut self.has_looked, true) || !news.is_empty() {
                return Ok(news);
            }
        }
    }

    /// Reads back until it meets a known item, so that a burst leaves no gap. It also says how many known items lie
    /// further back. Any other that it did not find is gone.
    async fn read_back(&self) -> Result<(Vec<TranscriptItem>, usize)> {
        let (mut pages, mut found, mut cursor) = (Vec::new(), BTreeSet::new(), None);
        let mut reached = u64::MAX;
        let out_of_reach = loop {
            let page =
                self.engine.transcript(GetTranscript { task_id: self.task_id.clone(), cursor, limit: None }).await?;
            reached = page.items.first().map_or(reached, TranscriptItem::command_seq);
            found.extend(page.items.iter().map(|item| item.id.clone()));
            pages.push(page.items);
            cursor = page.next_cursor;
            if !self.has_looked || cursor.is_none() || reached < self.oldest_command {
                break 0;
            }
            // An item that is missing may only have moved back, until all of its command has been read.
            let is_found = |known: &Known| found.contains(&known.textless.id);
            if let Some(met) = self.known.iter().position(is_found)
                && self.known.iter().skip(met).all(|known| is_found(known) || known.textless.command_seq() > reached)
            {
                break met;
            }
        };
        Ok((pages.into_iter().rev().flatten().collect(), out_of_reach))
    }

    /// Remembers what was read, and gives what is news in it.
    fn take_in(&mut self, items: Vec<TranscriptItem>, known_out_of_reach: usize) -> Vec<TranscriptItem> {
        let within_reach = self.known.split_off(known_out_of_reach);
        let mut unmet: BTreeMap<_, _> = within_reach.iter().map(|known| (&known.textless.id, known)).collect();
        // What lies before the oldest known item was history before the feed began.
        let first_known = items.iter().position(|item| unmet.contains_key(&item.id));
        let first =
            first_known.unwrap_or_else(|| items.partition_point(|item| item.command_seq() < self.oldest_command));
        let mut changed = Vec::new();
        for mut item in items.into_iter().skip(first) {
            let text = item.text.take();
            let known = Known { text_hash: self.hasher.hash_one(&text), textless: item };
            if unmet.remove(&known.textless.id) != Some(&known) {
                changed.push(TranscriptItem { text, ..known.textless.clone() });
            }
            self.known.push(known);
        }
        self.forget_the_oldest();
        let gone = within_reach.iter().map(|known| &known.textless).filter(|item| unmet.contains_key(&item.id));
        gone.map(|item| TranscriptItem { removed: true, ..item.clone() }).chain(changed).collect()
    }

    /// The latest turn may yet be superseded, so all of it is remembered.
    fn forget_the_oldest(&mut self) {
        let latest = self.known.last().map_or(0, |known| known.textless.command_seq());
        let earlier = self.known.partition_point(|known| known.textless.command_seq() < latest);
        self.known.drain(..earlier.min(self.known.len().saturating_sub(PAGE_ITEMS)));
        self.oldest_command = self.known.first().map_or(self.oldest_command, |known| known.textless.command_seq());
    }
}
