//! The words of an HTML mail, with its lines and its links, in one pass.

use mail_parser::decoders::html::add_html_token;

/// Longer addresses are trackers, and would crowd out the text.
const LINK_BYTES: usize = 300;
const BLOCKS: &[&str] = &[
    "article",
    "blockquote",
    "dd",
    "div",
    "dt",
    "footer",
    "h1",
    "h2",
    "h3",
    "h4",
    "h5",
    "h6",
    "header",
    "hr",
    "li",
    "ol",
    "p",
    "pre",
    "section",
    "table",
    "tr",
    "ul",
];

pub(super) fn to_text(html: &str) -> String {
    // Offsets are the same in both.
    let lower = html.to_ascii_lowercase();
    let past = |from: usize, end: &str| lower[from..].find(end).map_or(html.len(), |at| from + at + end.len());
    let (mut text, mut at, mut link, mut preformatted) = (String::new(), 0, None, false);
    while at < html.len() {
        let opens_tag =
            |&open: &usize| lower[open + 1..].starts_with(|c: char| c.is_ascii_alphabetic() || "/!?".contains(c));
        let open = lower[at..].match_indices('<').map(|(open, _)| at + open).find(opens_tag).unwrap_or(html.len());
        add_words(&mut text, &html[at..open], preformatted);
        if lower[open..].starts_with("<!--") {
            at = past(open + 2, "-->");
            continue;
        }
        at = tag_end(html, open);
        let closes = lower[open..].starts_with("</");
        let name = lower[open..at].trim_start_matches(['<', '/']).split(|c: char| !c.is_ascii_alphanumeric()).next();
        match name.unwrap_or_default() {
            name @ ("style" | "script" | "title") if !closes && !lower[..at].ends_with("/>") => {
                at = past(past(at, &format!("</{name}")), ">");
            }
            "a" if !closes => link = attribute(&html[open..at], "href").map(|href| (unescape(href), text.len())),
            "a" => {
                if let Some((href, start)) = link.take()
                    && href.starts_with("http")
                    && href.len() <= LINK_BYTES
                    && !text[start..].trim().is_empty()
                    && !text[start..].contains(&href)
                {
                    text += &format!(" ({href})");
                }
            }
            "br" => text.push('\n'),
            "td" | "th" => add_words(&mut text, " ", false),
            name if BLOCKS.contains(&name) => {
                preformatted = if name == "pre" { !closes } else { preformatted };
                if !text.ends_with('\n') {
                    text.push('\n');
                }
            }
            _ => {}
        }
    }
    let mut lines: Vec<_> = text.lines().map(str::trim_end).collect();
    lines.dedup_by(|a, b| a.is_empty() && b.is_empty());
    lines.join("\n")
}

/// The charset that a page names for itself.
pub(super) fn charset(html: &[u8]) -> Option<String> {
    attribute(&String::from_utf8_lossy(&html[..html.len().min(2048)]), "charset").map(String::from)
}

/// Just past the `>` that is in no attribute's value.
fn tag_end(html: &str, open: usize) -> usize {
    let (mut quote, mut previous) = (None, b'<');
    for (at, byte) in html.bytes().enumerate().skip(open) {
        match (byte, quote) {
            (b'>', None) => return at + 1,
            (b'"' | b'\'', None) if previous == b'=' => quote = Some(byte),
            _ if quote == Some(byte) => quote = None,
            _ => {}
        }
        previous = byte;
    }
    html.len()
}

fn attribute<'a>(tag: &'a str, name: &str) -> Option<&'a str> {
    let value = &tag[tag.to_ascii_lowercase().find(&format!("{name}="))? + name.len() + 1..];
    value.trim_start_matches(['"', '\'']).split(|c: char| c.is_whitespace() || "\"'>".contains(c)).next()
}

fn add_words(text: &mut String, html: &str, preformatted: bool) {
    for c in unescape(html).chars() {
        match c {
            // Newsletters pad their previews with these.
            '\u{200b}' | '\u{34f}' | '\u{ad}' => {}
            _ if preformatted || !c.is_whitespace() => text.push(c),
            _ if text.is_empty() || text.ends_with([' ', '\n']) => {}
            _ => text.push(' '),
        }
    }
}

fn unescape(html: &str) -> String {
    let mut pieces = html.split('&');
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (entity, rest) = piece.split_at(piece.find(';').map_or(0, |end| end + 1));
        add_html_token(&mut text, format!("&{entity}").as_bytes(), false);
        text += rest;
    }
    text
}
