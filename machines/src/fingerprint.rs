//! The identity of a command's input.

use std::{borrow::Cow, fmt, ops::Range};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::{Json, RuntimeName};

/// How deeply arrays and objects may nest in an input.
pub const MAX_JSON_DEPTH: usize = 64;

/// A BLAKE3 hash of a runtime and an input. Key order, spacing and the choice of escapes do not count.
/// Numbers count as they are written, so two that differ never share a fingerprint.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fingerprint([u8; 32]);

/// Why valid JSON has no fingerprint.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum JsonFlaw {
    /// It nests past [`MAX_JSON_DEPTH`].
    #[error("nests deeper than the limit of {MAX_JSON_DEPTH}")]
    TooDeep,
    /// Readers disagree on which of two equal keys wins.
    #[error("has the same key twice in one object")]
    RepeatedKey,
    /// An escape names half of a surrogate pair.
    #[error("has a string that is not valid Unicode")]
    NotUnicode,
}

impl Fingerprint {
    /// For what is known by its name alone.
    pub const NONE: Self = Self([0; 32]);

    /// The fingerprint of `input` for `runtime`.
    pub fn of(runtime: &RuntimeName, input: &Json) -> Result<Self, JsonFlaw> {
        Self::with(runtime, input, None)
    }

    /// The same, for a command whose identity has `more` to it, such as an answer.
    pub fn with(runtime: &RuntimeName, input: &Json, more: Option<&Json>) -> Result<Self, JsonFlaw> {
        let mut form = NormalForm { rest: input.as_str(), bytes: Vec::with_capacity(input.as_str().len() + 64) };
        form.text(b'r', runtime.as_str());
        form.value(0)?;
        if let Some(more) = more {
            form.rest = more.as_str();
            form.value(0)?;
        }
        Ok(Self(blake3::hash(&form.bytes).into()))
    }
}

/// Rewrites valid JSON as tagged, length-prefixed bytes with sorted members. `serde_json` cannot do this
/// without rounding numbers, short of a feature that would change it for the whole of an embedder's build.
struct NormalForm<'a> {
    rest: &'a str,
    bytes: Vec<u8>,
}

impl<'a> NormalForm<'a> {
    fn value(&mut self, depth: usize) -> Result<(), JsonFlaw> {
        match self.next_token() {
            Some(b'[' | b'{') if depth == MAX_JSON_DEPTH => return Err(JsonFlaw::TooDeep),
            Some(b'[') => self.array(depth + 1)?,
            Some(b'{') => self.object(depth + 1)?,
            Some(b'"') => drop(self.string()?),
            _ => {
                let length = self.rest.find([',', ']', '}', ' ', '\t', '\n', '\r']).unwrap_or(self.rest.len());
                let literal = self.take(length);
                self.text(b'l', literal);
            }
        }
        Ok(())
    }

    fn array(&mut self, depth: usize) -> Result<(), JsonFlaw> {
        self.bracket();
        while !matches!(self.next_token(), None | Some(b']' | b'}')) {
            self.value(depth)?;
        }
        self.bracket();
        Ok(())
    }

    fn object(&mut self, depth: usize) -> Result<(), JsonFlaw> {
        self.bracket();
        let first = self.bytes.len();
        let mut members: Vec<(Cow<'a, str>, Range<usize>)> = Vec::new();
        while self.next_token() == Some(b'"') {
            let start = self.bytes.len() - first;
            let key = self.string()?;
            self.value(depth)?;
            members.push((key, start..self.bytes.len() - first));
        }
        if !members.is_sorted_by(|a, b| a.0 < b.0) {
            members.sort_unstable_by(|a, b| a.0.cmp(&b.0));
            if members.windows(2).any(|pair| pair[0].0 == pair[1].0) {
                return Err(JsonFlaw::RepeatedKey);
            }
            let unsorted = self.bytes.split_off(first);
            members.into_iter().for_each(|(_, span)| self.bytes.extend_from_slice(&unsorted[span]));
        }
        self.bracket();
        Ok(())
    }

    fn string(&mut self) -> Result<Cow<'a, str>, JsonFlaw> {
        let mut strings = serde_json::Deserializer::from_str(self.rest).into_iter::<Text<'a>>();
        let Some(Ok(Text(text))) = strings.next() else { return Err(JsonFlaw::NotUnicode) };
        self.take(strings.byte_offset());
        self.text(b's', &text);
        Ok(text)
    }

    fn bracket(&mut self) {
        let bracket = self.take(1);
        self.bytes.extend_from_slice(bracket.as_bytes());
    }

    fn text(&mut self, tag: u8, text: &str) {
        self.bytes.push(tag);
        self.bytes.extend_from_slice(&(text.len() as u64).to_le_bytes());
        self.bytes.extend_from_slice(text.as_bytes());
    }

    /// The first byte of the next token. The text is valid, so its separators say nothing.
    fn next_token(&mut self) -> Option<u8> {
        self.rest = self.rest.trim_start_matches([',', ':', ' ', '\t', '\n', '\r']);
        self.rest.bytes().next()
    }

    fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at_checked(length).unwrap_or((self.rest, ""));
        self.rest = rest;
        taken
    }
}

#[derive(Deserialize)]
#[serde(transparent)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        blake3::Hash::from(self.0).fmt(f)
    }
}

impl Serialize for Fingerprint {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() { serializer.collect_str(self) } else { serializer.serialize_bytes(&self.0) }
    }
}

impl<'de> Deserialize<'de> for Fingerprint {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if !deserializer.is_human_readable() {
            return serde_bytes::deserialize(deserializer).map(Self);
        }
        let hash = blake3::Hash::from_hex(String::deserialize(deserializer)?);
        hash.map(|hash| Self(hash.into())).map_err(|_| de::Error::custom("expected 64 hexadecimal digits"))
    }
}

impl JsonSchema for Fingerprint {
    fn schema_name() -> Cow<'static, str> {
        "Fingerprint".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string", "pattern": "^[0-9a-f]{64}$" })
    }
}
