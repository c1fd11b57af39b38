//! Values are unreadable without the key, and open only where they were put.

use std::collections::BTreeSet;

use quittance_store::{Batch, Folder, KeyBytes, SecretKey, Space, Store, StoreError, Table, backend::Write};

use crate::support::*;

const OTHER_NOTES: Table<u64, String> = Table::new(3, Space::Records);

/// The writes that would store the same text in two rows of one table and one of another.
fn sealed(store: &Store) -> [Write; 3] {
    let mut rows = store.transaction().unwrap();
    for (table, key) in [(&NOTES, 1), (&NOTES, 2), (&OTHER_NOTES, 1)] {
        rows.put(table, &key, "pay 100".to_owned());
    }
    let writes = rows.finish().unwrap().writes.into_iter().filter(|write| write.space == Space::Records);
    // The space's own stamp sorts last.
    writes.take(3).collect::<Vec<_>>().try_into().unwrap()
}

/// Whether the first note is refused as damage once its raw value is `value`.
fn is_refused(store: &Store, key: &KeyBytes, value: impl AsRef<[u8]>) -> bool {
    store
        .commit(Batch {
            writes: vec![Write {
                space: Space::Records,
                key: key.clone(),
                value: Some(value.as_ref().to_vec().into()),
            }],
        })
        .unwrap();
    let view = store.view().unwrap();
    matches!(
        (view.get(&NOTES, &1), view.scan(&NOTES, everything())),
        (Err(StoreError::Damaged(_)), Err(StoreError::Damaged(_)))
    )
}

#[test]
fn a_value_moved_to_another_row_or_table_is_damage() {
    let store = Store::in_memory().unwrap();
    let [own, other_row, other_table] = sealed(&store);
    assert!(!is_refused(&store, &own.key, own.value.unwrap()));
    assert!(is_refused(&store, &own.key, other_row.value.unwrap()));
    assert!(is_refused(&store, &own.key, other_table.value.unwrap()));
}

#[test]
fn a_value_with_any_byte_flipped_or_cut_off_is_damage() {
    let store = Store::in_memory().unwrap();
    let [Write { key, value: Some(value), .. }, ..] = sealed(&store) else { panic!("nothing was written") };
    for index in 0..value.len() {
        let mut flipped = value.to_vec();
        flipped[index] ^= 1;
        assert!(is_refused(&store, &key, flipped), "byte {index} flipped");
        assert!(is_refused(&store, &key, &value[..index]), "cut at {index}");
    }
}

#[test]
fn equal_values_never_share_a_key_stream() {
    let store = Store::in_memory().unwrap();
    let writes = [sealed(&store), sealed(&store)].concat();
    let ciphertexts: BTreeSet<_> = writes.iter().map(|write| &write.value.as_ref().unwrap()[..8]).collect();
    assert_eq!(ciphertexts.len(), 6);
}

#[test]
fn a_store_does_not_open_under_another_key() {
    let disk = Disk::new(None);
    drop(disk.create());
    assert!(Store::open(disk.raw(), SecretKey::from_bytes([2; 32])).is_err());
}

#[test]
fn no_file_holds_a_value_in_the_clear() {
    const NAMED: Table<[u8; 11], String> = Table::new(4, Space::Records);
    for &backend in ON_DISK {
        let scratch = Scratch::new();
        let folder = Folder { backend, ..Folder::new(scratch.join("data")) };
        write(&folder.open().unwrap().store, |rows| rows.put(&NAMED, b"a plain key", "a private value".to_owned()));
        // Reopening lets fjall trim its preallocated journal.
        drop(folder.open().unwrap());
        let files = files(&folder.path);
        let holds = |text| files.values().any(|bytes| String::from_utf8_lossy(bytes).contains(text));
        assert!(!holds("a private value"), "{backend:?}");
        assert!(backend != quittance_store::Backend::Fjall || holds("a plain key"), "the search cannot see rows");
    }
}

#[test]
fn a_digest_depends_on_the_key_the_purpose_and_where_its_parts_end() {
    let digests = [
        secret().digest("task", &[b"a/b", b"c"]),
        secret().digest("task", &[b"a", b"/bc"]),
        secret().digest("task", &[b"a/bc"]),
        secret().digest("term", &[b"a/b", b"c"]),
        SecretKey::from_bytes([2; 32]).digest("task", &[b"a/b", b"c"]),
    ];
    assert_eq!(BTreeSet::from(digests).len(), digests.len());
    assert_eq!(secret().digest("task", &[b"a/b", b"c"]), digests[0]);
}

#[test]
fn a_key_never_prints_itself() {
    assert_eq!(format!("{:?}", secret()), format!("{:?}", SecretKey::generate()));
}
