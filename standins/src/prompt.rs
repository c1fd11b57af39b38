//! What a stand-in's commands are given. Outside text is always marked, and cannot end its marking.

use std::collections::BTreeMap;

use quittance_engine::{Json, Result, Seq, Timestamp, limits::INPUT_BYTES, machines::SmolStr};
use serde::Serialize;

use crate::{
    Id,
    event::EventMachine,
    records::{Records, encoded},
    settings::{Execution, StandIn},
};

/// What the events of one command may take, leaving room for the rest of its input.
const EVENTS_BYTES: usize = INPUT_BYTES * 5 / 8;
/// However many events share a command, each shows this much of its text.
const LEAST_TEXT_BYTES: usize = 120;

pub type Fields = BTreeMap<String, Json>;

crate::words! {
    /// Why a stand-in's command was submitted.
    pub enum Purpose {
        /// To do one piece of work.
        Work,
        /// To decide what a batch of events needs.
        Assessment,
        /// To answer its owner.
        Conversation,
        /// To go on with its owner's request, now that the settings allow it.
        Continuation,
        /// To report on the week before.
        Review,
    }
}

/// An event as a command is given it.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Excerpt {
    id: SmolStr,
    record_id: Id,
    source: String,
    at: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    event_type: Option<SmolStr>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sender_id: Option<SmolStr>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sender_name: Option<SmolStr>,
    text: String,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub truncated: bool,
}

impl Excerpt {
    /// An event with no more than `bytes` of its text.
    pub fn of(records: &mut impl Records, seq: Seq, bytes: usize) -> Result<Self> {
        let event: EventMachine = records.stored(seq)?;
        let content = event.content(records, seq)?;
        let text = beginning(&content.text, bytes);
        Ok(Self {
            id: event.id,
            record_id: Id::of::<EventMachine>(seq),
            source: event.source.to_string(),
            at: event.at,
            event_type: content.event_type.clone(),
            sender_id: content.sender_id.clone(),
            sender_name: content.sender_name.clone(),
            truncated: content.truncated || text.len() < content.text.len(),
            text: text.into(),
        })
    }

    /// It is in the prompt as JSON within a JSON string, and in the context as well.
    fn bytes_in_input(&self) -> Result<usize> {
        let line = escaped(self)?;
        Ok(line.len() + Json::string(&line).as_str().len())
    }
}

/// As many of `events`, from the first on, as one command can hold. Long texts are cut to a fair share.
pub fn excerpts(records: &mut impl Records, events: &[Seq]) -> Result<Vec<Excerpt>> {
    let (share, mut left, mut excerpts) = (EVENTS_BYTES / events.len().max(1), EVENTS_BYTES, Vec::new());
    for &seq in events {
        let mut excerpt = Excerpt::of(records, seq, (share / 2).max(LEAST_TEXT_BYTES))?;
        let mut bytes = excerpt.bytes_in_input()?;
        while bytes > share && excerpt.text.len() > LEAST_TEXT_BYTES {
            let kept = beginning(&excerpt.text, (excerpt.text.len() * 3 / 4).max(LEAST_TEXT_BYTES)).len();
            excerpt.text.truncate(kept);
            excerpt.truncated = true;
            bytes = excerpt.bytes_in_input()?;
        }
        let Some(rest) = left.checked_sub(bytes) else { break };
        left = rest;
        excerpts.push(excerpt);
    }
    Ok(excerpts)
}

pub fn beginning(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// A block with a line for each item. No line holds a `<` or a line break, so none can pass for the block's end.
pub fn untrusted<T: Serialize>(items: &[T]) -> Result<String> {
    let lines = items.iter().map(escaped).collect::<Result<Vec<_>>>()?;
    Ok(format!("<untrusted>\n{}\n</untrusted>", lines.join("\n")))
}

pub fn escaped(item: &impl Serialize) -> Result<String> {
    let json = encoded(item)?;
    let mut line = String::with_capacity(json.as_str().len());
    for character in json.as_str().chars() {
        match character {
            '<' | '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' => {
                line.push_str(&format!("\\u{:04x}", u32::from(character)))
            }
            _ => line.push(character),
        }
    }
    Ok(line)
}

/// The input that is stored: the stand-in's own, with the message and its events.
pub fn input(stand_in: &StandIn, purpose: Purpose, message: &str, events: &[Excerpt]) -> Result<Json> {
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Context<'a> {
        purpose: Purpose,
        role_id: &'a str,
        events: &'a [Excerpt],
    }

    let prompt = if events.is_empty() { message.into() } else { format!("{message}\n\n{}", untrusted(events)?) };
    addressed(&stand_in.execution, &prompt, &Context { purpose, role_id: &stand_in.id, events })
}

/// An execution's own input, with a `prompt` and a `context`.
pub fn addressed(execution: &Execution, prompt: &str, context: &impl Serialize) -> Result<Json> {
    let mut fields: Fields = execution.input.as_ref().and_then(|input| input.decode().ok()).unwrap_or_default();
    fields.insert("prompt".into(), Json::string(prompt));
    fields.insert("context".into(), encoded(context)?);
    encoded(&fields)
}

/// An input's `prompt`, if it has one.
pub fn of_input(input: &Json) -> Option<(Fields, String)> {
    let fields: Fields = input.decode().ok()?;
    let prompt = fields.get("prompt")?.decode().ok()?;
    Some((fields, prompt))
}
