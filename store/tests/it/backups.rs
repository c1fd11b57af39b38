//! Backups, and what restoring refuses.

use std::{fs, path::PathBuf};

use quittance_store::{Folder, SecretKey, Store, StoreError};

use crate::support::*;

struct BackedUp {
    store: Store,
    file: PathBuf,
    /// Missing as yet, with the same key file.
    target: Folder,
    scratch: Scratch,
}

fn backed_up(notes: u64, note_bytes: usize) -> BackedUp {
    let scratch = Scratch::new();
    let folder = Folder::new(scratch.join("data"));
    let (store, file) = (folder.open().unwrap().store, scratch.join("backup"));
    (0..notes).for_each(|key| put_note(&store, key, &"x".repeat(note_bytes)));
    assert_eq!(store.back_up_to_file(&file, 1000).unwrap().rows, notes);
    BackedUp { store, file, target: Folder { path: scratch.join("new"), ..folder }, scratch }
}

impl BackedUp {
    fn refusal_of(&self, bytes: &[u8]) -> StoreError {
        fs::write(&self.file, bytes).unwrap();
        let error = self.target.restore(&self.file, 2000).err().expect("it was restored");
        assert!(!self.target.path.exists());
        error
    }
}

#[test]
fn a_restored_store_has_the_same_rows_in_a_new_life_on_any_back_end() {
    for &backend in ON_DISK {
        let backup = backed_up(5, 600_000);
        let (then, target) = (rows(&backup.store, &NOTES), Folder { backend, ..backup.target.clone() });
        put_note(&backup.store, 9, "later");
        drop(target.restore(&backup.file, 2000).unwrap());
        let store = target.open().unwrap().store;
        assert!(rows(&store, &NOTES) == then && store.incarnation() != backup.store.incarnation());
        assert_eq!((store.restored_at_ms(), store.view().unwrap().verify(store.progress()).unwrap()), (Some(2000), 5));
        assert!(store.progress().rows() >= 5 && target.progress.rows() >= 10);
    }
}

#[test]
fn a_backup_with_any_byte_changed_or_cut_anywhere_is_refused_and_changes_nothing() {
    let backup = backed_up(2, 10);
    let whole = fs::read(&backup.file).unwrap();
    for at in 0..whole.len() {
        assert!(matches!(backup.refusal_of(&whole[..at]), StoreError::BadBackup(_)));
        let mut changed = whole.clone();
        changed[at] ^= 0x40;
        assert!(matches!(backup.refusal_of(&changed), StoreError::BadBackup(_) | StoreError::WrongKey));
    }
}

#[test]
fn a_backup_that_lacks_a_whole_frame_is_refused() {
    let backup = backed_up(5, 600_000);
    let mut bytes = fs::read(&backup.file).unwrap();
    let first = bytes.iter().position(|&byte| byte == b'\n').unwrap() + 1;
    let length = u64::from_le_bytes(*bytes[first..].first_chunk().unwrap()) as usize;
    bytes.drain(first..first + 8 + length);
    assert!(matches!(backup.refusal_of(&bytes), StoreError::BadBackup(_)));
}

#[test]
fn restoring_needs_the_backups_own_key_and_makes_none() {
    let BackedUp { file, scratch, .. } = &backed_up(1, 10);
    let target = Folder { key_file: scratch.join("other key"), ..Folder::new(scratch.join("new")) };
    assert!(matches!(target.restore(file, 0), Err(StoreError::MissingKey(_))));
    assert!(!target.key_file.exists());
    fs::write(&target.key_file, SecretKey::generate().to_hex()).unwrap();
    assert!(matches!(target.restore(file, 0), Err(StoreError::WrongKey)));
}

#[test]
fn a_backup_replaces_an_earlier_one_and_nothing_else() {
    let BackedUp { store, file, target, scratch } = &backed_up(1, 10);
    store.back_up_to_file(file, 3000).unwrap();
    assert_eq!(target.check_backup(file).unwrap().taken_at_ms, 3000);
    let key = fs::read(&target.key_file).unwrap();
    for path in [&target.key_file, &scratch.join("data")] {
        assert!(matches!(store.back_up_to_file(path, 0), Err(StoreError::NotABackup(_))));
    }
    assert_eq!(fs::read(&target.key_file).unwrap(), key);
}

#[test]
fn a_restore_never_replaces_a_store() {
    let BackedUp { file, target, .. } = &backed_up(1, 10);
    put_note(&target.open().unwrap().store, 7, "its own");
    assert!(matches!(target.restore(file, 0), Err(StoreError::AlreadyExists(_))));
    assert_eq!(rows(&target.open().unwrap().store, &NOTES), [(7, "its own".into())]);
}

#[test]
fn a_restore_that_was_cut_short_does_not_open_and_can_be_run_again() {
    let BackedUp { file, target, .. } = &backed_up(1, 10);
    drop(target.restore(file, 0).unwrap());
    fs::write(target.path.join("store.creating"), "restore").unwrap();
    assert!(matches!(target.open(), Err(StoreError::RestoreCutShort(_))));
    drop(target.restore(file, 0).unwrap());
    assert!(note(&target.open().unwrap().store, 0).is_some());
}

fn a_backup_has_each_row_once(disk: &Disk) {
    let store = disk.create();
    write(&store, |rows| {
        rows.put(&NOTES, &1, String::new());
        rows.put(&PAIRS, &(1, 1), 1);
    });
    assert_eq!(store.back_up(std::io::sink(), 0).unwrap().rows, 2);
}

on_every_backend!(a_backup_has_each_row_once);
