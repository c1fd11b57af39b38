//! Tests of the store, its back ends and its data folder.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "a test's helpers fail by panicking")]

mod backends;
mod backups;
mod damage;
mod encryption;
#[cfg(unix)]
mod folder;
mod marks;
mod model;
#[cfg(unix)]
mod refused_writes;
mod support;
