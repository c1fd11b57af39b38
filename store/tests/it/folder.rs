//! The data folder: who may enter it, who may open it, and what it refuses.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use quittance_store::{FORMAT_VERSION, Folder, SecretKey, StoreError};

use crate::support::*;

fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o777
}

fn shared_folder(path: &Path) -> Folder {
    fs::create_dir(path).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    Folder::new(path)
}

/// A closed store with one note in it.
fn used(scratch: &Scratch) -> Folder {
    let folder = Folder::new(scratch.join("data"));
    put_note(&folder.open().unwrap().store, 1, "kept");
    folder
}

/// Why the folder does not open, having checked that the attempt changed no file.
fn refusal(folder: &Folder) -> StoreError {
    let before = files(&folder.path);
    let error = folder.open().err().expect("it opened");
    assert!(files(&folder.path) == before, "a file changed before: {error}");
    error
}

fn assert_whole(folder: &Folder) {
    let opened = folder.open().unwrap();
    assert_eq!((opened.is_new, note(&opened.store, 1).as_deref()), (false, Some("kept")));
}

#[test]
fn a_new_folder_and_its_key_are_for_their_owner_alone() {
    let scratch = Scratch::new();
    let folder = Folder::new(scratch.join("missing/data"));
    assert!(folder.open().unwrap().is_new);
    assert_eq!((mode(&folder.path), mode(&folder.key_file)), (0o700, 0o600));
    assert_eq!(folder.key_file.parent().unwrap(), folder.path);
}

#[test]
fn a_folder_that_holds_only_the_configuration_is_closed_to_others() {
    let scratch = Scratch::new();
    let folder = shared_folder(&scratch.join("data"));
    fs::write(folder.path.join("quittance.toml"), "").unwrap();
    folder.open().unwrap();
    assert_eq!(mode(&folder.path), 0o700);
}

#[test]
fn a_shared_folder_with_other_files_is_left_as_it_is() {
    let scratch = Scratch::new();
    let folder = shared_folder(&scratch.join("home"));
    fs::write(folder.path.join("thesis.txt"), "").unwrap();
    assert!(matches!(refusal(&folder), StoreError::NotPrivate(_)));
    assert_eq!(mode(&folder.path), 0o755);
}

#[test]
fn a_second_opener_is_refused_by_name_until_the_first_leaves() {
    let scratch = Scratch::new();
    let folder = used(&scratch);
    let first = folder.open().unwrap();
    let error = folder.open().err().unwrap();
    assert!(matches!(error, StoreError::InUse(_)) && error.to_string().contains(folder.path.to_str().unwrap()));
    drop(first);
    assert_whole(&folder);
}

#[test]
fn closing_frees_the_folder_though_the_process_is_starting_programs() {
    let scratch = Scratch::new();
    let folder = used(&scratch);
    std::thread::scope(|scope| {
        let reopening = scope.spawn(|| (0..100).try_for_each(|_| folder.open().map(drop)));
        while !reopening.is_finished() {
            std::process::Command::new("true").status().unwrap();
        }
        reopening.join().unwrap().unwrap();
    });
}

#[test]
fn of_many_first_openers_one_makes_the_store() {
    let scratch = Scratch::new();
    let folder = shared_folder(&scratch.join("data"));
    let results =
        std::thread::scope(|scope| [(); 6].map(|()| scope.spawn(|| folder.open())).map(|opener| opener.join()));
    let refusals: Vec<_> = results.iter().filter_map(|result| result.as_ref().unwrap().as_ref().err()).collect();
    assert!(refusals.len() == 5 && refusals.iter().all(|error| matches!(error, StoreError::InUse(_))), "{refusals:?}");
}

