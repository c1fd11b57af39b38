//! Transfer encodings and charsets, of parts that may be cut short or mislabelled.

use base64::{Engine, engine::general_purpose::STANDARD};
use mail_parser::decoders::{
    base64::base64_decode, charsets::map::charset_decoder, quoted_printable::quoted_printable_decode,
};

#[derive(Clone, Copy)]
pub(super) enum Transfer {
    Plain,
    Base64,
    QuotedPrintable,
}

impl Transfer {
    /// What is not so encoded, such as a list's footer or a lone `=`, stays as it is.
    pub fn decode(self, raw: &[u8]) -> Vec<u8> {
        let lines = raw.split_inclusive(|&byte| byte == b'\n');
        match self {
            Self::Plain => raw.to_vec(),
            Self::QuotedPrintable => lines.flat_map(unquote).collect(),
            Self::Base64 => {
                let (encoded, rest) = raw.split_at(lines.take_while(|line| is_base64(line)).map(<[u8]>::len).sum());
                let code: Vec<_> = encoded.iter().copied().filter(is_code).collect();
                [base64_decode(&code).as_deref().unwrap_or(encoded), rest].concat()
            }
        }
    }
}

/// One line of quoted-printable.
fn unquote(line: &[u8]) -> Vec<u8> {
    let digit = |byte: &u8| char::from(*byte).to_digit(16).and_then(|value| u8::try_from(value).ok());
    let (text, line_break) = line.split_at(line.trim_ascii_end().len());
    let (mut rest, line_break) = text.strip_suffix(b"=").map_or((text, line_break), |text| (text, &[][..]));
    let mut bytes = Vec::new();
    while let [first, after @ ..] = rest {
        if let [b'=', high, low, after @ ..] = rest
            && let Some((high, low)) = digit(high).zip(digit(low))
        {
            bytes.push(high * 16 + low);
            rest = after;
        } else {
            bytes.push(*first);
            rest = after;
        }
    }
    [&bytes, line_break].concat()
}

/// Tells a line of code with a few stray characters, which RFC 2045 says to ignore, from a line of words.
fn is_base64(line: &[u8]) -> bool {
    let code = line.iter().filter(|byte| is_code(byte)).count();
    let strays = line.trim_ascii().len() - code;
    strays == 0 || strays <= 1 + code / 24 && (code.is_multiple_of(4) || code >= 60)
}

fn is_code(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b"+/=".contains(byte)
}

/// Believes a label, unless it is one that programs put on anything. UTF-8 is hardly ever valid by chance.
pub(super) fn text(bytes: &[u8], charset: Option<&str>) -> String {
    let charset = charset.map(|name| name.trim().to_ascii_lowercase());
    let utf8 = String::from_utf8_lossy(bytes);
    // A part that was cut may end within a character.
    let is_utf8 = str::from_utf8(bytes)
        .err()
        .is_none_or(|error| error.error_len().is_none() && !bytes[..error.valid_up_to()].is_ascii());
    let decoder = match charset.as_deref() {
        Some("utf-8" | "utf8") => None,
        None | Some("us-ascii" | "ascii" | "iso-8859-1") if is_utf8 => None,
        Some(name) if charset_decoder(name.as_bytes()).is_some() => charset_decoder(name.as_bytes()),
        Some("cp932") => charset_decoder(b"shift_jis"),
        Some("cp949") => charset_decoder(b"euc-kr"),
        Some("cp950") => charset_decoder(b"big5"),
        _ if is_utf8 => None,
        _ => charset_decoder(b"windows-1252"),
    };
    decoder.map_or_else(|| utf8.into_owned(), |decode| decode(bytes))
}

pub(super) fn header_line(line: &[u8], charset: Option<&str>) -> String {
    // Of the charsets that mail uses, only ISO 2022 has escapes, and only UTF-16 and UTF-7 differ from ASCII.
    let charset = charset.filter(|name| !name.to_ascii_lowercase().starts_with("utf"));
    match str::from_utf8(line) {
        Ok(line) if !line.contains('\x1b') => line.into(),
        _ => text(line, charset),
    }
}

/// Makes one encoded word of each run of them, since many programs end a word within a character.
pub(super) fn join_words(mut header: &str) -> String {
    let mut joined = String::new();
    while let Some(start) = header.find("=?") {
        joined += &header[..start];
        let Some((charset, mut bytes, mut rest)) = word(&header[start..]) else {
            joined += "=?";
            header = &header[start + 2..];
            continue;
        };
        while let Some((next, more, after)) = word(rest.trim_start())
            && next.eq_ignore_ascii_case(charset)
        {
            bytes.extend(more);
            rest = after;
        }
        joined += &format!("=?{charset}?B?{}?=", STANDARD.encode(bytes));
        header = rest;
    }
    joined + header
}

/// The charset and bytes of the encoded word that `text` begins with, and what follows it.
fn word(text: &str) -> Option<(&str, Vec<u8>, &str)> {
    let mut fields = text.strip_prefix("=?")?.splitn(4, '?');
    // Each word in ISO 2022 begins and ends with an escape, and two in a row are an error.
    let charset = fields.next().filter(|charset| !charset.contains("2022"))?;
    let (encoding, code) = (fields.next()?, fields.next().filter(|code| !code.contains('\n'))?);
    let bytes = match encoding {
        "B" | "b" => base64_decode(code.as_bytes()),
        "Q" | "q" => quoted_printable_decode(code.replace('_', "=20").as_bytes()),
        _ => None,
    };
    Some((charset, bytes?, fields.next()?.strip_prefix('=')?))
}
