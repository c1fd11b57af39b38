//! Performs the core's effects. Each attempt has at most one attendant: a task that runs or follows it, and
//! reports how it ended.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use futures_util::future::{AbortHandle, Abortable};
use parking_lot::Mutex;
use tokio::{runtime::Handle, sync::Notify};
use tracing::Instrument;

use super::{Execution, Runners, Shared};
use crate::{
    Attempt, AttemptId, Evidence, Launch, Outcome, Result,
    decide::{Effect, Input},
};

pub(crate) struct Attendants {
    pub runners: Runners,
    tokio: Handle,
    roll: Mutex<Roll>,
    /// Rung when either count of [`Roll`] reaches zero.
    quiet: Notify,
}

#[derive(Default)]
struct Roll {
    present: HashMap<AttemptId, Attendant>,
    holding_close: usize,
    /// The attempts found open at start that no runner has spoken of yet.
    unanswered: HashSet<AttemptId>,
    dismissed: bool,
}

struct Attendant {
    execution: Execution,
    task: AbortHandle,
    holds_close: bool,
}

impl Attendants {
    pub(super) fn new(runners: Runners, open: Vec<AttemptId>) -> Self {
        let roll = Roll { unanswered: open.into_iter().collect(), ..Roll::default() };
        Self { runners, tokio: Handle::current(), roll: Mutex::new(roll), quiet: Notify::new() }
    }

    pub(super) async fn first_answers(&self) {
        self.until(|roll| roll.unanswered.is_empty()).await;
    }

    /// Returns once no alert is running, and no work inside this process.
    pub async fn ready_to_close(&self) {
        self.until(|roll| roll.holding_close == 0).await;
    }

    /// Drops every attendant. Work outside this process goes on, and the next start finds it.
    pub(super) fn dismiss(&self) {
        let present = std::mem::replace(&mut *self.roll.lock(), Roll { dismissed: true, ..Roll::default() }).present;
        present.into_values().for_each(|attendant| attendant.task.abort());
        self.quiet.notify_waiters();
    }

    async fn until(&self, is_met: impl Fn(&Roll) -> bool) {
        loop {
            let rung = self.quiet.notified();
            if is_met(&self.roll.lock()) {
                return;
            }
            rung.await;
        }
    }
}

impl Shared {
    pub(super) fn perform(self: &Arc<Self>, effect: Effect) {
        match effect {
            Effect::Run(attempt, launch) => self.attend(attempt, Some(launch)),
            Effect::Attend(attempt) => self.attend(attempt, None),
            Effect::Deliver(poll, attempt, launch) => self.deliver(poll, attempt, launch),
            Effect::Announce(owner, machine, notice) => self.listeners.announce(owner, machine, &notice),
            Effect::Withdraw(attempt) => {
                if let Some(runner) = self.attendants.runners.get(&attempt.runtime) {
                    let execution = Execution::new(self, attempt);
                    self.attendants.tokio.spawn(async move {
                        runner.withdraw(&execution).await;
                        execution.store_transcript().await;
                    });
                }
            }
            Effect::Release(runtime, attempt) => {
                if let Some(runner) = self.attendants.runners.get(&runtime) {
                    self.attendants.tokio.spawn(async move { runner.release(attempt).await });
                }
            }
        }
    }

    /// Asks the runner now, whatever is scheduled. Evidence that decides the attempt is committed.
    pub async fn inquire(self: &Arc<Self>, attempt: Attempt) -> Result<Evidence> {
        let execution = Execution::new(self, attempt.clone());
        let evidence = self.first_word(&execution).await;
        execution.store_transcript().await;
        if !matches!(evidence, Evidence::Unknown(_) | Evidence::Unavailable { .. }) {
            self.commit_report(attempt.id, evidence.clone()).await?;
        }
        if matches!(evidence, Evidence::Running(_)) {
            self.attend(attempt, None);
        }
        Ok(evidence)
    }

