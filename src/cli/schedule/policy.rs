//! The options that `add` and `import` share.

use std::num::NonZeroU64;

use quittance::{
    Json, ProcessInput, ProcessRunner, RuntimeName, Secrets,
    arrangement::protocol::{Automation, CatchUp, CommandTemplate, Overlap, Schedule},
};
use serde::{Serialize, de::DeserializeOwned, de::value::StrDeserializer};

use super::clock::parse_ms;
use crate::failure::{Failure, Result};

#[derive(clap::Args)]
pub struct Policy {
    /// While an earlier run is unfinished: skip, queue-one, queue-all, cancel-earlier or allow
    #[arg(long, value_name = "POLICY", default_value = "skip", value_parser = word::<Overlap>)]
    overlap: Overlap,
    /// Which times to run that passed while no server was up: none, one or all
    #[arg(long, value_name = "POLICY", default_value = "one", value_parser = word::<CatchUp>)]
    catch_up: CatchUp,
    /// Catch up nothing older than this, such as 6h
    #[arg(long, value_name = "TIME", value_parser = parse_ms, required_if_eq("catch_up", "all"))]
    catch_up_window: Option<NonZeroU64>,
    /// Start each run a random time late, this much at most
    #[arg(long, value_name = "TIME", value_parser = parse_ms)]
    jitter: Option<NonZeroU64>,
    /// Stop a run after this long
    #[arg(long, value_name = "TIME", value_parser = parse_ms)]
    timeout: Option<NonZeroU64>,
    /// Start nothing while a run's outcome is unknown, as after a reboot in the middle of it
    #[arg(long)]
    hold_on_unknown: bool,
    /// Pause when a run fails
    #[arg(long)]
    pause_on_failure: bool,
    /// Leave it paused until it is resumed
    #[arg(long)]
    paused: bool,
}

impl Policy {
    pub fn automation(
        &self,
        name: &str,
        (schedule, zone): (Schedule, &str),
        program: &ProcessInput,
        secrets: Secrets,
    ) -> Result<Automation> {
        let command = command(ProcessRunner::RUNTIME.into(), program, secrets)?;
        Ok(self.apply(Automation::new(name, schedule, command), zone))
    }

    pub fn apply(&self, mut automation: Automation, zone: &str) -> Automation {
        automation.command.iter_mut().for_each(|command| command.timeout_ms = self.timeout);
        Automation {
            timezone: Some(zone.into()),
            enabled: self.paused.then_some(false),
            overlap: self.overlap,
            catch_up: self.catch_up,
            catch_up_window_ms: self.catch_up_window,
            jitter_ms: self.jitter,
            hold_on_unknown: self.hold_on_unknown,
            pause_on_failure: self.pause_on_failure,
            ..automation
        }
    }
}

pub fn command(runtime: RuntimeName, input: &impl Serialize, secrets: Secrets) -> Result<CommandTemplate> {
    let input = Json::encode(input).map_err(Failure::while_trying("encode the command"))?;
    Ok(CommandTemplate { secrets: Some(secrets), ..CommandTemplate::new(runtime, input) })
}

/// A policy by its name in JSON, with hyphens or underscores.
pub fn word<T: DeserializeOwned>(text: &str) -> std::result::Result<T, serde::de::value::Error> {
    T::deserialize(StrDeserializer::new(&text.replace('-', "_")))
}
