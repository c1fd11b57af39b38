//! Refuses a call that no method can take, with a code and a next step, which jsonrpsee's own refusals lack.
//! An attempt's secret gets no further than this, except to its tools.

use std::sync::Arc;

use futures_util::future::{Either, ready};
use jsonrpsee::{
    MethodResponse,
    core::middleware::{Batch, BatchEntry, BatchEntryErr, Notification, RpcServiceT},
    types::{ErrorObjectOwned, Request, error::METHOD_NOT_FOUND_CODE},
};
use quittance_engine::{Engine, Error, ErrorCode};

use crate::{
    error::{numbered, to_wire},
    methods::{
        CallTool, DISCOVER, ListChanges, ListTools, Method, SUBSCRIBE, SUBSCRIBE_TRANSCRIPT, Transcript, UNSUBSCRIBE,
        UNSUBSCRIBE_TRANSCRIPT,
    },
    sign_in::check_pass,
};

/// Marks the calls that came by HTTP POST.
#[derive(Clone)]
struct Posted;

pub(crate) fn note_transport<B>(request: &mut http::Request<B>) {
    if request.method() == http::Method::POST {
        request.extensions_mut().insert(Posted);
    }
}

#[derive(Clone)]
pub(crate) struct Routing<S> {
    names: Arc<[&'static str]>,
    inner: S,
}

impl<S> Routing<S> {
    pub fn new(names: Arc<[&'static str]>, inner: S) -> Self {
        Self { names, inner }
    }

    fn refusal(&self, call: &Request<'_>) -> Option<ErrorObjectOwned> {
        if let Some(Err(error)) = call.extensions().get::<Engine>().map(|engine| engine.caller().check_is_no_attempt())
            && ![ListTools::NAME, CallTool::NAME].contains(&call.method_name())
        {
            return Some(to_wire(error));
        }
        if let Err(error) = check_pass(call.extensions(), call.method_name(), call.params().as_str()) {
            return Some(to_wire(error));
        }
        let message = match call.method_name() {
            name @ (SUBSCRIBE_TRANSCRIPT | UNSUBSCRIBE_TRANSCRIPT) if call.extensions().get::<Posted>().is_some() => {
                format!("{name} needs a WebSocket; over HTTP, call {}", Transcript::NAME)
            }
            name @ (SUBSCRIBE | UNSUBSCRIBE) if call.extensions().get::<Posted>().is_some() => {
                format!("{name} needs a WebSocket; over HTTP, call {} with waitMs", ListChanges::NAME)
            }
            name if self.names.contains(&name) => return None,
            name => format!("there is no method \"{name:.100}\"; {DISCOVER} lists them all"),
        };
        Some(numbered(METHOD_NOT_FOUND_CODE, Error::new(ErrorCode::BadRequest, message)))
    }
}

impl<S: RpcServiceT<MethodResponse = MethodResponse>> RpcServiceT for Routing<S> {
    type MethodResponse = MethodResponse;
    type NotificationResponse = S::NotificationResponse;
    type BatchResponse = S::BatchResponse;

    fn call<'a>(&self, call: Request<'a>) -> impl Future<Output = MethodResponse> + Send + 'a {
        match self.refusal(&call) {
            Some(error) => Either::Left(ready(MethodResponse::error(call.id, error))),
            None => Either::Right(self.inner.call(call)),
        }
    }

    fn batch<'a>(&self, mut batch: Batch<'a>) -> impl Future<Output = S::BatchResponse> + Send + 'a {
        for entry in batch.iter_mut() {
            if let Ok(BatchEntry::Call(call)) = entry
                && let Some(error) = self.refusal(call)
            {
                *entry = Err(BatchEntryErr::new(call.id.clone(), error));
            }
        }
        self.inner.batch(batch)
    }

    fn notification<'a>(&self, sent: Notification<'a>) -> impl Future<Output = S::NotificationResponse> + Send + 'a {
        self.inner.notification(sent)
    }
}
