//! The server.

use std::{io, net::SocketAddr, sync::Arc, time::Duration};

use jsonrpsee::{
    PendingSubscriptionSink, RpcModule,
    core::{RegisterMethodError, SubscriptionResult},
    server::{BatchRequestConfig, ServerConfig, ServerHandle, middleware::rpc::RpcServiceBuilder},
    types::Params,
};
use quittance_engine::{Engine, Result, limits::PAGE_ITEMS, request::ListChanges};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tokio::sync::Notify;
use tracing::Instrument;

use crate::{
    auth::Door,
    error::to_wire,
    methods::{self, Method, NoParams, Subscribe, Visitor},
    openrpc, params,
    routing::Routing,
};

pub(crate) const MAX_REQUEST_BYTES: u32 = 16 << 20;
pub(crate) const MAX_RESPONSE_BYTES: u32 = 64 << 20;
const MAX_CALLS_A_BATCH: u32 = 1000;
const MAX_CONNECTIONS: u32 = 4096;
/// How long stopping waits for replies that are on their way.
const LAST_REPLIES: Duration = Duration::from_secs(2);

/// How to reach a server. It holds the token, so keep it private.
#[derive(Clone, Serialize, Deserialize)]
pub struct Endpoint {
    /// For both HTTP POST and WebSocket.
    pub url: String,
    /// The device owner's token, new at every start.
    pub token: String,
    /// The server's process.
    pub pid: u32,
}

/// A running server.
pub struct Server {
    handle: ServerHandle,
    endpoint: Endpoint,
    yield_asked: Arc<Notify>,
}

impl Server {
    /// Serves `engine` at a loopback address.
    pub async fn start(engine: Engine, listen: SocketAddr) -> io::Result<Self> {
        Self::check_address(listen)?;
        let token = blake3::Hash::from(rand::random::<[u8; 32]>()).to_string();
        let config = ServerConfig::builder()
            .max_request_body_size(MAX_REQUEST_BYTES)
            .max_response_body_size(MAX_RESPONSE_BYTES)
            .max_connections(MAX_CONNECTIONS)
            .set_batch_request_config(BatchRequestConfig::Limit(MAX_CALLS_A_BATCH))
            .build();
        let yield_asked = Arc::default();
        let module = module(engine, Arc::clone(&yield_asked)).map_err(io::Error::other)?;
        let names: Arc<[_]> = module.method_names().collect();
        let server = jsonrpsee::server::Server::builder()
            .set_config(config)
            .set_http_middleware(tower::ServiceBuilder::new().layer(Door::new(&token)))
            .set_rpc_middleware(RpcServiceBuilder::new().layer_fn(move |inner| Routing::new(Arc::clone(&names), inner)))
            .build(listen)
            .await?;
        let endpoint = Endpoint { url: format!("http://{}", server.local_addr()?), token, pid: std::process::id() };
        Ok(Self { handle: server.start(module), endpoint, yield_asked })
    }

    /// The methods that [`Self::start`] serves, for a fuzzer to call without a socket or a token.
    #[doc(hidden)]
    pub fn methods(engine: Engine) -> io::Result<RpcModule<Engine>> {
        module(engine, Arc::default()).map_err(io::Error::other)
    }

    /// Refuses an address that [`Self::start`] would.
    pub fn check_address(listen: SocketAddr) -> io::Result<()> {
        if !listen.ip().is_loopback() {
            let message = "only loopback addresses are allowed, because the token would travel in the clear";
            return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
        }
        Ok(())
    }

    /// How to reach it.
    pub fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    /// Returns once a client has called [`methods::YIELD`]. A host that means to stay ignores it.
    pub async fn yield_asked(&self) {
        self.yield_asked.notified().await;
    }

    /// Stops serving. Close the engine first, so that calls that are waiting are answered `unavailable`.
    pub async fn stop(self) {
        self.handle.stop().ok();
        tokio::time::timeout(LAST_REPLIES, self.handle.stopped()).await.ok();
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
        |params, pending, engine, _| send_changes(address(&engine, &params), pending),
    )?;
    module.register_method(methods::DISCOVER, |params, engine, _| {
        address::<NoParams>(engine, &params).map(|_| openrpc::document()).map_err(to_wire)
    })?;
    module.register_method(methods::YIELD, move |params, engine, _| {
        address::<NoParams>(engine, &params).map(|_| yield_asked.notify_one()).map(|()| true).map_err(to_wire)
    })?;
    outcome.map(|()| module)
}

struct Registrar {
    module: RpcModule<Engine>,
    outcome: Registered<()>,
}

impl Visitor for Registrar {
    fn visit<M: Method>(&mut self) {
        let registered = self.module.register_async_method(M::NAME, |params, engine, _| {
            let answer = async move {
                let (engine, params) = address(&engine, &params)?;
                M::call(engine, params).await
            };
            async { answer.await.inspect_err(|error| tracing::debug!(code = ?error.code, "refused")).map_err(to_wire) }
                .instrument(tracing::debug_span!("rpc", method = M::NAME))
        });
        if let Err(error) = registered {
            self.outcome = Err(error);
        }
    }
}

/// The engine for the owner that a call selects, and the call's own parameters.
fn address<P: DeserializeOwned>(engine: &Engine, params: &Params<'_>) -> Result<(Engine, P)> {
    let (owner, params) = params::parse(params.as_str())?;
    Ok((owner.map_or_else(|| engine.clone(), |owner| engine.for_owner(owner)), params))
}

/// Reads the log at the subscriber's own pace, so one that stops reading holds nothing but its socket.
async fn send_changes(call: Result<(Engine, Subscribe)>, pending: PendingSubscriptionSink) -> SubscriptionResult {
    let request = |after, wait_ms| ListChanges { after, limit: Some(PAGE_ITEMS), wait_ms };
    let first = async {
        let (engine, Subscribe { after }) = call?;
        engine.changes(request(after, None)).await.map(|changes| (engine, changes))
    };
    let (engine, mut changes) = match first.await {
        Ok(first) => first,
        Err(error) => {
            pending.reject(to_wire(error)).await;
            return Ok(());
        }
    };
    let sink = pending.accept().await?;
    loop {
        for change in &changes.items {
            sink.send(serde_json::value::to_raw_value(change)?).await?;
        }
        changes = tokio::select! {
            next = engine.changes(request(Some(changes.next_cursor), Some(u64::MAX))) => next?,
            () = sink.closed() => return Ok(()),
        };
    }
}
