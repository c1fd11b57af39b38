//! The one operation that every contender runs.

use std::iter::repeat_with;

use anyhow::{Result, ensure};
use fastrand::Rng;

use crate::contender::Contender;

pub const INPUT_BYTES: usize = 200;
/// The steps of the longer workflow, each of which returns the input's length.
pub const STEPS: usize = 10;

pub struct Operation {
    id: String,
    input: String,
}

impl Operation {
    /// The input is random too: a repeated one would compress to nothing on disk.
    pub fn random(rng: &mut Rng) -> Self {
        let mut input = String::with_capacity(INPUT_BYTES);
        input.extend(repeat_with(|| rng.alphanumeric()).take(INPUT_BYTES));
        Self { id: format!("{:032x}", rng.u128(..)), input }
    }

    pub async fn run_and_check(self, contender: &impl Contender) -> Result<()> {
        let length = contender.operate(self.id, self.input).await?;
        ensure!(length == INPUT_BYTES as u64, "an operation returned {length}, not {INPUT_BYTES}");
        Ok(())
    }
}
