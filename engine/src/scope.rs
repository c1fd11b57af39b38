//! What a machine may read and do within the transaction of its own step.

use std::{any::Any, sync::Arc};

use quittance_machines::{
    Machine, MachineRef, SmolStr, Term,
    command::{self, Command},
};
use quittance_store::{Incarnation, Value};

use crate::{
    AttemptId, CommandId, CommandKey, Identity, Kind, NewCommand, OwnerId, Payload, Profile, Question, Result,
    RuntimeName, Seq, Shelf, TaskId, Timestamp,
    decide::{Effect, Sponsor, Txn},
    read::Source,
    request::CommandRef,
    tables::{Authority, shelves},
};

/// What an effect may do, as the machine that asked for it. A call that fails has changed nothing.
pub struct Scope<'s, 'a> {
    pub(crate) txn: &'s mut Txn<'a>,
    pub(crate) owner: OwnerId,
    pub(crate) machine: MachineRef,
    pub(crate) authority: Authority,
}

/// How a machine stands to a command that it submits.
#[derive(Clone, Debug, Default)]
pub struct Ties {
    /// What it will know the command by.
    pub tag: Option<Term>,
    /// The command only directs others, so it takes none of the slots that they need.
    pub directs: bool,
    /// If this host lacks its runner, it waits for one that has it, in place of being refused.
    pub awaits_runner: bool,
    /// A task that it makes is left out of the list of tasks, which saves a row. It is still found by its id.
    pub is_unlisted: bool,
    /// It is the origin of every command of the task, also of those that callers send. It must be the one that made
    /// the task, and the task must be listed.
    pub keeps_task: bool,
    /// When it fell due, if not with the timer that is firing. What fell due before a restore may have run already.
    pub due_at: Option<Timestamp>,
}

/// A command or machine that was asked for by id.
#[derive(Clone, Copy, Debug)]
pub struct Made {
    /// Its number.
    pub seq: Seq,
    /// Whether this very call made it.
    pub is_new: bool,
}

