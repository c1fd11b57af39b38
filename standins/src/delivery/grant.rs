//! The bounds of the standing grant, which keep it from answering old mail or talking to another program for ever.

use std::time::Duration;

use quittance_engine::{Result, Scope, Shelf, Timestamp, machines::SmolStr};

use super::request::key;
use crate::{event::EventMachine, records::Records};

/// When the latest replies to each sender went on the grant.
const GRANTED_AT: Shelf<Vec<Timestamp>> = Shelf::new("granted");

const DAY: Duration = Duration::from_secs(24 * 3600);
const REPLIES_A_DAY: usize = 20;

/// Counts one reply to an event's sender, unless the event was old when it came or they have had their share.
pub(super) fn spend(desk: &mut Scope<'_, '_>, event: &EventMachine, sender: Option<&SmolStr>) -> Result<bool> {
    let (now, key) = (desk.lookup().now(), key("sender", &(&event.role, &event.source, sender))?);
    let mut recent: Vec<_> =
        desk.desk_row(&GRANTED_AT, &key)?.iter().copied().filter(|at| at.plus(DAY) > now).collect();
    if event.at.plus(DAY) < event.received_at || recent.len() >= REPLIES_A_DAY {
        return Ok(false);
    }
    recent.push(now);
    desk.put(&GRANTED_AT, &key, recent);
    Ok(true)
}
