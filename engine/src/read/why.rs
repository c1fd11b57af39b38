//! Why a command is where it is: the chain of what blocks it, and what would move that.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Reader, commands::load};
use crate::{
    CommandKey, CommandState, Liveness, OwnerId, Receipt, Result, WaitingOn,
    request::{CommandRef, ListQuestions},
    workers::is_worker,
};

/// A task's head may wait on a question, and nothing waits on more than that.
const LONGEST_CHAIN: usize = 3;

/// Why a command is where it is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Why {
    /// The command itself, and then each that the one before waits for.
    pub chain: Vec<Blocker>,
    /// What would move the last of them, for programs.
    pub remedy: Remedy,
    /// The same, for people.
    pub next_step: String,
}

/// One command of a chain.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Blocker {
    /// Its receipt, without its result.
    pub receipt: Receipt,
    /// Where it stands, in words.
    pub reason: String,
}

/// What would move a command.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Remedy {
    /// It is over.
    None,
    /// It moves by itself.
    Wait,
    /// An answer to its question.
    Answer,
    /// Its owner's decision on an unknown outcome.
    Resolve,
    /// A free slot.
    MakeRoom,
    /// A worker, or a host that has its runner.
    StartWorker,
    /// Resuming what is paused, or a server.
    Resume,
}

impl Reader {
    /// Follows what a command waits for, to the one that waits for no other.
    pub fn why(&self, owner: OwnerId, command: &CommandRef) -> Result<Why> {
        let (mut next, mut chain, mut advice) = (Some(self.find(owner, command)?), Vec::new(), (Remedy::None, ""));
        while let Some(key) = next.filter(|_| chain.len() < LONGEST_CHAIN) {
            let receipt = Receipt { result: None, ..self.receipt(key)? };
            let command = load(&self.store.view()?, key)?;
            let (reason, remedy, next_step) = explain(&receipt, !command.open_questions.is_empty());
            next = match receipt.waiting_on {
                Some(WaitingOn::Question) => self.asker(owner, &receipt)?,
                Some(WaitingOn::Task | WaitingOn::Recovery) => self.board.head_before(key, &command),
                _ => None,
            };
            chain.push(Blocker { receipt, reason });
            advice = (remedy, next_step);
        }
        Ok(Why { chain, remedy: advice.0, next_step: advice.1.into() })
    }

    /// The command with the task's oldest open question.
    fn asker(&self, owner: OwnerId, waiting: &Receipt) -> Result<Option<CommandKey>> {
        let mut request = ListQuestions { task_id: Some(waiting.task_id.clone()), ..ListQuestions::default() };
        loop {
            let mut page = self.questions(owner, &request)?;
            match (page.items.pop(), page.next_cursor) {
                (Some(open), _) => return self.find(owner, &CommandRef::new(open.task_id, open.command_id)).map(Some),
                (None, None) => return Ok(None),
                (None, cursor) => request.cursor = cursor,
            }
        }
    }
}

fn explain(receipt: &Receipt, is_asking: bool) -> (String, Remedy, &'static str) {
    const WAIT: &str = "Wait for it, or cancel it.";
    let cause = receipt.error.as_ref().map_or(String::new(), |error| format!(": {}", error.message));
    match (receipt.state, receipt.waiting_on) {
        (_, Some(reason)) => explain_wait(receipt, reason, &cause),
        (CommandState::Dispatching | CommandState::Started, _) if receipt.stop_requested.is_some() => (
            "it has been asked to stop, and its runner has not confirmed that yet".into(),
            Remedy::Wait,
            "Wait for its runner.",
        ),
        (CommandState::Dispatching, _) => {
            ("its runner has it, and has not said that it began".into(), Remedy::Wait, WAIT)
        }
        (CommandState::Started, _) => ("it is running".into(), Remedy::Wait, WAIT),
        (CommandState::RecoveryRequired, _) => {
            let found = receipt.evidence.as_ref().map_or("nothing is known", |evidence| &evidence.reason);
            let next_step = match receipt.evidence.as_ref().map(|evidence| evidence.liveness) {
                Some(Liveness::Alive) => {
                    "Something of it is alive. Wait for that or cancel it, check what it did, and abandon it."
                }
                _ if receipt.restored => "If it did none of its work, release it. Otherwise abandon it.",
                _ => "Check what it did, and abandon it. To do the work again, use a new id.",
            };
            (format!("it may or may not have happened: {found}"), Remedy::Resolve, next_step)
        }
        _ if is_asking => {
            ("it has asked a question that is still open".into(), Remedy::Answer, "Answer it, or cancel it.")
        }
        (CommandState::AwaitingUser, _) => ("its questions are closed".into(), Remedy::None, "Nothing waits for it."),
        (CommandState::Settled, _) => ("it has settled".into(), Remedy::None, "Nothing waits for it."),
        (state, _) => {
            (format!("it is {state}{cause}"), Remedy::None, "It never runs again. To do the work, use a new id.")
        }
    }
}

fn explain_wait(receipt: &Receipt, reason: WaitingOn, cause: &str) -> (String, Remedy, &'static str) {
    let runtime = &receipt.runtime;
    let (what, remedy, next_step) = match reason {
        WaitingOn::Task => ("the commands before it in its task".into(), Remedy::Wait, "Wait for them."),
        WaitingOn::Question => ("a person's answer".into(), Remedy::Answer, "Answer the open question."),
        WaitingOn::Recovery => ("an unknown outcome to be decided".into(), Remedy::Resolve, "Resolve that command."),
        WaitingOn::Capacity => {
            ("a free slot".into(), Remedy::MakeRoom, "Wait, raise max_running, or force it to start.")
        }
        WaitingOn::Rate => (format!("its turn under the rate of {runtime}"), Remedy::Wait, "Wait, or raise that rate."),
        WaitingOn::Time => {
            let until = receipt.not_before.map_or("its time".into(), |at| at.to_string());
            (
                if cause.is_empty() { until } else { format!("{until}, to be tried again{cause}") },
                Remedy::Wait,
                "Wait for it, or cancel it.",
            )
        }
        WaitingOn::Worker if is_worker(runtime) => {
            (format!("a worker of {runtime} to poll"), Remedy::StartWorker, "Start such a worker.")
        }
        WaitingOn::Worker => {
            (format!("a host that has {runtime}"), Remedy::StartWorker, "Start the program that has that runner.")
        }
        WaitingOn::Paused => (
            "a pause to end, or a host that launches it".into(),
            Remedy::Resume,
            "Resume its task or runner if that is paused. Otherwise start a server.",
        ),
    };
    (format!("it waits for {what}"), remedy, next_step)
}
