//! Tests of the simulator, the kit and the planted bugs.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "a test fails by panicking")]

mod contract;
mod every_commit;
mod examples;
mod planted;
mod simulator;
