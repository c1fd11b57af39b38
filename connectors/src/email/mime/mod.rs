//! From MIME as it is really sent to plain text of a bounded length.

mod decode;
mod head;
mod html;
mod outline;

use std::thread;

pub(super) use head::{Head, has_header};
use mail_parser::{MessageParser, MimeHeaders, PartType};
pub(super) use outline::{Outline, section};

use super::{NAME_BYTES, one_line};

/// The most that is downloaded of a header or of a part.
pub(super) const FETCH_BYTES: usize = 256 << 10;
/// The most text that is kept of a body.
const TEXT_BYTES: usize = 64 << 10;
const ATTACHMENTS: usize = 20;

#[derive(Default)]
pub(super) struct Body {
    pub text: String,
    /// Their names.
    pub attachments: Vec<String>,
    pub truncated: bool,
}

impl Body {
    pub fn unreadable() -> Self {
        Self { text: "[This mail could not be read.]".into(), truncated: true, ..Self::default() }
    }

    /// The text, and what it leaves out.
    pub fn marked_text(&self) -> String {
        let mut text = self.text.clone();
        if self.truncated {
            text += "\n\n[The rest of this mail is left out.]";
        }
        if !self.attachments.is_empty() {
            text += &format!("\n\n[Attachments, not downloaded: {}]", self.attachments.join(", "));
        }
        text.trim_start_matches('\n').into()
    }

    pub fn cut(&mut self, bytes: usize) {
        self.truncated |= self.text.len() > bytes;
        self.text.truncate(self.text.floor_char_boundary(bytes));
    }

    fn add_text(&mut self, text: &str) {
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let text = text.replace(|c: char| c == '\u{feff}' || c.is_control() && c != '\n' && c != '\t', "");
        let text = text.trim_end().trim_start_matches('\n');
        if !self.text.is_empty() && !text.is_empty() {
            self.text += "\n\n";
        }
        self.text += text;
        self.cut(TEXT_BYTES);
    }

    fn add_attachment(&mut self, name: &str) {
        match self.attachments.len() {
            ..ATTACHMENTS => self.attachments.push(one_line(name, NAME_BYTES)),
            ATTACHMENTS => self.attachments.push("and more".into()),
            _ => {}
        }
    }
}

/// What can be made of the beginning of a mail that the server cannot outline.
pub(super) fn salvage(raw: &[u8]) -> Body {
    // The parser copies and drops nested messages by recursion, as deep as the sender likes.
    let roomy = thread::Builder::new().stack_size(128 << 20);
    let body = thread::scope(|scope| roomy.spawn_scoped(scope, || parse(raw)).ok()?.join().ok()?);
    body.unwrap_or_else(Body::unreadable)
}

fn parse(raw: &[u8]) -> Option<Body> {
    let mut body = Body { truncated: raw.len() >= FETCH_BYTES, ..Body::default() };
    if !has_header(raw) {
        body.add_text(&decode::text(raw, None));
        return Some(body);
    }
    let message = MessageParser::new().parse(raw)?;
    let mut pending = vec![&message];
    while let Some(message) = pending.pop() {
        let unnamed = message.attachments().filter(|part| part.attachment_name().is_none());
        for part in message.text_bodies().chain(unnamed) {
            match &part.body {
                PartType::Text(text) => body.add_text(text),
                PartType::Html(text) => body.add_text(&html::to_text(text)),
                _ => {}
            }
        }
        message.attachments().filter_map(|part| part.attachment_name()).for_each(|name| body.add_attachment(name));
        pending.extend(message.attachments().filter_map(|part| part.message()));
    }
    let is_multipart = message.content_type().is_some_and(|it| it.ctype().eq_ignore_ascii_case("multipart"));
    // A multipart that names no boundary has no parts.
    if body.text.is_empty() && message.parts.len() == 1 && is_multipart {
        body.add_text(&decode::text(&raw[head::lines(raw).map(<[u8]>::len).sum::<usize>()..], None));
    }
    Some(body)
}
