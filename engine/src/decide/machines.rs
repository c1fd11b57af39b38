//! Starting machines and giving them events, once for each name and key.

use std::ops::Bound;

use quittance_machines::{Machine, MachineRef, Moment, SmolStr, Step, Term, command::Command};
use quittance_store::{Order, Scan, View};

use super::{Reply, State, Txn};
use crate::{
    Catalog, Error, ErrorCode, Fingerprint, Kind, Made, OwnerId, PARKED, Result, Scope, Seq,
    limits::check_id,
    shelf::DELIVERIES,
    tables::{Authority, MACHINE_NAMES, OPEN_BY_STATE, Record, StateKey, machine_key, machines, name_digest, shelves},
};

const RESTARTS_A_BATCH: usize = 256;

/// Makes a request safe to repeat.
#[derive(Clone, Debug)]
pub struct Identity {
    /// The caller's name for the machine, or key for the event.
    pub name: SmolStr,
    /// What was asked for under that name. Anything else is a conflict.
    pub fingerprint: Fingerprint,
}

/// Which machine of a kind is meant.
#[derive(Clone, Debug)]
pub enum Address {
    /// The one with this number.
    Number(Seq),
    /// The one that was started under this name.
    Name(SmolStr),
}

/// Who stands behind a [`MachineAction`].
pub(super) struct Requester {
    pub owner: OwnerId,
    pub authority: Authority,
    /// Why they may start nothing new just now.
    pub overload: Option<Error>,
}

