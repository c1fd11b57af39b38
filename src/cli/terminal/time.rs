//! Instants as people read them. `--json` has them exactly.

use jiff::tz::TimeZone;
use quittance::{Timestamp, wall_clock};

/// `Thu 2030-01-31 09:00:00 CET`, in the user's zone.
pub fn local(at: Timestamp) -> String {
    in_own_zone(at, "%a %Y-%m-%d %H:%M:%S %Z")
}

/// `2030-01-31 09:00:00.250`, in the user's zone, for steps that may be moments apart.
pub fn moment(at: Timestamp) -> String {
    in_own_zone(at, "%Y-%m-%d %H:%M:%S%.3f")
}

/// `Thu 2030-01-31 09:00:00 CET (3 hours ago)`.
pub fn when(at: Timestamp) -> String {
    format!("{} ({})", local(at), distance(at))
}

/// `3 hours ago`, `now` or `in 20 seconds`.
pub fn distance(at: Timestamp) -> String {
    const UNITS: [(u64, &str); 3] = [(86_400, "day"), (3600, "hour"), (60, "minute")];
    let now = wall_clock();
    let seconds = if at > now { now.until(at).as_millis().div_ceil(1000) as u64 } else { at.until(now).as_secs() };
    let (size, unit) = UNITS.into_iter().find(|(size, _)| seconds >= 2 * size).unwrap_or((1, "second"));
    let span = match (seconds + size / 2) / size {
        0 => return "now".into(),
        1 => format!("1 {unit}"),
        count => format!("{count} {unit}s"),
    };
    if at > now { format!("in {span}") } else { format!("{span} ago") }
}

fn in_own_zone(at: Timestamp, format: &str) -> String {
    let instant = jiff::Timestamp::from_millisecond(at.unix_ms().cast_signed()).unwrap_or(jiff::Timestamp::MAX);
    instant.to_zoned_datetime(TimeZone::try_system().unwrap_or(TimeZone::UTC)).strftime(format).to_string()
}
