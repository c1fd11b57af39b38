//! W3C trace context.

use quittance_machines::TraceParent;

const EXAMPLE: &str = "00-0123456789abcdef0123456789abcdef-00000000000000a1-01";

#[test]
fn a_traceparent_is_written_as_it_was_read_and_a_later_version_as_far_as_it_is_understood() {
    for text in [EXAMPLE.to_owned(), format!(" {EXAMPLE}\n"), format!("cc{}-more", &EXAMPLE[2..])] {
        assert_eq!(text.parse::<TraceParent>().unwrap().to_string(), EXAMPLE);
    }
}

#[test]
fn a_malformed_traceparent_is_refused() {
    let with = |part: &str, other: &str| EXAMPLE.replacen(part, other, 1);
    let (no_trace, no_span) = (with("0123456789abcdef0123456789abcdef", &"0".repeat(32)), with("a1", "00"));
    let others = [with("00", "ff"), with("ab", "AB"), with("-01", "-+1"), with("a1", "é"), format!("{EXAMPLE}-more")];
    for text in others.into_iter().chain([no_trace, no_span, EXAMPLE[..52].into(), String::new()]) {
        assert!(text.parse::<TraceParent>().is_err(), "{text}");
    }
}
