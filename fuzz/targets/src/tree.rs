//! A slow and plain account of when two JSON texts are the same value, to hold fingerprints against.

use std::{collections::BTreeMap, fmt};

use quittance_machines::MAX_JSON_DEPTH;
use serde::{
    Deserializer,
    de::{MapAccess, Visitor},
};
use serde_json::value::RawValue;

/// A JSON value whose numbers stay as they were written.
#[derive(Clone, Debug, PartialEq)]
pub enum Tree {
    Literal(String),
    Text(String),
    Array(Vec<Tree>),
    Object(BTreeMap<String, Tree>),
}

impl Tree {
    /// `None` if the valid JSON in `text` nests too deeply, repeats a key or is not Unicode.
    pub fn read(text: &str) -> Option<Self> {
        Self::read_at(text.trim(), 0)
    }

    fn read_at(text: &str, depth: usize) -> Option<Self> {
        let child = |raw: &RawValue| Self::read_at(raw.get(), depth + 1);
        Some(match text.bytes().next()? {
            b'[' | b'{' if depth == MAX_JSON_DEPTH => return None,
            b'[' => {
                let items: Vec<&RawValue> = serde_json::from_str(text).ok()?;
                Self::Array(items.into_iter().map(child).collect::<Option<_>>()?)
            }
            b'{' => {
                let mut members = BTreeMap::new();
                for (key, raw) in serde_json::Deserializer::from_str(text).deserialize_map(Members).ok()? {
                    members.insert(key, child(raw)?).is_none().then_some(())?;
                }
                Self::Object(members)
            }
            b'"' => Self::Text(serde_json::from_str(text).ok()?),
            _ => Self::Literal(text.into()),
        })
    }

    /// The same value with other spacing, every character escaped, and members in descending order.
    pub fn respelled(&self) -> String {
        let quoted = |text: &str| text.encode_utf16().map(|unit| format!("\\u{unit:04x}")).collect::<String>();
        match self {
            Self::Literal(literal) => literal.clone(),
            Self::Text(text) => format!("\"{}\"", quoted(text)),
            Self::Array(items) => {
                format!("[\n{}\t]", items.iter().map(Self::respelled).collect::<Vec<_>>().join("\r, "))
            }
            Self::Object(members) => {
                let member = |(key, value): (&String, &Self)| format!("\"{}\" :\t{}", quoted(key), value.respelled());
                format!("{{ {}\n}}", members.iter().rev().map(member).collect::<Vec<_>>().join(" ,"))
            }
        }
    }

    /// Turns the node that `path` leads to into a value that a careless encoding would confuse with it.
    pub fn nudge(&mut self, path: u64) {
        let (choice, rest) = (path as usize % 4, path / 4);
        let child = match self {
            Self::Array(items) => items.get_mut(choice),
            Self::Object(members) => members.values_mut().nth(choice),
            _ => None,
        };
        if let Some(child) = child {
            return child.nudge(rest);
        }
        *self = match self.clone() {
            Self::Literal(literal) => Self::Text(literal),
            Self::Text(text) => Self::Text(text + "\0"),
            Self::Array(items) if items.is_empty() => Self::Object(BTreeMap::new()),
            Self::Array(mut items) => {
                match (items.pop(), items.last_mut()) {
                    (Some(last), Some(Self::Array(inner))) => inner.push(last),
                    (Some(Self::Text(last)), Some(Self::Text(before))) => before.push_str(&last),
                    (last, _) => drop(items.splice(..0, last)),
                }
                Self::Array(items)
            }
            Self::Object(members) => {
                Self::Array(members.into_iter().flat_map(|(key, value)| [Self::Text(key), value]).collect())
            }
        };
    }
}

/// Keeps repeated keys, which a map would hide.
struct Members;

impl<'a> Visitor<'a> for Members {
    type Value = Vec<(String, &'a RawValue)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'a>>(self, mut map: M) -> Result<Self::Value, M::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}
