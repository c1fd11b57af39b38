//! The door: nothing reaches a method from a foreign page or host name, or without a token.

use std::{
    net::IpAddr,
    sync::Arc,
    task::{Context, Poll},
};

use futures_util::{FutureExt, future::BoxFuture};
use http::{HeaderMap, HeaderValue, Request, StatusCode, header, uri::Authority};
use jsonrpsee::server::{HttpBody, HttpResponse};
use quittance_engine::{Engine, Error, ErrorCode};
use tower::{Layer, Service};

use crate::{
    error::to_wire,
    page,
    server::MAX_REQUEST_BYTES,
    sign_in::{self, Admission, ByPass},
};

#[derive(Clone)]
pub(crate) struct Door {
    engine: Engine,
    /// Hashes compare in constant time.
    device_token: blake3::Hash,
    /// The names that the server goes by, besides `localhost` and bare addresses.
    hosts: Arc<[String]>,
}

type Refusal = (StatusCode, Error);

impl Door {
    pub fn new(engine: Engine, device_token: &str, hosts: &[String]) -> Self {
        Self { engine, device_token: blake3::hash(device_token.as_bytes()), hosts: hosts.into() }
    }

    /// Refuses a foreign host name or page.
    fn check_site<B>(&self, request: &Request<B>) -> Result<(), Refusal> {
        let headers = request.headers();
        let denied = |status, message| (status, Error::new(ErrorCode::PermissionDenied, message));
        let host = text(headers, header::HOST).or(request.uri().authority().map(Authority::as_str)).unwrap_or_default();
        if !self.goes_by(host) {
            return Err(denied(
                StatusCode::FORBIDDEN,
                "the request is for a host name that this server does not go by",
            ));
        }
        let is_own_page =
            |origin: &str| origin.split_once("://").is_some_and(|(_, page)| page.eq_ignore_ascii_case(host));
        if headers.contains_key(header::ORIGIN) && !text(headers, header::ORIGIN).is_some_and(is_own_page) {
            return Err(denied(StatusCode::FORBIDDEN, "requests from other web origins are refused"));
        }
        Ok(())
    }

    /// The token that a request came with, unless it is refused on sight.
    fn screen<B>(&self, request: &Request<B>) -> Result<String, Refusal> {
        self.check_site(request)?;
        let headers = request.headers();
        let bytes = text(headers, header::CONTENT_LENGTH).and_then(|length| length.parse::<u64>().ok());
        let bearer = text(headers, header::AUTHORIZATION).and_then(|value| value.split_once(' '));
        match (bearer.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")), bytes) {
            (None, _) => Err(unauthorized()),
            (_, Some(bytes)) if bytes > MAX_REQUEST_BYTES.into() => {
                let message = format!("the request has {bytes} bytes, and the limit is {MAX_REQUEST_BYTES}");
                Err((StatusCode::PAYLOAD_TOO_LARGE, Error::new(ErrorCode::TooLarge, message)))
            }
            (Some((_, token)), _) => Ok(token.trim().into()),
        }
    }

    /// A page can point its own name at this server, but it cannot make a bare address its name.
    fn goes_by(&self, host: &str) -> bool {
        let Ok(authority) = host.parse::<Authority>() else { return false };
        let name = authority.host();
        name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
            || self.hosts.iter().map(String::as_str).chain(["localhost"]).any(|own| own.eq_ignore_ascii_case(name))
    }

    async fn authenticate(&self, token: String) -> Result<Engine, Refusal> {
        if blake3::hash(token.as_bytes()) == self.device_token {
            return Ok(self.engine.clone());
        }
        self.engine
            .with_token(token)
            .await
            .map_err(|error| (StatusCode::SERVICE_UNAVAILABLE, error))?
            .ok_or_else(unauthorized)
    }

    async fn sign_in(&self, secret: String) -> Result<Admission, Refusal> {
        match Admission::for_code(&self.engine, &secret) {
            Some(admission) => Ok(admission),
            None => {
                Admission::of(&self.authenticate(secret).await?).await.map_err(|error| (StatusCode::FORBIDDEN, error))
            }
        }
    }

    /// A pass opens no WebSocket, which would outlast it.
    async fn identify<B>(&self, token: String, request: &mut Request<B>) -> Result<Engine, Refusal> {
        if request.method() == http::Method::POST
            && let Some(engine) =
                self.engine.with_pass(&token).await.map_err(|error| (StatusCode::SERVICE_UNAVAILABLE, error))?
        {
            request.extensions_mut().insert(ByPass);
            return Ok(engine);
        }
        self.authenticate(token).await
    }
}

fn text(headers: &HeaderMap, name: header::HeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

/// A WebSocket's header would put all its calls in one trace. W3C's rule is that a malformed one is ignored.
fn within_trace<B>(engine: Engine, request: &Request<B>) -> Engine {
    let header = request.headers().get("traceparent").filter(|_| request.method() == http::Method::POST);
    header.and_then(|header| Some(engine.in_trace(header.to_str().ok()?.parse().ok()?))).unwrap_or(engine)
}

fn unauthorized() -> Refusal {
    let message =
        "send a valid token as \"Authorization: Bearer TOKEN\"; the device's is in the data folder's endpoint.json";
    (StatusCode::UNAUTHORIZED, Error::new(ErrorCode::PermissionDenied, message))
}

fn respond((status, error): Refusal) -> HttpResponse {
    let body = serde_json::json!({ "jsonrpc": "2.0", "id": null, "error": to_wire(error) });
    let mut response = HttpResponse::new(HttpBody::from(body.to_string()));
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
    if status == StatusCode::UNAUTHORIZED {
        response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    }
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

impl<S, B> Service<Request<B>> for Guarded<S>
where
    S: Service<Request<B>, Response = HttpResponse, Future: Send> + Clone + Send + 'static,
    B: Send + 'static,
{
    type Response = HttpResponse;
    type Error = S::Error;
    type Future = BoxFuture<'static, Result<HttpResponse, S::Error>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(context)
    }

    /// The engine that goes into the request has its token's authority, and every call on the connection uses it.
    fn call(&mut self, mut request: Request<B>) -> Self::Future {
        let (token, Self { door, mut inner }) = (self.door.screen(&request), self.clone());
        let admit = async move {
            if let Some(file) = page::file_for(&request) {
                return Ok(door.check_site(&request).map_or_else(respond, |()| file));
            }
            if sign_in::is_asked(&request) {
                return Ok(async { door.sign_in(token?).await }.await.map_or_else(respond, Admission::into_response));
            }
            match async { door.identify(token?, &mut request).await }.await {
                Ok(engine) => {
                    let engine = within_trace(engine, &request);
                    request.extensions_mut().insert(engine);
                    inner.call(request).await
                }
                Err(refusal) => Ok(respond(refusal)),
            }
        };
        admit.boxed()
    }
}
