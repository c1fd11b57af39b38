//! What executes on this host, and testifies about it. Everything Unix-only in the libraries is here.
//!
//! A program runs under a small [`Supervisor`] that outlives the runtime and leaves a synced record of its
//! end. [`ProcessRunner`] starts supervisors and reads what they leave.

mod attempt_folder;
mod exit;
mod group;
mod process;
mod spool;
mod supervisor;

pub use process::{ProcessInput, ProcessResult, ProcessRunner};
pub use supervisor::{Supervisor, supervise};
