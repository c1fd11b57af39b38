//! Writes a runner for a mail service, and checks it against the evidence contract.

use std::{collections::BTreeMap, sync::Arc};

use parking_lot::Mutex;
use quittance_engine::{AttemptId, Evidence, Execution, Json, Launch, Outcome, Payload, Permission, Result, Runner};
use quittance_fuzz::kit::{RunnerUnderTest, check_runner};

/// Stands for a service that takes each key once. A key holds the message sent, or `None` if it was voided.
#[derive(Clone, Default)]
struct Mailer(Arc<Mutex<BTreeMap<AttemptId, Option<Json>>>>);

impl Mailer {
    /// Sends `message`, or with none voids the key, unless the key is used already.
    async fn use_key(&self, key: AttemptId, message: Option<Json>) -> Evidence {
        tokio::task::yield_now().await;
        match self.0.lock().entry(key).or_insert(message) {
            Some(sent) => Evidence::Ended(Outcome::Succeeded(sent.clone())),
            None => Evidence::NeverBegan { reason: "its key was voided".into() },
        }
    }
}

impl Runner for Mailer {
    fn check(&self, payload: &Payload) -> Result<()> {
        payload.decode::<String>().map(drop)
    }

    async fn run(&self, execution: &Execution, launch: Launch) -> Evidence {
        let may_send = execution.started(Default::default()).await == Permission::Proceed;
        self.use_key(execution.id, may_send.then(|| launch.payload.input.clone())).await
    }

    /// Only looking the key up would prove nothing, since the message may still be on its way.
    async fn evidence(&self, execution: &Execution) -> Evidence {
        self.use_key(execution.id, None).await
    }
}

impl RunnerUnderTest for Mailer {
    type Runner = Self;

    fn start(&self) -> Self {
        self.clone()
    }

    fn input(&self, case: usize) -> Json {
        Json::string(&format!("message {case}"))
    }

    fn executions(&self, case: usize) -> usize {
        self.0.lock().values().flatten().filter(|sent| **sent == self.input(case)).count()
    }
}

#[tokio::main]
async fn main() -> std::result::Result<(), Box<dyn std::error::Error>> {
    let cases = check_runner(&Mailer::default()).await?;
    println!("the runner kept the contract in {cases} cases");
    Ok(())
}
