//! Requests to one account's API. The token goes to that origin and no other.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, SystemTime},
};

use quittance_engine::Timestamp;
use quittance_standins::provider::{Account, Problem, ProviderError, ProviderResult};
use reqwest::{
    Method, RequestBuilder, Response, StatusCode, Url,
    header::{self, HeaderMap, HeaderName, HeaderValue},
};
use schemars::JsonSchema;
use serde::{Deserialize, de::DeserializeOwned};

use super::{
    events::digest,
    failure,
    http::{Reply, Transport, body, date, is_loopback, joined, number, seconds, text},
    paging,
    service::Service,
};

const REDIRECTS: usize = 5;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Config {
    /// The address of the site or of its API, unless it is the public service.
    base_url: Option<String>,
}

/// One account, for the length of one call.
pub struct Api<'a> {
    transport: &'a Transport,
    root: Url,
    headers: HeaderMap,
    token: String,
    /// The service's clock at its latest reply.
    clock: AtomicU64,
    poll_seconds: AtomicU64,
}

impl<'a> Api<'a> {
    pub fn new<S: Service>(transport: &'a Transport, account: &Account) -> ProviderResult<Self> {
        let wrong = |message: &str| ProviderError::new(Problem::SetupRequired, message);
        let config: Option<Config> =
            account.config.decode().map_err(|_| wrong("the configuration takes only baseUrl, a text"))?;
        let url = config.and_then(|config| config.base_url);
        let url = Url::parse(url.as_deref().unwrap_or(S::DEFAULT_URL))
            .map_err(|_| wrong(&format!("baseUrl must be an address such as {}", S::DEFAULT_URL)))?;
        if !(url.scheme() == "https" || url.scheme() == "http" && is_loopback(&url)) {
            return Err(wrong("baseUrl must begin with https://, unless it is on this machine"));
        }
        if !url.username().is_empty() || url.password().is_some() || url.query().or(url.fragment()).is_some() {
            return Err(wrong("baseUrl must have no login, query or fragment"));
        }

        let token = account.secret.0.trim().to_owned();
        let mut bearer = HeaderValue::from_str(&format!("Bearer {token}"))
            .ok()
            .filter(|_| !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic()))
            .ok_or_else(|| wrong("the secret must be an access token, with no spaces or line breaks inside"))?;
        bearer.set_sensitive(true);
        let fixed =
            S::HEADERS.iter().map(|(name, value)| (HeaderName::from_static(name), HeaderValue::from_static(value)));
        let headers = fixed.chain([(header::AUTHORIZATION, bearer)]).collect();
        Ok(Self { transport, root: S::root(url), headers, token, clock: 0.into(), poll_seconds: 0.into() })
    }

    /// Tells this installation of the service from others, in 128 bytes at most.
    pub fn instance(&self) -> String {
        let name = format!("{}{}", self.root.authority(), self.root.path().trim_end_matches('/'));
        if name.len() <= 128 { name } else { digest(&[&name]) }
    }

    /// The service's time at its latest reply, rounded down to a second.
    pub fn now(&self) -> Timestamp {
        Timestamp::from_unix_ms(self.clock.load(Relaxed) * 1000)
    }

    /// The time between polls that the service has asked for.
    pub fn poll_seconds(&self) -> Option<u64> {
        Some(self.poll_seconds.load(Relaxed)).filter(|&seconds| seconds > 0)
    }

    /// Whether one source should ask after a commit now, given that it does so once in `period`.
    pub fn is_due(&self, source: Option<u64>, commit: &str, period: Duration) -> bool {
        let (asked, key) =
            (self.transport.asked(), blake3::hash(format!("{} {source:?} {commit}", self.token).as_bytes()));
        let is_due = asked.get(&key).is_none_or(|last: Timestamp| !(last..last.plus(period)).contains(&self.now()));
        if is_due {
            asked.insert(key, self.now());
        }
        is_due
    }

    /// Each segment and value is escaped.
    pub fn url(&self, segments: &[&str], query: &[(&str, &str)]) -> Url {
        let mut url = joined(self.root.clone(), segments);
        if !query.is_empty() {
            url.query_pairs_mut().extend_pairs(query);
        }
        url
    }

    /// The id of the user whose token it is.
    pub async fn owner(&self) -> ProviderResult<u64> {
        #[derive(Deserialize)]
        struct Owner {
            id: u64,
        }
        let Owner { id } = self.get(self.url(&["user"], &[])).await?;
        Ok(id)
    }

    pub async fn get<T: DeserializeOwned>(&self, url: Url) -> ProviderResult<T> {
        self.fetch(url, |_| true).await?.decode()
    }

    /// A GET, which is conditional if an earlier reply is at hand and `reusable`.
    pub async fn fetch(&self, mut url: Url, reusable: impl Fn(&Reply) -> bool) -> ProviderResult<Arc<Reply>> {
        let replies = self.transport.replies();
        for _ in 0..=REDIRECTS {
            let key = blake3::hash(format!("{} {url}", self.token).as_bytes());
            let earlier = replies.get(&key).filter(|reply| reusable(reply));
            let condition = earlier.iter().filter_map(|reply| reply.condition.clone()).collect();
            let request = self.request(Method::GET, url.clone()).await?.headers(condition);
            let response = request.send().await.map_err(failure::unreachable)?;
            self.observe(response.headers());
            match (response.status(), earlier) {
                (StatusCode::NOT_MODIFIED, Some(earlier)) => return Ok(earlier),
                (status, _) if status.is_redirection() => url = self.redirect(&url, response.headers())?,
                (status, _) if status.is_success() => {
                    let (next, condition) =
                        (paging::next(&url, response.headers()), self.condition(response.headers()));
                    let reply = Arc::new(Reply { url, next, condition, body: body(response).await? });
                    if reply.condition.is_some() {
                        replies.insert(key, reply.clone());
                    }
                    return Ok(reply);
                }
                _ => return Err(self.refusal(response).await),
            }
        }
        Err(ProviderError::new(Problem::BadData, "the service keeps redirecting; check baseUrl"))
    }

    /// A request that is sent once, and follows no redirect.
    pub async fn request(&self, method: Method, url: Url) -> ProviderResult<RequestBuilder> {
        let client = self.transport.client(is_loopback(&self.root)).await?;
        Ok(client.request(method, url).headers(self.headers.clone()))
    }

    /// What a reply that is no success means.
    pub async fn refusal(&self, response: Response) -> ProviderError {
        self.observe(response.headers());
        let (status, headers, url) = (response.status(), response.headers().clone(), response.url().clone());
        let said = failure::said(&body(response).await.unwrap_or_default()).replace(&self.token, "…");
        failure::refused(status, &headers, url.path(), &said, self.now())
    }

    fn observe(&self, headers: &HeaderMap) {
        let now = date(headers, "date").unwrap_or_else(|| seconds(SystemTime::now()));
        self.clock.store(now, Relaxed);
        if let Some(asked) = number(headers, "x-poll-interval") {
            self.poll_seconds.store(asked.min(3600), Relaxed);
        }
    }

    fn condition(&self, headers: &HeaderMap) -> Option<(HeaderName, HeaderValue)> {
        if let Some(tag) = headers.get(header::ETAG) {
            return Some((header::IF_NONE_MATCH, tag.clone()));
        }
        // A time within the present second would hide the rest of that second's changes.
        let past = date(headers, "last-modified")? < self.clock.load(Relaxed);
        Some((header::IF_MODIFIED_SINCE, headers.get(header::LAST_MODIFIED).filter(|_| past)?.clone()))
    }

    fn redirect(&self, from: &Url, headers: &HeaderMap) -> ProviderResult<Url> {
        let to = text(headers, "location").and_then(|location| from.join(location).ok());
        to.filter(|to| to.origin() == self.root.origin()).ok_or_else(|| {
            let message = "the service redirects to another address, which is not given the token; check baseUrl";
            ProviderError::new(Problem::SetupRequired, message)
        })
    }
}