impl<'a> Scope<'_, 'a> {
    /// The number of the machine that is acting.
    pub fn machine(&self) -> Seq {
        self.machine.seq
    }

    /// Reads what the transaction holds so far.
    pub fn lookup(&mut self) -> Lookup<'_, 'a> {
        Lookup { txn: self.txn, owner: self.owner, machine: self.machine.seq }
    }

    /// Whether this machine may use what runs on this host.
    pub fn has_host_grant(&self) -> bool {
        self.authority.host_grant
    }

    /// Whether the token that it has its authority from has been revoked.
    pub fn is_revoked(&mut self) -> Result<bool> {
        crate::tokens::is_revoked(self.txn.rows(), self.authority.token.as_deref())
    }

    /// The same scope, with the host grant only if `is_trusted`. It is for what someone else chose to run.
    pub fn on_behalf(&mut self, is_trusted: bool) -> Scope<'_, 'a> {
        let authority = Authority { host_grant: self.authority.host_grant && is_trusted, ..self.authority.clone() };
        Scope { txn: self.txn, owner: self.owner, machine: self.machine.clone(), authority }
    }

    /// The scope of another of the owner's machines, with this one's authority.
    pub fn as_machine<M: Kind>(&mut self, seq: Seq) -> Scope<'_, 'a> {
        let machine = MachineRef { kind: SmolStr::new_static(M::KIND), seq };
        Scope { txn: self.txn, owner: self.owner, machine, authority: self.authority.clone() }
    }

    /// The scope of another of the owner's machines, with that one's authority.
    pub fn of<M: Kind>(&mut self, seq: Seq) -> Result<Scope<'_, 'a>> {
        self.txn.scope_of::<M>(self.owner, seq)
    }

    /// Does `part`, and undoes it if it is refused. The outer error is the store's, and must be passed on.
    pub fn try_part<T>(&mut self, part: impl FnOnce(&mut Scope<'_, '_>) -> Result<T>) -> Result<Result<T>> {
        let (owner, machine, authority) = (self.owner, self.machine.clone(), self.authority.clone());
        self.txn.try_part(|txn| part(&mut Scope { txn, owner, machine, authority }))
    }

    /// Starts afresh the count of what one input may lead to. It is for a loop over stored records, which ends.
    pub fn begin_cascade(&mut self) {
        self.txn.begin_cascade();
    }

    /// A fresh random number.
    pub fn random(&mut self) -> u64 {
        self.txn.random()
    }

    /// Submits a command with this machine as its origin. Repeating an id with the same input does nothing.
    pub fn submit(&mut self, command: NewCommand) -> Result<()> {
        self.submit_with(command, Ties::default()).map(drop)
    }

    /// Like [`Self::submit`], with more to say about it.
    pub fn submit_with(&mut self, command: NewCommand, ties: Ties) -> Result<Made> {
        let (owner, authority) = (self.owner, &self.authority);
        let mut new = self.txn.admit(owner, command)?;
        (new.policy.directs, new.is_unlisted, new.keeps_task) = (ties.directs, ties.is_unlisted, ties.keeps_task);
        new.token = authority.token.clone().filter(|_| self.txn.catalog().needs_host_grant(&new.runtime));
        new.objection.take_if(|_| ties.awaits_runner && self.txn.catalog().profile(&new.runtime).is_none());
        let sponsor = Sponsor {
            origin: Some(self.machine.clone()),
            tag: ties.tag,
            host_grant: authority.host_grant,
            is_from_backup: authority.from_backup || self.txn.may_have_happened(ties.due_at),
            scheduler: None,
        };
        self.txn.try_part(|txn| txn.submit_for_machine(owner, new, sponsor))?
    }

    /// Refuses a runtime that this machine could not submit to.
    pub fn check_runtime(&self, runtime: &RuntimeName) -> Result<()> {
        self.txn.catalog().check_runtime(runtime)?;
        self.txn.catalog().check_grant(runtime, self.authority.host_grant)
    }

    /// Refuses a command that this machine could not submit, and stores nothing.
    pub fn check_command(&mut self, command: NewCommand) -> Result<()> {
        let new = self.txn.admit(self.owner, command)?;
        self.check_runtime(&new.runtime)?;
        new.objection.map_or(Ok(()), Err)
    }

    /// Asks a person, through a command in a new task. The answer is a command that settles with its value.
    pub fn ask(
        &mut self,
        task_id: TaskId,
        command_id: CommandId,
        question: Question,
        tag: Option<Term>,
    ) -> Result<Made> {
        let origin = Some(self.machine.clone());
        let sponsor = Sponsor { origin, tag, host_grant: false, is_from_backup: false, scheduler: None };
        self.txn.try_part(|txn| txn.ask(self.owner, CommandRef { task_id, command_id }, question, sponsor))?
    }

    /// Asks that one of the owner's commands be stopped.
    pub fn cancel(&mut self, command: &CommandRef) -> Result<()> {
        let key = self.txn.find_command(self.owner, command)?;
        self.cancel_numbered(key.seq)
    }

    /// Like [`Self::cancel`], for the command with that number.
    pub fn cancel_numbered(&mut self, seq: Seq) -> Result<()> {
        self.txn.step_command(CommandKey { owner: self.owner, seq }, &command::Event::Cancel).map(drop)
    }

    /// Brings one of the owner's tasks back from the archived list, if it is there.
    pub fn restore_task(&mut self, task_id: &TaskId) -> Result<()> {
        self.txn.unarchive(self.owner, task_id)
    }

    /// Cancels a command that is queued, and says why.
    pub fn revoke(&mut self, seq: Seq, reason: String) -> Result<()> {
        self.txn.step_command(CommandKey { owner: self.owner, seq }, &command::Event::Revoke(reason)).map(drop)
    }

    /// Starts another machine with this one's authority, unless there is one with that identity.
    pub fn start<M: Kind>(&mut self, identity: Option<&Identity>, machine: M, event: &M::Event) -> Result<Made> {
        self.txn.try_part(|txn| txn.start(self.owner, identity, machine, event, self.authority.clone()))?
    }

    /// Like [`Self::start`], for a machine that needs no first event.
    pub fn create<M: Kind>(&mut self, identity: Option<&Identity>, machine: M) -> Result<Made> {
        self.txn.create_once(self.owner, identity, machine, self.authority.clone())
    }

    /// Gives another machine of the owner's an event, or this one its next.
    pub fn send<M: Kind>(&mut self, seq: Seq, event: &M::Event) -> Result<()> {
        self.txn.try_part(|txn| txn.signal::<M>(self.owner, seq, event, self.authority.host_grant))?
    }

    /// Stores a row of this machine's.
    pub fn put<V: Value>(&mut self, shelf: &Shelf<V>, term: &Term, value: V) {
        let key = shelf.key(self.txn.secret(), self.owner, self.machine.seq, term);
        self.txn.rows().put(&shelves::<V>(), &key, value);
    }

    /// Like [`Self::put`], for a row that a step within moments will read.
    pub fn keep<V: Value>(&mut self, shelf: &Shelf<V>, term: &Term, value: V) {
        let key = shelf.key(self.txn.secret(), self.owner, self.machine.seq, term);
        self.txn.rows().keep(&shelves::<V>(), &key, value, false);
    }

    /// Removes a row of this machine's.
    pub fn remove<V: Value>(&mut self, shelf: &Shelf<V>, term: &Term) {
        let key = shelf.key(self.txn.secret(), self.owner, self.machine.seq, term);
        self.txn.rows().delete(&shelves::<V>(), &key);
    }

    /// Tells those in this process who [listen](crate::Engine::listen) to this machine, once the step is synced.
    pub fn announce(&mut self, notice: impl Any + Send + Sync) {
        self.txn.emit(Effect::Announce(self.owner, self.machine.seq, Arc::new(notice)));
    }
}

