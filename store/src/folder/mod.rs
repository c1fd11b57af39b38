//! The data folder: its lock, its key and the store inside it.

mod recovery;

use std::{
    fs::{self, File, TryLockError},
    io,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use crate::{
    Incarnation, KeyValue, Progress, Result, SecretKey, Store, StoreError, backend, files,
    mark::{Marks, RETIRED},
};

/// The layout of keys, values and files that this build writes.
pub const FORMAT_VERSION: u32 = 1;

/// What the creation marker holds during a restore.
const RESTORING: &[u8] = b"restore";

/// A storage engine on disk.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Backend {
    /// The default.
    #[default]
    Fjall,
    /// Needs the `sled` feature.
    Sled,
}

/// Where a store lives.
///
/// ```
/// use quittance_store::Folder;
///
/// # let scratch = tempfile::tempdir()?;
/// # let home = scratch.path();
/// let folder = Folder { key_file: home.join("vault/key"), ..Folder::new(home.join("data")) };
/// assert!(folder.open()?.is_new);
/// assert!(!folder.open()?.is_new);
/// # Ok::<_, Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Folder {
    /// The data folder.
    pub path: PathBuf,
    /// The key. A missing one is made with a new store, and never for an existing one.
    pub key_file: PathBuf,
    /// The engine for a new store. An existing store keeps its own.
    pub backend: Backend,
    /// How far a restore, a salvage or the check of a backup has come. A restore reads each row twice.
    pub progress: Progress,
}

/// A store that was just opened.
pub struct Opened {
    /// The store.
    pub store: Store,
    /// Whether this call made it.
    pub is_new: bool,
}

/// Kept in the clear beside the engine's files, so that a store can be refused before anything touches it.
#[derive(Serialize, Deserialize)]
struct Header {
    format: u32,
    backend: Backend,
    key_check: String,
}

