//! One batch in the making. Storing, indexing, timing and logging a machine are written here, once.

use std::{collections::BTreeMap, ops::Bound, sync::Arc};

use quittance_machines::{Machine, MachineRef, Moment, Step, command::Command};
use quittance_store::{Batch, Incarnation, Order, Recent, Scan, SecretKey, Store, Transaction};
use rand::Rng;
use smol_str::SmolStr;

use super::{Effect, attention::Raised, load::Load, results::large_result_bytes};
use crate::{
    Catalog, CommandKey, Error, ErrorCode, Kind, OwnerId, Result, Scope, Seq, Timestamp, chronicle,
    facets::{self, Flip},
    log,
    tables::{
        Authority, DECLARED_INDEXES, FINISHED_BY_STATE, LOG_HEADS, OPEN_BY_STATE, Record, SHELF_KEYS, TIMERS, TimerKey,
        as_command, check_version, index_prefix, machine_key, machines, stored_version,
    },
};

/// How many commands and events machines may send in answer to one input, and how deeply events may nest. They
/// end a machine that feeds itself.
const CASCADE: usize = 10_000;
const CASCADE_DEPTH: usize = 32;

/// A command as one step left it.
#[derive(Clone)]
pub(crate) struct Changed {
    pub key: CommandKey,
    pub record: Arc<Record<Command>>,
    /// Whether that step gave it another state.
    pub has_moved: bool,
}

pub(crate) struct Txn<'a> {
    pub(super) rows: Transaction<'a>,
    pub(super) store: &'a Store,
    pub(super) catalog: &'a Catalog,
    pub(super) now: Timestamp,
    pub(super) rng: &'a mut dyn Rng,
    pub(super) effects: Vec<Effect>,
    pub(super) raised: Vec<Raised>,
    pub(super) load: Load,
    cascade: usize,
    depth: usize,
    /// Whether the current unit of work may also have been done by the store that this one is a backup of.
    pub(super) is_replaying_the_past: bool,
    log: Vec<(OwnerId, log::Entry)>,
    /// The last log position of each owner that has come up.
    heads: BTreeMap<OwnerId, Seq>,
    changed: Vec<Changed>,
    flips: Vec<Flip>,
    stepped_origins: Vec<(OwnerId, MachineRef)>,
    earliest_timer: Option<TimerKey>,
}

pub(super) struct Finished {
    pub batch: Batch,
    pub effects: Vec<Effect>,
    pub changed: Vec<Changed>,
    pub owners: Vec<OwnerId>,
    pub earliest_timer: Option<TimerKey>,
}

impl<'a> Txn<'a> {
    pub(super) fn begin(
        store: &'a Store,
        recent: &'a mut Recent,
        catalog: &'a Catalog,
        now: Timestamp,
        rng: &'a mut dyn Rng,
    ) -> Result<Self> {
        Ok(Self {
            rows: store.transaction()?.through(recent),
            store,
            catalog,
            now,
            rng,
            effects: Vec::new(),
            raised: Vec::new(),
            load: Load::default(),
            cascade: 0,
            depth: 0,
            is_replaying_the_past: false,
            log: Vec::new(),
            heads: BTreeMap::new(),
            changed: Vec::new(),
            flips: Vec::new(),
            stepped_origins: Vec::new(),
            earliest_timer: None,
        })
    }

    /// Makes room for what so many inputs usually lead to.
    pub(super) fn reserve(&mut self, inputs: usize) {
        self.rows.reserve(4 * inputs);
        self.log.reserve(4 * inputs);
        self.changed.reserve(3 * inputs);
        self.flips.reserve(4 * inputs);
        self.effects.reserve(inputs);
    }

