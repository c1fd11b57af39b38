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
    pub run: Mutex<Option<JoinHandle<()>>>,
}

/// Passes everything on, but freezes `run` once it has been polled so many times.
pub(super) struct Freezer<R> {
    pub runner: Arc<R>,
    pub polls: usize,
    pub freeze: Arc<Freeze>,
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
        // A task of its own, so that the engine's end does not drop it.
        let task = tokio::spawn(async move {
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
        });
        *self.freeze.run.lock() = Some(task);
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
