//! Those in this process who wait for a machine's notices.

use std::{
    any::{Any, TypeId},
    marker::PhantomData,
    sync::Arc,
};

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::{Shared, inbox::ReplyTo};
use crate::{
    OwnerId, Result, Seq,
    decide::{Input, Reply},
};

type Notice = Arc<dyn Any + Send + Sync>;
/// One machine's notices of a type, or every machine's.
type Topic = (Option<(OwnerId, Seq)>, TypeId);
type Listening = HashMap<Topic, Vec<UnboundedSender<Notice>>>;

/// `None` once the writer has ended.
pub(crate) struct Listeners(Mutex<Option<Listening>>);

/// The sending half of a [`Listener`], for a machine whose number may not be known yet.
pub(super) struct Ear(OwnerId, TypeId, UnboundedSender<Notice>);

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
        for speaker in [Some((owner, machine)), None] {
            self.retain(&(speaker, (**notice).type_id()), |sender| sender.send(Arc::clone(notice)).is_ok());
        }
    }

    fn retain(&self, topic: &Topic, is_kept: impl FnMut(&UnboundedSender<Notice>) -> bool) {
        let mut guard = self.0.lock();
        let Some(listening) = guard.as_mut() else { return };
        let Some(senders) = listening.get_mut(topic) else { return };
        senders.retain(is_kept);
        if senders.is_empty() {
            listening.remove(topic);
        }
    }

    pub(super) fn add(&self, machine: Seq, Ear(owner, notice, sender): Ear) {
        self.plug((Some((owner, machine)), notice), sender);
    }

    fn plug(&self, topic: Topic, sender: UnboundedSender<Notice>) {
        if let Some(listening) = self.0.lock().as_mut().filter(|_| !sender.is_closed()) {
            listening.entry(topic).or_default().push(sender);
        }
    }

    pub(super) fn close(&self) {
        self.0.lock().take();
    }
}

impl<T: Any + Send + Sync> Listener<T> {
    pub(crate) fn new(shared: &Arc<Shared>, owner: OwnerId, machine: Seq) -> Self {
        let (listener, ear) = Self::unplugged(shared, owner, machine);
        shared.listeners.add(machine, ear);
        listener
    }

    pub(crate) fn to_all(shared: &Arc<Shared>) -> Self {
        let (topic, (sender, notices)) = ((None, TypeId::of::<T>()), unbounded_channel());
        shared.listeners.plug(topic, sender);
        Self { shared: Arc::clone(shared), topic, notices, notice: PhantomData }
    }

    /// Has a request about a machine decided, and listens to that machine from the same batch on.
    pub(crate) async fn asking(shared: &Arc<Shared>, owner: OwnerId, input: Input) -> Result<(Reply, Self)> {
        let (mut listener, ear) = Self::unplugged(shared, owner, Seq(0));
        let reply = shared.ask_with(input, ReplyTo { ear: Some(ear), ..ReplyTo::default() }).await?;
        if let Reply::Machine(seq) | Reply::MachineAgain(seq) = reply {
            listener.topic.0 = Some((owner, seq));
        }
        Ok((reply, listener))
    }

    fn unplugged(shared: &Arc<Shared>, owner: OwnerId, machine: Seq) -> (Self, Ear) {
        let (topic, (sender, notices)) = ((Some((owner, machine)), TypeId::of::<T>()), unbounded_channel());
        (Self { shared: Arc::clone(shared), topic, notices, notice: PhantomData }, Ear(owner, topic.1, sender))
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
        self.shared.listeners.retain(&self.topic, |sender| !sender.is_closed());
    }
}
