//! The runtime's end of the spool.

use std::{
    fmt,
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    path::Path,
    str::FromStr,
};

use quittance_engine::{Generation, OutputChunk};
use quittance_store::{SecretKey, files};
use serde_bytes::ByteBuf;

use super::{Frame, SEGMENT_PREFIX, marks, numbered, place, segment_path};

/// Larger than any one frame.
const PAGE_BYTES: u64 = 1 << 20;

/// One reader's place in one attempt's output.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cursor {
    pub generation: Generation,
    reader: u64,
    segment: u64,
    position: u64,
}

impl Cursor {
    /// A new reader, at the oldest output that is left.
    pub fn new(generation: Generation) -> Self {
        Self { generation, reader: rand::random(), segment: 0, position: 0 }
    }

    /// Keeps the reader's place for a while, or lets go of it if the reader has had everything.
    pub fn mark(&self, folder: &Path, is_done: bool) {
        marks::leave(folder, self.reader, if is_done { marks::DONE } else { self.segment });
    }
}

/// The next chunks after `cursor`, which is moved past them.
pub(crate) fn read(folder: &Path, key: &SecretKey, cursor: &mut Cursor) -> io::Result<Vec<OutputChunk>> {
    loop {
        // Looked for first: once a later segment exists, this one is known to be whole.
        let later = numbered(folder, SEGMENT_PREFIX).into_iter().map(|(segment, _)| segment);
        let later = later.filter(|&segment| segment > cursor.segment).min();
        let chunks = read_segment(folder, key, cursor)?;
        match later {
            Some(segment) if chunks.is_empty() => (cursor.segment, cursor.position) = (segment, 0),
            _ => return Ok(chunks),
        }
    }
}

/// It stops at a frame that is cut short or does not open: that one is still being written, or was lost.
fn read_segment(folder: &Path, key: &SecretKey, cursor: &mut Cursor) -> io::Result<Vec<OutputChunk>> {
    let mut bytes = Vec::new();
    if let Some(mut file) = files::if_found(File::open(segment_path(folder, cursor.segment)))? {
        file.seek(SeekFrom::Start(cursor.position))?;
        file.take(PAGE_BYTES).read_to_end(&mut bytes)?;
    }
    let (mut rest, mut chunks) = (bytes.as_slice(), Vec::new());
    while let Some((length, after)) = rest.split_first_chunk()
        && let Some((sealed, after)) = after.split_at_checked(u32::from_le_bytes(*length) as usize)
        && let Ok(Frame::<ByteBuf> { stream, offset, bytes }) =
            key.open(&place(cursor.segment, cursor.position), sealed)
    {
        chunks.push(OutputChunk { stream, offset, bytes: bytes.into_vec() });
        cursor.position += (rest.len() - after.len()) as u64;
        rest = after;
    }
    Ok(chunks)
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}-{}-{}", self.generation, self.reader, self.segment, self.position)
    }
}

impl FromStr for Cursor {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let numbers: Vec<u64> = text.split('-').map(str::parse).collect::<Result<_, _>>().map_err(drop)?;
        let [generation, reader, segment, position] = numbers.try_into().map_err(drop)?;
        let position = u32::try_from(position).map_err(drop)?.into();
        Ok(Self { generation: Generation(generation.try_into().map_err(drop)?), reader, segment, position })
    }
}
