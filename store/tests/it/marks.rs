//! The high-water mark refuses a store from the past, and never a healthy one.

use std::{fs, path::PathBuf};

use quittance_store::{Folder, StoreError};

use crate::support::*;

fn with_key_elsewhere(scratch: &Scratch, name: &str) -> Folder {
    Folder { key_file: scratch.join("vault/key"), ..Folder::new(scratch.join(name)) }
}

fn add_note(folder: &Folder, key: u64) {
    put_note(&folder.open().unwrap().store, key, "kept");
}

fn mark(scratch: &Scratch) -> PathBuf {
    files(&scratch.join("vault")).into_keys().find(|path| !path.ends_with("key")).unwrap()
}

#[test]
fn an_old_copy_put_back_is_refused() {
    for &backend in ON_DISK {
        let scratch = Scratch::new();
        let folder = Folder { backend, ..with_key_elsewhere(&scratch, "data") };
        add_note(&folder, 1);
        let copied = std::process::Command::new("cp").arg("-a").args([&folder.path, &scratch.join("old")]).status();
        assert!(copied.unwrap().success());
        add_note(&folder, 2);
        fs::remove_dir_all(&folder.path).unwrap();
        fs::rename(scratch.join("old"), &folder.path).unwrap();
        assert!(matches!(folder.open(), Err(StoreError::BehindMark { found: 2, acknowledged: 3 })));
    }
}

#[test]
fn a_deleted_store_is_not_made_anew_until_its_mark_is_deleted_too() {
    let scratch = Scratch::new();
    let folder = with_key_elsewhere(&scratch, "data");
    add_note(&folder, 1);
    fs::remove_dir_all(&folder.path).unwrap();
    let Err(StoreError::Gone { mark, .. }) = folder.open() else { panic!("it was not missed") };
    fs::remove_file(mark).unwrap();
    assert!(folder.open().unwrap().is_new);
}

#[test]
fn a_torn_or_missing_mark_refuses_nothing_and_is_written_again() {
    let scratch = Scratch::new();
    let folder = with_key_elsewhere(&scratch, "data");
    add_note(&folder, 1);
    let path = mark(&scratch);
    let whole = fs::read(&path).unwrap();
    let higher_count_alone = [&[0xFF], &whole[1..]].concat();
    for torn in [None, Some(Vec::new()), Some(whole[..10].into()), Some(vec![0; whole.len()]), Some(higher_count_alone)]
    {
        torn.map_or_else(|| fs::remove_file(&path), |bytes| fs::write(&path, bytes)).unwrap();
        assert!(note(&folder.open().unwrap().store, 1).is_some());
        assert_eq!(fs::read(&path).unwrap(), whole);
    }
}

#[test]
fn stores_that_share_a_key_file_do_not_share_a_mark() {
    let scratch = Scratch::new();
    let [busy, quiet] = ["busy", "quiet"].map(|name| with_key_elsewhere(&scratch, name));
    add_note(&quiet, 1);
    (1..4).for_each(|key| add_note(&busy, key));
    assert!(note(&quiet.open().unwrap().store, 1).is_some());
}

#[test]
fn a_folder_that_was_moved_opens_and_frees_its_old_place() {
    let scratch = Scratch::new();
    let [old, new] = ["old", "new"].map(|name| with_key_elsewhere(&scratch, name));
    add_note(&old, 1);
    fs::rename(&old.path, &new.path).unwrap();
    assert!(note(&new.open().unwrap().store, 1).is_some());
    assert!(old.open().unwrap().is_new);
}
