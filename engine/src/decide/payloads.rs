//! Keeps a command's input and secrets for as long as it may run.

use std::sync::Arc;

use super::Txn;
use crate::{
    CommandKey, Payload, Result,
    tables::{LARGE_PAYLOADS, PAYLOADS, required},
};

const SMALL_BYTES: usize = 1024;

impl Txn<'_> {
    pub(super) fn store_payload(&mut self, key: CommandKey, payload: Arc<Payload>) {
        let is_small = payload.bytes() <= SMALL_BYTES;
        self.rows.keep(&PAYLOADS, &key.payload(), is_small.then(|| Arc::clone(&payload)), true);
        if !is_small {
            self.rows.put_new(&LARGE_PAYLOADS, &key.payload(), payload);
        }
    }

    pub fn payload(&mut self, key: CommandKey) -> Result<Arc<Payload>> {
        let payload = match self.rows.get(&PAYLOADS, &key.payload())?.as_deref() {
            Some(None) => self.rows.get(&LARGE_PAYLOADS, &key.payload())?,
            small => small.cloned().flatten(),
        };
        Ok(required(payload, "an unfinished command's input")?)
    }

    pub(super) fn drop_payload(&mut self, key: CommandKey) -> Result<()> {
        if self.rows.get(&PAYLOADS, &key.payload())?.is_some_and(|small| small.is_none()) {
            self.rows.delete(&LARGE_PAYLOADS, &key.payload());
        }
        self.rows.delete(&PAYLOADS, &key.payload());
        Ok(())
    }
}
