//! The index of machines by when they were made.
//!
//! Numbers rise with time, so one row for each commit that makes any turns a period into a range of numbers. A
//! clock that is set back begins a new era, and a period has one range in each.

use std::ops::{Bound, Range};

use quittance_store::{Order, Scan, Transaction, View};

use crate::{
    Error, OwnerId, Result, Seq, Timestamp,
    tables::{CHRONICLE, ERAS},
};

/// Notes that the owner's machines from `first` on were made `at`.
pub(crate) fn append(rows: &mut Transaction<'_>, owner: OwnerId, first: Seq, at: Timestamp) -> Result<()> {
    let era = match rows.get(&ERAS, &owner.0)?.as_deref() {
        Some(&(_, latest)) if latest == at => return Ok(()),
        Some(&(era, latest)) => era + u64::from(at < latest),
        None => 0,
    };
    rows.keep(&ERAS, &owner.0, (era, at), false);
    rows.put_new(&CHRONICLE, &(owner.0, era, at.unix_ms(), first.0), ());
    Ok(())
}

/// The numbers of the owner's machines that were made from `since` on and before `until`, ascending.
pub(crate) fn ranges(
    view: &View<'_>,
    owner: OwnerId,
    since: Option<Timestamp>,
    until: Option<Timestamp>,
) -> Result<Vec<Range<u64>>> {
    let (since, until) = (since.map_or(0, Timestamp::unix_ms), until.map_or(u64::MAX, Timestamp::unix_ms));
    if since > until {
        return Err(Error::bad_request("since is later than until"));
    }
    // Past the end of an era, this finds where the next begins.
    let first_from = |era, ms| -> Result<u64> {
        let from = Bound::Included(&(owner.0, era, ms, 0));
        let found = view.scan(&CHRONICLE, Scan { prefix: &owner.0, from, order: Order::Ascending, limit: 1 })?;
        Ok(found.first().map_or(u64::MAX, |(key, ())| key.3))
    };
    let eras = view.get(&ERAS, &owner.0)?.map_or(0, |(latest, _)| latest + 1);
    let mut ranges =
        (0..eras).map(|era| Ok(first_from(era, since)?..first_from(era, until)?)).collect::<Result<Vec<_>>>()?;
    ranges.retain(|range| !range.is_empty());
    Ok(ranges)
}
