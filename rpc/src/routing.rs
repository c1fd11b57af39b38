//! Takes a call to its method. An attempt's secret gets no further than this, except to its tools.

use std::{
    collections::HashMap,
    sync::{Arc, LazyLock},
};

use futures_util::{FutureExt, future::BoxFuture};
use jsonrpsee::types::error::METHOD_NOT_FOUND_CODE;
use quittance_engine::{Engine, Error, ErrorCode, Result, TranscriptFeed};
use serde::{Serialize, de::DeserializeOwned};
use tokio::sync::Notify;
use tracing::Instrument;

use crate::{
    envelope::{Call, Outcome},
    error::{numbered, to_wire},
    methods::{
        self, CallTool, DISCOVER, ListChanges, ListTools, Method, NoParams, SUBSCRIBE, SUBSCRIBE_TRANSCRIPT,
        Transcript, UNSUBSCRIBE, UNSUBSCRIBE_TRANSCRIPT, Visitor, YIELD,
    },
    openrpc, params,
    peer::Peer,
    sign_in::check_pass,
    subscriptions::{ChangeSource, Relay},
};

type Handler = for<'a> fn(&'a Engine, Option<&'a str>) -> BoxFuture<'a, Result<String>>;

static DOCUMENT: LazyLock<String> = LazyLock::new(|| openrpc::document().to_string());

pub(crate) struct Router {
    pub handlers: HashMap<&'static str, Handler>,
    pub yield_asked: Arc<Notify>,
}

impl Router {
    pub fn new() -> Self {
        let mut router = Self { handlers: HashMap::new(), yield_asked: Arc::default() };
        methods::visit_all(&mut router);
        router
    }

    pub async fn route(&self, peer: &Peer, call: &Call<'_>, relays: &mut Vec<Relay>) -> Outcome {
        let (engine, name, params) = (&peer.engine, call.method.as_str(), call.params);
        if ![ListTools::NAME, CallTool::NAME].contains(&name) {
            engine.caller().check_is_no_attempt().map_err(to_wire)?;
        }
        check_pass(&peer.notes, name, params).map_err(to_wire)?;
        let absent = |message| Err(numbered(METHOD_NOT_FOUND_CODE, Error::new(ErrorCode::MethodNotFound, message)));
        let answer = match (name, &peer.subscriptions) {
            (SUBSCRIBE, Some(open)) => open.begin::<ChangeSource>(address(engine, params), relays).await,
            (SUBSCRIBE_TRANSCRIPT, Some(open)) => open.begin::<TranscriptFeed>(address(engine, params), relays).await,
            (UNSUBSCRIBE | UNSUBSCRIBE_TRANSCRIPT, Some(open)) => open.end(params),
            (SUBSCRIBE | UNSUBSCRIBE, None) => {
                return absent(format!("{name} needs a WebSocket; over HTTP, call {} with waitMs", ListChanges::NAME));
            }
            (SUBSCRIBE_TRANSCRIPT | UNSUBSCRIBE_TRANSCRIPT, None) => {
                return absent(format!("{name} needs a WebSocket; over HTTP, call {}", Transcript::NAME));
            }
            (DISCOVER, _) => address::<NoParams>(engine, params).map(|_| DOCUMENT.clone()),
            (YIELD, _) => self.ask_to_yield(engine, params),
            _ => match self.handlers.get(name) {
                Some(handler) => handler(engine, params).await,
                None => return absent(format!("there is no method \"{name:.100}\"; {DISCOVER} lists them all")),
            },
        };
        answer.map_err(to_wire)
    }

    fn ask_to_yield(&self, engine: &Engine, params: Option<&str>) -> Result<String> {
        address::<NoParams>(engine, params)?.0.caller().check_is_device()?;
        self.yield_asked.notify_one();
        encode(&true)
    }
}

impl Visitor for Router {
    fn visit<M: Method>(&mut self) {
        self.handlers.insert(M::NAME, handle::<M>);
    }
}

fn handle<'a, M: Method>(engine: &'a Engine, params: Option<&'a str>) -> BoxFuture<'a, Result<String>> {
    let answer = async move {
        let (engine, params) = address(engine, params)?;
        encode(&engine.while_authorized(M::call(engine.clone(), params)).await?)
    };
    async { answer.await.inspect_err(|error| tracing::debug!(code = ?error.code, "refused")) }
        .instrument(tracing::debug_span!("rpc", method = M::NAME))
        .boxed()
}

/// The engine for the owner that a call selects, and the call's own parameters.
fn address<P: DeserializeOwned>(engine: &Engine, params: Option<&str>) -> Result<(Engine, P)> {
    let (owner, params) = params::parse(params)?;
    owner.into_iter().try_for_each(|owner| engine.caller().check_may_select(owner))?;
    Ok((owner.map_or_else(|| engine.clone(), |owner| engine.for_owner(owner)), params))
}

pub(crate) fn encode(result: &impl Serialize) -> Result<String> {
    serde_json::to_string(result)
        .map_err(|error| Error::new(ErrorCode::Unavailable, format!("the result cannot be written as JSON: {error}")))
}
