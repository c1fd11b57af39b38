//! Searches for messages, and turns them into events.

use quittance_engine::{Timestamp, limits::ID_BYTES, machines::SmolStr};
use quittance_standins::provider::{Event, Problem, ProviderError, ProviderResult, Source};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    dws::{Dws, PAGE_SIZE, Paging},
    manifest::{CONTACT, DIRECT_MESSAGE, GROUP, MENTION},
};
use crate::decoding::{encode, latest_meant_by};

/// A hundred of these fit in a page.
const TEXT_BYTES: usize = 32 << 10;
/// DingTalk writes times in China's, and does not say so.
const CHINA: &str = "+08:00";

/// Whose messages a source has.
#[derive(Clone, Copy)]
pub(super) enum Scope<'a> {
    Group(&'a str),
    Contact(&'a str),
    AllContacts,
}

/// One page of a span of time.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Window {
    pub start: Timestamp,
    pub end: Timestamp,
    pub cursor: String,
}

/// Which of a scope's messages are wanted.
pub(super) enum Wanted<'a> {
    /// In a group, only those that mention the owner.
    ForTheOwner,
    /// All, or all that have these words.
    Matching(Option<&'a str>),
}

pub(super) struct Found {
    /// Oldest first.
    pub events: Vec<Event>,
    pub next: Option<Window>,
    /// Whether the answer had no messages at all, those outside the scope included.
    pub was_empty: bool,
}

/// An event's payload: where a reply goes.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Chat {
    pub open_conversation_id: String,
    pub title: Option<String>,
    pub single_chat: Option<bool>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page {
    #[serde(flatten)]
    paging: Paging,
    conversation_messages_list: Option<Vec<Conversation>>,
}

#[derive(Deserialize)]
struct Conversation {
    #[serde(flatten)]
    chat: Chat,
    messages: Option<Vec<Message>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Message {
    open_message_id: SmolStr,
    create_time: Value,
    content: Option<String>,
    sender_open_ding_talk_id: Option<SmolStr>,
    /// A name, or an object that has one.
    #[serde(default)]
    sender: Value,
    #[serde(default)]
    quoted_message: Value,
    open_conv_thread_id: Option<SmolStr>,
}

impl<'a> Scope<'a> {
    pub fn of(source: &'a Source) -> ProviderResult<Self> {
        // To dws, a comma makes a list and a blank makes no filter, and either would widen the source.
        let is_one = !source.id.trim().is_empty() && !source.id.contains(',') && !source.is_wildcard();
        match source.kind.as_str() {
            CONTACT if source.is_wildcard() => Ok(Self::AllContacts),
            CONTACT if is_one => Ok(Self::Contact(&source.id)),
            GROUP if is_one => Ok(Self::Group(&source.id)),
            _ => Err(ProviderError::new(
                Problem::BadRequest,
                "a source's id is a group's openConversationId, a contact's openDingTalkId, or * for all contacts",
            )),
        }
    }

    /// A search by sender also finds what they said in groups, so nothing rests on the service's filter.
    pub fn holds(self, chat: &Chat, sender: Option<&str>) -> bool {
        match self {
            Self::Group(id) => chat.open_conversation_id == id && chat.single_chat != Some(true),
            Self::Contact(id) => chat.single_chat == Some(true) && sender == Some(id),
            Self::AllContacts => chat.single_chat == Some(true),
        }
    }
}

pub(super) async fn find(
    dws: &Dws<'_>,
    scope: Scope<'_>,
    wanted: Wanted<'_>,
    window: &Window,
) -> ProviderResult<Found> {
    let (start, end) = (window.start.to_string(), window.end.to_string());
    let mut arguments =
        vec![("start", start.as_str()), ("end", &end), ("limit", PAGE_SIZE), ("cursor", &window.cursor)];
    match scope {
        Scope::Group(id) => arguments.push(("group", id)),
        Scope::Contact(id) => arguments.push(("sender", id)),
        Scope::AllContacts => {}
    }
    if let Wanted::Matching(Some(words)) = wanted {
        arguments.push(("words", words));
    }
    let (operation, event_type) = match (wanted, scope) {
        (Wanted::ForTheOwner, Scope::Group(_)) => ("mentions", Some(MENTION)),
        (Wanted::ForTheOwner, _) => ("search", Some(DIRECT_MESSAGE)),
        (Wanted::Matching(_), _) => ("search", None),
    };
    let page: Page = dws.read(operation, &arguments).await?;
    let next = page.paging.after(&window.cursor)?.map(|cursor| Window { cursor, ..window.clone() });
    let mut found = Found { events: Vec::new(), next, was_empty: true };
    for Conversation { chat, messages } in page.conversation_messages_list.into_iter().flatten() {
        for message in messages.into_iter().flatten() {
            found.was_empty = false;
            if scope.holds(&chat, message.sender_open_ding_talk_id.as_deref()) {
                found.events.push(Event { event_type: event_type.map(Into::into), ..message.into_event(&chat)? });
            }
        }
    }
    found.events.sort_by_key(|event| event.at);
    Ok(found)
}

impl Message {
    fn into_event(self, chat: &Chat) -> ProviderResult<Event> {
        let unreadable = || format!("dws gave message {:?} a createTime that is not a time", self.open_message_id);
        let at = time(&self.create_time).ok_or_else(|| ProviderError::new(Problem::BadData, unreadable()))?;
        let mut text = self.content.unwrap_or_default();
        let truncated = text.len() > TEXT_BYTES;
        text.truncate(text.floor_char_boundary(TEXT_BYTES));
        let name = self.sender.as_str().or(self.sender["name"].as_str());
        let name = name.and_then(|name| name.get(..name.floor_char_boundary(ID_BYTES)));
        let given = |text: Option<&str>| text.filter(|text| !text.is_empty()).map(SmolStr::from);
        Ok(Event {
            sender_id: given(self.sender_open_ding_talk_id.as_deref()),
            sender_name: given(name),
            quoted_message_id: given(self.quoted_message["openMessageId"].as_str()),
            topic_id: given(self.open_conv_thread_id.as_deref()),
            truncated,
            payload: Some(encode(chat)?),
            ..Event::new(self.open_message_id, text, latest_meant_by(at))
        })
    }
}

/// `2030-01-31 17:00:00`, RFC 3339, or milliseconds since 1970.
fn time(written: &Value) -> Option<Timestamp> {
    let Some(text) = written.as_str() else { return written.as_u64().map(Timestamp::from_unix_ms) };
    let in_china = || format!("{text}{CHINA}").parse().ok();
    text.parse().map(Timestamp::from_unix_ms).ok().or_else(|| text.parse().ok()).or_else(in_china)
}
