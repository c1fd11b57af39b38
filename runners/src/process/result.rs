//! What a `process` command returns.

use std::borrow::Cow;

use base64::{Engine, prelude::BASE64_STANDARD};
use quittance_engine::{Stream, limits::RESULT_BYTES};
use serde::{Deserialize, Serialize};

use crate::exit::Captured;

/// The most JSON that one stream may take, leaving room for the other and for the field names.
const STREAM_JSON_BYTES: usize = RESULT_BYTES / 2 - 256;

/// The result of a `process` command.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ProcessResult {
    /// Null if a signal ended the program.
    pub exit_code: Option<i32>,
    /// The signal that ended it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signal: Option<i32>,
    /// Its standard output as text.
    pub stdout: String,
    /// Its standard error as text.
    pub stderr: String,
    /// The exact bytes of `stdout`, where those are not UTF-8.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stdout_base64: Option<String>,
    /// The exact bytes of `stderr`, where those are not UTF-8.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stderr_base64: Option<String>,
    /// How many bytes were cut from the end of `stdout`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stdout_truncated_bytes: Option<u64>,
    /// How many bytes were cut from the end of `stderr`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stderr_truncated_bytes: Option<u64>,
    /// Whether something that it left running still held its output. What that wrote later is not here.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub output_left_open: bool,
}

impl ProcessResult {
    /// The `error.code` of a program that could not be started. Such a command has no result.
    pub const NOT_STARTED: &str = "not_started";

    pub(crate) fn new(exit_code: Option<i32>, signal: Option<i32>, stdout: &Captured, stderr: &Captured) -> Self {
        let (stdout, stdout_base64, stdout_truncated_bytes) = fit(stdout);
        let (stderr, stderr_base64, stderr_truncated_bytes) = fit(stderr);
        Self {
            exit_code,
            signal,
            stdout,
            stderr,
            stdout_base64,
            stderr_base64,
            stdout_truncated_bytes,
            stderr_truncated_bytes,
            output_left_open: false,
        }
    }

    /// The exact bytes that were stored of a stream, and how many more the program wrote.
    pub fn bytes(&self, stream: Stream) -> (Cow<'_, [u8]>, u64) {
        let (text, base64, truncated) = match stream {
            Stream::Stdout => (&self.stdout, &self.stdout_base64, self.stdout_truncated_bytes),
            Stream::Stderr => (&self.stderr, &self.stderr_base64, self.stderr_truncated_bytes),
        };
        let exact = base64.as_ref().and_then(|base64| BASE64_STANDARD.decode(base64).ok());
        (exact.map_or(text.as_bytes().into(), Cow::Owned), truncated.unwrap_or(0))
    }
}

/// As much of a stream's start as fits: the text, the exact bytes if they differ, and the count left out.
fn fit(captured: &Captured) -> (String, Option<String>, Option<u64>) {
    let mut kept = captured.start.as_slice();
    loop {
        // A cut through a character must not make text look like binary.
        if let Err(error) = str::from_utf8(kept)
            && error.error_len().is_none()
            && (kept.len() as u64) < captured.length
        {
            kept = &kept[..error.valid_up_to()];
        }
        let text = String::from_utf8_lossy(kept);
        let base64 = matches!(text, Cow::Owned(_)).then(|| BASE64_STANDARD.encode(kept));
        let size = serde_json::to_string(&text).map_or(0, |json| json.len()) + base64.as_ref().map_or(0, String::len);
        if size <= STREAM_JSON_BYTES {
            let truncated = captured.length.saturating_sub(kept.len() as u64);
            return (text.into_owned(), base64, (truncated > 0).then_some(truncated));
        }
        let share = kept.len() as u64 * STREAM_JSON_BYTES as u64 / size as u64;
        kept = &kept[..(share - share / 100) as usize];
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn captured(bytes: &[u8]) -> Captured {
        let mut captured = Captured::default();
        captured.extend(bytes);
        captured
    }

    #[test]
    fn two_long_streams_of_any_bytes_fit_one_result_with_their_exact_starts() {
        for unit in [&b"a"[..], b"\0", b"\xff", "語".as_bytes()] {
            let output = unit.repeat((5 << 20) / unit.len());
            let result = ProcessResult::new(Some(0), None, &captured(&output), &captured(&output));
            assert!(serde_json::to_string(&result).unwrap().len() <= RESULT_BYTES);
            let (stored, cut) = result.bytes(Stream::Stderr);
            // The spool is dropped unread if it holds less than this.
            assert!(stored.len() >= 512 << 10 && output.starts_with(&stored));
            assert_eq!(stored.len() + cut as usize, output.len());
            assert_eq!(result.stderr_base64.is_some(), unit == b"\xff");
        }
    }

    #[test]
    fn output_that_itself_ends_inside_a_character_is_kept_whole() {
        let output = &"a語".as_bytes()[..3];
        let result = ProcessResult::new(Some(0), None, &captured(output), &Captured::default());
        assert_eq!(result.bytes(Stream::Stdout), (output.into(), 0));
    }
}
