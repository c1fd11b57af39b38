//! Random transactions, compared with a plain map.

use std::{collections::BTreeMap, ops::Bound};

use quittance_store::{Order, Scan, Store, Transaction};
use rand::{RngExt, SeedableRng, rngs::StdRng};

use crate::support::*;

type Model = BTreeMap<(u64, u64), u64>;

on_every_backend!(random_transactions_agree_with_a_map);

fn random_transactions_agree_with_a_map(disk: &Disk) {
    let (mut rng, mut model) = (StdRng::seed_from_u64(1), Model::new());
    let mut store = disk.create();
    for round in 1..=90 {
        write(&store, |rows| change(rows, &mut model, &mut rng));
        if round % 30 == 0 {
            drop(store);
            store = disk.open();
        }
        assert_eq!(Model::from_iter(rows(&store, &PAIRS)), model, "round {round}");
        (0..10).for_each(|_| compare_scan(&store, &model, &mut rng));
    }
}

/// Few keys, so that they collide, at the numbers where their encoding changes length.
fn key(rng: &mut StdRng) -> (u64, u64) {
    let mut part = || [0, 255, 256, 65_535, u64::MAX][rng.random_range(0..5)];
    (part(), part())
}

fn change(rows: &mut Transaction<'_>, model: &mut Model, rng: &mut StdRng) {
    let mut savepoints = Vec::new();
    for _ in 0..rng.random_range(0..60) {
        let (key, value) = (key(rng), rng.random());
        match rng.random_range(0..10) {
            0..=2 if model.insert(key, value).is_none() && rng.random() => rows.put_new(&PAIRS, &key, value),
            0..=2 => rows.put(&PAIRS, &key, value),
            3..=5 => {
                model.remove(&key);
                rows.delete(&PAIRS, &key);
            }
            6 => assert_eq!(rows.get(&PAIRS, &key).unwrap().as_deref(), model.get(&key)),
            7 => rows.prefetch(&PAIRS, [key, key]).unwrap(),
            8 => savepoints.push((rows.savepoint(), model.clone())),
            _ => {
                let Some((savepoint, earlier)) = savepoints.pop() else { continue };
                rows.roll_back(savepoint);
                *model = earlier;
            }
        }
    }
}

fn compare_scan(store: &Store, model: &Model, rng: &mut StdRng) {
    let (prefix, limit) = (key(rng).0, rng.random_range(0..6));
    let edge = if rng.random() { (prefix, key(rng).1) } else { key(rng) };
    let from = [Bound::Unbounded, Bound::Included(&edge), Bound::Excluded(&edge)][rng.random_range(0..3)];
    let (order, within): (_, Vec<_>) = if rng.random() {
        (Order::Ascending, model.range((from, Bound::Unbounded)).collect())
    } else {
        (Order::Descending, model.range((Bound::Unbounded, from)).rev().collect())
    };
    let expected = within.into_iter().filter(|(key, _)| key.0 == prefix).take(limit).map(|(key, value)| (*key, *value));
    let found = store.view().unwrap().scan(&PAIRS, Scan { prefix: &prefix, from, order, limit }).unwrap();
    assert_eq!(found, expected.collect::<Vec<_>>(), "{prefix} from {from:?}, {order:?}");
}

/// The engine compares keys in memory to know where a scan must begin.
#[test]
fn keys_sort_in_the_store_as_they_do_in_memory() {
    let names = ["", "a", "a\0", "a_b", "ab", "b", "é", "\u{10FFFF}"].map(smol_str::SmolStr::new);
    let mut keys: Vec<_> =
        names.iter().flat_map(|name| [0, 255, 256, u64::MAX].map(|number| (name.clone(), number))).collect();
    keys.sort();
    let (store, table) =
        (Store::in_memory().unwrap(), quittance_store::Table::<_, ()>::new(9, quittance_store::Space::Listings));
    write(&store, |rows| keys.iter().for_each(|key| rows.put(&table, key, ())));
    assert_eq!(rows(&store, &table).into_iter().map(|(key, ())| key).collect::<Vec<_>>(), keys);
}
