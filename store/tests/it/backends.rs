//! What every back end must do.

use std::{
    ops::Bound::{self, Excluded, Included, Unbounded},
    sync::atomic::{AtomicUsize, Ordering},
    thread,
};

use quittance_store::{
    Backend, Batch, Incarnation, KeyValue,
    Order::{Ascending, Descending},
    Result, Scan, Space, Store, StoreError, Table,
    backend::Snapshot,
};
use smol_str::SmolStr;

use crate::support::*;

on_every_backend!(
    what_was_committed_is_there_after_reopening,
    nothing_shows_before_the_commit,
    a_reader_never_sees_half_a_batch,
    a_view_does_not_see_later_commits,
    ranges_keep_to_their_prefix_and_bounds_both_ways,
    a_name_does_not_select_the_names_that_begin_with_it,
    a_savepoint_undoes_only_what_came_after_it,
    a_transaction_that_changes_nothing_commits_nothing,
    an_empty_back_end_is_damage_and_not_a_new_store,
    after_a_failed_commit_nothing_is_taken_until_reopening,
);

/// A table in each space.
fn spread() -> impl Iterator<Item = Table<u64, u64>> {
    (10..).zip(Space::ALL).map(|(tag, space)| Table::new(tag, space))
}

fn what_was_committed_is_there_after_reopening(disk: &Disk) {
    let store = disk.create();
    write(&store, |rows| spread().for_each(|table| (1..=3).for_each(|key| rows.put(&table, &key, key))));
    write(&store, |rows| {
        for table in spread() {
            rows.delete(&table, &1);
            rows.put(&table, &2, 20);
        }
    });
    put_note(&store, 1, &"\0é".repeat(100_000));
    drop(store);

    let store = disk.open();
    assert_eq!((store.incarnation(), store.commits()), (Incarnation(7), 4));
    assert_eq!(note(&store, 1), Some("\0é".repeat(100_000)));
    for table in spread() {
        assert_eq!(store.view().unwrap().get_many(&table, &[3, 1, 2, 3]).unwrap(), [Some(3), None, Some(20), Some(3)]);
    }
}

fn nothing_shows_before_the_commit(disk: &Disk) {
    let store = disk.create();
    let mut rows = store.transaction().unwrap();
    rows.put(&NOTES, &1, "staged".to_owned());
    assert_eq!(*rows.get(&NOTES, &1).unwrap().unwrap(), "staged");
    assert_eq!(rows.before().unwrap().get(&NOTES, &1).unwrap(), None);
    let batch = rows.finish().unwrap();
    assert_eq!(note(&store, 1), None);
    store.commit(batch).unwrap();
    assert_eq!(note(&store, 1).unwrap(), "staged");
}

fn a_reader_never_sees_half_a_batch(disk: &Disk) {
    let store = disk.create();
    thread::scope(|scope| {
        let writer = scope.spawn(|| {
            for commit in 2..30 {
                write(&store, |rows| spread().for_each(|table| (0..20).for_each(|key| rows.put(&table, &key, commit))));
            }
        });
        while !writer.is_finished() {
            let view = store.view().unwrap();
            let commits = view.commits().unwrap();
            let seen = spread().flat_map(|table| view.scan(&table, everything()).unwrap()).map(|(_, value)| value);
            assert_eq!(seen.collect::<Vec<_>>(), vec![commits; if commits == 1 { 0 } else { 20 * spread().count() }]);
        }
    });
}

fn a_view_does_not_see_later_commits(disk: &Disk) {
    let store = disk.create();
    put_note(&store, 1, "old");
    let mut later = store.transaction().unwrap();
    later.delete(&NOTES, &1);
    later.put(&NOTES, &2, "new".to_owned());
    let later = later.finish().unwrap();
    thread::scope(|scope| {
        let view = store.view().unwrap();
        let writer = scope.spawn(|| store.commit(later).unwrap());
        // sled keeps a view steady by holding the commit off.
        if disk.kind != Some(Backend::Sled) {
            writer.join().unwrap();
        }
        assert_eq!(view.scan(&NOTES, everything()).unwrap(), [(1, "old".to_owned())]);
        assert_eq!(view.get(&NOTES, &2).unwrap(), None);
    });
    assert_eq!(rows(&store, &NOTES), [(2, "new".to_owned())]);
}

