use proptest::{
    strategy::Strategy,
    test_runner::{Config, RngAlgorithm, TestCaseResult, TestRng, TestRunner},
};
use quittance_machines::{
    ErrorCode, Fingerprint, Json, Machine, Moment, Seq, Step, Timestamp,
    command::{Acceptance, Binding, Command, Event, Evidence, Failure, Liveness, Outcome, Policy, Ruling},
};

pub const NOW_MS: u64 = 1_000_000;

pub fn at(ms: u64) -> Timestamp {
    Timestamp::from_unix_ms(ms)
}

pub fn json(text: &str) -> Json {
    text.parse().unwrap()
}

pub fn fingerprint(input: &str) -> Fingerprint {
    Fingerprint::of(&"job".into(), &json(input)).unwrap()
}

pub fn acceptance(policy: Policy) -> Acceptance {
    Acceptance {
        task: Seq(1),
        task_id: "t".into(),
        id: "c".into(),
        runtime: "job".into(),
        at: at(NOW_MS),
        fingerprint: fingerprint("1"),
        title: None,
        labels: Default::default(),
        policy,
        origin: None,
        joined: true,
        tag: None,
        token: None,
        sequel: None,
        traceparent: None,
    }
}

pub fn started(policy: Policy) -> Command {
    Command::new(acceptance(policy), None).relaunched()
}

pub fn succeeded() -> Evidence {
    Evidence::Ended(Outcome::Succeeded(json("42")))
}

pub fn failed() -> Evidence {
    Evidence::Ended(Outcome::Failed(Failure::new("exit", "it said no"), None))
}

pub fn killed() -> Evidence {
    Evidence::Ended(Outcome::Interrupted(Failure::new(Failure::KILLED, "signal 9"), None))
}

pub fn stopped() -> Evidence {
    Evidence::Ended(Outcome::Stopped(None))
}

pub fn never_began() -> Evidence {
    Evidence::NeverBegan { reason: "fenced".into() }
}

pub fn unknown(liveness: Liveness) -> Evidence {
    Evidence::unknown(liveness, "no record")
}

pub fn abandonment(command: &Command) -> Ruling {
    Ruling {
        fingerprint: command.accepted.fingerprint,
        native: command.native(),
        request_id: "r1".into(),
        note: Some("checked by hand".into()),
        liveness: None,
    }
}

pub trait Drive: Sized {
    /// The command after an event that it must not refuse.
    fn on(&self, event: Event) -> Self;
    fn hears(&self, evidence: Evidence) -> Self;
    /// Waits out any delay and starts the next attempt.
    fn relaunched(&self) -> Self;
    fn refuses(&self, event: Event) -> Option<ErrorCode>;
    fn error_code(&self) -> Option<&str>;
}

impl Drive for Command {
    fn on(&self, event: Event) -> Self {
        match self.step(&event, Moment { now: at(NOW_MS), random: 0 }).unwrap() {
            Step::Moved { next, .. } => next,
            Step::Ignored => self.clone(),
        }
    }

    fn hears(&self, evidence: Evidence) -> Self {
        self.on(Event::Report(self.generation, evidence))
    }

    fn relaunched(&self) -> Self {
        self.on(Event::Due).on(Event::Dispatch).hears(Evidence::Running(Binding::default()))
    }

    fn refuses(&self, event: Event) -> Option<ErrorCode> {
        self.step(&event, Moment::default()).err().map(|refusal| refusal.code)
    }

    fn error_code(&self) -> Option<&str> {
        self.error.as_ref()?.code.as_deref()
    }
}

/// Checks a property on the same cases in every run.
pub fn for_all<S: Strategy>(cases: S, property: impl Fn(S::Value) -> TestCaseResult) {
    let config = Config { failure_persistence: None, ..Config::default() };
    let mut runner = TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    runner.run(&cases, property).unwrap_or_else(|failure| panic!("{failure}"));
}
