//! The checks and hashes of a new command. They need no stored state, so they run on the caller's thread.

use std::sync::Arc;

use quittance_machines::{JsonFlaw, command::Policy};
use quittance_store::SecretKey;

use crate::{
    Catalog, CommandId, Error, ErrorCode, Fingerprint, Labels, NewCommand, OwnerId, Payload, Result, RuntimeName,
    TaskId, Timestamp,
    limits::{self, check_id, check_size, check_text},
    tables::{Digest, command_digest, task_digest},
};

/// A [`NewCommand`] that is within every limit and ready to be decided.
#[derive(Clone, Debug)]
pub struct Submission {
    pub(crate) task_id: TaskId,
    pub(crate) command_id: CommandId,
    pub(crate) task_digest: Digest,
    pub(crate) command_digest: Digest,
    pub(crate) runtime: RuntimeName,
    pub(crate) fingerprint: Fingerprint,
    pub(crate) payload: Arc<Payload>,
    pub(crate) title: Option<String>,
    pub(crate) labels: Labels,
    pub(crate) policy: Policy,
    pub(crate) not_before: Option<Timestamp>,
    /// The runner's objection. It bars only a new command: an old id keeps its receipt when runners change.
    pub(crate) objection: Option<Error>,
    pub(crate) needs_task: bool,
}

impl Submission {
    /// Checks `new`, which must have a `runtime`. `random` makes up the id if it has none.
    pub fn new(catalog: &Catalog, secret: &SecretKey, owner: OwnerId, new: NewCommand, random: u128) -> Result<Self> {
        let command_id = new.command_id.unwrap_or_else(|| format!("{random:032x}").into());
        let runtime = new.runtime.ok_or_else(|| Error::bad_request("runtime is missing"))?;
        check_id("taskId", new.task_id.as_str())?;
        check_id("commandId", command_id.as_str())?;
        check_id("runtime", runtime.as_str())?;
        check_size("input", new.input.as_str().len(), limits::INPUT_BYTES, "bytes")?;
        check_size("secrets", new.secrets.bytes(), limits::SECRETS_BYTES, "bytes")?;
        check_text("title", new.title.as_deref())?;
        check_labels(&new.labels)?;
        let fingerprint = Fingerprint::of(&runtime, &new.input).map_err(|flaw| {
            let code = if flaw == JsonFlaw::TooDeep { ErrorCode::TooLarge } else { ErrorCode::BadRequest };
            Error::new(code, format!("input {flaw}"))
        })?;
        let payload = Arc::new(Payload { input: new.input, secrets: new.secrets });
        let NewCommand { priority, timeout_ms, retry, idempotent, automatic, .. } = new;
        Ok(Self {
            task_digest: task_digest(secret, owner, &new.task_id),
            command_digest: command_digest(secret, owner, &new.task_id, &command_id),
            objection: catalog.runtime(&runtime).and_then(|runtime| (runtime.check)(&payload)).err(),
            task_id: new.task_id,
            command_id,
            runtime,
            fingerprint,
            payload,
            title: new.title,
            labels: new.labels,
            policy: Policy { priority, timeout_ms, retry, idempotent, automatic },
            not_before: new.not_before,
            needs_task: false,
        })
    }

    /// Refuses the command if its task does not exist, in place of making the task.
    pub fn in_existing_task(self) -> Self {
        Self { needs_task: true, ..self }
    }

    /// About how much memory it holds.
    pub(crate) fn bytes(&self) -> usize {
        let labels: usize = self.labels.iter().map(|(name, value)| name.len() + value.len()).sum();
        self.payload.input.as_str().len() + self.payload.secrets.bytes() + labels
    }
}

fn check_labels(labels: &Labels) -> Result<()> {
    check_size("labels", labels.len(), limits::LABELS, "entries")?;
    labels.iter().try_for_each(|(name, value)| {
        check_id("a name in labels", name)?;
        check_text("a value in labels", Some(value))
    })
}