#[test]
fn a_newer_format_is_refused_untouched() {
    let scratch = Scratch::new();
    let folder = used(&scratch);
    let newer = FORMAT_VERSION + 1;
    fs::write(folder.path.join("store/format.json"), format!(r#"{{"format":{newer},"backend":"unheard of"}}"#))
        .unwrap();
    assert!(matches!(refusal(&folder), StoreError::NewerFormat(format) if format == newer));
}

#[test]
fn a_missing_wrong_or_malformed_key_is_refused_and_the_right_one_still_opens() {
    let scratch = Scratch::new();
    let folder = used(&scratch);
    let key = fs::read_to_string(&folder.key_file).unwrap();
    fs::remove_file(&folder.key_file).unwrap();
    assert!(matches!(refusal(&folder), StoreError::MissingKey(path) if path == folder.key_file));
    fs::write(&folder.key_file, SecretKey::generate().to_hex()).unwrap();
    assert!(matches!(refusal(&folder), StoreError::WrongKey));
    for malformed in ["", &key[..63], &"z".repeat(64)] {
        fs::write(&folder.key_file, malformed).unwrap();
        assert!(matches!(refusal(&folder), StoreError::MalformedKey(_)));
    }
    fs::write(&folder.key_file, key.trim().to_uppercase() + "\r\n").unwrap();
    assert_whole(&folder);
}

#[test]
fn a_key_kept_elsewhere_never_enters_the_folder() {
    let scratch = Scratch::new();
    let folder = Folder { key_file: scratch.join("vault/key"), ..Folder::new(scratch.join("data")) };
    put_note(&folder.open().unwrap().store, 1, "kept");
    assert_eq!(mode(&folder.key_file), 0o600);
    assert_whole(&folder);
    let key = fs::read_to_string(&folder.key_file).unwrap();
    assert!(files(&folder.path).values().all(|bytes| !String::from_utf8_lossy(bytes).contains(key.trim())));
    assert!(matches!(refusal(&Folder::new(&folder.path)), StoreError::MissingKey(_)));
}

#[test]
fn a_new_store_takes_the_key_that_is_there_and_is_a_new_incarnation() {
    let scratch = Scratch::new();
    fs::write(scratch.join("key"), secret().to_hex()).unwrap();
    let open = |name| Folder { key_file: scratch.join("key"), ..Folder::new(scratch.join(name)) }.open().unwrap().store;
    let (one, other) = (open("one"), open("other"));
    assert_eq!([one.secret().to_hex(), other.secret().to_hex()], [secret().to_hex(), secret().to_hex()]);
    assert_ne!(one.incarnation(), other.incarnation());
}

#[test]
fn a_creation_that_was_cut_short_is_begun_again() {
    let scratch = Scratch::new();
    let folder = Folder::new(scratch.join("data"));
    folder.prepare().unwrap();
    fs::write(folder.path.join("store.creating"), "").unwrap();
    fs::create_dir_all(folder.path.join("store/data")).unwrap();
    fs::write(folder.path.join("store/data/version"), "half").unwrap();
    let opened = folder.open().unwrap();
    assert!(opened.is_new);
    put_note(&opened.store, 1, "kept");
    drop(opened);
    assert_whole(&folder);
}

#[test]
fn a_store_that_lost_its_header_or_its_data_is_damaged_and_not_new() {
    let scratch = Scratch::new();
    let folder = used(&scratch);
    let path = folder.path.join("store/format.json");
    let header = fs::read(&path).unwrap();
    fs::write(&path, &header[..header.len() / 2]).unwrap();
    assert!(matches!(refusal(&folder), StoreError::Damaged(_)));
    fs::remove_file(&path).unwrap();
    assert!(matches!(refusal(&folder), StoreError::Damaged(_)));
    fs::write(&path, header).unwrap();
    fs::remove_dir_all(folder.path.join("store/data")).unwrap();
    assert!(matches!(folder.open(), Err(StoreError::Damaged(_))));
}

#[cfg(feature = "sled")]
#[test]
fn an_existing_store_keeps_its_back_end() {
    let scratch = Scratch::new();
    let folder = Folder { backend: quittance_store::Backend::Sled, ..Folder::new(scratch.join("data")) };
    put_note(&folder.open().unwrap().store, 1, "kept");
    assert_whole(&Folder::new(&folder.path));
}
