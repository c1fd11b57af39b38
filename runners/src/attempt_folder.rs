//! The files through which the runtime and a supervisor agree on one attempt.
//!
//! The ticket begins as `ticket.open`. The supervisor renames it to `ticket.claimed` before it starts the
//! program, and recovery renames it to `ticket.fenced` to prove that nothing ever will. Only one can win.

use std::{
    fs::{self, File, OpenOptions, TryLockError},
    io,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use quittance_store::{SecretKey, files};
use rustix::fs::{CWD, Mode, OFlags, mkfifoat};

use crate::{exit::ExitRecord, group::Group};

/// The ticket's contents, which name the format of every file in the folder.
const FORMAT: &[u8] = b"quittance attempt 1\n";

const OPEN: &str = "ticket.open";
const CLAIMED: &str = "ticket.claimed";
const FENCED: &str = "ticket.fenced";
const GROUP: &str = "group";
const EXIT: &str = "exit";
const RELEASED: &str = "released";

#[derive(Clone, Debug)]
pub(crate) struct AttemptFolder(pub PathBuf);

/// A named pipe in the folder.
#[derive(Clone, Copy)]
pub(crate) enum Pipe {
    /// The supervisor writes a byte when there is output, and closes it when it is done.
    Bell,
    /// The runtime writes a byte to have the program stopped.
    Stop,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Ticket {
    Fenced,
    Claimed,
    Missing,
}

impl AttemptFolder {
    /// Makes the folder and syncs its ticket. Files that are there already belong to something else.
    pub fn create(&self) -> io::Result<()> {
        if self.0.try_exists()? {
            return Err(io::ErrorKind::AlreadyExists.into());
        }
        files::create_private_folder(&self.0)?;
        for pipe in [Pipe::Bell, Pipe::Stop] {
            mkfifoat(CWD, self.pipe_path(pipe), Mode::RUSR | Mode::WUSR)?;
        }
        files::replace_synced(&self.0.join(OPEN), FORMAT)
    }

    /// Wins the right to start the program, or fails. The supervisor is alive while the returned lock is held.
    pub fn claim(&self, group: &Group) -> io::Result<File> {
        let open = self.0.join(OPEN);
        check_format(&open)?;
        let ticket = File::open(&open)?;
        ticket.lock()?;
        // Not synced: it speaks of processes, and those do not outlive a power cut.
        fs::write(self.0.join(GROUP), serde_json::to_vec(group)?)?;
        // Unsynced, a power cut could undo the claim of a program that had run.
        fs::rename(&open, self.0.join(CLAIMED))?;
        files::sync_parent(&open)?;
        Ok(ticket)
    }

    /// Fences the ticket if it is still open, and says what it is now.
    pub fn fence(&self) -> io::Result<Ticket> {
        let (open, fenced) = (self.0.join(OPEN), self.0.join(FENCED));
        files::if_found(check_format(&open).and_then(|()| fs::rename(&open, &fenced)))?;
        if fenced.try_exists()? {
            return files::sync_parent(&fenced).map(|()| Ticket::Fenced);
        }
        Ok(files::if_found(check_format(&self.0.join(CLAIMED)))?.map_or(Ticket::Missing, |()| Ticket::Claimed))
    }

    pub fn is_supervised(&self) -> io::Result<bool> {
        match File::open(self.0.join(CLAIMED))?.try_lock_shared() {
            Ok(()) => Ok(false),
            Err(TryLockError::WouldBlock) => Ok(true),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    /// `None` if a power cut took it.
    pub fn read_group(&self) -> io::Result<Option<Group>> {
        Ok(files::if_found(fs::read(self.0.join(GROUP)))?.and_then(|bytes| serde_json::from_slice(&bytes).ok()))
    }

    pub fn write_exit(&self, key: &SecretKey, record: &ExitRecord) -> io::Result<()> {
        let sealed = key.sealer().and_then(|mut sealer| sealer.seal(EXIT.as_bytes(), record));
        files::replace_synced(&self.0.join(EXIT), &sealed.map_err(io::Error::other)?)
    }

    /// An error of the kind `InvalidData` means that the record is damaged.
    pub fn read_exit(&self, key: &SecretKey) -> io::Result<Option<ExitRecord>> {
        let sealed = files::if_found(fs::read(self.0.join(EXIT)))?;
        let record = sealed.map(|sealed| key.open(EXIT.as_bytes(), &sealed)).transpose();
        record.map_err(|_| io::ErrorKind::InvalidData.into())
    }

    pub fn has_exit(&self) -> bool {
        self.0.join(EXIT).exists()
    }

    /// Notes that the attempt's end is committed, so that the folder stays only for readers of its output.
    pub fn mark_released(&self) -> io::Result<()> {
        fs::write(self.0.join(RELEASED), b"")
    }

    pub fn is_released(&self) -> bool {
        self.0.join(RELEASED).exists()
    }

    pub fn remove(&self) -> io::Result<()> {
        // The ticket goes first, so that a supervisor that is late to start cannot claim half a folder.
        files::if_found(fs::remove_file(self.0.join(OPEN)))?;
        let remove = || files::if_found(fs::remove_dir_all(&self.0)).map(drop);
        // A reader of its output may leave a last mark in between.
        remove().or_else(|_| remove()).or_else(|_| remove())
    }

    /// Opens a pipe without blocking. An end that can write also reads, so it needs nobody at the other end.
    pub fn open_pipe(&self, pipe: Pipe, write: bool) -> io::Result<File> {
        let nonblocking = OFlags::NONBLOCK.bits().cast_signed();
        OpenOptions::new().read(true).write(write).custom_flags(nonblocking).open(self.pipe_path(pipe))
    }

    fn pipe_path(&self, pipe: Pipe) -> PathBuf {
        self.0.join(match pipe {
            Pipe::Bell => "bell",
            Pipe::Stop => "stop",
        })
    }
}

fn check_format(ticket: &Path) -> io::Result<()> {
    if fs::read(ticket)? == FORMAT {
        return Ok(());
    }
    Err(io::Error::other("the ticket is in a format that this version of Quittance does not know"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn new_folder() -> AttemptFolder {
        let folder = AttemptFolder(std::env::temp_dir().join(format!("quittance-test-{:x}", rand::random::<u64>())));
        folder.create().unwrap();
        folder
    }

    #[test]
    fn of_a_claim_and_a_fence_that_race_exactly_one_wins() {
        let group = Group::led_by(std::process::id()).unwrap();
        for round in 0..40 {
            let folder = new_folder();
            let (claim, ticket) = std::thread::scope(|threads| {
                let claim = threads.spawn(|| folder.claim(&group));
                std::thread::sleep(std::time::Duration::from_micros(round * 10));
                let ticket = folder.fence().unwrap();
                (claim.join().unwrap(), ticket)
            });
            assert_eq!(ticket, if claim.is_ok() { Ticket::Claimed } else { Ticket::Fenced });
            assert_eq!(folder.fence().unwrap(), ticket);
            assert!(folder.claim(&group).is_err());
            folder.remove().unwrap();
        }
    }

    #[test]
    fn a_ticket_in_a_newer_format_is_neither_claimed_nor_fenced() {
        let folder = new_folder();
        fs::write(folder.0.join(OPEN), "quittance attempt 2\n").unwrap();
        assert!(folder.claim(&Group::led_by(std::process::id()).unwrap()).is_err() && folder.fence().is_err());
        assert!(folder.0.join(OPEN).exists());
        folder.remove().unwrap();
    }
}
