//! Crashes Quittance on purpose.
//!
//! [`sim`] is a deterministic simulator that checks the invariants under every fault. [`kit`] gives embedders
//! the same faults for their own applications and runners.

mod disk;
pub mod kit;
pub mod sim;

pub use disk::CommitFault;
