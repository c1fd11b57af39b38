//! Carries messages by HTTP POST and by WebSocket.

use std::sync::Arc;

use futures_util::io::{BufReader, BufWriter};
use http::{HeaderValue, Method, Request, StatusCode, header};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use jsonrpsee::server::{HttpBody, HttpResponse, StopHandle};
use quittance_engine::{Engine, Error, ErrorCode};
use soketto::{connection, handshake};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio_util::{compat::TokioAsyncReadCompatExt, sync::CancellationToken};

use crate::{
    allowance::Allowance,
    envelope::refusal,
    peer::{Peer, Reply},
    routing::Router,
    server::MAX_REQUEST_BYTES,
    subscriptions::Subscriptions,
};

/// WebSockets, and HTTP requests that are being answered.
const MAX_PEERS: usize = 4096;
/// A peer with this many messages unread is sent no more, and is not listened to, until it reads.
const OUTBOX_MESSAGES: usize = 64;

type Refusal = (StatusCode, Error);

#[derive(Clone)]
pub(crate) struct Transport {
    router: Arc<Router>,
    room: Arc<Semaphore>,
    stop: StopHandle,
}

impl Transport {
    pub fn new(router: Router, stop: StopHandle) -> Self {
        Self { router: Arc::new(router), room: Arc::new(Semaphore::new(MAX_PEERS)), stop }
    }

    /// Takes a request that the door has let in.
    pub async fn serve(self, request: Request<Incoming>) -> HttpResponse {
        let served = async {
            let (peer, place) = self.admit(&request)?;
            if handshake::http::is_upgrade_request(&request) {
                self.upgrade(request, peer, place)
            } else {
                post(request, peer, place).await
            }
        };
        served.await.unwrap_or_else(|(status, error)| respond(status, Some(refusal(error))))
    }

    fn admit(&self, request: &Request<Incoming>) -> Result<(Peer, OwnedSemaphorePermit), Refusal> {
        let engine = request.extensions().get::<Engine>().cloned().ok_or_else(|| {
            (StatusCode::UNAUTHORIZED, Error::new(ErrorCode::PermissionDenied, "the request has no token"))
        })?;
        let place = Arc::clone(&self.room).try_acquire_owned().map_err(|_| {
            let message = format!("the server has {MAX_PEERS} connections at work; try again later");
            (StatusCode::TOO_MANY_REQUESTS, Error::new(ErrorCode::Overloaded, message))
        })?;
        let (router, notes) = (Arc::clone(&self.router), request.extensions().clone());
        Ok((
            Peer {
                router,
                engine,
                notes,
                subscriptions: None,
                allowance: Allowance::default(),
                gone: CancellationToken::new(),
            },
            place,
        ))
    }

    fn upgrade(
        &self,
        request: Request<Incoming>,
        peer: Peer,
        place: OwnedSemaphorePermit,
    ) -> Result<HttpResponse, Refusal> {
        let (mut handshake, stop) = (handshake::http::Server::new(), self.stop.clone());
        let response = handshake
            .receive_request(&request)
            .map_err(|error| bad(StatusCode::BAD_REQUEST, format!("the WebSocket handshake is wrong: {error}")))?;
        tokio::spawn(async move {
            let Ok(socket) = hyper::upgrade::on(request).await else { return };
            let mut socket = handshake.into_builder(BufReader::new(BufWriter::new(TokioIo::new(socket).compat())));
            socket.set_max_message_size(MAX_REQUEST_BYTES as usize);
            let ((sender, receiver), (outbox, unsent)) = (socket.finish(), mpsc::channel(OUTBOX_MESSAGES));
            let (gone, over) = (peer.gone.clone(), peer.gone.child_token());
            let peer = Peer { subscriptions: Some(Subscriptions::new(outbox.clone(), over.clone())), ..peer };
            let engine = peer.engine.clone();
            let listen = async {
                tokio::select! {
                    () = listen(receiver, Arc::new(peer), outbox) => gone.cancel(),
                    // The calls that are under way are still answered.
                    () = stop.clone().shutdown() => over.cancel(),
                    // Its calls and subscriptions end by themselves, each with the reason.
                    _ = engine.while_authorized(std::future::pending::<quittance_engine::Result<()>>()) => {}
                }
            };
            let speak = async {
                speak(sender, unsent).await.ok();
                gone.cancel();
            };
            tokio::join!(listen, speak);
            drop((place, stop));
        });
        Ok(response.map(|()| HttpBody::empty()))
    }
}

