//! Joining a thread without setting anything off, and naming its turns.

use std::time::Duration;

use quittance_engine::{
    Binding, Execution,
    machines::transcript::{Item, Observation},
};
use smol_str::SmolStr;

use super::{
    CodexResult,
    connection::Connection,
    protocol::{
        calls::{InterruptTurn, Joined, ListQueue, ReadThread, ResumeThread, Settings, ThreadStatus, TurnsWanted},
        events::Event,
        profile::READ_ONLY,
    },
    trouble::{Result, Trouble},
};

/// How long to leave Codex between two looks at something that is about to change.
pub(super) const MOMENT: Duration = Duration::from_millis(100);

/// How many moments Codex gets to unload a thread.
pub(super) const WAITS_FOR_AN_UNLOAD: usize = 100;

#[derive(Clone)]
pub(super) struct Turn {
    pub thread_id: SmolStr,
    pub id: SmolStr,
}

impl Turn {
    pub fn of(binding: &Binding) -> Option<Self> {
        Some(Self { thread_id: binding.thread_id.clone()?, id: binding.turn_id.clone()? })
    }

    pub fn binding(&self) -> Binding {
        Binding { thread_id: Some(self.thread_id.clone()), turn_id: Some(self.id.clone()) }
    }

    pub fn is_subject_of(&self, event: &Event) -> bool {
        event.thread_id == self.thread_id && event.turn_id.as_ref().is_none_or(|id| *id == self.id)
    }

    pub fn observe(&self, execution: &Execution, items: impl IntoIterator<Item = Item>, has_ended: bool) {
        let Binding { thread_id, turn_id } = self.binding();
        execution.observe(Observation { thread_id, turn_id, items: items.into_iter().collect(), has_ended });
    }

    /// Whether Codex took it. It refuses alike for a turn that is over and for one that has barely begun.
    pub async fn interrupt(&self, codex: &mut Connection) -> Result<bool> {
        match codex.call(&InterruptTurn { thread_id: &self.thread_id, turn_id: &self.id }).await {
            Err(Trouble::Refused(_)) => Ok(false),
            other => other.map(|_| true),
        }
    }
}

/// Whether a turn of the thread is running or waiting in this server. It does not load the thread.
pub(super) async fn is_active(codex: &mut Connection, thread_id: &str) -> Result<bool> {
    match codex.call(&ReadThread { thread_id }).await {
        Err(trouble) if trouble.is_missing_thread() => Ok(false),
        other => other.map(|reply| reply.thread.status == ThreadStatus::Active),
    }
}

/// Subscribes to the thread, and has its pending requests sent again. It also repairs a stale timeline, and fails
/// if another process has the thread.
pub(super) async fn join(codex: &mut Connection, thread_id: &str, settings: Option<Settings<'_>>) -> Result<Joined> {
    let is_active = is_active(codex, thread_id).await?;
    // No setting turns the queue off, and loading a thread starts a turn for what is in it.
    if !is_active && !codex.call(&ListQueue { thread_id }).await?.data.is_empty() {
        let message = format!("another client has queued input on Codex's thread {thread_id}; run or remove it there");
        return Err(Trouble::unfit(CodexResult::THREAD_IN_USE, message));
    }
    // The timeline lacks unfinished items, such as the patch that an approval is about.
    let initial_turns_page = is_active.then_some(TurnsWanted { limit: 1, items_view: "full" });
    // Codex stores only the name of a thread's profile, so loading needs another. A running turn keeps its own.
    let permissions = settings.is_none().then_some(READ_ONLY);
    let resume = ResumeThread { thread_id, settings, permissions, exclude_turns: true, initial_turns_page };
    for _ in 0..WAITS_FOR_AN_UNLOAD {
        match codex.call(&resume).await {
            Err(trouble) if trouble.says("is closing") => tokio::time::sleep(MOMENT).await,
            other => return other,
        }
    }
    Err(Trouble::lost(format!("it is still closing the thread {thread_id}")))
}
