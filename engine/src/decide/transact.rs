//! Requests that read and change a machine's rows, and have a reply of their own.

use std::{marker::PhantomData, sync::Arc};

use quittance_machines::SmolStr;

use super::{MachineAction, Reply, machines::Requester};
use crate::{
    Error, ErrorCode, Fingerprint, Identity, Kind, Result, Scope,
    tables::{Record, machine_key, machines},
};

/// Work that is done whole or not at all as one machine, and gives a `T`.
pub struct Transact<T> {
    /// The request as the core takes it.
    pub action: MachineAction,
    reply: PhantomData<fn() -> T>,
}

impl<T: Clone + Send + Sync + 'static> Transact<T> {
    /// Does `work` as an owner's one machine of kind `M`, with that machine's authority. The first request makes it.
    pub fn new<M: Kind + Default>(work: impl FnOnce(&mut Scope<'_, '_>) -> Result<T> + Send + 'static) -> Self {
        Self::with::<M>(false, work)
    }

    /// Like [`Self::new`], for work that chooses anew what the machine runs. The caller's authority replaces its own.
    pub fn redefining<M: Kind + Default>(work: impl FnOnce(&mut Scope<'_, '_>) -> Result<T> + Send + 'static) -> Self {
        Self::with::<M>(true, work)
    }

    fn with<M: Kind + Default>(
        takes_over: bool,
        work: impl FnOnce(&mut Scope<'_, '_>) -> Result<T> + Send + 'static,
    ) -> Self {
        let action = MachineAction::new(move |txn, Requester { owner, authority, .. }| {
            let identity = Identity { name: SmolStr::new_static(M::KIND), fingerprint: Fingerprint::NONE };
            let seq = txn.create_once(owner, Some(&identity), M::default(), authority.clone())?.seq;
            if takes_over {
                let before = Record::clone(&*txn.existing::<M>(owner, seq)?);
                let record = Record { host_grant: authority.host_grant, token: authority.token, ..before };
                txn.rows.put(&machines::<M>(), &machine_key::<M>(owner, seq), record);
            }
            Ok(Reply::Value(Arc::new(work(&mut txn.scope_of::<M>(owner, seq)?)?)))
        });
        Self { action, reply: PhantomData }
    }

    /// Says how large its payloads are, since the way to the writer is bounded in bytes.
    #[must_use]
    pub fn weighing(self, bytes: usize) -> Self {
        Self { action: self.action.weighing(bytes), ..self }
    }

    /// What it returned, out of the core's reply.
    pub fn returned(reply: Reply) -> Result<T> {
        let value = if let Reply::Value(value) = reply { value.downcast().ok() } else { None };
        value
            .map(Arc::unwrap_or_clone)
            .ok_or_else(|| Error::new(ErrorCode::Unavailable, "the reply does not fit the request"))
    }
}
