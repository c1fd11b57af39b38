//! The data folder: its lock, its key and the store inside it.

use std::{
    fs::{self, File, TryLockError},
    io,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use crate::{Incarnation, KeyValue, Result, SecretKey, Store, StoreError, backend, files};

/// The layout of keys, values and files that this build writes.
pub const FORMAT_VERSION: u32 = 1;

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
#[derive(Clone, Debug)]
pub struct Folder {
    /// The data folder.
    pub path: PathBuf,
    /// The key. A missing one is made with a new store, and never for an existing one.
    pub key_file: PathBuf,
    /// The engine for a new store. An existing store keeps its own.
    pub backend: Backend,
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
        Self { key_file: path.join("key"), path, backend: Backend::default() }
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
        let is_new = exists(&self.creation_marker())? || !exists(&self.store_path())?;
        let mut store = if is_new { self.create()? } else { self.reopen()? };
        store.folder_lock = Some(lock);
        Ok(Opened { store, is_new })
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

    fn lock(&self) -> Result<File> {
        let path = self.lock_path();
        let lock = files::private_file().open(&path).map_err(StoreError::at(&path))?;
        match lock.try_lock() {
            Ok(()) => Ok(lock),
            Err(TryLockError::WouldBlock) => Err(StoreError::InUse(self.path.clone())),
            Err(TryLockError::Error(error)) => Err(StoreError::at(path)(error)),
        }
    }

    /// The marker tells a creation that was cut short, which is begun again, from a store that lost its files.
    fn create(&self) -> Result<Store> {
        let (marker, path) = (self.creation_marker(), self.store_path());
        let secret = self.read_or_make_key()?;
        files::replace_synced(&marker, b"").map_err(StoreError::at(&marker))?;
        files::if_found(fs::remove_dir_all(&path)).map_err(StoreError::at(&path))?;
        files::create_private_folder(&path).map_err(StoreError::at(&path))?;

        let header = Header { format: FORMAT_VERSION, backend: self.backend, key_check: key_check(&secret) };
        let store = Store::create(self.open_backend(self.backend)?, secret, Incarnation(rand::random()))?;
        let header = serde_json::to_vec(&header).map_err(io::Error::from)?;
        files::replace_synced(&self.header_path(), &header).map_err(StoreError::at(self.header_path()))?;
        fs::remove_file(&marker).and_then(|()| files::sync_parent(&marker)).map_err(StoreError::at(&marker))?;
        Ok(store)
    }

    fn reopen(&self) -> Result<Store> {
        let header = self.read_header()?;
        let secret = self.read_key()?.ok_or_else(|| StoreError::MissingKey(self.key_file.clone()))?;
        if key_check(&secret) != header.key_check {
            return Err(StoreError::WrongKey);
        }
        Store::open(self.open_backend(header.backend)?, secret)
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

    fn open_backend(&self, backend: Backend) -> Result<Box<dyn KeyValue>> {
        let path = self.store_path().join("data");
        match backend {
            Backend::Fjall => Ok(Box::new(backend::Fjall::open(&path)?)),
            #[cfg(feature = "sled")]
            Backend::Sled => Ok(Box::new(backend::Sled::open(&path)?)),
            #[cfg(not(feature = "sled"))]
            Backend::Sled => Err(StoreError::SledNotBuilt),
        }
    }

    fn store_path(&self) -> PathBuf {
        self.path.join("store")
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

impl<P: AsRef<Path>> From<P> for Folder {
    fn from(path: P) -> Self {
        Self::new(path.as_ref())
    }
}

fn key_check(secret: &SecretKey) -> String {
    secret.derive("key check", &[]).to_hex()
}

fn exists(path: &Path) -> Result<bool> {
    path.try_exists().map_err(StoreError::at(path))
}
