//! How clients find a server: `endpoint.json` in its data folder. The file is believed only while it is locked, so
//! what a killed process left behind never sends a token to whoever has its port now.

use std::{
    fs::{self, File, TryLockError},
    io::{self, Write},
    path::{Path, PathBuf},
};

use quittance_store::files::private_file;
use serde::{Deserialize, Serialize};

const FILE: &str = "endpoint.json";

/// How to reach a server. It holds the token, so keep it private.
#[derive(Clone, Serialize, Deserialize)]
pub struct Endpoint {
    /// For both HTTP POST and WebSocket.
    pub url: String,
    /// The device owner's token, new at every start.
    pub token: String,
    /// The server's process.
    pub pid: u32,
    /// Where it also serves with TLS.
    #[serde(default, rename = "tlsUrl", skip_serializing_if = "Option::is_none")]
    pub tls_url: Option<String>,
}

/// `endpoint.json`, for as long as this is kept.
#[must_use = "the file is removed when this is dropped"]
pub struct PublishedEndpoint {
    path: PathBuf,
    contents: Vec<u8>,
    _lock: File,
}

impl Endpoint {
    /// The endpoint of the process that serves a data folder now.
    pub fn published_in(folder: impl AsRef<Path>) -> Option<Self> {
        let file = File::open(folder.as_ref().join(FILE)).ok()?;
        let is_locked = matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
        is_locked.then(|| serde_json::from_reader(io::BufReader::new(file)).ok())?
    }

    pub(crate) fn publish(&self, folder: &Path) -> io::Result<PublishedEndpoint> {
        let (draft, path, contents) = (folder.join("endpoint.draft"), folder.join(FILE), serde_json::to_vec(self)?);
        let mut file = private_file().truncate(true).open(&draft)?;
        file.lock()?;
        file.write_all(&contents)?;
        fs::rename(draft, &path)?;
        Ok(PublishedEndpoint { path, contents, _lock: file })
    }
}

impl Drop for PublishedEndpoint {
    fn drop(&mut self) {
        // After a failure the store is let go first, and the file there may be the next host's by now.
        if fs::read(&self.path).is_ok_and(|found| found == self.contents) {
            fs::remove_file(&self.path).ok();
        }
    }
}
