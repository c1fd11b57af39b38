//! Sample commands and events, from which the diagram and the pair test are made.

use std::num::NonZeroU64;

use super::{
    Acceptance, Binding, Command, Event, Evidence, Failure, Liveness, Outcome, Policy, Question, Retry, Ruling,
};
use crate::{Explorable, Fingerprint, Json, Seq, Timestamp};

impl Explorable for Command {
    fn samples() -> Vec<Self> {
        let runtime = "sample".into();
        let Some(fingerprint) = Json::encode(&()).ok().and_then(|input| Fingerprint::of(&runtime, &input).ok()) else {
            return Vec::new();
        };
        let timeout_ms = NonZeroU64::new(1);
        let policies = [
            Policy { timeout_ms, ..Policy::default() },
            Policy { timeout_ms, retry: Some(Retry::attempts(2)), ..Policy::default() },
            Policy { timeout_ms, idempotent: true, ..Policy::default() },
        ];
        let accept = |policy| Acceptance {
            task: Seq(1),
            joined: true,
            task_id: "task".into(),
            id: "command".into(),
            runtime: runtime.clone(),
            at: Timestamp::default(),
            fingerprint,
            title: None,
            labels: Default::default(),
            policy,
            origin: None,
            tag: None,
            token: None,
            sequel: None,
            traceparent: None,
        };
        policies.into_iter().map(|policy| Self::new(accept(policy), None)).collect()
    }

    fn sample_events(&self) -> Vec<Event> {
        let failure = || Failure::new("sample", "sample");
        let evidence = [
            Evidence::NeverBegan { reason: String::new() },
            Evidence::Running(Binding::default()),
            Evidence::Ended(Outcome::Failed(failure(), None)),
            Evidence::Ended(Outcome::AwaitingUser(vec![Question { id: "question".into(), ..Question::default() }])),
            Evidence::Ended(Outcome::Stopped(None)),
            Evidence::Ended(Outcome::Interrupted(failure(), None)),
            Evidence::unknown(Liveness::Gone, ""),
            Evidence::unknown(Liveness::Alive, ""),
            Evidence::Unavailable { reason: String::new() },
        ];
        let success = Json::encode(&()).map(|result| Evidence::Ended(Outcome::Succeeded(result)));
        let abandonment = Ruling {
            fingerprint: self.accepted.fingerprint,
            native: self.native(),
            request_id: "request".into(),
            note: None,
            liveness: None,
        };
        let others = [
            Event::Dispatch,
            Event::Due,
            Event::Cancel,
            Event::Revoke(String::new()),
            Event::Abandon(Box::new(abandonment.clone())),
            Event::Release(Box::new(abandonment)),
            Event::Restore,
            Event::Answered("question".into()),
            Event::Erase,
        ];
        let reports = evidence.into_iter().chain(success).map(|evidence| Event::Report(self.generation, evidence));
        reports.chain(others).collect()
    }
}
