//! The sizes past which a request is refused as `too_large`.

use quittance_machines::{JsonFlaw, MAX_JSON_DEPTH};

use crate::{Error, ErrorCode, Fingerprint, Json, Result, RuntimeName};

/// A task, command or request id, a runtime's name, or a label's name.
pub const ID_BYTES: usize = quittance_machines::MAX_ID_BYTES;
/// A command's input, as JSON text.
pub const INPUT_BYTES: usize = 1 << 20;
/// A command's secrets, names and values together.
pub const SECRETS_BYTES: usize = 1 << 20;
/// A command's result, as JSON text.
pub const RESULT_BYTES: usize = 8 << 20;
/// The largest result that a list shows. Of a larger one it gives the size.
pub const LISTED_RESULT_BYTES: usize = 4096;
/// A title, a note, a label's value or a failure's message.
pub const TEXT_BYTES: usize = 4096;
/// The labels of one command.
pub const LABELS: usize = 64;
/// The questions that one command asks.
pub const QUESTIONS: usize = 64;
/// One question: its prompt, options and schema.
pub const QUESTION_BYTES: usize = 128 << 10;
/// The items of one page.
pub const PAGE_ITEMS: usize = 1000;

/// Refuses a `field` whose size is past `limit`.
pub fn check_size(field: &str, size: usize, limit: usize, unit: &str) -> Result<()> {
    if size > limit {
        return Err(Error::new(ErrorCode::TooLarge, format!("{field} has {size} {unit}, and the limit is {limit}")));
    }
    Ok(())
}

/// Refuses an id that is empty or too long.
pub fn check_id(field: &str, id: &str) -> Result<()> {
    if id.is_empty() {
        return Err(Error::bad_request(format!("{field} is empty; it takes 1 to {ID_BYTES} bytes")));
    }
    check_size(field, id.len(), ID_BYTES, "bytes")
}

/// Refuses a text that is too long.
pub fn check_text(field: &str, text: Option<&str>) -> Result<()> {
    check_size(field, text.map_or(0, str::len), TEXT_BYTES, "bytes")
}

/// Refuses an input that is too large or ambiguous, and gives its identity for `runtime`.
pub fn check_input(field: &str, runtime: &RuntimeName, input: &Json) -> Result<Fingerprint> {
    check_size(field, input.as_str().len(), INPUT_BYTES, "bytes")?;
    Fingerprint::of(runtime, input).map_err(|flaw| flawed(field, &flaw))
}

/// Refuses JSON that nests too deeply, which many clients could not read back.
pub fn check_depth(field: &str, json: &Json) -> Result<()> {
    let (mut bytes, mut depth, mut is_in_string) = (json.as_str().bytes(), 0, false);
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => drop(bytes.next()),
            b'"' => is_in_string = !is_in_string,
            _ if is_in_string => {}
            b'[' | b'{' if depth == MAX_JSON_DEPTH => return Err(flawed(field, &JsonFlaw::TooDeep)),
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    Ok(())
}

pub(crate) fn flawed(field: &str, flaw: &JsonFlaw) -> Error {
    let code = if *flaw == JsonFlaw::TooDeep { ErrorCode::TooLarge } else { ErrorCode::BadRequest };
    Error::new(code, format!("{field} {flaw}"))
}

/// Cuts a text down to [`TEXT_BYTES`].
pub fn clip(text: &mut String) {
    if text.len() > TEXT_BYTES {
        text.truncate(text.floor_char_boundary(TEXT_BYTES - '…'.len_utf8()));
        text.push('…');
    }
}