async fn post(request: Request<Incoming>, peer: Peer, place: OwnedSemaphorePermit) -> Result<HttpResponse, Refusal> {
    if request.method() != Method::POST {
        return Err(bad(StatusCode::METHOD_NOT_ALLOWED, "send JSON-RPC by POST, or open a WebSocket"));
    }
    let media = request.headers().get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok()?.split(';').next());
    let is_named = |name: &str| media.is_some_and(|media| media.trim().eq_ignore_ascii_case(name));
    if !is_named("application/json") && !is_named("application/json-rpc") {
        return Err(bad(StatusCode::UNSUPPORTED_MEDIA_TYPE, "send the header \"Content-Type: application/json\""));
    }
    let body = match Limited::new(request.into_body(), MAX_REQUEST_BYTES as usize).collect().await {
        Ok(body) => body.to_bytes(),
        Err(error) if error.is::<LengthLimitError>() => return Err((StatusCode::PAYLOAD_TOO_LARGE, too_large())),
        Err(error) => return Err(bad(StatusCode::BAD_REQUEST, format!("the body cannot be read: {error}"))),
    };
    // This future is dropped when the client hangs up, and a notification must outlive that.
    let _hung_up = peer.gone.clone().drop_guard();
    let answer = tokio::spawn(async move { (peer.answer(&body, None).await.text, place) });
    let (text, _) = answer.await.map_err(|_| {
        (StatusCode::SERVICE_UNAVAILABLE, Error::new(ErrorCode::Unavailable, "the server broke off; repeat the call"))
    })?;
    Ok(respond(if text.is_some() { StatusCode::OK } else { StatusCode::NO_CONTENT }, text))
}

trait Socket: futures_util::AsyncRead + futures_util::AsyncWrite + Unpin {}

impl<T: futures_util::AsyncRead + futures_util::AsyncWrite + Unpin> Socket for T {}

async fn listen(mut receiver: soketto::Receiver<impl Socket>, peer: Arc<Peer>, outbox: mpsc::Sender<String>) {
    loop {
        // What a peer sent before it hung up is read even though nothing can be sent.
        drop(outbox.reserve().await);
        let mut message = Vec::new();
        match receiver.receive_data(&mut message).await {
            Ok(_) => match peer.allowance.for_message(message.len()).await {
                Ok(share) => {
                    let (peer, outbox) = (Arc::clone(&peer), outbox.clone());
                    tokio::spawn(async move {
                        send(peer.answer(&message, None).await, &outbox).await;
                        drop(share);
                    });
                }
                Err(refusal) => send(peer.answer(&message, Some(refusal)).await, &outbox).await,
            },
            Err(connection::Error::MessageTooLarge { .. }) => drop(outbox.send(refusal(too_large())).await),
            Err(_) => return,
        }
    }
}

async fn send(Reply { text, relays, shares }: Reply, outbox: &mpsc::Sender<String>) {
    if let Some(text) = text {
        outbox.send(text).await.ok();
    }
    drop(shares);
    relays.into_iter().for_each(|relay| drop(tokio::spawn(relay)));
}

async fn speak(
    mut sender: soketto::Sender<impl Socket>,
    mut unsent: mpsc::Receiver<String>,
) -> Result<(), connection::Error> {
    while let Some(text) = unsent.recv().await {
        sender.send_text_owned(text).await?;
        if unsent.is_empty() {
            sender.flush().await?;
        }
    }
    sender.close().await
}

fn bad(status: StatusCode, message: impl Into<String>) -> Refusal {
    (status, Error::new(ErrorCode::BadRequest, message.into()))
}

fn too_large() -> Error {
    Error::new(ErrorCode::TooLarge, format!("the request has more than the limit of {MAX_REQUEST_BYTES} bytes"))
}

fn respond(status: StatusCode, text: Option<String>) -> HttpResponse {
    let mut response = HttpResponse::new(text.map_or_else(HttpBody::empty, HttpBody::from));
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}
