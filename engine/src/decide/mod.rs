//! The core. It has two doors: [`Core::decide`] turns inputs into one batch, and [`Core::committed`] gives
//! what may be said and done once that batch is synced. tokio and the simulator only carry these.

mod asking;
mod attention;
mod commands;
mod erasures;
mod held;
mod inquiries;
mod io;
mod launch;
mod leases;
mod load;
mod machines;
mod pauses;
mod payloads;
mod reports;
mod results;
mod retention;
mod scheduler;
mod sequels;
mod submit;
mod tasks;
mod timers;
mod transact;
mod txn;

use std::{sync::Arc, time::Duration};

pub use held::Held;
pub use io::{Action, Effect, Input, Now, Output, PollId, PollOffer, Reply, TaskEdit, WorkerReport};
pub use load::TaskStanding;
pub use machines::{Address, Identity, MachineAction};
use quittance_machines::command::{Command, Event};
use quittance_store::{Batch, Recent, Store, StoreError};
use rand::Rng;
pub use retention::PrunePass;
pub(crate) use submit::Sponsor;
pub use transact::Transact;
pub(crate) use txn::Txn;

use self::{
    erasures::Erasures,
    held::{Answer, Decided},
    inquiries::Inquiries,
    leases::Leases,
    machines::{Requester, parked_machines},
    retention::Retention,
    scheduler::Scheduler,
    timers::Timers,
    txn::Changed,
};
use crate::{
    AttemptId, Caller, Catalog, CommandKey, Error, ErrorCode, OwnerId, Result,
    board::{Board, queue_of},
    read::{Reader, open_commands},
    tables::{self, Authority, COMMAND_IDS, StateKey, TASK_IDS},
    workers::is_worker,
};
pub use crate::{admission::Submission, tokens::TokenEdit};

/// Every decision of one partition.
pub struct Core {
    store: Arc<Store>,
    catalog: Arc<Catalog>,
    board: Arc<Board>,
    recent: Recent,
    state: State,
    phase: Phase,
}

/// What is kept in memory. All of it is derived from the store, and grows only with open work.
struct State {
    scheduler: Scheduler,
    inquiries: Inquiries,
    leases: Leases,
    timers: Timers,
    erasures: Erasures,
    retention: Retention,
    /// The commands that the first batch must hold, because they were unfinished in a backup.
    from_backup: Vec<CommandKey>,
    parked: Vec<StateKey>,
    has_more_to_launch: bool,
}

enum Phase {
    Ready,
    Committing(Decided),
    /// Memory may be ahead of the store, so nothing more is decided.
    Stopped(Error),
}

impl Core {
    /// Rebuilds the core from the store's open work. The first [`Self::decide`] asks for evidence about
    /// every attempt that is out.
    pub fn open(store: Arc<Store>, catalog: Arc<Catalog>) -> Result<Self> {
        let view = store.view()?;
        let mut state = State {
            scheduler: Scheduler::new(Arc::clone(&catalog)),
            inquiries: Inquiries::new(catalog.settings.evidence_grace),
            leases: Leases::new(catalog.settings.worker_lease),
            timers: Timers::default(),
            erasures: Erasures::load(&view)?,
            retention: Retention::new(catalog.settings.retention),
            from_backup: Vec::new(),
            parked: parked_machines(&view, &catalog)?,
            has_more_to_launch: false,
        };
        pauses::load(&view, &mut state.scheduler)?;
        open_commands(&view, |key, record| {
            let command = &record.machine;
            state.scheduler.observe(key, command);
            if record.incarnation != Some(store.incarnation()) {
                state.from_backup.push(key);
            } else if is_worker(&command.accepted.runtime) {
                state.leases.observe(key, command);
            } else if command.is_attempting(command.generation) {
                state.inquiries.ask_at_start(key, command);
            }
        })?;
        drop(view);
        let board = Arc::new(Board::default());
        board.post(store.commits(), state.scheduler.take_posting());
        Ok(Self { store, catalog, board, recent: Recent::default(), state, phase: Phase::Ready })
    }

