//! The sign that a server wants the folder. It is a lock, so a server that is killed leaves none behind.

use std::{
    fs::{File, TryLockError},
    io,
    path::Path,
    time::Duration,
};

use quittance::store::files;

const SERVE_LOCK: &str = "serve.lock";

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
        File::open(folder.join(SERVE_LOCK))
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }
}
