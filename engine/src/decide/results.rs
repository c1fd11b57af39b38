//! Keeps a large result beside its command's record. Whoever loads the command gets it whole.

use std::sync::Arc;

use quittance_machines::Machine;

use super::Txn;
use crate::{
    Json, Result,
    limits::LISTED_RESULT_BYTES,
    tables::{LARGE_RESULTS, MachineKey, Record, as_command, required, result_key},
};

fn large_result<M: Machine>(machine: &M) -> Option<&Json> {
    as_command(machine)?.result.as_ref().filter(|result| result.as_str().len() > LISTED_RESULT_BYTES)
}

pub(super) fn large_result_bytes<M: Machine>(machine: &M) -> Option<usize> {
    large_result(machine).map(|result| result.as_str().len())
}

impl Txn<'_> {
    /// Stages a change in the large result, and gives the record that is to be stored beside it.
    pub(super) fn set_result_aside<M: Machine>(
        &mut self,
        key: &MachineKey,
        before: Option<&M>,
        record: &Arc<Record<M>>,
    ) -> Arc<Record<M>> {
        let result = large_result(&record.machine);
        match result {
            same if same == before.and_then(large_result) => {}
            Some(result) => self.rows.put(&LARGE_RESULTS, &result_key(key), result.clone()),
            None => self.rows.delete(&LARGE_RESULTS, &result_key(key)),
        }
        result.map_or_else(|| Arc::clone(record), |_| Arc::new(Record::clone(record).with_result(None)))
    }

    pub(super) fn with_result<M: Machine>(
        &mut self,
        key: &MachineKey,
        stored: Arc<Record<M>>,
    ) -> Result<Arc<Record<M>>> {
        if stored.large_result.is_none() {
            return Ok(stored);
        }
        let result = required(self.rows.get(&LARGE_RESULTS, &result_key(key))?, "a command's result")?;
        Ok(Arc::new(Record::clone(&stored).with_result(Some(Json::clone(&result)))))
    }
}
