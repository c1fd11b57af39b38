//! When a schedule's slots are.

use quittance_engine::{ErrorCode, Result, Timestamp};
use quittance_workflows::arrangement::{
    api::preview,
    protocol::{Preview, Schedule},
};

use super::rig::refused;

fn slots(schedule: Schedule, zone: &str, after: &str, count: usize) -> Result<Vec<Timestamp>> {
    let request = Preview { schedule, timezone: Some(zone.into()), after: after.parse().ok(), count: Some(count) };
    preview(request).map(|preview| preview.times)
}

#[track_caller]
fn assert_slots(expression: &str, zone: &str, after: &str, expected: &str) {
    let expected: Vec<Timestamp> = expected.split(' ').map(|time| time.parse().unwrap()).collect();
    assert_eq!(slots(Schedule::cron(expression), zone, after, expected.len()).unwrap(), expected, "{expression}");
}

#[test]
fn a_fixed_time_in_a_gap_runs_once_at_the_gaps_end() {
    assert_slots("0 2 * * *", "America/New_York", "2025-03-09T06:30Z", "2025-03-09T07:00Z 2025-03-10T06:00Z");
    assert_slots("0,30 2,3 * * *", "America/New_York", "2025-03-09T06:30Z", "2025-03-09T07:00Z 2025-03-09T07:30Z");
    assert_slots("15 2 * * *", "Australia/Lord_Howe", "2025-10-04T00:00Z", "2025-10-04T15:30Z 2025-10-05T15:15Z");
    // Samoa left out the whole of 30 December 2011.
    assert_slots("0 12 * * *", "Pacific/Apia", "2011-12-29T22:00Z", "2011-12-30T10:00Z 2011-12-30T22:00Z");
}

#[test]
fn a_fixed_time_in_a_repeated_hour_runs_in_the_first_pass_only() {
    assert_slots("30 1 * * *", "America/New_York", "2021-11-07T04:00Z", "2021-11-07T05:30Z 2021-11-08T06:30Z");
    assert_slots("30 1 * * *", "America/New_York", "2021-11-07T06:10Z", "2021-11-08T06:30Z");
    assert_slots("*/30 1 * * *", "America/New_York", "2021-11-07T05:00Z", "2021-11-07T05:30Z 2021-11-08T06:00Z");
}

#[test]
fn a_star_for_the_hour_runs_in_both_passes_and_not_in_the_gap() {
    assert_slots("30 * * * *", "America/New_York", "2021-11-07T05:00Z", "2021-11-07T05:30Z 2021-11-07T06:30Z");
    assert_slots("@hourly", "America/New_York", "2021-11-07T04:30Z", "2021-11-07T05:00Z 2021-11-07T06:00Z");
    assert_slots("30 * * * *", "America/New_York", "2025-03-09T06:00Z", "2025-03-09T06:30Z 2025-03-09T07:30Z");
    assert_slots("0 * 29 2 *", "Europe/Berlin", "2025-01-01T00:00Z", "2028-02-28T23:00Z 2028-02-29T00:00Z");
}

#[test]
fn weekdays_are_those_of_the_schedules_own_zone() {
    assert_slots("0 7 * * 1-5", "Asia/Taipei", "2026-05-08T00:00Z", "2026-05-10T23:00Z");
}

#[test]
fn sunday_has_many_spellings_and_two_day_fields_are_ored() {
    for sunday in ["0 0 * * 0", "0 0 * * 7", "0 0 * * SUN", "0 0 * * Sunday", "@weekly", " 0 0 0 * * sun\t"] {
        assert_slots(sunday, "utc", "2026-05-01T00:00Z", "2026-05-03T00:00Z 2026-05-10T00:00Z");
    }
    assert_slots("0 0 13 may fri", "UTC", "2026-05-02T00:00Z", "2026-05-08T00:00Z 2026-05-13T00:00Z 2026-05-15T00:00Z");
    assert_slots("5/30 * * * * *", "UTC", "2026-05-01T00:00:04.999Z", "2026-05-01T00:00:05Z 2026-05-01T00:00:35Z");
}

#[test]
fn a_wrong_schedule_is_refused_with_its_reason() {
    for (expression, zone, reason) in [
        ("0 0 * * *", "Mars/Olympus", "\"Mars/Olympus\" does not exist"),
        ("0 0 * * *", "Etc/Unknown", "does not exist"),
        ("0 0 30 2 *", "UTC", "can never fire"),
        ("* * 31 4 *", "Europe/Berlin", "can never fire"),
        ("0 24 * * *", "UTC", "\"24\" as its hour field, which takes 0-23"),
        ("*/0 * * * *", "UTC", "as its minute field"),
        ("0 0 * * é", "UTC", "as its weekday field"),
        ("0 0 * *", "UTC", "has 4 fields"),
        ("0 0 0 * * * 2030", "UTC", "has 7 fields"),
        ("", "UTC", "has 0 fields"),
        ("@reboot", "UTC", "is none of @yearly"),
    ] {
        refused(slots(Schedule::cron(expression), zone, "", 1), ErrorCode::BadRequest, reason);
    }
    refused(slots(Schedule::cron("@daily"), "UTC", "", 1001), ErrorCode::TooLarge, "count");
}

#[test]
fn the_ends_of_time_give_no_slots() {
    assert_eq!(slots(Schedule::every_seconds(u64::MAX), "UTC", "", 3).unwrap(), []);
    for schedule in [Schedule::cron("* * * * * *"), Schedule::cron("@daily"), Schedule::every_seconds(1)] {
        assert_eq!(slots(schedule, "Pacific/Kiritimati", &Timestamp::MAX.to_string(), 3).unwrap(), []);
    }
}
