//! The registered runners, with their types hidden and their panics contained.

use std::{collections::BTreeMap, panic::AssertUnwindSafe, sync::Arc, time::Duration};

use futures_util::{FutureExt, future::BoxFuture};
use quittance_store::Incarnation;

use super::Execution;
use crate::{
    Attempt, AttemptId, Error, ErrorCode, Evidence, Failure, Json, Launch, Outcome, OutputPage, Result, Runner,
    RuntimeName,
    limits::{RESULT_BYTES, clip},
    questions::check_questions,
};

/// How long a runner may take to say what became of an attempt.
const EVIDENCE_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Default)]
pub(crate) struct Runners(pub BTreeMap<RuntimeName, Arc<dyn AnyRunner>>);

impl Runners {
    pub fn get(&self, runtime: &RuntimeName) -> Option<Arc<dyn AnyRunner>> {
        self.0.get(runtime).cloned()
    }

    pub(super) async fn tidy(&self, incarnation: Incarnation, open: &[AttemptId]) {
        for runner in self.0.values() {
            runner.tidy(incarnation, open).await;
        }
    }
}

pub(crate) trait AnyRunner: Send + Sync {
    fn run<'a>(&'a self, execution: &'a Execution, launch: Launch) -> BoxFuture<'a, Evidence>;
    /// Passes on a wish to stop, then asks for evidence.
    fn inquire<'a>(&'a self, execution: &'a Execution) -> BoxFuture<'a, Evidence>;
    fn follow<'a>(&'a self, execution: &'a Execution) -> BoxFuture<'a, Evidence>;
    fn withdraw<'a>(&'a self, execution: &'a Execution) -> BoxFuture<'a, ()>;
    fn release(&self, attempt: AttemptId) -> BoxFuture<'_, ()>;
    fn tidy<'a>(&'a self, incarnation: Incarnation, open: &'a [AttemptId]) -> BoxFuture<'a, ()>;
    fn output<'a>(
        &'a self,
        attempt: &'a Attempt,
        cursor: Option<&'a str>,
        wait: Duration,
    ) -> BoxFuture<'a, Result<OutputPage>>;
}

impl<R: Runner> AnyRunner for Arc<R> {
    fn run<'a>(&'a self, execution: &'a Execution, launch: Launch) -> BoxFuture<'a, Evidence> {
        testimony(async { R::run(self, execution, launch).await })
    }

    fn inquire<'a>(&'a self, execution: &'a Execution) -> BoxFuture<'a, Evidence> {
        let asked = async {
            if execution.is_stop_requested() {
                R::stop(self, execution).await;
            }
            R::evidence(self, execution).await
        };
        let silent = |_| Evidence::Unavailable { reason: "the runner did not answer in time".into() };
        testimony(async move { tokio::time::timeout(EVIDENCE_TIMEOUT, asked).await.unwrap_or_else(silent) })
    }

    fn follow<'a>(&'a self, execution: &'a Execution) -> BoxFuture<'a, Evidence> {
        testimony(async { R::follow(self, execution).await })
    }

    fn withdraw<'a>(&'a self, execution: &'a Execution) -> BoxFuture<'a, ()> {
        contained(async move { R::withdraw(self, execution).await }).map(drop).boxed()
    }

    fn release(&self, attempt: AttemptId) -> BoxFuture<'_, ()> {
        contained(async move { R::release(self, attempt).await }).map(drop).boxed()
    }

    fn tidy<'a>(&'a self, incarnation: Incarnation, open: &'a [AttemptId]) -> BoxFuture<'a, ()> {
        contained(async move { R::tidy(self, incarnation, open).await }).map(drop).boxed()
    }

    fn output<'a>(
        &'a self,
        attempt: &'a Attempt,
        cursor: Option<&'a str>,
        wait: Duration,
    ) -> BoxFuture<'a, Result<OutputPage>> {
        let page = contained(async move { R::output(self, attempt, cursor, wait).await });
        page.map(|page| page.unwrap_or_else(|| Err(Error::new(ErrorCode::Unavailable, "the runner panicked")))).boxed()
    }
}

/// As an `async fn` it would hold `work` twice.
fn contained<T>(work: impl Future<Output = T>) -> impl Future<Output = Option<T>> {
    AssertUnwindSafe(work).catch_unwind().map(std::result::Result::ok)
}

/// What a runner said, cut down to what can be stored.
fn testimony<'a>(work: impl Future<Output = Evidence> + Send + 'a) -> BoxFuture<'a, Evidence> {
    let panicked = || Evidence::Unavailable { reason: "the runner panicked".into() };
    contained(work).map(move |evidence| evidence.map_or_else(panicked, within_limits)).boxed()
}

fn within_limits(mut evidence: Evidence) -> Evidence {
    let is_oversized = |result: &mut Json| result.as_str().len() > RESULT_BYTES;
    match &mut evidence {
        // The work is done, so this must not look like a failure that `retry` may repeat.
        Evidence::Ended(Outcome::Succeeded(result)) if result.as_str().len() > RESULT_BYTES => {
            let size = result.as_str().len();
            let message =
                format!("the work succeeded, but its result has {size} bytes, and the limit is {RESULT_BYTES}");
            return Evidence::Ended(Outcome::Interrupted(Failure::new("too_large", message), None));
        }
        Evidence::Ended(Outcome::Failed(failure, result) | Outcome::Interrupted(failure, result)) => {
            clip(&mut failure.message);
            result.take_if(is_oversized);
        }
        Evidence::Ended(Outcome::AwaitingUser(questions)) => {
            if let Err(error) = check_questions(questions) {
                return Evidence::Ended(Outcome::Interrupted(Failure::new("bad_question", error.message), None));
            }
        }
        Evidence::Ended(Outcome::Stopped(result)) => drop(result.take_if(is_oversized)),
        Evidence::NeverBegan { reason } | Evidence::Unavailable { reason } => clip(reason),
        Evidence::Unknown(uncertainty) => clip(&mut uncertainty.reason),
        Evidence::Ended(Outcome::Succeeded(_)) | Evidence::Running(_) => {}
    }
    evidence
}
