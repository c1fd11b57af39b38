//! A provider from the configuration file, so that a new system needs no change to the host.

use std::{collections::BTreeMap, num::NonZeroUsize, path::Path, sync::Arc};

use quittance_standins::provider::{Problem, Provider, ProviderError, ProviderResult, Secret};
use serde::Deserialize;

use crate::{
    Executable, Program,
    bridge::{Cli, CliSpec, Mcp, McpSpec, ReadOnly},
};

/// A `[providers.NAME]` table: a [`Program`], or with `mcp` or `cli` a [`ReadOnly`] provider over that bridge.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ProviderConfig {
    command: Vec<String>,
    #[serde(default)]
    env: BTreeMap<String, Secret>,
    #[serde(default)]
    pass_env: Vec<String>,
    #[serde(default)]
    show_stderr: bool,
    #[serde(default)]
    disabled: bool,
    max_running: Option<NonZeroUsize>,
    mcp: Option<McpSpec>,
    cli: Option<CliSpec>,
}

impl ProviderConfig {
    /// Makes the provider `name`, which runs in `folder`. A disabled program has no manifest, and so gives none.
    pub async fn start(&self, name: &str, folder: &Path) -> ProviderResult<Option<Arc<dyn Provider>>> {
        let named = |error: ProviderError| ProviderError { message: format!("providers.{name}: {error}"), ..error };
        self.clone().provider(name, folder).await.map_err(named)
    }

    async fn provider(self, name: &str, folder: &Path) -> ProviderResult<Option<Arc<dyn Provider>>> {
        let Self { command, env, pass_env, show_stderr, disabled, max_running, mcp, cli } = self;
        let executable = Executable { command, env, pass_env, folder: Some(folder.into()), show_stderr, disabled };
        let unusable = |message: &str| Err(ProviderError::new(Problem::SetupRequired, message));
        Ok(Some(match (mcp, cli) {
            _ if executable.command.is_empty() => return unusable("command is empty"),
            (Some(_), Some(_)) => return unusable("give mcp or cli, not both"),
            (Some(_), _) | (_, Some(_)) if max_running.is_some() => return unusable("a bridge takes no max_running"),
            (Some(spec), None) => Arc::new(ReadOnly::mcp(name, Mcp::new(executable, spec))),
            (None, Some(spec)) => Arc::new(ReadOnly::cli(name, Cli::new(executable, spec))),
            (None, None) if disabled => return Ok(None),
            (None, None) => {
                let program = Program::start(executable).await?;
                let id = program.manifest().id;
                if id != name {
                    return unusable(&format!("the program's manifest has the id {id:?}, and the table must too"));
                }
                Arc::new(max_running.into_iter().fold(program, Program::with_max_running))
            }
        }))
    }
}