type Apply = Box<dyn FnOnce(&mut Txn<'_>, Requester) -> Result<Reply> + Send>;

/// A request about a machine, with its type hidden.
pub struct MachineAction {
    apply: Apply,
    pub(crate) bytes: usize,
    pub(crate) token: Option<SmolStr>,
}

impl MachineAction {
    /// Stores a new machine, and gives it its first event.
    pub fn start<M: Kind>(machine: M, event: M::Event) -> Self {
        Self::start_once(None, machine, event)
    }

    /// Like [`Self::start`], unless there is a machine with that identity.
    pub fn start_once<M: Kind>(identity: Option<Identity>, machine: M, event: M::Event) -> Self {
        Self::new(move |txn, Requester { owner, authority, overload }| {
            let made = txn.start(owner, identity.as_ref(), machine, &event, authority)?;
            overload.filter(|_| made.is_new).map_or(Ok(()), Err)?;
            Ok(if made.is_new { Reply::Machine(made.seq) } else { Reply::MachineAgain(made.seq) })
        })
    }

    /// Gives a stored machine an event.
    pub fn signal<M: Kind>(seq: Seq, event: M::Event) -> Self {
        Self::signal_once::<M>(Address::Number(seq), None, event)
    }

    /// Like [`Self::signal`], unless the machine has taken an event with that identity.
    pub fn signal_once<M: Kind>(address: Address, identity: Option<Identity>, event: M::Event) -> Self {
        Self::new(move |txn, Requester { owner, authority, .. }| {
            let seq = match address {
                Address::Number(seq) => seq,
                Address::Name(name) => txn.find_machine::<M>(owner, &name)?,
            };
            if identity.map_or(Ok(true), |identity| txn.spend_key(owner, seq, identity))? {
                txn.signal::<M>(owner, seq, &event, authority.host_grant)?;
            }
            Ok(Reply::Machine(seq))
        })
    }

    /// Gives the machine with that name an event that chooses anew what it runs, so that the caller's authority
    /// replaces the one that it had. If there is no such machine, `blank` is started under that name.
    pub fn redefine<M: Kind>(name: SmolStr, blank: Option<M>, event: M::Event) -> Self {
        Self::new(move |txn, Requester { owner, authority, .. }| match (txn.find_machine::<M>(owner, &name), blank) {
            (Err(error), Some(blank)) if error.code == ErrorCode::NotFound => {
                let identity = Identity { name, fingerprint: Fingerprint::NONE };
                Ok(Reply::Machine(txn.start(owner, Some(&identity), blank, &event, authority)?.seq))
            }
            (found, _) => {
                let seq = found?;
                txn.take_over::<M>(owner, seq, &event, authority).map(|()| Reply::Machine(seq))
            }
        })
    }

    /// Says how large its payloads are, since the way to the writer is bounded in bytes.
    #[must_use]
    pub fn weighing(self, bytes: usize) -> Self {
        Self { bytes, ..self }
    }

    pub(super) fn new(apply: impl FnOnce(&mut Txn<'_>, Requester) -> Result<Reply> + Send + 'static) -> Self {
        Self { apply: Box::new(apply), bytes: 0, token: None }
    }

    pub(super) fn apply(self, txn: &mut Txn<'_>, requester: Requester) -> Result<Reply> {
        (self.apply)(txn, requester)
    }
}

impl<'a> Txn<'a> {
    pub fn start<M: Kind>(
        &mut self,
        owner: OwnerId,
        identity: Option<&Identity>,
        machine: M,
        event: &M::Event,
        authority: Authority,
    ) -> Result<Made> {
        let made = self.create_once(owner, identity, machine, authority)?;
        if made.is_new {
            self.nested(|txn| txn.step::<M>(owner, made.seq, event))?;
        }
        Ok(made)
    }

    pub fn create_once<M: Kind>(
        &mut self,
        owner: OwnerId,
        identity: Option<&Identity>,
        machine: M,
        authority: Authority,
    ) -> Result<Made> {
        self.check_takes_events::<M>()?;
        if let Some(Identity { name, fingerprint }) = identity {
            check_id("id", name)?;
            let digest = name_digest(self.store.secret(), M::KIND, owner, name);
            match self.rows.get(&MACHINE_NAMES, &digest)?.as_deref() {
                Some((seq, known)) if known == fingerprint => return Ok(Made { seq: *seq, is_new: false }),
                Some(_) => {
                    let message = format!("{} {name:?} was started with other input; use a new id", M::KIND);
                    return Err(Error::new(ErrorCode::Conflict, message));
                }
                None => {
                    let seq = self.next_seq(owner)?;
                    self.rows.put_new(&MACHINE_NAMES, &digest, (seq, *fingerprint));
                }
            }
        }
        Ok(Made { seq: self.create(owner, machine, authority, "created")?, is_new: true })
    }

    pub fn scope_of<M: Kind>(&mut self, owner: OwnerId, seq: Seq) -> Result<Scope<'_, 'a>> {
        let mut authority = self.existing::<M>(owner, seq)?.authority(self.store.incarnation());
        authority.from_backup &= M::HELD_AFTER_RESTORE;
        Ok(Scope { txn: self, owner, machine: MachineRef { kind: SmolStr::new_static(M::KIND), seq }, authority })
    }

    pub fn signal<M: Kind>(&mut self, owner: OwnerId, seq: Seq, event: &M::Event, host_grant: bool) -> Result<()> {
        self.check_takes_events::<M>()?;
        if !M::EVENTS_ARE_DATA && !host_grant && self.existing::<M>(owner, seq)?.host_grant {
            let message = "the machine may run programs on this host, so signalling it needs the host grant";
            return Err(Error::new(ErrorCode::PermissionDenied, message));
        }
        self.nested(|txn| txn.step::<M>(owner, seq, event)).map(drop)
    }

    fn take_over<M: Kind>(&mut self, owner: OwnerId, seq: Seq, event: &M::Event, authority: Authority) -> Result<()> {
        self.check_takes_events::<M>()?;
        let before = self.existing::<M>(owner, seq)?;
        // A request that changes nothing, such as a repeat, leaves the authority as it is too.
        if let Step::Ignored = before.machine.step(event, Moment { now: self.now, random: 0 })? {
            return Ok(());
        }
        let record = Record { host_grant: authority.host_grant, token: authority.token, ..Record::clone(&before) };
        self.rows.put(&machines::<M>(), &machine_key::<M>(owner, seq), record);
        self.nested(|txn| txn.step::<M>(owner, seq, event)).map(drop)
    }

    pub fn find_machine<M: Machine>(&mut self, owner: OwnerId, name: &str) -> Result<Seq> {
        check_id("id", name)?;
        let found = self.rows.get(&MACHINE_NAMES, &name_digest(self.store.secret(), M::KIND, owner, name))?;
        found.map(|found| found.0).ok_or_else(|| Error::not_found(format_args!("{} {name:?}", M::KIND)))
    }

    /// Whether the key is new.
    fn spend_key(&mut self, owner: OwnerId, seq: Seq, Identity { name, fingerprint }: Identity) -> Result<bool> {
        check_id("the idempotency key", &name)?;
        let key = DELIVERIES.key(self.store.secret(), owner, seq, &Term::Text(name.clone()));
        match self.rows.get(&shelves::<Fingerprint>(), &key)? {
            Some(known) if *known == fingerprint => Ok(false),
            Some(_) => Err(Error::new(
                ErrorCode::Conflict,
                format!("the key {name:?} was sent with other content; use a new one"),
            )),
            None => {
                self.rows.put_new(&shelves::<Fingerprint>(), &key, fingerprint);
                Ok(true)
            }
        }
    }

    /// Commands move only through their own requests, which carry the checks that raw events would skip.
    fn check_takes_events<M: Machine>(&self) -> Result<()> {
        if M::KIND == Command::KIND {
            return Err(Error::bad_request("a command takes no raw events; submit, cancel or resolve it"));
        }
        self.catalog.kind(M::KIND).map(drop)
    }
}

/// The machines that were parked when the core opened, and have not had their [`Kind::RESTART`] yet.
pub(super) fn parked_machines(view: &View<'_>, catalog: &Catalog) -> Result<Vec<StateKey>> {
    let mut parked = Vec::new();
    for kind in catalog.kinds().filter(|kind| kind.name() != Command::KIND) {
        let prefix = (SmolStr::new_static(kind.name()), SmolStr::new_static(PARKED));
        let scan = Scan { prefix: &prefix, from: Bound::Unbounded, order: Order::Descending, limit: usize::MAX };
        parked.extend(view.scan(&OPEN_BY_STATE, scan)?.into_iter().map(|(key, ())| key));
    }
    Ok(parked)
}

impl State {
    pub(super) fn restart_parked(&mut self, txn: &mut Txn<'_>) -> Result<()> {
        for (kind, _, owner, seq) in self.parked.split_off(self.parked.len().saturating_sub(RESTARTS_A_BATCH)) {
            self.settle(txn, |_, txn| txn.catalog.kind(&kind)?.restart(txn, OwnerId(owner), Seq(seq)))?.ok();
        }
        Ok(())
    }
}
