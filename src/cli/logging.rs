//! The log, on standard error.

use std::{io, sync::OnceLock};

use tracing::level_filters::LevelFilter;
use tracing_subscriber::{filter::Targets, prelude::*};

use crate::{
    failure::{Failure, Result},
    terminal::inert_json,
};

/// The target of what is said to the user at any level of logging.
pub const NOTICE: &str = "notice";

static FORMAT: OnceLock<LogFormat> = OnceLock::new();

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

/// Only our own events are let through, because libraries log whole requests at their finer levels. `server` is the
/// format that `serve` was given.
pub fn start(server: Option<LogFormat>) -> Result<()> {
    let level = match std::env::var("QUITTANCE_LOG") {
        Ok(level) => level.parse().map_err(|_| Failure::new("QUITTANCE_LOG takes off, error, warn, info or debug"))?,
        Err(_) if server.is_some() => LevelFilter::INFO,
        Err(_) => return Ok(()),
    };
    let lines = tracing_subscriber::fmt::layer().with_writer(io::stderr).with_target(false).log_internal_errors(false);
    let lines = match FORMAT.get_or_init(|| server.unwrap_or(LogFormat::Text)) {
        LogFormat::Text => lines.boxed(),
        LogFormat::Json => lines.json().flatten_event(true).with_span_list(false).with_writer(|| InertStderr).boxed(),
    };
    let ours = Targets::new().with_target("quittance", level).with_target(NOTICE, LevelFilter::INFO);
    tracing_subscriber::registry().with(lines).with(ours).init();
    Ok(())
}

/// Whether every line of standard error must be an event of the log.
pub fn is_json() -> bool {
    FORMAT.get() == Some(&LogFormat::Json)
}

/// It is given one whole line of JSON at a time.
struct InertStderr;

impl io::Write for InertStderr {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        io::stderr().write_all(inert_json(&String::from_utf8_lossy(line)).as_bytes()).map(|()| line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
