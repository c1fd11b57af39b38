//! Machines of any kind, and the feed of their changes.

use std::any::Any;

use quittance_machines::{IndexEntry, Machine};

use super::{Engine, mismatched_reply, wait_of};
use crate::{
    Kind, Listener, Made, OwnerId, PolicySnapshot, Result, Seq,
    decide::{Action, MachineAction, Reply, Transact},
    read::{Attention, Changes, KindSummary, MachineDetail, MachineSummary, Page, Submitted, Why},
    request::{CommandRef, GetMachine, ListAttention, ListChanges, ListMachines, ListOwners, PolicyRef},
};

impl Engine {
    /// Stores a new machine of a registered kind, gives it its first event, and returns its number.
    pub async fn start_machine<M: Kind>(&self, machine: M, event: M::Event) -> Result<Seq> {
        self.act_on_machine(MachineAction::start(machine, event)).await
    }

    /// Gives a machine an event.
    pub async fn signal_machine<M: Kind>(&self, seq: Seq, event: M::Event) -> Result<()> {
        self.act_on_machine(MachineAction::signal::<M>(seq, event)).await.map(drop)
    }

    /// A machine, as its own type.
    pub async fn machine_state<M: Machine>(&self, seq: Seq) -> Result<M> {
        self.read(move |reader, owner| reader.machine_state(owner, seq)).await
    }

    /// A page of the numbers of the machines that declare `entry`, newest first.
    pub async fn machines_by<M: Machine>(&self, entry: IndexEntry, cursor: Option<String>) -> Result<Page<Seq>> {
        self.read(move |reader, owner| reader.machines_by::<M>(owner, &entry, cursor.as_deref())).await
    }

    /// A machine of any kind, with its history.
    pub async fn machine(&self, request: GetMachine) -> Result<MachineDetail> {
        self.read(move |reader, owner| reader.machine(owner, &request)).await
    }

    /// A page of machines, newest first.
    pub async fn machines(&self, request: ListMachines) -> Result<Page<MachineSummary>> {
        self.read(move |reader, owner| reader.machines(owner, &request)).await
    }

    /// The kinds of machine that this host has.
    pub async fn kinds(&self) -> Result<Page<KindSummary>> {
        self.read(|reader, _| Ok(reader.kinds())).await
    }

    /// A page of the machines that need a person, newest first.
    pub async fn attention(&self, request: ListAttention) -> Result<Page<Attention>> {
        self.read(move |reader, owner| reader.attention(owner, &request)).await
    }

    /// The rules that a receipt's `policy` names.
    pub async fn policy(&self, request: PolicyRef) -> Result<PolicySnapshot> {
        self.read(move |reader, owner| reader.policy(owner, &request.revision)).await
    }

    /// The owners who have something that needs them. It is for the device owner.
    pub async fn owners_in_need(&self, request: ListOwners) -> Result<Page<OwnerId>> {
        self.caller.check_is_device()?;
        self.read(move |reader, _| reader.owners_in_need(&request)).await
    }

    /// What an unfinished command was submitted with, without its secrets.
    pub async fn submitted(&self, command: CommandRef) -> Result<Submitted> {
        self.read(move |reader, owner| reader.submitted(owner, &command)).await
    }

    /// The chain of what blocks a command, and what would move it.
    pub async fn why(&self, command: CommandRef) -> Result<Why> {
        self.read(move |reader, owner| reader.why(owner, &command)).await
    }

    /// The owner's transitions after a cursor, in order and without gaps. A reader sets its own pace, and
    /// never slows the engine.
    pub async fn changes(&self, mut request: ListChanges) -> Result<Changes> {
        let mut commits = self.shared().commits.follow_log(self.owner);
        let timeout = tokio::time::sleep(wait_of(request.wait_ms));
        tokio::pin!(timeout);
        loop {
            let asked = request.clone();
            let changes = self.read(move |reader, owner| reader.changes(owner, &asked)).await?;
            if !changes.items.is_empty() || request.wait_ms.is_none() {
                return Ok(changes);
            }
            tokio::select! {
                biased;
                () = &mut timeout => return Ok(changes),
                error = self.shared().stopped() => return Err(error),
                _ = commits.changed() => request.after = Some(changes.next_cursor),
            }
        }
    }

    /// Begins to listen for what a machine [announces](crate::Scope::announce). Listen first and read second, and
    /// nothing is missed.
    pub fn listen<T: Any + Send + Sync>(&self, machine: Seq) -> Result<Listener<T>> {
        self.caller.check_may_read(self.owner)?;
        Ok(Listener::new(self.shared(), self.owner, machine))
    }

    /// Like [`Self::listen`], to every machine of every owner. It is for the device owner.
    pub fn listen_to_all<T: Any + Send + Sync>(&self) -> Result<Listener<T>> {
        self.caller.check_is_device()?;
        Ok(Listener::to_all(self.shared()))
    }

    /// Starts or signals a machine, and returns its number once that is synced.
    pub async fn act_on_machine(&self, mut action: MachineAction) -> Result<Seq> {
        action.token.clone_from(&self.token);
        made(&self.act(Action::Machine(action)).await?).map(|made| made.seq)
    }

    /// Does a domain's own work in one transaction, and returns its result once that is synced.
    pub async fn transact<T: Clone + Send + Sync + 'static>(&self, mut work: Transact<T>) -> Result<T> {
        work.action.token.clone_from(&self.token);
        Transact::returned(self.act(Action::Machine(work.action)).await?)
    }

    /// Starts a machine, and listens to it from its first step on. If it was there before, read it as well.
    pub async fn start_and_listen<T: Any + Send + Sync>(
        &self,
        mut start: MachineAction,
    ) -> Result<(Made, Listener<T>)> {
        start.token.clone_from(&self.token);
        let (reply, listener) = Listener::asking(self.shared(), self.owner, self.input(Action::Machine(start))).await?;
        Ok((made(&reply)?, listener))
    }
}

fn made(reply: &Reply) -> Result<Made> {
    match *reply {
        Reply::Machine(seq) => Ok(Made { seq, is_new: true }),
        Reply::MachineAgain(seq) => Ok(Made { seq, is_new: false }),
        _ => Err(mismatched_reply()),
    }
}
