//! `[runners.codex]` and `[models]`.

use std::{
    num::{NonZeroU32, NonZeroUsize},
    path::{Path, PathBuf},
};

use quittance::{CodexRunner, Supervisor};
use serde::Deserialize;

use super::{Config, Limits, WrittenDuration, WrittenRate, locate};

/// The limits are repeated here because serde cannot both flatten a struct and name an unknown key.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Section {
    program: Option<PathBuf>,
    home: Option<PathBuf>,
    idle_timeout: Option<WrittenDuration>,
    max_running: Option<NonZeroUsize>,
    rate: Option<WrittenRate>,
    burst: Option<NonZeroU32>,
}

impl Section {
    pub(super) fn limits(&self) -> Limits {
        Limits { max_running: self.max_running, rate: self.rate, burst: self.burst }
    }
}

impl Config {
    /// Unless it is the one on PATH by its usual name.
    pub fn codex_program(&self, data_folder: &Path) -> Option<PathBuf> {
        let program = self.runners.codex.program.as_ref()?;
        Some(if program.components().count() == 1 { program.clone() } else { locate(program, data_folder) })
    }

    pub fn codex_runner(&self, data_folder: &Path, supervisor: Supervisor) -> CodexRunner {
        let Section { home, idle_timeout, .. } = &self.runners.codex;
        let folder = data_folder.to_owned();
        let current_models = move || Self::load(&folder).map(|config| config.models).map_err(|error| error.message);
        let mut runner = CodexRunner::new(self.folder(data_folder), supervisor).models(current_models);
        if let Some(workspaces) = &self.workspaces {
            runner = runner.workspaces(locate(workspaces, data_folder));
        }
        if let Some(program) = self.codex_program(data_folder) {
            runner = runner.program(program);
        }
        if let Some(home) = home {
            runner = runner.home(locate(home, data_folder));
        }
        if let Some(WrittenDuration(timeout)) = idle_timeout {
            runner = runner.idle_timeout(*timeout);
        }
        runner
    }
}
