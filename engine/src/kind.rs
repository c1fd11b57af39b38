//! How a kind of machine joins the engine: what its effects do, and how it acts as the origin of commands.

use std::{
    any::TypeId,
    marker::PhantomData,
    ops::Deref,
    sync::{Arc, OnceLock},
};

use quittance_machines::{Concern, Diagram, Machine, MachineRef, command::Command};
use quittance_store::View;
use smol_str::SmolStr;

use crate::{
    Confinement, Decision, Error, Json, Lookup, Oversight, OwnerId, PolicySnapshot, Receipt, Result, Scope, Seq,
    WaitingOn,
    decide::Txn,
    read::{Link, Records},
    tables::{Record, machine_key, read_brief, required},
};

/// The state of a machine that cannot go on with the code that it has.
pub const PARKED: &str = "parked";

/// A [`Machine`] that an engine can hold. These methods run inside a transaction, so they must be quick, and
/// must depend on nothing but their arguments.
///
/// This is what the built-in machines implement. A [`StateMachine`](crate::StateMachine) is less work.
pub trait Kind: Machine {
    /// The event that each instance in the state [`PARKED`] gets when the engine starts, perhaps with new code.
    const RESTART: Option<Self::Event> = None;

    /// The event that it gets when a task that it [keeps](crate::Ties::keeps_task) is deleted.
    const TASK_DELETED: Option<Self::Event> = None;

    /// Whether an instance from a backup may have gone on since. Its new commands are then `recovery_required`,
    /// until its owner releases one.
    const HELD_AFTER_RESTORE: bool = false;

    /// Whether a caller without the host grant may signal an instance that has it. Say so only if no event
    /// chooses what runs.
    const EVENTS_ARE_DATA: bool = false;

    /// Whether its timer is left alone by a host that launches
    /// [only its own clients' tasks](crate::Settings::only_submitted_tasks), since what it starts could not run there.
    const TIMER_NEEDS_FULL_HOST: bool = false;

    /// Carries out one effect in the transaction of the step that asked for it. An error undoes that step.
    fn perform(effect: Self::Effect, scope: &mut Scope<'_, '_>) -> Result<()>;

    /// Turns a change in one of its commands into an event, which it gets in the same transaction.
    fn on_receipt(&self, _command: Followed<'_>, _store: &mut Lookup<'_, '_>) -> Result<Option<Self::Event>> {
        Ok(None)
    }

    /// The event to get in place of a timer or a receipt that it has refused, since no caller can repeat those.
    fn on_refusal(_refused: Self::Event, _why: &Error) -> Option<Self::Event> {
        None
    }

    /// Whether a caller needs the host grant to send anything to a task that it [keeps](crate::Ties::keeps_task),
    /// since what is said there reaches a runner on this host.
    fn guards_task(&self, _store: &mut Lookup<'_, '_>) -> Result<bool> {
        Ok(false)
    }

    /// Says whether one of its commands may launch now. It is asked before every attempt.
    fn before_launch(&self, _command: Followed<'_>, _store: &mut Lookup<'_, '_>) -> Result<Clearance> {
        Ok(Clearance::Go(None))
    }

    /// The machines that an inspector should lead on to from the one with the number `own`. Its parent, and the command
    /// or task in its subject, are linked anyway.
    fn links(&self, _own: Seq, _records: &Records<'_>) -> Result<Vec<Link>> {
        Ok(Vec::new())
    }

    /// The same from one of its commands: what that has led to.
    fn links_of_command(&self, _own: Seq, _command: Seq, _records: &Records<'_>) -> Result<Vec<Link>> {
        Ok(Vec::new())
    }

    /// The transitions known beforehand. An instance's diagram adds those of its own history.
    fn diagram() -> Diagram {
        Diagram::default()
    }
}

/// A command as its origin is shown it. An answer has the origin and tag of the command that asked.
#[derive(Clone, Copy)]
pub struct Followed<'a> {
    /// Its number.
    pub seq: Seq,
    /// The command.
    pub command: &'a Command,
    /// Whether this change gave it another state.
    pub has_moved: bool,
}

impl Followed<'_> {
    /// Its receipt.
    pub fn receipt(&self) -> Receipt {
        Receipt::new(self.seq, self.command, None)
    }
}

impl Deref for Followed<'_> {
    type Target = Command;

    fn deref(&self) -> &Command {
        self.command
    }
}

