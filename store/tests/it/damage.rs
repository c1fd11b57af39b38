//! Damage to the storage engine's files: a store is refused, fails its check, or is whole.

use std::{
    collections::BTreeMap,
    fs,
    ops::Range,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use quittance_store::{Folder, Space, Store, StoreError, Table};
use rand::{RngExt, SeedableRng, rngs::StdRng};

use crate::support::*;

const JOURNAL: &str = "store/data/0.jnl";
const IDS: Table<u64, String> = Table::new(3, Space::Hashed);
const COMMITS: u64 = 24;

/// The files of a closed store, from which damaged copies are made.
struct Specimen {
    scratch: Scratch,
    files: BTreeMap<PathBuf, Vec<u8>>,
    /// The same, one commit earlier.
    earlier: BTreeMap<PathBuf, Vec<u8>>,
    notes: Vec<(u64, String)>,
}

impl Specimen {
    fn small() -> Self {
        Self::new(10_000)
    }

    /// Most of its notes are in a table, and the rest only in the journal.
    fn flushed() -> Self {
        Self::new(220_000)
    }

    fn new(note_bytes: usize) -> Self {
        let scratch = Scratch::new();
        let folder = Folder::new(scratch.join("original"));
        let commit = |store: &Store, number: u64| {
            write(store, |rows| {
                rows.put(&NOTES, &number, "x".repeat(note_bytes));
                rows.put(&NOTES, &(number / 2), format!("rewritten by {number}"));
                rows.put(&IDS, &number, number.to_string());
            });
        };
        let files_now = || {
            // Opening trims the zeros that a journal is made with.
            drop(folder.open().unwrap());
            let relative = |(path, bytes): (PathBuf, _)| (path.strip_prefix(&folder.path).unwrap().to_owned(), bytes);
            files(&folder.path).into_iter().map(relative).collect::<BTreeMap<_, _>>()
        };
        let store = folder.open().unwrap().store;
        (1..COMMITS).for_each(|number| commit(&store, number));
        let began = Instant::now();
        while note_bytes > 200_000 && !folder.path.join("store/data/keyspaces/2/v1").exists() {
            assert!(began.elapsed() < Duration::from_secs(90), "no memtable was flushed");
            std::thread::sleep(Duration::from_millis(10));
        }
        drop(store);
        let earlier = files_now();
        let store = folder.open().unwrap().store;
        commit(&store, COMMITS);
        let notes = rows(&store, &NOTES);
        drop(store);
        Self { files: files_now(), earlier, notes, scratch }
    }

    fn copy(&self) -> Folder {
        let folder = Folder::new(self.scratch.join("copy"));
        fs::remove_dir_all(&folder.path).ok();
        folder.prepare().unwrap();
        for (name, bytes) in &self.files {
            fs::create_dir_all(folder.path.join(name).parent().unwrap()).unwrap();
            fs::write(folder.path.join(name), bytes).unwrap();
        }
        folder
    }

    fn with(&self, name: impl AsRef<Path>, change: impl FnOnce(&mut Vec<u8>)) -> Folder {
        let (folder, mut bytes) = (self.copy(), self.files[name.as_ref()].clone());
        change(&mut bytes);
        fs::write(folder.path.join(name), bytes).unwrap();
        folder
    }

    fn last_batch(&self) -> Range<usize> {
        self.earlier[Path::new(JOURNAL)].len()..self.files[Path::new(JOURNAL)].len()
    }

    fn mark(&self) -> &Path {
        self.files.keys().find(|name| name.extension().is_some_and(|end| end == "mark")).unwrap()
    }

    /// Panics if the store passes for whole and is not.
    fn complaint(&self, folder: &Folder, case: &str) -> Option<StoreError> {
        let read = || {
            let opened = folder.open()?;
            let view = opened.store.view()?;
            view.verify(&Default::default())?;
            let ids = (1..=COMMITS).map(|id| view.get(&IDS, &id)).collect::<Result<Vec<_>, _>>()?;
            let is_whole = ids.iter().all(Option::is_some) && view.scan(&NOTES, everything())? == self.notes;
            assert!(is_whole && !opened.is_new, "{case}: it opened, and is not what it was");
            Ok(())
        };
        // A refusal must not clear the way for the next attempt.
        read().or_else(|_: StoreError| read()).err()
    }

    fn assert_loud_or_whole(&self, folder: &Folder, case: &str) {
        let Some(complaint) = self.complaint(folder, case).map(|error| error.to_string()) else { return };
        let ways_out = ["restore a backup", "key file back", "key back", "put it back", "a newer Quittance"];
        assert!(ways_out.iter().any(|way| complaint.contains(way)), "{case}: no way out in: {complaint}");
    }
}

/// `QUITTANCE_FLIPS` says how many for each file.
#[test]
fn a_flipped_bit_in_any_file_is_loud_or_harmless() {
    let flips = std::env::var("QUITTANCE_FLIPS").map_or(3, |count| count.parse().unwrap());
    let (specimen, mut rng) = (Specimen::flushed(), StdRng::seed_from_u64(1));
    for (name, bytes) in specimen.files.iter().filter(|(_, bytes)| !bytes.is_empty()) {
        for flip in 0..flips {
            // A file's own bookkeeping is mostly near its end.
            let from = if flip % 2 == 0 { 0 } else { bytes.len().saturating_sub(400) };
            let (at, bit) = (rng.random_range(from..bytes.len()), rng.random_range(0..8));
            let folder = specimen.with(name, |bytes| bytes[at] ^= 1 << bit);
            specimen.assert_loud_or_whole(&folder, &format!("bit {bit} of byte {at} of {name:?}"));
        }
    }
}

#[test]
fn any_file_that_is_missing_or_cut_short_is_loud_or_harmless() {
    let specimen = Specimen::flushed();
    for name in specimen.files.keys() {
        let folder = specimen.with(name, |bytes| bytes.truncate(bytes.len() / 2));
        specimen.assert_loud_or_whole(&folder, &format!("half of {name:?}"));
        let folder = specimen.copy();
        fs::remove_file(folder.path.join(name)).unwrap();
        specimen.assert_loud_or_whole(&folder, &format!("no {name:?}"));
    }
    for keyspace in 0..=Space::ALL.len() {
        let folder = specimen.copy();
        fs::remove_dir_all(folder.path.join(format!("store/data/keyspaces/{keyspace}"))).unwrap();
        assert!(matches!(specimen.complaint(&folder, "a lost keyspace"), Some(StoreError::Damaged(_))));
    }
}

#[test]
fn a_count_that_would_exhaust_memory_is_refused() {
    let specimen = Specimen::flushed();
    let mut refused = 0;
    for (name, bytes) in &specimen.files {
        let Some(list) = bytes.windows(4).rposition(|magic| magic == b"TOC!") else { continue };
        let folder = specimen.with(name, |bytes| bytes[list + 7] = 0xFF);
        refused += usize::from(matches!(specimen.complaint(&folder, "a huge count"), Some(StoreError::Damaged(_))));
    }
    assert!(refused > Space::ALL.len());
}

/// The sequence number has no checksum, and the lengths are used before theirs is checked.
#[test]
fn any_change_to_the_head_of_a_batch_is_loud_or_harmless() {
    let specimen = Specimen::flushed();
    let journal = &specimen.earlier[Path::new(JOURNAL)];
    let batch = journal[..journal.len() - 1].windows(4).rposition(|magic| magic == b"FJL\x03").unwrap() + 4;
    for at in batch..batch + 34 {
        let folder = specimen.with(JOURNAL, |bytes| bytes[at] = if bytes[at] == 0 { 0xFF } else { 0 });
        specimen.assert_loud_or_whole(&folder, &format!("byte {} of a batch", at - batch));
    }
}

#[test]
fn a_journal_that_is_cut_short_is_behind_its_mark() {
    let specimen = Specimen::small();
    let last = specimen.last_batch();
    for length in [last.end - 1, last.start, last.start / 2] {
        let folder = specimen.with(JOURNAL, |bytes| bytes.truncate(length));
        assert!(matches!(specimen.complaint(&folder, "a cut"), Some(StoreError::BehindMark { .. })));
    }
}

#[test]
fn a_zeroed_block_in_the_journal_is_refused_untouched_even_with_no_mark() {
    let specimen = Specimen::small();
    for block in (0..specimen.last_batch().start - 4096).step_by(3 * 4096) {
        let folder = specimen.with(JOURNAL, |bytes| bytes[block..block + 4096].fill(0));
        fs::remove_file(folder.path.join(specimen.mark())).unwrap();
        let before = files(&folder.path);
        assert!(matches!(specimen.complaint(&folder, "zeros"), Some(StoreError::BrokenJournal { .. })));
        assert!(files(&folder.path) == before);
    }
}

#[test]
fn a_torn_last_batch_is_dropped_unless_it_was_acknowledged() {
    let specimen = Specimen::small();
    let Range { start, end } = specimen.last_batch();
    for hole in [start..start + 512, start + 20..start + 30, start + 4096..start + 8192, end - 512..end] {
        let tear = |bytes: &mut Vec<u8>| {
            bytes[hole.clone()].fill(0);
            bytes.resize(end + 200_000, 0);
        };
        let folder = specimen.with(JOURNAL, tear);
        assert!(matches!(specimen.complaint(&folder, "a tear"), Some(StoreError::BehindMark { .. })), "{hole:?}");

        let folder = specimen.with(JOURNAL, tear);
        fs::write(folder.path.join(specimen.mark()), &specimen.earlier[specimen.mark()]).unwrap();
        let store = folder.open().unwrap().store;
        assert!(note(&store, COMMITS).is_none() && note(&store, COMMITS - 1).is_some());
        put_note(&store, 100, "after the tear");
        drop(store);
        assert!(note(&folder.open().unwrap().store, 100).is_some());
    }
}

#[test]
fn salvage_saves_the_commits_before_the_fault_and_leaves_the_store_as_it_is() {
    let specimen = Specimen::small();
    let middle = specimen.last_batch().start / 2;
    let folder = specimen.with(JOURNAL, |bytes| bytes[middle] ^= 1);
    let (before, backup) = (files(&folder.path), specimen.scratch.join("backup"));
    folder.salvage(&backup, 0).unwrap();
    assert!(files(&folder.path) == before);

    let (store, _) = Folder { path: specimen.scratch.join("new"), ..folder }.restore(&backup, 0).unwrap();
    let ids: Vec<_> = rows(&store, &IDS).into_iter().map(|(id, _)| id).collect();
    assert_eq!(ids, (1..COMMITS / 2).collect::<Vec<_>>());
}

#[test]
fn salvage_refuses_parts_that_are_from_different_moments() {
    let specimen = Specimen::flushed();
    let folder = specimen.with(JOURNAL, |bytes| bytes.truncate(bytes.len() / 4));
    assert!(matches!(folder.salvage(&specimen.scratch.join("backup"), 0), Err(StoreError::Damaged(_))));
    assert!(!specimen.scratch.join("backup").exists());
}
