//! Quittance, embedded, running a workflow of several steps for each operation.

use std::path::Path;

use anyhow::Result;
use quittance::{Engine, Function, Workflow};

use crate::contender::Contender;
use crate::workload::STEPS;

pub struct Workflows {
    engine: Engine,
    lengths: Workflow<String, u64>,
}

impl Contender for Workflows {
    async fn start(folder: &Path) -> Result<Self> {
        let echo = Function::new("echo", |length: u64, _| async move { Ok::<_, String>(length) });
        let builder = Engine::builder().function(&echo);
        let lengths = Workflow::new("lengths", async move |flow, input: String| {
            let (length, mut total) = (input.len() as u64, 0);
            for step in 0..STEPS {
                total += flow.step("echo", &echo, &length).key(step).await?;
            }
            Ok(total / STEPS as u64)
        });
        Ok(Self { engine: builder.with(&lengths).open(folder).await?, lengths })
    }

    async fn operate(&self, id: String, input: String) -> Result<u64> {
        Ok(self.lengths.run(&self.engine, &id, &input).await?)
    }

    async fn stop(self) -> Result<()> {
        Ok(self.engine.close().await?)
    }
}