    pub(super) fn finish(mut self) -> Result<Finished> {
        let mut owners = Vec::new();
        for (owner, head) in self.heads {
            if self.rows.get(&LOG_HEADS, &owner.0)?.map_or(Seq(0), |stored| *stored) != head {
                self.rows.keep(&LOG_HEADS, &owner.0, head, false);
                owners.push(owner);
            }
        }
        let mut dated = None;
        for (owner, entry) in self.log.iter().filter(|(_, entry)| entry.previous.is_none()) {
            if dated.replace(owner) != Some(owner) {
                chronicle::append(&mut self.rows, *owner, entry.machine, self.now)?;
            }
        }
        facets::store(&mut self.rows, self.store.secret(), self.flips)?;
        log::append(&mut self.rows, self.now, self.log);
        let Self { effects, changed, earliest_timer, .. } = self;
        Ok(Finished { batch: self.rows.finish()?, effects, changed, owners, earliest_timer })
    }

    /// Runs `part`, and undoes it if it is refused. The outer error is the store's, which nothing survives.
    pub fn try_part<T>(&mut self, part: impl FnOnce(&mut Self) -> Result<T>) -> Result<Result<T>> {
        let savepoint = self.rows.savepoint();
        let lengths =
            (self.log.len(), self.effects.len(), self.changed.len(), self.stepped_origins.len(), self.raised.len());
        let flips = self.flips.len();
        match part(self) {
            Err(error) if error.store_error().is_some() => Err(error),
            Err(refusal) => {
                self.rows.roll_back(savepoint);
                for (owner, undone) in self.log.drain(lengths.0..).rev() {
                    self.heads.insert(owner, Seq(undone.position.0 - 1));
                }
                self.effects.truncate(lengths.1);
                self.changed.truncate(lengths.2);
                self.stepped_origins.truncate(lengths.3);
                self.raised.truncate(lengths.4);
                self.flips.truncate(flips);
                Ok(Err(refusal))
            }
            Ok(value) => Ok(Ok(value)),
        }
    }

