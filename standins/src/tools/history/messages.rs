//! A task's messages, a page or a part at a time.
//!
//! Those of a stand-in's work come from its own log. Its transcript would show prompts, with their memories.

use quittance_engine::{
    Engine, Error, Result, Seq, Timestamp,
    limits::PAGE_ITEMS,
    machines::{Machine, SmolStr},
    read::{self, Page, TranscriptItem},
    request::GetTranscript,
};

use super::{ReadTask, access::Span};
use crate::{
    Id, api,
    event::EventMachine,
    is_default,
    prompt::{self, Excerpt},
    records::{Records, encoded},
    tools::Actor,
    work::{self, Message, Work},
};

const MESSAGES_A_PAGE: usize = 50;
const PREVIEW_BYTES: usize = 2000;
const PART_BYTES: usize = 16 << 10;
const EVENTS_A_MESSAGE: usize = 10;

crate::messages! {
    pub struct Said {
        message_id: String,
        kind: SmolStr,
        at: Timestamp,
        text: String,
        /// Where the rest of its text begins.
        #[serde(default, skip_serializing_if = "is_default")]
        next_offset: Option<usize>,
        /// Even the whole of it is less than was said.
        #[serde(default, skip_serializing_if = "is_default")]
        source_content_may_be_incomplete: bool,
    }
}

impl ReadTask {
    pub(super) fn of_work(
        &self,
        mut records: &read::Records<'_>,
        actor: &Actor,
        work: Seq,
        span: Span,
    ) -> Result<Page<Said>> {
        let number = |id: &str| id.parse::<u64>().map_err(|_| no_such_message());
        let only = self.message_id.as_deref().map(number).transpose()?;
        let cursor = only.map(|only| only.saturating_add(1).to_string()).or(self.cursor.clone());
        let (mut has_passed_span, own) = (false, records.stored::<Work>(work)?);
        let show = |number, message: Message| {
            has_passed_span |= span.begins_after(message.at);
            span.has(message.at).then(|| Ok((said_in_work(records, actor, number, message)?, 0))).transpose()
        };
        let page = work::numbered_messages(
            records,
            (work, &own),
            cursor.as_deref(),
            only.map_or(MESSAGES_A_PAGE, |_| 1),
            show,
        )?;
        self.cut(Page { next_cursor: page.next_cursor.filter(|_| !has_passed_span), ..page })
    }

    /// An item has the time of the command that began its turn.
    pub(super) async fn of_transcript(&self, engine: &Engine, span: Span) -> Result<Page<Said>> {
        let request = |cursor, limit| GetTranscript { task_id: self.task_id.clone(), cursor, limit: Some(limit) };
        let page = match &self.message_id {
            None => engine.transcript(request(self.cursor.clone(), MESSAGES_A_PAGE)).await?,
            Some(id) => {
                let mut cursor = TranscriptItem::cursor_after_turn_of(id);
                let turn = id.split_inclusive(':').next().unwrap_or_default();
                loop {
                    let within_turn = cursor.filter(|cursor| cursor.starts_with(turn)).ok_or_else(no_such_message)?;
                    let mut page = engine.transcript(request(Some(within_turn), PAGE_ITEMS)).await?;
                    page.items.retain(|item| item.id == *id);
                    cursor = page.next_cursor.take();
                    if !page.items.is_empty() {
                        break page;
                    }
                }
            }
        };
        let dated = api::read(engine, move |records| {
            let (mut items, mut next_cursor) = (Vec::new(), page.next_cursor);
            for item in page.items.into_iter().rev() {
                let (at, origin) = records.submission(Seq(item.command_seq()))?;
                // A stand-in's arrangement may run in any task, and its prompt has its memories.
                let is_private = item.kind == "user" && origin.is_some_and(|origin| origin.kind == Work::KIND);
                next_cursor.take_if(|_| span.begins_after(at));
                let TranscriptItem { id: message_id, kind, text, provisional, .. } = item;
                let text = text.unwrap_or_default();
                let is_shown = span.has(at) && !is_private && (kind.as_str(), text.as_str()) != ("result", "null");
                let said = Said {
                    message_id,
                    kind,
                    at,
                    text,
                    next_offset: None,
                    source_content_may_be_incomplete: provisional,
                };
                items.extend(is_shown.then_some(said));
            }
            Ok(Page { items, next_cursor })
        });
        self.cut(dated.await?)
    }

    /// Leaves the beginning of each message, or the part that was asked for of one.
    fn cut(&self, mut page: Page<Said>) -> Result<Page<Said>> {
        let (mut offset, mut bytes) = (0, PREVIEW_BYTES);
        if let Some(id) = &self.message_id {
            page.items.retain(|said| said.message_id == *id);
            page.items.first().ok_or_else(no_such_message)?;
            (offset, bytes, page.next_cursor) = (self.offset, PART_BYTES, None);
        }
        for said in &mut page.items {
            let rest = said
                .text
                .get(offset..)
                .ok_or_else(|| Error::bad_request("offset is not a nextOffset of this message"))?;
            let part = prompt::beginning(rest, bytes);
            (said.next_offset, said.text) = ((part.len() < rest.len()).then_some(offset + part.len()), part.into());
        }
        Ok(page)
    }
}

/// The events that came with it follow its text, as far as their sources are still connected.
fn said_in_work(mut records: &read::Records<'_>, actor: &Actor, number: u64, message: Message) -> Result<Said> {
    let mut is_incomplete = message.is_cut() || message.record_ids.len() > EVENTS_A_MESSAGE;
    let mut lines = vec![message.text];
    for seq in message.record_ids.iter().filter_map(Id::seq::<EventMachine>).take(EVENTS_A_MESSAGE) {
        let excerpt =
            actor.may_read(&records.stored(seq)?).then(|| Excerpt::of(&mut records, seq, PART_BYTES)).transpose()?;
        is_incomplete |= excerpt.as_ref().is_none_or(|excerpt| excerpt.truncated);
        lines.extend(excerpt.map(|excerpt| encoded(&excerpt)).transpose()?.map(|json| json.as_str().into()));
    }
    Ok(Said {
        message_id: number.to_string(),
        kind: encoded(&message.kind)?.decode().unwrap_or_default(),
        at: message.at,
        text: lines.join("\n").trim().into(),
        next_offset: None,
        source_content_may_be_incomplete: is_incomplete,
    })
}

fn no_such_message() -> Error {
    Error::not_found("such message among those that you may read")
}
