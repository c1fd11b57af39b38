//! Tests of the providers, each through the `Provider` trait.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "a test's helpers fail by panicking")]

mod email;
mod forge;
