//! Those in this process who wait for a machine's notices.

use std::{
    any::{Any, TypeId},
    marker::PhantomData,
    sync::Arc,
};

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::Shared;
use crate::{OwnerId, Result, Seq};

type Notice = Arc<dyn Any + Send + Sync>;
type Topic = (OwnerId, Seq, TypeId);
type Listening = HashMap<Topic, Vec<UnboundedSender<Notice>>>;

/// `None` once the writer has ended.
pub(crate) struct Listeners(Mutex<Option<Listening>>);

/// Gets one machine's notices of type `T`, in order, from its creation on. They pile up unless it is read.
pub struct Listener<T> {
    shared: Arc<Shared>,
    topic: Topic,
    notices: UnboundedReceiver<Notice>,
    notice: PhantomData<fn() -> T>,
}

impl Listeners {
    pub(super) fn new() -> Self {
        Self(Mutex::new(Some(Listening::default())))
    }

    pub(super) fn announce(&self, owner: OwnerId, machine: Seq, notice: &Notice) {
        let listening = self.0.lock();
        let senders = listening.as_ref().and_then(|listening| listening.get(&(owner, machine, (**notice).type_id())));
        senders.into_iter().flatten().for_each(|sender| drop(sender.send(Arc::clone(notice))));
    }

    pub(super) fn close(&self) {
        self.0.lock().take();
    }
}

impl<T: Any + Send + Sync> Listener<T> {
    pub(crate) fn new(shared: &Arc<Shared>, owner: OwnerId, machine: Seq) -> Self {
        let (topic, (sender, notices)) = ((owner, machine, TypeId::of::<T>()), unbounded_channel());
        if let Some(listening) = shared.listeners.0.lock().as_mut() {
            listening.entry(topic).or_default().push(sender);
        }
        Self { shared: Arc::clone(shared), topic, notices, notice: PhantomData }
    }

    /// The next notice, or why the engine has stopped. Dropping the future loses none.
    pub async fn next(&mut self) -> Result<Arc<T>> {
        match self.notices.recv().await.and_then(|notice| notice.downcast().ok()) {
            Some(notice) => Ok(notice),
            None => Err(self.shared.stopped().await),
        }
    }

    /// The next notice, if it has come.
    pub fn arrived(&mut self) -> Option<Arc<T>> {
        self.notices.try_recv().ok()?.downcast().ok()
    }
}

impl<T> Drop for Listener<T> {
    fn drop(&mut self) {
        self.notices.close();
        let mut guard = self.shared.listeners.0.lock();
        let Some(listening) = guard.as_mut() else { return };
        let Some(senders) = listening.get_mut(&self.topic) else { return };
        senders.retain(|sender| !sender.is_closed());
        if senders.is_empty() {
            listening.remove(&self.topic);
        }
    }
}
