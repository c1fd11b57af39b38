//! One owner's machines and rows, all as of one commit.

use quittance_machines::{Machine, Term};
use quittance_store::{SecretKey, Value, View};

use super::Reader;
use crate::{
    Error, OwnerId, Result, Seq, Shelf,
    limits::check_id,
    tables::{MACHINE_NAMES, machine_key, name_digest, read_record, shelves},
};

/// What [`Lookup`](crate::Lookup) is within a transaction. Some stores commit nothing while one is held.
pub struct Records<'a> {
    view: View<'a>,
    reader: &'a Reader,
    owner: OwnerId,
}

impl Reader {
    /// An owner's records as they are now.
    pub fn records(&self, owner: OwnerId) -> Result<Records<'_>> {
        Ok(Records { view: self.store.view()?, reader: self, owner })
    }
}

impl Records<'_> {
    /// Whose they are.
    pub fn owner(&self) -> OwnerId {
        self.owner
    }

    /// The value of this type that the engine was [provided](crate::Builder::provide) with.
    pub fn provided<T: Send + Sync + 'static>(&self) -> Option<&T> {
        self.reader.catalog.provided()
    }

    /// The machine of kind `M` with that number.
    pub fn machine<M: Machine>(&self, seq: Seq) -> Result<Option<M>> {
        Ok(read_record::<M>(&self.view, &machine_key::<M>(self.owner, seq))?.map(|record| record.machine))
    }

    /// The number of the machine of kind `M` with that name.
    pub fn find<M: Machine>(&self, name: &str) -> Result<Seq> {
        check_id("id", name)?;
        let found = self.view.get(&MACHINE_NAMES, &name_digest(self.secret(), M::KIND, self.owner, name))?;
        found.map(|(seq, _)| seq).ok_or_else(|| Error::not_found(format_args!("{} {name:?}", M::KIND)))
    }

    /// A row of any machine.
    pub fn row_of<V: Value>(&self, machine: Seq, shelf: &Shelf<V>, term: &Term) -> Result<Option<V>> {
        Ok(self.view.get(&shelves::<V>(), &shelf.key(self.secret(), self.owner, machine, term))?)
    }

    fn secret(&self) -> &SecretKey {
        self.reader.store.secret()
    }
}
