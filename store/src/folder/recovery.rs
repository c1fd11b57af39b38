//! The ways out of damage: restoring a backup, and saving what is left of a store.

use std::{
    fs::{self, File},
    io::{BufReader, Read},
    path::Path,
};

use super::{Folder, RESTORING};
use crate::{
    BackupSummary, Incarnation, Result, Store, StoreError,
    backup::{BACKUP_MAGIC, read_backup},
    files,
};

impl Folder {
    /// Fills a folder that has no store from a backup. Its key file must be the one that the backup was made with.
    pub fn restore(&self, backup: &Path, now_ms: u64) -> Result<(Store, BackupSummary)> {
        // The whole file is read first, so that a bad one changes nothing.
        self.check_backup(backup)?;
        self.prepare()?;
        let lock = self.lock()?;
        if self.has_store()? {
            return Err(StoreError::AlreadyExists(self.path.clone()));
        }
        let (secret, file) = (self.existing_key()?, open(backup)?);
        let mut summary = BackupSummary { taken_at_ms: 0, rows: 0 };
        let mut store = self.build(RESTORING, |backend| {
            let (store, restored) = Store::restore(file, backend, secret, Incarnation(rand::random()), now_ms)?;
            summary = restored;
            Ok(store)
        })?;
        store.folder_lock = Some(lock);
        Ok((store, summary))
    }

    /// Reads a whole backup with this folder's key.
    pub fn check_backup(&self, backup: &Path) -> Result<BackupSummary> {
        read_backup(open(backup)?, &self.existing_key()?, |_| Ok(()))
    }

    /// Backs up what is left of a store that has lost its latest commits and so will not open.
    pub fn salvage(&self, backup: &Path, now_ms: u64) -> Result<BackupSummary> {
        let _lock = self.lock()?;
        let (backend, secret) = self.open_parts()?;
        Store::open_unchecked(backend, secret)?.back_up_to_file(backup, now_ms)
    }
}

impl Store {
    /// Puts a backup at `path` in one step. It replaces an earlier backup there, and no other file.
    pub fn back_up_to_file(&self, path: &Path, now_ms: u64) -> Result<BackupSummary> {
        if let Some(found) = files::if_found(fs::metadata(path)).map_err(StoreError::at(path))? {
            let mut start = Vec::new();
            if found.is_file() {
                open(path)?.take(BACKUP_MAGIC.len() as u64).read_to_end(&mut start).map_err(StoreError::at(path))?;
            }
            if !found.is_file() || (found.len() > 0 && start != BACKUP_MAGIC) {
                return Err(StoreError::NotABackup(path.into()));
            }
        }
        let draft = files::Draft::new(path).map_err(StoreError::at(path))?;
        let summary = self.back_up(&draft.file, now_ms)?;
        draft.replace().map(|()| summary).map_err(StoreError::at(path))
    }
}

fn open(path: &Path) -> Result<BufReader<File>> {
    File::open(path).map(BufReader::new).map_err(StoreError::at(path))
}
