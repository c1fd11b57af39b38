//! Checks what fjall takes on trust in its other files. Unchecked, a missing one makes it delete a whole
//! keyspace, a changed manifest can hide tables, and a changed count aborts the process on a huge allocation.

use std::{
    fs::{self, File},
    io::{self, Read, Seek, SeekFrom},
    path::{Path, PathBuf},
};

use xxhash_rust::xxh3::xxh3_128;

use super::MAGIC;
use crate::{Result, Space, StoreError, files};

/// A table has about ten.
const MOST_SECTIONS: u32 = 1 << 16;

pub(super) fn check(folder: &Path) -> Result<()> {
    let version = folder.join("version");
    if !read(&version)?.starts_with(MAGIC) {
        return Err(damaged(&version, "has changed"));
    }
    let keyspaces = folder.join("keyspaces");
    let trees: Vec<_> = list(&keyspaces)?.into_iter().filter(|path| path.is_dir()).collect();
    // One more is fjall's own.
    if trees.len() <= Space::ALL.len() {
        return Err(damaged(&keyspaces, "has lost a folder"));
    }
    for tree in trees {
        check_manifest(&tree)?;
        for table in list(&tree.join("tables"))? {
            // One that a crash left half written has no count. fjall knows whether it needs that one.
            if section_count(&table).is_ok_and(|count| count > Some(MOST_SECTIONS)) {
                return Err(damaged(&table, "has changed"));
            }
        }
    }
    Ok(())
}

/// `current` holds the manifest's number and checksum.
fn check_manifest(tree: &Path) -> Result<()> {
    let path = tree.join("current");
    let current = read(&path)?;
    let (number, checksum) = current.split_first_chunk().ok_or_else(|| damaged(&path, "is cut short"))?;
    let manifest = tree.join(format!("v{}", u64::from_le_bytes(*number)));
    if !checksum.starts_with(&xxh3_128(&read(&manifest)?).to_le_bytes()) {
        return Err(damaged(&manifest, "does not match its checksum"));
    }
    Ok(())
}

/// A table ends with the offset and the length of its list of sections.
fn section_count(table: &Path) -> io::Result<Option<u32>> {
    let (mut file, mut bytes) = (File::open(table)?, [0; 8]);
    file.seek(SeekFrom::End(-16))?;
    file.read_exact(&mut bytes)?;
    file.seek(SeekFrom::Start(u64::from_le_bytes(bytes)))?;
    file.read_exact(&mut bytes)?;
    Ok(bytes.strip_prefix(b"TOC!").and_then(|count| count.try_into().ok()).map(u32::from_le_bytes))
}

fn read(path: &Path) -> Result<Vec<u8>> {
    files::if_found(fs::read(path)).map_err(StoreError::at(path))?.ok_or_else(|| damaged(path, "is missing"))
}

fn list(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = files::if_found(fs::read_dir(folder)).map_err(StoreError::at(folder))?.into_iter().flatten();
    entries.map(|entry| Ok(entry.map_err(StoreError::at(folder))?.path())).collect()
}

fn damaged(path: &Path, what: &str) -> StoreError {
    StoreError::Damaged(format!("{} {what}", path.display()))
}
