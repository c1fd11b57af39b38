//! What an owner says to a stand-in, or to one piece of its work.

use quittance_engine::{
    Caller, CommandId, Error, Fingerprint, Result, Scope, Seq, TaskId,
    decide::Transact,
    limits::{PAGE_ITEMS, check_size},
    machines::SmolStr,
    read::{self, Among},
};

use super::{Request, Sender, Work, WorkEvent, begin_turn, turns::conversation};
use crate::{
    Desk, Id, delivery,
    event::{EventMachine, EventState},
    once::{identity, once_if},
    records::Records,
    settings::PRIMARY,
};

const MESSAGE_BYTES: usize = 128 << 10;

crate::messages! {
    /// A message to a stand-in.
    pub struct Converse {
        /// What the owner says.
        pub message: String,
        /// Which stand-in; the primary by default.
        pub role_id: Option<SmolStr>,
        /// Makes the request safe to repeat.
        pub request_id: Option<String>,
    }

    /// Asks for another turn of some work. Its cancelled events go with it.
    pub struct RunWork {
        /// Which work.
        pub work_id: Id,
        /// What the owner says.
        pub message: Option<String>,
        /// Makes the request safe to repeat.
        pub request_id: Option<String>,
    }

    /// Names one piece of work.
    pub struct WorkRef {
        /// Its id.
        pub work_id: Id,
    }

    /// A turn that has been accepted.
    #[schemars(rename = "StartedTurn")]
    pub struct Started {
        /// Its work.
        pub work_id: Id,
        /// That work's task.
        pub task_id: TaskId,
        /// Its command.
        pub command_id: CommandId,
    }
}

impl Converse {
    /// The same request from `caller`, as the core takes it.
    pub fn transaction(self, caller: &Caller) -> Result<Transact<Started>> {
        let (request, identity) = (said(caller, &self.message)?, identity(self.request_id.as_deref(), &self)?);
        let role = self.role_id.unwrap_or(PRIMARY.into());
        Ok(repeatable(identity, move |desk| {
            desk.settings()?.stand_in(&role)?;
            let conversation = conversation(desk, &role)?;
            begin_turn(desk, conversation, request)
        })
        .weighing(self.message.len()))
    }
}

impl RunWork {
    /// The work's cancelled events, oldest first.
    pub fn cancelled_events(&self, mut records: &read::Records<'_>) -> Result<Vec<Seq>> {
        let in_work = EventMachine::in_work(records.identified::<Work>(&self.work_id)?.0);
        let pick = |seq, event: EventMachine| Ok((event.state == EventState::Cancelled).then_some((seq, 0)));
        Ok(records.page(Among::Declaring(&in_work), None, Some(PAGE_ITEMS), pick)?.items.into_iter().rev().collect())
    }

    /// The same request from `caller`, as the core takes it, with those of `cancelled` that still are.
    pub fn transaction(self, caller: &Caller, cancelled: Vec<Seq>) -> Result<Transact<Started>> {
        let mut request = said(caller, self.message.as_deref().unwrap_or("Go on with this work."))?;
        Ok(repeatable(identity(self.request_id.as_deref(), &self)?, move |desk| {
            let (work, _) = desk.identified::<Work>(&self.work_id)?;
            for seq in cancelled {
                let event: EventMachine = desk.stored(seq)?;
                request
                    .events
                    .extend((event.state == EventState::Cancelled && event.work == Some(work)).then_some(seq));
            }
            begin_turn(desk, work, request)
        }))
    }
}

impl WorkRef {
    /// Cancels the work's turns, its open approvals, and whatever was to go on with the owner's request, as the core
    /// takes that.
    pub fn cancel(self) -> Transact<()> {
        Transact::new::<Desk>(move |desk| {
            let (work, _) = desk.identified::<Work>(&self.work_id)?;
            desk.send::<Work>(work, &WorkEvent::Stop)?;
            delivery::withdraw_approvals(desk, work)
        })
    }
}

pub(crate) fn said(caller: &Caller, message: &str) -> Result<Request> {
    check_size("message", message.len(), MESSAGE_BYTES, "bytes")?;
    if message.trim().is_empty() {
        return Err(Error::bad_request("message is empty"));
    }
    Ok(Request { text: message.into(), ..Sender::Owner { is_trusted: caller.has_host_grant() }.into() })
}

fn repeatable(
    identity: Option<(String, Fingerprint)>,
    work: impl FnOnce(&mut Scope<'_, '_>) -> Result<Started> + Send + 'static,
) -> Transact<Started> {
    Transact::new::<Desk>(move |desk| once_if(desk, identity, work))
}
