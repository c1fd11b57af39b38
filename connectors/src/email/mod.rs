//! Email: a folder's new mail over IMAP, and replies over SMTP.

mod collect;
mod config;
mod imap;
mod letter;
mod mail;
mod manifest;
mod mime;
mod read;
mod smtp;
mod tls;

use std::time::Duration;

use quittance_engine::Json;
use quittance_standins::provider::{
    Account, Action, Collected, Delivered, Delivery, DeliveryError, Draft, Manifest, Problem, Provider, ProviderError,
    ProviderResult, Read, ReadPage, ResourcePage, ResourceQuery, Source, Start, async_trait,
};
use serde::{Serialize, de::DeserializeOwned};
use tokio::time::Instant;

use self::{
    config::Login,
    imap::{Folder, Pool},
};

/// The one kind of resource.
const FOLDER: &str = "folder";
/// The most mails in a page.
const PAGE: usize = 20;
/// The most bytes that the host takes in an id or a name.
const NAME_BYTES: usize = 256;

/// The provider `email`. It keeps its IMAP connections between calls.
pub struct Email {
    pool: Pool,
    timeout: Duration,
    renewal: Duration,
}

impl Email {
    /// The provider, with no connection open yet.
    pub fn new() -> Self {
        Self { pool: Pool::default(), timeout: Duration::from_secs(30), renewal: Duration::from_secs(5 * 60) }
    }

    /// How long a server may take over one step, in place of 30 s. It has thrice as long to accept a message.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: timeout.min(Duration::from_secs(3600)), ..self }
    }

    /// How long one IDLE lasts, in place of 5 minutes. It is 28 at most, since servers may end it at 30.
    pub fn renewal(self, renewal: Duration) -> Self {
        Self { renewal: renewal.min(Duration::from_secs(28 * 60)), ..self }
    }

    fn login(&self, account: &Account) -> ProviderResult<Login> {
        Login::new(account, self.timeout)
    }

    async fn open(&self, account: &Account, source: &Source) -> ProviderResult<Folder<'_>> {
        require_folder(&source.kind)?;
        if source.id.is_empty() || source.is_wildcard() {
            return Err(bad_request("the source's id must name one folder, such as INBOX"));
        }
        Folder::open(self.pool.session(self.login(account)?).await, &source.id).await
    }
}

impl Default for Email {
    fn default() -> Self {
        Self::new()
    }
}

#[async_trait]
impl Provider for Email {
    fn manifest(&self) -> Manifest {
        manifest::manifest()
    }

    async fn check(&self, account: &Account) -> ProviderResult<()> {
        let login = self.login(account)?;
        // A kept connection would say nothing of whether the password still holds.
        self.pool.session(login.clone()).await.log_in().await?;
        if login.config.smtp.is_some() {
            smtp::check(&login).await?;
        }
        Ok(())
    }

    async fn list_resources(&self, account: &Account, query: &ResourceQuery) -> ProviderResult<ResourcePage> {
        require_folder(&query.kind)?;
        read::folders(self.pool.session(self.login(account)?).await, query).await
    }

    async fn validate(&self, account: &Account, source: &Source) -> ProviderResult<()> {
        self.open(account, source).await.map(drop)
    }

    async fn initialize(&self, account: &Account, source: &Source) -> ProviderResult<Start> {
        collect::start(self.open(account, source).await?).await
    }

    async fn collect(&self, account: &Account, source: &Source, checkpoint: &Json) -> ProviderResult<Collected> {
        collect::page(self.open(account, source).await?, checkpoint).await
    }

    async fn wait(&self, account: &Account, source: &Source, checkpoint: &Json, usual: Duration) {
        let began = Instant::now();
        let watch = async {
            let session = self.pool.idle_session(self.login(account).ok()?)?;
            collect::watch(Folder::open(session, &source.id).await.ok()?, checkpoint, self.renewal).await
        };
        // A folder that cannot be watched is polled. If something is wrong, the next collection reports it.
        if watch.await.is_none() {
            tokio::time::sleep(usual.saturating_sub(began.elapsed())).await;
        }
    }

    async fn read(&self, account: &Account, read: &Read) -> ProviderResult<ReadPage> {
        let query = decode(&read.query, "the query")?;
        read::page(self.open(account, &read.source).await?, query, read.cursor.as_deref()).await
    }

    async fn draft(&self, account: &Account, action: &Action) -> ProviderResult<Draft> {
        require_folder(&action.source.kind)?;
        letter::draft(&self.login(account)?, action)
    }

    async fn execute(&self, account: &Account, delivery: &Delivery) -> Result<Delivered, DeliveryError> {
        let login = self.login(account).map_err(DeliveryError::NotBegun)?;
        let (message, delivered) = letter::compose(&login, delivery).map_err(DeliveryError::NotBegun)?;
        smtp::send(&login, &message).await?;
        Ok(delivered)
    }
}

fn require_folder(kind: &str) -> ProviderResult<()> {
    if kind == FOLDER { Ok(()) } else { Err(bad_request(format!("email has the kind \"folder\", and no {kind:?}"))) }
}

fn bad_request(message: impl Into<String>) -> ProviderError {
    ProviderError::new(Problem::BadRequest, message)
}

fn passing(message: impl Into<String>) -> ProviderError {
    ProviderError::passing(message, Duration::from_secs(1))
}

fn decode<T: DeserializeOwned>(json: &Json, what: &str) -> ProviderResult<T> {
    json.decode().map_err(|error| bad_request(format!("{what} does not fit: {error}")))
}

/// For this module's own types, all of which encode.
fn encode(value: &impl Serialize) -> Json {
    Json::encode(value).unwrap_or_else(|_| Json::null())
}

/// Others' words as one line of at most `bytes`, with no control characters.
fn one_line(text: &str, bytes: usize) -> String {
    let words: Vec<_> = text.split(|c: char| c.is_control() || c == ' ').filter(|word| !word.is_empty()).collect();
    let mut line = words.join(" ");
    line.truncate(line.floor_char_boundary(bytes));
    line
}
