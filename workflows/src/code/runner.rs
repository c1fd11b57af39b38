//! Runs the passes of a body that is in this process.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    pin::{Pin, pin},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    task::{Context, Poll, Wake, Waker},
};

use quittance_engine::{
    Data, Error, Evidence, Execution, Failure, Json, Launch, Liveness, Outcome, Payload, Profile, Result, Runner,
    panic_text,
};
use tokio::task::coop;

use super::{Flow, Workflow, operation::decode};
use crate::{
    pass::Pass,
    protocol::{BodyEnd, PassContext},
};

/// How many bodies of one workflow are in memory at most, unless the runner's limits say otherwise.
const RESIDENT_BODIES: usize = 4096;

impl<I: Data, O: Data> Runner for Workflow<I, O> {
    fn profile(&self) -> Profile {
        Profile { in_process: true, max_running: Some(RESIDENT_BODIES), ..Profile::default() }
    }

    fn check(&self, _: &Payload) -> Result<()> {
        Ok(())
    }

    async fn run(&self, execution: &Execution, launch: Launch) -> Evidence {
        let Some(context) = launch.context.and_then(|context| context.decode().ok()) else {
            let message = format!("{} is a workflow; start it with runtime.workflows.start", self.runtime);
            return Evidence::Ended(Outcome::Failed(Failure::new("bad_input", message), None));
        };
        Evidence::Ended(tokio::select! {
            biased;
            () = execution.stop_requested() => Outcome::Stopped(None),
            passed = self.pass(execution, context) => match passed {
                Ok(()) => Outcome::Succeeded(Json::null()),
                Err(error) => Outcome::Interrupted(Failure::new(Failure::INTERRUPTED, error.message), None),
            },
        })
    }

    async fn evidence(&self, execution: &Execution) -> Evidence {
        // A body has no effects of its own, so there would be nothing for its owner to look into.
        if execution.is_stop_requested() {
            return Evidence::Ended(Outcome::Stopped(None));
        }
        Evidence::unknown(Liveness::Gone, "the process that ran the workflow's body ended")
    }
}

impl<I: Data, O: Data> Workflow<I, O> {
    async fn pass(
        &self,
        execution: &Execution,
        PassContext { workflow_id, input, is_blank }: PassContext,
    ) -> std::result::Result<(), Error> {
        let mut pass = Pass::open(execution.engine(), (**execution).clone(), is_blank).await?;
        let flow = Flow::new(workflow_id);
        // tokio's budget would make the body look blocked when it is not.
        let mut body = pin!(coop::unconstrained(self.run_body(flow.clone(), input)));
        let woken = Arc::new(Woken::default());
        loop {
            let end = run_until_blocked(body.as_mut(), &woken);
            let round = flow.desk().take_round(end);
            let Some(delivery) = pass.advance(round).await? else { return Ok(()) };
            let waker = flow.desk().deliver(delivery);
            waker.into_iter().for_each(Waker::wake);
            coop::consume_budget().await;
        }
    }

    async fn run_body(&self, flow: Flow, input: Json) -> BodyEnd {
        let running = match decode(Some(input)) {
            Ok(input) => (self.body)(flow, input),
            Err(why) => {
                return BodyEnd::Stalled(Failure::new(
                    "bad_input",
                    format!("input does not fit the body's type: {why}"),
                ));
            }
        };
        match running.await.map(|result| Json::encode(&result)) {
            Ok(Ok(result)) => BodyEnd::Returned(result),
            Ok(Err(error)) => BodyEnd::Stalled(Failure::new("bad_output", format!("the result is not JSON: {error}"))),
            Err(failure) => BodyEnd::Failed(failure),
        }
    }
}

#[derive(Default)]
struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// The next outcome may be handed over only once the body has done all that it can with the last.
fn run_until_blocked(mut body: Pin<&mut impl Future<Output = BodyEnd>>, woken: &Arc<Woken>) -> Option<BodyEnd> {
    let waker = Waker::from(Arc::clone(woken));
    loop {
        woken.0.store(false, Ordering::Relaxed);
        match catch_unwind(AssertUnwindSafe(|| body.as_mut().poll(&mut Context::from_waker(&waker)))) {
            Ok(Poll::Ready(end)) => return Some(end),
            Ok(Poll::Pending) if woken.0.load(Ordering::Relaxed) => {}
            Ok(Poll::Pending) => return None,
            Err(panic) => {
                return Some(BodyEnd::Stalled(Failure::new(
                    "panicked",
                    format!("the body panicked: {}", panic_text(&*panic)),
                )));
            }
        }
    }
}
