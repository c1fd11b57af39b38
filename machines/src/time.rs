//! Wall-clock instants as plain values.

use std::{borrow::Cow, fmt, str::FromStr, time::Duration};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// An instant from 1970 to 9999, to the millisecond. It is RFC 3339 in JSON and a number in the store.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp(u64);

impl Timestamp {
    /// The last instant that can be written in every time zone.
    pub const MAX: Self = Self(253_402_207_200_000);

    /// The instant so many milliseconds after 1970 began, or [`Self::MAX`].
    pub fn from_unix_ms(ms: u64) -> Self {
        Self(ms.min(Self::MAX.0))
    }

    /// Milliseconds since 1970 began.
    pub fn unix_ms(self) -> u64 {
        self.0
    }

    /// A later instant, stopping at [`Self::MAX`].
    pub fn plus_ms(self, ms: u64) -> Self {
        Self::from_unix_ms(self.0.saturating_add(ms))
    }

    /// Like [`Self::plus_ms`], rounding up.
    pub fn plus(self, time: Duration) -> Self {
        self.plus_ms(time.as_nanos().div_ceil(1_000_000).try_into().unwrap_or(u64::MAX))
    }

    /// The time left until `later`, or zero if it has passed.
    pub fn until(self, later: Self) -> Duration {
        Duration::from_millis(later.0.saturating_sub(self.0))
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let instant = jiff::Timestamp::from_millisecond(self.0.cast_signed()).unwrap_or(jiff::Timestamp::MAX);
        write!(f, "{instant:.3}")
    }
}

impl FromStr for Timestamp {
    type Err = jiff::Error;

    /// Rounds up, so that "not before" is never early.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let nanoseconds = u128::try_from(text.parse::<jiff::Timestamp>()?.as_nanosecond()).unwrap_or(0);
        Ok(Self::from_unix_ms(u64::try_from(nanoseconds.div_ceil(1_000_000)).unwrap_or(u64::MAX)))
    }
}

impl Serialize for Timestamp {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() { serializer.collect_str(self) } else { serializer.serialize_u64(self.0) }
    }
}

impl<'de> Deserialize<'de> for Timestamp {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if !deserializer.is_human_readable() {
            return u64::deserialize(deserializer).map(Self::from_unix_ms);
        }
        let text = String::deserialize(deserializer)?;
        text.parse().map_err(|_| de::Error::custom("expected an RFC 3339 instant, such as 2030-01-31T09:00:00Z"))
    }
}

impl JsonSchema for Timestamp {
    fn schema_name() -> Cow<'static, str> {
        "Timestamp".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string", "format": "date-time" })
    }
}
