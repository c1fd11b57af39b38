//! What a mail's header says.

use std::panic::catch_unwind;

use mail_parser::{Address, HeaderName, HeaderValue, Message, MessageParser, MimeHeaders};
use serde::{Deserialize, Serialize};

use super::{FETCH_BYTES, decode};
use crate::email::{NAME_BYTES, one_line};

const SUBJECT_BYTES: usize = 1000;
/// What one line of a header can hold.
const ID_BYTES: usize = 900;
const ADDRESSES: usize = 20;
const REFERENCES: usize = 20;

/// An event's payload, and all that a reply needs. Every field is bounded.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(in crate::email) struct Head {
    pub subject: String,
    pub from: Vec<String>,
    pub from_name: Option<String>,
    pub reply_to: Vec<String>,
    pub to: Vec<String>,
    pub cc: Vec<String>,
    pub message_id: Option<String>,
    pub in_reply_to: Option<String>,
    /// The thread's root, and its latest mails.
    pub references: Vec<String>,
    /// Whether a program or a list sent it.
    pub automatic: bool,
}

impl Head {
    /// Old programs write headers in the body's `charset`, and do not say so.
    pub fn parse(raw: &[u8], charset: Option<&str>) -> Self {
        let text = lines(raw).map(|line| decode::header_line(line, charset)).collect::<String>() + "\r\n\r\n";
        let joined = decode::join_words(&text);
        let parse = || MessageParser::new().parse_headers(&joined).map(|message| Self::of(&message));
        let mut head = catch_unwind(parse).ok().flatten().unwrap_or_default();
        // What would have said so may have been cut off.
        head.automatic |= text.len() >= FETCH_BYTES;
        head
    }

    fn of(message: &Message<'_>) -> Self {
        let mut references = ids(message.references());
        if references.len() > REFERENCES {
            references.drain(1..=references.len() - REFERENCES);
        }
        let every = |name| addresses(message.header_values(name).filter_map(HeaderValue::as_address));
        let from = every(HeaderName::From);
        let name = message.header_values(HeaderName::From).next().and_then(|from| from.as_address()?.first()?.name());
        Self {
            subject: one_line(message.subject().unwrap_or_default(), SUBJECT_BYTES),
            automatic: is_automatic(message) || from.iter().any(|from| is_unattended(from)),
            from,
            from_name: name.map(|name| one_line(name, NAME_BYTES)).filter(|name| !name.is_empty()),
            reply_to: every(HeaderName::ReplyTo),
            to: every(HeaderName::To),
            cc: every(HeaderName::Cc),
            message_id: message.header(HeaderName::MessageId).and_then(|value| ids(value).into_iter().next()),
            in_reply_to: ids(message.in_reply_to()).into_iter().next(),
            references,
        }
    }
}

/// Whether a mail begins with fields or with the blank line that ends them, and not with its text.
pub(in crate::email) fn has_header(raw: &[u8]) -> bool {
    let is_field = |line: &[u8]| {
        let name = line.iter().position(|&byte| byte == b':').map(|colon| line[..colon].trim_ascii_end());
        name.is_some_and(|name| !name.is_empty() && name.iter().all(u8::is_ascii_graphic))
    };
    lines(raw).next().is_none() || lines(raw).any(is_field)
}

/// Those before the first blank one.
pub(super) fn lines(raw: &[u8]) -> impl Iterator<Item = &[u8]> {
    raw.split_inclusive(|&byte| byte == b'\n').take_while(|line| !matches!(line, [b'\n'] | [b'\r', b'\n']))
}

/// One that is too long is left out, since its beginning could be someone else's address.
fn addresses<'a>(fields: impl Iterator<Item = &'a Address<'a>>) -> Vec<String> {
    let all = fields.flat_map(Address::iter).filter_map(|one| one.address());
    let sound = |address: &&str| (1..=NAME_BYTES).contains(&address.len()) && !address.contains(char::is_control);
    all.filter(sound).take(ADDRESSES).map(String::from).collect()
}

fn ids(value: &HeaderValue<'_>) -> Vec<String> {
    let id = |id: &str| {
        let id = id.replace(|c: char| c.is_whitespace() || c.is_control(), "");
        if id.len() <= ID_BYTES { format!("<{id}>") } else { format!("<{}>", blake3::hash(id.as_bytes())) }
    };
    value.as_text_list().unwrap_or_default().iter().map(|text| id(text)).filter(|id| id != "<>").collect()
}

/// The marks of RFC 3834, of mailing lists, and of the programs that follow neither.
fn is_automatic(message: &Message<'_>) -> bool {
    let marks = |(name, value): (&str, &str)| {
        let value = value.to_ascii_lowercase();
        let word = value.split([';', '(']).next().unwrap_or_default().trim();
        match name.to_ascii_lowercase().as_str() {
            "auto-submitted" => word != "no",
            "precedence" | "x-precedence" => matches!(word, "bulk" | "list" | "junk" | "auto_reply"),
            "return-path" => matches!(word, "<>" | ""),
            "x-auto-response-suppress" => ["all", "autoreply", "oof"].iter().any(|kind| value.contains(kind)),
            "x-autoreply" | "x-autorespond" | "x-failed-recipients" | "x-loop" | "mailing-list" => true,
            name => name.starts_with("list-"),
        }
    };
    message.headers_raw().any(marks) || message.is_content_type("multipart", "report")
}

fn is_unattended(address: &str) -> bool {
    let user = address.split('@').next().unwrap_or_default().to_ascii_lowercase().replace(['-', '_', '.'], "");
    ["noreply", "donotreply", "mailerdaemon", "postmaster"].iter().any(|name| user.contains(name))
}
