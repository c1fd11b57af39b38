//! Quittance's state machines. Nothing here reads a clock or does I/O: time and chance are arguments,
//! and effects leave as data.

pub mod command;
mod explore;
mod fingerprint;
mod ids;
mod json;
mod machine;
mod refusal;
mod statechart;
mod time;
mod trace;
pub mod transcript;

pub use explore::{Diagram, Explorable, Transition, diagram, reachable, transitions};
pub use fingerprint::{Fingerprint, JsonFlaw, MAX_JSON_DEPTH};
pub use ids::{CommandId, Generation, MAX_ID_BYTES, MachineRef, OwnerId, RuntimeName, Seq, TaskId, derived_id};
pub use json::{Json, present};
pub use machine::{Concern, IndexEntry, Machine, Moment, Step, Term};
pub use refusal::{ErrorCode, Refusal};
pub use smol_str::SmolStr;
pub use statechart::{Statechart, Turn, step_statechart};
pub use time::Timestamp;
pub use trace::TraceParent;