impl Folder {
    /// The folder at `path`, with its key inside it.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        let path = path.into();
        Self { key_file: path.join("key"), path, backend: Backend::default(), progress: Progress::default() }
    }

    /// Makes the folder if it is missing, and sees that only its owner can enter it.
    pub fn prepare(&self) -> Result<()> {
        files::create_private_folder(&self.path).map_err(StoreError::at(&self.path))?;
        #[cfg(unix)]
        self.close_to_others()?;
        Ok(())
    }

    /// Opens the store, or makes one if the folder has none. The folder is locked until the store is dropped.
    pub fn open(&self) -> Result<Opened> {
        self.prepare()?;
        let lock = self.lock()?;
        let is_new = !self.has_store()?;
        let mut store = if is_new { self.create()? } else { self.reopen()? };
        store.folder_lock = Some(lock);
        Ok(Opened { store, is_new })
    }

    /// Fails where [`Self::open`] would make a new store, or finds that one has gone.
    pub fn check_has_store(&self) -> Result<()> {
        if self.has_store()? {
            return Ok(());
        }
        if exists(&self.path)? {
            self.check_is_unused()?;
        }
        Err(StoreError::NoStore(self.path.clone()))
    }

    fn has_store(&self) -> Result<bool> {
        Ok(!exists(&self.creation_marker())? && exists(&self.store_path())?)
    }

    /// Changing the mode of a folder that is used for other things, such as `/tmp`, would break them.
    #[cfg(unix)]
    fn close_to_others(&self) -> Result<()> {
        use std::os::unix::fs::PermissionsExt;

        if fs::metadata(&self.path).map_err(StoreError::at(&self.path))?.permissions().mode() & 0o077 == 0 {
            return Ok(());
        }
        let mut entries = fs::read_dir(&self.path).map_err(StoreError::at(&self.path))?.flatten();
        let is_set_up_file = |entry: fs::DirEntry| {
            entry.path() == self.key_file
                || ["quittance.toml", "lost+found"].iter().any(|name| entry.file_name() == *name)
        };
        // The lock is looked for last, because another opener may be filling the folder just now.
        if !entries.all(is_set_up_file) && !exists(&self.lock_path())? {
            return Err(StoreError::NotPrivate(self.path.display().to_string()));
        }
        fs::set_permissions(&self.path, fs::Permissions::from_mode(0o700)).map_err(StoreError::at(&self.path))
    }

    fn lock(&self) -> Result<FolderLock> {
        let path = self.lock_path();
        let lock = files::private_file().open(&path).map_err(StoreError::at(&path))?;
        match lock.try_lock() {
            Ok(()) => Ok(FolderLock(lock)),
            Err(TryLockError::WouldBlock) => Err(StoreError::InUse(self.path.clone())),
            Err(TryLockError::Error(error)) => Err(StoreError::at(path)(error)),
        }
    }

    fn check_is_unused(&self) -> Result<()> {
        let marker = self.creation_marker();
        match (
            files::if_found(fs::read(&marker)).map_err(StoreError::at(&marker))?,
            self.marks()?.of_this_folder().pop(),
        ) {
            (Some(job), _) if job == RESTORING => Err(StoreError::RestoreCutShort(self.path.clone())),
            (None, Some(mark)) => Err(StoreError::Gone { folder: self.path.clone(), mark }),
            _ => Ok(()),
        }
    }

    fn create(&self) -> Result<Store> {
        self.check_is_unused()?;
        let secret = self.read_or_make_key()?;
        self.build(b"", |backend| Store::create(backend, secret, Incarnation(rand::random())))
    }

    /// The marker tells a `job` that was cut short, which is begun again, from a store that lost its files.
    fn build(&self, job: &[u8], fill: impl FnOnce(Box<dyn KeyValue>) -> Result<Store>) -> Result<Store> {
        let (marker, path, marks) = (self.creation_marker(), self.store_path(), self.marks()?);
        files::replace_synced(&marker, job).map_err(StoreError::at(&marker))?;
        files::if_found(fs::remove_dir_all(&path)).map_err(StoreError::at(&path))?;
        files::create_private_folder(&path).map_err(StoreError::at(&path))?;

        let mut store = fill(open_backend(self.backend, &self.data_path())?)?;
        let header = Header { format: FORMAT_VERSION, backend: self.backend, key_check: store.secret().check() };
        let header = serde_json::to_vec(&header).map_err(io::Error::from)?;
        files::replace_synced(&self.header_path(), &header).map_err(StoreError::at(self.header_path()))?;
        store.mark = Some(marks.keep(store.secret(), store.incarnation(), store.commits())?);
        fs::remove_file(&marker).and_then(|()| files::sync_parent(&marker)).map_err(StoreError::at(&marker))?;
        Ok(store)
    }

    fn reopen(&self) -> Result<Store> {
        let (backend, secret) = self.backend_and_key()?;
        let backend = reopen_backend(backend, &self.data_path())?;
        let (mut store, marks) = (Store::open_unchecked(backend, secret)?, self.marks()?);
        let (found, acknowledged) = (store.commits(), marks.read(store.secret(), store.incarnation())?);
        if let Some(home) = marks.other_home(store.incarnation()) {
            return Err(StoreError::Copy(home));
        }
        if acknowledged == RETIRED {
            return Err(StoreError::Replaced);
        }
        if found < acknowledged {
            return Err(StoreError::BehindMark { found, acknowledged });
        }
        store.head().check_stamps(&store.view()?)?;
        store.mark = Some(marks.keep(store.secret(), store.incarnation(), found)?);
        Ok(store)
    }

    fn backend_and_key(&self) -> Result<(Backend, SecretKey)> {
        let (header, secret) = (self.read_header()?, self.existing_key()?);
        if secret.check() != header.key_check {
            return Err(StoreError::WrongKey);
        }
        // Given no files, an engine would make an empty database in their place.
        if !exists(&self.data_path())? {
            return Err(StoreError::Damaged(format!("{} is missing", self.data_path().display())));
        }
        Ok((header.backend, secret))
    }

    fn marks(&self) -> Result<Marks> {
        Marks::new(&self.path, &self.key_file)
    }

    fn existing_key(&self) -> Result<SecretKey> {
        self.read_key()?.ok_or_else(|| StoreError::MissingKey(self.key_file.clone()))
    }

    fn read_header(&self) -> Result<Header> {
        #[derive(Deserialize)]
        struct AnyHeader {
            format: u32,
        }

        let path = self.header_path();
        let damaged = |what: &str| StoreError::Damaged(format!("{} is {what}", path.display()));
        let bytes =
            files::if_found(fs::read(&path)).map_err(StoreError::at(&path))?.ok_or_else(|| damaged("missing"))?;
        match serde_json::from_slice(&bytes) {
            Ok(AnyHeader { format }) if format > FORMAT_VERSION => Err(StoreError::NewerFormat(format)),
            _ => serde_json::from_slice(&bytes).map_err(|_| damaged("unreadable")),
        }
    }

    fn read_key(&self) -> Result<Option<SecretKey>> {
        let text = files::if_found(fs::read(&self.key_file)).map_err(StoreError::at(&self.key_file))?;
        let malformed = || StoreError::MalformedKey(self.key_file.clone());
        text.map(|text| SecretKey::from_hex(text.trim_ascii()).ok_or_else(malformed)).transpose()
    }

    fn read_or_make_key(&self) -> Result<SecretKey> {
        if let Some(secret) = self.read_key()? {
            return Ok(secret);
        }
        let secret = SecretKey::generate();
        let made = files::create_private_folder(files::parent(&self.key_file))
            .and_then(|()| files::create_synced(&self.key_file, (secret.to_hex() + "\n").as_bytes()));
        match made {
            Ok(()) => Ok(secret),
            // Another store that shares the key file may have made it first.
            Err(error) => self.read_key()?.ok_or_else(|| StoreError::at(&self.key_file)(error)),
        }
    }

    fn store_path(&self) -> PathBuf {
        self.path.join("store")
    }

    fn data_path(&self) -> PathBuf {
        self.store_path().join("data")
    }

    fn header_path(&self) -> PathBuf {
        self.store_path().join("format.json")
    }

    fn lock_path(&self) -> PathBuf {
        self.path.join("store.lock")
    }

    fn creation_marker(&self) -> PathBuf {
        self.path.join("store.creating")
    }
}

pub(crate) struct FolderLock(File);

/// Closing the file is not enough: a child that is being spawned shares the lock until it calls `exec`.
impl Drop for FolderLock {
    fn drop(&mut self) {
        self.0.unlock().ok();
    }
}

impl<P: AsRef<Path>> From<P> for Folder {
    fn from(path: P) -> Self {
        Self::new(path.as_ref())
    }
}

fn open_backend(backend: Backend, path: &Path) -> Result<Box<dyn KeyValue>> {
    match backend {
        Backend::Fjall => Ok(Box::new(backend::Fjall::open(path)?)),
        #[cfg(feature = "sled")]
        Backend::Sled => Ok(Box::new(backend::Sled::open(path)?)),
        #[cfg(not(feature = "sled"))]
        Backend::Sled => Err(StoreError::SledNotBuilt),
    }
}

fn reopen_backend(backend: Backend, path: &Path) -> Result<Box<dyn KeyValue>> {
    if backend == Backend::Fjall {
        backend::Fjall::check(path)?;
    }
    open_backend(backend, path)
}

fn exists(path: &Path) -> Result<bool> {
    path.try_exists().map_err(StoreError::at(path))
}
