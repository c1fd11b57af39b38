use std::{
    collections::BTreeMap,
    fs,
    ops::Bound,
    path::{Path, PathBuf},
};

use parking_lot::{Mutex, MutexGuard};
use quittance_store::{
    Backend, Incarnation, Key, KeyValue, Order, Scan, SecretKey, Space, Store, Table, Transaction, Value,
    backend::{self, Memory},
};
use tempfile::TempDir;

pub const NOTES: Table<u64, String> = Table::new(1, Space::Records);
pub const PAIRS: Table<(u64, u64), u64> = Table::new(2, Space::Listings);

pub const ON_DISK: &[Backend] = &[
    Backend::Fjall,
    #[cfg(feature = "sled")]
    Backend::Sled,
];

/// sled starts a program when it opens, and a child shares every test's file locks until it execs.
static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());

pub struct Scratch {
    folder: TempDir,
    _turn: MutexGuard<'static, ()>,
}

impl Scratch {
    pub fn new() -> Self {
        Self { folder: TempDir::new().unwrap(), _turn: ONE_AT_A_TIME.lock() }
    }

    pub fn join(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }
}

/// What outlives a store: a folder for a back end on disk, or memory.
pub struct Disk {
    pub kind: Option<Backend>,
    memory: Memory,
    scratch: Scratch,
}

impl Disk {
    pub fn new(kind: Option<Backend>) -> Self {
        Self { kind, memory: Memory::default(), scratch: Scratch::new() }
    }

    pub fn raw(&self) -> Box<dyn KeyValue> {
        match self.kind {
            None => Box::new(self.memory.clone()),
            #[cfg(feature = "sled")]
            Some(Backend::Sled) => Box::new(backend::Sled::open(&self.scratch.join("data")).unwrap()),
            Some(_) => Box::new(backend::Fjall::open(&self.scratch.join("data")).unwrap()),
        }
    }

    pub fn create(&self) -> Store {
        Store::create(self.raw(), secret(), Incarnation(7)).unwrap()
    }

    pub fn open(&self) -> Store {
        Store::open(self.raw(), secret()).unwrap()
    }
}

/// Makes each scenario a test for each back end.
macro_rules! on_every_backend {
    ($($scenario:ident),+ $(,)?) => {
        $(mod $scenario {
            use crate::support::Disk;

            #[test]
            fn memory() {
                super::$scenario(&Disk::new(None));
            }

            #[test]
            fn fjall() {
                super::$scenario(&Disk::new(Some(quittance_store::Backend::Fjall)));
            }

            #[cfg(feature = "sled")]
            #[test]
            fn sled() {
                super::$scenario(&Disk::new(Some(quittance_store::Backend::Sled)));
            }
        })+
    };
}
pub(crate) use on_every_backend;

pub fn secret() -> SecretKey {
    SecretKey::from_bytes([1; 32])
}

pub fn try_write(store: &Store, change: impl FnOnce(&mut Transaction<'_>)) -> quittance_store::Result<()> {
    let mut transaction = store.transaction()?;
    change(&mut transaction);
    store.commit(transaction.finish()?)
}

pub fn write(store: &Store, change: impl FnOnce(&mut Transaction<'_>)) {
    try_write(store, change).unwrap();
}

pub fn put_note(store: &Store, key: u64, text: &str) {
    write(store, |rows| rows.put(&NOTES, &key, text.to_owned()));
}

pub fn note(store: &Store, key: u64) -> Option<String> {
    store.view().unwrap().get(&NOTES, &key).unwrap()
}

pub fn everything<K>() -> Scan<'static, (), K> {
    Scan { prefix: &(), from: Bound::Unbounded, order: Order::Ascending, limit: usize::MAX }
}

pub fn rows<K: Key + 'static, V: Value>(store: &Store, table: &Table<K, V>) -> Vec<(K, V)> {
    store.view().unwrap().scan(table, everything()).unwrap()
}

/// Every file under `folder`, with its contents.
pub fn files(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut found = BTreeMap::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            found.extend(files(&path));
        } else {
            found.insert(path.clone(), fs::read(path).unwrap());
        }
    }
    found
}
