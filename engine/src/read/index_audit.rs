//! Checks the indexes that commands share against the commands, which come in the order of their keys.

use quittance_machines::command::Command;
use quittance_store::{SecretKey, View};

use super::listing::each_row;
use crate::{
    CommandKey, Error, OwnerId, Result, Timestamp,
    facets::{self, BLOCK, Flip},
    tables::{CHRONICLE, ERAS, FACETS},
};

const ROWS_A_SCAN: usize = 1024;

pub(super) struct IndexAudit<'a> {
    view: &'a View<'a>,
    secret: &'a SecretKey,
    /// The owner and the block of the latest command.
    place: Option<(OwnerId, u64)>,
    /// The facets of that block's commands so far.
    flips: Vec<Flip>,
    /// That owner's chronicle, as pairs of a first number and an instant.
    instants: Vec<(u64, u64)>,
    facet_rows: u64,
}

impl<'a> IndexAudit<'a> {
    pub fn new(view: &'a View<'a>, secret: &'a SecretKey) -> Self {
        Self { view, secret, place: None, flips: Vec::new(), instants: Vec::new(), facet_rows: 0 }
    }

    pub fn check(&mut self, key: CommandKey, command: &Command) -> Result<()> {
        let CommandKey { owner, seq } = key;
        let earlier = self.place.replace((owner, seq.0 / BLOCK));
        if earlier != self.place {
            self.check_block()?;
        }
        if earlier.is_none_or(|(earlier, _)| earlier != owner) {
            self.read_chronicle(owner)?;
        }
        facets::note(&mut self.flips, self.secret, key, None, command);
        let until_then = &self.instants[..self.instants.partition_point(|(first, _)| *first <= seq.0)];
        if until_then.last().is_none_or(|(_, ms)| *ms != command.accepted.at.unix_ms()) {
            return Err(Error::damaged(format!("command {seq} of user {owner} has lost its place in time")));
        }
        Ok(())
    }

    /// How many rows of facets there should be.
    pub fn finish(mut self) -> Result<u64> {
        self.check_block().map(|()| self.facet_rows)
    }

    fn read_chronicle(&mut self, owner: OwnerId) -> Result<()> {
        let mut latest = None;
        self.instants.clear();
        each_row(self.view, &CHRONICLE, &owner.0, ROWS_A_SCAN, |&(_, era, ms, first), ()| {
            self.instants.push((first, ms));
            latest = Some((era, Timestamp::from_unix_ms(ms)));
            Ok(())
        })?;
        if self.view.get(&ERAS, &owner.0)? != latest {
            return Err(Error::damaged(format!("the index of user {owner}'s records by time has lost its end")));
        }
        Ok(())
    }

    fn check_block(&mut self) -> Result<()> {
        for ((owner, block, facet), bits) in facets::sum(self.flips.drain(..)) {
            self.facet_rows += 1;
            if self.view.get(&FACETS, &(facet.prefix(self.secret, owner), block))? != Some(bits) {
                let first = block * BLOCK;
                return Err(Error::damaged(format!("the index of user {owner}'s commands from {first} on is wrong")));
            }
        }
        Ok(())
    }
}
