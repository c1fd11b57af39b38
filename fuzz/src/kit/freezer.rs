//! Stops a runner's `run` at one of its await points, to be dropped there or to go on much later.

use std::{future::poll_fn, pin::pin, sync::Arc, task::Poll};

use parking_lot::Mutex;
use quittance_engine::{AttemptId, Evidence, Execution, Launch, Payload, Profile, Result, Runner};
use quittance_store::Incarnation;
use tokio::{sync::SetOnce, task::JoinHandle};

/// Shared by a test and the run that it freezes.
#[derive(Default)]
pub(super) struct Freeze {
    pub frozen: SetOnce<()>,
    pub thawed: SetOnce<()>,
    /// The latest `run`, if there has been one.
    pub run: Mutex<Option<JoinHandle<()>>>,
}

/// Passes everything on, but freezes `run` once it has been polled so many times.
pub(super) struct Freezer<R> {
    runner: Arc<R>,
    polls: usize,
    freeze: Arc<Freeze>,
}

impl<R> Freezer<R> {
    pub fn new(runner: R, polls: usize) -> (Self, Arc<Freeze>) {
        let freeze = Arc::<Freeze>::default();
        (Self { runner: Arc::new(runner), polls, freeze: Arc::clone(&freeze) }, freeze)
    }
}

impl<R: Runner> Runner for Freezer<R> {
    fn profile(&self) -> Profile {
        self.runner.profile()
    }

    fn check(&self, payload: &Payload) -> Result<()> {
        self.runner.check(payload)
    }

    async fn run(&self, execution: &Execution, launch: Launch) -> Evidence {
        let (runner, execution, freeze) = (Arc::clone(&self.runner), execution.clone(), Arc::clone(&self.freeze));
        let (ended, evidence) = tokio::sync::oneshot::channel();
        let mut polls = 0..self.polls;
        let freezable = async move {
            let mut run = pin!(runner.run(&execution, launch));
            let before_freezing = poll_fn(|context| match polls.next() {
                Some(_) => run.as_mut().poll(context).map(Some),
                None => Poll::Ready(None),
            });
            let evidence = match before_freezing.await {
                Some(evidence) => evidence,
                None => {
                    freeze.frozen.set(()).ok();
                    freeze.thawed.wait().await;
                    run.await
                }
            };
            ended.send(evidence).ok();
        };
        {
            // Locked first, so that whoever sees it frozen finds it. Spawned, so that it outlives the engine.
            let mut slot = self.freeze.run.lock();
            *slot = Some(tokio::spawn(freezable));
        }
        evidence.await.unwrap_or_else(|_| Evidence::Unavailable { reason: "the runner panicked".into() })
    }

    async fn evidence(&self, execution: &Execution) -> Evidence {
        self.runner.evidence(execution).await
    }

    async fn follow(&self, execution: &Execution) -> Evidence {
        self.runner.follow(execution).await
    }

    async fn stop(&self, execution: &Execution) {
        self.runner.stop(execution).await;
    }

    async fn release(&self, attempt: AttemptId) {
        self.runner.release(attempt).await;
    }

    async fn tidy(&self, incarnation: Incarnation, open: &[AttemptId]) {
        self.runner.tidy(incarnation, open).await;
    }
}
