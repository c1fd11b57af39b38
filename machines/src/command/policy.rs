//! When a command runs, and whether it may run again.

use std::num::{NonZeroU32, NonZeroU64};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::is_default;

/// The options that a command was accepted with.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Policy {
    /// Higher goes first among its owner's tasks.
    #[serde(skip_serializing_if = "is_default")]
    pub priority: i32,
    /// How long an attempt may run before its runner is asked to stop.
    #[serde(skip_serializing_if = "is_default")]
    pub timeout_ms: Option<NonZeroU64>,
    /// Repeats a failure that the work itself reported.
    #[serde(skip_serializing_if = "is_default")]
    pub retry: Option<Retry>,
    /// The caller's word that running twice does no harm.
    #[serde(skip_serializing_if = "is_default")]
    pub idempotent: bool,
    /// No person asked for it.
    #[serde(skip_serializing_if = "is_default")]
    pub automatic: bool,
    /// It only directs other commands, so it takes none of the slots that they need.
    #[serde(skip_serializing_if = "is_default")]
    pub directs: bool,
    /// It tells a person of trouble, so that trouble must not hold it.
    #[serde(skip_serializing_if = "is_default")]
    pub alerts: bool,
}

impl Policy {
    /// The limits on repeating work that was cut off or lost, if that is allowed at all.
    pub(super) fn after_interruption(&self) -> Option<Retry> {
        self.idempotent.then(|| self.retry.unwrap_or_default())
    }
}

/// How often and how soon to try again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Retry {
    /// The most attempts, counting the first.
    pub max_attempts: NonZeroU32,
    /// The longest wait before the second attempt. It doubles for each one after.
    pub initial_delay_ms: u64,
    /// The longest wait of all.
    pub max_delay_ms: u64,
}

impl Default for Retry {
    fn default() -> Self {
        Self::attempts(3)
    }
}

impl Retry {
    /// Up to `max_attempts` attempts (at least one), with waits that grow from a second to a minute.
    pub fn attempts(max_attempts: u32) -> Self {
        let max_attempts = NonZeroU32::new(max_attempts).unwrap_or(NonZeroU32::MIN);
        Self { max_attempts, initial_delay_ms: 1_000, max_delay_ms: 60_000 }
    }

    /// The wait after so many failures, drawn from the upper half of the backoff so that crowds spread out.
    pub fn delay_ms(&self, failures: u32, random: u64) -> u64 {
        let doubled = self.initial_delay_ms.saturating_mul(2u64.saturating_pow(failures.saturating_sub(1)));
        let longest = doubled.min(self.max_delay_ms);
        longest - random % (longest / 2 + 1)
    }
}
