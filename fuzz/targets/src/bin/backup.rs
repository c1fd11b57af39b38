//! A damaged backup is refused and leaves no store, or else restores whole.

#![no_main]

use std::sync::LazyLock;

use quittance_fuzz_targets::damaged;
use quittance_store::{BackupSummary, Incarnation, SecretKey, Space, Store, Table, backend::Memory};

const NOTES: Table<u64, String> = Table::new(1, Space::Transient);
const ROWS: u64 = 3;

static BACKUP: LazyLock<(Vec<u8>, BackupSummary)> = LazyLock::new(|| {
    let store = Store::create(Box::new(Memory::default()), key(), Incarnation(1)).unwrap();
    let mut transaction = store.transaction().unwrap();
    (0..ROWS).for_each(|row| transaction.put(&NOTES, &row, row.to_string()));
    store.commit(transaction.finish().unwrap()).unwrap();
    let mut backup = Vec::new();
    let summary = store.back_up(&mut backup, 1000).unwrap();
    (backup, summary)
});

libfuzzer_sys::fuzz_target!(|edits: &[u8]| {
    let (whole, taken) = &*BACKUP;
    let (backup, disk) = (damaged(whole, edits), Memory::default());
    match Store::restore(backup.as_slice(), Box::new(disk.clone()), key(), Incarnation(2), 0, &Default::default()) {
        Ok((store, summary)) => {
            assert_eq!(summary, *taken);
            let view = store.view().unwrap();
            (0..ROWS).for_each(|row| assert_eq!(view.get(&NOTES, &row).unwrap(), Some(row.to_string())));
        }
        Err(error) => {
            assert_ne!(backup, *whole, "a whole backup was refused: {error}");
            assert!(Store::open(Box::new(disk), key()).is_err(), "a failed restore left a store");
        }
    }
});

fn key() -> SecretKey {
    SecretKey::from_bytes([7; 32])
}
