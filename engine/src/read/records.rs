//! One owner's machines and rows, all as of one commit.

use std::ops::{Bound, Range};

use quittance_machines::{IndexEntry, Machine, Term};
use quittance_store::{Incarnation, Order, Scan, SecretKey, Value, View};

use super::{Page, Reader, listing::Source, window::Window};
use crate::{
    Error, OwnerId, Result, Seq, Shelf,
    limits::check_id,
    request::CommandRef,
    tables::{MACHINE_NAMES, find_command, index_prefix, machine_key, name_digest, read_record, shelves},
};

/// What [`Lookup`](crate::Lookup) is within a transaction. Some stores commit nothing while one is held.
pub struct Records<'a> {
    pub(super) view: View<'a>,
    pub(super) reader: &'a Reader,
    owner: OwnerId,
}

/// Which index a page is taken from.
#[derive(Clone, Copy, Debug)]
pub enum Among<'a> {
    /// Every machine of the kind.
    All,
    /// Those in this state.
    State(&'a str),
    /// Those that declare this entry.
    Declaring(&'a IndexEntry),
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

    /// This life of the store. A restored backup is another.
    pub fn incarnation(&self) -> Incarnation {
        self.reader.store.incarnation()
    }

    /// The machine of kind `M` with that number.
    pub fn machine<M: Machine>(&self, seq: Seq) -> Result<Option<M>> {
        Ok(read_record::<M>(&self.view, &machine_key::<M>(self.owner, seq))?.map(|record| record.machine))
    }

    /// Whether that machine's commands may use runners that execute on this host.
    pub fn has_host_grant<M: Machine>(&self, seq: Seq) -> Result<bool> {
        Ok(read_record::<M>(&self.view, &machine_key::<M>(self.owner, seq))?.is_some_and(|record| record.host_grant))
    }

    /// The number of the machine of kind `M` with that name.
    pub fn find<M: Machine>(&self, name: &str) -> Result<Seq> {
        check_id("id", name)?;
        let found = self.view.get(&MACHINE_NAMES, &name_digest(self.secret(), M::KIND, self.owner, name))?;
        found.map(|(seq, _)| seq).ok_or_else(|| Error::not_found(format_args!("{} {name:?}", M::KIND)))
    }

    /// The number of the command with these ids.
    pub fn find_command(&self, ids: &CommandRef) -> Result<Option<Seq>> {
        find_command(&self.view, self.secret(), self.owner, &ids.task_id, &ids.command_id)
    }

    /// A row of any machine.
    pub fn row_of<V: Value>(&self, machine: Seq, shelf: &Shelf<V>, term: &Term) -> Result<Option<V>> {
        Ok(self.view.get(&shelves::<V>(), &shelf.key(self.secret(), self.owner, machine, term))?)
    }

    /// A page of a machine's rows with these numbers, the highest first. `show` is as in [`Self::page`].
    pub fn page_of_rows<V: Value + Clone, T>(
        &self,
        (machine, shelf, numbers): (Seq, &Shelf<V>, Range<u64>),
        cursor: Option<&str>,
        limit: Option<usize>,
        mut show: impl FnMut(u64, V) -> Result<Option<(T, usize)>>,
    ) -> Result<Page<T>> {
        let candidates = |before, limit| {
            let from = shelf.key(self.secret(), self.owner, machine, &Term::Number(before));
            let prefix = (from.0, from.1, from.2.clone(), 0);
            let scan = Scan { prefix: &prefix, from: Bound::Excluded(&from), order: Order::Descending, limit };
            Ok(self.view.scan(&shelves::<V>(), scan)?.into_iter().map(|(key, row)| (Seq(key.3.1), row)).collect())
        };
        Window::new(cursor, limit)?.within(numbers).fill(candidates, |Seq(number), row| show(number, row))
    }

    /// A page of machines of kind `M`, newest first. `show` gives each one's item and its size in bytes, or leaves it out.
    pub fn page<M: Machine, T>(
        &self,
        among: Among<'_>,
        cursor: Option<&str>,
        limit: Option<usize>,
        show: impl FnMut(Seq, M) -> Result<Option<(T, usize)>>,
    ) -> Result<Page<T>> {
        self.fill(among, Window::new(cursor, limit)?, show)
    }

    pub(super) fn fill<M: Machine, T>(
        &self,
        among: Among<'_>,
        window: Window,
        mut show: impl FnMut(Seq, M) -> Result<Option<(T, usize)>>,
    ) -> Result<Page<T>> {
        let source = match among {
            Among::All => Source::of_kind(M::KIND, None, self.owner),
            Among::State(state) => Source::of_kind(M::KIND, Some(state), self.owner),
            Among::Declaring(entry) => Source::Declared(index_prefix(self.secret(), M::KIND, self.owner, entry)),
        };
        let candidates =
            |before, limit| Ok(source.newest(&self.view, before, limit)?.into_iter().map(|seq| (seq, ())).collect());
        let is_wanted = |machine: &M| !matches!(among, Among::State(state) if state != machine.state_name());
        window.fill(candidates, |seq, ()| {
            self.machine(seq)?.filter(is_wanted).map_or(Ok(None), |machine| show(seq, machine))
        })
    }

    fn secret(&self) -> &SecretKey {
        self.reader.store.secret()
    }
}
