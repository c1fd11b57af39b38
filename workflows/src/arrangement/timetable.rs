//! Works out a schedule's slots.

use std::{iter, num::NonZeroU64};

use jiff::tz::{TimeZone, TimeZoneDatabase};
use quittance_engine::{ErrorCode, Refusal, Timestamp, machines::SmolStr};
use serde::{Deserialize, Serialize};

use super::{
    cron::ZonedCron,
    protocol::{IntervalUnit, Schedule},
};

/// A [`Schedule`] and its zone, as they are stored. Field names are part of the stored format.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Timing {
    rule: Rule,
    pub zone: SmolStr,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Rule {
    Cron(SmolStr),
    Interval(NonZeroU64, IntervalUnit),
    OneTime(Timestamp),
}

pub(super) enum Timetable {
    Cron(Box<ZonedCron>),
    Interval { period_ms: u64, anchor: Timestamp },
    OneTime(Timestamp),
}

impl Timing {
    /// Refuses an expression or a zone that is wrong.
    pub fn new(schedule: Schedule, zone: Option<&str>) -> Result<Self, Refusal> {
        let rule = match schedule {
            Schedule::Cron { expression } => Rule::Cron(expression.into()),
            Schedule::Interval { value, unit } => Rule::Interval(value, unit),
            Schedule::OneTime { execute_at } => Rule::OneTime(execute_at),
        };
        let name = zone.unwrap_or("UTC");
        let timing = Self { rule, zone: zone_named(name)?.iana_name().unwrap_or(name).into() };
        timing.timetable(Timestamp::default()).map(|_| timing)
    }

    pub fn schedule(&self) -> Schedule {
        match self.rule {
            Rule::Cron(ref expression) => Schedule::cron(expression.as_str()),
            Rule::Interval(value, unit) => Schedule::Interval { value, unit },
            Rule::OneTime(execute_at) => Schedule::OneTime { execute_at },
        }
    }

    pub fn is_one_time(&self) -> bool {
        matches!(self.rule, Rule::OneTime(_))
    }

    /// Whether the two have the same slots. Only cron depends on the zone.
    pub fn is_like(&self, other: &Self) -> bool {
        self.rule == other.rule && (self.zone == other.zone || !matches!(self.rule, Rule::Cron(_)))
    }

    /// An interval's slots are whole periods from `anchor`, so they never drift.
    pub fn timetable(&self, anchor: Timestamp) -> Result<Timetable, Refusal> {
        Ok(match self.rule {
            Rule::Cron(ref expression) => Timetable::Cron(ZonedCron::new(expression, zone_named(&self.zone)?)?.into()),
            Rule::Interval(value, unit) => {
                Timetable::Interval { period_ms: value.get().saturating_mul(unit.seconds() * 1000), anchor }
            }
            Rule::OneTime(at) => Timetable::OneTime(at),
        })
    }

    /// Says why there is no slot to come.
    pub fn never_fires(&self) -> Refusal {
        ErrorCode::BadRequest.because(match &self.rule {
            Rule::Cron(expression) => format!("the cron expression {expression:?} can never fire: no date matches it"),
            Rule::Interval(..) => "the schedule can never fire: its interval ends after the year 9999".into(),
            Rule::OneTime(at) => format!("the schedule can never fire: its executeAt, {at}, has passed"),
        })
    }

    pub fn describe(&self) -> String {
        match self.rule {
            Rule::Cron(ref expression) => ZonedCron::new(expression, TimeZone::UTC)
                .map_or_else(|_| expression.to_string(), |cron| cron.describe()),
            Rule::Interval(value, unit) => {
                let unit = match unit {
                    IntervalUnit::Seconds => "second",
                    IntervalUnit::Minutes => "minute",
                    IntervalUnit::Hours => "hour",
                    IntervalUnit::Days => "day",
                };
                if value.get() == 1 { format!("Every {unit}") } else { format!("Every {value} {unit}s") }
            }
            Rule::OneTime(at) => format!("Once, at {at}"),
        }
    }
}

impl Timetable {
    pub fn next_after(&self, after: Timestamp) -> Option<Timestamp> {
        let ms = match *self {
            Self::Cron(ref cron) => {
                let after = jiff::Timestamp::from_millisecond(after.unix_ms().cast_signed()).ok()?;
                cron.next_after(after)?.as_millisecond().try_into().ok()?
            }
            Self::Interval { period_ms, anchor } => {
                let (after, anchor) = (i128::from(after.unix_ms()), i128::from(anchor.unix_ms()));
                (after + i128::from(period_ms) - (after - anchor).rem_euclid(period_ms.into())).try_into().ok()?
            }
            Self::OneTime(at) => at.unix_ms(),
        };
        (after.unix_ms() < ms && ms <= Timestamp::MAX.unix_ms()).then(|| Timestamp::from_unix_ms(ms))
    }

    pub fn slots_after(&self, after: Timestamp) -> impl Iterator<Item = Timestamp> {
        iter::successors(self.next_after(after), |slot| self.next_after(*slot))
    }

    /// The slots at `from` and later.
    pub fn slots_from(&self, from: Timestamp) -> impl Iterator<Item = Timestamp> {
        self.slots_after(Timestamp::from_unix_ms(from.unix_ms().saturating_sub(1)))
    }

    /// The last slot up to `end`, given one that is. It halves the range, so a year of seconds takes 35 looks.
    pub fn last_until(&self, known: Timestamp, end: Timestamp) -> Timestamp {
        let (mut last, mut ceiling, mut probe) = (known, end, known);
        while last < ceiling {
            match self.next_after(probe).filter(|slot| *slot <= ceiling) {
                Some(slot) => last = slot,
                None => ceiling = probe,
            }
            probe = Timestamp::from_unix_ms(last.unix_ms().midpoint(ceiling.unix_ms()));
        }
        last
    }
}

/// The rules are those built into this program, so a stored zone needs no file and means the same on every host.
fn zone_named(name: &str) -> Result<TimeZone, Refusal> {
    TimeZoneDatabase::bundled().get(name).ok().filter(|zone| !zone.is_unknown()).ok_or_else(|| {
        ErrorCode::BadRequest.because(format!("timezone {name:?} does not exist; give a name such as Europe/Berlin"))
    })
}
