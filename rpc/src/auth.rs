//! The door: nothing reaches a method without the token.

use std::task::{Context, Poll};

use futures_util::future::{Either, Ready, ready};
use http::{HeaderValue, Request, StatusCode, header};
use jsonrpsee::server::{HttpBody, HttpResponse};
use quittance_engine::{Error, ErrorCode};
use tower::{Layer, Service};

use crate::{error::to_wire, routing::note_transport, server::MAX_REQUEST_BYTES};

#[derive(Clone)]
pub(crate) struct Door {
    /// Hashes compare in constant time.
    token: blake3::Hash,
}

impl Door {
    pub fn new(token: &str) -> Self {
        Self { token: blake3::hash(token.as_bytes()) }
    }

    fn refusal<B>(&self, request: &Request<B>) -> Option<HttpResponse> {
        let text = |name| request.headers().get(name).and_then(|value| value.to_str().ok());
        let is_ours = |(scheme, token): (&str, &str)| {
            scheme.eq_ignore_ascii_case("bearer") && blake3::hash(token.trim().as_bytes()) == self.token
        };
        if !text(header::AUTHORIZATION).and_then(|value| value.split_once(' ')).is_some_and(is_ours) {
            let message = "send the token from the data folder's endpoint.json as \"Authorization: Bearer TOKEN\"";
            let mut response = respond(StatusCode::UNAUTHORIZED, Error::new(ErrorCode::PermissionDenied, message));
            response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
            return Some(response);
        }
        let bytes: u64 = text(header::CONTENT_LENGTH)?.parse().ok()?;
        (bytes > MAX_REQUEST_BYTES.into()).then(|| {
            let message = format!("the request has {bytes} bytes, and the limit is {MAX_REQUEST_BYTES}");
            respond(StatusCode::PAYLOAD_TOO_LARGE, Error::new(ErrorCode::TooLarge, message))
        })
    }
}

fn respond(status: StatusCode, error: Error) -> HttpResponse {
    let body = serde_json::json!({ "jsonrpc": "2.0", "id": null, "error": to_wire(error) });
    let mut response = HttpResponse::new(HttpBody::from(body.to_string()));
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}

impl<S> Layer<S> for Door {
    type Service = Guarded<S>;

    fn layer(&self, inner: S) -> Guarded<S> {
        Guarded { door: self.clone(), inner }
    }
}

#[derive(Clone)]
pub(crate) struct Guarded<S> {
    door: Door,
    inner: S,
}

impl<S: Service<Request<B>, Response = HttpResponse>, B> Service<Request<B>> for Guarded<S> {
    type Response = HttpResponse;
    type Error = S::Error;
    type Future = Either<Ready<Result<HttpResponse, S::Error>>, S::Future>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, mut request: Request<B>) -> Self::Future {
        note_transport(&mut request);
        match self.door.refusal(&request) {
            Some(response) => Either::Left(ready(Ok(response))),
            None => Either::Right(self.inner.call(request)),
        }
    }
}
