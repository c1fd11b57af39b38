//! Rows that a machine keeps beside its state, so that its record stays small however much it has done.

use std::marker::PhantomData;

use quittance_machines::Term;
use quittance_store::SecretKey;
use smol_str::SmolStr;

use crate::{
    Fingerprint, OwnerId, Seq,
    tables::{ShelfKey, term_key},
};

/// The idempotency keys of the events that a machine has taken.
pub(crate) const DELIVERIES: Shelf<Fingerprint> = Shelf::new("keys");

/// One sort of a machine's rows, each under a number or a text. They go when the machine is pruned.
pub struct Shelf<V> {
    name: &'static str,
    value: PhantomData<fn() -> V>,
}

impl<V> Shelf<V> {
    /// The shelf with this name, which is part of every row's key. The name `keys` is taken.
    pub const fn new(name: &'static str) -> Self {
        Self { name, value: PhantomData }
    }

    pub(crate) fn key(&self, secret: &SecretKey, owner: OwnerId, machine: Seq, term: &Term) -> ShelfKey {
        (owner.0, machine.0, SmolStr::new_static(self.name), term_key(secret, owner, term))
    }
}
