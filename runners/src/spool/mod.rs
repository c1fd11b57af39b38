//! A running program's output, on its way to whoever follows it.
//!
//! It is a ring of encrypted segment files, so it survives a restart of the runtime and takes bounded space.
//! Each reader leaves a mark, and the supervisor drops no segment that a live mark still needs. A slow reader
//! thus slows the program, as a pipe would, and gets every byte.

mod marks;
mod reader;
mod writer;

use std::path::{Path, PathBuf};

pub(crate) use marks::is_wanted;
use quittance_engine::Stream;
pub(crate) use reader::{Cursor, read};
use serde::{Deserialize, Serialize};
pub(crate) use writer::Writer;

const SEGMENT_BYTES: u64 = 8 << 20;
const SEGMENTS: u64 = 8;
const SEGMENT_PREFIX: &str = "output.";

/// Stored sealed, after its length as four bytes.
#[derive(Serialize, Deserialize)]
struct Frame<Bytes> {
    stream: Stream,
    offset: u64,
    bytes: Bytes,
}

fn segment_path(folder: &Path, segment: u64) -> PathBuf {
    folder.join(format!("{SEGMENT_PREFIX}{segment}"))
}

/// What a frame is sealed to, so that it opens nowhere else.
fn place(segment: u64, position: u64) -> [u8; 16] {
    (u128::from(segment) << 64 | u128::from(position)).to_be_bytes()
}

/// The files of `folder` that are named `prefix` and a number.
fn numbered(folder: &Path, prefix: &str) -> Vec<(u64, PathBuf)> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let number = |entry: &std::fs::DirEntry| entry.file_name().to_str()?.strip_prefix(prefix)?.parse().ok();
    entries.filter_map(|entry| Some((number(&entry)?, entry.path()))).collect()
}
