//! The space that a folder takes.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::{fs, io};

/// The unit of `st_blocks`, whatever the file system's block size.
const BLOCK_BYTES: u64 = 512;

/// Counts blocks rather than lengths, which sparse and preallocated files would misstate.
pub fn allocated_bytes(path: &Path) -> io::Result<u64> {
    let metadata = fs::symlink_metadata(path)?;
    let mut bytes = metadata.blocks() * BLOCK_BYTES;
    if metadata.is_dir() {
        for entry in fs::read_dir(path)? {
            bytes += allocated_bytes(&entry?.path())?;
        }
    }
    Ok(bytes)
}
