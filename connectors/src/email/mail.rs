//! A mail as it was read, and the event that it becomes.

use std::{fmt, str::FromStr};

use quittance_engine::{Timestamp, machines::SmolStr};
use quittance_standins::provider::{Event, Position, ProviderError};

use super::{
    NAME_BYTES, bad_request, encode,
    mime::{Body, Head},
};

pub(super) const RECEIVED: &str = "mail.received";

/// `UIDVALIDITY:UID`.
#[derive(Clone, Copy)]
pub(super) struct MailId {
    pub validity: u32,
    pub uid: u32,
}

pub(super) struct Mail {
    pub id: MailId,
    /// When the server received it.
    pub at: Timestamp,
    pub head: Head,
    pub body: Body,
}

impl Mail {
    pub fn into_event(self) -> Event {
        let Self { id, at, head, body } = self;
        let text = [head.subject.as_str(), &body.marked_text()].join("\n\n");
        let root = head.references.first().or(head.in_reply_to.as_ref()).or(head.message_id.as_ref());
        Event {
            event_type: Some(RECEIVED.into()),
            sender_id: head.from.first().map(SmolStr::from),
            sender_name: head.from_name.as_ref().map(SmolStr::from),
            quoted_message_id: head.in_reply_to.as_deref().map(short_id),
            topic_id: root.map(|root| short_id(root)),
            position: Some(id.position()),
            truncated: body.truncated,
            payload: Some(encode(&head)),
            ..Event::new(id.to_string(), text.trim(), at)
        }
    }
}

/// A Message-ID as the host takes it. Its angle brackets keep it from ever being taken for an event's id.
pub(super) fn short_id(id: &str) -> SmolStr {
    if id.len() <= NAME_BYTES { id.into() } else { format!("<{}>", blake3::hash(id.as_bytes())).into() }
}

impl MailId {
    pub fn position(self) -> Position {
        Position { partition: self.validity.to_string().into(), sequence: self.uid.into() }
    }
}

impl fmt::Display for MailId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.validity, self.uid)
    }
}

impl FromStr for MailId {
    type Err = ProviderError;

    fn from_str(text: &str) -> Result<Self, ProviderError> {
        let parse =
            |(validity, uid): (&str, &str)| Some(Self { validity: validity.parse().ok()?, uid: uid.parse().ok()? });
        let id = text.split_once(':').and_then(parse).filter(|id| id.uid > 0);
        id.ok_or_else(|| bad_request("a mail's id or cursor is two numbers, such as 1700000000:42"))
    }
}
