//! Times as people write and read them.

use std::{num::NonZeroU64, time::Duration};

use jiff::{civil::DateTime, tz::TimeZone};
use quittance::{Timestamp, wall_clock};

pub use crate::terminal::local;
use crate::{
    failure::{Failure, Result},
    terminal::when,
};

/// The zone that was given, or else the IANA name of this host's.
pub fn zone_or_local(given: Option<String>) -> Result<String> {
    let local = || match TimeZone::try_system() {
        Ok(zone) => zone.iana_name().map(Into::into).or_else(|| is_utc(&zone).then(|| "UTC".into())),
        // The C library takes a host with no zone to be on UTC.
        Err(_) => std::env::var_os("TZ").is_none().then(|| "UTC".into()),
    };
    given
        .or_else(local)
        .ok_or_else(|| Failure::new("the local time zone has no IANA name; pass one, as in --tz Europe/Berlin"))
}

fn is_utc(zone: &TimeZone) -> bool {
    let now = jiff::Timestamp::now();
    zone.to_offset(now).is_zero() && zone.following(now).next().is_none()
}

/// An instant with its offset, or a date and time in `zone`.
pub fn parse_time(option: &str, text: &str, zone: &str) -> Result<Timestamp> {
    if let Ok(instant) = text.parse() {
        return Ok(instant);
    }
    let wrong = |why: &str| Failure::new(format!("{option} {text:?} {why}"));
    if text.contains('[') {
        return Err(wrong("names a zone in brackets; give its offset, or the zone in --tz"));
    }
    let wall: DateTime =
        text.parse().map_err(|_| wrong("is not a time such as '2030-01-31 09:00' or 2030-01-31T09:00Z"))?;
    let zone = TimeZone::get(zone).map_err(|_| Failure::new(format!("the time zone {zone:?} does not exist")))?;
    let instant = zone.to_ambiguous_timestamp(wall).unambiguous();
    let instant =
        instant.map_err(|_| wrong("is skipped or repeated by daylight saving; give its offset, as in +02:00"))?;
    Ok(Timestamp::from_unix_ms(instant.as_millisecond().max(0).cast_unsigned()))
}

/// A length of time such as `90s`, in milliseconds.
pub fn parse_ms(text: &str) -> std::result::Result<NonZeroU64, String> {
    let length = humantime::parse_duration(text).map_err(|error| error.to_string())?;
    NonZeroU64::new(length.as_millis().try_into().unwrap_or(u64::MAX)).ok_or_else(|| "it must be at least 1ms".into())
}

pub fn length(ms: NonZeroU64) -> String {
    humantime::format_duration(Duration::from_millis(ms.get())).to_string()
}

/// A slot that is still to be run, and how far off it is.
pub fn upcoming(at: Timestamp) -> String {
    if at > wall_clock() { when(at) } else { format!("{} (due)", local(at)) }
}
