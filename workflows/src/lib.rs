//! Workflows as async code.
//!
//! A workflow is a machine, and its steps are commands. Its body runs in *passes*, each from the top, and what it
//! has done before is answered from its journal. A [`Workflow`] has its body in this process; a worker in any
//! language makes the same calls through [`api::advance`].
//!
//! Commands on a schedule are in [`arrangement`].

pub mod api;
pub mod arrangement;
mod code;
mod journal;
mod machine;
mod pass;
pub mod protocol;
mod replay;

pub use code::{Flow, Handle, Operation, Signal, StepError, StepErrorKind, Workflow, WorkflowError, sort};
pub use journal::News;
pub use machine::{TimerMachine, WorkflowMachine};
use quittance_engine::{Builder, Part};
pub use replay::{Next, Replay};

/// Registers the machines of workflows, for a host whose workers have the bodies. A [`Workflow`] does so itself.
pub struct Workflows;

impl Part for Workflows {
    fn add_to(&self, builder: Builder) -> Builder {
        builder.kind::<WorkflowMachine>().kind::<TimerMachine>()
    }
}
