//! Quittance, embedded, on its default settings: synced and encrypted.

use std::path::Path;

use anyhow::Result;
use quittance::{Engine, Function};

use crate::contender::Contender;

pub struct Quittance {
    pub engine: Engine,
    length: Function<String, u64, String>,
}

impl Contender for Quittance {
    async fn start(folder: &Path) -> Result<Self> {
        let length = Function::new("length", |input: String, _| async move { Ok(input.len() as u64) });
        Ok(Self { engine: Engine::builder().function(&length).open(folder).await?, length })
    }

    async fn operate(&self, id: String, input: String) -> Result<u64> {
        Ok(self.engine.call(&self.length, &id, &input).await?)
    }

    async fn stop(self) -> Result<()> {
        Ok(self.engine.close().await?)
    }
}
