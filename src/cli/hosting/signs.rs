//! The files by which processes find each other. Each is believed only while it is locked, so what a killed
//! process left behind never sends a token to whoever has its port now.

use std::{
    fs::{self, File, TryLockError},
    io::{self, Write},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::Duration,
};

use quittance::{
    rpc::Endpoint,
    store::{StoreError, files},
};

const ENDPOINT: &str = "endpoint.json";
const SERVE_LOCK: &str = "serve.lock";

/// `endpoint.json`, for as long as this is kept.
pub struct PublishedEndpoint {
    path: PathBuf,
    file: File,
}

impl PublishedEndpoint {
    /// Only the holder of the store may call this.
    pub fn new(folder: &Path, endpoint: &Endpoint) -> Result<Self, StoreError> {
        Self::write(folder, endpoint).map_err(StoreError::at(folder.join(ENDPOINT)))
    }

    fn write(folder: &Path, endpoint: &Endpoint) -> io::Result<Self> {
        let (draft, path) = (folder.join("endpoint.draft"), folder.join(ENDPOINT));
        let mut file = files::private_file().truncate(true).open(&draft)?;
        file.lock()?;
        file.write_all(&serde_json::to_vec(endpoint)?)?;
        fs::rename(draft, &path)?;
        Ok(Self { path, file })
    }
}

impl Drop for PublishedEndpoint {
    fn drop(&mut self) {
        // After a failure the store is let go first, and the file there may be the next host's by now.
        let identity = |file: fs::Metadata| (file.dev(), file.ino());
        if fs::metadata(&self.path).map(identity).ok() == self.file.metadata().map(identity).ok() {
            fs::remove_file(&self.path).ok();
        }
    }
}

/// The endpoint of the process that hosts the folder now.
pub fn live_endpoint(folder: &Path) -> Option<Endpoint> {
    serde_json::from_reader(io::BufReader::new(open_if_locked(&folder.join(ENDPOINT))?)).ok()
}

/// Held by `serve` from before it has the store. No subcommand begins hosting while it is.
pub struct ServeLock {
    _lock: File,
}

impl ServeLock {
    /// `None` if another server has it.
    pub async fn take(folder: &Path) -> io::Result<Option<Self>> {
        let file = files::private_file().open(folder.join(SERVE_LOCK))?;
        // A client that is only looking holds it for an instant.
        for _ in 0..20 {
            match file.try_lock() {
                Ok(()) => return Ok(Some(Self { _lock: file })),
                Err(TryLockError::WouldBlock) => tokio::time::sleep(Duration::from_millis(10)).await,
                Err(TryLockError::Error(error)) => return Err(error),
            }
        }
        Ok(None)
    }

    pub fn is_taken(folder: &Path) -> bool {
        open_if_locked(&folder.join(SERVE_LOCK)).is_some()
    }
}

fn open_if_locked(path: &Path) -> Option<File> {
    File::open(path).ok().filter(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}
