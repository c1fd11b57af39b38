//! Tells a torn write from damage in fjall's journal, before fjall reads it.
//!
//! fjall refuses a last batch that a power cut left with a hole, and cuts the file off at most other faults,
//! with every commit after them. Each batch is synced before the next is begun, so only the last can be torn:
//! a fault with a whole batch after it is damage.

use std::{
    fs::{self, File},
    io::{self, BufRead, BufReader, Read, Seek, SeekFrom},
    path::{Path, PathBuf},
};

use xxhash_rust::xxh3::Xxh3Default;

use super::MAGIC;
use crate::{Result, StoreError};

const START: u8 = 1;
const ITEM: u8 = 2;
const END: u8 = 3;
const BLOCK_BYTES: usize = 64 << 10;

/// What follows the whole batches at the start of a journal.
#[derive(PartialEq)]
enum Rest {
    /// At most the zeros that the file was made with.
    Nothing,
    PartOfABatch,
    MoreBatches,
}

/// Drops a torn last batch. If that was acknowledged after all, the high-water mark says so.
pub(super) fn check(folder: &Path) -> Result<()> {
    let (journals, mut sequence) = (journals(folder)?, None);
    for path in &journals {
        match survey(path, &mut sequence).map_err(StoreError::at(path))? {
            (_, Rest::Nothing) => {}
            (whole_bytes, Rest::PartOfABatch) if journals.last() == Some(path) => cut(path, whole_bytes)?,
            (offset, _) => return Err(StoreError::BrokenJournal { path: path.clone(), offset }),
        }
    }
    Ok(())
}

/// Drops everything from the first fault on.
pub(super) fn keep_whole_start(folder: &Path) -> Result<()> {
    let (mut sequence, mut is_past_fault) = (None, false);
    for path in journals(folder)? {
        let (whole_bytes, rest) = survey(&path, &mut sequence).map_err(StoreError::at(&path))?;
        cut(&path, if is_past_fault { 0 } else { whole_bytes })?;
        is_past_fault |= rest != Rest::Nothing;
    }
    Ok(())
}

/// Oldest first.
fn journals(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut numbered = Vec::new();
    for entry in fs::read_dir(folder).map_err(StoreError::at(folder))? {
        let path = entry.map_err(StoreError::at(folder))?.path();
        let number = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".jnl")?.parse::<u64>().ok());
        numbered.extend(number.map(|number| (number, path)));
    }
    if numbered.is_empty() {
        return Err(StoreError::Damaged(format!("the journal is missing from {}", folder.display())));
    }
    numbered.sort();
    Ok(numbered.into_iter().map(|(_, path)| path).collect())
}

fn cut(path: &Path, length: u64) -> Result<()> {
    let file = File::options().write(true).open(path);
    file.and_then(|file| file.set_len(length).and_then(|()| file.sync_all())).map_err(StoreError::at(path))
}

/// How many bytes of whole batches the file begins with, and what follows them.
fn survey(path: &Path, last_sequence: &mut Option<u64>) -> io::Result<(u64, Rest)> {
    let mut file = BufReader::with_capacity(BLOCK_BYTES, File::open(path)?);
    let mut whole_bytes = 0;
    while let Some((sequence, bytes)) = whole_batch(&mut file)? {
        // No checksum covers this number, and fjall skips a batch whose number is too low.
        if Some(sequence) <= *last_sequence || sequence > u64::MAX / 4 {
            return Ok((whole_bytes, Rest::MoreBatches));
        }
        (*last_sequence, whole_bytes) = (Some(sequence), whole_bytes + bytes);
    }
    let rest = written_after(&mut file, whole_bytes)?;
    let begins_batch = |at: usize| rest[at] == START && matches!(whole_batch(&mut &rest[at..]), Ok(Some(_)));
    let rest = match rest.len() {
        0 => Rest::Nothing,
        length if (0..length).any(begins_batch) => Rest::MoreBatches,
        _ => Rest::PartOfABatch,
    };
    Ok((whole_bytes, rest))
}

/// The bytes from `offset` on, without the many blocks of zeros that may end the file.
fn written_after(file: &mut (impl BufRead + Seek), offset: u64) -> io::Result<Vec<u8>> {
    let (zeros, mut seen, mut written) = (vec![0; BLOCK_BYTES], 0, 0);
    file.seek(SeekFrom::Start(offset))?;
    while let block @ [_, ..] = file.fill_buf()? {
        let length = block.len();
        seen += length;
        if !zeros.starts_with(block) {
            written = seen;
        }
        file.consume(length);
    }
    let mut bytes = vec![0; written];
    file.seek(SeekFrom::Start(offset))?;
    file.read_exact(&mut bytes).map(|()| bytes)
}

/// The sequence number and the length of the batch that `input` begins with, if it is whole.
fn whole_batch(input: &mut impl BufRead) -> io::Result<Option<(u64, u64)>> {
    match read_batch(input) {
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(None),
        other => other,
    }
}

fn read_batch(input: &mut impl BufRead) -> io::Result<Option<(u64, u64)>> {
    let start: [u8; 13] = read(input)?;
    let [START, a, b, c, d, sequence @ ..] = start else { return Ok(None) };
    let (mut checksum, mut bytes) = (Xxh3Default::new(), 0);
    for _ in 0..u32::from_le_bytes([a, b, c, d]) {
        // It ends with the lengths of the key, of the value, and of the value as it is stored.
        let item: [u8; 21] = read(input)?;
        let [ITEM, .., k0, k1, _, _, _, _, v0, v1, v2, v3] = item else { return Ok(None) };
        let mut left = u64::from(u16::from_le_bytes([k0, k1])) + u64::from(u32::from_le_bytes([v0, v1, v2, v3]));
        bytes += item.len() as u64 + left;
        checksum.update(&item);
        while left > 0 {
            let block @ [_, ..] = input.fill_buf()? else { return Ok(None) };
            let length = left.min(block.len() as u64) as usize;
            checksum.update(&block[..length]);
            input.consume(length);
            left -= length as u64;
        }
    }
    let end: [u8; 13] = read(input)?;
    let is_whole = end[0] == END && end[1..9] == checksum.digest().to_le_bytes() && end.ends_with(MAGIC);
    Ok(is_whole.then_some((u64::from_le_bytes(sequence), bytes + (start.len() + end.len()) as u64)))
}

fn read<const LENGTH: usize>(input: &mut impl Read) -> io::Result<[u8; LENGTH]> {
    let mut bytes = [0; LENGTH];
    input.read_exact(&mut bytes).map(|()| bytes)
}
