//! Which parts of a mail are its text, worked out from the server's description before any is downloaded.

use std::{collections::HashMap, panic::catch_unwind};

use imap_proto::{BodyContentCommon, BodyContentSinglePart, BodyParams, BodyStructure, ContentEncoding};
use mail_parser::{MessageParser, MimeHeaders};

use super::{
    Body, FETCH_BYTES, Head,
    decode::{self, Transfer},
    html,
};

/// The most parts and enclosed headers that are downloaded of one mail.
const PIECES: usize = 12;
/// An alternative of no more bytes than a few line breaks is passed over.
const BLANK_BYTES: usize = 8;

#[derive(Default)]
pub(in crate::email) struct Outline {
    pieces: Vec<Piece>,
    /// The attachments, and whether pieces were left out.
    body: Body,
}

struct Piece {
    section: String,
    bytes: usize,
    form: Form,
}

enum Form {
    /// The header of an enclosed message.
    Header,
    Text {
        markup: Markup,
        transfer: Transfer,
        charset: Option<String>,
    },
}

/// The best to read comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Markup {
    Plain,
    Html,
    /// Such as enriched text or a calendar, which is given as it is written.
    Other,
}

impl Outline {
    /// Nothing for a multipart in which the server found nothing, as when its boundary is wrong.
    pub fn of(structure: &BodyStructure<'_>) -> Option<Self> {
        let mut outline = Self::default();
        let mut bytes = 0;
        for piece in message(structure, &[], &mut outline.body) {
            if outline.pieces.len() == PIECES || bytes >= FETCH_BYTES {
                outline.body.truncated = true;
                break;
            }
            bytes += piece.bytes;
            outline.pieces.push(piece);
        }
        let empty = outline.pieces.is_empty() && outline.body.attachments.is_empty();
        (!empty || !matches!(structure, BodyStructure::Multipart { .. })).then_some(outline)
    }

    pub fn sections(&self) -> impl Iterator<Item = &str> {
        self.pieces.iter().map(|piece| piece.section.as_str())
    }

    pub fn charset(&self) -> Option<&str> {
        self.pieces.iter().find_map(|piece| match &piece.form {
            Form::Text { charset, .. } => charset.as_deref(),
            Form::Header => None,
        })
    }

    /// Nothing if a section is missing.
    pub fn fill(self, sections: &HashMap<String, Vec<u8>>) -> Option<Body> {
        let mut body = self.body;
        for Piece { section, bytes, form } in self.pieces {
            let raw = sections.get(&section)?;
            body.truncated |= bytes > FETCH_BYTES;
            body.add_text(&match form {
                Form::Header => {
                    let Head { from, subject, .. } = Head::parse(raw, None);
                    format!("[Enclosed mail from {}: {subject}]", from.first().map_or("nobody", String::as_str))
                }
                Form::Text { markup: Markup::Plain | Markup::Other, transfer, charset } => {
                    decode::text(&transfer.decode(raw), charset.as_deref())
                }
                Form::Text { markup: Markup::Html, transfer, charset } => {
                    let page = transfer.decode(raw);
                    // Servers say us-ascii of a part that says nothing.
                    let charset = charset.filter(|name| !name.eq_ignore_ascii_case("us-ascii"));
                    html::to_text(&decode::text(&page, charset.or_else(|| html::charset(&page)).as_deref()))
                }
            });
        }
        Some(body)
    }
}

/// A part's number, such as `2.1`.
pub(in crate::email) fn section(path: &[u32]) -> String {
    path.iter().map(u32::to_string).collect::<Vec<_>>().join(".")
}

/// The body of a message that has no parts counts as its part 1.
fn message(structure: &BodyStructure<'_>, path: &[u32], body: &mut Body) -> Vec<Piece> {
    match structure {
        BodyStructure::Multipart { .. } => part(structure, path, body),
        _ => part(structure, &[path, &[1]].concat(), body),
    }
}

fn part(structure: &BodyStructure<'_>, path: &[u32], body: &mut Body) -> Vec<Piece> {
    match structure {
        BodyStructure::Multipart { common, bodies, .. } => {
            let parts = bodies.iter().zip(1..).map(|(child, number)| part(child, &[path, &[number]].concat(), body));
            let parts: Vec<_> = parts.filter(|pieces| !pieces.is_empty()).collect();
            if !common.ty.subtype.eq_ignore_ascii_case("alternative") {
                return parts.into_iter().flatten().collect();
            }
            let drawbacks = |pieces: &Vec<Piece>| {
                let markup = |piece: &Piece| match piece.form {
                    Form::Text { markup, .. } => markup,
                    Form::Header => Markup::Plain,
                };
                (pieces.iter().all(|piece| piece.bytes <= BLANK_BYTES), pieces.iter().map(markup).max())
            };
            parts.into_iter().min_by_key(drawbacks).unwrap_or_default()
        }
        BodyStructure::Message { body: enclosed, other, .. } if other.octets > 0 => {
            let header = Piece { section: section(path) + ".HEADER", bytes: 0, form: Form::Header };
            std::iter::once(header).chain(message(enclosed, path, body)).collect()
        }
        BodyStructure::Message { .. } => Vec::new(),
        BodyStructure::Text { common, other, .. } | BodyStructure::Basic { common, other, .. } => {
            leaf(common, other, path, body).into_iter().collect()
        }
    }
}

fn leaf(
    common: &BodyContentCommon<'_>,
    part: &BodyContentSinglePart<'_>,
    path: &[u32],
    body: &mut Body,
) -> Option<Piece> {
    let kind = format!("{}/{}", common.ty.ty, common.ty.subtype).to_ascii_lowercase();
    let attached = common.disposition.as_ref().is_some_and(|it| it.ty.eq_ignore_ascii_case("attachment"));
    let markup = match kind.as_str() {
        "text/plain" | "message/delivery-status" => Some(Markup::Plain),
        "text/html" => Some(Markup::Html),
        _ => (kind.starts_with("text/") && file_name(common).is_none()).then_some(Markup::Other),
    };
    let Some(markup) = markup.filter(|_| !attached) else {
        body.add_attachment(&file_name(common).unwrap_or(kind));
        return None;
    };
    let transfer = match part.transfer_encoding {
        ContentEncoding::Base64 => Transfer::Base64,
        ContentEncoding::QuotedPrintable => Transfer::QuotedPrintable,
        _ => Transfer::Plain,
    };
    let charset = common.ty.params.iter().flatten().find(|(name, _)| name.eq_ignore_ascii_case("charset"));
    let form = Form::Text { markup, transfer, charset: charset.map(|(_, it)| it.to_string()) };
    (part.octets > 0).then(|| Piece { section: section(path), bytes: part.octets as usize, form })
}

/// Writes the parameters as the header that they came from, for the parser knows the many ways to encode a name.
fn file_name(common: &BodyContentCommon<'_>) -> Option<String> {
    let written = |params: &BodyParams<'_>| -> String {
        params.iter().flatten().map(|(name, value)| format!("; {name}=\"{value}\"")).collect()
    };
    let disposition = common.disposition.as_ref().map(|it| written(&it.params)).unwrap_or_default();
    let header =
        format!("Content-Type: a/b{}\r\nContent-Disposition: c{disposition}\r\n\r\n", written(&common.ty.params));
    catch_unwind(|| Some(MessageParser::new().parse_headers(&header)?.attachment_name()?.to_owned())).ok()?
}
