//! Finds the commands that have several facets. Each index skips to where the others have got, so the work follows
//! the rarest.

use std::ops::Bound;

use quittance_store::{Key, Order, Scan, Table, Value, View};

use super::window::Found;
use crate::{
    Result, Seq,
    facets::{BLOCK, Bits},
    tables::{FACETS, FacetPrefix},
};

const ROWS_A_SCAN: usize = 16;

/// Walks down the numbered rows under one prefix. The numbers that it is asked for never rise.
pub(super) struct Descent<'a, P, V> {
    view: &'a View<'a>,
    table: Table<(P, u64), V>,
    prefix: P,
    /// Read ahead, ascending.
    rows: Vec<(u64, V)>,
    has_no_more: bool,
}

impl<'a, P: Key + Clone, V: Value> Descent<'a, P, V> {
    pub fn new(view: &'a View<'a>, table: Table<(P, u64), V>, prefix: P) -> Self {
        Self { view, table, prefix, rows: Vec::new(), has_no_more: false }
    }

    pub fn at_or_below(&mut self, number: u64) -> Result<Option<&(u64, V)>> {
        while self.rows.pop_if(|(read, _)| *read > number).is_some() {}
        if self.rows.is_empty() && !self.has_no_more {
            let key = (self.prefix.clone(), number);
            // Where rows are dense this spares a scan, which costs several times as much.
            if let Some(row) = self.view.get(&self.table, &key)? {
                self.rows.push((number, row));
            } else {
                let from = Bound::Excluded(&key);
                let scan = Scan { prefix: &self.prefix, from, order: Order::Descending, limit: ROWS_A_SCAN };
                self.rows.extend(self.view.scan(&self.table, scan)?.into_iter().rev().map(|(key, row)| (key.1, row)));
                self.has_no_more = self.rows.len() < ROWS_A_SCAN;
            }
        }
        Ok(self.rows.last())
    }
}

/// Lets a command through if it has one facet of every clause.
pub(super) struct Sieve<'a> {
    clauses: Vec<Vec<Descent<'a, FacetPrefix, Bits>>>,
}

impl<'a> Sieve<'a> {
    /// With no clause it lets every number through.
    pub fn new(view: &'a View<'a>, clauses: impl IntoIterator<Item = Vec<FacetPrefix>>) -> Self {
        let open = |clause: Vec<_>| clause.into_iter().map(|prefix| Descent::new(view, FACETS, prefix)).collect();
        Self { clauses: clauses.into_iter().map(open).collect() }
    }

    /// Looks into one block, the last below `before`.
    pub fn search(&mut self, before: u64) -> Result<Found<()>> {
        let Some(last) = before.checked_sub(1) else { return Ok(Found::NoneFrom(0)) };
        let (block, mut passed) = (last / BLOCK, Bits::ALL);
        for clause in &mut self.clauses {
            let (mut here, mut end_of_earlier) = (None, 0);
            for facet in clause {
                match facet.at_or_below(block)? {
                    Some(&(found, bits)) if found == block => {
                        here = Some(bits.combine(here.unwrap_or_default(), |a, b| a | b))
                    }
                    Some(&(found, _)) => end_of_earlier = end_of_earlier.max((found + 1) * BLOCK),
                    None => {}
                }
            }
            let Some(here) = here else { return Ok(Found::NoneFrom(end_of_earlier)) };
            passed = passed.combine(here, |a, b| a & b);
        }
        Ok(passed.at_or_below(last).map_or(Found::NoneFrom(block * BLOCK), |number| Found::At(Seq(number), ())))
    }

    /// Like [`Self::search`], among the numbers that `at_or_below` gives.
    pub fn search_among<C>(
        &mut self,
        before: u64,
        at_or_below: impl FnOnce(u64) -> Result<Option<(u64, C)>>,
    ) -> Result<Found<C>> {
        Ok(match self.search(before)? {
            Found::NoneFrom(number) => Found::NoneFrom(number),
            Found::At(seq, ()) => match at_or_below(seq.0)? {
                // With no clause, there is nothing that the number has yet to pass.
                Some((number, row)) if number == seq.0 || self.clauses.is_empty() => Found::At(Seq(number), row),
                Some((number, _)) => Found::NoneFrom(number + 1),
                None => Found::NoneFrom(0),
            },
        })
    }
}