    /// Reads what this core has committed.
    pub fn reader(&self) -> Reader {
        Reader::new(Arc::clone(&self.store), Arc::clone(&self.catalog), Arc::clone(&self.board))
    }

    /// The attempts that were out when the core opened. Call it before the first [`Self::decide`].
    pub fn open_attempts(&self) -> Vec<AttemptId> {
        self.state.inquiries.attempts(self.store.incarnation())
    }

    /// Applies `inputs` in order, fires what is due and fills the free slots. The caller commits the batch
    /// and passes the result to [`Self::committed`]. An error stops the core.
    pub fn decide(&mut self, inputs: Vec<Input>, now: Now, rng: &mut dyn Rng) -> Result<Batch> {
        match &self.phase {
            Phase::Ready => {}
            Phase::Committing(_) => return Err(out_of_turn()),
            Phase::Stopped(error) => return Err(error.clone()),
        }
        let txn = Txn::begin(&self.store, &mut self.recent, &self.catalog, now.wall, rng);
        let (batch, decided) = txn
            .and_then(|txn| self.state.decide(txn, inputs, now))
            .inspect_err(|error| self.phase = Phase::Stopped(error.clone()))?;
        self.phase = Phase::Committing(decided);
        Ok(batch)
    }

    /// Takes the result of committing the last batch. After an error the batch may or may not have landed,
    /// so nothing of it is revealed and the core stops.
    pub fn committed(&mut self, result: std::result::Result<(), StoreError>) -> Result<Output> {
        let output = self.hand_over()?.committed(&self.store, result);
        self.recent.landed();
        output.inspect_err(|error| self.phase = Phase::Stopped(error.clone()))
    }

    /// Gives the second door for the last batch to whoever commits that, so that the next can be decided meanwhile.
    /// The one before it must have been committed. After a failed commit the store refuses the next as well.
    pub fn hand_over(&mut self) -> Result<Held> {
        match std::mem::replace(&mut self.phase, Phase::Ready) {
            Phase::Committing(decided) => {
                let (deadline, posting) = (self.state.deadline(decided.now), self.state.scheduler.take_posting());
                Ok(Held { deadline, decided, posting, board: Arc::clone(&self.board) })
            }
            Phase::Stopped(error) => Err(error),
            Phase::Ready => Err(out_of_turn()),
        }
        .inspect_err(|error| self.phase = Phase::Stopped(error.clone()))
    }
}

impl State {
    fn decide(&mut self, mut txn: Txn<'_>, inputs: Vec<Input>, now: Now) -> Result<(Batch, Decided)> {
        txn.reserve(inputs.len());
        txn.load = self.scheduler.lanes.load();
        prefetch(&mut txn, &inputs)?;
        self.leases.advance_to(now);
        for key in std::mem::take(&mut self.from_backup) {
            // Where its origin's code is missing this is refused, and so is every other step of the command.
            self.settle(&mut txn, |_, txn| txn.step_command(key, &Event::Restore))?.ok();
        }
        self.restart_parked(&mut txn)?;
        if inputs.is_empty() {
            self.timers.skip_cleared(&mut txn)?;
        }
        for timer in self.timers.take_due(&mut txn)? {
            if let Err(refusal) = self.settle(&mut txn, |_, txn| txn.fire_timer(&timer))? {
                let (_, (kind, owner, machine)) = timer;
                tracing::warn!(%kind, owner, machine, code = ?refusal.code, "a timer was refused; the next start tries again");
            }
        }
        let mut answers = Vec::with_capacity(inputs.len());
        let mut forced = Vec::new();
        for input in inputs {
            if matches!(input, Input::Request { action: Action::ForceStart(_), .. }) {
                forced.push(answers.len());
            }
            answers.push(self.settle(&mut txn, |state, txn| state.apply(txn, input, now))?);
        }
        self.settle(&mut txn, |state, txn| state.erasures.advance(txn))?.ok();
        self.settle(&mut txn, |state, txn| state.retention.advance(txn, now))?.ok();
        while let Some(key) = self.leases.take_lapsed() {
            self.settle(&mut txn, |_, txn| txn.lapse(key))?.ok();
        }
        self.fill_slots(&mut txn, now)?;
        for index in forced {
            if let Ok(Answer::Command(key, _)) = answers[index]
                && let Err(refusal) = self.settle(&mut txn, |state, txn| state.force_start(txn, key))?
            {
                answers[index] = Err(refusal);
            }
        }
        self.scheduler.lanes.end_served_polls();
        self.inquiries.ask_due(&mut txn, now.monotonic)?;

        for answer in &mut answers {
            if let Ok(Answer::Command(key, record)) = answer {
                *record = txn.command(*key)?;
            }
        }
        let finished = txn.finish()?;
        self.timers.note(finished.earliest_timer);
        Ok((
            finished.batch,
            Decided { now, answers, effects: finished.effects, changed: finished.changed, owners: finished.owners },
        ))
    }

