//! The bridge to a command-line tool that prints JSON.

use std::{collections::BTreeMap, time::Duration};

use quittance_engine::{Json, machines::SmolStr};
use quittance_standins::provider::{Dependency, DependencyStatus, Problem, ProviderError};
use serde::Deserialize;

use super::{
    BridgeError, Operation,
    dependency::{self, NotReady},
    outcome::Outcome,
};
use crate::{
    Executable,
    executable::{ending, passing},
};

/// Which tool it must be, and all that it may be asked.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CliSpec {
    /// The first word that it prints when asked for its version.
    pub id: SmolStr,
    /// The versions that will do, such as `^1.2`, or `*` for any.
    pub version: String,
    /// How to ask for its version, if not with `--version`.
    pub version_args: Option<Vec<String>>,
    /// What ends every command line, such as `--format json`.
    #[serde(default)]
    pub output_args: Vec<String>,
    /// The operations that change nothing, by name.
    pub reads: BTreeMap<String, Operation>,
    /// The others, which only a provider's `execute` should run. A configuration file cannot declare any.
    #[serde(skip)]
    pub writes: BTreeMap<String, Operation>,
}

/// A command-line tool.
#[derive(Clone, Debug)]
pub struct Cli {
    executable: Executable,
    spec: CliSpec,
    time_limit: Duration,
}

impl Cli {
    /// How long the tool may run, unless [`Self::with_time_limit`] says otherwise.
    pub const TIME_LIMIT: Duration = Duration::from_secs(40);

    /// Starts nothing yet.
    pub fn new(executable: Executable, spec: CliSpec) -> Self {
        Self { executable, spec, time_limit: Self::TIME_LIMIT }
    }

    /// Sets how long an operation may run.
    pub fn with_time_limit(self, time_limit: Duration) -> Self {
        Self { time_limit, ..self }
    }

    /// What was declared.
    pub fn spec(&self) -> &CliSpec {
        &self.spec
    }

    /// Its entry in a manifest.
    pub fn dependency(&self) -> Dependency {
        Dependency { id: self.spec.id.clone(), version: self.spec.version.clone() }
    }

    /// Asks the tool what it is.
    pub async fn status(&self) -> DependencyStatus {
        dependency::status(&self.dependency(), self.identify().await)
    }

    /// Runs one of the declared reads, and gives what it printed.
    pub async fn read(&self, operation: &str, arguments: &[(&str, &str)]) -> Result<Json, BridgeError> {
        self.run("read", self.spec.reads.get(operation), operation, arguments).await
    }

    /// Runs one of the declared writes, once.
    pub async fn write(&self, operation: &str, arguments: &[(&str, &str)]) -> Result<Json, BridgeError> {
        self.run("write", self.spec.writes.get(operation), operation, arguments).await
    }

    async fn run(
        &self,
        sort: &str,
        declared: Option<&Operation>,
        name: &str,
        arguments: &[(&str, &str)],
    ) -> Result<Json, BridgeError> {
        let tool = &self.spec.id;
        let undeclared = || ProviderError::new(Problem::Denied, format!("{name:?} is not a declared {sort} of {tool}"));
        let words = declared.ok_or_else(undeclared).and_then(|operation| operation.words(arguments));
        let words = [words.map_err(BridgeError::NotStarted)?, self.spec.output_args.clone()].concat();
        self.identify().await.map_err(|not_ready| not_ready.refusal(&self.dependency()))?;
        Outcome::of(tool, &self.executable, &words, self.time_limit).await?.result(tool)
    }

    async fn identify(&self) -> Result<String, NotReady> {
        let words = self.spec.version_args.clone().unwrap_or_else(|| vec!["--version".into()]);
        let outcome = match Outcome::of(&self.spec.id, &self.executable, &words, Self::TIME_LIMIT).await {
            Ok(outcome) if outcome.status.success() => outcome,
            Ok(outcome) => {
                let message = format!("it {} when asked for its version", ending(outcome.status));
                return Err(NotReady::incompatible(passing(message)));
            }
            Err(BridgeError::NotStarted(error)) => return Err(NotReady::absent(&self.executable, error)),
            Err(error) => return Err(NotReady::incompatible(error.into())),
        };
        let printed =
            String::from_utf8_lossy(if outcome.stdout.is_empty() { &outcome.stderr } else { &outcome.stdout });
        let mut words = printed.trim_start().lines().next().unwrap_or_default().split([' ', '\t', ',', '(', ')']);
        let name = words.next().unwrap_or_default();
        let version = words.find(|word| dependency::parse_version(word).is_some()).unwrap_or_default();
        dependency::judge(&self.dependency(), name, version)
    }
}
