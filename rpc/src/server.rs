//! The server.

use std::{convert::Infallible, io, net::SocketAddr, path::Path, sync::Arc, time::Duration};

use futures_util::FutureExt;
use http::Request;
use hyper::body::Incoming;
use jsonrpsee::server::{HttpResponse, ServerHandle, StopHandle, serve_with_graceful_shutdown, stop_channel};
use quittance_engine::Engine;
use tokio::{net::TcpListener, sync::Notify};
use tower::Service;

use crate::{
    auth::Door,
    endpoint::{Endpoint, PublishedEndpoint},
    peer::Peer,
    port::Port,
    routing::Router,
    tls::Tls,
    transport::Transport,
};

pub(crate) const MAX_REQUEST_BYTES: u32 = 16 << 20;
pub(crate) const MAX_RESPONSE_BYTES: u32 = 64 << 20;
/// How long stopping waits for replies that are on their way.
const LAST_REPLIES: Duration = Duration::from_secs(2);

/// A running server.
///
/// ```
/// use quittance_engine::{Json, NewCommand};
/// use quittance_rpc::{Client, Server, methods};
///
/// # async fn example(engine: quittance_engine::Engine) -> Result<(), Box<dyn std::error::Error>> {
/// let server = Server::start(engine, "127.0.0.1:0".parse()?).await?;
/// let client = Client::connect(server.endpoint()).await?;
/// let receipt = client.call::<methods::Create>(&NewCommand::new("deploy", "v42", "worker:deployer", Json::null())).await?;
/// # Ok(()) }
/// ```
pub struct Server {
    handle: ServerHandle,
    endpoint: Endpoint,
    yield_asked: Arc<Notify>,
}

impl Server {
    /// Serves `engine` at a loopback address.
    pub async fn start(engine: Engine, listen: SocketAddr) -> io::Result<Self> {
        Self::start_with(engine, listen, None).await
    }

    /// Serves `engine` at a loopback address, and with `tls` at any other address too.
    pub async fn start_with(engine: Engine, listen: SocketAddr, tls: Option<Tls>) -> io::Result<Self> {
        Self::start_on(engine, Port::bind(listen)?, tls).await
    }

    /// Like [`Self::start_with`], on a port that was bound before the engine started.
    pub async fn start_on(engine: Engine, port: Port, tls: Option<Tls>) -> io::Result<Self> {
        let url = port.url();
        engine.served_at(&url);
        let token = blake3::Hash::from(rand::random::<[u8; 32]>()).to_string();
        let (router, (stop, handle)) = (Router::new(), stop_channel());
        let yield_asked = Arc::clone(&router.yield_asked);
        let transport = Transport::new(router, stop.clone());
        let door = Door::new(engine.clone(), &token, tls.as_ref().map_or(&[], |tls| &tls.hosts));
        let service = tower::ServiceBuilder::new()
            .layer(crate::health::resource(engine.clone()))
            .layer(door)
            .layer(crate::metrics::resource(&engine))
            .service_fn(move |request| transport.clone().serve(request).map(Ok::<_, Infallible>).boxed());
        let mut tls_url = None;
        if let Some(tls) = tls {
            let listener = TcpListener::bind(tls.listen).await?;
            tls_url = Some(format!("https://{}", listener.local_addr()?));
            tokio::spawn(accept_all(listener, Some(tls), service.clone(), stop.clone()));
        }
        tokio::spawn(accept_all(TcpListener::from_std(port.into_listener())?, None, service, stop));
        let endpoint = Endpoint { url, token, pid: std::process::id(), tls_url };
        Ok(Self { handle, endpoint, yield_asked })
    }

    /// Answers one message without a socket or a token, for a fuzzer. The method `barred` is left out.
    #[doc(hidden)]
    pub async fn answer(engine: Engine, barred: &str, message: &[u8]) -> Option<String> {
        let mut router = Router::new();
        router.handlers.remove(barred);
        let (router, notes, gone) = (Arc::new(router), Default::default(), Default::default());
        Peer { router, engine, notes, subscriptions: None, allowance: Default::default(), gone }
            .answer(message, None)
            .await
            .text
    }

    /// Refuses an address that [`Self::start`] would.
    pub fn check_address(listen: SocketAddr) -> io::Result<()> {
        if !listen.ip().is_loopback() {
            let message = "only loopback addresses are allowed without TLS, because tokens would travel in the clear";
            return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
        }
        Ok(())
    }

    /// How to reach it.
    pub fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    /// Writes `endpoint.json` in the engine's own data folder, which makes the command line and the Python package
    /// this server's clients. Drop what it returns before closing the engine.
    pub fn publish(&self, data_folder: impl AsRef<Path>) -> io::Result<PublishedEndpoint> {
        self.endpoint.publish(data_folder.as_ref())
    }

    /// Returns once a client has called [`YIELD`](crate::methods::YIELD). A host that means to stay ignores it.
    pub async fn yield_asked(&self) {
        self.yield_asked.notified().await;
    }

    /// Stops serving. Close the engine first, so that calls that are waiting are answered `unavailable`.
    pub async fn stop(self) {
        self.handle.stop().ok();
        tokio::time::timeout(LAST_REPLIES, self.handle.stopped()).await.ok();
    }
}

/// Serves each connection until the server stops.
async fn accept_all<S>(listener: TcpListener, tls: Option<Tls>, service: S, stop: StopHandle)
where
    S: Service<Request<Incoming>, Response = HttpResponse, Error = Infallible, Future: Send> + Clone + Send + 'static,
{
    loop {
        let accepted =
            tokio::select! { accepted = listener.accept() => accepted, () = stop.clone().shutdown() => return };
        let Ok((socket, _)) = accepted else {
            // Most likely out of files, which only time mends.
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        socket.set_nodelay(true).ok();
        let (tls, service, stop) = (tls.clone(), service.clone(), stop.clone());
        tokio::spawn(async move {
            let stopped = stop.clone().shutdown();
            match tls {
                None => serve_with_graceful_shutdown(socket, service, stopped).await.ok(),
                Some(tls) => serve_with_graceful_shutdown(tls.handshake(socket).await?, service, stopped).await.ok(),
            }
        });
    }
}