/// An origin's answer just before a launch.
#[derive(Clone, Debug)]
pub enum Clearance {
    /// Launch it, with this fresh context.
    Go(Option<Json>),
    /// Launch it, on these terms.
    Brief(Briefing),
    /// Not yet. The origin is asked again after its own next step, and after a restart.
    Wait(WaitingOn),
    /// Never, for this reason.
    Cancel(String),
}

/// What an origin settles only at launch, so that a command that has waited is not out of date.
#[derive(Clone, Debug, Default)]
pub struct Briefing {
    /// Given to the runner in place of the stored input. It is outside the fingerprint.
    pub input: Option<Json>,
    /// The files that it may touch. A runner on this host that cannot [enforce](crate::Profile::confines) it never
    /// gets the command.
    pub confinement: Option<Confinement>,
    /// The rules that it runs under. Its receipt names them.
    pub policy: Option<Arc<PolicySnapshot>>,
    /// Limits the runner's own outside tools, and has them reviewed.
    pub oversight: Option<Oversight>,
}

/// What every kind of machine can say of an instance.
pub(crate) struct Outline {
    pub state: SmolStr,
    pub subject: Vec<(&'static str, SmolStr)>,
    pub problem: Option<String>,
    pub concern: Option<Concern>,
    pub latest: Seq,
    pub is_finished: bool,
    pub parent: Option<MachineRef>,
}

impl Outline {
    fn of<M: Kind>(record: &Record<M>) -> Self {
        let (machine, problem) = (&record.machine, record.machine.problem());
        // One that cannot be read is as good as parked, though no event has found that out yet.
        let is_parked = M::RESTART.is_some() && problem.is_some() && !machine.is_finished();
        Self {
            state: if is_parked { PARKED } else { machine.state_name() }.into(),
            subject: machine.subject(),
            problem,
            concern: machine.concern(),
            latest: record.latest,
            is_finished: machine.is_finished(),
            parent: machine.parent(),
        }
    }