    /// Runs one unit of work whole or not at all, lets origins hear of it, and only then updates memory.
    /// The outer error is the store's, and the inner one a refusal.
    fn settle<T>(
        &mut self,
        txn: &mut Txn<'_>,
        work: impl FnOnce(&mut Self, &mut Txn<'_>) -> Result<T>,
    ) -> Result<Result<T>> {
        let first_change = txn.changed().len();
        let outcome = txn.try_part(|txn| {
            let value = work(self, txn)?;
            txn.tell_origins(first_change)?;
            Ok(value)
        })?;
        let alerts = if txn.raised.is_empty() { Vec::new() } else { txn.raise_alerts()? };
        for Changed { key, record, .. } in &txn.changed()[first_change..] {
            self.scheduler.observe(*key, &record.machine);
            self.inquiries.observe(*key, &record.machine);
            self.leases.observe(*key, &record.machine);
        }
        alerts.into_iter().for_each(|task| self.scheduler.adopt(task));
        for (owner, origin) in txn.end_unit() {
            self.scheduler.unpark(owner, origin);
        }
        Ok(outcome)
    }

    fn apply(&mut self, txn: &mut Txn<'_>, input: Input, now: Now) -> Result<Answer> {
        match input {
            Input::Request { caller, owner, action } => {
                caller.check_may_change(owner)?;
                self.act(txn, &caller, owner, action)
            }
            Input::Poll { caller, poll } => {
                caller.check_may_work(&poll.runtime, poll.owners.as_deref())?;
                self.scheduler.lanes.polls(&poll.runtime.clone()).into_iter().for_each(|polls| polls.add(&poll));
                Ok(Answer::Other(Reply::Done))
            }
            Input::EndPoll(runtime, id) => {
                self.scheduler.lanes.polls(&runtime).into_iter().for_each(|polls| polls.remove(id));
                Ok(Answer::Other(Reply::Done))
            }
            Input::WorkerReport { caller, report } => {
                Ok(Answer::Other(Reply::Worker(self.take_worker_report(txn, &caller, *report)?)))
            }
            Input::Transcript(key, seen) => {
                txn.change_turns(key, |stored| stored.absorb(&seen)).map(|()| Answer::Other(Reply::Done))
            }
            Input::Report { attempt, evidence } => {
                let evidence = txn.prepare_report(attempt, evidence, &self.scheduler)?;
                let permission = self.inquiries.report(txn, attempt, evidence, now.monotonic)?;
                txn.withdraw_stranded_questions(attempt.command, &self.scheduler)?;
                Ok(Answer::Other(Reply::Report(permission)))
            }
            Input::Wake => Ok(Answer::Other(Reply::Done)),
            Input::Drain => {
                self.scheduler.drain();
                Ok(Answer::Other(Reply::Done))
            }
        }
    }

    fn act(&mut self, txn: &mut Txn<'_>, caller: &Caller, owner: OwnerId, action: Action) -> Result<Answer> {
        let host_grant = caller.has_host_grant();
        let (key, record) = match action {
            Action::Submit(submission) => {
                let sponsor = Sponsor {
                    origin: None,
                    tag: None,
                    host_grant,
                    is_from_backup: false,
                    scheduler: Some(&self.scheduler),
                };
                let (key, record) = txn.submit(owner, *submission, sponsor)?;
                submit::check_replayable(key, &record.machine)?;
                self.scheduler.adopt(queue_of(key, &record.machine));
                (key, record)
            }
            Action::Cancel(command) => {
                let key = txn.find_command(owner, &command)?;
                (key, txn.cancel(key)?)
            }
            Action::Resolve(request, liveness) => txn.resolve(owner, *request, liveness, host_grant)?,
            Action::EditTask(task_id, edit) => {
                let task = txn.edit_task(owner, &task_id, edit, &mut self.scheduler, &mut self.erasures)?;
                return Ok(Answer::Other(Reply::Task(task)));
            }
            Action::PauseRunner(runtime, pause) => {
                caller.check_is_device()?;
                return txn.pause_runner(runtime, pause, &mut self.scheduler).map(|()| Answer::Other(Reply::Done));
            }
            Action::ForceStart(command) => {
                caller.check_is_device()?;
                let key = txn.find_command(owner, &command)?;
                (key, txn.command(key)?)
            }
            Action::Token(edit) => {
                caller.check_is_device()?;
                return Ok(Answer::Other(Reply::Token(edit.apply(&mut txn.rows, txn.store.incarnation(), txn.now)?)));
            }
            Action::Prune(pass) => {
                pass.check_scope(caller, owner)?;
                return Ok(Answer::Other(Reply::Pruned(txn.prune(pass)?)));
            }
            Action::Machine(action) => {
                let authority = Authority { host_grant, token: action.token.clone(), from_backup: false };
                let requester = Requester { owner, authority, overload: self.scheduler.check_room(owner).err() };
                let first_change = txn.changed().len();
                let reply = action.apply(txn, requester)?;
                // What a machine submits at a client's word is that client's work.
                for Changed { key, record, .. } in &txn.changed()[first_change..] {
                    if record.latest == key.seq {
                        self.scheduler.adopt(queue_of(*key, &record.machine));
                    }
                }
                return Ok(Answer::Other(reply));
            }
        };
        Ok(Answer::Command(key, record))
    }

    fn deadline(&self, now: Now) -> Option<Duration> {
        let at_once =
            (self.erasures.is_pending() || !self.parked.is_empty() || self.has_more_to_launch).then_some(now.monotonic);
        [
            self.timers.deadline(now),
            self.inquiries.deadline(),
            self.leases.deadline(),
            self.scheduler.deadline(),
            self.retention.deadline(),
            at_once,
        ]
        .into_iter()
        .flatten()
        .min()
    }
}

/// Reads what the inputs are sure to need in a few calls, which matters when the store is across a network.
fn prefetch(txn: &mut Txn<'_>, inputs: &[Input]) -> Result<()> {
    let submissions = inputs.iter().filter_map(|input| match input {
        Input::Request { action: Action::Submit(submission), .. } => Some(submission),
        _ => None,
    });
    let reported = inputs.iter().filter_map(|input| match input {
        Input::Report { attempt, .. } => Some(attempt.command),
        Input::WorkerReport { report, .. } => Some(report.attempt.command),
        _ => None,
    });
    txn.rows.prefetch(&TASK_IDS, submissions.clone().map(|submission| submission.task_digest))?;
    // A new task has no commands to look for.
    let mut maybe_spent = Vec::new();
    for submission in submissions {
        if txn.rows.get(&TASK_IDS, &submission.task_digest)?.is_some() {
            maybe_spent.push(submission.command_digest);
        }
    }
    txn.rows.prefetch(&COMMAND_IDS, maybe_spent)?;
    Ok(txn.rows.prefetch(&tables::machines::<Command>(), reported.map(CommandKey::record))?)
}

fn out_of_turn() -> Error {
    Error::new(ErrorCode::Conflict, "decide and committed must be called in turn")
}
