//! Tests of arrangements, and of workflows whose bodies are in the host.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "a test's helpers fail by panicking")]

mod arrangements;
mod children;
mod faults;
mod host;
mod joins;
mod names;
mod steps;
mod undoing;
mod upkeep;
mod waiting;
mod world;