    fn attend(self: &Arc<Self>, attempt: Attempt, launch: Option<Launch>) {
        let mut roll = self.attendants.roll.lock();
        if let Some(attendant) = roll.present.get(&attempt.id) {
            if attempt.stop_wanted {
                attendant.execution.request_stop();
            }
            return;
        }
        if roll.dismissed {
            return;
        }
        // A subcommand that hosts for one failed run would otherwise leave before anyone was told.
        let holds_close = launch.is_some()
            && (attempt.is_alert || self.catalog.profile(&attempt.runtime).is_some_and(|profile| profile.in_process));
        let span = tracing::error_span!(
            "attempt",
            owner = attempt.id.command.owner.0,
            task = attempt.task_id.as_str(),
            command = attempt.command_id.as_str(),
            generation = attempt.id.generation.0,
            trace_id = tracing::field::Empty,
        );
        let execution = Execution::new(self, attempt);
        if let Some(trace) = execution.traceparent {
            span.record("trace_id", trace.trace_hex());
        }
        let (task, dismissal) = AbortHandle::new_pair();
        roll.holding_close += usize::from(holds_close);
        roll.present.insert(execution.id, Attendant { execution: execution.clone(), task, holds_close });
        // Quick work may end on another thread at once, and would find the roll locked.
        drop(roll);
        let work = Arc::clone(self).see_through(execution, launch).instrument(span);
        self.attendants.tokio.spawn(Abortable::new(work, dismissal));
    }

    async fn see_through(self: Arc<Self>, execution: Execution, launch: Option<Launch>) {
        let runner = self.attendants.runners.get(&execution.runtime);
        let is_inquiry = launch.is_none();
        let mut evidence = match (&runner, launch) {
            (Some(runner), Some(launch)) => runner.run(&execution, launch).await,
            _ => self.first_word(&execution).await,
        };
        while let (Some(runner), Evidence::Running(binding)) = (&runner, &evidence) {
            execution.note_binding(binding);
            if !matches!(self.commit_report(execution.id, evidence).await, Ok(true)) {
                // The attempt is over for the engine, so there is nothing left to follow it for.
                return self.leave(execution.id, None);
            }
            self.mark_answered(execution.id);
            evidence = runner.follow(&execution).await;
        }
        execution.store_transcript().await;
        if execution.is_alert && !matches!(evidence, Evidence::Ended(Outcome::Succeeded(_))) {
            tracing::warn!("an alert has not succeeded, so nobody may have been told");
        }
        tracing::debug!(report = evidence.name(), "the runner has reported");
        if is_inquiry {
            self.leave(execution.id, None);
            self.commit_report(execution.id, evidence).await.ok();
            self.mark_answered(execution.id);
        } else {
            self.leave(execution.id, Some(evidence));
        }
    }

    async fn first_word(&self, execution: &Execution) -> Evidence {
        match self.attendants.runners.get(&execution.runtime) {
            Some(runner) => runner.inquire(execution).await,
            None => Evidence::Unavailable { reason: format!("this host has no runner {}", execution.runtime) },
        }
    }

    /// Whether the report was taken. An error means that the engine has stopped.
    async fn commit_report(&self, attempt: AttemptId, evidence: Evidence) -> Result<bool> {
        match self.ask(Input::Report { attempt, evidence }, None).await {
            Err(error) if error.code == crate::ErrorCode::Unavailable => Err(error),
            reply => Ok(reply.is_ok()),
        }
    }

    /// The report goes in under the lock: the core's next question then finds no attendant, and a close that
    /// waited for this work comes after its report.
    fn leave(&self, attempt: AttemptId, last_report: Option<Evidence>) {
        let mut roll = self.attendants.roll.lock();
        last_report.into_iter().for_each(|evidence| self.inbox.report(attempt, evidence));
        if roll.present.remove(&attempt).is_some_and(|attendant| attendant.holds_close) {
            roll.holding_close -= 1;
            if roll.holding_close == 0 {
                self.attendants.quiet.notify_waiters();
            }
        }
    }

    fn mark_answered(&self, attempt: AttemptId) {
        let mut roll = self.attendants.roll.lock();
        if roll.unanswered.remove(&attempt) && roll.unanswered.is_empty() {
            self.attendants.quiet.notify_waiters();
        }
    }
}
