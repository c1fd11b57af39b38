//! Stand-ins on a real engine and store. The tests are their worker.

#![allow(clippy::unwrap_used, clippy::panic)]

mod arrangements;
mod assessments;
mod calendar;
mod connections;
mod conversations;
mod deliveries;
mod intake;
mod organizing;
mod pairs;
mod postbox;
mod proposals;
mod reading;
mod replies;
mod rig;
mod router;
mod routing_from_outside;
mod settings;
mod tools;
