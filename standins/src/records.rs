//! Reading an owner's records, the same within a transaction and outside one.

use std::sync::Arc;

use quittance_engine::{
    Error, ErrorCode, Json, Lookup, OwnerId, Result, Scope, Seq, Shelf,
    machines::{Machine, Term},
    read,
};
use quittance_store::{Incarnation, Value};
use serde::Serialize;

use crate::{
    Desk, Id,
    connections::Providers,
    settings::{SETTINGS, Settings},
};

/// The key of a shelf's only row.
pub const ONLY: Term = Term::Number(0);

pub trait Records {
    fn owner_id(&mut self) -> OwnerId;

    fn life(&mut self) -> Incarnation;

    fn providers(&mut self) -> Providers;

    fn fetch<M: Machine>(&mut self, seq: Seq) -> Result<Option<M>>;

    fn number_of<M: Machine>(&mut self, name: &str) -> Result<Seq>;

    fn shelved<V: Value>(&mut self, machine: Seq, shelf: &Shelf<V>, term: &Term) -> Result<Option<Arc<V>>>;

    /// A machine that another refers to.
    fn stored<M: Machine>(&mut self, seq: Seq) -> Result<M> {
        self.fetch(seq)?.ok_or_else(|| Error::damaged(format!("the {} {seq} is missing", M::KIND)))
    }

    fn named<M: Machine>(&mut self, name: &str) -> Result<Option<Seq>> {
        match self.number_of::<M>(name) {
            Err(error) if error.code == ErrorCode::NotFound => Ok(None),
            found => found.map(Some),
        }
    }

    /// A machine that a caller has named.
    fn identified<M: Machine>(&mut self, id: &Id) -> Result<(Seq, M)> {
        let found = id.seq::<M>().map_or(Ok(None), |seq| Ok::<_, Error>(self.fetch(seq)?.map(|found| (seq, found))))?;
        found.ok_or_else(|| Error::not_found(format_args!("{} {:?}", M::KIND, id.to_string())))
    }

    /// A row of the owner's desk. One that was never written is empty.
    fn desk_row<V: Value + Default>(&mut self, shelf: &Shelf<V>, term: &Term) -> Result<Arc<V>> {
        self.row_of_desk(shelf, term).map(Option::unwrap_or_default)
    }

    fn row_of_desk<V: Value>(&mut self, shelf: &Shelf<V>, term: &Term) -> Result<Option<Arc<V>>> {
        self.named::<Desk>(Desk::KIND)?.map_or(Ok(None), |desk| self.shelved(desk, shelf, term))
    }

    fn settings(&mut self) -> Result<Arc<Settings>> {
        self.desk_row(&SETTINGS, &ONLY)
    }
}

impl Records for Lookup<'_, '_> {
    fn life(&mut self) -> Incarnation {
        self.incarnation()
    }

    fn providers(&mut self) -> Providers {
        Providers::of(self.provided())
    }

    fn owner_id(&mut self) -> OwnerId {
        self.owner()
    }

    fn fetch<M: Machine>(&mut self, seq: Seq) -> Result<Option<M>> {
        self.machine(seq)
    }

    fn number_of<M: Machine>(&mut self, name: &str) -> Result<Seq> {
        self.find::<M>(name)
    }

    fn shelved<V: Value>(&mut self, machine: Seq, shelf: &Shelf<V>, term: &Term) -> Result<Option<Arc<V>>> {
        self.row_of(machine, shelf, term)
    }
}

impl Records for Scope<'_, '_> {
    fn life(&mut self) -> Incarnation {
        self.lookup().life()
    }

    fn providers(&mut self) -> Providers {
        self.lookup().providers()
    }

    fn owner_id(&mut self) -> OwnerId {
        self.lookup().owner()
    }

    fn fetch<M: Machine>(&mut self, seq: Seq) -> Result<Option<M>> {
        self.lookup().machine(seq)
    }

    fn number_of<M: Machine>(&mut self, name: &str) -> Result<Seq> {
        self.lookup().find::<M>(name)
    }

    fn shelved<V: Value>(&mut self, machine: Seq, shelf: &Shelf<V>, term: &Term) -> Result<Option<Arc<V>>> {
        self.lookup().row_of(machine, shelf, term)
    }
}

impl Records for &read::Records<'_> {
    fn life(&mut self) -> Incarnation {
        self.incarnation()
    }

    fn providers(&mut self) -> Providers {
        Providers::of(self.provided())
    }

    fn owner_id(&mut self) -> OwnerId {
        self.owner()
    }

    fn fetch<M: Machine>(&mut self, seq: Seq) -> Result<Option<M>> {
        self.machine(seq)
    }

    fn number_of<M: Machine>(&mut self, name: &str) -> Result<Seq> {
        self.find::<M>(name)
    }

    fn shelved<V: Value>(&mut self, machine: Seq, shelf: &Shelf<V>, term: &Term) -> Result<Option<Arc<V>>> {
        Ok(self.row_of(machine, shelf, term)?.map(Arc::new))
    }
}

pub fn encoded(value: &impl Serialize) -> Result<Json> {
    Json::encode(value).map_err(|error| Error::bad_request(error.to_string()))
}
