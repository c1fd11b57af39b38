//! The high-water mark: a lower bound on how many commits a store holds, kept outside it.
//!
//! A journal that has lost its end looks just like one that never had it, so only a witness elsewhere can
//! tell. The mark is written after each commit, so it is never ahead of the disk, and synced by a thread of its
//! own, so it adds no sync to a commit.

use std::{
    fs::{self, File},
    io::{self, Seek, Write},
    path::{Path, PathBuf},
    sync::{
        Arc, Weak,
        mpsc::{self, SyncSender},
    },
    time::Duration,
};

use crate::{Incarnation, Result, SecretKey, StoreError, files};

/// The most that a power cut can set the mark back.
const SYNC_LAG: Duration = Duration::from_secs(1);
const SUFFIX: &str = ".mark";
/// A count and its keyed hash. The data folder's path follows them.
const COUNT_BYTES: usize = 24;

/// The count in the mark of a store that a restore has replaced.
pub(crate) const RETIRED: u64 = u64::MAX;

/// Where the marks of one data folder can be. Stores may share a key file, so each has its own.
pub(crate) struct Marks {
    beside_key: PathBuf,
    /// For a key in a folder that cannot be written, such as a mounted secret.
    in_data_folder: PathBuf,
    data_folder: Vec<u8>,
}

pub(crate) struct Mark {
    file: Arc<File>,
    key: SecretKey,
    written: SyncSender<()>,
}

impl Marks {
    pub fn new(data_folder: &Path, key_file: &Path) -> Result<Self> {
        let canonical = data_folder.canonicalize().map_err(StoreError::at(data_folder))?;
        Ok(Self {
            beside_key: key_file.into(),
            in_data_folder: data_folder.join("key"),
            data_folder: canonical.into_os_string().into_encoded_bytes(),
        })
    }

    /// The highest count on record. A mark that is missing or torn bounds nothing.
    pub fn read(&self, secret: &SecretKey, incarnation: Incarnation) -> Result<u64> {
        let key = mark_key(secret, incarnation);
        let count = |bytes: Vec<u8>| {
            let commits = u64::from_le_bytes(*bytes.first_chunk()?);
            bytes.starts_with(&encode(&key, commits)).then_some(commits)
        };
        self.paths(incarnation).into_iter().try_fold(0, |highest, path| {
            Ok(files::if_found(fs::read(&path))
                .map_err(StoreError::at(path))?
                .and_then(count)
                .unwrap_or(0)
                .max(highest))
        })
    }

    /// The marks of every store that was last opened in this data folder.
    pub fn of_this_folder(&self) -> Vec<PathBuf> {
        let folders = [&self.beside_key, &self.in_data_folder].map(|stem| fs::read_dir(files::parent(stem)));
        let mut marks: Vec<_> = folders.into_iter().flatten().flatten().flatten().map(|entry| entry.path()).collect();
        marks.retain(|path| {
            path.as_os_str().as_encoded_bytes().ends_with(SUFFIX.as_bytes())
                // One inside the folder counts whatever path it has, since the folder may have been moved.
                && (path.parent() == self.in_data_folder.parent() || self.names_this_folder(path))
        });
        marks.sort();
        marks.dedup();
        marks
    }

    /// Makes the stores that were here before refuse to open, should one be put back.
    pub fn retire_earlier(&self, secret: &SecretKey) -> Result<()> {
        for path in self.of_this_folder().into_iter().filter(|path| self.names_this_folder(path)) {
            let name = path.file_stem().map(Path::new).and_then(|stem| stem.extension()?.to_str());
            if let Some(incarnation) = name.and_then(|name| u64::from_str_radix(name, 16).ok()) {
                let contents =
                    [&encode(&mark_key(secret, Incarnation(incarnation)), RETIRED)[..], &self.data_folder].concat();
                files::replace_synced(&path, &contents).map_err(StoreError::at(path))?;
            }
        }
        Ok(())
    }

    /// Another folder that shares this mark and still has its store.
    pub fn other_home(&self, incarnation: Incarnation) -> Option<PathBuf> {
        let [beside_key, _] = self.paths(incarnation);
        let bytes = fs::read(&beside_key).ok().filter(|_| beside_key.parent() != self.in_data_folder.parent())?;
        let home = bytes.get(COUNT_BYTES..).filter(|home| *home != self.data_folder)?;
        Some(PathBuf::from(str::from_utf8(home).ok()?)).filter(|home| home.is_absolute() && home.join("store").exists())
    }

    fn names_this_folder(&self, mark: &Path) -> bool {
        fs::read(mark).is_ok_and(|bytes| bytes.get(COUNT_BYTES..) == Some(&self.data_folder))
    }

    /// Starts keeping the mark of a store that has been found whole.
    pub fn keep(&self, secret: &SecretKey, incarnation: Incarnation, commits: u64) -> Result<Mark> {
        let key = mark_key(secret, incarnation);
        let contents = [&encode(&key, commits)[..], &self.data_folder].concat();
        let open = |path: &Path| {
            if fs::read(path).ok().is_none_or(|known| known.get(COUNT_BYTES..) != Some(&self.data_folder)) {
                files::replace_synced(path, &contents)?;
            }
            files::private_file().open(path)
        };
        let [preferred, fallback] = self.paths(incarnation);
        let file = match open(&preferred) {
            Err(error)
                if matches!(error.kind(), io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem) =>
            {
                open(&fallback).map_err(StoreError::at(fallback))
            }
            other => other.map_err(StoreError::at(preferred)),
        }?;
        let file = Arc::new(file);
        let mark = Mark { written: spawn_syncer(Arc::downgrade(&file))?, file, key };
        mark.raise(commits);
        Ok(mark)
    }

    fn paths(&self, incarnation: Incarnation) -> [PathBuf; 2] {
        [&self.beside_key, &self.in_data_folder].map(|stem| {
            let mut path = stem.as_os_str().to_owned();
            path.push(format!(".{incarnation}{SUFFIX}"));
            path.into()
        })
    }
}

impl Mark {
    /// If this fails the mark stays lower, which is still true.
    pub fn raise(&self, commits: u64) {
        let mut file = &*self.file;
        if file.rewind().and_then(|()| file.write_all(&encode(&self.key, commits))).is_ok() {
            self.written.try_send(()).ok();
        }
    }
}

impl Drop for Mark {
    fn drop(&mut self) {
        self.file.sync_data().ok();
    }
}

/// The thread waits until there is something to sync. It holds the file weakly, so that closing the store
/// closes the file at once.
fn spawn_syncer(file: Weak<File>) -> io::Result<SyncSender<()>> {
    let (written, writes) = mpsc::sync_channel(1);
    let sync = move || {
        while writes.recv().is_ok() {
            std::thread::sleep(SYNC_LAG);
            let Some(file) = file.upgrade() else { return };
            file.sync_data().ok();
        }
    };
    std::thread::Builder::new().name("quittance-mark".into()).spawn(sync).map(|_| written)
}

fn mark_key(secret: &SecretKey, incarnation: Incarnation) -> SecretKey {
    secret.derive("mark", &[&incarnation.0.to_le_bytes()])
}

fn encode(key: &SecretKey, commits: u64) -> Vec<u8> {
    let count = commits.to_le_bytes();
    [&count[..], &key.digest("count", &[&count])].concat()
}
