//! Runs a function, and asks its probe.

use std::{any::Any, panic::AssertUnwindSafe, sync::Arc, time::Duration};

use futures_util::FutureExt;

use super::{Call, Data, Fault, Function, Probe};
use crate::{
    Binding, Evidence, Execution, Failure, Json, Launch, Liveness, Outcome, Payload, Profile, Result, Runner,
    panic_text,
};

/// How long the probe of a call that was dropped may take.
const LAST_PROBE: Duration = Duration::from_secs(30);

impl<I: Data, O: Data, E: Fault> Runner for Function<I, O, E> {
    fn profile(&self) -> Profile {
        Profile { in_process: true, ..Profile::default() }
    }

    fn check(&self, payload: &Payload) -> Result<()> {
        payload.decode::<I>().map(drop)
    }

    async fn run(&self, execution: &Execution, launch: Launch) -> Evidence {
        if execution.is_stop_requested() {
            return Evidence::Ended(Outcome::Stopped(None));
        }
        let work = async {
            // It passed the check when it was accepted, but the type may have changed since.
            let input = match launch.payload.decode::<I>() {
                Ok(input) => input,
                Err(error) => return Outcome::Failed(Failure::new("bad_input", error.message), None),
            };
            let call = Call { execution: execution.clone(), payload: launch.payload, context: launch.context };
            match (self.body)(input, call).await {
                Err(error) if execution.is_stop_requested() => Outcome::Stopped(Json::encode(&error).ok()),
                returned => outcome(returned),
            }
        };
        let overdue = async {
            execution.stop_requested().await;
            tokio::time::sleep(self.stop_grace).await;
        };
        tokio::select! {
            biased;
            ended = AssertUnwindSafe(work).catch_unwind() => return Evidence::Ended(ended.unwrap_or_else(panicked)),
            () = overdue => {}
        }
        // What it had sent may have arrived all the same.
        match tokio::time::timeout(LAST_PROBE, self.evidence(execution)).await {
            Ok(known @ (Evidence::Ended(_) | Evidence::Running(_))) => known,
            _ => Evidence::Ended(Outcome::Stopped(None)),
        }
    }

    async fn evidence(&self, execution: &Execution) -> Evidence {
        let Some(probe) = &self.probe else {
            return Evidence::unknown(Liveness::Gone, "the process that ran the function ended, and it has no probe");
        };
        let submitted = execution.payload().await.and_then(|payload| Ok((payload.decode::<I>()?, Arc::new(payload))));
        let (input, payload) = match submitted {
            Ok(submitted) => submitted,
            Err(error) => return Evidence::Unavailable { reason: error.message },
        };
        match probe(input, Call { execution: execution.clone(), payload, context: None }).await {
            Probe::Succeeded(output) => Evidence::Ended(outcome::<O, E>(Ok(output))),
            Probe::Failed(error) => Evidence::Ended(outcome::<O, E>(Err(error))),
            Probe::InProgress => Evidence::Running(Binding::default()),
            Probe::NotFound => Evidence::unknown(Liveness::Gone, "the probe found no trace of the call"),
            Probe::Voided => Evidence::NeverBegan { reason: "the probe voided the call".into() },
            Probe::Unavailable(reason) => Evidence::Unavailable { reason },
        }
    }
}

fn outcome<O: Data, E: Fault>(returned: std::result::Result<O, E>) -> Outcome {
    match returned.map(|output| Json::encode(&output)) {
        Ok(Ok(result)) => Outcome::Succeeded(result),
        Ok(Err(error)) => {
            let message = format!("the function succeeded, but its output is not JSON: {error}");
            Outcome::Interrupted(Failure::new("bad_output", message), None)
        }
        Err(error) => Outcome::Failed(Failure::new(Failure::RETURNED, error.to_string()), Json::encode(&error).ok()),
    }
}

/// A panic is not the work reporting failure: it may have done half of its job.
fn panicked(panic: Box<dyn Any + Send>) -> Outcome {
    Outcome::Interrupted(Failure::new("panicked", format!("the function panicked: {}", panic_text(&*panic))), None)
}
