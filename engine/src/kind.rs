//! How a kind of machine joins the engine: what its effects do, and how it acts as the origin of commands.

use std::marker::PhantomData;

use quittance_machines::{Machine, MachineRef, command};
use quittance_store::View;
use smol_str::SmolStr;

use crate::{
    Json, NewCommand, OwnerId, Receipt, Result, Seq, WaitingOn,
    decide::{Sponsor, Txn},
    request::CommandRef,
    tables::{Record, machine_key, read_record, required},
};

/// A [`Machine`] that an engine can hold. These methods run inside a transaction, so they must be quick, and
/// must depend on nothing but their arguments.
pub trait Kind: Machine {
    /// Carries out one effect in the transaction of the step that asked for it. An error undoes that step.
    fn perform(effect: Self::Effect, scope: &mut Scope<'_, '_>) -> Result<()>;

    /// Turns a change in one of its commands into an event, which it gets in the same transaction.
    fn on_receipt(&self, _receipt: &Receipt) -> Option<Self::Event> {
        None
    }

    /// Says whether one of its commands may launch now. It is asked before every attempt.
    fn before_launch(&self, _receipt: &Receipt, _store: &mut Lookup<'_, '_>) -> Result<Clearance> {
        Ok(Clearance::Go(None))
    }
}

/// An origin's answer just before a launch.
#[derive(Clone, Debug)]
pub enum Clearance {
    /// Launch it, with this fresh context.
    Go(Option<Json>),
    /// Not yet. The origin is asked again after its own next step, and after a restart.
    Wait(WaitingOn),
    /// Never, for this reason.
    Cancel(String),
}

/// What an effect may do, as the machine that asked for it.
pub struct Scope<'s, 'a> {
    pub(crate) txn: &'s mut Txn<'a>,
    pub(crate) owner: OwnerId,
    pub(crate) machine: MachineRef,
    pub(crate) host_grant: bool,
}

impl Scope<'_, '_> {
    /// The number of the machine that is acting.
    pub fn machine(&self) -> Seq {
        self.machine.seq
    }

    /// Submits a command with this machine as its origin. Repeating an id with the same input does nothing.
    pub fn submit(&mut self, command: NewCommand) -> Result<()> {
        let submission = self.txn.admit(self.owner, command)?;
        let sponsor = Sponsor { origin: Some(self.machine.clone()), host_grant: self.host_grant, scheduler: None };
        self.txn.submit(self.owner, submission, sponsor).map(drop)
    }

    /// Asks that one of the owner's commands be stopped.
    pub fn cancel(&mut self, command: &CommandRef) -> Result<()> {
        let key = self.txn.find_command(self.owner, command)?;
        self.txn.step_command(key, &command::Event::Cancel).map(drop)
    }
}

/// Reads an owner's machines as the current transaction has them.
pub struct Lookup<'s, 'a> {
    txn: &'s mut Txn<'a>,
    owner: OwnerId,
}

impl Lookup<'_, '_> {
    /// The machine of kind `M` with that number.
    pub fn machine<M: Machine>(&mut self, seq: Seq) -> Result<Option<M>> {
        Ok(self.txn.load::<M>(self.owner, seq)?.map(|record| record.machine.clone()))
    }
}

/// What every kind of machine can say of an instance.
pub(crate) struct Outline {
    pub state: &'static str,
    pub subject: Vec<(&'static str, SmolStr)>,
    pub latest: Seq,
    pub is_finished: bool,
    pub parent: Option<MachineRef>,
}

impl Outline {
    fn of<M: Machine>(record: &Record<M>) -> Self {
        let machine = &record.machine;
        let (is_finished, parent) = (machine.is_finished(), machine.parent().cloned());
        Self { state: machine.state_name(), subject: machine.subject(), latest: record.latest, is_finished, parent }
    }
}

/// A [`Kind`] whose type is known only by its name in the store.
pub(crate) trait AnyKind: Send + Sync {
    fn name(&self) -> &'static str;
    fn fire_timer(&self, txn: &mut Txn<'_>, owner: OwnerId, seq: Seq) -> Result<()>;
    fn deliver(&self, txn: &mut Txn<'_>, owner: OwnerId, seq: Seq, receipt: &Receipt) -> Result<()>;
    fn clear(&self, txn: &mut Txn<'_>, owner: OwnerId, seq: Seq, receipt: &Receipt) -> Result<Clearance>;
    fn outline(&self, view: &View<'_>, owner: OwnerId, seq: Seq) -> Result<Option<Outline>>;
    fn staged_outline(&self, txn: &mut Txn<'_>, owner: OwnerId, seq: Seq) -> Result<Option<Outline>>;
    fn shrink(&self, txn: &mut Txn<'_>, owner: OwnerId, seq: Seq) -> Result<()>;
}

pub(crate) struct Registered<M>(PhantomData<fn() -> M>);

impl<M> Default for Registered<M> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<M: Kind> AnyKind for Registered<M> {
    fn name(&self) -> &'static str {
        M::KIND
    }

    fn fire_timer(&self, txn: &mut Txn<'_>, owner: OwnerId, seq: Seq) -> Result<()> {
        M::TIMER.map_or(Ok(()), |event| txn.step::<M>(owner, seq, &event).map(drop))
    }

    fn deliver(&self, txn: &mut Txn<'_>, owner: OwnerId, seq: Seq, receipt: &Receipt) -> Result<()> {
        let origin = required(txn.load::<M>(owner, seq)?, "a command's origin")?;
        let Some(event) = origin.machine.on_receipt(receipt) else { return Ok(()) };
        // What a runner saw is true whatever the origin thinks of it, so a refusal undoes only the origin's step.
        if let Err(refusal) = txn.try_part(|txn| txn.step::<M>(owner, seq, &event))? {
            tracing::warn!(kind = M::KIND, machine = seq.0, code = ?refusal.code, "an origin refused a receipt");
            txn.note::<M>(owner, seq, "refused_receipt")?;
        }
        Ok(())
    }

    fn clear(&self, txn: &mut Txn<'_>, owner: OwnerId, seq: Seq, receipt: &Receipt) -> Result<Clearance> {
        let origin = required(txn.load::<M>(owner, seq)?, "a command's origin")?;
        origin.machine.before_launch(receipt, &mut Lookup { txn, owner })
    }

    fn outline(&self, view: &View<'_>, owner: OwnerId, seq: Seq) -> Result<Option<Outline>> {
        Ok(read_record::<M>(view, &machine_key::<M>(owner, seq))?.as_ref().map(Outline::of))
    }

    fn staged_outline(&self, txn: &mut Txn<'_>, owner: OwnerId, seq: Seq) -> Result<Option<Outline>> {
        Ok(txn.load::<M>(owner, seq)?.as_deref().map(Outline::of))
    }

    fn shrink(&self, txn: &mut Txn<'_>, owner: OwnerId, seq: Seq) -> Result<()> {
        txn.shrink::<M>(owner, seq)
    }
}
