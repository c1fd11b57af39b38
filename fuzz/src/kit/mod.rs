//! Crash tests for embedders.
//!
//! [`EveryCommit`] crashes an application at each of its commits in turn. [`check_runner`] holds a
//! [`Runner`](quittance_engine::Runner) to the evidence contract. Both run the real engine on a simulated disk.

mod contract;
mod every_commit;
mod freezer;

pub use contract::{Breach, RunnerUnderTest, check_runner};
pub use every_commit::{EveryCommit, Trial};
