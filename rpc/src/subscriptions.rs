//! The two subscriptions. Each reads at its subscriber's own pace, so one that stops reading holds nothing but
//! its socket and one page.

use std::{collections::HashMap, sync::Arc};

use futures_util::{FutureExt, future::BoxFuture};
use parking_lot::Mutex;
use quittance_engine::{
    Engine, Error, ErrorCode, Result, TranscriptFeed,
    read::{Change, TranscriptItem},
    request::{ListChanges, TaskRef},
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use crate::{
    error::to_wire,
    methods::{CHANGE, Subscribe, TRANSCRIPT_ITEM},
    routing::encode,
};

const MAX_SUBSCRIPTIONS: usize = 1024;
const CHANGES_A_READ: usize = 128;

/// Sends one subscription's notifications until it ends.
pub(crate) type Relay = BoxFuture<'static, ()>;

/// Something that can be subscribed to.
pub(crate) trait Source: Send + 'static {
    /// The method of its notifications.
    const METHOD: &'static str;
    type Params: DeserializeOwned + Send;
    type Notification: Serialize + Send;

    fn new(engine: Engine, params: Self::Params) -> Self;

    /// The first call does not wait, and its error refuses the subscription.
    fn next(&mut self) -> impl Future<Output = Result<Vec<Self::Notification>>> + Send;
}

pub(crate) struct ChangeSource(Engine, ListChanges);

impl Source for ChangeSource {
    const METHOD: &'static str = CHANGE;
    type Params = Subscribe;
    type Notification = Change;

    fn new(engine: Engine, Subscribe { after }: Subscribe) -> Self {
        Self(engine, ListChanges { after, limit: Some(CHANGES_A_READ), wait_ms: None })
    }

    async fn next(&mut self) -> Result<Vec<Change>> {
        let Self(engine, request) = self;
        let changes = engine.changes(request.clone()).await?;
        (request.after, request.wait_ms) = (Some(changes.next_cursor), Some(u64::MAX));
        Ok(changes.items)
    }
}

impl Source for TranscriptFeed {
    const METHOD: &'static str = TRANSCRIPT_ITEM;
    type Params = TaskRef;
    type Notification = TranscriptItem;

    fn new(engine: Engine, task: TaskRef) -> Self {
        engine.follow_transcript(task.task_id)
    }

    async fn next(&mut self) -> Result<Vec<TranscriptItem>> {
        TranscriptFeed::next(self).await
    }
}

/// Those of one WebSocket.
pub(crate) struct Subscriptions {
    outbox: mpsc::Sender<String>,
    /// Ends them all.
    over: CancellationToken,
    open: Arc<Mutex<Open>>,
}

#[derive(Default)]
struct Open {
    last_id: u64,
    ends: HashMap<u64, CancellationToken>,
}

/// It is read from `[id]` as well.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Unsubscribe {
    subscription: u64,
}

impl Subscriptions {
    pub fn new(outbox: mpsc::Sender<String>, over: CancellationToken) -> Self {
        Self { outbox, over, open: Arc::default() }
    }

    /// Gives the new subscription's id.
    pub async fn begin<S: Source>(&self, call: Result<(Engine, S::Params)>, relays: &mut Vec<Relay>) -> Result<String> {
        let (engine, params) = call?;
        let mut source = S::new(engine.clone(), params);
        let first = engine.while_authorized(source.next()).await?;
        let (id, end) = self.add()?;
        let (outbox, open) = (self.outbox.clone(), Arc::clone(&self.open));
        let relay = async move {
            let send = |member: &str, value: String| {
                let params = format!(r#"{{"subscription":{id},"{member}":{value}}}"#);
                outbox.send(format!(r#"{{"jsonrpc":"2.0","method":"{}","params":{params}}}"#, S::METHOD)).map(drop)
            };
            let follow = async {
                let mut page = first;
                loop {
                    for notification in page {
                        send("result", encode(&notification)?).await;
                    }
                    page = engine.while_authorized(source.next()).await?;
                }
            };
            let ended: Option<Result<()>> = end.run_until_cancelled(follow).await;
            if let Some(Err(error)) = ended {
                send("error", encode(&to_wire(error)).unwrap_or_else(|_| "null".into())).await;
            }
            open.lock().ends.remove(&id);
        };
        relays.push(relay.boxed());
        encode(&id)
    }

    /// Says whether there was such a subscription.
    pub fn end(&self, params: Option<&str>) -> Result<String> {
        let Unsubscribe { subscription } = serde_json::from_str(params.unwrap_or_default())
            .map_err(|_| Error::new(ErrorCode::BadRequest, "params must be the subscription's id in an array"))?;
        let ended = self.open.lock().ends.remove(&subscription).inspect(CancellationToken::cancel);
        encode(&ended.is_some())
    }

    fn add(&self) -> Result<(u64, CancellationToken)> {
        let mut open = self.open.lock();
        if open.ends.len() == MAX_SUBSCRIPTIONS {
            let message = format!("a connection may have {MAX_SUBSCRIPTIONS} subscriptions; end one first");
            return Err(Error::new(ErrorCode::Overloaded, message));
        }
        open.last_id += 1;
        let (id, end) = (open.last_id, self.over.child_token());
        open.ends.insert(id, end.clone());
        Ok((id, end))
    }
}
