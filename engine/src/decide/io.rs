//! What passes through the core's two doors.

use std::{any::Any, sync::Arc, time::Duration};

use quittance_machines::transcript::{Item, Turns};

use super::{MachineAction, PrunePass, Submission, TokenEdit, txn::Changed};
use crate::{
    Attempt, AttemptId, Caller, CommandKey, Evidence, Launch, Liveness, Outcome, OwnerId, Permission, Receipt, Result,
    RuntimeName, Seq, Task, TaskId, Timestamp, Token,
    request::{CommandRef, Resolve},
    workers::Acknowledgement,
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
    /// A worker offers slots, until it is given commands or its poll is ended.
    Poll {
        /// Who offers.
        caller: Caller,
        /// The offer.
        poll: PollOffer,
    },
    /// A worker has stopped waiting.
    EndPoll(RuntimeName, PollId),
    /// A worker's word on one attempt.
    WorkerReport {
        /// Who reports.
        caller: Caller,
        /// What they say.
        report: Box<WorkerReport>,
    },
    /// Store what has been seen of the turn that a command began.
    Transcript(CommandKey, Box<Turns>),
    /// Only do what is due.
    Wake,
    /// Launch nothing more.
    Drain,
}

/// Tells one poll from the others of this core.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PollId(pub u64);

/// The slots that one poll offers.
#[derive(Clone, Debug)]
pub struct PollOffer {
    /// Names it in [`Effect::Deliver`].
    pub id: PollId,
    /// A worker's runtime.
    pub runtime: RuntimeName,
    /// The most commands.
    pub max: usize,
    /// Whose commands it takes, or `None` for everyone's.
    pub owners: Option<Vec<OwnerId>>,
}

/// A worker's report, once its attempt's secret has been checked.
#[derive(Clone, Debug)]
pub struct WorkerReport {
    /// The attempt.
    pub attempt: AttemptId,
    /// How it ended, or `None` for `started`.
    pub outcome: Option<Outcome>,
    /// Items for the task's transcript.
    pub items: Vec<Item>,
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
    /// Pause a runner, or with `false` resume it.
    PauseRunner(RuntimeName, bool),
    /// Launch a command that waits only for a slot.
    ForceStart(CommandRef),
    /// Make or revoke a token.
    Token(TokenEdit),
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
    /// Launch nothing more of it.
    Pause,
    /// End its pause.
    Resume,
    /// Drop all but its ids.
    Delete,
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
    /// The number of a machine that an earlier request started.
    MachineAgain(Seq),
    /// What a [`Transact`](super::Transact) returned.
    Value(Arc<dyn Any + Send + Sync>),
    /// The pass, after its step.
    Pruned(PrunePass),
    /// Whether the reporting runner may go on.
    Report(Permission),
    /// What a worker is told of its report.
    Worker(Acknowledgement),
    /// A token.
    Token(Token),
    /// Nothing to tell.
    Done,
}

/// Something to be done outside.
#[derive(Clone, Debug)]
pub enum Effect {
    /// Run an attempt.
    Run(Attempt, Launch),
    /// See that something follows the attempt, asking its runner for evidence if nothing does, and pass on
    /// [`Attempt::stop_wanted`].
    Attend(Attempt),
    /// Give an attempt to the worker behind a poll. The poll ends with this batch.
    Deliver(PollId, Attempt, Launch),
    /// Tell the runner that the attempt's questions are withdrawn.
    Withdraw(Attempt),
    /// Let the runner drop an attempt's evidence.
    Release(RuntimeName, AttemptId),
    /// Pass a machine's notice to those who listen for it.
    Announce(OwnerId, Seq, Arc<dyn Any + Send + Sync>),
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
    /// Whose logs have grown.
    pub(crate) owners: Vec<OwnerId>,
}
