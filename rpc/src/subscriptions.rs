//! The two subscriptions. Each reads at its subscriber's own pace, so one that stops reading holds nothing but
//! its socket.

use jsonrpsee::{PendingSubscriptionSink, core::SubscriptionResult};
use quittance_engine::{
    Engine, Result, TranscriptFeed,
    limits::PAGE_ITEMS,
    read::{Change, TranscriptItem},
    request::{ListChanges, TaskRef},
};
use serde::{Serialize, de::DeserializeOwned};

use crate::{error::to_wire, methods::Subscribe};

/// Something that can be subscribed to.
pub(crate) trait Source: Send + 'static {
    type Params: DeserializeOwned + Send;
    type Notification: Serialize + Send;

    fn new(engine: Engine, params: Self::Params) -> Self;

    /// The first call does not wait, and its error refuses the subscription.
    fn next(&mut self) -> impl Future<Output = Result<Vec<Self::Notification>>> + Send;
}

pub(crate) struct ChangeSource(Engine, ListChanges);

impl Source for ChangeSource {
    type Params = Subscribe;
    type Notification = Change;

    fn new(engine: Engine, Subscribe { after }: Subscribe) -> Self {
        Self(engine, ListChanges { after, limit: Some(PAGE_ITEMS), wait_ms: None })
    }

    async fn next(&mut self) -> Result<Vec<Change>> {
        let Self(engine, request) = self;
        let changes = engine.changes(request.clone()).await?;
        (request.after, request.wait_ms) = (Some(changes.next_cursor), Some(u64::MAX));
        Ok(changes.items)
    }
}

impl Source for TranscriptFeed {
    type Params = TaskRef;
    type Notification = TranscriptItem;

    fn new(engine: Engine, task: TaskRef) -> Self {
        engine.follow_transcript(task.task_id)
    }

    async fn next(&mut self) -> Result<Vec<TranscriptItem>> {
        TranscriptFeed::next(self).await
    }
}

pub(crate) async fn relay<S: Source>(
    call: Result<(Engine, S::Params)>,
    pending: PendingSubscriptionSink,
) -> SubscriptionResult {
    let first = async {
        let (engine, params) = call?;
        let mut source = S::new(engine.clone(), params);
        engine.while_authorized(source.next()).await.map(|first| (engine, source, first))
    };
    let (engine, mut source, mut notifications) = match first.await {
        Ok(first) => first,
        Err(error) => {
            pending.reject(to_wire(error)).await;
            return Ok(());
        }
    };
    let sink = pending.accept().await?;
    loop {
        for notification in notifications {
            let message = serde_json::value::to_raw_value(&notification)?;
            sink.send(message).await?;
        }
        notifications = tokio::select! {
            next = engine.while_authorized(source.next()) => next?,
            () = sink.closed() => return Ok(()),
        };
    }
}
