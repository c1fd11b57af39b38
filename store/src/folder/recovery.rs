//! The ways out of damage: restoring a backup, and saving what is left of a store.

use std::{
    fs::{self, File},
    io::{self, BufReader},
    path::Path,
};

use super::{Backend, Folder, RESTORING, reopen_backend};
use crate::{BackupSummary, Incarnation, Result, Store, StoreError, backend::Fjall, backup::read_backup, files};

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
        self.marks()?.retire_earlier(&secret)?;
        let mut summary = BackupSummary { taken_at_ms: 0, rows: 0 };
        let mut store = self.build(RESTORING, |backend| {
            let (store, restored) =
                Store::restore(file, backend, secret, Incarnation(rand::random()), now_ms, &self.progress)?;
            summary = restored;
            Ok(store)
        })?;
        store.folder_lock = Some(lock);
        Ok((store, summary))
    }

    /// Reads a whole backup with this folder's key.
    pub fn check_backup(&self, backup: &Path) -> Result<BackupSummary> {
        read_backup(open(backup)?, &self.existing_key()?, &self.progress, |_| Ok(()))
    }

    /// Backs up what is left of a store that has lost its latest commits and so will not open. It works on a
    /// copy, and fails unless what is left is the store as it once was.
    pub fn salvage(&self, backup: &Path, now_ms: u64) -> Result<BackupSummary> {
        let _lock = self.lock()?;
        let ((backend, secret), copy) = (self.backend_and_key()?, self.path.join("store.salvage"));
        files::if_found(fs::remove_dir_all(&copy)).map_err(StoreError::at(&copy))?;
        let summary = copy_folder(&self.data_path(), &copy).map_err(StoreError::at(&copy)).and_then(|()| {
            if backend == Backend::Fjall {
                Fjall::drop_broken_commits(&copy)?;
            }
            let mut store = Store::open(reopen_backend(backend, &copy)?, secret)?;
            store.progress = self.progress.clone();
            store.back_up_to_file(backup, now_ms)
        });
        fs::remove_dir_all(&copy).ok();
        summary
    }
}

impl Store {
    /// Puts a backup at `path` in one step. It replaces an earlier backup of this same store, and no other file.
    pub fn back_up_to_file(&self, path: &Path, now_ms: u64) -> Result<BackupSummary> {
        if let Some(found) = files::if_found(fs::metadata(path)).map_err(StoreError::at(path))? {
            let is_included = match found.len() {
                _ if !found.is_file() => None,
                0 => Some(true),
                _ => self.includes(open(path)?)?,
            };
            match is_included {
                None => return Err(StoreError::NotABackup(path.into())),
                Some(false) => return Err(StoreError::OtherBackup(path.into())),
                Some(true) => {}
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

fn copy_folder(from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir(to)?;
    fs::read_dir(from)?.try_for_each(|entry| {
        let entry = entry?;
        let (from, to) = (entry.path(), to.join(entry.file_name()));
        if entry.file_type()?.is_dir() { copy_folder(&from, &to) } else { fs::copy(from, to).map(drop) }
    })
}
