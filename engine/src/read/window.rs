//! Fills one page of a list, newest first, with a bounded amount of work.

use std::{collections::VecDeque, ops::Range};

use quittance_store::View;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Error, OwnerId, Result, Seq, Timestamp, chronicle,
    limits::{PAGE_ITEMS, check_size},
};

const DEFAULT_ITEMS: usize = 100;
/// A page ends early once it has read this many bytes, or left out this many candidates.
const MAX_BYTES: usize = 1 << 20;
const MAX_LEFT_OUT: usize = 1000;
/// It also ends after this many fruitless searches, beyond the few that lead to each item.
const MAX_GAPS: usize = 300;
const GAPS_AN_ITEM: usize = 3;
const ROWS_A_SCAN: usize = 128;

/// Part of a list. It may hold fewer items than were asked for and still not be the last.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "PageOf{T}")]
pub struct Page<T> {
    /// The items.
    pub items: Vec<T>,
    /// Where to go on, or null at the end.
    pub next_cursor: Option<String>,
}

/// What one search of an index found below a bound.
pub(super) enum Found<C> {
    /// The largest number, with something to load its item by.
    At(Seq, C),
    /// There is none from this number up.
    NoneFrom(u64),
}

/// Which part of a list was asked for.
pub(super) struct Window {
    before: u64,
    limit: usize,
    /// The numbers that are wanted, ascending.
    ranges: Vec<Range<u64>>,
}

impl Window {
    pub fn new(cursor: Option<&str>, limit: Option<usize>) -> Result<Self> {
        let before = cursor.map_or(Ok(u64::MAX), str::parse);
        let before = before.map_err(|_| Error::bad_request("cursor is not a nextCursor of this list"))?;
        Ok(Self { before, limit: page_limit(limit)?, ranges: std::iter::once(0..u64::MAX).collect() })
    }

    /// Narrows it to what was made from `since` on and before `until`.
    pub fn during(
        self,
        view: &View<'_>,
        owner: OwnerId,
        since: Option<Timestamp>,
        until: Option<Timestamp>,
    ) -> Result<Self> {
        Ok(match (since, until) {
            (None, None) => self,
            _ => Self { ranges: chronicle::ranges(view, owner, since, until)?, ..self },
        })
    }

    /// Narrows it to these numbers.
    pub fn within(self, numbers: Range<u64>) -> Self {
        Self { ranges: vec![numbers], ..self }
    }

    /// What every number on any of its pages is below.
    pub fn end(&self) -> u64 {
        self.ranges.last().map_or(0, |range| range.end)
    }

    /// Fills a page. `candidates` gives up to so many numbers below a bound, largest first, each with
    /// something for `load`, which gives the item and its size or leaves it out.
    pub fn fill<C: Clone, T>(
        self,
        mut candidates: impl FnMut(u64, usize) -> Result<Vec<(Seq, C)>>,
        load: impl FnMut(Seq, C) -> Result<Option<(T, usize)>>,
    ) -> Result<Page<T>> {
        let (wanted, mut found, mut is_last) = (ROWS_A_SCAN.min(self.limit + 1), VecDeque::<(Seq, C)>::new(), false);
        let search = |before| {
            while found.pop_front_if(|(seq, _)| seq.0 >= before).is_some() {}
            if found.is_empty() && !is_last {
                found = candidates(before, wanted)?.into();
                is_last = found.len() < wanted;
            }
            Ok(found.front().map_or(Found::NoneFrom(0), |(seq, candidate)| Found::At(*seq, candidate.clone())))
        };
        self.fill_by(search, load)
    }

    /// Like [`Self::fill`], from one search at a time. The bounds that `search` gets are above 0 and never rise.
    pub fn fill_by<C, T>(
        mut self,
        mut search: impl FnMut(u64) -> Result<Found<C>>,
        mut load: impl FnMut(Seq, C) -> Result<Option<(T, usize)>>,
    ) -> Result<Page<T>> {
        let (mut items, mut bytes, mut left_out, mut gaps) = (Vec::new(), 0, 0, 0);
        loop {
            while self.ranges.pop_if(|range| range.start >= self.before).is_some() {}
            let Some(range) = self.ranges.last() else { return Ok(Page { items, next_cursor: None }) };
            self.before = self.before.min(range.end);
            if gaps > MAX_GAPS + GAPS_AN_ITEM * items.len() {
                break;
            }
            match search(self.before)? {
                Found::NoneFrom(number) => (self.before, gaps) = (number, gaps + 1),
                Found::At(seq, _) if seq.0 < range.start => self.before = seq.0 + 1,
                Found::At(..) if items.len() == self.limit || left_out == MAX_LEFT_OUT || bytes > MAX_BYTES => break,
                Found::At(seq, candidate) => {
                    self.before = seq.0;
                    match load(seq, candidate)? {
                        Some((item, size)) => {
                            items.push(item);
                            bytes += size;
                        }
                        None => left_out += 1,
                    }
                }
            }
        }
        Ok(Page { items, next_cursor: Some(self.before.to_string()) })
    }
}

/// How many items a page may have, given the `limit` that was asked for.
pub fn page_limit(limit: Option<usize>) -> Result<usize> {
    match limit.unwrap_or(DEFAULT_ITEMS) {
        0 => Err(Error::bad_request(format!("limit is 0; it takes 1 to {PAGE_ITEMS}"))),
        limit => check_size("limit", limit, PAGE_ITEMS, "items").map(|()| limit),
    }
}
