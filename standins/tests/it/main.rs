//! Stand-ins on a real engine and store. The tests are their worker.

#![allow(clippy::unwrap_used, clippy::panic)]

mod arrangements;
mod assessments;
mod calendar;
mod connections;
mod conversations;
mod coordinators;
mod deliveries;
mod history;
mod intake;
mod memory;
mod moving;
mod notifications;
mod organizing;
mod pairs;
mod policy;
mod postbox;
mod projects;
mod proposals;
mod reach;
mod reading;
mod replies;
mod rig;
mod router;
mod routing_from_outside;
mod settings;
mod tools;
mod weekly_review;
