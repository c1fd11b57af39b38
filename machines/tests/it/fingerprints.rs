//! What makes two inputs the same.

use std::collections::BTreeMap;

use proptest::{collection, prelude::*};
use quittance_machines::{Fingerprint, JsonFlaw};
use serde_json::Value;

use crate::support::{fingerprint, for_all, json};

fn flaw(input: &str) -> Option<JsonFlaw> {
    Fingerprint::of(&"job".into(), &json(input)).err()
}

/// Its few letters make near misses common, and they are the ones that a parser trips on.
fn values() -> impl Strategy<Value = Value> {
    let letters = ['a', 'b', '1', '"', '\\', '/', ',', ':', ' ', ']', '}', '\0', '\n', 'é', '😀'];
    let text = collection::vec(proptest::sample::select(letters.to_vec()), 0..3).prop_map(String::from_iter);
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        (-2..12i64).prop_map(Value::from),
        any::<u64>().prop_map(Value::from),
        text.clone().prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 24, 4, move |inner| {
        prop_oneof![
            collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            collection::btree_map(text.clone(), inner, 0..4).prop_map(Value::from_iter),
        ]
    })
}

/// The same value with its keys rotated, every letter escaped and space between all tokens.
fn respell(value: &Value, turn: usize) -> String {
    let escaped = |text: &str| text.encode_utf16().map(|unit| format!("\\u{unit:04X}")).collect::<String>();
    let gap = [" ", "\t", "\r\n", ""][turn % 4];
    let list = |parts: Vec<String>| format!("{gap}{}{gap}", parts.join(&format!("{gap},{gap}")));
    match value {
        Value::String(text) => format!("\"{}\"", escaped(text)),
        Value::Array(items) => format!("[{}]", list(items.iter().map(|item| respell(item, turn + 1)).collect())),
        Value::Object(members) => {
            let member =
                |(key, item): (&String, _)| format!("\"{}\"{gap}:{gap}{}", escaped(key), respell(item, turn + 1));
            let mut members: Vec<_> = members.iter().map(member).collect();
            let by = turn % members.len().max(1);
            members.rotate_left(by);
            format!("{{{}}}", list(members))
        }
        literal => literal.to_string(),
    }
}

#[test]
fn reordered_nested_keys_are_the_same_input() {
    assert_eq!(fingerprint(r#"{"a":1,"b":{"x":1,"y":2}}"#), fingerprint(r#"{"b":{"y":2,"x":1},"a":1}"#));
}

#[test]
fn key_order_spacing_and_escapes_never_matter() {
    for_all((values(), 0..12usize), |(value, turn)| {
        let respelled = respell(&value, turn);
        prop_assert_eq!(&serde_json::from_str::<Value>(&respelled)?, &value);
        prop_assert_eq!(fingerprint(&format!(" {respelled}\n")), fingerprint(&value.to_string()));
        Ok(())
    });
}

#[test]
fn different_values_never_share_a_fingerprint() {
    let seen = std::cell::RefCell::new(BTreeMap::new());
    for_all(collection::vec(values(), 10), |values| {
        for value in values {
            let earlier = seen.borrow_mut().insert(fingerprint(&value.to_string()).to_string(), value.clone());
            prop_assert!(earlier.is_none_or(|earlier| earlier == value));
        }
        Ok(())
    });
}

#[test]
fn near_misses_are_different_inputs() {
    for (one, other) in [
        ("9007199254740992", "9007199254740993"),
        ("18446744073709551616", "18446744073709551617"),
        ("0.1", "0.10000000000000000001"),
        ("1e400", "1e401"),
        ("1", r#""1""#),
        ("null", r#""null""#),
        ("[]", "{}"),
        ("[1,2]", "[2,1]"),
        ("[1,2]", "[12]"),
        ("[[1],2]", "[[1,2]]"),
        (r#"["a","b"]"#, r#"{"a":"b"}"#),
        (r#"["ab",""]"#, r#"["a","b"]"#),
        (r#"{"a":null}"#, "{}"),
        (r#"{"b":1,"a":2}"#, r#"{"a":1,"b":2}"#),
        (r#""a b""#, r#""ab""#),
        (r#""\u00e9""#, r#""e\u0301""#),
    ] {
        assert_ne!(fingerprint(one), fingerprint(other), "{one} and {other}");
    }
}

#[test]
fn the_runtime_counts_and_cannot_run_into_the_input() {
    let of = |runtime: &str, input| Fingerprint::of(&runtime.into(), &json(input)).unwrap();
    assert_ne!(of("a", "1"), of("b", "1"));
    assert_ne!(of("a1", "2"), of("a", "12"));
}

#[test]
fn sixty_four_levels_are_taken_and_sixty_five_are_not() {
    for (open, close) in [("[", "]"), (r#"{"a":"#, "}")] {
        let nested = |depth: usize| format!("{}0{}", open.repeat(depth), close.repeat(depth));
        assert_eq!(flaw(&nested(64)), None);
        assert_eq!(flaw(&nested(65)), Some(JsonFlaw::TooDeep));
        assert_eq!(flaw(&nested(100_000)), Some(JsonFlaw::TooDeep));
    }
    assert_eq!(flaw(&format!("\"{}\"", "[".repeat(100))), None);
}

#[test]
fn a_repeated_key_is_refused_however_it_is_spelled() {
    for input in [r#"{"a":1,"a":1}"#, r#"{"a":1,"b":2,"a":3}"#, r#"[{"x":{"a":1,"\u0061":2}}]"#] {
        assert_eq!(flaw(input), Some(JsonFlaw::RepeatedKey), "{input}");
    }
    assert_eq!(flaw(r#"{"a":{"a":1},"A":[{"a":1},{"a":1}]}"#), None);
}

#[test]
fn half_a_surrogate_pair_is_refused() {
    for input in [r#""\ud83d""#, r#""\ude00""#, r#"["\ud83dx"]"#, r#"{"\ude00\ud83d":1}"#] {
        assert_eq!(flaw(input), Some(JsonFlaw::NotUnicode), "{input}");
    }
    assert_eq!(fingerprint(r#""\ud83d\ude00""#), fingerprint(r#""😀""#));
}

/// Stored commands are compared with new submissions, so a change here turns every repeat into a conflict.
#[test]
fn the_hashed_form_is_pinned() {
    let form =
        b"r\x03\0\0\0\0\0\0\0job{s\x01\0\0\0\0\0\0\0a[l\x03\0\0\0\0\0\0\x001.5]s\x01\0\0\0\0\0\0\0bs\0\0\0\0\0\0\0\0}";
    assert_eq!(fingerprint(r#"{"b":"","a":[1.5]}"#).to_string(), blake3::hash(form).to_string());
}

#[test]
fn a_payload_keeps_its_numbers_and_stays_out_of_logs() {
    let text = r#"{"password":18446744073709551617.10}"#;
    assert_eq!(serde_json::to_string(&json(text)).unwrap(), text);
    assert!(!format!("{:?}", json(text)).contains("password"));
}
