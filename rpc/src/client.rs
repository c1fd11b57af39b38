//! A typed client over WebSocket.

use std::{sync::Arc, time::Duration};

use http::{HeaderMap, HeaderValue, header};
use jsonrpsee::{
    client_transport::ws::{Url, WsHandshakeError, WsTransportClientBuilder},
    core::{
        client::{self, ClientT, Subscription, SubscriptionClientT},
        traits::ToRpcParams,
    },
};
use quittance_engine::{
    Error, ErrorCode, OwnerId,
    read::{Change, TranscriptItem},
    request::TaskRef,
};
use serde::Serialize;
use serde_json::value::RawValue;

use crate::{
    Endpoint,
    error::from_wire,
    feed::{BUFFERED_CHANGES, Feed},
    methods::{self, Method, NoParams, Subscribe},
    params::Addressed,
    server::{MAX_REQUEST_BYTES, MAX_RESPONSE_BYTES},
};

/// A call may wait as long as its `waitMs` says. A lost server shows as a closed connection.
const NO_TIMEOUT: Duration = Duration::from_secs(365 * 86_400);

/// One connection to a server. Clones share it.
///
/// ```
/// use quittance_rpc::{Client, Endpoint};
///
/// # async fn example() -> Result<(), Box<dyn std::error::Error>> {
/// let endpoint = Endpoint::published_in("quittance-data").ok_or("no server is up")?;
/// let mut feed = Client::connect(&endpoint).await?.subscribe(&Default::default()).await?;
/// while let Ok(change) = feed.next().await {
///     println!("{} {} is {}", change.kind, change.id, change.step.to);
/// }
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Client {
    connection: Arc<client::Client>,
    owner: Option<OwnerId>,
}

/// Why a call gave no result.
#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    /// The server said no.
    #[error(transparent)]
    Refused(Error),
    /// The call may or may not have been decided. Connect again, and repeat it.
    #[error("the server cannot be reached: {0}")]
    Disconnected(String),
    /// The server's reply is not what this client expects.
    #[error("the server's reply cannot be read, so it may be of another version: {0}")]
    Malformed(serde_json::Error),
}

impl From<client::Error> for ClientError {
    fn from(error: client::Error) -> Self {
        match error {
            client::Error::Call(object) => Self::Refused(from_wire(&object)),
            client::Error::ParseError(error) => Self::Malformed(error),
            other => Self::Disconnected(other.to_string()),
        }
    }
}

impl Client {
    /// Connects to a server.
    pub async fn connect(endpoint: &Endpoint) -> Result<Self, ClientError> {
        Self::connect_to(&endpoint.url, &endpoint.token).await
    }

    pub(crate) async fn connect_to(url: &str, token: &str) -> Result<Self, ClientError> {
        let failed = |error: &dyn std::error::Error| ClientError::Disconnected(error.to_string());
        let url = Url::parse(&url.replacen("http", "ws", 1)).map_err(|error| failed(&error))?;
        let token = HeaderValue::try_from(format!("Bearer {token}")).map_err(|error| failed(&error))?;
        let (sender, receiver) = WsTransportClientBuilder::default()
            .set_headers(HeaderMap::from_iter([(header::AUTHORIZATION, token)]))
            .max_request_size(MAX_REQUEST_BYTES)
            .max_response_size(MAX_RESPONSE_BYTES)
            .build(url)
            .await
            .map_err(|error| match error {
                WsHandshakeError::Rejected { status_code: 401 } => ClientError::Refused(Error::new(
                    ErrorCode::PermissionDenied,
                    "the server does not accept the token (HTTP 401)",
                )),
                other => failed(&other),
            })?;
        let connection = client::ClientBuilder::default()
            .request_timeout(NO_TIMEOUT)
            .max_concurrent_requests(4096)
            .max_buffer_capacity_per_subscription(BUFFERED_CHANGES)
            .build_with_tokio(sender, receiver);
        Ok(Self { connection: Arc::new(connection), owner: None })
    }

    /// The same connection, for another owner's records.
    pub fn for_owner(&self, owner: OwnerId) -> Self {
        Self { owner: Some(owner), ..self.clone() }
    }

    /// Calls a method.
    pub async fn call<M: Method>(&self, params: &M::Params) -> Result<M::Output, ClientError> {
        Ok(self.connection.request(M::NAME, self.address(params)).await?)
    }

    /// Subscribes to the owner's changes.
    pub async fn subscribe(&self, params: &Subscribe) -> Result<Feed, ClientError> {
        Ok(Feed::new(self.clone(), self.open_subscription(params).await?))
    }

    /// Follows a task's transcript: its newest page, then each new or changed item, whole. The subscription
    /// ends if it is not read for long, and a new one begins with the newest page again.
    pub async fn follow_transcript(&self, task: &TaskRef) -> Result<Subscription<TranscriptItem>, ClientError> {
        Ok(self
            .connection
            .subscribe(methods::SUBSCRIBE_TRANSCRIPT, self.address(task), methods::UNSUBSCRIBE_TRANSCRIPT)
            .await?)
    }

    pub(crate) async fn open_subscription(&self, params: &Subscribe) -> Result<Subscription<Change>, ClientError> {
        Ok(self.connection.subscribe(methods::SUBSCRIBE, self.address(params), methods::UNSUBSCRIBE).await?)
    }

    /// Asks a host that stands in for a server to give up the data folder.
    pub async fn ask_to_yield(&self) -> Result<(), ClientError> {
        Ok(self.connection.request::<bool, _>(methods::YIELD, self.address(&NoParams {})).await.map(drop)?)
    }

    fn address<'a, P>(&self, params: &'a P) -> Addressed<'a, P> {
        Addressed { user_id: self.owner, params }
    }
}

impl<P: Serialize> ToRpcParams for Addressed<'_, P> {
    fn to_rpc_params(self) -> serde_json::Result<Option<Box<RawValue>>> {
        serde_json::value::to_raw_value(&self).map(Some)
    }
}
