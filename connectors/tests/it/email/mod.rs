//! The email provider. Its tests need `openssl`, and most need Dovecot or aiosmtpd, which `scripts/test` installs.

mod accounts;
mod collecting;
mod decoding;
mod reading;
mod scripted;
mod sending;
mod servers;

use std::{
    sync::{Arc, LazyLock},
    time::Duration,
};

use quittance_connectors::Email;
use quittance_engine::Json;
use quittance_standins::provider::{
    Account, Checked, Collected, Event, Problem, Provider, ProviderError, ProviderResult, Secret, Source,
};
use serde_json::{Value, json};

use self::servers::{Certificates, Dovecot, PASSWORD};

static CERTIFICATES: LazyLock<Certificates> = LazyLock::new(Certificates::generate);

/// Longer than any test waits.
const HOUR: Duration = Duration::from_secs(3600);

/// The provider as the host holds it, with one account and one source.
struct Client {
    email: Checked,
    account: Account,
    source: Source,
    checkpoint: Json,
}

impl Client {
    fn new(imap_port: u16) -> Self {
        let config = json!({
            "username": "me", "from": "Mei Lin <me@example.test>", "imap": server(imap_port, "tls"), "caPem": CERTIFICATES.ca_pem,
        });
        Self {
            email: Checked::new(Arc::new(Email::new())).unwrap(),
            account: Account { profile: "me".into(), config: encode(config), secret: Secret(PASSWORD.into()) },
            source: Source {
                provider_id: "email".into(),
                profile: Some("me".into()),
                kind: "folder".into(),
                id: "INBOX".into(),
            },
            checkpoint: encode(json!({})),
        }
    }

    fn using(self, email: Email) -> Self {
        Self { email: Checked::new(Arc::new(email)).unwrap(), ..self }
    }

    fn with(mut self, field: &str, value: Value) -> Self {
        let mut config: Value = self.account.config.decode().unwrap();
        config[field] = value;
        self.account.config = encode(config);
        self
    }

    async fn check(&self) -> ProviderResult<()> {
        self.email.check(&self.account).await
    }

    async fn connect(mut self) -> Self {
        self.checkpoint = self.email.initialize(&self.account, &self.source).await.unwrap().checkpoint;
        self
    }

    async fn page(&mut self) -> ProviderResult<Collected> {
        let page = self.email.collect(&self.account, &self.source, &self.checkpoint).await?;
        self.checkpoint = page.next_checkpoint.clone();
        Ok(page)
    }

    async fn collect(&mut self) -> Vec<Event> {
        let mut events = Vec::new();
        loop {
            let page = self.page().await.unwrap();
            events.extend(page.events);
            if !page.has_more {
                return events;
            }
        }
    }

    async fn subjects(&mut self) -> Vec<String> {
        self.collect().await.iter().map(|event| event.text.lines().next().unwrap().into()).collect()
    }

    /// Whether a wait ends within `limit`. If not, it is dropped.
    async fn wakes_within(&self, limit: Duration, usual: Duration) -> bool {
        tokio::time::timeout(limit, self.email.wait(&self.account, &self.source, &self.checkpoint, usual)).await.is_ok()
    }
}

async fn connected() -> (Dovecot, Client) {
    let dovecot = Dovecot::start(&CERTIFICATES);
    let client = Client::new(dovecot.tls_port).connect().await;
    (dovecot, client)
}

fn server(port: u16, security: &str) -> Value {
    json!({"host": "127.0.0.1", "port": port, "security": security})
}

fn encode(value: Value) -> Json {
    Json::encode(&value).unwrap()
}

fn mail(subject: &str) -> String {
    format!("From: Ada <ada@example.test>\r\nTo: me@example.test\r\nSubject: {subject}\r\n\r\nHello\r\n")
}

/// An error that waits for the owner.
#[track_caller]
fn assert_stops(error: &ProviderError, code: Problem, words: &str) {
    assert_eq!((error.code, error.retry_after_ms), (code, None), "{error}");
    assert!(error.message.contains(words), "{error}");
}

#[track_caller]
fn assert_passes(error: &ProviderError) {
    assert!(error.code == Problem::Unavailable && error.retry_after_ms.is_some(), "{error:?}");
}