    pub fn rows(&mut self) -> &mut Transaction<'a> {
        &mut self.rows
    }

    pub fn secret(&self) -> &'a SecretKey {
        self.store.secret()
    }

    pub fn catalog(&self) -> &'a Catalog {
        self.catalog
    }

    pub fn incarnation(&self) -> Incarnation {
        self.store.incarnation()
    }

    pub fn now(&self) -> Timestamp {
        self.now
    }

    pub fn random(&mut self) -> u64 {
        self.rng.next_u64()
    }

    pub fn emit(&mut self, effect: Effect) {
        self.effects.push(effect);
    }

    /// Runs something that a machine set off, unless there is too much of that.
    pub(super) fn nested<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.cascade += 1;
        if self.cascade > CASCADE || self.depth == CASCADE_DEPTH {
            let message = format!("one event may lead to {CASCADE} commands and events at most, {CASCADE_DEPTH} deep");
            return Err(Error::new(ErrorCode::TooLarge, message));
        }
        self.depth += 1;
        let outcome = work(self);
        self.depth -= 1;
        outcome
    }

    /// Counts what follows as the answer to a new input.
    pub fn begin_cascade(&mut self) {
        self.cascade = 0;
    }

    /// Every step of a command so far, in order.
    pub(super) fn changed(&self) -> &[Changed] {
        &self.changed
    }

    /// Ends one unit of work, giving the machines that stepped in it and may have commands waiting on them.
    pub(super) fn end_unit(&mut self) -> Vec<(OwnerId, MachineRef)> {
        self.rows.forget_savepoints();
        (self.cascade, self.is_replaying_the_past) = (0, false);
        std::mem::take(&mut self.stepped_origins)
    }

    /// The number that `owner`'s next machine will get.
    pub(super) fn next_seq(&mut self, owner: OwnerId) -> Result<Seq> {
        let head = match self.heads.get(&owner) {
            Some(head) => head.0,
            None => self.rows.get(&LOG_HEADS, &owner.0)?.map_or(0, |head| head.0),
        };
        Ok(Seq(head + 1))
    }

    pub fn load<M: Machine>(&mut self, owner: OwnerId, seq: Seq) -> Result<Option<Arc<Record<M>>>> {
        let key = machine_key::<M>(owner, seq);
        let read = self.rows.get(&machines::<M>(), &key);
        let stored = check_version::<M, _>(read, || stored_version(self.rows.before()?, &key))?;
        stored.map(|stored| self.with_result(&key, stored)).transpose()
    }

    pub(super) fn create<M: Machine>(
        &mut self,
        owner: OwnerId,
        machine: M,
        authority: Authority,
        cause: &'static str,
    ) -> Result<Seq> {
        let seq = self.next_seq(owner)?;
        self.save(owner, seq, None, machine, authority, cause).map(|_| seq)
    }

    /// Gives a machine an event, stores what comes of it and performs its effects.
    pub fn step<M: Kind>(&mut self, owner: OwnerId, seq: Seq, event: &M::Event) -> Result<Arc<Record<M>>> {
        let before = self.existing::<M>(owner, seq)?;
        let moment = Moment { now: self.now, random: self.rng.next_u64() };
        let Step::Moved { next, effects } = before.machine.step(event, moment)? else { return Ok(before) };
        let mut authority = before.authority(self.store.incarnation());
        authority.from_backup &= M::HELD_AFTER_RESTORE;
        let after = self.save(owner, seq, Some(&before), next, authority.clone(), M::cause(event))?;
        let machine = MachineRef { kind: SmolStr::new_static(M::KIND), seq };
        if M::KIND != Command::KIND {
            self.stepped_origins.push((owner, machine.clone()));
        }
        let mut scope = Scope { txn: self, owner, machine, authority };
        effects.into_iter().try_for_each(|effect| M::perform(effect, &mut scope))?;
        Ok(after)
    }

    /// Adds a line to a machine's history and leaves it as it is.
    pub fn note<M: Machine>(&mut self, owner: OwnerId, seq: Seq, cause: &'static str) -> Result<()> {
        let before = self.existing::<M>(owner, seq)?;
        let authority = before.authority(self.store.incarnation());
        self.save(owner, seq, Some(&before), before.machine.clone(), authority, cause).map(drop)
    }

    /// Takes the owner's word that a machine from a backup has not gone on since.
    pub fn trust<M: Machine>(&mut self, owner: OwnerId, seq: Seq) -> Result<()> {
        let before = self.existing::<M>(owner, seq)?;
        let incarnation = before.incarnation.map(|_| self.store.incarnation());
        let record = Record { from_backup: false, incarnation, ..Record::clone(&before) };
        self.rows.put(&machines::<M>(), &machine_key::<M>(owner, seq), record);
        Ok(())
    }

    /// Leaves what its kind keeps of a finished machine. That is no transition, so it is not logged.
    pub fn shrink<M: Machine>(&mut self, owner: OwnerId, seq: Seq) -> Result<()> {
        let before = self.existing::<M>(owner, seq)?;
        if let Some(machine) = before.machine.pruned() {
            self.index_declared(owner, seq, Some(&before.machine), &machine);
            let (key, large_result) = (machine_key::<M>(owner, seq), large_result_bytes(&machine));
            let record = Arc::new(Record { machine, token: None, large_result, ..*before });
            let stored = self.set_result_aside(&key, Some(&before.machine), &record);
            self.rows.put(&machines::<M>(), &key, stored);
        }
        if M::KIND != Command::KIND {
            let all =
                Scan { prefix: &(owner.0, seq.0), from: Bound::Unbounded, order: Order::Ascending, limit: usize::MAX };
            self.rows.before()?.scan(&SHELF_KEYS, all)?.iter().for_each(|(key, ())| self.rows.delete(&SHELF_KEYS, key));
        }
        Ok(())
    }

    pub(super) fn existing<M: Machine>(&mut self, owner: OwnerId, seq: Seq) -> Result<Arc<Record<M>>> {
        self.load(owner, seq)?.ok_or_else(|| Error::not_found(format_args!("{} {seq}", M::KIND)))
    }

    fn save<M: Machine>(
        &mut self,
        owner: OwnerId,
        seq: Seq,
        before: Option<&Record<M>>,
        machine: M,
        Authority { host_grant, token, from_backup }: Authority,
        cause: &'static str,
    ) -> Result<Arc<Record<M>>> {
        let name = SmolStr::new_static;
        let position = self.next_seq(owner)?;
        self.heads.insert(owner, position);
        let entry = log::Entry {
            position,
            at: self.now,
            kind: name(M::KIND),
            machine: seq,
            previous: before.map(|before| (before.latest, before.machine.state_name().into())),
            to: machine.state_name().into(),
            cause: name(cause),
        };
        let has_moved = entry.previous.as_ref().is_none_or(|(_, state)| *state != entry.to);
        self.log.push((owner, entry));

        let before = before.map(|before| &before.machine);
        self.index_state(owner, seq, before, &machine);
        self.index_declared(owner, seq, before, &machine);
        self.index_timer(owner, seq, before, &machine);
        self.index_concern(owner, seq, before, &machine);
        if let Some(after) = as_command(&machine) {
            let key = CommandKey { owner, seq };
            facets::note(&mut self.flips, self.store.secret(), key, before.and_then(as_command), after);
        }

        let incarnation = (!machine.is_finished()).then(|| self.store.incarnation());
        let record = Arc::new(Record {
            version: M::VERSION,
            latest: position,
            host_grant,
            token,
            from_backup,
            incarnation,
            large_result: large_result_bytes(&machine),
            machine,
        });
        let key = machine_key::<M>(owner, seq);
        let stored = self.set_result_aside(&key, before, &record);
        if record.machine.is_busy() {
            self.rows.keep(&machines::<M>(), &key, stored, before.is_none());
        } else {
            self.rows.put(&machines::<M>(), &key, stored);
        }
        let erased: Arc<dyn std::any::Any + Send + Sync> = record.clone();
        if let Ok(record) = erased.downcast() {
            self.changed.push(Changed { key: CommandKey { owner, seq }, record, has_moved });
        }
        Ok(record)
    }

    fn index_state<M: Machine>(&mut self, owner: OwnerId, seq: Seq, before: Option<&M>, after: &M) {
        fn place<M: Machine>(machine: &M) -> Option<(bool, &str)> {
            Some((machine.is_finished(), machine.listed_as()?))
        }
        let table = |is_finished| if is_finished { FINISHED_BY_STATE } else { OPEN_BY_STATE };
        let key = |state| (SmolStr::new_static(M::KIND), SmolStr::new(state), owner.0, seq.0);
        let (before, after) = (before.and_then(place), place(after));
        if before != after {
            before.into_iter().for_each(|(is_finished, state)| self.rows.delete(&table(is_finished), &key(state)));
            after.into_iter().for_each(|(is_finished, state)| self.rows.put_new(&table(is_finished), &key(state), ()));
        }
    }

    fn index_declared<M: Machine>(&mut self, owner: OwnerId, seq: Seq, before: Option<&M>, after: &M) {
        let (before, after) = (before.map(M::index_entries).unwrap_or_default(), after.index_entries());
        let key = |entry| (index_prefix(self.store.secret(), M::KIND, owner, entry), seq.0);
        for gone in before.iter().filter(|entry| !after.contains(entry)) {
            self.rows.delete(&DECLARED_INDEXES, &key(gone));
        }
        for new in after.iter().filter(|entry| !before.contains(entry)) {
            self.rows.put_new(&DECLARED_INDEXES, &key(new), ());
        }
    }

    fn index_timer<M: Machine>(&mut self, owner: OwnerId, seq: Seq, before: Option<&M>, after: &M) {
        let key = |at: Timestamp| (at.unix_ms(), machine_key::<M>(owner, seq));
        let (before, after) = (before.and_then(M::wake_at), after.wake_at());
        if before == after {
            return;
        }
        before.into_iter().for_each(|at| self.rows.delete(&TIMERS, &key(at)));
        if let Some(timer) = after.map(key) {
            self.rows.put_new(&TIMERS, &timer, ());
            self.earliest_timer = self.earliest_timer.take().into_iter().chain([timer]).min();
        }
    }
}
