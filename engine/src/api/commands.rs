//! Submitting, awaiting, cancelling and resolving commands.

use std::time::Duration;

use tokio::sync::oneshot;

use super::{Engine, mismatched_reply, wait_of};
use crate::{
    CommandKey, CommandState, Error, ErrorCode, Evidence, Liveness, NewCommand, Receipt, Result,
    decide::{Action, Reply, Submission},
    driver::Until,
    read::{OpenQuestion, Page, Reader},
    request::{CommandRef, GetCommand, ListCommands, ListQuestions, Resolve},
};

impl Engine {
    /// Accepts a command, and makes its task if that is new. It returns once the command is synced, or
    /// later if it has a `wait_ms`. The same ids and input again give the same receipt and run nothing.
    pub async fn create(&self, command: NewCommand) -> Result<Receipt> {
        let wait = wait_of(command.wait_ms);
        self.submit(self.check(command)?, wait).await
    }

    /// Like [`Self::create`], for a task that exists.
    pub async fn send(&self, mut command: NewCommand) -> Result<Receipt> {
        if command.runtime.is_none() {
            let (task_id, asker) =
                (command.task_id.clone(), command.answer.as_ref().map(|answer| answer.command_id.clone()));
            let runtime = move |reader: &Reader, owner| match asker {
                Some(asker) => Ok(reader.receipt(reader.find(owner, &CommandRef::new(task_id, asker))?)?.runtime),
                None => reader.task_runtime(owner, &task_id),
            };
            command.runtime = Some(self.read(runtime).await?);
        }
        let wait = wait_of(command.wait_ms);
        self.submit(self.check(command)?.in_existing_task(), wait).await
    }

    /// Like [`Self::create`], but it waits until the command is finished or `recovery_required`.
    pub async fn run(&self, command: NewCommand) -> Result<Receipt> {
        self.submit(self.check(command)?, Duration::MAX).await
    }

    /// A command's receipt.
    pub async fn receipt(&self, request: impl Into<GetCommand>) -> Result<Receipt> {
        let GetCommand { task_id, command_id, wait_ms } = request.into();
        self.receipt_within(CommandRef { task_id, command_id }, wait_of(wait_ms)).await
    }

    /// Waits until a command is finished or `recovery_required`.
    pub async fn wait(&self, command: CommandRef) -> Result<Receipt> {
        self.receipt_within(command, Duration::MAX).await
    }

    /// A page of receipts, newest first.
    pub async fn commands(&self, request: ListCommands) -> Result<Page<Receipt>> {
        self.read(move |reader, owner| reader.commands(owner, &request)).await
    }

    /// A page of the questions that wait for a person.
    pub async fn questions(&self, request: ListQuestions) -> Result<Page<OpenQuestion>> {
        self.read(move |reader, owner| reader.questions(owner, &request)).await
    }

    /// Stores the wish that a command stop. One that has begun is `cancelled` only once its runner confirms.
    /// One that has asked keeps its receipt, and its questions are withdrawn.
    pub async fn cancel(&self, command: CommandRef) -> Result<Receipt> {
        self.find(command.clone()).await?;
        receipt_of(self.act(Action::Cancel(command)).await?).map(|(_, receipt)| receipt)
    }

    /// Abandons a command whose outcome is unknown, so that its task can go on, or releases one that a restore
    /// made unknown. The runner is asked once more first, and whatever it now proves wins.
    pub async fn resolve(&self, request: Resolve) -> Result<Receipt> {
        self.caller.check_may_change(self.owner)?;
        let key = self.find(CommandRef::new(request.task_id.clone(), request.command_id.clone())).await?;
        let (receipt, attempt) = self.read(move |reader, _| reader.receipt_and_attempt(key)).await?;
        let is_as_seen = receipt.state == CommandState::RecoveryRequired
            && (receipt.command_fingerprint, &receipt.native)
                == (request.expected_fingerprint, &request.expected_native);
        let liveness = match attempt.filter(|_| is_as_seen) {
            None => None,
            Some(attempt) => match self.shared().inquire(attempt).await? {
                Evidence::Unknown(uncertainty) => Some(uncertainty.liveness),
                Evidence::Unavailable { .. } => Some(Liveness::Unsure),
                Evidence::Running(_) => {
                    let message = "the execution turned out to be running; cancel it or wait for it to end";
                    return Err(Error::new(ErrorCode::CommandResolutionActive, message));
                }
                _ => None,
            },
        };
        receipt_of(self.act(Action::Resolve(Box::new(request), liveness)).await?).map(|(_, receipt)| receipt)
    }

    pub(super) async fn find(&self, command: CommandRef) -> Result<CommandKey> {
        self.read(move |reader, owner| reader.find(owner, &command)).await
    }

    fn check(&self, command: NewCommand) -> Result<Submission> {
        let shared = self.shared();
        let submission = Submission::new(&shared.catalog, &shared.secret, self.owner, command, rand::random())?;
        let traceparent = submission.traceparent.or(self.traceparent);
        Ok(Submission { token: self.token.clone(), traceparent, ..submission })
    }

    async fn submit(&self, submission: Submission, wait: Duration) -> Result<Receipt> {
        let (outcome, mut ended) = (!wait.is_zero()).then(oneshot::channel).unzip();
        let reply = self.shared().ask(self.input(Action::Submit(Box::new(submission))), outcome);
        // An endless wait has no use for the acceptance, so it is not woken for that. If no outcome comes, the
        // command was refused or had ended before, or the engine has stopped.
        if let Some(ended) = ended.take_if(|_| wait == Duration::MAX) {
            if let Ok(receipt) = ended.await {
                return Ok(receipt);
            }
            let (_, receipt) = receipt_of(reply.await?)?;
            return if receipt.state.is_pending() { Err(self.shared().stopped().await) } else { Ok(receipt) };
        }
        let (key, receipt) = receipt_of(reply.await?)?;
        match ended.as_mut().filter(|_| receipt.state.is_pending()) {
            Some(ended) => self.outcome(key, ended, wait).await,
            None => Ok(receipt),
        }
    }

    async fn receipt_within(&self, command: CommandRef, wait: Duration) -> Result<Receipt> {
        let read = move |reader: &Reader, owner| {
            let key = reader.find(owner, &command)?;
            Ok((key, reader.receipt(key)?))
        };
        let (key, receipt) = self.read(read).await?;
        if wait.is_zero() || !receipt.state.is_pending() {
            return Ok(receipt);
        }
        let mut place = self.shared().waiters.wait(key, Until::NotPending);
        let receipt = self.read(move |reader, _| reader.receipt(key)).await?;
        if receipt.state.is_pending() { self.outcome(key, &mut place.woken, wait).await } else { Ok(receipt) }
    }

    async fn outcome(
        &self,
        key: CommandKey,
        ended: &mut oneshot::Receiver<Receipt>,
        wait: Duration,
    ) -> Result<Receipt> {
        // An endless wait needs no timer, which is worth saving on every call of a function.
        let ended = if wait == Duration::MAX { Ok(ended.await) } else { tokio::time::timeout(wait, ended).await };
        match ended {
            Ok(Ok(receipt)) => Ok(receipt),
            Ok(Err(_)) => Err(self.shared().stopped().await),
            Err(_) => self.read(move |reader, _| reader.receipt(key)).await,
        }
    }
}

pub(super) fn receipt_of(reply: Reply) -> Result<(CommandKey, Receipt)> {
    match reply {
        Reply::Command(key, receipt) => Ok((key, receipt)),
        _ => Err(mismatched_reply()),
    }
}
