//! Instants in text and in arithmetic.

use std::time::Duration;

use proptest::prelude::*;
use quittance_machines::Timestamp;

use crate::support::{at, for_all};

fn parse(text: &str) -> Timestamp {
    text.parse().unwrap()
}

#[test]
fn an_instant_is_written_in_utc_to_the_millisecond() {
    assert_eq!(serde_json::to_string(&at(0)).unwrap(), r#""1970-01-01T00:00:00.000Z""#);
    assert_eq!(at(1_700_000_000_120).to_string(), "2023-11-14T22:13:20.120Z");
    assert_eq!(parse("2023-11-15T06:13:20.12+08:00"), at(1_700_000_000_120));
}

#[test]
fn a_fraction_of_a_millisecond_rounds_up_so_that_nothing_is_early() {
    assert_eq!(parse("1970-01-01T00:00:00.000000001Z"), at(1));
    assert_eq!(parse("1970-01-01T00:00:00.001Z"), at(1));
}

#[test]
fn arithmetic_and_parsing_stop_at_both_ends() {
    assert_eq!(parse("1969-07-20T20:17:00Z"), at(0));
    assert_eq!(at(5).plus_ms(u64::MAX), Timestamp::MAX);
    assert_eq!(parse(&Timestamp::MAX.to_string()), Timestamp::MAX);
    assert_eq!((at(5).until(at(7)), at(7).until(at(5))), (Duration::from_millis(2), Duration::ZERO));
}

#[test]
fn what_is_not_an_instant_is_refused_with_an_example() {
    for text in ["tomorrow", "2030-01-31", "2030-01-31T09:00:00", "2030-02-30T09:00:00Z", ""] {
        let error = serde_json::from_value::<Timestamp>(text.into()).unwrap_err().to_string();
        assert!(error.contains("RFC 3339") && error.contains("2030-01-31T09:00:00Z"), "{text}: {error}");
    }
}

#[test]
fn every_instant_survives_json_and_the_store() {
    for_all((0..=Timestamp::MAX.unix_ms()).prop_map(at), |instant| {
        prop_assert_eq!(serde_json::from_str::<Timestamp>(&serde_json::to_string(&instant)?)?, instant);
        prop_assert_eq!(rmp_serde::from_slice::<Timestamp>(&rmp_serde::to_vec(&instant)?)?, instant);
        Ok(())
    });
}
