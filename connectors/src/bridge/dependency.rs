//! Whether the tool that answered is the one that was declared.

use quittance_standins::provider::{Dependency, DependencyState, DependencyStatus, Problem, ProviderError};
use semver::{Version, VersionReq};

use super::BridgeError;
use crate::Executable;

const SHOWN_CHARACTERS: usize = 80;

/// Why a tool cannot be used now.
pub(super) struct NotReady {
    state: DependencyState,
    error: ProviderError,
}

impl NotReady {
    /// It could not be started.
    pub fn absent(executable: &Executable, error: ProviderError) -> Self {
        Self { state: if executable.disabled { DependencyState::Disabled } else { DependencyState::Missing }, error }
    }

    /// It started, and did not say that it is the one.
    pub fn incompatible(error: ProviderError) -> Self {
        Self { state: DependencyState::Incompatible, error }
    }

    pub fn refusal(self, wanted: &Dependency) -> BridgeError {
        let message = format!("{} cannot be used: {}", wanted.id, self.error);
        BridgeError::NotStarted(ProviderError { message, ..self.error })
    }
}

/// Gives the name and version, for people.
pub(super) fn judge(wanted: &Dependency, name: &str, version: &str) -> Result<String, NotReady> {
    let found: String = format!("{name} {version}").trim().escape_debug().take(SHOWN_CHARACTERS).collect();
    let incompatible = |message| NotReady::incompatible(ProviderError::new(Problem::SetupRequired, message));
    let range = VersionReq::parse(&wanted.version)
        .map_err(|error| incompatible(format!("{:?} is not a range of versions: {error}", wanted.version)))?;
    if name == wanted.id && (range == VersionReq::STAR || parse_version(version).is_some_and(|it| range.matches(&it))) {
        return Ok(found);
    }
    Err(incompatible(format!("it says that it is \"{found}\"; install {} {range}", wanted.id)))
}

pub(super) fn parse_version(text: &str) -> Option<Version> {
    text.trim_start_matches('v').parse().ok()
}

pub(super) fn status(wanted: &Dependency, found: Result<String, NotReady>) -> DependencyStatus {
    let (state, detail) = match found {
        Ok(found) => (DependencyState::Ready, found),
        Err(NotReady { state, error }) => (state, error.message),
    };
    DependencyStatus { id: wanted.id.clone(), state, detail: Some(detail) }
}
