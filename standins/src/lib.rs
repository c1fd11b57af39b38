//! Stand-ins: agents that handle a person's incoming events, each event once.

pub mod provider;
