//! What can go wrong with a store, and the way out.

use std::{io, path::PathBuf};

use crate::FORMAT_VERSION;

/// A result with a [`StoreError`].
pub type Result<T> = std::result::Result<T, StoreError>;

/// Why a store cannot be opened, read or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum StoreError {
    #[error("the data folder {} is open in another process; stop that one, or choose another folder", .0.display())]
    InUse(PathBuf),

    #[error(
        "the data folder {0} is open to other users and holds files that are not Quittance's; \
         choose an empty folder, or run: chmod 700 {0}"
    )]
    NotPrivate(String),

    #[error(
        "the store has format version {0} and this Quittance reads up to {FORMAT_VERSION}; \
         it was left untouched, so open it with a newer Quittance"
    )]
    NewerFormat(u32),

    #[error("the current directory cannot be used ({0}), and the storage engine needs one; change to another")]
    NoWorkingDirectory(io::Error),

    #[error("the store was made with the sled back end; build Quittance with the `sled` feature")]
    SledNotBuilt,

    #[error(
        "the key file {} is missing, and the store cannot be read without it; \
         put it back, or name its place with key_file in quittance.toml", .0.display()
    )]
    MissingKey(PathBuf),

    #[error("the key file {} is not 64 hexadecimal digits; put the store's own key back", .0.display())]
    MalformedKey(PathBuf),

    #[error("the key is not the one that the store was made with; put the store's own key file back")]
    WrongKey,

    #[error("the store is damaged: {0}; keep the folder as it is, and restore a backup into a new one")]
    Damaged(String),

    #[error(
        "the store is damaged: it holds {found} commits, but its high-water mark shows that {acknowledged} were \
         acknowledged, so its journal was cut short or an old copy was put in its place; restore a backup into \
         a new folder (`quittance backup --salvage FILE` makes one of what is left)"
    )]
    BehindMark { found: u64, acknowledged: u64 },

    #[error(
        "the store is damaged: its journal {} is broken at byte {offset}, and commits follow; restore a backup \
         into a new folder (`quittance backup --salvage FILE` makes one of what is left)", path.display()
    )]
    BrokenJournal { path: PathBuf, offset: u64 },

    #[error(
        "the store is gone from {}, and a new one would run its ids again; put it back or restore a backup, \
         or delete the high-water mark {} to begin afresh", folder.display(), mark.display()
    )]
    Gone { folder: PathBuf, mark: PathBuf },

    #[error("there is no store in {}; check the name of the data folder", .0.display())]
    NoStore(PathBuf),

    #[error("a restore into {} was cut short; run it again", .0.display())]
    RestoreCutShort(PathBuf),

    #[error("{} already has a store; restore into another folder", .0.display())]
    AlreadyExists(PathBuf),

    #[error("the backup cannot be used: {0}; try another")]
    BadBackup(String),

    #[error("{} is there already and is not a backup; choose another name", .0.display())]
    NotABackup(PathBuf),

    #[error("{} is a backup of another store, or has commits that this one lacks; move it away or choose another name", .0.display())]
    OtherBackup(PathBuf),

    #[error(
        "this store was replaced by a restore, and knows nothing of what has run since; put the newer one back, or restore a backup"
    )]
    Replaced,

    #[error("this is a copy of the store in {}, and running both would do work twice; use that one, or restore a backup here", .0.display())]
    Copy(PathBuf),

    #[error("a value cannot be stored: {0}")]
    Unencodable(String),

    #[error("the store takes no more writes, because one failed: {0}")]
    Stopped(String),

    #[error("the disk is full; free some space and start again, and all that was acknowledged will be there")]
    DiskFull,

    #[error("cannot use {}: {source}", path.display())]
    File { path: PathBuf, source: io::Error },

    #[error("the storage engine failed: {0}")]
    Backend(String),
}

impl StoreError {
    /// Names the file that an I/O error is about.
    pub fn at(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        |source| if is_full(&source) { Self::DiskFull } else { Self::File { path: path.into(), source } }
    }
}

impl From<io::Error> for StoreError {
    fn from(error: io::Error) -> Self {
        if is_full(&error) { Self::DiskFull } else { Self::Backend(error.to_string()) }
    }
}

fn is_full(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
}
