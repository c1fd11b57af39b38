//! Answers one client's messages, whichever way they come.

use std::{sync::Arc, time::Duration};

use http::Extensions;
use quittance_engine::{Engine, Error, ErrorCode, limits::check_size};
use tokio_util::sync::CancellationToken;

use crate::{
    envelope::{self, Entry, Message},
    error::to_wire,
    routing::Router,
    server::MAX_RESPONSE_BYTES,
    subscriptions::{Relay, Subscriptions},
};

/// A client may hang up as soon as it has sent a notification, which then has this long to be carried out.
const LINGER: Duration = Duration::from_secs(60);
/// Once a batch's responses are this large, its other calls are refused.
const BATCH_BYTES: usize = MAX_RESPONSE_BYTES as usize / 2;

/// The other end of an HTTP request or a WebSocket.
pub(crate) struct Peer {
    pub router: Arc<Router>,
    /// It has the authority of the peer's token.
    pub engine: Engine,
    /// What the door noted about it.
    pub notes: Extensions,
    /// Only over a WebSocket.
    pub subscriptions: Option<Subscriptions>,
    /// Cancelled once it has hung up.
    pub gone: CancellationToken,
}

#[derive(Default)]
pub(crate) struct Reply {
    /// Notifications alone get none.
    pub text: Option<String>,
    /// The subscriptions that were opened. They begin once the text, which has their ids, is sent.
    pub relays: Vec<Relay>,
}

impl Peer {
    /// A batch's entries are carried out one after another.
    pub async fn answer(&self, message: &[u8]) -> Reply {
        let mut relays = Vec::new();
        let text = match Message::parse(message) {
            Message::One(entry) => self.carry_out(entry, &mut relays).await,
            Message::Batch(entries) => {
                let mut text = String::new();
                for mut entry in entries {
                    if entry.id.is_some() && text.len() > BATCH_BYTES {
                        let why = format!("the responses before this one have over {BATCH_BYTES} bytes; send it again");
                        entry.call = entry.call.and(Err(to_wire(Error::new(ErrorCode::TooLarge, why))));
                    }
                    if let Some(response) = self.carry_out(entry, &mut relays).await {
                        text.push(if text.is_empty() { '[' } else { ',' });
                        text.push_str(&response);
                    }
                }
                (!text.is_empty()).then(|| text + "]")
            }
        };
        Reply { text, relays }
    }

    async fn carry_out(&self, Entry { id, call }: Entry<'_>, relays: &mut Vec<Relay>) -> Option<String> {
        let work = async {
            let result = self.router.route(self, &call?, relays).await?;
            check_size("the result", result.len(), MAX_RESPONSE_BYTES as usize, "bytes").map_err(to_wire)?;
            Ok(result)
        };
        let given_up = async {
            self.gone.cancelled().await;
            if id.is_none() {
                tokio::time::sleep(LINGER).await;
            }
        };
        let outcome = tokio::select! { biased; outcome = work => outcome, () = given_up => return None };
        if let (None, Err(error)) = (id, &outcome) {
            // The protocol allows no reply. The message is left out, since it may quote the request.
            tracing::warn!(code = ?crate::error::from_wire(error).code, "a notification was refused; give it an id to see why");
        }
        Some(envelope::response(id?, &outcome))
    }
}
