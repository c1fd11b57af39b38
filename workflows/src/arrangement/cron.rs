//! A cron expression in a time zone. croner matches wall-clock times, and daylight saving is dealt with here.

use croner::{Cron, errors::CronError, parser::CronParser};
use jiff::{
    SignedDuration, Timestamp,
    civil::DateTime,
    tz::{AmbiguousOffset, TimeZone},
};
use quittance_engine::{ErrorCode, Refusal};

const NICKNAMES: &str = "@yearly, @annually, @monthly, @weekly, @daily, @midnight and @hourly";

pub(super) struct ZonedCron {
    cron: Cron,
    zone: TimeZone,
}

impl ZonedCron {
    pub fn new(expression: &str, zone: TimeZone) -> Result<Self, Refusal> {
        let invalid = |why: &str| ErrorCode::BadRequest.because(format!("the cron expression {expression:?} {why}"));
        let fields = expression.split_whitespace().count();
        let is_nickname = fields == 1 && expression.trim_start().starts_with('@');
        if !is_nickname && !(5..=6).contains(&fields) {
            let takes = "it takes 5 (minute, hour, day, month, weekday), or 6 with leading seconds";
            return Err(invalid(&format!("has {fields} fields; {takes}")));
        }
        let cron = parse(expression).map_err(|error| match is_nickname {
            true => invalid(&format!("is none of {NICKNAMES}")),
            false => invalid(&flaw(expression, &error)),
        })?;
        Ok(Self { cron, zone })
    }

    pub fn describe(&self) -> String {
        self.cron.describe().trim_end_matches('.').into()
    }

    pub fn next_after(&self, after: Timestamp) -> Option<Timestamp> {
        let after = Timestamp::from_second(after.as_second()).ok()?;
        let is_every_hour = (0..24).all(|hour| self.cron.pattern.hour_match(hour) == Ok(true));
        if is_every_hour { self.next_on_the_clock(after) } else { self.next_fixed_time(after) }
    }

    /// Whenever the clock shows a match: in both passes of a repeated hour, and not in a gap.
    fn next_on_the_clock(&self, after: Timestamp) -> Option<Timestamp> {
        let (mut after, mut offset) = (after, self.zone.to_offset(after));
        let mut transitions = self.zone.following(after);
        loop {
            let candidate = offset.to_timestamp(self.next_match(offset.to_datetime(after))?).ok()?;
            let Some(transition) = transitions.next().filter(|change| change.timestamp() <= candidate) else {
                return Some(candidate);
            };
            after = transition.timestamp().checked_sub(SignedDuration::from_secs(1)).ok()?;
            offset = transition.offset();
        }
    }

    /// Once for each match: at the end of a gap, and in the first pass of a repeated hour.
    fn next_fixed_time(&self, after: Timestamp) -> Option<Timestamp> {
        let mut wall = self.zone.to_datetime(after);
        loop {
            wall = self.next_match(wall)?;
            let ambiguous = self.zone.to_ambiguous_timestamp(wall);
            let is_in_gap = matches!(ambiguous.offset(), AmbiguousOffset::Gap { .. });
            let earlier = ambiguous.earlier().ok()?;
            let instant = if is_in_gap { self.zone.following(earlier).next()?.timestamp() } else { earlier };
            if instant > after {
                return Some(instant);
            }
        }
    }

    fn next_match(&self, after: DateTime) -> Option<DateTime> {
        self.cron.find_next_occurrence(&after, false).ok()
    }
}

/// It takes `5/15` for `5-59/15` and `Monday` for `mon`, as many crons do.
fn parse(expression: &str) -> Result<Cron, CronError> {
    const NAMES: &str = "sunday monday tuesday wednesday thursday friday saturday \
        january february march april june july august september october november december";
    let mut expression = expression.to_ascii_lowercase();
    if expression.contains(char::is_alphabetic) {
        expression = NAMES.split(' ').fold(expression, |text, name| text.replace(name, &name[..3]));
    }
    CronParser::builder().sloppy_ranges(true).build().parse(&expression)
}

/// croner does not say which field is wrong, so each is tried alone.
fn flaw(expression: &str, error: &CronError) -> String {
    const FIELDS: [(&str, &str); 6] = [
        ("second", "0-59"),
        ("minute", "0-59"),
        ("hour", "0-23"),
        ("day", "1-31"),
        ("month", "1-12 or jan-dec"),
        ("weekday", "0-7 or sun-sat"),
    ];
    let wrong = expression.split_whitespace().rev().zip((0..FIELDS.len()).rev()).find(|&(field, place)| {
        let mut alone = ["*"; FIELDS.len()];
        alone[place] = field;
        parse(&alone.join(" ")).is_err()
    });
    wrong.map_or_else(
        || format!("is invalid: {error}"),
        |(field, place)| {
            let (name, values) = FIELDS[place];
            format!("has {field:?} as its {name} field, which takes {values}, in lists, rising ranges and steps")
        },
    )
}
