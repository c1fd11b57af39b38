//! A file for each tool call that has begun. Codex sends a call again until it has had the reply.

use std::{fs, io, path::PathBuf};

use quittance_store::{SecretKey, files};

use super::{protocol::events::RequestId, thread::Turn};

const PLACE: &[u8] = b"tool call 1";

/// What the model is told of a call's success or failure.
pub(super) type Verdict = Result<String, String>;

#[derive(Clone)]
pub(super) struct Ledger(pub PathBuf);

/// Empty while the call runs, and then its sealed verdict.
#[derive(Clone)]
pub(super) struct Entry {
    path: PathBuf,
    key: SecretKey,
}

pub(super) enum Claim {
    Won,
    Finished(Verdict),
    CutOff,
}

impl Ledger {
    pub fn entry(&self, turn: &Turn, request: RequestId, key: SecretKey) -> Entry {
        Entry { path: self.folder_of(turn).join(request.to_string()), key }
    }

    pub fn forget(&self, turn: &Turn) -> io::Result<()> {
        files::if_found(fs::remove_dir_all(self.folder_of(turn))).map(drop)
    }

    pub fn clear(&self) -> io::Result<()> {
        files::if_found(fs::remove_dir_all(&self.0)).map(drop)
    }

    fn folder_of(&self, turn: &Turn) -> PathBuf {
        self.0.join(format!("turn-{}", turn.id.replace('/', "_")))
    }
}

impl Entry {
    pub fn claim(&self) -> io::Result<Claim> {
        files::create_private_folder(files::parent(&self.path))?;
        match files::create_synced(&self.path, b"") {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                let verdict = fs::read(&self.path).ok().and_then(|sealed| self.key.open(PLACE, &sealed).ok());
                Ok(verdict.map_or(Claim::CutOff, Claim::Finished))
            }
            other => other.map(|()| Claim::Won),
        }
    }

    pub fn finish(&self, verdict: &Verdict) -> io::Result<()> {
        let sealed = self.key.sealer().and_then(|mut sealer| sealer.seal(PLACE, verdict));
        files::replace_synced(&self.path, &sealed.map_err(io::Error::other)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_is_won_once_and_then_cut_off_until_it_has_finished() {
        let ledger = Ledger(std::env::temp_dir().join(format!("quittance-test-{:x}", rand::random::<u64>())));
        let entry = ledger.entry(&Turn { thread_id: "t".into(), id: "u".into() }, 0, SecretKey::generate());
        assert!(matches!(entry.claim(), Ok(Claim::Won)));
        assert!(matches!(entry.claim(), Ok(Claim::CutOff)));
        entry.finish(&Ok("sent".into())).unwrap();
        assert!(matches!(entry.claim(), Ok(Claim::Finished(Ok(text))) if text == "sent"));
        ledger.clear().unwrap();
    }
}
