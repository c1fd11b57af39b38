//! Posts spans in batches. A collector that is slow or away costs spans, and never holds up work.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use quittance::{Builder, CommandSpan, Part};
use reqwest::{
    Client, StatusCode, Url,
    header::{HeaderMap, HeaderValue},
};
use tokio::{
    sync::{mpsc, oneshot},
    task::JoinHandle,
};

use super::{Section, wire};
use crate::failure::{Failure, Result};

const QUEUED_SPANS: usize = 16_384;
const SPANS_A_REQUEST: usize = 1024;
const GATHER: Duration = Duration::from_millis(200);
const TIMEOUT: Duration = Duration::from_secs(10);
const RETRY_AFTER: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(4)];
/// How long a stop waits for the last spans.
const LAST_SPANS: Duration = Duration::from_secs(2);

/// `None` if no collector is configured.
pub struct Exporter(Option<Running>);

struct Running {
    spans: mpsc::Sender<CommandSpan>,
    dropped: Arc<AtomicUsize>,
    finish: oneshot::Sender<()>,
    task: JoinHandle<()>,
}

struct Collector {
    client: Client,
    url: Url,
    service_name: String,
    dropped: Arc<AtomicUsize>,
}

impl Exporter {
    pub fn start(section: Option<&Section>) -> Result<Self> {
        let Some(section) = section else { return Ok(Self(None)) };
        let ((spans, queue), (finish, finishing)) = (mpsc::channel(QUEUED_SPANS), oneshot::channel());
        let collector = Collector::new(section)?;
        let dropped = Arc::clone(&collector.dropped);
        Ok(Self(Some(Running { spans, dropped, finish, task: tokio::spawn(collector.serve(queue, finishing)) })))
    }

    /// Sends what is left. Call it once the engine has stopped.
    pub async fn finish(self) {
        let Some(Running { finish, mut task, .. }) = self.0 else { return };
        drop(finish);
        if tokio::time::timeout(LAST_SPANS, &mut task).await.is_err() {
            task.abort();
            tracing::warn!("the collector did not take the last spans in time");
        }
    }
}

impl Part for Exporter {
    fn add_to(&self, builder: Builder) -> Builder {
        let Some(running) = &self.0 else { return builder };
        let (spans, dropped) = (running.spans.clone(), Arc::clone(&running.dropped));
        builder.spans(move |span| {
            if spans.try_send(span).is_err() {
                dropped.fetch_add(1, Ordering::Relaxed);
            }
        })
    }
}

impl Collector {
    /// Its errors quote neither the URL nor a header's value, which may hold a key.
    fn new(section: &Section) -> Result<Self> {
        let url = Url::parse(section.endpoint.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let mut url = url.ok_or_else(|| Failure::new("otlp.endpoint must be a URL such as http://127.0.0.1:4318"))?;
        let path = format!("{}/v1/traces", url.path().trim_end_matches('/').trim_end_matches("/v1/traces"));
        url.set_path(&path);
        let mut headers = HeaderMap::new();
        for (name, value) in &section.headers {
            let header = name.parse::<reqwest::header::HeaderName>().ok().zip(HeaderValue::from_str(value).ok());
            headers
                .extend([header
                    .ok_or_else(|| Failure::new(format!("otlp.headers has {name:?}, which HTTP cannot carry")))?]);
        }
        // This fails only if the cryptography has been chosen already.
        #[allow(deprecated, reason = "it is deprecated only for having no post-quantum key exchange")]
        let _ = tokio_rustls::rustls::crypto::ring::default_provider().install_default();
        let client =
            Client::builder().default_headers(headers).redirect(reqwest::redirect::Policy::none()).timeout(TIMEOUT);
        let is_local = matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"));
        let client = if is_local { client.no_proxy() } else { client };
        Ok(Self {
            client: client.build().map_err(Failure::while_trying("set up the export of traces"))?,
            url,
            service_name: section.service_name.clone().unwrap_or_else(|| "quittance".into()),
            dropped: Arc::default(),
        })
    }

    async fn serve(self, mut queue: mpsc::Receiver<CommandSpan>, mut finishing: oneshot::Receiver<()>) {
        let mut spans = Vec::new();
        loop {
            tokio::select! {
                taken = queue.recv_many(&mut spans, SPANS_A_REQUEST) => if taken == 0 { return },
                _ = &mut finishing, if !queue.is_closed() => { queue.close(); continue }
            }
            if let Err(error) = self.post(&spans).await {
                tracing::warn!(spans = spans.len(), error = %error.without_url(), "the collector did not take some spans");
            }
            if let dropped @ 1.. = self.dropped.swap(0, Ordering::Relaxed) {
                tracing::warn!(spans = dropped, "spans came faster than the collector took them, and were dropped");
            }
            spans.clear();
            if !queue.is_closed() && queue.len() < SPANS_A_REQUEST {
                tokio::select! { () = tokio::time::sleep(GATHER) => {} _ = &mut finishing => queue.close() }
            }
        }
    }

    async fn post(&self, spans: &[CommandSpan]) -> reqwest::Result<()> {
        let (body, mut waits) = (wire::request(&self.service_name, spans), RETRY_AFTER.into_iter());
        loop {
            let sent = self.client.post(self.url.clone()).json(&body).send().await;
            let Err(error) = sent.and_then(reqwest::Response::error_for_status) else { return Ok(()) };
            let may_pass = |status: StatusCode| matches!(status.as_u16(), 429 | 502..=504);
            match waits.next().filter(|_| error.status().is_none_or(may_pass)) {
                Some(wait) => tokio::time::sleep(wait).await,
                None => return Err(error),
            }
        }
    }
}
