//! The HTTP clients, their replies, and the bounds on both.

use std::{
    net::IpAddr,
    sync::{Arc, OnceLock},
    time::{Duration, SystemTime},
};

use quick_cache::{Weighter, sync::Cache};
use quittance_engine::Timestamp;
use quittance_standins::provider::{Problem, ProviderError, ProviderResult};
use reqwest::{
    Client, Response, Url,
    header::{HeaderMap, HeaderName, HeaderValue},
};
use serde::de::DeserializeOwned;
use tokio::sync::OnceCell;

use super::failure;

const TIMEOUT: Duration = Duration::from_secs(30);
const RESPONSE_BYTES: usize = 16 << 20;
const ASKED_COMMITS: usize = 50_000;
const CACHE_BYTES: u64 = 64 << 20;

/// What all of a provider's accounts share.
#[derive(Default)]
pub struct Transport {
    remote: OnceCell<Client>,
    /// It uses no proxy, which would see the token in plain HTTP.
    local: OnceCell<Client>,
    /// Earlier replies by token and address, for conditional requests. Losing them costs only requests.
    replies: OnceLock<Cache<blake3::Hash, Arc<Reply>, BySize>>,
    /// When each quiet commit was last asked after. Losing that costs only requests too.
    asked: OnceLock<Cache<blake3::Hash, Timestamp>>,
}

impl Transport {
    pub async fn client(&self, local: bool) -> ProviderResult<&Client> {
        (if local { &self.local } else { &self.remote }).get_or_try_init(|| async { client_for(local) }).await
    }

    pub fn asked(&self) -> &Cache<blake3::Hash, Timestamp> {
        self.asked.get_or_init(|| Cache::new(ASKED_COMMITS))
    }

    pub fn replies(&self) -> &Cache<blake3::Hash, Arc<Reply>, BySize> {
        self.replies.get_or_init(|| Cache::with_weighter(1024, CACHE_BYTES, BySize))
    }
}

#[derive(Clone)]
pub struct BySize;

impl Weighter<blake3::Hash, Arc<Reply>> for BySize {
    fn weight(&self, _: &blake3::Hash, reply: &Arc<Reply>) -> u64 {
        reply.body.len() as u64 + 1024
    }
}

/// A successful reply.
pub struct Reply {
    /// Where it came from, after any redirects.
    pub url: Url,
    pub body: Vec<u8>,
    /// The query string of the next page.
    pub next: Option<String>,
    /// The header that asks whether it still holds.
    pub condition: Option<(HeaderName, HeaderValue)>,
}

impl Reply {
    pub fn decode<T: DeserializeOwned>(&self) -> ProviderResult<T> {
        serde_json::from_slice(&self.body).map_err(|error| {
            // The error's own text would quote the reply.
            let (path, line, column) = (self.url.path(), error.line(), error.column());
            let message = format!("the reply to {path} is not the API's JSON (at {line}:{column}); check baseUrl");
            ProviderError::new(Problem::BadData, message)
        })
    }
}

fn client_for(local: bool) -> ProviderResult<Client> {
    // This fails only if the program has chosen its cryptography already.
    #[allow(deprecated, reason = "it is deprecated only for having no post-quantum key exchange")]
    let _ = tokio_rustls::rustls::crypto::ring::default_provider().install_default();
    let builder = Client::builder()
        .user_agent(concat!("quittance/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .retry(reqwest::retry::never())
        .connect_timeout(TIMEOUT / 3)
        .timeout(TIMEOUT);
    (if local { builder.no_proxy() } else { builder }).build().map_err(|error| {
        ProviderError::new(Problem::SetupRequired, format!("HTTPS cannot be set up: {}", failure::cause(&error)))
    })
}

pub async fn body(mut response: Response) -> ProviderResult<Vec<u8>> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(failure::unreachable)? {
        if body.len() + chunk.len() > RESPONSE_BYTES {
            let message = format!("the reply to {} is larger than 16 MiB", response.url().path());
            return Err(ProviderError::new(Problem::BadData, message));
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

pub fn joined(mut url: Url, segments: &[&str]) -> Url {
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(segments);
    }
    url
}

pub fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    host == "localhost" || host.trim_matches(['[', ']']).parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

pub fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

pub fn number(headers: &HeaderMap, name: &str) -> Option<u64> {
    text(headers, name)?.parse().ok()
}

/// In seconds since 1970.
pub fn date(headers: &HeaderMap, name: &str) -> Option<u64> {
    httpdate::parse_http_date(text(headers, name)?).ok().map(seconds)
}

pub fn seconds(time: SystemTime) -> u64 {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs()
}