    /// Its history cannot be found, since the way there is in the record.
    fn unreadable(why: Error) -> Self {
        let (subject, problem) = (Vec::new(), Some(why.message));
        Self { state: PARKED.into(), subject, problem, concern: None, latest: Seq(0), is_finished: false, parent: None }
    }
}

/// A [`Kind`] whose type is known only by its name in the store.
pub(crate) trait AnyKind: Send + Sync {
    fn name(&self) -> &'static str;
    fn rust_type(&self) -> TypeId;
    fn diagram(&self) -> &Diagram;
    fn restart(&self, txn: &mut Txn<'_>, owner: OwnerId, seq: Seq) -> Result<()>;
    fn guards_task(&self, txn: &mut Txn<'_>, owner: OwnerId, seq: Seq) -> Result<bool>;
    fn lose_task(&self, txn: &mut Txn<'_>, owner: OwnerId, seq: Seq) -> Result<()>;
    fn fire_timer(&self, txn: &mut Txn<'_>, owner: OwnerId, seq: Seq) -> Result<()>;
    fn deliver(&self, txn: &mut Txn<'_>, owner: OwnerId, seq: Seq, command: Followed<'_>) -> Result<()>;
    fn clear(&self, txn: &mut Txn<'_>, owner: OwnerId, seq: Seq, command: Followed<'_>) -> Result<Clearance>;
    fn outline(&self, view: &View<'_>, owner: OwnerId, seq: Seq) -> Result<Option<Outline>>;
    fn links(&self, records: &Records<'_>, seq: Seq, of_command: Option<Seq>) -> Result<Vec<Link>>;
    fn staged_outline(&self, txn: &mut Txn<'_>, owner: OwnerId, seq: Seq) -> Result<Option<Outline>>;
    fn shrink(&self, txn: &mut Txn<'_>, owner: OwnerId, seq: Seq) -> Result<()>;
}

pub(crate) struct Registered<M> {
    diagram: OnceLock<Diagram>,
    kind: PhantomData<fn() -> M>,
}

impl<M> Default for Registered<M> {
    fn default() -> Self {
        Self { diagram: OnceLock::new(), kind: PhantomData }
    }
}

impl<M: Kind> AnyKind for Registered<M> {
    fn name(&self) -> &'static str {
        M::KIND
    }

    fn rust_type(&self) -> TypeId {
        TypeId::of::<M>()
    }

    fn diagram(&self) -> &Diagram {
        self.diagram.get_or_init(M::diagram)
    }

    fn restart(&self, txn: &mut Txn<'_>, owner: OwnerId, seq: Seq) -> Result<()> {
        M::RESTART.map_or(Ok(()), |event| txn.step::<M>(owner, seq, &event).map(drop))
    }

    fn guards_task(&self, txn: &mut Txn<'_>, owner: OwnerId, seq: Seq) -> Result<bool> {
        let keeper = required(txn.load::<M>(owner, seq)?, "a task's keeper")?;
        keeper.machine.guards_task(&mut Lookup { txn, owner, machine: seq })
    }

    fn lose_task(&self, txn: &mut Txn<'_>, owner: OwnerId, seq: Seq) -> Result<()> {
        M::TASK_DELETED.map_or(Ok(()), |event| txn.step::<M>(owner, seq, &event).map(drop))
    }

    fn fire_timer(&self, txn: &mut Txn<'_>, owner: OwnerId, seq: Seq) -> Result<()> {
        if M::TIMER_NEEDS_FULL_HOST && txn.catalog().settings.only_submitted_tasks {
            return Ok(());
        }
        M::TIMER.map_or(Ok(()), |event| insist::<M>(txn, owner, seq, event))
    }

    fn deliver(&self, txn: &mut Txn<'_>, owner: OwnerId, seq: Seq, command: Followed<'_>) -> Result<()> {
        let origin = required(txn.load::<M>(owner, seq)?, "a command's origin")?;
        if command.has_moved && command.resolution.as_ref().is_some_and(|ruling| ruling.decision == Decision::Release) {
            txn.trust::<M>(owner, seq)?;
        }
        let Some(event) = origin.machine.on_receipt(command, &mut Lookup { txn, owner, machine: seq })? else {
            return Ok(());
        };
        // What a runner saw is true whatever the origin thinks of it, so a refusal undoes only the origin's step.
        if let Err(refusal) = txn.try_part(|txn| insist::<M>(txn, owner, seq, event))? {
            tracing::warn!(kind = M::KIND, machine = seq.0, code = ?refusal.code, "an origin refused a receipt");
            txn.note::<M>(owner, seq, "refused_receipt")?;
        }
        Ok(())
    }

    fn clear(&self, txn: &mut Txn<'_>, owner: OwnerId, seq: Seq, command: Followed<'_>) -> Result<Clearance> {
        let origin = required(txn.load::<M>(owner, seq)?, "a command's origin")?;
        origin.machine.before_launch(command, &mut Lookup { txn, owner, machine: seq })
    }

    fn outline(&self, view: &View<'_>, owner: OwnerId, seq: Seq) -> Result<Option<Outline>> {
        match read_brief::<M>(view, &machine_key::<M>(owner, seq)) {
            Err(why) if why.store_error().is_none() => Ok(Some(Outline::unreadable(why))),
            read => Ok(read?.as_ref().map(Outline::of)),
        }
    }

    fn links(&self, records: &Records<'_>, seq: Seq, of_command: Option<Seq>) -> Result<Vec<Link>> {
        match (records.machine::<M>(seq), of_command) {
            (Ok(Some(machine)), None) => machine.links(seq, records),
            (Ok(Some(machine)), Some(command)) => machine.links_of_command(seq, command, records),
            (Err(why), _) if why.store_error().is_some() => Err(why),
            _ => Ok(Vec::new()),
        }
    }

    fn staged_outline(&self, txn: &mut Txn<'_>, owner: OwnerId, seq: Seq) -> Result<Option<Outline>> {
        Ok(txn.load::<M>(owner, seq)?.as_deref().map(Outline::of))
    }

    fn shrink(&self, txn: &mut Txn<'_>, owner: OwnerId, seq: Seq) -> Result<()> {
        txn.shrink::<M>(owner, seq)
    }
}

/// Gives a machine an event or, if it refuses that, the one that its kind takes instead.
fn insist<M: Kind>(txn: &mut Txn<'_>, owner: OwnerId, seq: Seq, event: M::Event) -> Result<()> {
    let Err(why) = txn.try_part(|txn| txn.step::<M>(owner, seq, &event))? else { return Ok(()) };
    let instead = M::on_refusal(event, &why).ok_or(why)?;
    txn.step::<M>(owner, seq, &instead).map(drop)
}
