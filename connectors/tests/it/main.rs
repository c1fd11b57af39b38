//! The providers and bridges, against real programs and servers where those can run, and otherwise against fakes.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "a test's helpers fail by panicking")]

mod checked;
mod cli_bridge;
mod conformance;
mod dingtalk;
mod email;
mod forge;
mod mcp_bridge;
mod program;
mod programs;
