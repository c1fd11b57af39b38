//! Readers' marks: which segment each still needs.

use std::{fs, path::Path, time::Duration};

use super::{SEGMENT_PREFIX, numbered, segment_path};

const MARK_PREFIX: &str = "reader.";

/// How long a reader may stay silent, as it does while one host hands over to the next.
const LEASE: Duration = Duration::from_secs(30);
/// How long output is held for a first reader.
const FIRST_READER: Duration = Duration::from_secs(5);
/// Output this short fits in the result whatever its bytes are.
const ALWAYS_STORED_BYTES: u64 = 512 << 10;

/// The mark of a reader who has had everything.
pub(super) const DONE: u64 = u64::MAX;

/// A mark that cannot be written only costs its reader the guarantee, and the reader can see any gap.
pub(super) fn leave(folder: &Path, reader: u64, segment: u64) {
    fs::write(folder.join(format!("{MARK_PREFIX}{reader}")), segment.to_le_bytes()).ok();
}

/// The oldest segment that somebody may still read.
pub(super) fn oldest_needed(folder: &Path) -> u64 {
    let marks = numbered(folder, MARK_PREFIX);
    if marks.is_empty() && is_younger(&segment_path(folder, 0), FIRST_READER) {
        return 0;
    }
    // A mark that is being rewritten reads as empty, and then holds everything.
    let segment =
        |path: &Path| fs::read(path).ok().and_then(|bytes| bytes.try_into().ok()).map_or(0, u64::from_le_bytes);
    marks.iter().filter(|(_, path)| is_younger(path, LEASE)).map(|(_, path)| segment(path)).min().unwrap_or(DONE)
}

/// Whether a finished program's spool holds more than its result does, and somebody is still reading it.
pub(crate) fn is_wanted(folder: &Path) -> bool {
    let sizes = numbered(folder, SEGMENT_PREFIX).into_iter().filter_map(|(_, path)| path.metadata().ok());
    sizes.map(|file| file.len()).sum::<u64>() > ALWAYS_STORED_BYTES && oldest_needed(folder) != DONE
}

fn is_younger(path: &Path, age: Duration) -> bool {
    let Ok(modified) = path.metadata().and_then(|file| file.modified()) else { return false };
    // After the clock is set back, a mark from the future must not hold the program for ever.
    modified.elapsed().unwrap_or_else(|ahead| ahead.duration()) < age
}
