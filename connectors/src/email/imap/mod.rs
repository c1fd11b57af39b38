//! As much of an IMAP client as reading mail takes. It has no command that changes anything.

mod command;
mod fetch;
mod folder;
mod link;
mod pool;
mod utf7;
mod wire;

pub(super) use command::Command;
pub(super) use folder::Folder;
pub(super) use pool::{Pool, Session};
use quittance_standins::provider::{Problem, ProviderError};

use super::passing;

/// Why a command failed.
pub(super) enum Fault {
    /// The link is gone.
    Lost(String),
    /// The server took too long.
    Silent,
    /// The server said NO or BAD, with these words.
    Refused(String),
    /// What the server said cannot be used.
    Garbled,
    /// No connection could be made.
    Other(ProviderError),
}

impl Fault {
    /// Whether the server only asks to be tried later, by a code of RFC 5530 or in so many words.
    fn is_busy(&self) -> bool {
        let signs = ["[UNAVAILABLE]", "[INUSE]", "[LIMIT]", "[THROTTLED]", "TOO MANY SIMULTANEOUS", "TRY AGAIN LATER"];
        signs.iter().any(|sign| self.says(sign))
    }

    fn says(&self, sign: &str) -> bool {
        matches!(self, Self::Refused(words) if words.to_ascii_uppercase().contains(sign))
    }
}

impl From<std::io::Error> for Fault {
    fn from(error: std::io::Error) -> Self {
        Self::Lost(error.to_string())
    }
}

impl From<Fault> for ProviderError {
    fn from(fault: Fault) -> Self {
        let passes = fault.is_busy() || fault.says("[SERVERBUG]");
        match fault {
            Fault::Lost(cause) => passing(format!("lost the link to the IMAP server: {cause}")),
            Fault::Silent => passing("the IMAP server did not answer in time"),
            Fault::Refused(words) if passes => passing(format!("the IMAP server cannot do that just now: {words}")),
            Fault::Refused(words) => Self::new(Problem::BadData, format!("the IMAP server refused: {words}")),
            Fault::Garbled => Self::new(Problem::BadData, "the server's answer is not usable IMAP; check its port"),
            Fault::Other(error) => error,
        }
    }
}
