//! A thin HTTP client, because the client shares the machine's cores with the server it measures.

use anyhow::{Result, ensure};
use http_body_util::{BodyExt, Full};
use hyper::Request;
use hyper::body::Bytes;
use hyper::header::CONTENT_TYPE;
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use serde::Serialize;

pub struct JsonClient(Client<HttpConnector, Full<Bytes>>);

impl JsonClient {
    pub fn new() -> Self {
        let mut connector = HttpConnector::new();
        connector.set_nodelay(true);
        // HTTP/2 gave Restate more operations a second than a pool of HTTP/1.1 connections did.
        Self(Client::builder(TokioExecutor::new()).http2_only(true).build(connector))
    }

    pub async fn post(&self, url: String, body: &impl Serialize) -> Result<Bytes> {
        let body = Full::from(serde_json::to_vec(body)?);
        let request = Request::post(url).header(CONTENT_TYPE, "application/json").body(body)?;
        let response = self.0.request(request).await?;
        let status = response.status();
        let answer = response.into_body().collect().await?.to_bytes();
        ensure!(status.is_success(), "Restate answered {status}: {}", String::from_utf8_lossy(&answer));
        Ok(answer)
    }
}