/// Reads an owner's machines as the current transaction has them.
pub struct Lookup<'s, 'a> {
    pub(crate) txn: &'s mut Txn<'a>,
    pub(crate) owner: OwnerId,
    pub(crate) machine: Seq,
}

impl<'a> Lookup<'_, 'a> {
    /// Whose machines they are.
    pub fn owner(&self) -> OwnerId {
        self.owner
    }

    /// The wall clock, which stands still for the transaction.
    pub fn now(&self) -> Timestamp {
        self.txn.now()
    }

    /// The value of this type that the engine was [provided](crate::Builder::provide) with.
    pub fn provided<T: Send + Sync + 'static>(&self) -> Option<&'a T> {
        self.txn.catalog().provided()
    }

    /// This life of the store. A restored backup is another.
    pub fn incarnation(&self) -> Incarnation {
        self.txn.incarnation()
    }

    /// Whether the store that this one is a backup of may have acted on something from that time.
    pub fn is_before_restore(&self, at: Timestamp) -> bool {
        self.txn.may_have_happened(Some(at))
    }

    /// The profile of a runner of this host.
    pub fn profile(&self, runtime: &RuntimeName) -> Option<Profile> {
        self.txn.catalog().profile(runtime)
    }

    /// What an unfinished command was submitted with.
    pub fn payload(&mut self, seq: Seq) -> Result<Arc<Payload>> {
        self.txn.payload(CommandKey { owner: self.owner, seq })
    }

    /// The command of an attempt that is current, `started` and not being stopped. Any other is refused.
    pub fn at_work(&mut self, attempt: AttemptId) -> Result<Command> {
        let command = self.command(attempt.command.seq)?;
        attempt.check_at_work(self.txn.incarnation(), &command).map(|()| command)
    }

    /// The number of the machine that is asking.
    pub fn asker(&self) -> Seq {
        self.machine
    }

    /// The machine of kind `M` with that number.
    pub fn machine<M: Machine>(&mut self, seq: Seq) -> Result<Option<M>> {
        Ok(self.txn.load::<M>(self.owner, seq)?.map(|record| record.machine.clone()))
    }

    /// Whether that machine's commands may use runners that execute on this host.
    pub fn has_host_grant<M: Machine>(&mut self, seq: Seq) -> Result<bool> {
        Ok(self.txn.load::<M>(self.owner, seq)?.is_some_and(|record| record.host_grant))
    }

    /// The command with that number, which the machine knows to exist.
    pub fn command(&mut self, seq: Seq) -> Result<Command> {
        Ok(self.txn.command(CommandKey { owner: self.owner, seq })?.machine.clone())
    }

    /// The number of the machine of kind `M` with that name.
    pub fn find<M: Machine>(&mut self, name: &str) -> Result<Seq> {
        self.txn.find_machine::<M>(self.owner, name)
    }

    /// The unfinished machines of kind `M` that were in this state at the last commit. It may wait for that commit.
    pub fn committed_in<M: Machine>(&mut self, state: &str) -> Result<Vec<Seq>> {
        Source::Open(M::KIND.into(), state.into(), self.owner).newest(self.txn.rows().before()?, u64::MAX, usize::MAX)
    }

    /// A row of the machine that is asking.
    pub fn row<V: Value>(&mut self, shelf: &Shelf<V>, term: &Term) -> Result<Option<Arc<V>>> {
        self.row_of(self.machine, shelf, term)
    }

    /// A row of any machine.
    pub fn row_of<V: Value>(&mut self, machine: Seq, shelf: &Shelf<V>, term: &Term) -> Result<Option<Arc<V>>> {
        let key = shelf.key(self.txn.secret(), self.owner, machine, term);
        Ok(self.txn.rows().get(&shelves::<V>(), &key)?)
    }
}
