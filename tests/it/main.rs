//! End-to-end tests: the real binary, real processes and real sockets, each test in a folder of its own.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "a test's helpers fail by panicking")]

mod attention;
mod backups;
mod codex;
mod config;
mod confinement;
mod connections;
mod crashes;
mod damage;
mod examples;
mod full_disk;
mod hosting;
mod inspecting;
mod isolation;
mod manual;
mod openrpc;
mod operations;
mod output;
mod outside;
mod privacy;
mod pruning;
mod recovery;
mod resolving;
mod rpc_commands;
mod rpc_feed;
mod rpc_transport;
mod running;
mod schedules;
mod sign_in;
mod stand_ins;
mod stopping;
mod support;
mod terminal;
mod tokens;
mod tools;
mod workers;
mod workflow_cli;
mod workflows;
