//! What passes through the core's two doors.

use std::time::Duration;

use super::{PrunePass, Submission, Txn, txn::Changed};
use crate::{
    Attempt, AttemptId, Caller, CommandKey, Error, ErrorCode, Evidence, Kind, Launch, Liveness, OwnerId, Permission,
    Receipt, Result, RuntimeName, Seq, Task, TaskId, Timestamp,
    request::{CommandRef, Resolve},
};

/// Both clocks, read once for a batch.
#[derive(Clone, Copy, Debug, Default)]
pub struct Now {
    /// Stored timers follow this. It may jump either way.
    pub wall: Timestamp,
    /// Rates and grace periods follow this. It counts from the opening of the core.
    pub monotonic: Duration,
}

/// Something for the core to decide.
pub enum Input {
    /// A caller's request.
    Request {
        /// Who asks.
        caller: Caller,
        /// Whose records it is about.
        owner: OwnerId,
        /// What they want.
        action: Action,
    },
    /// A runner's word on one attempt. `Running` also says that something now follows the attempt, and any
    /// other evidence that nothing does.
    Report {
        /// The attempt.
        attempt: AttemptId,
        /// What the runner saw.
        evidence: Evidence,
    },
    /// Only do what is due.
    Wake,
    /// Launch nothing more.
    Drain,
}

/// What a caller can ask for.
pub enum Action {
    /// Accept a command, or find its receipt.
    Submit(Box<Submission>),
    /// Store the wish that a command stop.
    Cancel(CommandRef),
    /// Abandon an unknown outcome, given what its runner just said of it.
    Resolve(Box<Resolve>, Option<Liveness>),
    /// Change a task.
    EditTask(TaskId, TaskEdit),
    /// Take a pass of pruning one step on.
    Prune(PrunePass),
    /// Start or step a machine of any kind.
    Machine(MachineAction),
}

/// A change to a task.
#[derive(Clone, Debug)]
pub enum TaskEdit {
    /// Give it this title.
    Rename(String),
    /// Move it to the archive.
    Archive,
    /// Bring it back from the archive.
    Restore,
    /// Drop all but its ids.
    Delete,
}

type Apply = Box<dyn FnOnce(&mut Txn<'_>, OwnerId, bool) -> Result<Seq> + Send>;

/// A request about a machine, with its type hidden.
pub struct MachineAction(Apply);

impl MachineAction {
    /// Stores a new machine, and gives it its first event.
    pub fn start<M: Kind>(machine: M, event: M::Event) -> Self {
        Self(Box::new(move |txn, owner, host_grant| {
            txn.check_is_open_to_callers::<M>()?;
            let seq = txn.create(owner, machine, host_grant, "created")?;
            txn.step::<M>(owner, seq, &event).map(|_| seq)
        }))
    }

    /// Gives a stored machine an event.
    pub fn signal<M: Kind>(seq: Seq, event: M::Event) -> Self {
        Self(Box::new(move |txn, owner, host_grant| {
            txn.check_is_open_to_callers::<M>()?;
            if txn.existing::<M>(owner, seq)?.host_grant && !host_grant {
                let message = "the machine may run programs on this host, so signalling it needs the host grant";
                return Err(Error::new(ErrorCode::PermissionDenied, message));
            }
            txn.step::<M>(owner, seq, &event).map(|_| seq)
        }))
    }

    pub(super) fn apply(self, txn: &mut Txn<'_>, owner: OwnerId, host_grant: bool) -> Result<Seq> {
        (self.0)(txn, owner, host_grant)
    }
}

/// The answer to an input that was not refused.
#[derive(Clone, Debug)]
#[allow(clippy::large_enum_variant, reason = "most replies are receipts")]
pub enum Reply {
    /// A command, as the batch left it.
    Command(CommandKey, Receipt),
    /// A task.
    Task(Task),
    /// A machine's number.
    Machine(Seq),
    /// The pass, after its step.
    Pruned(PrunePass),
    /// Whether the reporting runner may go on.
    Report(Permission),
    /// Nothing to tell.
    Done,
}

/// Something to be done outside. Each leads to a report, except [`Effect::Release`].
#[derive(Clone, Debug)]
pub enum Effect {
    /// Run an attempt.
    Run(Attempt, Launch),
    /// See that something follows the attempt, asking its runner for evidence if nothing does, and pass on
    /// [`Attempt::stop_wanted`].
    Attend(Attempt),
    /// Let the runner drop an attempt's evidence.
    Release(RuntimeName, AttemptId),
}

/// What may be said and done now that a batch is synced.
pub struct Output {
    /// One for each input, in order.
    pub replies: Vec<Result<Reply>>,
    /// In order.
    pub effects: Vec<Effect>,
    /// When to decide again though no input has come, on the monotonic clock.
    pub deadline: Option<Duration>,
    pub(crate) changed: Vec<Changed>,
}
