//! The turns that one command began. Each attempt has its own, since a retry may use the same item ids again.

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::Turn;
use crate::Generation;

/// A command's turns, oldest first. None ever changes its place.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Turns {
    attempts: Vec<Attempted>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Attempted {
    generation: Option<Generation>,
    turn: Turn,
}

impl Turns {
    /// Changes the latest turn that fits both names, or else a new one. A command that only takes part in a turn
    /// does not know the `generation` that began it, and a runner need not give a `turn_id`.
    pub fn change(
        &mut self,
        generation: Option<Generation>,
        turn_id: Option<&SmolStr>,
        change: impl FnOnce(&mut Turn),
    ) {
        let fits = |known: &&mut Attempted| {
            may_be_same(known.generation, generation) && may_be_same(known.turn.turn_id(), turn_id)
        };
        if let Some(known) = self.attempts.iter_mut().rfind(fits) {
            known.generation = known.generation.or(generation);
            return change(&mut known.turn);
        }
        let mut turn = Turn { turn_id: turn_id.cloned(), ..Turn::default() };
        change(&mut turn);
        self.attempts.push(Attempted { generation, turn });
    }

    /// Takes in all that another copy has seen.
    pub fn absorb(&mut self, other: &Self) {
        for Attempted { generation, turn } in &other.attempts {
            self.change(*generation, turn.turn_id(), |known| known.absorb(turn));
        }
    }

    /// Each turn, oldest first.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Turn> {
        self.attempts.iter().map(|attempted| &attempted.turn)
    }

    /// The latest attempt's turn.
    pub fn latest(&self) -> Option<&Turn> {
        self.attempts.last().map(|attempted| &attempted.turn)
    }
}

fn may_be_same<T: PartialEq>(one: Option<T>, other: Option<T>) -> bool {
    one.zip(other).is_none_or(|(one, other)| one == other)
}
