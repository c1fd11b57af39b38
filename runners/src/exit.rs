//! The record of how a program ended, and what that means for its command.

use std::{os::unix::process::ExitStatusExt, process::ExitStatus};

use quittance_engine::{Failure, Json, Outcome};
use rustix::process::Signal;
use serde::{Deserialize, Serialize};

use crate::{ProcessResult, confinement::unenforceable};

/// The most of one stream that is kept for the result.
pub(crate) const KEPT_BYTES: usize = 4 << 20;

#[derive(Serialize, Deserialize)]
pub(crate) struct ExitRecord {
    pub end: End,
    pub disturbance: Option<Disturbance>,
    pub stdout: Captured,
    pub stderr: Captured,
    /// Whether something that the program left running could still write.
    pub is_left_open: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum End {
    Exited(i32),
    Signalled(i32),
    NotStarted(String),
    NotConfined(String),
}

impl From<ExitStatus> for End {
    fn from(status: ExitStatus) -> Self {
        status.code().map_or(Self::Signalled(status.signal().unwrap_or(0)), Self::Exited)
    }
}

/// Why the supervisor signalled the program.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Disturbance {
    /// The runtime asked.
    Stop,
    /// The supervisor itself was signalled, as in a reboot.
    Outside,
}

/// The start of one stream, and the length of all of it.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Captured {
    #[serde(with = "serde_bytes")]
    pub start: Vec<u8>,
    pub length: u64,
}

impl Captured {
    pub fn extend(&mut self, bytes: &[u8]) {
        let room = KEPT_BYTES.saturating_sub(self.start.len());
        self.start.extend_from_slice(&bytes[..bytes.len().min(room)]);
        self.length += bytes.len() as u64;
    }
}

impl ExitRecord {
    pub fn without_output(end: End) -> Self {
        Self { end, disturbance: None, is_left_open: false, stdout: Captured::default(), stderr: Captured::default() }
    }

    pub fn outcome(self) -> serde_json::Result<Outcome> {
        let (exit_code, signal, how) = match self.end {
            End::NotStarted(reason) => {
                return Ok(Outcome::Failed(Failure::new(ProcessResult::NOT_STARTED, reason), None));
            }
            End::NotConfined(cause) => return Ok(Outcome::Failed(unenforceable(cause), None)),
            End::Exited(code) => (Some(code), None, format!("the program exited with code {code}")),
            End::Signalled(signal) => (None, Some(signal), format!("the program was ended by signal {signal}")),
        };
        let result = Json::encode(&ProcessResult {
            output_left_open: self.is_left_open,
            ..ProcessResult::new(exit_code, signal, &self.stdout, &self.stderr)
        })?;
        Ok(match (exit_code, self.disturbance) {
            (Some(0), _) => Outcome::Succeeded(result),
            (_, Some(Disturbance::Stop)) => Outcome::Stopped(Some(result)),
            (None, _) => Outcome::Interrupted(Failure::new(Failure::KILLED, how), Some(result)),
            (Some(code), disturbance) if disturbance.is_some() || reports_an_interrupt(code) => {
                Outcome::Interrupted(Failure::new(Failure::INTERRUPTED, how + " after an interrupt"), Some(result))
            }
            (Some(_), _) => Outcome::Failed(Failure::new("exit_code", how), Some(result)),
        })
    }
}

/// A shell exits with 128 plus the signal that cut its work short. That is not the work reporting failure,
/// so `retry` must not repeat it.
fn reports_an_interrupt(code: i32) -> bool {
    [Signal::HUP, Signal::INT, Signal::KILL, Signal::TERM].iter().any(|signal| code == 128 + signal.as_raw())
}
