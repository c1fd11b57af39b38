//! The server.

use std::{io, net::SocketAddr, path::Path, sync::Arc, time::Duration};

use futures_util::FutureExt;
use jsonrpsee::{
    Extensions, Methods, RpcModule,
    core::RegisterMethodError,
    server::{
        BatchRequestConfig, ServerConfig, ServerHandle, middleware::rpc::RpcServiceBuilder,
        serve_with_graceful_shutdown, stop_channel,
    },
    types::Params,
};
use quittance_engine::{Engine, Result, TranscriptFeed};
use serde::de::DeserializeOwned;
use tokio::{net::TcpListener, sync::Notify};
use tracing::Instrument;

use crate::{
    auth::Door,
    endpoint::{Endpoint, PublishedEndpoint},
    error::to_wire,
    methods::{self, Method, NoParams, Visitor},
    openrpc, params,
    port::Port,
    routing::Routing,
    subscriptions::{ChangeSource, relay},
    tls::Tls,
};

pub(crate) const MAX_REQUEST_BYTES: u32 = 16 << 20;
pub(crate) const MAX_RESPONSE_BYTES: u32 = 64 << 20;
const MAX_CALLS_A_BATCH: u32 = 1000;
const MAX_CONNECTIONS: u32 = 4096;
/// How long stopping waits for replies that are on their way.
const LAST_REPLIES: Duration = Duration::from_secs(2);

/// A running server.
pub struct Server {
    handles: [ServerHandle; 2],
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
        let config = ServerConfig::builder()
            .max_request_body_size(MAX_REQUEST_BYTES)
            .max_response_body_size(MAX_RESPONSE_BYTES)
            .max_connections(MAX_CONNECTIONS)
            .set_batch_request_config(BatchRequestConfig::Limit(MAX_CALLS_A_BATCH))
            .build();
        let yield_asked = Arc::default();
        let door = Door::new(engine.clone(), &token, tls.as_ref().map_or(&[], |tls| &tls.hosts));
        let module = module(engine, Arc::clone(&yield_asked)).map_err(io::Error::other)?;
        let names: Arc<[_]> = module.method_names().collect();
        let builder = || {
            let names = Arc::clone(&names);
            jsonrpsee::server::Server::builder()
                .set_config(config.clone())
                .set_http_middleware(tower::ServiceBuilder::new().layer(door.clone()))
                .set_rpc_middleware(
                    RpcServiceBuilder::new().layer_fn(move |inner| Routing::new(Arc::clone(&names), inner)),
                )
        };
        let (server, methods) = (builder().build_from_tcp(port.into_listener())?, Methods::from(module));
        let (stop, tls_handle) = stop_channel();
        let mut tls_url = None;
        if let Some(tls) = tls {
            let listener = TcpListener::bind(tls.listen).await?;
            tls_url = Some(format!("https://{}", listener.local_addr()?));
            let (services, methods, stopping) = (builder().to_service_builder(), methods.clone(), stop.clone());
            let accept = tls.accept_all(listener, move |stream| async move {
                let mut service = services.build(methods, stopping.clone());
                // With the error boxed, the compiler cannot prove the connection's future `Send`.
                let service = tower::service_fn(move |request| {
                    tower::Service::call(&mut service, request)
                        .map(|response| response.map_err(io::Error::other))
                        .boxed()
                });
                serve_with_graceful_shutdown(stream, service, stopping.shutdown()).await.ok();
            });
            tokio::spawn(async move {
                tokio::select! { () = accept => {} () = stop.shutdown() => {} }
            });
        }
        let endpoint = Endpoint { url, token, pid: std::process::id(), tls_url };
        Ok(Self { handles: [server.start(methods), tls_handle], endpoint, yield_asked })
    }

    /// The methods that [`Self::start`] serves, for a fuzzer to call without a socket or a token.
    #[doc(hidden)]
    pub fn methods(engine: Engine) -> io::Result<RpcModule<Engine>> {
        module(engine, Arc::default()).map_err(io::Error::other)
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

    /// Returns once a client has called [`methods::YIELD`]. A host that means to stay ignores it.
    pub async fn yield_asked(&self) {
        self.yield_asked.notified().await;
    }

    /// Stops serving. Close the engine first, so that calls that are waiting are answered `unavailable`.
    pub async fn stop(self) {
        let stopped = self.handles.map(|handle| {
            handle.stop().ok();
            handle.stopped()
        });
        tokio::time::timeout(LAST_REPLIES, futures_util::future::join_all(stopped)).await.ok();
    }
}

type Registered<T> = std::result::Result<T, RegisterMethodError>;

fn module(engine: Engine, yield_asked: Arc<Notify>) -> Registered<RpcModule<Engine>> {
    let mut registrar = Registrar { module: RpcModule::new(engine), outcome: Ok(()) };
    methods::visit_all(&mut registrar);
    let Registrar { mut module, outcome } = registrar;
    module.register_subscription(
        methods::SUBSCRIBE,
        methods::CHANGE,
        methods::UNSUBSCRIBE,
        |params, pending, engine, call| relay::<ChangeSource>(address(&engine, &call, &params), pending),
    )?;
    module.register_subscription(
        methods::SUBSCRIBE_TRANSCRIPT,
        methods::TRANSCRIPT_ITEM,
        methods::UNSUBSCRIBE_TRANSCRIPT,
        |params, pending, engine, call| relay::<TranscriptFeed>(address(&engine, &call, &params), pending),
    )?;
    module.register_method(methods::DISCOVER, |params, engine, call| {
        address::<NoParams>(engine, call, &params).map(|_| openrpc::document()).map_err(to_wire)
    })?;
    module.register_method(methods::YIELD, move |params, engine, call| {
        let allowed =
            address::<NoParams>(engine, call, &params).and_then(|(engine, _)| engine.caller().check_is_device());
        allowed.map(|()| yield_asked.notify_one()).map(|()| true).map_err(to_wire)
    })?;
    outcome.map(|()| module)
}

struct Registrar {
    module: RpcModule<Engine>,
    outcome: Registered<()>,
}

impl Visitor for Registrar {
    fn visit<M: Method>(&mut self) {
        let registered = self.module.register_async_method(M::NAME, |params, engine, call| {
            let answer = async move {
                let (engine, params) = address(&engine, &call, &params)?;
                engine.while_authorized(M::call(engine.clone(), params)).await
            };
            async { answer.await.inspect_err(|error| tracing::debug!(code = ?error.code, "refused")).map_err(to_wire) }
                .instrument(tracing::debug_span!("rpc", method = M::NAME))
        });
        if let Err(error) = registered {
            self.outcome = Err(error);
        }
    }
}

/// The engine for a call's token and for the owner that it selects, and the call's own parameters.
fn address<P: DeserializeOwned>(own: &Engine, call: &Extensions, params: &Params<'_>) -> Result<(Engine, P)> {
    let engine = call.get::<Engine>().unwrap_or(own);
    let (owner, params) = params::parse(params.as_str())?;
    owner.into_iter().try_for_each(|owner| engine.caller().check_may_select(owner))?;
    Ok((owner.map_or_else(|| engine.clone(), |owner| engine.for_owner(owner)), params))
}
