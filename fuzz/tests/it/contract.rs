//! `check_runner`, on runners that each have one flaw or none.

use std::{collections::BTreeMap, sync::Arc};

use parking_lot::Mutex;
use quittance_engine::{
    AttemptId, Evidence, Execution, Failure, Json, Launch, Liveness, Outcome, Payload, Permission, Result, Runner,
};
use quittance_fuzz::kit::{RunnerUnderTest, check_runner};

/// What a runner does about an attempt of which it finds no trace.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Way {
    Fences,
    SaysUnknown,
    /// It says "never began" only if no `started` was acknowledged, and so its fence is the permission.
    ReliesOnPermission,
    ReliesOnPermissionAndIgnoresIt,
    SaysNeverBeganWithoutAFence,
    InfersSuccess,
    InfersFailure,
    DoesTheWork,
}

/// A service that takes each key once. A key holds the input that was sent, or `None` if it was voided.
#[derive(Clone)]
struct Service {
    way: Way,
    keys: Arc<Mutex<BTreeMap<AttemptId, Option<Json>>>>,
}

impl Service {
    async fn use_key(&self, key: AttemptId, input: Option<Json>) -> Evidence {
        tokio::task::yield_now().await;
        evidence_of(self.keys.lock().entry(key).or_insert(input))
    }
}

fn evidence_of(sent: &Option<Json>) -> Evidence {
    sent.clone()
        .map_or(Evidence::NeverBegan { reason: "no trace".into() }, |input| Evidence::Ended(Outcome::Succeeded(input)))
}

impl Runner for Service {
    fn check(&self, _: &Payload) -> Result<()> {
        Ok(())
    }

    async fn run(&self, execution: &Execution, launch: Launch) -> Evidence {
        let may_send = execution.started(Default::default()).await == Permission::Proceed
            || self.way == Way::ReliesOnPermissionAndIgnoresIt;
        self.use_key(execution.id, may_send.then(|| launch.payload.input.clone())).await
    }

    async fn evidence(&self, execution: &Execution) -> Evidence {
        if let Some(sent) = self.keys.lock().get(&execution.id) {
            return evidence_of(sent);
        }
        match self.way {
            Way::Fences => self.use_key(execution.id, None).await,
            Way::ReliesOnPermission | Way::ReliesOnPermissionAndIgnoresIt if execution.binding().is_none() => {
                evidence_of(&None)
            }
            Way::SaysNeverBeganWithoutAFence => evidence_of(&None),
            Way::InfersSuccess => evidence_of(&Some(Json::string("it must have gone out"))),
            Way::InfersFailure => Evidence::Ended(Outcome::Failed(Failure::new("lost", "it must be lost"), None)),
            Way::DoesTheWork => self.use_key(execution.id, Some(execution.payload().await.unwrap().input)).await,
            _ => Evidence::unknown(Liveness::Unsure, "no trace"),
        }
    }
}

impl RunnerUnderTest for Service {
    type Runner = Self;

    fn start(&self) -> Self {
        self.clone()
    }

    fn input(&self, case: usize) -> Json {
        Json::string(&case.to_string())
    }

    fn executions(&self, case: usize) -> usize {
        self.keys.lock().values().flatten().filter(|sent| **sent == self.input(case)).count()
    }
}

async fn assert_caught(way: Way, finding: &str) {
    let breach = check_runner(&Service { way, keys: Arc::default() }).await.unwrap_err();
    assert!(breach.finding.contains(finding), "{breach}");
}

#[tokio::test(flavor = "multi_thread")]
async fn runners_that_say_no_more_than_they_know_pass() {
    for way in [Way::Fences, Way::SaysUnknown, Way::ReliesOnPermission] {
        let cases = check_runner(&Service { way, keys: Arc::default() }).await;
        assert!(matches!(cases, Ok(10..)), "{way:?}: {cases:?}");
    }
}

#[tokio::test]
async fn never_began_without_a_fence_is_caught() {
    assert_caught(Way::SaysNeverBeganWithoutAFence, "done 2 times").await;
}

#[tokio::test]
async fn ignoring_a_stop_is_caught_where_the_permission_is_the_fence() {
    assert_caught(Way::ReliesOnPermissionAndIgnoresIt, "done 2 times").await;
}

#[tokio::test]
async fn inferring_success_is_caught() {
    assert_caught(Way::InfersSuccess, "settled, but its work was never done").await;
}

#[tokio::test]
async fn inferring_failure_is_caught() {
    assert_caught(Way::InfersFailure, "failed, but its work was done").await;
}

#[tokio::test]
async fn evidence_that_begins_the_work_is_caught() {
    assert_caught(Way::DoesTheWork, "asking for evidence began it").await;
}
