//! The index of commands by state, runner and label.
//!
//! A row for each command would cost a good part of its throughput. So a row is a bitmap over a block of numbers,
//! and the commands of one commit, whose numbers are close, share it.

use std::collections::BTreeMap;

use quittance_machines::command::Command;
use quittance_store::{SecretKey, Transaction};
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use crate::{
    CommandKey, CommandState, OwnerId, Result, RuntimeName,
    tables::{Digest, FACETS, FacetPrefix},
};

const WORDS: usize = 16;
/// How many numbers a row covers.
pub(crate) const BLOCK: u64 = WORDS as u64 * 64;

/// Something that commands can be found by.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Facet {
    State(CommandState),
    Runtime(RuntimeName),
    Label(Digest),
}

impl Facet {
    pub fn label(secret: &SecretKey, owner: OwnerId, name: &str, value: &str) -> Self {
        Self::Label(secret.digest("label", &[&owner.0.to_le_bytes(), name.as_bytes(), value.as_bytes()]))
    }

    pub fn prefix(&self, secret: &SecretKey, owner: OwnerId) -> FacetPrefix {
        let hashed = |digest| {
            let digest = u128::from_le_bytes(digest);
            (owner.0, SmolStr::default(), (digest >> 64) as u64, digest as u64)
        };
        match self {
            Self::State(state) => Self::state_prefix(*state, owner),
            Self::Runtime(name) => {
                hashed(secret.digest("runtime", &[&owner.0.to_le_bytes(), name.as_str().as_bytes()]))
            }
            Self::Label(digest) => hashed(*digest),
        }
    }

    pub fn state_prefix(state: CommandState, owner: OwnerId) -> FacetPrefix {
        (owner.0, SmolStr::new_static(state.name()), 0, 0)
    }
}

/// A set of the numbers of one block.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Bits([u64; WORDS]);

impl Bits {
    pub const ALL: Self = Self([u64::MAX; WORDS]);

    pub fn combine(self, other: Self, operation: impl Fn(u64, u64) -> u64) -> Self {
        Self(std::array::from_fn(|word| operation(self.0[word], other.0[word])))
    }

    /// The largest number of the set that is at most `number`, which lies in the same block.
    pub fn at_or_below(self, number: u64) -> Option<u64> {
        let last = (number % BLOCK / 64) as usize;
        (0..=last).rev().find_map(|word| {
            let allowed = if word == last { u64::MAX >> (63 - number % 64) } else { u64::MAX };
            let bit = (self.0[word] & allowed).checked_ilog2()?;
            Some(number - number % BLOCK + word as u64 * 64 + u64::from(bit))
        })
    }

    fn flip(&mut self, number: u64) {
        self.0[(number % BLOCK / 64) as usize] ^= 1 << (number % 64);
    }
}

/// A command gains a facet, or loses it.
pub(crate) type Flip = (CommandKey, Facet);

/// Notes what one step of a command changes. An erased command has no facets.
pub(crate) fn note(
    flips: &mut Vec<Flip>,
    secret: &SecretKey,
    key: CommandKey,
    before: Option<&Command>,
    after: &Command,
) {
    match (before.filter(|command| !command.erased), Some(after).filter(|command| !command.erased)) {
        (Some(before), Some(after)) if before.state != after.state => {
            flips.extend([before, after].map(|command| (key, Facet::State(command.state))));
        }
        (Some(command), None) | (None, Some(command)) => {
            let labels =
                command.accepted.labels.iter().map(|(name, value)| Facet::label(secret, key.owner, name, value));
            let own = [Facet::State(command.state), Facet::Runtime(command.accepted.runtime.clone())];
            flips.extend(own.into_iter().chain(labels).map(|facet| (key, facet)));
        }
        _ => {}
    }
}

/// The bits that differ afterwards, by owner, block and facet. A state that was entered and left changes none.
pub(crate) fn sum(flips: impl IntoIterator<Item = Flip>) -> impl Iterator<Item = ((OwnerId, u64, Facet), Bits)> {
    let mut rows = BTreeMap::<_, Bits>::new();
    for (CommandKey { owner, seq }, facet) in flips {
        rows.entry((owner, seq.0 / BLOCK, facet)).or_default().flip(seq.0);
    }
    rows.into_iter().filter(|(_, bits)| *bits != Bits::default())
}

/// Stages the flips of one commit.
pub(crate) fn store(rows: &mut Transaction<'_>, secret: &SecretKey, flips: Vec<Flip>) -> Result<()> {
    for ((owner, block, facet), flipped) in sum(flips) {
        let key = (facet.prefix(secret, owner), block);
        let stored = rows.get(&FACETS, &key)?.map_or_else(Bits::default, |stored| *stored);
        match stored.combine(flipped, |stored, flipped| stored ^ flipped) {
            bits if bits == Bits::default() => rows.delete(&FACETS, &key),
            // Labels may all differ, and would then crowd out the rows that are needed again.
            bits if matches!(facet, Facet::Label(_)) => rows.put(&FACETS, &key, bits),
            bits => rows.keep(&FACETS, &key, bits, false),
        }
    }
    Ok(())
}
