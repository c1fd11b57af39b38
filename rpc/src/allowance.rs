//! Bounds the memory that one WebSocket's calls and unsent replies hold.

use std::{sync::Arc, time::Duration};

use quittance_engine::{Error, ErrorCode, Result};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

const BYTES: usize = 256 << 20;
/// What a message is charged besides its own bytes. It covers a small reply.
const BYTES_A_MESSAGE: usize = 16 << 10;
/// Those that fill it may be waiting for a later message, so the wait must end.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub(crate) struct Allowance(Arc<Semaphore>);

pub(crate) type Share = OwnedSemaphorePermit;

impl Default for Allowance {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(BYTES)))
    }
}

impl Allowance {
    pub async fn for_message(&self, bytes: usize) -> Result<Share> {
        let share = Arc::clone(&self.0).acquire_many_owned(permits(bytes + BYTES_A_MESSAGE));
        tokio::time::timeout(PATIENCE, share).await.ok().and_then(std::result::Result::ok).ok_or_else(|| {
            Error::new(
                ErrorCode::Overloaded,
                "this connection has too many calls under way; let some end, or open another",
            )
        })
    }

    /// It never waits, since the result takes its memory already.
    pub fn for_result(&self, bytes: usize) -> Result<Option<Share>> {
        let share = || Arc::clone(&self.0).try_acquire_many_owned(permits(bytes));
        (bytes > BYTES_A_MESSAGE).then(share).transpose().map_err(|_| {
            Error::new(
                ErrorCode::Unavailable,
                "this connection has too many replies unread; read them, and repeat the call",
            )
        })
    }
}

fn permits(bytes: usize) -> u32 {
    u32::try_from(bytes).unwrap_or(u32::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_full_allowance_refuses_messages_and_large_results_until_a_share_is_dropped() {
        let allowance = Allowance::default();
        let unread = allowance.for_result(BYTES).unwrap();
        assert_eq!(allowance.for_message(0).await.unwrap_err().code, ErrorCode::Overloaded);
        assert_eq!(allowance.for_result(BYTES_A_MESSAGE + 1).unwrap_err().code, ErrorCode::Unavailable);
        assert!(allowance.for_result(BYTES_A_MESSAGE).is_ok());
        drop(unread);
        assert!(allowance.for_message(0).await.is_ok());
    }
}
