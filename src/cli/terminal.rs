//! Writing for people, in a way that users' text cannot drive the terminal.

pub mod progress;
mod table;
mod time;

use std::io::{self, Write};

use serde::Serialize;

pub use self::{
    table::table,
    time::{distance, local, moment, when},
};
use crate::failure::{Failure, Result};

pub fn print(text: &str) -> Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()).map_err(Failure::of_output)
}

/// One line. A payload keeps the spacing that it came with, and a line break there is never inside a string.
pub fn print_json(value: &impl Serialize) -> Result<()> {
    let json = serde_json::to_string(value).map_err(Failure::while_trying("write JSON"))?;
    print(&inert_json(&(json.replace(['\n', '\r'], " ") + "\n")))
}

/// The same JSON value, with the characters escaped that JSON allows and a terminal obeys.
pub fn inert_json(json: &str) -> String {
    let mut inert = String::with_capacity(json.len());
    for letter in json.chars() {
        match is_unsafe(letter) && !letter.is_ascii_whitespace() {
            true => inert += &format!("\\u{:04x}", u32::from(letter)),
            false => inert.push(letter),
        }
    }
    inert
}

/// A message of our own, on standard error so that it never mixes with a program's output.
pub fn notice(message: &str) {
    if crate::logging::is_json() {
        return tracing::info!(target: crate::logging::NOTICE, "{message}");
    }
    let lines: Vec<_> = message.lines().map(plain).collect();
    io::stderr().write_all(format!("quittance: {}\n", lines.join("\n")).as_bytes()).ok();
}

/// The text with its control characters spelled out.
pub fn plain(text: &str) -> String {
    text.chars()
        .map(|letter| if is_unsafe(letter) { letter.escape_default().collect() } else { String::from(letter) })
        .collect()
}

/// An agent's text keeps its lines and tabs, and cannot otherwise drive the terminal.
pub fn prose(text: &str) -> String {
    let line = |line: &str| line.split('\t').map(plain).collect::<Vec<_>>().join("\t");
    text.split('\n').map(line).collect::<Vec<_>>().join("\n")
}

/// The text as one word of a shell's command line.
pub fn shell_word(text: &str) -> String {
    if text.contains(is_unsafe) {
        let escaped: String = text.bytes().map(|byte| format!("\\x{byte:02x}")).collect();
        format!("$'{escaped}'")
    } else if text.contains(|letter: char| !letter.is_alphanumeric() && !"-_./:@+,".contains(letter)) {
        format!("'{}'", text.replace('\'', r"'\''"))
    } else {
        text.into()
    }
}

/// The name that an enum's variant has in JSON.
pub fn name_of(value: &impl Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default().replace('"', "")
}

/// Control characters, and those that reorder the text around them.
pub fn is_unsafe(letter: char) -> bool {
    letter.is_control() || matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}
