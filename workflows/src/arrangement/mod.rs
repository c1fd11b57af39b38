//! Commands on a schedule.
//!
//! An *arrangement* is a machine whose timer is its next slot. In the transaction that moves the timer on, the slot
//! becomes a *run*: a second machine, which submits the command `arrangement-run:<run id>` and follows its receipt.
//! Over RPC an arrangement is called an automation. The runs of a stand-in's go through [`delegation`].

pub mod api;
pub mod calendar;
mod cron;
pub mod delegation;
mod machine;
pub mod protocol;
mod requests;
mod run;
mod timetable;
pub mod view;

pub use machine::{ArrangementMachine, HISTORY_RUNS};
use quittance_engine::{Builder, Part};
pub use run::RunMachine;

/// Registers the machines of arrangements.
pub struct Arrangements;

impl Part for Arrangements {
    fn add_to(&self, builder: Builder) -> Builder {
        builder.kind::<ArrangementMachine>().kind::<RunMachine>()
    }
}
