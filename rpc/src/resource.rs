//! A path that answers a plain GET, beside JSON-RPC.

use std::task::{Context, Poll};

use futures_util::{
    FutureExt,
    future::{BoxFuture, Either},
};
use http::{HeaderValue, Method, Request, StatusCode, header};
use jsonrpsee::server::{HttpBody, HttpResponse};
use quittance_engine::Engine;
use tower::{Layer, Service};

pub(crate) const PLAIN_TEXT: &str = "text/plain; charset=utf-8";

#[derive(Clone)]
pub(crate) struct Resource {
    pub path: &'static str,
    /// Answers, unless the door has given the request the engine for its token.
    pub engine: Engine,
    pub answer: fn(Engine) -> BoxFuture<'static, HttpResponse>,
}

#[derive(Clone)]
pub(crate) struct Served<S>(Resource, S);

pub(crate) fn respond(status: StatusCode, content_type: &'static str, body: String) -> HttpResponse {
    let mut response = HttpResponse::new(HttpBody::from(body));
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
    response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}

impl<S> Layer<S> for Resource {
    type Service = Served<S>;

    fn layer(&self, inner: S) -> Served<S> {
        Served(self.clone(), inner)
    }
}

impl<S: Service<Request<B>, Response = HttpResponse, Error: 'static>, B> Service<Request<B>> for Served<S> {
    type Response = HttpResponse;
    type Error = S::Error;
    type Future = Either<BoxFuture<'static, Result<HttpResponse, S::Error>>, S::Future>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.1.poll_ready(context)
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let Self(resource, inner) = self;
        if !matches!(*request.method(), Method::GET | Method::HEAD) || request.uri().path() != resource.path {
            return Either::Right(inner.call(request));
        }
        let engine = request.extensions().get::<Engine>().unwrap_or(&resource.engine);
        Either::Left((resource.answer)(engine.clone()).map(Ok).boxed())
    }
}
