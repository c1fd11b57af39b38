//! The checks and hashes of a new command. They need no stored state, so they run on the caller's thread.

use std::sync::Arc;

use quittance_machines::{SmolStr, command::Policy};
use quittance_store::SecretKey;

use crate::{
    Answer, Catalog, CommandId, Error, Fingerprint, Json, Labels, NewCommand, OwnerId, Payload, Result, RuntimeName,
    TaskId, Timestamp, TraceParent,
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
    pub(crate) traceparent: Option<TraceParent>,
    /// The runner's objection. It bars only a new command: an old id keeps its receipt when runners change.
    pub(crate) objection: Option<Error>,
    pub(crate) needs_task: bool,
    pub(crate) is_unlisted: bool,
    pub(crate) keeps_task: bool,
    /// The id of the token that it came with.
    pub(crate) token: Option<SmolStr>,
}

impl Submission {
    /// Checks `new`, which must have a `runtime`. `random` makes up the id if it has none.
    pub fn new(catalog: &Catalog, secret: &SecretKey, owner: OwnerId, new: NewCommand, random: u128) -> Result<Self> {
        let command_id = new.command_id.unwrap_or_else(|| format!("{random:032x}").into());
        let runtime = new.runtime.ok_or_else(|| Error::bad_request("runtime is missing"))?;
        check_id("taskId", new.task_id.as_str())?;
        check_id("commandId", command_id.as_str())?;
        check_id("runtime", runtime.as_str())?;
        let more = check_relation(new.answer.as_ref(), new.steer, new.supersedes.as_ref(), new.automatic)?;
        let input = match (new.input, &new.answer) {
            (Some(input), None) => input,
            (None, Some(_)) => Json::null(),
            (None, None) => return Err(Error::bad_request("input is missing")),
            (Some(_), Some(_)) => return Err(Error::bad_request("answer takes the place of input, so give only one")),
        };
        check_size("input", input.as_str().len(), limits::INPUT_BYTES, "bytes")?;
        check_size("secrets", new.secrets.bytes(), limits::SECRETS_BYTES, "bytes")?;
        check_text("title", new.title.as_deref())?;
        check_labels(&new.labels)?;
        let fingerprint = Fingerprint::with(&runtime, &input, more.as_ref())
            .map_err(|flaw| limits::flawed(if new.answer.is_some() { "answer" } else { "input" }, &flaw))?;
        let payload = Arc::new(Payload {
            input,
            secrets: new.secrets,
            answer: new.answer,
            steer: new.steer,
            supersedes: new.supersedes,
        });
        let NewCommand { priority, timeout_ms, retry, idempotent, automatic, .. } = new;
        Ok(Self {
            task_digest: task_digest(secret, owner, &new.task_id),
            command_digest: command_digest(secret, owner, &new.task_id, &command_id),
            objection: catalog.check(&runtime, &payload).err(),
            task_id: new.task_id,
            command_id,
            runtime,
            fingerprint,
            payload,
            title: new.title,
            labels: new.labels,
            policy: Policy { priority, timeout_ms, retry, idempotent, automatic, ..Policy::default() },
            token: None,
            not_before: new.not_before,
            traceparent: new.traceparent,
            needs_task: false,
            is_unlisted: false,
            keeps_task: false,
        })
    }

    /// Refuses the command if its task does not exist, in place of making the task.
    pub fn in_existing_task(self) -> Self {
        Self { needs_task: true, ..self }
    }

    /// About how much memory it holds.
    pub(crate) fn bytes(&self) -> usize {
        let labels: usize = self.labels.iter().map(|(name, value)| name.len() + value.len()).sum();
        self.payload.bytes() + labels
    }
}

/// What the command's tie to an earlier one adds to its identity.
fn check_relation(
    answer: Option<&Answer>,
    steer: bool,
    supersedes: Option<&CommandId>,
    automatic: bool,
) -> Result<Option<Json>> {
    if let Some(answer) = answer {
        check_id("answer.commandId", answer.command_id.as_str())?;
        check_id("answer.questionId", &answer.question_id)?;
        check_size("answer.value", answer.value.as_str().len(), limits::INPUT_BYTES, "bytes")?;
        if automatic {
            return Err(Error::bad_request("an automatic command cannot carry an answer; only a person answers"));
        }
    }
    supersedes.iter().try_for_each(|id| check_id("supersedes", id.as_str()))?;
    match usize::from(answer.is_some()) + usize::from(steer) + usize::from(supersedes.is_some()) {
        0 => Ok(None),
        1 => {
            Json::encode(&(answer, steer, supersedes)).map(Some).map_err(|error| Error::bad_request(error.to_string()))
        }
        _ => Err(Error::bad_request("give only one of answer, steer and supersedes")),
    }
}

pub(crate) fn check_labels(labels: &Labels) -> Result<()> {
    check_size("labels", labels.len(), limits::LABELS, "entries")?;
    labels.iter().try_for_each(|(name, value)| {
        check_id("a name in labels", name)?;
        check_text("a value in labels", Some(value))
    })
}
