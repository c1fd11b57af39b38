//! Tests of the engine: mostly of its core on a virtual clock, and the rest through [`quittance_engine::Engine`].
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "a test's helpers fail by panicking")]

mod admission;
mod callers;
mod commits;
mod crashes;
mod disk;
mod driver;
mod errand;
mod filters;
mod functions;
mod instances;
mod instances_inspection;
mod instances_parking;
mod instances_puppet;
mod instances_rescue;
mod instances_work;
mod kinds;
mod live;
mod origins;
mod overlap;
mod pauses;
mod probes;
mod reading;
mod recovery;
mod retention;
mod rig;
mod scheduling;
mod tasks;
mod timing;
mod upkeep;
