//! Quittance's engine: it stores machines, schedules commands, and recovers from evidence.
//!
//! [`decide::Core`] makes every decision and has no clock, thread or socket. [`Engine`] drives it with
//! tokio and is what programs call. Work is done by a [`Runner`], such as a [`Function`].

mod admission;
mod alert;
mod api;
mod board;
mod caller;
mod catalog;
mod chronicle;
mod confinement;
pub mod decide;
mod driver;
mod error;
mod facets;
mod function;
mod instance;
mod kind;
pub mod limits;
mod log;
pub mod metrics;
mod output;
mod oversight;
mod questions;
pub mod read;
mod receipt;
pub mod request;
mod runner;
mod scope;
mod shelf;
mod tables;
mod task;
mod tokens;
mod tools;
pub mod workers;

pub use alert::{ALERT_LABEL, Alert, OnAttention};
pub use api::{BackupReport, Builder, Engine, Part, ProgressReport, PruneReport, TranscriptFeed};
pub use caller::Caller;
pub use catalog::{Catalog, Rate, RunnerLimits, Settings};
pub use confinement::Confinement;
pub use decide::{Address, Identity, TaskStanding};
pub use driver::{CommandSpan, Execution, Listener, wall_clock};
pub use error::{Error, Result};
#[doc(hidden)]
pub use error::{panic_text, without_position};
pub use function::{Call, CallError, Data, Fault, Function, Probe};
pub use instance::{CommandOutcome, Context, Event, Instance, Parking, StateMachine};
pub use kind::{Briefing, Clearance, Followed, Kind, PARKED};
pub use output::{OutputChunk, OutputPage, Stream};
pub use oversight::{Oversight, PolicySnapshot};
pub use questions::QUESTION_RUNTIME;
pub use quittance_machines as machines;
pub use quittance_machines::{
    CommandId, Concern, ErrorCode, Fingerprint, Generation, Json, OwnerId, Refusal, RuntimeName, Seq, TaskId,
    Timestamp, TraceParent,
    command::{
        Answer, Binding, CommandState, Decision, Evidence, Failure, Labels, Liveness, Native, Outcome, OwnerResolution,
        Question, Retry, StopReason, Uncertainty,
    },
};
pub use receipt::{NativeOutcome, Receipt, WaitingOn};
pub use request::{NewCommand, Secrets};
pub use runner::{Attempt, AttemptId, Launch, Payload, Permission, Profile, Runner};
pub use scope::{Lookup, Made, Scope, Ties};
pub use shelf::Shelf;
pub use tables::CommandKey;
pub use task::{Task, TaskStatus};
pub use tokens::{NewToken, Token};
pub use tools::{Pending, ToolList, ToolSpec, Tools};
