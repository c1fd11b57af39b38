//! Backups: one snapshot of every row, encrypted, without the key.
//!
//! The file is a line of JSON, then frames that are each a length and a sealed [`Frame`]. A frame is sealed to
//! its backup and its number, and the last one says that it is, so none can be changed, moved or cut off unseen.

use std::io::{self, BufRead, Read};

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::{
    Batch, FORMAT_VERSION, Incarnation, KeyBytes, KeyValue, Progress, Result, SecretKey, Space, Store, StoreError,
    backend::Write,
    head::{Head, is_own_row},
};

const FRAME_BYTES: usize = 1 << 20;
const LONGEST_HEADER: u64 = 1024;

/// What a backup holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BackupSummary {
    /// When it was taken, in Unix milliseconds.
    pub taken_at_ms: u64,
    /// How many rows it has.
    pub rows: u64,
}

#[derive(Serialize, Deserialize)]
struct Header {
    #[serde(rename = "quittance_backup")]
    format: u32,
    #[serde(default)]
    key_check: String,
    #[serde(default)]
    id: u64,
    /// The store that it was taken from, and how far that had come.
    #[serde(default)]
    store: Incarnation,
    #[serde(default)]
    commits: u64,
}

#[derive(Serialize, Deserialize)]
enum Frame {
    Rows(Vec<(usize, ByteBuf, ByteBuf)>),
    End { taken_at_ms: u64 },
}

impl Store {
    /// Writes the latest commit to `out`, checking each value on the way. Commits go on meanwhile.
    pub fn back_up(&self, mut out: impl io::Write, now_ms: u64) -> Result<BackupSummary> {
        let (key_check, store, commits) = (self.secret().check(), self.incarnation(), self.commits());
        let header = Header { format: FORMAT_VERSION, key_check, id: rand::random(), store, commits };
        serde_json::to_writer(&mut out, &header).map_err(io::Error::from)?;
        out.write_all(b"\n")?;
        let (mut sealer, mut frames) = (self.secret().sealer()?, 0);
        let mut write = |frame: Frame| -> Result<()> {
            let sealed = sealer.seal(&place(&header, frames), &frame)?;
            frames += 1;
            out.write_all(&(sealed.len() as u64).to_le_bytes())?;
            Ok(out.write_all(&sealed)?)
        };
        let (mut pending, mut bytes, mut rows) = (Vec::new(), 0, 0);
        self.view()?.check_rows(self.progress(), |space, key, value| {
            if !is_own_row(&key) {
                (bytes, rows) = (bytes + key.len() + value.len(), rows + 1);
                pending.push((space as usize, key.to_vec().into(), value.into()));
            }
            if bytes >= FRAME_BYTES {
                bytes = 0;
                write(Frame::Rows(std::mem::take(&mut pending)))?;
            }
            Ok(())
        })?;
        write(Frame::Rows(pending))?;
        write(Frame::End { taken_at_ms: now_ms })?;
        out.flush()?;
        Ok(BackupSummary { taken_at_ms: now_ms, rows })
    }

    /// Whether this store holds all that `backup` does, or `None` if that is no backup.
    pub(crate) fn includes(&self, backup: impl BufRead) -> Result<Option<bool>> {
        Ok(read_header(backup)?.map(|header| header.store == self.incarnation() && header.commits <= self.commits()))
    }

    /// Fills an empty back end from a backup, as a new incarnation. It holds a store only if this succeeds.
    pub fn restore(
        backup: impl BufRead,
        backend: Box<dyn KeyValue>,
        secret: SecretKey,
        incarnation: Incarnation,
        now_ms: u64,
        progress: &Progress,
    ) -> Result<(Self, BackupSummary)> {
        let summary = read_backup(backup, &secret, progress, |batch| backend.commit(batch))?;
        let head = Head { incarnation, restored_at_ms: Some(now_ms.max(summary.taken_at_ms)), ..Head::default() };
        Ok((Self::begin(backend, secret, head)?, summary))
    }
}

/// Reads a whole backup, and hands its rows to `take`.
pub(crate) fn read_backup(
    mut backup: impl BufRead,
    secret: &SecretKey,
    progress: &Progress,
    mut take: impl FnMut(Batch) -> Result<()>,
) -> Result<BackupSummary> {
    let bad = |what: &str| StoreError::BadBackup(what.into());
    let header = read_header(&mut backup)?.ok_or_else(|| bad("it does not begin as a Quittance backup does"))?;
    if header.format > FORMAT_VERSION {
        return Err(StoreError::NewerFormat(header.format));
    }
    if header.key_check != secret.check() {
        return Err(StoreError::WrongKey);
    }
    let (mut frames, mut rows) = (0, 0);
    loop {
        let sealed = read_frame(&mut backup)?.ok_or_else(|| bad("it is cut short"))?;
        let frame = secret.open(&place(&header, frames), &sealed).map_err(|_| bad("some of its bytes have changed"))?;
        let found = match frame {
            Frame::Rows(found) => found,
            Frame::End { taken_at_ms } => return Ok(BackupSummary { taken_at_ms, rows }),
        };
        (frames, rows) = (frames + 1, rows + found.len() as u64);
        progress.advance(found.len() as u64);
        let write = |(space, key, value): (usize, ByteBuf, ByteBuf)| {
            Some(Write {
                space: *Space::ALL.get(space)?,
                key: KeyBytes::from_slice(&key),
                value: Some(value.into_vec().into()),
            })
        };
        take(Batch {
            writes: found.into_iter().map(write).collect::<Option<_>>().ok_or_else(|| bad("a row has no place"))?,
        })?;
    }
}

fn read_header(backup: impl BufRead) -> io::Result<Option<Header>> {
    let mut line = Vec::new();
    backup.take(LONGEST_HEADER).read_until(b'\n', &mut line)?;
    Ok(serde_json::from_slice(&line).ok())
}

fn read_frame(backup: &mut impl Read) -> io::Result<Option<Vec<u8>>> {
    let mut read = |length| {
        let mut bytes = Vec::new();
        backup.by_ref().take(length).read_to_end(&mut bytes).map(|got| (got as u64 == length).then_some(bytes))
    };
    match read(8)?.and_then(|length| length.try_into().ok()) {
        Some(length) => read(u64::from_le_bytes(length)),
        None => Ok(None),
    }
}

/// It begins with a byte that begins no row's key, so that a frame cannot pass for a value.
fn place(header: &Header, frame: u64) -> Vec<u8> {
    [&[0xFF], [header.id, header.store.0, header.commits, frame].map(u64::to_le_bytes).as_flattened()].concat()
}
