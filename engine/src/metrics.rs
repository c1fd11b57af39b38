//! Figures for whoever watches over a host. They cover every owner, and hold none of their text.
//!
//! What happens is counted a batch at a time. What is open is read from the store on request, which costs the
//! writer nothing.

use std::{collections::BTreeMap, time::Duration};

use parking_lot::Mutex;
use smol_str::SmolStr;

use crate::{Catalog, CommandState, WaitingOn, decide::Output};

const COMMIT_SECONDS: [f64; 14] =
    [0.000_1, 0.000_25, 0.000_5, 0.001, 0.002_5, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 5.0, f64::INFINITY];
const BATCH_INPUTS: [f64; 8] = [1.0, 4.0, 16.0, 64.0, 256.0, 1024.0, 4096.0, f64::INFINITY];

/// One host's figures. A runner is named by its runtime, and all workers are the one runner `worker`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Metrics {
    /// What has happened since the engine started.
    pub activity: Activity,
    /// What is open now.
    pub backlog: Backlog,
}

/// What has happened since the engine started.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Activity {
    /// What each runner's commands have done.
    pub transitions: BTreeMap<SmolStr, Transitions>,
    /// How long each synced commit took.
    pub commit_seconds: Histogram,
    /// How many requests and reports each held.
    pub batch_inputs: Histogram,
}

/// One runner's counts.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Transitions {
    /// New commands.
    pub accepted: u64,
    /// Attempts handed to it.
    pub attempts: u64,
    /// Entries into each of [`Self::OUTCOMES`].
    pub outcomes: [u64; Self::OUTCOMES.len()],
}

/// What is open now.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Backlog {
    /// Each runner's commands.
    pub runners: BTreeMap<SmolStr, RunnerBacklog>,
    /// Unfinished machines other than commands, by kind and state.
    pub machines: BTreeMap<(SmolStr, SmolStr), u64>,
    /// The machines that need a person, by the name of their concern.
    pub attention: BTreeMap<&'static str, u64>,
    /// Tasks that their owners have paused.
    pub paused_tasks: u64,
}

/// One runner's open commands.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RunnerBacklog {
    /// Those that are queued, by why.
    pub queued: BTreeMap<WaitingOn, u64>,
    /// How long ago the oldest of those was accepted.
    pub oldest_queued: Duration,
    /// Those that are `dispatching` or `started`.
    pub running: u64,
    /// Those that are `recovery_required`.
    pub unknown: u64,
    /// The questions that they have open.
    pub questions: u64,
    /// How many of its runtimes are paused. Only `worker` has more than one.
    pub paused: u64,
}

/// Observations, counted in fixed buckets.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Histogram {
    /// The sum of them all.
    pub sum: f64,
    /// Each bucket's upper bound, and the count of those that fit it and no bucket before.
    pub buckets: Vec<(f64, u64)>,
}

impl Transitions {
    /// The states in which a command rests.
    pub const OUTCOMES: [CommandState; 6] = [
        CommandState::Settled,
        CommandState::Failed,
        CommandState::Cancelled,
        CommandState::AwaitingUser,
        CommandState::RecoveryRequired,
        CommandState::Abandoned,
    ];
}

impl Histogram {
    fn new(bounds: &[f64]) -> Self {
        Self { sum: 0.0, buckets: bounds.iter().map(|&bound| (bound, 0)).collect() }
    }

    fn observe(&mut self, value: f64) {
        self.sum += value;
        self.buckets.iter_mut().find(|(bound, _)| value <= *bound).into_iter().for_each(|(_, count)| *count += 1);
    }
}

/// Every runner from the start, since a series that appears at 1 shows no increase.
pub(crate) fn for_each_runner<T: Default>(catalog: &Catalog) -> BTreeMap<SmolStr, T> {
    let names = catalog.runtimes().map(|runtime| runtime.as_str()).chain(["worker"]);
    names.map(|name| (name.into(), T::default())).collect()
}

pub(crate) struct Meter(Mutex<Activity>);

impl Meter {
    pub fn new(catalog: &Catalog) -> Self {
        Self(Mutex::new(Activity {
            transitions: for_each_runner(catalog),
            commit_seconds: Histogram::new(&COMMIT_SECONDS),
            batch_inputs: Histogram::new(&BATCH_INPUTS),
        }))
    }

    pub fn read(&self) -> Activity {
        self.0.lock().clone()
    }

    /// `commit` is how long the batch took to commit, unless it had nothing to write.
    pub fn count(&self, catalog: &Catalog, output: &Output, commit: Option<Duration>) {
        let mut activity = self.0.lock();
        if let Some(took) = commit {
            activity.commit_seconds.observe(took.as_secs_f64());
            activity.batch_inputs.observe(output.replies.len() as f64);
        }
        // A batch is mostly of one runtime, which is then looked up once.
        for run in
            output.changed.chunk_by(|a, b| a.record.machine.accepted.runtime == b.record.machine.accepted.runtime)
        {
            let Some(first) = run.first() else { continue };
            let label = catalog.label(&first.record.machine.accepted.runtime);
            let counts = activity.transitions.entry(label.into()).or_default();
            for change in run.iter().filter(|change| change.has_moved) {
                let state = change.record.machine.state;
                counts.accepted += u64::from(change.record.latest == change.key.seq);
                counts.attempts += u64::from(state == CommandState::Dispatching);
                let outcome = Transitions::OUTCOMES.iter().position(|&outcome| outcome == state);
                outcome.into_iter().for_each(|outcome| counts.outcomes[outcome] += 1);
                if state == CommandState::RecoveryRequired {
                    let accepted = &change.record.machine.accepted;
                    let (owner, task, command) = (change.key.owner.0, accepted.task_id.as_str(), accepted.id.as_str());
                    tracing::warn!(owner, task, command, "a command's outcome is unknown");
                }
            }
        }
    }
}
