//! Answers one client's messages, whichever way they come.

use std::{sync::Arc, time::Duration};

use http::Extensions;
use quittance_engine::{Engine, Error, ErrorCode, limits::check_size};
use tokio_util::sync::CancellationToken;

use crate::{
    allowance::{Allowance, Share},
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
    pub allowance: Allowance,
    /// Cancelled once it has hung up.
    pub gone: CancellationToken,
}

#[derive(Default)]
pub(crate) struct Reply {
    /// Notifications alone get none.
    pub text: Option<String>,
    /// The subscriptions that were opened. They begin once the text, which has their ids, is sent.
    pub relays: Vec<Relay>,
    /// To be dropped once the text is on its way.
    pub shares: Vec<Share>,
}

/// The peer hung up before a call had ended, so nobody knows whether that was carried out.
struct GivenUp;

impl Peer {
    /// A batch's entries are carried out one after another. With a `refusal`, none is.
    pub async fn answer(&self, message: &[u8], refusal: Option<Error>) -> Reply {
        let mut reply = Reply::default();
        let (entries, is_batch) = match Message::parse(message) {
            Message::One(entry) => (vec![entry], false),
            Message::Batch(entries) => (entries, true),
        };
        let mut responses = Vec::new();
        let mut bytes = 0;
        for mut entry in entries {
            let too_large = (entry.id.is_some() && bytes > BATCH_BYTES).then(|| {
                let why = format!("the responses before this one have over {BATCH_BYTES} bytes; send it again");
                Error::new(ErrorCode::TooLarge, why)
            });
            if let Some(refusal) = refusal.clone().or(too_large) {
                entry.call = entry.call.and(Err(to_wire(refusal)));
            }
            // A later entry may count on this one.
            let Ok(response) = self.carry_out(entry, &mut reply).await else { return Reply::default() };
            bytes += response.as_ref().map_or(0, String::len);
            responses.extend(response);
        }
        reply.text = if is_batch && !responses.is_empty() {
            Some(format!("[{}]", responses.join(",")))
        } else {
            responses.pop()
        };
        reply
    }

    async fn carry_out(&self, Entry { id, call }: Entry<'_>, reply: &mut Reply) -> Result<Option<String>, GivenUp> {
        let work = async {
            let result = self.router.route(self, &call?, &mut reply.relays).await?;
            check_size("the result", result.len(), MAX_RESPONSE_BYTES as usize, "bytes").map_err(to_wire)?;
            reply.shares.extend(self.allowance.for_result(id.map_or(0, |_| result.len())).map_err(to_wire)?);
            Ok(result)
        };
        let given_up = async {
            self.gone.cancelled().await;
            if id.is_none() {
                tokio::time::sleep(LINGER).await;
            }
        };
        let outcome = tokio::select! { biased; outcome = work => outcome, () = given_up => return Err(GivenUp) };
        if let (None, Err(error)) = (id, &outcome) {
            // The protocol allows no reply. The message is left out, since it may quote the request.
            tracing::warn!(code = ?crate::error::from_wire(error).code, "a notification was refused; give it an id to see why");
        }
        Ok(id.map(|id| envelope::response(id, &outcome)))
    }
}
