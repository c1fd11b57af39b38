//! A subscriber's end of the change feed.

use jsonrpsee::core::client::{Subscription, SubscriptionCloseReason};
use quittance_engine::read::Change;

use crate::{Client, ClientError, methods::Subscribe};

/// jsonrpsee holds this many for a reader, and drops what comes while it is full.
pub(crate) const BUFFERED_CHANGES: usize = 1024;

/// An owner's changes, in order and without gaps however slowly they are read. Dropping it unsubscribes.
pub struct Feed {
    client: Client,
    subscription: Subscription<Change>,
    /// How many changes have been taken from this subscription.
    taken: usize,
    last_cursor: Option<String>,
}

impl Feed {
    pub(crate) fn new(client: Client, subscription: Subscription<Change>) -> Self {
        Self { client, subscription, taken: 0, last_cursor: None }
    }

    /// Waits for the next change. After an error, subscribe again from the last `cursor` seen.
    pub async fn next(&mut self) -> Result<Change, ClientError> {
        loop {
            let next = self.subscription.next().await;
            let has_lagged = matches!(self.subscription.close_reason(), Some(SubscriptionCloseReason::Lagged));
            // Only the first buffer's worth is sure to have come before anything was dropped.
            // jsonrpsee keeps no error of a subscription that has ended, and subscribing again gives it.
            if has_lagged && self.taken >= BUFFERED_CHANGES || next.is_none() && self.taken > 0 {
                let resume = Subscribe { after: self.last_cursor.clone() };
                (self.subscription, self.taken) = (self.client.open_subscription(&resume).await?, 0);
                continue;
            }
            let ended = || ClientError::Disconnected("the subscription has ended".into());
            let change = next.ok_or_else(ended)?.map_err(ClientError::Malformed)?;
            (self.taken, self.last_cursor) = (self.taken + 1, Some(change.cursor.clone()));
            return Ok(change);
        }
    }
}