fn ranges_keep_to_their_prefix_and_bounds_both_ways(disk: &Disk) {
    const MAX: u64 = u64::MAX;
    let store = disk.create();
    write(&store, |rows| {
        for owner in [254, 255, 256, MAX] {
            [0, 255, 256, MAX].into_iter().for_each(|seq| rows.put(&PAIRS, &(owner, seq), seq));
        }
        [1, 3].into_iter().for_each(|tag| rows.put(&Table::<(u64, u64), u64>::new(tag, Space::Listings), &(255, 1), 1));
    });
    let view = store.view().unwrap();
    let scan = |owner: u64, from: Bound<(u64, u64)>, order, limit| {
        let found = view.scan(&PAIRS, Scan { prefix: &owner, from: from.as_ref(), order, limit }).unwrap();
        found.into_iter().map(|(_, seq)| seq).collect::<Vec<_>>()
    };
    assert_eq!(scan(255, Unbounded, Ascending, 9), [0, 255, 256, MAX]);
    assert_eq!(scan(MAX, Unbounded, Descending, 9), [MAX, 256, 255, 0]);
    assert_eq!(scan(255, Included((255, 255)), Ascending, 2), [255, 256]);
    assert_eq!(scan(255, Excluded((255, 255)), Ascending, 9), [256, MAX]);
    assert_eq!(scan(255, Included((255, 255)), Descending, 9), [255, 0]);
    assert_eq!(scan(255, Excluded((255, MAX)), Descending, 1), [256]);
    assert_eq!(scan(255, Included((254, 0)), Ascending, 9), [0, 255, 256, MAX]);
    for nothing in [
        scan(255, Excluded((255, MAX)), Ascending, 9),
        scan(255, Excluded((255, 0)), Descending, 9),
        scan(255, Included((256, 0)), Ascending, 9),
        scan(255, Unbounded, Ascending, 0),
        scan(7, Unbounded, Descending, 9),
    ] {
        assert!(nothing.is_empty(), "{nothing:?}");
    }
    assert_eq!(view.scan(&PAIRS, everything()).unwrap().len(), 16);
}

fn a_name_does_not_select_the_names_that_begin_with_it(disk: &Disk) {
    // The last tag has no successor to end a range with.
    const NAMES: Table<(SmolStr, [u8; 2]), ()> = Table::new(255, Space::Hashed);
    let store = disk.create();
    let names = ["", "ru", "run", "runs", "ruo"];
    write(&store, |rows| names.into_iter().for_each(|name| rows.put(&NAMES, &(name.into(), [0xFF; 2]), ())));
    for name in names.map(SmolStr::new) {
        let scan = Scan { prefix: &name, from: Unbounded, order: Descending, limit: 9 };
        assert_eq!(store.view().unwrap().scan(&NAMES, scan).unwrap(), [((name, [0xFF; 2]), ())]);
    }
    assert_eq!(rows(&store, &NAMES).len(), names.len());
}

fn a_savepoint_undoes_only_what_came_after_it(disk: &Disk) {
    let store = disk.create();
    put_note(&store, 1, "stored");
    write(&store, |rows| {
        rows.put(&NOTES, &2, "kept".to_owned());
        let outer = rows.savepoint();
        rows.delete(&NOTES, &1);
        let inner = rows.savepoint();
        rows.put(&NOTES, &2, "undone".to_owned());
        rows.put_new(&NOTES, &3, "undone".to_owned());
        rows.roll_back(inner);
        assert_eq!(rows.get(&NOTES, &1).unwrap(), None);
        rows.roll_back(outer);
    });
    assert_eq!(rows(&store, &NOTES), [(1, "stored".to_owned()), (2, "kept".to_owned())]);
}

fn a_transaction_that_changes_nothing_commits_nothing(disk: &Disk) {
    let store = disk.create();
    write(&store, |rows| {
        rows.prefetch(&NOTES, [1, 2]).unwrap();
        rows.put_new(&NOTES, &3, "short-lived".to_owned());
        rows.delete(&NOTES, &3);
        let savepoint = rows.savepoint();
        rows.put(&NOTES, &1, "undone".to_owned());
        rows.roll_back(savepoint);
    });
    assert_eq!((store.commits(), store.view().unwrap().commits().unwrap()), (1, 1));
}

fn an_empty_back_end_is_damage_and_not_a_new_store(disk: &Disk) {
    assert!(matches!(Store::open(disk.raw(), secret()), Err(StoreError::Damaged(_))));
}

/// Fails its second commit and would take a third, like a disk that was full for a moment.
struct FailsOnce {
    inner: Box<dyn KeyValue>,
    commits: AtomicUsize,
    lands: bool,
}

impl KeyValue for FailsOnce {
    fn snapshot(&self) -> Result<Box<dyn Snapshot + '_>> {
        self.inner.snapshot()
    }

    fn commit(&self, batch: Batch) -> Result<()> {
        let fails = self.commits.fetch_add(1, Ordering::Relaxed) == 1;
        if self.lands || !fails {
            self.inner.commit(batch)?;
        }
        if fails { Err(std::io::Error::from(std::io::ErrorKind::StorageFull).into()) } else { Ok(()) }
    }
}

fn after_a_failed_commit_nothing_is_taken_until_reopening(disk: &Disk) {
    drop(disk.create());
    for lands in [false, true] {
        let store = Store::open(Box::new(FailsOnce { inner: disk.raw(), commits: 0.into(), lands }), secret()).unwrap();
        put_note(&store, 1, "A");
        let mut c = store.transaction().unwrap();
        c.put(&NOTES, &4, "C".to_owned());
        let c = c.finish().unwrap();
        let b = try_write(&store, |rows| [2, 3].iter().for_each(|key| rows.put(&NOTES, key, "B".to_owned())));
        assert!(b.unwrap_err().to_string().contains("the disk is full"));
        assert!(matches!(store.commit(c), Err(StoreError::Stopped(cause)) if cause.contains("the disk is full")));
        assert!(matches!(store.view(), Err(StoreError::Stopped(_))));
        drop(store);

        let notes: String = rows(&disk.open(), &NOTES).into_iter().map(|(_, note)| note).collect();
        assert_eq!(notes, if lands { "ABB" } else { "A" });
    }
}
