//! The supervisor's end of the spool.

use std::{
    fs::{self, File},
    io,
    os::unix::fs::FileExt,
    path::PathBuf,
};

use quittance_engine::Stream;
use quittance_store::{SecretKey, files};

use super::{Frame, SEGMENT_BYTES, SEGMENTS, marks, place, segment_path};

pub(crate) struct Writer {
    folder: PathBuf,
    key: SecretKey,
    file: Option<File>,
    oldest: u64,
    segment: u64,
    position: u64,
}

impl Writer {
    pub fn new(folder: PathBuf, key: SecretKey) -> Self {
        Self { folder, key, file: None, oldest: 0, segment: 0, position: 0 }
    }

    /// Drops what the ring has outgrown. False while a reader still needs it.
    pub fn make_room(&mut self) -> bool {
        while self.segment - self.oldest >= SEGMENTS {
            if marks::oldest_needed(&self.folder) <= self.oldest {
                return false;
            }
            fs::remove_file(segment_path(&self.folder, self.oldest)).ok();
            self.oldest += 1;
        }
        true
    }

    /// Nothing is synced. After an error the next frame takes this one's place, and readers see the gap.
    pub fn append(&mut self, stream: Stream, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let frame = Frame { stream, offset, bytes: serde_bytes::Bytes::new(bytes) };
        let sealed = self.key.sealer().and_then(|mut sealer| sealer.seal(&place(self.segment, self.position), &frame));
        let sealed = sealed.map_err(io::Error::other)?;
        let length = u32::try_from(sealed.len()).map_err(io::Error::other)?;
        let framed = [&length.to_le_bytes(), sealed.as_slice()].concat();

        let file = match &mut self.file {
            Some(file) => file,
            closed => closed.insert(files::private_file().open(segment_path(&self.folder, self.segment))?),
        };
        file.write_all_at(&framed, self.position)?;
        self.position += framed.len() as u64;
        if self.position >= SEGMENT_BYTES {
            (self.file, self.segment, self.position) = (None, self.segment + 1, 0);
        }
        Ok(())
    }
}
