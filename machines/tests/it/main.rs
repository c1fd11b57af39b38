//! Tests of the pure machines and the values that they hold.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "a test's helpers fail by panicking")]

mod abandonment;
mod diagrams;
mod fingerprints;
mod pairs;
mod rules;
mod stored_form;
mod support;
mod timestamps;
mod traces;
mod transcript;
